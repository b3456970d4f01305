//! Compiles WGSL to SPIR-V with naga, as wgpu would, and adds what WGSL cannot say.
//!
//! - Float operations are marked `NoContraction`, or the driver would fuse and reorder them.
//! - Infinities, NaN, signed zeros and subnormals are asked for, where the driver offers them.
//! - A sub-group barrier orders shared memory, and no barrier reaches beyond the work-group.
//! - Under Vulkan's memory model, which cooperative matrices turn on, barriers order only the
//!   accesses that are marked as not private.
//! - Shared and private arrays lose their strides, which Vulkan allows only in buffers.
//! - Cooperative matrices get their true shape, if it is not square.

use naga::{back::spv, front::wgsl, valid};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{
    Capability, CooperativeMatrixUse, Decoration, ExecutionMode, GlslStd450Op, MemoryAccess,
    MemoryModel, MemorySemantics, Op, Scope, StorageClass,
};

use crate::{MatrixShape, ir};

/// The float behaviour that a shader may ask for.
#[derive(Clone, Copy)]
pub struct FloatControls {
    /// Signed zeros, infinities and NaN, in `f32` and in `f64`.
    pub special_values: [bool; 2],
    /// Subnormal numbers, in `f32` and in `f64`.
    pub subnormals: [bool; 2],
}

impl FloatControls {
    /// A fast-math kernel lets the driver flush subnormal `f32` numbers.
    pub(super) fn for_kernel(mut self, kernel: &ir::Kernel) -> Self {
        self.subnormals[0] &= !kernel.fast_math;
        self
    }
}

const HEADER_WORDS: usize = 5;

/// Where the header holds the first unused id.
const BOUND: usize = 3;

struct Instruction {
    op: Op,
    operands: Vec<u32>,
}

struct Module {
    header: [u32; HEADER_WORDS],
    instructions: Vec<Instruction>,
}

/// `shapes` are the device's.
pub(super) fn compile(
    source: &str,
    floats: FloatControls,
    shapes: &[MatrixShape],
) -> Result<Vec<u32>, String> {
    let parsed = wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let checked = valid::Validator::new(valid::ValidationFlags::all(), valid::Capabilities::all())
        .validate(&parsed)
        .map_err(|error| error.emit_to_string(source))?;
    let options = spv::Options {
        lang_version: (1, 5),
        flags: spv::WriterFlags::empty(),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        // The default bounds policies check nothing.
        ..spv::Options::default()
    };
    let words =
        spv::write_vec(&parsed, &checked, &options, None).map_err(|error| error.to_string())?;
    let amended = Module::read(&words).and_then(|mut module| {
        module.forbid_contraction()?;
        module.ask_for(floats)?;
        module.mend_barriers()?;
        module.drop_array_strides();
        if let [only] = shapes {
            module.reshape_matrices(*only)?;
        }
        Some(module.words())
    });
    amended.ok_or_else(|| "naga wrote SPIR-V of an unexpected form".into())
}

impl Module {
    fn read(words: &[u32]) -> Option<Self> {
        let (&header, mut rest) = words.split_first_chunk()?;
        let mut instructions = Vec::new();
        while let Some(first) = rest.first() {
            let (instruction, after) = rest.split_at_checked((first >> 16) as usize)?;
            let (op, operands) = (Op::from_u32(first & 0xffff)?, instruction.get(1..)?.to_vec());
            instructions.push(Instruction { op, operands });
            rest = after;
        }
        Some(Self { header, instructions })
    }

    fn words(&self) -> Vec<u32> {
        let mut words = self.header.to_vec();
        for Instruction { op, operands } in &self.instructions {
            words.push((operands.len() as u32 + 1) << 16 | *op as u32);
            words.extend(operands);
        }
        words
    }

    /// The operands of each instruction of one kind.
    fn all(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        self.instructions
            .iter()
            .filter(move |found| found.op == op)
            .map(|found| &found.operands[..])
    }

    /// Adds instructions of one kind in front of the first `before`.
    fn insert(&mut self, before: Op, op: Op, each: Vec<Vec<u32>>) -> Option<()> {
        let at = self.instructions.iter().position(|found| found.op == before)?;
        let added = each.into_iter().map(|operands| Instruction { op, operands });
        self.instructions.splice(at..at, added);
        Some(())
    }

    /// No buffer holds an array of a fixed length.
    fn drop_array_strides(&mut self) {
        let arrays: FxHashSet<u32> = self.all(Op::TypeArray).map(|operands| operands[0]).collect();
        self.instructions.retain(|Instruction { op, operands }| {
            *op != Op::Decorate
                || operands[1] != Decoration::ArrayStride as u32
                || !arrays.contains(&operands[0])
        });
    }

