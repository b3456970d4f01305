//! Warp-group multiplies, bulk tensor copies and phase barriers, as PTX for sm_90a.

use super::ptx::{Operand, registers};
use super::{Printer, value, variable};
use crate::ir::{Address, BulkOp, SwizzledTile, Value, Variable};
use crate::{MatrixInput, ScalarType};

/// The high word of a shared-memory descriptor: 1024 bytes to the next eight lines, 128-byte swizzle.
const DESCRIPTOR_HIGH: u32 = (1024 >> 4) | (1 << 30);

pub(super) fn print(printer: &mut Printer<'_>, op: &BulkOp) {
    let at = |address: &Address| ("r", printer.shared_address(address));
    let word = |of: &Value| ("r", format!("(u32){}", value(*of)));
    let map = |map: &u32| ("l", format!("(u64)&map{map}"));
    let sums =
        |variables: &[Variable]| variables.iter().map(|&sum| ("+f", variable(sum))).collect();
    let (template, outputs, inputs): (String, Vec<Operand>, Vec<Operand>) = match op {
        BulkOp::InitBarrier { barrier, arrivals } => {
            (format!("mbarrier.init.shared::cta.b64 [%0], {arrivals};"), vec![], vec![at(barrier)])
        }
        BulkOp::ArriveExpecting { barrier, bytes } => (
            format!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], {bytes};"),
            vec![],
            vec![at(barrier)],
        ),
        BulkOp::Arrive(barrier) => {
            ("mbarrier.arrive.shared::cta.b64 _, [%0];".into(), vec![], vec![at(barrier)])
        }
        BulkOp::WaitPhase { barrier, parity } => (
            "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; \
             @!done bra AGAIN; }"
                .into(),
            vec![],
            vec![at(barrier), word(parity)],
        ),
        BulkOp::Load { map: number, origin: [x, y, z], to, barrier } => (
            "cp.async.bulk.tensor.3d.shared::cluster.global.tile.mbarrier::complete_tx::bytes \
             [%0], [%1, {%2, %3, %4}], [%5];"
                .into(),
            vec![],
            vec![at(to), map(number), word(x), word(y), word(z), at(barrier)],
        ),
        BulkOp::Store { map: number, origin: [x, y, z], from } => (
            "cp.async.bulk.tensor.3d.global.shared::cta.tile.bulk_group [%0, {%1, %2, %3}], [%4]; \
             cp.async.bulk.commit_group;"
                .into(),
            vec![],
            vec![map(number), word(x), word(y), word(z), at(from)],
        ),
        BulkOp::WaitStores(pending) => {
            (format!("cp.async.bulk.wait_group.read {pending};"), vec![], vec![])
        }
        BulkOp::PublishShared => ("fence.proxy.async.shared::cta;".into(), vec![], vec![]),
        BulkOp::SetRegisters { count, grow } => {
            let direction = if *grow { "inc" } else { "dec" };
            (format!("setmaxnreg.{direction}.sync.aligned.u32 {count};"), vec![], vec![])
        }
        BulkOp::BeginMultiplies => ("wgmma.fence.sync.aligned;".into(), vec![], vec![]),
        BulkOp::Multiply { input, accumulator, left, right, accumulate } => {
            let inputs =
                vec![descriptor(printer, left), descriptor(printer, right), word(accumulate)];
            (multiply(*input, accumulator.len(), left, right), sums(accumulator), inputs)
        }
        BulkOp::CommitMultiplies => ("wgmma.commit_group.sync.aligned;".into(), vec![], vec![]),
        BulkOp::WaitMultiplies { pending, settled } => {
            (format!("wgmma.wait_group.sync.aligned {pending};"), sums(settled), vec![])
        }
    };
    printer.asm(&template, &outputs, &inputs);
}

/// The low word of a descriptor: the address and the distance between panels, in units of 16 bytes.
fn descriptor(printer: &Printer<'_>, tile: &SwizzledTile) -> Operand {
    let panel = tile.panel_bytes.map_or(1, |bytes| bytes >> 4) << 16;
    ("r", format!("((({}) & 0x3ffffu) >> 4) | {panel}u", printer.shared_address(&tile.start)))
}

fn multiply(input: MatrixInput, sums: usize, left: &SwizzledTile, right: &SwizzledTile) -> String {
    let [left_turned, right_turned] =
        [left, right].map(|tile| u8::from(tile.panel_bytes.is_some()));
    let (depth, ty, turned) = match input {
        MatrixInput::Tf32 => (8, "tf32", String::new()),
        MatrixInput::Exact(ty) => {
            let name = if ty == ScalarType::BF16 { "bf16" } else { "f16" };
            (16, name, format!(", {left_turned}, {right_turned}"))
        }
    };
    let (columns, accumulator) = (2 * sums, registers(0, sums));
    let [a, b, accumulate] = [sums, sums + 1, sums + 2];
    format!(
        "{{ .reg .pred add; .reg .b64 a, b; setp.ne.b32 add, %{accumulate}, 0; \
         mov.b64 a, {{%{a}, {DESCRIPTOR_HIGH}}}; mov.b64 b, {{%{b}, {DESCRIPTOR_HIGH}}}; \
         wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.f32.{ty}.{ty} {accumulator}, a, b, add, 1, 1{turned}; }}"
    )
}
