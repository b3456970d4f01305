//! The operations that a thread has under way. Each is a future, and a wait for any one drives them all, so that ranks
//! need not wait in the same order.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;

/// A wait spins for this long, and then leaves the core to others between its looks.
const SPIN: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_micros(50);

/// MPI matches calls by their order, so the operations of one channel run one after another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channel {
    /// The address of a communicator's links, and then a peer and a tag.
    To(usize, [i32; 2]),
    From(usize, [i32; 2]),
    All(usize),
}

type Operation = (Channel, Pin<Box<dyn Future<Output = ()>>>);

thread_local! {
    /// Oldest first. One that is unfinished is never dropped, since MPI may be using its memory.
    static UNDER_WAY: ManuallyDrop<RefCell<Vec<Operation>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn advance() {
    let (mut context, mut busy) = (Context::from_waker(Waker::noop()), Vec::new());
    UNDER_WAY.with(|all| {
        all.borrow_mut().retain_mut(|(channel, future)| {
            let is_unfinished =
                busy.contains(channel) || future.as_mut().poll(&mut context).is_pending();
            if is_unfinished && !busy.contains(channel) {
                busy.push(*channel);
            }
            is_unfinished
        });
    });
}

/// The result of an operation, once it has one.
pub(super) struct Outcome<T>(Rc<Cell<Option<T>>>);

impl<T: 'static> Outcome<T> {
    pub fn start(channel: Channel, operation: impl Future<Output = T> + 'static) -> Self {
        let slot = Rc::new(Cell::new(None));
        let own = slot.clone();
        UNDER_WAY.with(|all| {
            all.borrow_mut()
                .push((channel, Box::pin(async move { own.set(Some(operation.await)) })))
        });
        advance();
        Self(slot)
    }

    fn is_there(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub fn wait(self) -> T {
        let start = Instant::now();
        while !self.is_there() {
            if start.elapsed() < SPIN {
                thread::yield_now()
            } else {
                thread::sleep(NAP)
            }
            advance();
        }
        self.0.take().expect("an operation leaves its result")
    }
}

/// An operation, and what is left to do once it has ended.
trait Pending {
    fn is_there(&self) -> bool;

    fn finish(self: Box<Self>) -> Result<()>;
}

impl<T: 'static, F: FnOnce(T) -> Result<()>> Pending for (Outcome<Result<T>>, F) {
    fn is_there(&self) -> bool {
        self.0.is_there()
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.wait().and_then(self.1)
    }
}

/// A transfer that is under way. For a blocking one, [`wait`](Self::wait) at once.
///
/// It advances only while its thread waits for some request, or asks whether one is complete. Dropping it waits too.
#[must_use = "a request tells of its errors only when it is waited for"]
pub struct Request<'a>(Result<Option<Box<dyn Pending + 'a>>>);

impl<'a> Request<'a> {
    pub(super) fn new<T: 'static>(
        outcome: Outcome<Result<T>>,
        then: impl FnOnce(T) -> Result<()> + 'a,
    ) -> Self {
        Self(Ok(Some(Box::new((outcome, then)))))
    }

    /// One that could not even tell a peer of its error.
    pub(super) fn refused(error: crate::Error) -> Self {
        Self(Err(error))
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_complete(&self) -> bool {
        advance();
        self.0.iter().flatten().all(|pending| pending.is_there())
    }

    /// Waits for the other ranks. What has arrived is then on its way to the device, in order with the queue.
    pub fn wait(mut self) -> Result<()> {
        self.finish()
    }

    fn finish(&mut self) -> Result<()> {
        std::mem::replace(&mut self.0, Ok(None))?.map_or(Ok(()), Pending::finish)
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if !thread::panicking() {
            // Its peers have been told of any error.
            let _ = self.finish();
        }
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}
