#!/bin/bash
# Builds the suite and the examples of the `mpi` feature, and runs them under Open MPI on this machine.
#
#   scripts/mpi.sh [CARGO_ARGUMENT...]
#
# The last run has ranks on the host device, on OpenCL and on wgpu. The large message takes 12 GiB.
set -euo pipefail
cd "$(dirname "$0")/.."

built=$(cargo build --workspace --features mpi --test distributed --example mpi_heat --example mpi_pca \
    --example mpi_gemm --message-format json-render-diagnostics "$@" | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
suite=$(grep /distributed- <<<"$built")

run() { mpiexec --allow-run-as-root --oversubscribe --timeout 600 "$@"; }

for ranks in 1 3 4; do
    for program in $built; do
        COMPAT_BACKEND=host run -n "$ranks" "$program"
    done
done
COMPAT_BACKEND=host run -n 2 "$suite" large

for program in $(grep -v mpi_gemm <<<"$built"); do
    run -n 1 env COMPAT_BACKEND=host "$program" : -n 1 env COMPAT_BACKEND=opencl "$program" \
        : -n 1 env COMPAT_BACKEND=wgpu "$program"
done
