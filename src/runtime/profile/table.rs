//! The totals of each device's kernels and copies.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::{Activity, Transfer};
use crate::error::Bytes;

#[derive(Default)]
pub(super) struct Table(BTreeMap<String, Totals>);

#[derive(Default)]
struct Totals {
    kernels: BTreeMap<String, Total>,
    transfers: BTreeMap<Transfer, Total>,
}

#[derive(Default)]
struct Total {
    count: u64,
    /// `None` if none of them was timed.
    run: Option<Duration>,
    compile: Duration,
    bytes: u64,
}

impl Table {
    pub fn add(&mut self, device: &str, activity: Activity<'_>, time: Option<Duration>) {
        let totals = self.0.entry(device.into()).or_default();
        let total = match activity {
            Activity::Launch { kernel } => totals.kernels.entry(kernel.into()).or_default(),
            Activity::Transfer { kind, bytes } => {
                let total = totals.transfers.entry(kind).or_default();
                total.bytes += bytes as u64;
                total
            }
        };
        total.count += 1;
        total.run = total.run.into_iter().chain(time).reduce(Duration::saturating_add);
    }

    pub fn add_compile(&mut self, device: &str, kernel: &str, time: Duration) {
        self.0
            .entry(device.into())
            .or_default()
            .kernels
            .entry(kernel.into())
            .or_default()
            .compile += time;
    }
}

fn milliseconds(time: Option<Duration>) -> String {
    time.map_or("-".into(), |time| format!("{:.3}", time.as_secs_f64() * 1e3))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return writeln!(f, "compat profile: no kernel or copy has run");
        }
        for (device, Totals { kernels, transfers }) in &self.0 {
            writeln!(f, "compat profile of {device}")?;
            let width = kernels.keys().map(|name| name.chars().count()).fold(16, usize::max);
            let mut row = |[name, count, time, other]: [&str; 4]| {
                writeln!(f, "  {name:width$} {count:>9} {time:>12} {other:>12}")
            };
            let mut slowest_first = Vec::from_iter(kernels);
            slowest_first.sort_by_key(|(_, total)| Reverse(total.run));
            if !kernels.is_empty() {
                row(["kernel", "launches", "device ms", "compile ms"])?;
            }
            for (name, Total { count, run, compile, .. }) in slowest_first {
                row([
                    name,
                    &count.to_string(),
                    &milliseconds(*run),
                    &milliseconds(Some(*compile)),
                ])?;
            }
            if !transfers.is_empty() {
                row(["copy", "count", "device ms", "size"])?;
            }
            for (kind, Total { count, run, bytes, .. }) in transfers {
                row([
                    kind.name(),
                    &count.to_string(),
                    &milliseconds(*run),
                    &Bytes(*bytes).to_string(),
                ])?;
            }
        }
        Ok(())
    }
}
