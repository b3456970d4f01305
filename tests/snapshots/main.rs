//! Pins the IR and the source that a few kernels become, so that a change to them is seen and meant.
//!
//! `COMPAT_TEST_BLESS=1` writes the files anew.

use std::fs;
use std::path::Path;

use compat::prelude::*;
use compat::{DeviceProfile, Result};

#[kernel]
fn axpy(a: Val<f32>, x: &Global<f32>, y: &mut Global<f32>) {
    let i = global_id();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel(fast_math)]
fn row_sums(starts: &Global<u32>, values: &Global<f32>, y: &mut Global<f32>) {
    let row = global_id();
    if row >= y.len() {
        return;
    }
    let mut sum = 0.0;
    for k in starts[row] as usize..starts[row + 1] as usize {
        sum += values[k] * values[k];
    }
    y[row] = sum;
}

#[kernel]
fn mirror(width: Val<usize>, image: &mut Global<u32>) {
    let [x, y] = global_ids();
    if x < width / 2 {
        image.swap(y * width + x, y * width + width - 1 - x);
    }
}

fn check(
    name: &str,
    profile: &str,
    extensions: &[&str],
    launch: fn(&Queue) -> Result<compat::Event>,
) -> Result<()> {
    let dumped = tempfile::tempdir().unwrap();
    // SAFETY: nothing is read.
    let device = unsafe { Device::printing(DeviceProfile::named(profile)?, dumped.path().into()) }?;
    launch(&device.default_queue()?)?.wait()?;
    for &extension in extensions {
        let mut files = fs::read_dir(&dumped).unwrap().map(|entry| entry.unwrap().path());
        let found = fs::read_to_string(
            files.find(|it| it.extension() == Some(extension.as_ref())).unwrap(),
        )
        .unwrap();
        // The C dialects' prelude is the same for every kernel.
        let found = found
            .rsplit_once("\n\n")
            .filter(|_| extension.starts_with('c'))
            .map_or(&*found, |(_, own)| own);
        let pinned = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/snapshots/{name}.{extension}"));
        if std::env::var_os("COMPAT_TEST_BLESS").is_some_and(|value| value == "1") {
            fs::write(&pinned, found).unwrap();
        }
        let expected = fs::read_to_string(&pinned).unwrap_or_default();
        assert!(found.lines().eq(expected.lines()), "{} is now:\n{found}", pinned.display());
    }
    Ok(())
}

/// The test of `i` stands for the checks of `y`, and all is in 32 bits.
#[test]
fn a_guarded_update() -> Result<()> {
    let launch = |queue: &Queue| axpy(queue, 1, 1.0, &queue.zeros(1)?, &mut queue.zeros(1)?);
    check("axpy", "nvidia-sm80", &["ir", "cu"], launch)?;
    check("axpy", "intel-arc-opencl", &["cl"], launch)?;
    check("axpy", "apple-m2", &["wgsl"], launch)
}

/// The loop's check is made once, before eight turns at a time.
#[test]
fn a_loop_over_a_row() -> Result<()> {
    check("row_sums", "nvidia-sm80", &["cu"], |queue| {
        row_sums(queue, 1, &queue.zeros(1)?, &queue.zeros(1)?, &mut queue.zeros(1)?)
    })
}

/// A product that is compared needs its high word.
#[test]
fn indices_in_pairs() -> Result<()> {
    check("mirror", "webgpu-minimum", &["wgsl"], |queue| {
        mirror(queue, [1, 1], 1, &mut queue.zeros(1)?)
    })
}
