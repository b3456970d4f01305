//! Warp-group multiplies, bulk tensor copies and phase barriers, as PTX for sm_90a.

use super::ptx::{Operand, registers};
use super::{Printer, value, variable};
use crate::ir::{Address, BulkOp, LeftOperand, SwizzledTile, Value, Variable};
use crate::{MatrixInput, ScalarType};

/// The high word of a shared-memory descriptor: 1024 bytes to the next eight lines, 128-byte swizzle.
const DESCRIPTOR_HIGH: u32 = (1024 >> 4) | (1 << 30);

/// Waits at the barrier `%0` for the end of the phase whose parity is `%1`.
const WAIT: &str = "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; \
                    @!done bra AGAIN; }";

pub(super) fn print(printer: &mut Printer<'_>, op: &BulkOp) {
    if let BulkOp::Elect(result) = op {
        printer.line(format!("u32 {};", value(*result)));
    }
    let at = |address: &Address| ("r", printer.shared_address(address));
    let word = |of: &Value| ("r", format!("(u32){}", value(*of)));
    let map = |map: &u32| ("l", format!("(u64)&map{map}"));
    let updated = |variables: &[Variable]| {
        let is_float = |it: Variable| printer.kernel.variables[it.index()].is_float();
        variables.iter().map(|&it| (if is_float(it) { "+f" } else { "+r" }, variable(it))).collect()
    };
    let (template, outputs, inputs): (String, Vec<Operand>, Vec<Operand>) = match op {
        BulkOp::InitBarrier { barrier, arrivals } => {
            (format!("mbarrier.init.shared::cta.b64 [%0], {arrivals};"), vec![], vec![at(barrier)])
        }
        BulkOp::Acquire { free, parity, full, bytes } => (
            format!("{WAIT} mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], %3;"),
            vec![],
            vec![at(free), word(parity), at(full), word(bytes)],
        ),
        BulkOp::Arrive(barrier) if printer.kernel.is_paired => {
            let arrive = |rank| {
                format!(
                    "mapa.shared::cluster.u32 at, %0, {rank}; mbarrier.arrive.shared::cluster.b64 _, [at];"
                )
            };
            (format!("{{ .reg .u32 at; {} {} }}", arrive(0), arrive(1)), vec![], vec![at(barrier)])
        }
        BulkOp::Arrive(barrier) => {
            ("mbarrier.arrive.shared::cta.b64 _, [%0];".into(), vec![], vec![at(barrier)])
        }
        BulkOp::WaitPhase { barrier, parity } => {
            (WAIT.into(), vec![], vec![at(barrier), word(parity)])
        }
        BulkOp::Load { map: number, other_map, to_pair, origin: [x, y, z], to, barrier } => {
            let map = other_map.map_or(map(number), |(other, is_taken)| {
                ("l", format!("(u64)({} ? &map{other} : &map{number})", value(is_taken)))
            });
            let (kind, ranks) = if *to_pair { (".multicast::cluster", ", 3") } else { ("", "") };
            let copy = format!(
                "cp.async.bulk.tensor.3d.shared::cluster.global.tile.mbarrier::complete_tx::bytes{kind} \
                 [%0], [%1, {{%2, %3, %4}}], [%5]{ranks};"
            );
            (copy, vec![], vec![at(to), map, word(x), word(y), word(z), at(barrier)])
        }
        BulkOp::PrefetchMap(number) => {
            ("prefetch.tensormap [%0];".into(), vec![], vec![map(number)])
        }
        BulkOp::Elect(result) => (
            "{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }".into(),
            vec![("=r", value(*result))],
            vec![],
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
        BulkOp::ConsumerBarrier(count) => (format!("bar.sync 1, {count};"), vec![], vec![]),
        BulkOp::PairBarrier => {
            ("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;".into(), vec![], vec![])
        }
        BulkOp::BeginMultiplies(used) => {
            ("wgmma.fence.sync.aligned;".into(), updated(used), vec![])
        }
        BulkOp::Multiply { input, accumulator, left, right, accumulate } => {
            let mut inputs = vec![word(accumulate), descriptor(printer, right)];
            match left {
                LeftOperand::Shared(tile) => inputs.push(descriptor(printer, tile)),
                LeftOperand::Registers(pairs) => inputs.extend(pairs.iter().map(word)),
            }
            (multiply(*input, accumulator.len(), left, right), updated(accumulator), inputs)
        }
        BulkOp::CommitMultiplies => ("wgmma.commit_group.sync.aligned;".into(), vec![], vec![]),
        BulkOp::WaitMultiplies { pending, settled } => {
            (format!("wgmma.wait_group.sync.aligned {pending};"), updated(settled), vec![])
        }
    };
    printer.asm(&template, &outputs, &inputs);
}

/// The low word of a descriptor: the address and the distance between panels, in units of 16 bytes.
fn descriptor(printer: &Printer<'_>, tile: &SwizzledTile) -> Operand {
    let panel = tile.panel_bytes.map_or(1, |bytes| bytes >> 4) << 16;
    ("r", format!("((({}) & 0x3ffffu) >> 4) | {panel}u", printer.shared_address(&tile.start)))
}

fn multiply(input: MatrixInput, sums: usize, left: &LeftOperand, right: &SwizzledTile) -> String {
    let describe =
        |name: &str, low: usize| format!("mov.b64 {name}, {{%{low}, {DESCRIPTOR_HIGH}}};");
    let turned = |tile: &SwizzledTile| format!(", {}", u8::from(tile.panel_bytes.is_some()));
    let (describe_a, a, a_turned) = match left {
        LeftOperand::Shared(tile) => (describe("a", sums + 2), "a".into(), turned(tile)),
        LeftOperand::Registers(_) => (String::new(), registers(sums + 2, 4), String::new()),
    };
    let (depth, ty, turned) = match input {
        MatrixInput::Tf32 => (8, "tf32", String::new()),
        MatrixInput::Exact(ty) => {
            (16, if ty == ScalarType::BF16 { "bf16" } else { "f16" }, a_turned + &turned(right))
        }
    };
    let (columns, accumulator, describe_b) =
        (2 * sums, registers(0, sums), describe("b", sums + 1));
    format!(
        "{{ .reg .pred add; .reg .b64 a, b; setp.ne.b32 add, %{sums}, 0; {describe_a} {describe_b} \
         wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.f32.{ty}.{ty} {accumulator}, {a}, b, add, 1, 1{turned}; }}"
    )
}
