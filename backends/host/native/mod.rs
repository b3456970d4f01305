//! Compiles a plain kernel to x86-64 code that runs one work-item after another.
//!
//! The interpreter's vector loops suit work-items that keep in step and touch neighbouring elements.
//! Where each walks its own stretch of memory, as in a sparse product, plain scalar code is several
//! times faster. This is only ever a second way to run a kernel, so it leaves out whatever is not
//! simple: arrays, barriers, sub-groups, library functions, 16-bit floats and most atomics.

mod allocate;
mod arithmetic;
mod assembler;
mod emit;
mod executable;
mod instruction;
mod lower;

use executable::{Executable, Exit};
use instruction::Input;

use super::interpreter::{AreaKind, Binding, Touch, describe_overrun};
use crate::ir::{Kernel, Site};
use crate::{Error, Result, ScalarType};

/// Giving out registers takes time with the square of a kernel's size.
const MAX_VALUES: usize = 4000;

/// What is known of an access beforehand, for its message if it is out of bounds.
struct Access {
    buffer: u32,
    ty: ScalarType,
    count: usize,
    touch: Touch,
    site: Site,
}

pub struct Code {
    name: String,
    executable: Executable,
    /// For each slot of the frame, what it starts as.
    inputs: Vec<Option<Input>>,
    accesses: Vec<Access>,
}

impl Code {
    /// `None` if the kernel, or this machine, is not one that it is for.
    pub fn compile(kernel: &Kernel) -> Option<Self> {
        Self::compile_within(kernel, usize::MAX)
    }

    /// It uses at most so many registers of each kind.
    pub(super) fn compile_within(kernel: &Kernel, registers: usize) -> Option<Self> {
        if !Executable::is_supported() || kernel.values.len() > MAX_VALUES {
            return None;
        }
        let (function, accesses) = lower::lower(kernel)?;
        let homes = allocate::allocate(&function, registers);
        let executable = Executable::new(&emit::emit(&function, &homes)?)?;
        Some(Self { name: kernel.name.clone(), executable, inputs: function.inputs, accesses })
    }
}

/// One thread's state for one launch.
pub struct Frame<'a> {
    code: &'a Code,
    buffers: &'a [Binding],
    slots: Vec<u64>,
    /// The slots of the work-group's coordinates, and their dimensions.
    coordinates: Vec<(usize, usize)>,
}

impl<'a> Frame<'a> {
    /// # Safety
    ///
    /// During each call of [`Frame::run`], the buffers must be alive and aligned for their types,
    /// and only threads of the same launch may write what it reads or touch what it writes.
    pub unsafe fn new(code: &'a Code, buffers: &'a [Binding], scalars: &[u64]) -> Self {
        let (mut slots, mut coordinates) = (vec![0; code.inputs.len()], Vec::new());
        for (slot, input) in code.inputs.iter().enumerate() {
            slots[slot] = match *input {
                None => continue,
                Some(Input::Literal(bits)) => bits,
                Some(Input::Argument(index)) => scalars[index as usize],
                Some(Input::GroupId(dimension)) => {
                    coordinates.push((slot, dimension.into()));
                    continue;
                }
                Some(Input::Base(buffer)) => {
                    buffers[buffer as usize].start.expose_provenance() as u64
                }
                Some(Input::Limit { buffer, bytes, count }) => {
                    (buffers[buffer as usize].bytes / bytes).saturating_sub(count - 1) as u64
                }
            };
        }
        Self { code, buffers, slots, coordinates }
    }

    /// Runs the work-group at these coordinates.
    pub fn run(&mut self, group: [u64; 3]) -> Result<()> {
        for &(slot, dimension) in &self.coordinates {
            self.slots[slot] = group[dimension];
        }
        // SAFETY: the frame has a slot for each value, and the code checks every access against its
        // buffer. Aligned moves of one primitive are atomic.
        let Exit { access, index } = unsafe { self.code.executable.call(self.slots.as_mut_ptr()) };
        let Some(&Access { buffer, ty, count, touch, site }) = self.code.accesses.get(access)
        else {
            return Ok(());
        };
        let (last, bytes) =
            (index.saturating_add(count as u64 - 1), self.buffers[buffer as usize].bytes);
        let reason = describe_overrun(touch, last, ty, AreaKind::Writable, bytes);
        Err(Error::KernelFault {
            kernel: self.code.name.clone(),
            location: site,
            reason: format!("{reason} (in work-group {group:?})"),
        })
    }
}
