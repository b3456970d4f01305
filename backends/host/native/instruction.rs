//! A kernel as a list of instructions with jumps, on values that may be written more than once.

use smallvec::{SmallVec, smallvec};

use crate::ScalarType;
use crate::ir::{Compare, Op, Value};

/// A place in the list; an index into whatever is kept for each.
#[derive(Clone, Copy)]
pub struct Label(pub usize);

#[derive(Clone, Copy)]
pub struct Test(pub Compare, pub Value, pub Value);

/// The primitive number `index + component` from the address `base`.
#[derive(Clone, Copy)]
pub struct Element {
    pub base: Value,
    pub index: Value,
    pub component: usize,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    /// Defines a value as what the caller has put in its slot of the frame.
    Input(Value),
    /// Copies bits between types of one size.
    Move(Value, Value),
    /// A unary, a binary, a fused multiply or a cast.
    Compute(Value, Op),
    Set(Value, Test),
    Select(Value, Test, [Value; 2]),
    /// Ends the work-group, with the number of the access, unless the index is below the limit.
    Check {
        index: Value,
        limit: Value,
        access: usize,
    },
    Load(Value, Element),
    Store(Value, Element),
    /// Atomically adds the operand, or else swaps it in. The result is the old contents.
    Exchange {
        result: Value,
        operand: Value,
        at: Element,
        adds: bool,
    },
    Label(Label),
    Jump(Label),
    /// Jumps if the outcome of the test is this one.
    Branch(Test, bool, Label),
    /// What follows, up to the matching `EndAside`, seldom runs. It is reached and left by jumps.
    BeginAside,
    EndAside,
}

impl Instruction {
    pub fn result(&self) -> Option<Value> {
        match *self {
            Self::Input(to)
            | Self::Move(to, _)
            | Self::Compute(to, _)
            | Self::Set(to, _)
            | Self::Select(to, ..)
            | Self::Load(to, _)
            | Self::Exchange { result: to, .. } => Some(to),
            _ => None,
        }
    }

    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        match *self {
            Self::Move(_, from) => smallvec![from],
            Self::Compute(_, op) => op.operands().collect(),
            Self::Set(_, Test(_, a, b)) | Self::Branch(Test(_, a, b), ..) => smallvec![a, b],
            Self::Select(_, Test(_, a, b), [yes, no]) => smallvec![a, b, yes, no],
            Self::Check { index, limit, .. } => smallvec![index, limit],
            Self::Load(_, at) => smallvec![at.base, at.index],
            Self::Store(operand, at) | Self::Exchange { operand, at, .. } => {
                smallvec![operand, at.base, at.index]
            }
            _ => smallvec![],
        }
    }
}

/// What the caller puts in a value's slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    Literal(u64),
    Argument(u32),
    GroupId(u8),
    /// The address of a buffer.
    Base(u32),
    /// The first index of a buffer from which `count` primitives of `bytes` do not fit.
    Limit {
        buffer: u32,
        bytes: usize,
        count: usize,
    },
}

/// The code of one work-group, which runs its work-items one after another.
#[derive(Default)]
pub struct Function {
    pub instructions: Vec<Instruction>,
    /// How many loops enclose each instruction; 0 for one that seldom runs.
    pub depths: Vec<u32>,
    pub types: Vec<ScalarType>,
    /// For each value, what it is if it is an input.
    pub inputs: Vec<Option<Input>>,
    pub labels: usize,
}

impl Function {
    pub fn type_of(&self, value: Value) -> ScalarType {
        self.types[value.index()]
    }

    /// Whether a value belongs in a vector register.
    pub fn is_float(&self, value: Value) -> bool {
        matches!(self.type_of(value), ScalarType::F32 | ScalarType::F64)
    }

    /// An integer constant that an instruction can hold, which sign-extends it to the type's width.
    pub fn immediate(&self, value: Value) -> Option<i32> {
        match self.inputs[value.index()] {
            Some(Input::Literal(_)) if self.is_float(value) => None,
            Some(Input::Literal(bits)) if self.type_of(value).size_bytes() < 8 => Some(bits as i32),
            Some(Input::Literal(bits)) => i32::try_from(bits as i64).ok(),
            _ => None,
        }
    }
}
