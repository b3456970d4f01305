//! MPI's non-blocking calls, as futures. MPI counts in 32 bits, so each takes its bytes in several chunks.
//!
//! An error inside MPI ends the job, which is its default.

use std::ffi::{c_int, c_void};
use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::task::Poll;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request};

const CHUNK_BYTES: usize = 1 << 30;

/// Memory that MPI is to read or write.
#[derive(Clone, Copy)]
pub(super) struct Bytes {
    pub start: *mut u8,
    pub len: usize,
}

impl Bytes {
    pub fn of<T>(values: &mut [T]) -> Self {
        Self { start: values.as_mut_ptr().cast(), len: size_of_val(values) }
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        assert!(offset + len <= self.len);
        Self { start: self.start.wrapping_add(offset), len }
    }

    fn chunks(self) -> impl Iterator<Item = (*mut c_void, c_int)> {
        let chunk = move |at: usize| {
            (self.start.wrapping_add(at).cast(), CHUNK_BYTES.min(self.len - at) as c_int)
        };
        (0..self.len).step_by(CHUNK_BYTES).map(chunk)
    }
}

/// Calls that have been started.
///
/// # Safety
///
/// For every unsafe method: the communicator is live, and the bytes stay valid, and free of conflicting use, until
/// [`Self::finish`] has ended.
#[derive(Default)]
pub(super) struct Calls(Vec<MPI_Request>);

impl Calls {
    fn start(&mut self, call: impl FnOnce(*mut MPI_Request) -> c_int) {
        let mut request = MaybeUninit::uninit();
        assert_eq!(call(request.as_mut_ptr()), 0, "MPI has refused a call");
        // SAFETY: a call that succeeds sets its request.
        self.0.push(unsafe { request.assume_init() });
    }

    pub unsafe fn send(&mut self, comm: MPI_Comm, bytes: Bytes, [to, tag]: [c_int; 2]) {
        for (start, len) in bytes.chunks() {
            // SAFETY: the caller's promise.
            self.start(|request| unsafe {
                ffi::MPI_Isend(start, len, ffi::RSMPI_UINT8_T, to, tag, comm, request)
            });
        }
    }

    pub unsafe fn receive(&mut self, comm: MPI_Comm, bytes: Bytes, [from, tag]: [c_int; 2]) {
        for (start, len) in bytes.chunks() {
            // SAFETY: the caller's promise.
            self.start(|request| unsafe {
                ffi::MPI_Irecv(start, len, ffi::RSMPI_UINT8_T, from, tag, comm, request)
            });
        }
    }

    pub unsafe fn broadcast(&mut self, comm: MPI_Comm, bytes: Bytes, root: c_int) {
        for (start, len) in bytes.chunks() {
            // SAFETY: the caller's promise.
            self.start(|request| unsafe {
                ffi::MPI_Ibcast(start, len, ffi::RSMPI_UINT8_T, root, comm, request)
            });
        }
    }

    /// Both hold as many whole numbers of the type, whose size is given.
    pub unsafe fn all_reduce(
        &mut self,
        comm: MPI_Comm,
        [from, to]: [Bytes; 2],
        (ty, size): (MPI_Datatype, usize),
        op: MPI_Op,
    ) {
        for ((from, len), (to, _)) in from.chunks().zip(to.chunks()) {
            // SAFETY: the caller's promise.
            self.start(|request| unsafe {
                ffi::MPI_Iallreduce(from, to, len / size as c_int, ty, op, comm, request)
            });
        }
    }

    pub async fn finish(mut self) {
        poll_fn(|_| {
            let (count, requests, mut are_done) = (self.0.len() as c_int, self.0.as_mut_ptr(), 0);
            // SAFETY: the requests are live, or null.
            unsafe { ffi::MPI_Testall(count, requests, &mut are_done, ffi::RSMPI_STATUSES_IGNORE) };
            if are_done != 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

/// The greatest of each number over all ranks.
///
/// # Safety
///
/// The communicator is live, and the future is not dropped before it ends.
pub(super) async unsafe fn maxima(comm: MPI_Comm, mut own: Vec<i64>) -> Vec<i64> {
    let (mut greatest, mut calls) = (own.clone(), Calls::default());
    // SAFETY: the future holds both vectors.
    unsafe {
        calls.all_reduce(
            comm,
            [&mut own, &mut greatest].map(|it| Bytes::of(it)),
            (ffi::RSMPI_INT64_T, 8),
            ffi::RSMPI_MAX,
        )
    };
    calls.finish().await;
    greatest
}
