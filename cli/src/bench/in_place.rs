//! What the benchmarks of routines that overwrite their input share.

use std::time::Duration;

use clap::Args;
use compat::linalg::BlasScalar;
use compat::testing::Sample;
use compat::{AsViewMut, Queue};

use super::profile::{self, Profile};
use super::timing::device_time;
use super::{Case, Timer};
use crate::Result;

#[derive(Args, Clone)]
pub struct Arguments {
    #[command(flatten)]
    pub case: Case,
    /// Also times each kernel, run alone
    #[arg(long)]
    pub profile: bool,
}

pub trait Scalar: Sample + BlasScalar<Real: Sample> {}

impl<T: Sample + BlasScalar<Real: Sample>> Scalar for T {}

/// The median device time of a call that destroys `a`, which is restored outside the timing.
pub fn time_on_copies<T: Scalar, A: AsViewMut<T>>(
    queue: &Queue,
    profile: bool,
    original: &[T],
    a: &mut A,
    mut call: impl FnMut(&Queue, &mut A) -> compat::Result<compat::Event>,
) -> Result<(Duration, Profile)> {
    let original = queue.upload(original)?;
    let mut once = || {
        queue.copy(&original, a)?;
        device_time(queue, |queue| call(queue, a).map(drop))
    };
    let time = (|calls| (0..calls).map(|_| once()).sum()).median()?;
    if !profile {
        return Ok((time, Profile::new()));
    }
    queue.copy(&original, a)?;
    Ok((time, profile::kernels(queue, || call(queue, a))?))
}
