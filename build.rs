//! Lets a program build without libOpenCL, which `ocl` asks the linker for: an empty library takes
//! its place, and `backends/opencl/loader.rs` defines the functions.

use std::path::PathBuf;
use std::{env, fs, io};

const EMPTY_ARCHIVE: &str = "!<arch>\n";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let is_apple = env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    if env::var_os("CARGO_FEATURE_OPENCL").is_none() || is_apple {
        return Ok(());
    }
    let directory = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    for name in ["libOpenCL.a", "OpenCL.lib"] {
        fs::write(directory.join(name), EMPTY_ARCHIVE)?;
    }
    println!("cargo::rustc-link-search=native={}", directory.display());
    Ok(())
}
