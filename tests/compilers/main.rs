//! Takes every kernel that the library ships, as each profile would have it, through the compilers
//! of that card's maker. It needs no GPU, but the tools that `.ci/run` installs.
//!
//! `cargo test --test compilers -- --ignored --nocapture [PROFILE]` prints what each kernel uses.

mod amd;
mod intel;
mod naga;
mod nvrtc;
mod radv;
mod routines;
mod tiles;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use compat::{Device, DeviceProfile, Order};
use libtest_mimic::{Arguments, Failed, Trial};

/// The profiles that get every shape in every type.
const THOROUGH: [&str; 2] = ["nvidia-sm80", "nvidia-sm90"];
/// Those that get only the kernels that may not spill, since another profile takes the rest through their compiler.
const HOT_ONLY: [&str; 8] = [
    "nvidia-sm75",
    "nvidia-sm86",
    "nvidia-sm89",
    "nvidia-sm120",
    "amd-cdna2-opencl",
    "amd-rdna2-opencl",
    "amd-rdna2-vulkan",
    "intel-arc-opencl",
];
/// Its rows were chosen by measurement, and some of the fastest spill a few registers.
const MEASURED: &str = "nvidia-sm90";
/// The kernels that may not spill.
const HOT: [&str; 7] = [
    "gemm_kernel",
    "partial_products",
    "sweep",
    "lu_panel",
    "qr_panel",
    "cholesky_panel",
    "substitute_block",
];
/// The 32-bit registers of each lane of a GCN SIMD, which its waves share.
const GCN_REGISTERS: usize = 256;

/// What a compiler says of a kernel.
#[derive(Debug, Default)]
struct Usage {
    registers: Option<usize>,
    /// In the compiler's own unit.
    spilled: usize,
}

fn main() -> ExitCode {
    if let Some(code) = radv::run_as_child() {
        return code;
    }
    let trial = |profile: &'static DeviceProfile| {
        Trial::test(profile.name(), move || check(profile)).with_ignored_flag(true)
    };
    let mut trials: Vec<_> = DeviceProfile::all().iter().map(trial).collect();
    trials.push(Trial::test("mock-driver", check_mock_driver).with_ignored_flag(true));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Under `scripts/mock-cuda.sh`: the CUDA backend finds NVRTC, and sees what its profiles say.
fn check_mock_driver() -> Result<(), Failed> {
    let devices = compat::filter_devices(&["Mock"])?;
    assert_eq!(devices.len(), 2, "run this under scripts/mock-cuda.sh");
    for (device, name) in devices.iter().zip(["nvidia-sm90", "nvidia-sm80"]) {
        let (found, posed) = (device.info(), DeviceProfile::named(name)?.info());
        assert_eq!((found.family, &found.matrix_shapes), (posed.family, &posed.matrix_shapes));
        routines::vectors::<f32>(&device.create_queue(Order::InOrder)?)?;
    }
    Ok(())
}

fn check(profile: &'static DeviceProfile) -> Result<(), Failed> {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels").join(profile.name());
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    // SAFETY: the routines' results are never read.
    let device = unsafe { Device::printing(profile, directory.clone()) }?;
    routines::call_all(&device.create_queue(Order::InOrder)?, THOROUGH.contains(&profile.name()))?;

    let mut sources = fs::read_dir(&directory)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<PathBuf>>>()?;
    sources.retain(|source| source.extension() != Some("ir".as_ref()));
    sources.sort();
    let mut faults = unreached(profile, &sources)?;
    sources.retain(|it| {
        !HOT_ONLY.contains(&profile.name()) || HOT.contains(&kernel_name(it).as_str())
    });
    for source in &sources {
        let file = source.file_name().unwrap_or_default().to_string_lossy();
        let usage = match compile(profile, source) {
            Ok(usage) => usage,
            Err(log) => {
                return Err(
                    format!("{}: {}", source.display(), log.message().unwrap_or_default()).into()
                );
            }
        };
        println!("{} {file}: {usage:?}", profile.name());
        let is_hot = profile.name() != MEASURED && HOT.contains(&kernel_name(source).as_str());
        let runs_alone =
            profile.name().starts_with("amd-gcn") && usage.registers > Some(GCN_REGISTERS / 2);
        if is_hot && (usage.spilled > 0 || runs_alone) {
            faults.push(format!("{file} takes too many registers: {usage:?}"));
        }
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

fn compile(profile: &DeviceProfile, source: &Path) -> Result<Usage, Failed> {
    let (name, info) = (profile.name(), profile.info());
    let architecture = info.architecture.as_deref().unwrap_or_default();
    match source.extension().and_then(|extension| extension.to_str()) {
        Some("cu") => nvrtc::compile(source, architecture),
        Some("cl") if name.starts_with("amd") => amd::compile(source, architecture),
        Some("cl") => {
            intel::compile(source, if info.integrated == Some(true) { "tgllp" } else { "acm-g10" })
        }
        Some("spv") => {
            run(Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(source))?;
            radv::compile(source, name)
        }
        Some("wgsl") => naga::translate(source, name).map(|()| Usage::default()),
        _ => Err("no compiler takes such a file".into()),
    }
}

/// A file is named for its kernel and the hash of its text.
fn kernel_name(source: &Path) -> String {
    let file = source.file_name().unwrap_or_default().to_string_lossy();
    file.split('-').next().unwrap_or_default().to_owned()
}

/// A complaint for each `#[kernel]` of the library that the routines did not reach.
fn unreached(profile: &DeviceProfile, sources: &[PathBuf]) -> Result<Vec<String>, Failed> {
    let library = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
    let heads = run(Command::new("grep").args([
        "-rh",
        "-A1",
        "--exclude=*tests.rs",
        "--exclude-dir=distributed",
        r"^#\[kernel",
        library,
    ]))?;
    let names = heads.lines().filter_map(|line| line.split_once("fn ")?.1.split(['<', '(']).next());
    // These need tile products, a CPU's driver, complex vectors, and warp-groups.
    let is_for_others = |name| {
        ["product_sweep", "update_tiles", "swap_in_turn", "make_reflector", "apply_reflector"]
            .contains(&name)
            || name == "widen" && !THOROUGH.contains(&profile.name())
            || ["transpose", "cut_into_pieces", "plain_product"].contains(&name)
                && profile.name() != "nvidia-sm90"
    };
    let missing = names.filter(|&name| {
        !is_for_others(name) && sources.iter().all(|source| kernel_name(source) != name)
    });
    Ok(missing.map(|name| format!("routines.rs never reaches the kernel `{name}`")).collect())
}

/// All that a tool prints.
fn run(command: &mut Command) -> Result<String, Failed> {
    let output =
        command.output().map_err(|error| format!("{:?}: {error}", command.get_program()))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        Ok(text)
    } else {
        Err(format!("{command:?}: {}\n{text}", output.status).into())
    }
}

/// The first number after `label`.
fn number_after(text: &str, label: &str) -> Option<usize> {
    let rest = text.split_once(label)?.1.trim_start();
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
