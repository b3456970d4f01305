//! The statements that the tracer records and no backend sees.

use super::{Block, Label, Site, Value};

#[derive(Clone, Debug)]
pub enum Recorded {
    For(Counted),
    Labelled(Label, Block),
    /// Goes on after the enclosing block of this label.
    Leave(Label),
    /// Makes the launch fail where `condition` is false. The work-item runs on.
    Check {
        condition: Value,
        fault: Box<Fault>,
    },
    /// Makes the launch fail, and ends the work-item.
    Panic(Box<Fault>),
    /// Does nothing, but the whole work-group must reach it together, with the same values.
    Together {
        values: Vec<Value>,
        what: &'static str,
        site: Site,
    },
}

/// A loop that defines `index` as each integer from `start` up to `end`.
#[derive(Clone, Debug)]
pub struct Counted {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    pub inclusive: bool,
    pub body: Block,
}

/// What a work-item reports.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Which of the kernel's faults it is, from 1.
    pub number: u32,
    /// If it is an access out of bounds, one or more of these are broken.
    pub bounds: Vec<Bound>,
    /// The `usize` coordinates of the work-group, if the device explains its faults.
    pub group: Option<[Value; 3]>,
    /// The `U32` words of the values in its message.
    pub words: Vec<Value>,
}

/// An access to the elements from `index` to `index + reach`, of `len`.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub index: Value,
    pub reach: u64,
    pub len: Value,
}
