//! A CUDA graph, captured from a stream.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{self, CUgraphExec, CUstreamCaptureMode};
use parking_lot::Mutex;

use super::{During, Queue};
use crate::Result;
use crate::backend::GraphApi;
use crate::backends::{AnyQueue, Variant};

pub struct Graph {
    /// The driver lets only one thread use it at a time.
    executable: Mutex<CUgraphExec>,
    context: Arc<CudaContext>,
}

// SAFETY: the handle may be used from any thread, and the lock keeps those uses apart.
unsafe impl Send for Graph {}
// SAFETY: as for `Send`.
unsafe impl Sync for Graph {}

impl Graph {
    /// The stream is a new one, which nothing else uses.
    pub(super) fn capture(
        queue: Queue,
        enqueue: &mut dyn FnMut(&mut AnyQueue) -> Result<()>,
    ) -> Result<Self> {
        let operation = "making a CUDA graph";
        let (stream, context) = (queue.bound()?, queue.stream.context().clone());
        // The other modes would forbid this thread or all threads to allocate meanwhile.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        let (mut queue, mut graph, mut executable) =
            (queue.into(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live until `queue` is dropped, and its context is current. The executable needs
        // nothing of the graph that it was made from.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, mode).during(operation)?;
            let enqueued = enqueue(&mut queue);
            let made = enqueued
                .and(sys::cuStreamEndCapture(stream, &mut graph).during(operation))
                .and_then(|()| {
                    sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).during(operation)
                });
            if !graph.is_null() {
                let _ = sys::cuGraphDestroy(graph);
            }
            made?;
        }
        Ok(Self { executable: Mutex::new(executable), context })
    }
}

impl GraphApi for Graph {
    unsafe fn launch(&self, queue: &mut AnyQueue) -> Result<()> {
        let queue: &Queue = queue.variant()?;
        // SAFETY: both handles are live, and the caller vouches for what the graph uses.
        unsafe { sys::cuGraphLaunch(*self.executable.lock(), queue.bound()?) }
            .during("launching a CUDA graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: it is destroyed once, and the runtime keeps a graph while it runs.
            let _ = unsafe { sys::cuGraphExecDestroy(*self.executable.get_mut()) };
        }
    }
}
