//! Runs the binary as a user would, on the host device.

use std::process::{Command, Output};

use serde_json::Value;

fn compat(backend: &str, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_compat"));
    command.args(line.split_whitespace()).env("COMPAT_BACKEND", backend);
    command.env_remove("COMPAT_DEVICE_SELECTOR").output().expect("the binary starts")
}

fn succeeds(line: &str) -> String {
    let output = compat("host", line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{line}");
    String::from_utf8(output.stdout).expect("the output is text")
}

fn records(line: &str) -> Vec<Value> {
    let output = succeeds(&format!("bench {line} --json"));
    output.lines().map(|line| serde_json::from_str(line).expect("each line is JSON")).collect()
}

#[test]
fn with_no_arguments_it_checks_both_routines() {
    let output = succeeds("");
    let rows = |op: &str| {
        output.lines().filter(|line| line.starts_with("host0") && line.contains(op)).count()
    };
    assert_eq!([rows("gemm"), rows("labrd")], [2, 2], "{output}");
}

#[test]
fn devices_are_an_array_of_objects() {
    let devices: Value = serde_json::from_str(&succeeds("devices --json")).unwrap();
    assert_eq!((&devices[0]["id"], &devices[0]["backend"]), (&0.into(), &"host".into()));
    assert!(devices[0]["name"].is_string() && devices[1].is_null());
}

#[test]
fn a_record_has_the_documented_fields() {
    let record = &records("gemm --type f64 -m 9 -n 20")[0];
    assert_eq!(["m", "n", "k", "batch"].map(|size| record[size].as_u64()), [9, 20, 9, 1].map(Some));
    assert_eq!(
        ["op", "backend", "type"].map(|name| record[name].as_str()),
        ["gemm", "host", "f64"].map(Some)
    );
    assert!(record["ms"].as_f64() > Some(0.0) && record["error"].as_f64().unwrap() < 1e-14);
    assert_eq!(record["peer"].is_string(), record["peer_ms"].is_number());
}

#[test]
fn every_benchmark_verifies_its_result_and_its_peers() {
    for line in [
        "gemm --type f16 -n 33 --transpose tn --batch 3",
        "gemm --type c32 -m 5 -n 33 -k 70 --transpose nt",
        "labrd -m 30 -n 40 -k 7 --lda 33 --ldx 31 --ldy 45 --managed",
        "gebrd --type c64 -m 21 -n 17 --batch 2",
        "svdvals --type f64 -m 17 -n 21",
        "gemm --type bf16 -m 20 -n 33 --bias-relu",
        "launch",
        "copy -n 1001",
        "reduce -n 1001",
        "gemv -m 50 -n 31 --transpose t",
        "axpy -n 1001",
    ] {
        let records = records(line);
        assert!(
            !records.is_empty() && records.iter().all(|record| record["verified"] == true),
            "{line}"
        );
    }
}

#[test]
fn each_plain_kernel_agrees_with_its_twin_in_rust() {
    for items in [1, 1001] {
        let records = records(&format!("kernels -n {items}"));
        assert_eq!(records.len(), 7);
        for record in records {
            assert!(record["verified"] == true && record["peer"] == "rayon", "{record}");
        }
    }
    let named = records("kernels csr nbody -n 30 --no-peer");
    assert_eq!(named.iter().map(|record| &record["op"]).collect::<Vec<_>>(), ["csr", "nbody"]);
}

#[test]
fn labrd_prints_a_profile_or_its_workspace() {
    let record = &records("labrd -n 300 -k 4 --profile --no-peer")[0];
    let kernels = record["kernels"].as_object().unwrap();
    assert!(
        !kernels.is_empty() && kernels.values().all(|kernel| kernel["launches"].as_u64() > Some(0))
    );
    assert!(succeeds("bench labrd -n 300 -k 4 --workspace").trim().parse::<u64>().is_ok());
}

#[test]
fn mistakes_fail_and_name_their_cause() {
    for (backend, line, cause) in [
        ("cdua", "devices", "cdua"),
        ("host", "bench gemm -n 0", "zero"),
        ("host", "bench gemm -n 99999999999", "smaller size"),
        ("host", "bench gebrd --type f16", "f32, f64, c32, c64"),
        ("host", "bench labrd -n 8 -k 9", "invalid size"),
        ("host", "bench labrd -n 8 --lda 7", "invalid size"),
        ("host", "bench reduce --batch 2", "--batch"),
        ("host", "bench all nothing", "--list"),
    ] {
        let output = compat(backend, line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && message.contains(cause),
            "{line}: {message}"
        );
    }
}
