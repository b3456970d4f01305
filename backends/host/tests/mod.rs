//! The interpreter and the machine code must both give what the IR means.

mod operations;
mod random;

use super::interpreter::{Binding, Code, Machine};
use super::native::{self, Frame};
use crate::ir::Kernel;

#[derive(Clone, Copy, Debug)]
enum Way {
    Interpreter,
    Checker,
    /// With at most so many registers of each kind. With few, values live in the frame.
    Native(usize),
}

const NATIVE_WAYS: [Way; 3] = [Way::Native(0), Way::Native(2), Way::Native(usize::MAX)];

/// Runs a row of work-groups on one buffer. `None` if this way cannot run the kernel.
fn run(kernel: &Kernel, way: Way, groups: u64, mut buffer: Vec<u64>) -> Option<Vec<u64>> {
    let (start, bytes) = (buffer.as_mut_ptr().cast(), size_of_val(&buffer[..]));
    let buffers = [Binding { start, bytes, is_status: false }];
    if let Way::Native(registers) = way {
        let code = native::Code::compile_within(kernel, registers)?;
        // SAFETY: the buffer is aligned for any type, and unused until the work-groups are done.
        let mut frame = unsafe { Frame::new(&code, &buffers, &[]) };
        (0..groups).for_each(|group| frame.run([group, 0, 0]).unwrap());
    } else {
        let (code, check) = (Code::compile(kernel, "host").ok()?, matches!(way, Way::Checker));
        let batch = if check { 1 } else { code.batch(groups) };
        // SAFETY: as above.
        let mut machine = unsafe { Machine::new(&code, &buffers, &[], batch, check) };
        for group in (0..groups).step_by(batch) {
            machine.run([group, 0, 0], batch.min((groups - group) as usize)).unwrap();
        }
        machine.finish();
    }
    Some(buffer)
}
