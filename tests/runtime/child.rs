//! Runs this executable again, to play a role in a process of its own. It prints a result or an error.

use std::process::{self, Child, Command, Stdio};
use std::{env, fs};

use compat::Device;

/// Names what a child does in place of the tests.
pub const ROLE: &str = "RUNTIME_TEST_ROLE";

pub fn role() -> Option<String> {
    env::var(ROLE).ok()
}

pub fn start(role: &str, variables: &[(&str, &str)]) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("COMPAT_"))
    {
        command.env_remove(name);
    }
    command.env(ROLE, role).env("COMPAT_CACHE_DIR", "off").envs(variables.iter().copied());
    command.stdout(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

pub fn child(role: &str, variables: &[(&str, &str)]) -> String {
    finish(start(role, variables))
}

pub fn selector_of(device: &Device) -> String {
    device.to_string().split(' ').next().unwrap().into()
}

/// A number in this process's status, such as `VmSize:` in KiB.
pub fn status(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != name).nth(1).unwrap().parse().unwrap()
}

/// Leaves this process only so much more address space.
pub fn limit_address_space(spare_bytes: u64) {
    let limit = (status("VmSize:") << 10) + spare_bytes;
    let limits = [format!("--pid={}", process::id()), format!("--as={limit}")];
    assert!(Command::new("prlimit").args(limits).status().unwrap().success());
}
