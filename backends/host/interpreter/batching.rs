//! Finds the kernels whose work-groups can run as one, which spreads the cost of each step further.
//!
//! Such a kernel cannot tell where one work-group ends and the next begins: its work-items share
//! nothing, and it uses their local number `l` and their work-group's first coordinate `g` only as
//! `g * size + l`. So the next work-group is the same as lanes `size..2 * size` of this one.

use crate::ScalarType::U32;
use crate::ir::{Binary, Builder, Kernel, Op, Statement, Value, contains, walk};

/// The same kernel in a form that also holds for lanes past its work-group's end, if there is one.
pub fn batchable(kernel: &Kernel) -> Option<Kernel> {
    let is_collective = contains(&kernel.body, &Statement::is_collective);
    if is_collective || !kernel.shared.is_empty() || !kernel.private.is_empty() {
        return None;
    }
    let mut kernel = kernel.clone();
    recompute_stored_ids(&mut kernel);
    ignores_boundaries(&kernel).then_some(kernel)
}

#[derive(Clone, Copy)]
enum Id {
    Local,
    Group,
}

/// For each value, the id that it is, if it is `l` or `g` in a type that holds them.
fn ids(kernel: &Kernel) -> Vec<Option<Id>> {
    let mut ids = vec![None; kernel.values.len()];
    walk(&kernel.body, &mut |statement| {
        let &Statement::Let(value, op) = statement else { return };
        let ty = kernel.type_of(value);
        ids[value.index()] = match op {
            Op::LocalId => Some(Id::Local),
            Op::GroupId(0) => Some(Id::Group),
            Op::Cast(a) if !ty.is_float() && ty.size_bytes() >= 4 => ids[a.index()],
            _ => None,
        };
    });
    ids
}

/// The report of a fault stores the two ids. This makes them `l % size` and `g + l / size`.
fn recompute_stored_ids(kernel: &mut Kernel) {
    let (ids, size) = (ids(kernel), kernel.group_size.into());
    Builder::rewrite(kernel, |builder, mut statement| {
        if let Statement::Store { values, .. } = &mut statement {
            for value in values {
                let Some(id) = ids[value.index()] else { continue };
                let local = builder.define(U32, Op::LocalId);
                let id = match id {
                    Id::Local => builder.binary_with(Binary::Rem, local, size),
                    Id::Group => {
                        let first = builder.define(U32, Op::GroupId(0));
                        let further = builder.binary_with(Binary::Div, local, size);
                        builder.binary(Binary::Add, first, further)
                    }
                };
                *value = builder.cast(id, builder.type_of(*value));
            }
        }
        builder.emit(statement);
    });
}

/// Whether the kernel does the same when `l` grows by `size` and `g` falls by 1. A value's drift is
/// how much that changes it. Only linear operations may take a value that drifts.
fn ignores_boundaries(kernel: &Kernel) -> bool {
    let (ids, size) = (ids(kernel), u64::from(kernel.group_size));
    let mut drifts = vec![0u64; kernel.values.len()];
    let mut literals = vec![None; kernel.values.len()];
    let mut ignores = true;
    walk(&kernel.body, &mut |statement| {
        let (drift, literal) = (|it: Value| drifts[it.index()], |it: Value| literals[it.index()]);
        let is_steady = statement.operands().into_iter().all(|it| drift(it) == 0);
        let &Statement::Let(value, op) = statement else { return ignores &= is_steady };
        let ty = kernel.type_of(value);
        let splits =
            |a: Value, b| matches!(ids[a.index()], Some(Id::Local)) && literal(b) == Some(size);
        let found = match (ids[value.index()], op) {
            (Some(Id::Local), _) => Some(size),
            (Some(Id::Group), _) => Some(u64::MAX),
            _ if is_steady => Some(0),
            _ if ty.is_float() || ty.size_bytes() < 4 => None,
            (_, Op::Bitcast(a)) => Some(drift(a)),
            (_, Op::Cast(a)) if ty.size_bytes() <= kernel.type_of(a).size_bytes() => Some(drift(a)),
            (_, Op::Binary(op, a, b)) => match op {
                Binary::Add => Some(drift(a).wrapping_add(drift(b))),
                Binary::Sub => Some(drift(a).wrapping_sub(drift(b))),
                Binary::Mul if drift(b) == 0 => literal(b).map(|by| drift(a).wrapping_mul(by)),
                Binary::Mul => literal(a).map(|by| drift(b).wrapping_mul(by)),
                Binary::Shl => literal(b).map(|by: u64| drift(a) << (by % u64::from(ty.bits()))),
                Binary::Shr if ids[a.index()].is_some() && literal(b) == Some(32) => Some(0),
                Binary::Div if splits(a, b) => Some(1),
                Binary::Rem if splits(a, b) => Some(0),
                _ => None,
            },
            _ => None,
        };
        ignores &= found.is_some();
        drifts[value.index()] = found.unwrap_or(0) & ty.mask();
        if let Op::Literal(bits) = op {
            literals[value.index()] = Some(bits);
        }
    });
    ignores
}
