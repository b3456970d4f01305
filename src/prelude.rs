//! What a program with kernels needs: `use compat::prelude::*;`.

pub use crate::kernel::{
    Argument, Const, Field, Float, Global, GlobalMatrix, Integer, NdRange, Number, Private, Scalar,
    Shared, State, Traced, Val, Value, barrier, device, global_barrier, global_id, global_ids,
    global_size, group_count, group_counts, group_id, group_ids, kernel, local_id, local_ids,
    local_size, local_sizes, select, sub_group,
};
pub use crate::{
    AsView, AsViewMut, Buffer, Complex, Device, Element, Layout, Matrix, MatrixBuf, MatrixMut,
    Order, Queue, View, ViewMut, bf16, f16,
};
