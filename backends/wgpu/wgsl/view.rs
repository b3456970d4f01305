//! Chooses the WGSL array through which each memory is reached.
//!
//! A memory that is written gets one view, because the compiler takes two variables never to
//! overlap and reorders their accesses. A buffer that is only read is bound once for each kind of
//! access, so that every load is a single instruction.

use rustc_hash::FxHashMap;
use wgpu::Features;

use super::Target;
use crate::ir::{self, Address, AtomicOp, Memory, Statement};
use crate::{Result, ScalarType};

/// An array of cells, each of which is one unit, a vector of units or an atomic unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub unit: ScalarType,
    pub lanes: usize,
    pub atomic: bool,
}

impl View {
    pub fn cell(self) -> String {
        match self {
            Self { unit, atomic: true, .. } => format!("atomic<{unit}>"),
            Self { unit, lanes: 1, .. } => unit.to_string(),
            Self { unit, lanes, .. } => format!("vec{lanes}<{unit}>"),
        }
    }

    pub fn cell_bytes(self) -> usize {
        self.lanes * self.unit.size_bytes()
    }

    /// The view with the widest cells that are no wider than `bytes`.
    fn covering(unit: ScalarType, bytes: usize) -> Self {
        Self { unit, lanes: (bytes / unit.size_bytes()).clamp(1, 4), atomic: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Store,
    Atomic { add: bool },
    Fragment,
}

#[derive(Clone, Copy, PartialEq)]
struct Access {
    ty: ScalarType,
    bytes: usize,
    kind: Kind,
}

pub struct Views {
    /// The buffer parameter and the view of each binding.
    pub buffers: Vec<(usize, View)>,
    pub shared: Vec<View>,
}

impl Views {
    pub fn choose(kernel: &ir::Kernel, target: &Target) -> Result<Self> {
        let accesses = accesses(kernel);
        let of = |memory| accesses.get(&memory).map_or(&[][..], Vec::as_slice);
        let single = |memory| {
            single_view(memory, of(memory), target).ok_or_else(|| {
                target.unsupported(kernel, "64-bit atomics beside narrower accesses to one buffer")
            })
        };
        let bind = |several: bool| -> Result<Vec<(usize, View)>> {
            let mut bindings = Vec::new();
            for (index, parameter) in kernel.buffers.iter().enumerate() {
                let memory = Memory::Buffer(index as u32);
                for access in of(memory) {
                    let exact = several && *parameter == ir::BufferParam::Constant;
                    let view =
                        if exact { exact_view(access.ty, access.bytes) } else { single(memory)? };
                    if !bindings.contains(&(index, view)) {
                        bindings.push((index, view));
                    }
                }
            }
            Ok(bindings)
        };
        let mut buffers = bind(true)?;
        if buffers.len() > target.max_bindings {
            buffers = bind(false)?;
        }
        target.limit(kernel, "buffers", buffers.len() as u64, target.max_bindings as u64)?;
        let shared = (0..kernel.shared.len() as u32).map(|index| single(Memory::Shared(index)));
        Ok(Self { buffers, shared: shared.collect::<Result<_>>()? })
    }

    /// The variable and the view for an access to `count` primitives; `None` for a private array.
    pub fn find(&self, at: Address, count: usize) -> Option<(String, View)> {
        match at.memory {
            Memory::Private(_) => None,
            Memory::Shared(index) => Some((format!("s{index}"), self.shared[index as usize])),
            Memory::Buffer(index) => {
                let exact = exact_view(at.ty, count * at.ty.size_bytes());
                let own = self.buffers.iter().enumerate().filter(|(_, b)| b.0 == index as usize);
                let (slot, &(_, view)) = own.max_by_key(|(_, (_, view))| *view == exact)?;
                Some((format!("b{slot}"), view))
            }
        }
    }
}

fn accesses(kernel: &ir::Kernel) -> FxHashMap<Memory, Vec<Access>> {
    let mut found = FxHashMap::<Memory, Vec<Access>>::default();
    ir::walk(&kernel.body, &mut |statement| {
        let (count, kind) = match statement {
            Statement::Load { results, .. } => (results.len(), Kind::Load),
            Statement::Store { values, .. } => (values.len(), Kind::Store),
            Statement::Atomic { op, .. } => (1, Kind::Atomic { add: *op == AtomicOp::Add }),
            Statement::Matrix(_) => (1, Kind::Fragment),
            _ => return,
        };
        for &Address { memory, ty, .. } in statement.addresses() {
            let access = Access { ty, bytes: count * ty.size_bytes(), kind };
            let known = found.entry(memory).or_default();
            if !known.contains(&access) {
                known.push(access);
            }
        }
    });
    found
}

fn exact_view(ty: ScalarType, bytes: usize) -> View {
    View::covering(if ty.size_bytes() >= 4 { ty } else { ScalarType::U32 }, bytes)
}

/// The one view that serves all these accesses, if there is one.
fn single_view(memory: Memory, accesses: &[Access], target: &Target) -> Option<View> {
    let any = |test: fn(&Access) -> bool| accesses.iter().any(test);
    let first = accesses.first().map(|access| access.ty);
    let common = first.filter(|&ty| accesses.iter().all(|access| access.ty == ty));
    let stores = accesses.iter().filter(|access| access.kind == Kind::Store);
    let narrowest_store = stores.map(|access| access.bytes).min().unwrap_or(16);
    let atomic = |unit| Some(View { unit, lanes: 1, atomic: true });

    if any(|access| matches!(access.kind, Kind::Atomic { .. }) && access.bytes == 8) {
        return atomic(common.map(|ty| if ty.is_float() { ScalarType::U64 } else { ty })?);
    }
    if any(|access| matches!(access.kind, Kind::Atomic { .. })) {
        let float_adds = target.features.contains(Features::SHADER_FLOAT32_ATOMIC)
            && matches!(memory, Memory::Buffer(_))
            && !any(|access| access.kind == Kind::Atomic { add: false });
        return match common {
            Some(ScalarType::I32) => atomic(ScalarType::I32),
            Some(ScalarType::F32) if float_adds => atomic(ScalarType::F32),
            _ => atomic(ScalarType::U32),
        };
    }

    let fragments = any(|access| access.kind == Kind::Fragment);
    let unit = match common {
        Some(ty) if fragments || ty.size_bytes() >= 4 => ty,
        _ if narrowest_store >= 4 => ScalarType::U32,
        Some(ty) if ty.size_bytes() == 2 && target.features.contains(Features::SHADER_I16) => {
            ScalarType::U16
        }
        // A store to part of a word must leave the rest to other work-items.
        _ => return atomic(ScalarType::U32),
    };
    let widest = accesses.iter().map(|access| access.bytes).max().unwrap_or(4);
    let bytes = match (target.component_stores, fragments) {
        (true, _) => widest,
        (false, false) => widest.min(narrowest_store),
        (false, true) => unit.size_bytes(),
    };
    Some(View::covering(unit, bytes))
}
