//! What ranks tell each other before any data moves: that each is ready, and that they mean the same thing.
//!
//! A rank that has failed still takes its part, so nobody waits for it in vain.

use std::any::type_name;
use std::hash::{BuildHasher, Hash};

use mpi::ffi::MPI_Comm;
use rustc_hash::FxBuildHasher;

use super::wire::{Bytes, Calls, maxima};
use crate::{Error, Result};

/// The most bytes of an error's text that other ranks get.
const TEXT_BYTES: usize = 400;

/// What a rank means to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    len: i64,
    /// A hash of all else that must be the same.
    rest: i64,
}

impl Terms {
    /// For so many elements of `T`.
    pub fn new<T>(len: usize, rest: impl Hash) -> Self {
        let rest = FxBuildHasher.hash_one((type_name::<T>(), size_of::<T>(), rest)) >> 1;
        Self { len: len as i64, rest: rest as i64 }
    }

    fn check(self, other: Self) -> Result<()> {
        if self.rest != other.rest {
            let what = "the ranks disagree on the call, or on its type, its root or its shape";
            return Err(Error::InvalidArgument(what.into()));
        }
        let (least, most) = (self.len.min(other.len), self.len.max(other.len));
        match least == most {
            true => Ok(()),
            false => Err(Error::InvalidSize(format!(
                "one rank has {least} elements, and another has {most}"
            ))),
        }
    }
}

/// A rank's terms, or why it has none. Any bytes are one.
#[derive(Clone, Copy)]
#[repr(C)]
struct Report {
    terms: Terms,
    /// The rank that has failed, in the whole job; or -1.
    failed: i64,
    text: [u8; TEXT_BYTES],
}

impl Report {
    fn new(terms: &Result<Terms>, own_rank: usize) -> Self {
        let (failed, message) = match terms {
            Ok(_) => (-1, String::new()),
            Err(Error::OtherRank { rank, message }) => (*rank as i64, message.clone()),
            Err(error) => (own_rank as i64, error.to_string()),
        };
        let (mut text, len) = ([0; TEXT_BYTES], message.floor_char_boundary(TEXT_BYTES));
        text[..len].copy_from_slice(&message.as_bytes()[..len]);
        Self { terms: terms.clone().unwrap_or_default(), failed, text }
    }

    fn open(self) -> Result<Terms> {
        let Ok(rank) = usize::try_from(self.failed) else { return Ok(self.terms) };
        Err(Error::OtherRank {
            rank,
            message: String::from_utf8_lossy(&self.text).trim_end_matches('\0').into(),
        })
    }
}

/// Swaps reports with one peer, who sends on the communicator that this rank receives on.
///
/// # Safety
///
/// The communicators are live, and the future is not dropped before it ends.
pub(super) async unsafe fn shake_hands(
    [sending, receiving]: [MPI_Comm; 2],
    peer: [i32; 2],
    (terms, own_rank): (Result<Terms>, usize),
) -> Result<()> {
    let ([mut own, mut other], mut calls) =
        ([[Report::new(&terms, own_rank)]; 2], Calls::default());
    // SAFETY: the future holds both reports.
    unsafe {
        calls.receive(receiving, Bytes::of(&mut other), peer);
        calls.send(sending, Bytes::of(&mut own), peer);
    }
    calls.finish().await;
    terms?.check(other[0].open()?)
}

/// The same among all the ranks of a communicator, in which this one has the place `rank`.
///
/// # Safety
///
/// As for [`shake_hands`].
pub(super) async unsafe fn agree(
    comm: MPI_Comm,
    rank: usize,
    (terms, own_rank): (Result<Terms>, usize),
) -> Result<()> {
    let mut report = [Report::new(&terms, own_rank)];
    // The first rank that has failed is the greatest. The greatest of negatives is the least.
    let (failed, Terms { len, rest }) =
        (if terms.is_ok() { i64::MIN } else { -(rank as i64) }, report[0].terms);
    // SAFETY: passed on to the caller.
    let all = unsafe { maxima(comm, vec![failed, len, rest, -len, -rest]) }.await;
    if all[0] != i64::MIN {
        let mut calls = Calls::default();
        // SAFETY: the future holds the report.
        unsafe { calls.broadcast(comm, Bytes::of(&mut report), -all[0] as i32) };
        calls.finish().await;
        return terms.and(report[0].open()).map(drop);
    }
    Terms { len: all[1], rest: all[2] }.check(Terms { len: -all[3], rest: -all[4] })
}
