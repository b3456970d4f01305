//! The work-group and device-wide building blocks, on every device and on posing, checking ones.

mod algorithms;
#[path = "../common/mod.rs"]
mod common;
mod gemv;
mod philox;
mod vector;
mod work_group;

use std::process::ExitCode;

use compat::prelude::*;

/// The map `x -> scale * x + shift`. Composing them is associative but not commutative, so it shows
/// a value that is missed, repeated or out of order.
type Affine = [u32; 2];

const IDENTITY: Affine = [1, 0];

fn compose(first: Val<Affine>, then: Val<Affine>) -> Val<Affine> {
    [first[0].wrapping_mul(then[0]), first[1].wrapping_mul(then[0]).wrapping_add(then[1])].into()
}

fn random_maps(len: usize) -> Vec<Affine> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| [rng.u32(..) | 1, rng.u32(..)]).collect()
}

/// The composition of the first 0, 1, ... and all of the maps.
fn prefixes(maps: &[Affine]) -> Vec<Affine> {
    let step = |total: &mut Affine, then: &Affine| {
        *total = total.map(|part| part.wrapping_mul(then[0]));
        total[1] = total[1].wrapping_add(then[1]);
        Some(*total)
    };
    [IDENTITY].into_iter().chain(maps.iter().scan(IDENTITY, step)).collect()
}

fn main() -> ExitCode {
    let mut suite = common::Suite::new();
    work_group::register(&mut suite);
    vector::register(&mut suite);
    gemv::register(&mut suite);
    algorithms::register(&mut suite);
    philox::register(&mut suite);
    suite.run()
}
