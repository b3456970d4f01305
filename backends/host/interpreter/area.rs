//! The memories that a work-group can index.

use super::checker::Touch;
use super::code::Code;
use super::registers::Register;
use super::{Binding, Outcome, fault};
use crate::ScalarType;
use crate::ir::{BufferParam, Memory, Site};

/// The size from which an output is taken not to stay in the caches until it is read.
const STREAMED_BYTES: usize = 32 << 20;

/// A buffer or an array.
#[derive(Clone, Copy)]
pub struct Area {
    pub start: *mut u8,
    /// The size, as one work-item sees it.
    pub bytes: usize,
    pub kind: AreaKind,
    /// Whether nothing writes any of it during the launch, not even the parts that are not read.
    pub is_unchanging: bool,
    /// Whether stores go round the caches, which saves reading what they overwrite.
    pub is_streamed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AreaKind {
    ReadOnly,
    /// Other threads may be using it, so every access is atomic.
    Writable,
    Status,
    Shared,
    /// The lanes' copies are interleaved, so that one index for all is a block of memory.
    Private,
}

impl AreaKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "a shared array",
            Self::Private => "a private array",
            _ => "a buffer's allocation",
        }
    }

    pub fn is_buffer(self) -> bool {
        !matches!(self, Self::Shared | Self::Private)
    }

    pub fn may_race(self) -> bool {
        matches!(self, Self::Writable | Self::Status)
    }
}

impl Area {
    pub fn all(code: &Code, buffers: &[Binding], arrays: *mut u8) -> Vec<Self> {
        assert_eq!(code.buffers.len(), buffers.len());
        let parameters = || code.buffers.iter().zip(buffers);
        let is_written = |start: *mut u8| {
            parameters().any(|(&it, buffer)| it == BufferParam::Writable && buffer.start == start)
        };
        let buffers =
            parameters().zip(&code.is_write_only).map(|((parameter, buffer), &is_write_only)| {
                let kind = match (buffer.is_status, *parameter != BufferParam::Constant) {
                    (true, _) => AreaKind::Status,
                    (false, true) => AreaKind::Writable,
                    (false, false) => AreaKind::ReadOnly,
                };
                let is_unchanging = kind == AreaKind::ReadOnly && !is_written(buffer.start);
                let is_streamed = is_write_only && buffer.bytes >= STREAMED_BYTES;
                Self { start: buffer.start, bytes: buffer.bytes, kind, is_unchanging, is_streamed }
            });
        let arrays = code.arrays.iter().map(|(memory, array, offset)| {
            let shared = matches!(memory, Memory::Shared(_));
            let kind = if shared { AreaKind::Shared } else { AreaKind::Private };
            let start = arrays.wrapping_add(*offset);
            Self {
                start,
                bytes: array.size_bytes(),
                kind,
                is_unchanging: false,
                is_streamed: false,
            }
        });
        buffers.chain(arrays).collect()
    }
}

/// An address of the IR, with its memory as an index into the machine's areas.
#[derive(Clone, Copy)]
pub struct Place {
    pub area: usize,
    pub ty: ScalarType,
    /// The size of `ty`, which is too slow to look up at each step.
    pub bytes: u8,
    pub index: Register,
    pub site: Site,
}

#[cold]
pub fn out_of_bounds<T>(place: &Place, area: &Area, index: u64, touch: Touch) -> Outcome<T> {
    fault(place.site, describe_overrun(touch, index, place.ty, area.kind, area.bytes))
}

pub fn describe_overrun(
    touch: Touch,
    index: u64,
    ty: ScalarType,
    kind: AreaKind,
    bytes: usize,
) -> String {
    let (len, name) = (bytes / ty.size_bytes(), kind.name());
    format!("{touch} out of bounds: index {index} of {name} of {len} {ty}")
}