    fn forbid_contraction(&mut self) -> Option<()> {
        let is_arithmetic = |found: &&Instruction| match found.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate => true,
            Op::ExtInst => found.operands[3] == GlslStd450Op::Fma as u32,
            _ => false,
        };
        let decorate =
            |found: &Instruction| vec![found.operands[1], Decoration::NoContraction as u32];
        let decorations = self.instructions.iter().filter(is_arithmetic).map(decorate).collect();
        self.insert(Op::Decorate, Op::Decorate, decorations)
    }

    fn ask_for(&mut self, floats: FloatControls) -> Option<()> {
        let entry_point = self.all(Op::EntryPoint).next()?[1];
        let controls = [
            (
                floats.special_values,
                Capability::SignedZeroInfNanPreserve,
                ExecutionMode::SignedZeroInfNanPreserve,
            ),
            (floats.subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
        ];
        for (offered, capability, mode) in controls {
            let is_used = |width| self.all(Op::TypeFloat).any(|float| float[1] == width);
            let widths =
                [32, 64].into_iter().zip(offered).filter(|&(width, on)| on && is_used(width));
            let modes: Vec<_> =
                widths.map(|(width, _)| vec![entry_point, mode as u32, width]).collect();
            if !modes.is_empty() {
                self.insert(Op::Capability, Op::Capability, vec![vec![capability as u32]])?;
                self.insert(Op::ExecutionMode, Op::ExecutionMode, modes)?;
            }
        }
        Some(())
    }

    fn mend_barriers(&mut self) -> Option<()> {
        let explicit = self.all(Op::MemoryModel).next()?[1] == MemoryModel::Vulkan as u32;
        let unsigned = self.all(Op::TypeInt).find(|int| int[1..] == [32, 0])?[0];
        let constants: FxHashMap<u32, u32> =
            self.all(Op::Constant).map(|constant| (constant[1], constant[2])).collect();
        let mut added = Vec::new();
        let mut constant = |value: u32| {
            let id = self.header[BOUND];
            self.header[BOUND] += 1;
            added.push(vec![unsigned, id, value]);
            id
        };
        let mut ordered = FxHashSet::default();
        for barrier in self.instructions.iter_mut().filter(|found| found.op == Op::ControlBarrier) {
            let [_, scope, semantics] = &mut barrier.operands[..] else { return None };
            let mut wanted = MemorySemantics::ACQUIRE_RELEASE;
            if constants.get(semantics)? & MemorySemantics::UNIFORM_MEMORY.bits() != 0 {
                wanted |= MemorySemantics::UNIFORM_MEMORY;
                ordered.insert(StorageClass::StorageBuffer as u32);
                *scope = constant(Scope::Workgroup as u32);
            } else {
                wanted |= MemorySemantics::WORKGROUP_MEMORY;
                ordered.insert(StorageClass::Workgroup as u32);
            }
            if explicit {
                wanted |= MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
            }
            *semantics = constant(wanted.bits());
        }
        if explicit {
            self.mark_not_private(&ordered);
        }
        self.insert(Op::Function, Op::Constant, added)
    }

    fn reshape_matrices(&mut self, MatrixShape { m, n, k, .. }: MatrixShape) -> Option<()> {
        let matrix = Op::TypeCooperativeMatrixKHR;
        let Some(first) = self.all(matrix).next() else { return Some(()) };
        let unsigned = self.all(Op::Constant).find(|constant| constant[1] == first[3])?[0];
        let constants: FxHashMap<u32, u32> =
            self.all(Op::Constant).map(|constant| (constant[1], constant[2])).collect();
        let [m_id, n_id, k_id] = [0, 1, 2].map(|offset| self.header[BOUND] + offset);
        self.header[BOUND] += 3;
        for found in self.instructions.iter_mut().filter(|found| found.op == matrix) {
            let [.., rows, cols, role] = &mut found.operands[..] else { return None };
            [*rows, *cols] = match CooperativeMatrixUse::from_u32(*constants.get(role)?)? {
                CooperativeMatrixUse::MatrixAKHR => [m_id, k_id],
                CooperativeMatrixUse::MatrixBKHR => [k_id, n_id],
                CooperativeMatrixUse::MatrixAccumulatorKHR => [m_id, n_id],
            };
        }
        let sides = [(m_id, m), (n_id, n), (k_id, k)];
        self.insert(
            matrix,
            Op::Constant,
            sides.map(|(id, side)| vec![unsigned, id, side as u32]).into(),
        )
    }

    fn mark_not_private(&mut self, classes: &FxHashSet<u32>) {
        let types = self.all(Op::TypePointer).filter(|pointer| classes.contains(&pointer[1]));
        let types: FxHashSet<u32> = types.map(|pointer| pointer[0]).collect();
        let chains = self.all(Op::AccessChain).filter(|chain| types.contains(&chain[0]));
        let pointers: FxHashSet<u32> = chains.map(|chain| chain[1]).collect();
        for Instruction { op, operands } in &mut self.instructions {
            let (pointer, access) = match op {
                Op::Load => (2, 3),
                Op::Store => (0, 2),
                Op::CooperativeMatrixLoadKHR => (2, 5),
                Op::CooperativeMatrixStoreKHR => (0, 4),
                _ => continue,
            };
            if pointers.contains(&operands[pointer]) {
                operands.resize(operands.len().max(access + 1), 0);
                operands[access] |= MemoryAccess::NON_PRIVATE_POINTER.bits();
            }
        }
    }
}
