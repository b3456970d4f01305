//! What kernels print, and what the checker points out, as a process's own output.

use std::env;
use std::process::Command;

use compat::Result;
use compat::prelude::*;

use crate::child::{ROLE, selector_of};
use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("printing::values", values);
    suite.case("printing::too_much", too_much);
    suite.once("printing::wraps", wraps);
}

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
struct Sample {
    level: f16,
    is_valid: bool,
    count: i16,
}

#[kernel]
fn show(round: Val<u32>, x: &Global<f32>, sample: Val<Sample>) {
    let i = global_id();
    if i == 2 {
        print!("round {round}: ");
        println!("{} {:8.3} {:<4}|{:e} {{}} %d", i << 40, x[i], -(i as i8), x[0]);
        for at in 0..round {
            println!("{at:#b} {sample:?} {name}", name = "text");
        }
        eprintln!("{}", x[1] > 1.0);
    }
}

#[kernel]
fn flood() {
    println!("{}", global_id() as u32);
}

/// The line that wraps. The one after it only looks as if it might.
const WRAPPING_LINE: u32 = line!() + 5;

#[kernel]
fn spread(w: &mut Global<i64>) {
    for j in 0..8 {
        w[j] = (j * 500_000_000) as i64;
        w[j] += j.wrapping_mul(i32::MAX) as i64 + if j > 0 { j as u32 - 1 } else { 0 } as i64;
    }
}

pub fn play(role: &str) -> Option<Result<String>> {
    let run = || {
        let queue = compat::get_default_queue()?;
        match role {
            "show" => {
                let (x, sample) = (
                    queue.upload(&[1500.0, 2.5, -1.0 / 3.0])?,
                    Sample { level: f16::ONE, is_valid: true, count: -7 },
                );
                (0..3).try_for_each(|round| show(&queue, 3, round, &x, sample).map(drop))?;
            }
            "flood" => {
                [200_000, 256].into_iter().try_for_each(|count| flood(&queue, count).map(drop))?
            }
            _ => (0..2).try_for_each(|_| {
                spread(&queue, NdRange::groups(1, 1), &mut queue.zeros(8)?).map(drop)
            })?,
        }
        queue.wait().map(|()| "done".into())
    };
    ["show", "flood", "spread"].contains(&role).then(run)
}

/// Standard output and standard error.
fn output(role: &str, selector: &str, check: &str) -> [String; 2] {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env_remove("COMPAT_BACKEND").env_remove("COMPAT_POSE");
    let output = command
        .envs([(ROLE, role), ("COMPAT_DEVICE_SELECTOR", selector), ("COMPAT_CHECK", check)])
        .output()
        .unwrap();
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn values(queue: &Queue) -> Result<()> {
    let [out, error] = output("show", &selector_of(queue.device()), "0");
    let round = |round: u32| {
        let samples = (0..round)
            .map(|at| format!("{at:#b} Sample {{ level: 1.0, is_valid: true, count: -7 }} text\n"));
        format!("round {round}: 2199023255552   -0.333 -2  |1.5e3 {{}} %d\n")
            + &samples.collect::<String>()
    };
    assert_eq!(out, (0..3).map(round).collect::<String>() + "done");
    assert!(error.ends_with("true\ntrue\ntrue\n"), "{error}");
    Ok(())
}

/// Each line takes two words. The next launch has all the room again.
fn too_much(queue: &Queue) -> Result<()> {
    let [out, error] = output("flood", &selector_of(queue.device()), "0");
    let mut ids = Vec::from_iter(out.lines().map_while(|line| line.parse::<u32>().ok()));
    let mut second = ids.split_off((1 << 17) - 1);
    ids.sort();
    second.sort();
    assert!(
        ids.is_sorted_by(|a, b| a < b) && second.into_iter().eq(0..256) && out.ends_with("done")
    );
    assert_eq!(error.matches("kernel `flood` printed more than the 1 MiB").count(), 1, "{error}");
    Ok(())
}

fn wraps() -> Result<()> {
    let [out, error] = output("spread", "host:0", "1");
    let place = format!("kernel `spread` at {}:{WRAPPING_LINE}:", file!());
    assert!(
        out == "done"
            && error.lines().count() == 1
            && error.contains(&place)
            && error.contains("`*`"),
        "{error}"
    );
    assert_eq!(output("spread", "host:0", "0"), ["done", ""]);
    Ok(())
}
