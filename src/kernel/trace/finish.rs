//! Takes a recorded kernel through the passes, and refuses one that its device cannot run.

use rustc_hash::FxHashSet;

use super::{Target, Tracer};
use crate::ir::passes::{Passes, Reports, prune};
use crate::ir::{self, Binary, Memory, Op, Statement, Uniformity};
use crate::{Aspect, Device, FaultSite, Interface, Result, ScalarType};

const LONG_INTEGERS: &str = "64-bit integers";

impl Tracer {
    pub(super) fn finish(mut self, device: &Device) -> Result<(ir::Kernel, Interface)> {
        let cut_loop = self.target.info.max_loop_iterations.map(|_| {
            let message = "the driver cut a loop short (see `max_loop_iterations`)".into();
            self.list_fault(FaultSite {
                site: self.site,
                message,
                has_bound: false,
                is_explained: false,
            })
        });
        let Self { mut kernel, target, long_integers, .. } = self;
        prune(&mut kernel);
        if ir::contains(&kernel.body, &|it| {
            it.results().iter().any(|it| long_integers.contains(it))
        }) {
            return Err(target.unsupported(LONG_INTEGERS));
        }
        let recorded = device.cache().dump_directory.is_some().then(|| kernel.to_string());

        let passes = Passes {
            device: &target.info,
            optimises: self.optimises,
            verifies: cfg!(debug_assertions) && (target.checker || !self.optimises),
            has_short_indices: !target.wide,
            reports: Reports { site: target.site, explains: target.explains_faults, cut_loop },
        };
        passes.prepare(&mut kernel);
        require_uniformity(&kernel, &target)?;
        let slot_words = passes.lower(&mut kernel);
        if let Some(recorded) = recorded {
            let both = format!("# As recorded\n{recorded}\n# After the passes\n{kernel}");
            device.cache().dump(&kernel.name, "ir", both)?;
        }
        require_support(&kernel, &target)?;

        let interface = Interface {
            faults: self.faults,
            slot_words,
            prints: self.log.into_prints(),
            signature: self.signature.0,
            reaches_padding: self.reaches_padding,
            local: target.local,
        };
        Ok((kernel, interface))
    }
}

/// Refuses a safe kernel whose barriers could hang the device.
fn require_uniformity(kernel: &ir::Kernel, target: &Target) -> Result<()> {
    match target.safe.then(|| Uniformity::of(kernel, true).divergent).flatten() {
        Some((site, what)) => Err(target.invalid(
            site,
            format!(
                "not every work-item is sure to reach this {what} together: it comes under, or \
                 after an exit under, a condition that can differ between them"
            ),
        )),
        None => Ok(()),
    }
}

fn require_support(kernel: &ir::Kernel, target: &Target) -> Result<()> {
    let (shared, limit) = (kernel.shared_layout().1, target.info.local_memory_bytes);
    target.within("bytes of shared memory", shared as u64, limit as u64)?;

    let (mut missing, mut buffers) = (None, FxHashSet::default());
    ir::walk(&kernel.body, &mut |statement| {
        let memories = statement.addresses().map(|address| address.memory);
        buffers.extend(memories.filter(|memory| matches!(memory, Memory::Buffer(_))));
        let types = statement.results().iter().map(|&result| kernel.type_of(result));
        let needs = types.flat_map(|ty| needs(statement, ty)).flatten();
        missing = missing.or(needs.into_iter().find(|(aspect, _)| !target.info.has(*aspect)));
    });
    if let Some((_, what)) = missing {
        return Err(target.unsupported(what));
    }
    let limit = target.info.max_buffers_per_kernel.unwrap_or(usize::MAX);
    target.within("buffers", buffers.len() as u64, limit as u64)
}

/// The aspects that a statement with a result of type `ty` relies on.
fn needs(statement: &Statement, ty: ScalarType) -> [Option<(Aspect, &'static str)>; 3] {
    let is_transcendental = match statement {
        Statement::Let(_, Op::Unary(op, _)) => op.is_transcendental(),
        Statement::Let(_, Op::Binary(op, ..)) => matches!(op, Binary::Pow | Binary::Atan2),
        _ => false,
    };
    let atomics = matches!(statement, Statement::Atomic { .. })
        .then_some((Aspect::Atomic64, "64-bit atomics"));
    match ty {
        ScalarType::F64 => [
            Some((Aspect::Fp64, "f64")),
            is_transcendental
                .then_some((Aspect::Fp64Transcendentals, "exp, log and trigonometry on f64")),
            atomics,
        ],
        ScalarType::I64 | ScalarType::U64 => [Some((Aspect::Int64, LONG_INTEGERS)), atomics, None],
        _ => [None; 3],
    }
}
