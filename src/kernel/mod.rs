//! The kernel language.
//!
//! A kernel is a Rust function marked `#[kernel]`. Its first launch runs it once on the host, with
//! [`Val`]s in place of numbers, and what it does to them is compiled for the device. Everything
//! here works only during that run; called anywhere else, it panics.

/// Calls a macro with the type names and field numbers of each size of tuple.
macro_rules! for_tuples {
    ($implement:ident) => {
        $implement!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
    };
}

mod aliasing;
mod argument;
pub(crate) mod bulk;
mod debug;
pub(crate) mod footprint;
mod fragment;
mod item;
mod iter;
mod launch;
mod math;
mod memory;
mod number;
mod operators;
mod range;
#[doc(hidden)]
pub mod rewrite;
pub(crate) mod root;
pub(crate) mod scratch;
mod signature;
mod state;
pub mod sub_group;
pub mod tile;
pub(crate) mod trace;
mod unmarked;
mod value;

pub(crate) use argument::trace_elements;
pub use argument::{Argument, Traced};
pub use compat_macros::{Argument, State, device, kernel};
pub use fragment::Fragment;
pub use item::{
    barrier, global_barrier, global_id, global_ids, global_size, group_count, group_counts,
    group_id, group_ids, hint_groups_per_unit, local_id, local_ids, local_size, local_sizes,
    target,
};
pub use iter::Iter;
pub use memory::{
    Array, Atomic, Global, GlobalMatrix, Index, Private, Shared, commit_copies, wait_for_copies,
};
pub use number::{Bitwise, Field, Float, Integer, Number, Operand};
pub use range::{Extent, NdRange};
pub use state::State;
pub use value::{Const, Scalar, Val, Value, select};
