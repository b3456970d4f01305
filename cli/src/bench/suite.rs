//! The cases of `compat bench all`.

use compat::{Aspect, Backend, Device, DeviceKind};

use super::Job;
use crate::Result;

/// A line stands for one case for each choice among the words that are joined by `|`.
const CUDA: &str = "
    gemm --type f32|f64|f16|bf16 -n 4096|8192 --transpose nn|nt|tn|tt
    gemm --type c32|c64|tf32 -n 4096
    gemm --type f32split -n 1024|2048|4096|8192
    gemm --type f64 -m 100000 -n 32 -k 32
    gemm --type f16 -n 100 --batch 2000
    gemm --type f32|f64|f16 -n 1024
    gemm --type f16 -n 1536|2048|3000|4097
    gemm --type f32|f64|f16 -n 8192 -k 64
    gemm --type f32|f64 -n 64 -k 65536
    gemm --type f32|f64|f16 -m 8192 -n 8 -k 8192 --transpose tn
    gemm --type f32|f16 -n 32 --batch 16384
    gemm --type f16|bf16 -n 4096 --engine fragments
    gemm --type f16 -n 4096 --bias-relu
    syrk --type f32|f64|f16|c32|c64 -n 4096
    trsm|potrf|getrf|geqrf --type f32|f64 -n 1024|4096|8192
    geqrf --type f32|f64 -m 65536 -n 256
    potrf|getrf|geqrf --type f32|f64 -n 32 --batch 16384
    geqrf --type f32|f64 -n 128 --batch 1024
    gebrd --type f32|f64 -n 256|1024|2048|4096|8192
    gebrd --type c64 -n 4096
    gebrd --type f64 -m 32768 -n 1024
    gebrd --type f64 -m 8192 -n 2048
    gebrd --type f64 -m 2048 -n 8192
    labrd --type f64 -n 1024 -k 32
    svdvals --type f64 -n 2048
    svd|eigh --type f32|f64 -n 1024|4096|8192
    svd --type f32|f64 -m 65536 -n 256
    svd|eigh --type f32|f64 -n 32 --batch 16384
    launch
    copy|reduce|algorithms -n 134217728
    sort --keys u32|u64|f32 -n 67108864
    sort --no-values -n 67108864
    axpy -n 134217728 --per-item 1|4
    gemv --type f32|f16 -n 16384 --transpose n|t
    gemv -m 1048576 -n 64 --transpose n|t
    kernels
";

const OTHER_GPU: &str = "
    gemm --type f32|f64|f16 -n 4096
    potrf|getrf|geqrf -n 8192
    gebrd --type f32|f64 -n 4096
    svd|eigh -n 4096
    launch
    copy|reduce|algorithms -n 134217728
    sort -n 67108864
    gemv --type f32|f16 -n 16384 --transpose n|t
    gemv -m 1048576 -n 64 --transpose n|t
    kernels
";

const HOST: &str = "
    gemm --type f32|f64|f16 -n 2048
    trsm|potrf|getrf|geqrf --type f32|f64 -n 2048
    gebrd --type f64 -n 1024
    svd|eigh --type f32|f64 -n 1024
    launch
    algorithms|sort
    kernels
";

const OPENCL_CPU: &str = "
    gemm --type f32 -n 1024
    launch
";

fn table(device: &Device) -> &'static str {
    match (device.info().backend, device.info().kind) {
        (Backend::Cuda, _) => CUDA,
        (Backend::Host, _) => HOST,
        (Backend::OpenCl, DeviceKind::Cpu) => OPENCL_CPU,
        (_, DeviceKind::Cpu) => "launch",
        _ => OTHER_GPU,
    }
}

fn expand(line: &str) -> Vec<Vec<&str>> {
    line.split_whitespace().fold(vec![Vec::new()], |starts, choices| {
        let longer =
            |start: Vec<_>| choices.split('|').map(move |word| [&start[..], &[word]].concat());
        starts.into_iter().flat_map(longer).collect()
    })
}

/// The cases whose words, with the device's label and backend, include all of `filter`.
pub fn jobs(filter: &[String]) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    for device in compat::devices()? {
        let backend = device.info().backend.to_string();
        for words in table(&device).trim().lines().flat_map(expand) {
            let has =
                |word: &str| words.contains(&word) || word == device.label() || word == backend;
            let wanted = filter
                .iter()
                .flat_map(|words| words.split_whitespace())
                .all(|word| has(&word.to_lowercase()));
            if wanted && (device.has(Aspect::Fp64) || !(has("f64") || has("c64"))) {
                jobs.push(Job::parse(&device, &words.join(" "))?);
            }
        }
    }
    if jobs.is_empty() {
        return Err(format!(
            "no case has the words {filter:?}; `compat bench all --list` shows them"
        )
        .into());
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_multiply() {
        assert_eq!(
            expand("a|b -n 1|2").iter().map(|words| words.concat()).collect::<Vec<_>>(),
            ["a-n1", "a-n2", "b-n1", "b-n2"]
        );
    }

    #[test]
    fn every_case_parses() -> Result<()> {
        let device = compat::cpu_device()?;
        let lines =
            [CUDA, OTHER_GPU, HOST, OPENCL_CPU].into_iter().flat_map(|table| table.trim().lines());
        lines.flat_map(expand).try_for_each(|words| Job::parse(&device, &words.join(" ")).map(drop))
    }
}
