//! `compat bench sweep`: GEMM on shapes that nothing was tuned for.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use clap::Args;
use compat::Aspect;
use fastrand::Rng;
use serde_json::json;

use super::report::Record;
use super::{Job, Shape, Type, run_and_collect};
use crate::Result;

const SIDES: RangeInclusive<usize> = 64..=8192;
const TRANSPOSES: [&str; 4] = ["nn", "nt", "tn", "tt"];
/// Half of the cases have sizes that are multiples of this, and so suit any library's widest loads.
const ROUND: usize = 8;

#[derive(Args)]
pub struct Arguments {
    /// The seed of the sizes
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The element types [default: f16, f32, and f64 where the device has it]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', ignore_case = true)]
    types: Vec<Type>,
    /// The products of each type
    #[arg(long, default_value = "32")]
    cases: NonZeroUsize,
    /// Prints the cases instead of running them
    #[arg(long)]
    list: bool,
}

fn log_uniform(rng: &mut Rng, range: RangeInclusive<usize>) -> usize {
    let [least, most] = [*range.start(), *range.end()].map(|size| size as f64);
    (least * (most / least).powf(rng.f64())).round() as usize
}

/// Of each eight cases, one is thin, one deep and one a batch.
pub fn shape(rng: &mut Rng, case: usize) -> Shape {
    let ranges = match case % 8 {
        5 => [8192..=131_072, 8..=64, 16..=512],
        6 => [16..=256, 16..=256, 8192..=131_072],
        7 => [16..=128, 16..=128, 16..=128],
        _ => [SIDES; 3],
    };
    let unit = if rng.bool() { ROUND } else { 1 };
    let [m, n, k] = ranges.map(|range| log_uniform(rng, range).next_multiple_of(unit));
    let batch = if case % 8 == 7 { log_uniform(rng, 64..=4096) } else { 1 };
    if rng.bool() { Shape { m, n, k, batch } } else { Shape { m: n, n: m, k, batch } }
}

/// The arguments of `compat bench` for each case. Every type gets the same shapes.
fn lines(seed: u64, cases: usize, ty: Type) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(seed);
    (0..cases).map(move |case| {
        let Shape { m, n, k, batch } = shape(&mut rng, case);
        let transpose = TRANSPOSES[(case + case / 8) % TRANSPOSES.len()];
        format!("gemm --type {ty} -m {m} -n {n} -k {k} --batch {batch} --transpose {transpose}")
    })
}

pub fn run(arguments: &Arguments, json: bool) -> Result<()> {
    let device = compat::get_current_device()?;
    let types = match &arguments.types[..] {
        [] if device.has(Aspect::Fp64) => &[Type::F16, Type::F32, Type::F64],
        [] => &[Type::F16, Type::F32][..],
        given => given,
    };
    let mut lines = types.iter().flat_map(|&ty| lines(arguments.seed, arguments.cases.get(), ty));
    if arguments.list {
        return Ok(lines.try_for_each(|line| writeln!(io::stdout(), "{line}"))?);
    }
    let jobs = lines.map(|line| Job::parse(&device, &line)).collect::<Result<Vec<_>>>()?;
    let mut records = Vec::new();
    let outcome = run_and_collect(&jobs, json, &mut records);
    for summary in
        records.chunk_by(|a, b| a.ty == b.ty).filter_map(|records| summary(records, json))
    {
        writeln!(io::stdout(), "{summary}")?;
    }
    outcome
}

/// The geometric mean and the least of our speed over the first peer's; `None` without a peer.
fn summary(records: &[Record], json: bool) -> Option<String> {
    let ratio = |record: &Record| Some(record.peers.first()?.1.div_duration_f64(record.time));
    let rated: Vec<_> =
        records.iter().filter_map(|record| Some((ratio(record)?, record))).collect();
    let &(least, worst) = rated.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let (ty, peer, cases) = (&worst.ty, worst.peers[0].0, rated.len());
    let mean = (rated.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / cases as f64).exp();
    Some(if json {
        json!({ "op": "sweep", "type": ty, "peer": peer, "cases": cases, "mean": mean, "least": least }).to_string()
    } else {
        let Record { shape, variant, .. } = worst;
        format!(
            "{ty} against {peer}, {cases} cases: geometric mean {mean:.2}, least {least:.2} at {shape} {variant}"
        )
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_seed_fixes_the_cases_and_each_parses() -> Result<()> {
        let cases = |seed| lines(seed, 32, Type::F16).collect::<Vec<_>>();
        assert!(cases(1) == cases(1) && cases(1) != cases(2));
        let device = compat::cpu_device()?;
        cases(1).iter().try_for_each(|line| Job::parse(&device, line).map(drop))
    }

    #[test]
    fn the_summary_has_the_geometric_mean_and_the_worst_case() {
        let record = |n, peer_ms| {
            let shape = Shape { m: 2, n, k: 2, batch: 1 };
            let peers = vec![("peer", Duration::from_millis(peer_ms))];
            let plain = Record::new("gemm", Type::F32, shape, Duration::from_millis(2), 0.0);
            Record { peers, variant: "nt".into(), ..plain }
        };
        assert_eq!(
            summary(&[record(3, 16), record(5, 1)], false).as_deref(),
            Some("f32 against peer, 2 cases: geometric mean 2.00, least 0.50 at 2x5x2 nt")
        );
    }
}
