//! `compat check`: GEMM and LABRD on every device, against the host's references.

use std::io::{self, Write};

use compat::Aspect;

use crate::bench::{self, Job};
use crate::{Result, devices};

/// Sizes that fill no tile exactly, and that the slowest device does in a moment.
const CASES: [&str; 2] = ["gemm -m 301 -n 257 -k 199", "labrd -m 200 -n 150 -k 16"];

pub fn run() -> Result<()> {
    devices::print_summary()?;
    let mut jobs = Vec::new();
    for device in compat::devices()? {
        let types = if device.has(Aspect::Fp64) { &["f32", "f64"][..] } else { &["f32"] };
        for case in CASES {
            for ty in types {
                jobs.push(Job::parse(&device, &format!("{case} --type {ty} --no-peer"))?);
            }
        }
    }
    writeln!(io::stdout())?;
    bench::run_jobs(&jobs, false)?;
    Ok(writeln!(io::stdout(), "\nAll {} results agree with the host reference.", jobs.len())?)
}
