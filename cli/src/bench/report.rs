//! The outcome of a case, as a table's row or as JSON.

use std::time::Duration;

use compat::Device;
use serde_json::{Value, json};

use super::profile::Profile;
use super::{Shape, Type};
use crate::Result;

/// What a call does, from which its rate follows.
#[derive(Clone, Copy, Default)]
pub enum Work {
    #[default]
    Uncounted,
    Gflop(f64),
    Bytes(usize),
}

pub struct Record {
    pub op: &'static str,
    /// What sets the case apart from others of its sizes.
    pub variant: String,
    /// The name of the element type.
    pub ty: String,
    pub shape: Shape,
    pub work: Work,
    pub time: Duration,
    pub error: f64,
    pub tolerance: f64,
    /// The peers' names and times, the best peer first.
    pub peers: Vec<(&'static str, Duration)>,
    /// Further figures, by their names in JSON.
    pub notes: Vec<(&'static str, Value)>,
    pub kernels: Profile,
}

pub fn header() -> String {
    columns(["device", "op", "type", "size", "ms", "rate", "error", "peer ms (our speed / its)"])
}

fn columns([device, op, ty, size, ms, rate, error, rest]: [&str; 8]) -> String {
    let line =
        format!("{device:<8} {op:<18} {ty:<5} {size:<22} {ms:>10} {rate:>14} {error:>8}  {rest}");
    line.trim_end().into()
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// A figure with four significant digits, or all those before its point.
fn figure(value: f64) -> String {
    format!("{value:.*}", (3.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)
}

impl Record {
    /// A record of a result that must be exact, with no peer.
    pub fn new(op: &'static str, ty: Type, shape: Shape, time: Duration, error: f64) -> Self {
        let (variant, work, peers, notes, kernels) = Default::default();
        Self {
            op,
            variant,
            ty: ty.to_string(),
            shape,
            work,
            time,
            error,
            tolerance: 0.0,
            peers,
            notes,
            kernels,
        }
    }

    /// Adds a peer's time, if it has one. A peer that fails is left out, with a warning.
    pub fn add_peer(&mut self, name: &'static str, time: Result<Option<Duration>>) {
        match time {
            Ok(time) => self.peers.extend(time.map(|time| (name, time))),
            Err(error) => eprintln!("warning: {name} was not timed: {error}"),
        }
    }

    pub fn verify(&self) -> Result<()> {
        verify(self.error, self.tolerance)
    }

    pub fn row(&self, device: &Device) -> String {
        let ms = milliseconds(self.time);
        let rate = match self.work {
            Work::Uncounted => String::new(),
            Work::Gflop(gflop) if gflop >= ms => format!("{} TFLOP/s", figure(gflop / ms)),
            Work::Gflop(gflop) => format!("{} GFLOP/s", figure(1e3 * gflop / ms)),
            Work::Bytes(bytes) => format!("{} GB/s", figure(bytes as f64 / 1e6 / ms)),
        };
        let peers = self.peers.iter().map(|&(name, time)| {
            format!("{name} {} ({:.2})", figure(milliseconds(time)), milliseconds(time) / ms)
        });
        let notes = self.notes.iter().map(|(name, value)| format!("{name} {value}"));
        let wrong = self.verify().err().map(|_| "WRONG".to_owned());
        let mut text = columns([
            device.label(),
            &format!("{} {}", self.op, self.variant),
            &self.ty,
            &self.shape.to_string(),
            &figure(ms),
            &rate,
            &format!("{:.1e}", self.error),
            &wrong.into_iter().chain(peers).chain(notes).collect::<Vec<_>>().join(", "),
        ]);
        for (kernel, &(launches, time)) in &self.kernels {
            let (total, each) = (milliseconds(time), 1e3 * milliseconds(time / launches));
            text += &format!("\n    {kernel:<28} {launches:>7} x {each:>9.1} us = {total:>9.3} ms");
        }
        text
    }

    pub fn json(&self, device: &Device) -> String {
        let peer = |&(name, time): &(&str, Duration)| json!({ "peer": name, "peer_ms": milliseconds(time) });
        let mut object = json!({
            "op": self.op,
            "variant": self.variant,
            "backend": device.info().backend.to_string(),
            "device": device.info().name,
            "type": self.ty,
            "m": self.shape.m,
            "n": self.shape.n,
            "k": self.shape.k,
            "batch": self.shape.batch,
            "ms": milliseconds(self.time),
            "error": self.error,
            "verified": self.verify().is_ok(),
            "peer": self.peers.first().map(|&(name, _)| name),
            "peer_ms": self.peers.first().map(|&(_, time)| milliseconds(time)),
            "other_peers": self.peers.iter().skip(1).map(peer).collect::<Value>(),
        });
        for (name, value) in &self.notes {
            object[name] = value.clone();
        }
        for (kernel, &(launches, time)) in &self.kernels {
            object["kernels"][kernel] = json!({ "launches": launches, "ms": milliseconds(time) });
        }
        object.to_string()
    }
}

/// Refuses an error that is above its tolerance, or NaN.
pub fn verify(error: f64, tolerance: f64) -> Result<()> {
    match error <= tolerance {
        true => Ok(()),
        false => {
            Err(format!("wrong result: its error is {error:.1e}, above {tolerance:.1e}").into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_error_is_wrong() {
        assert!(verify(f64::NAN, 1.0).is_err() && verify(2.0, 1.0).is_err());
        assert!(verify(0.0, 0.0).is_ok());
    }

    #[test]
    fn figures_keep_four_digits() {
        assert_eq!([0.0038126, 2.5, 12345.6].map(figure), ["0.003813", "2.500", "12346"]);
    }
}
