#!/bin/bash
# Tests and benchmarks on a GPU host that has no Rust.
#
#   scripts/gpu.sh pack [SUITE...]    here: builds dist/compat.tar.xz, with all suites by default
#   scripts/gpu.sh ssh HOST [ARG...]  here: copies it to HOST, and runs `gpu.sh ARG...` there
#
# In the unpacked folder:
#
#   ./gpu.sh                          the devices, the tests, then the benchmarks
#   ./gpu.sh test [FILTER...]         each suite, with libtest's arguments
#   ./gpu.sh bench [FILTER...]        compat bench all
#   ./gpu.sh exec COMMAND...          any command, with the drivers set up
#
# PROFILE=dev packs without a release build.
set -euo pipefail

pack() {
    cd "$(dirname "$0")/.."
    local folder=dist/compat profile=${PROFILE:-release} suites=("$@")
    [ $# -gt 0 ] || suites=(runtime kernels collective gemm bidiagonal solvers)
    rm -rf "$folder"
    mkdir -p "$folder/tests"
    cargo build --workspace --profile "$profile" --bin compat "${suites[@]/#/--test=}" \
        --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' |
        while read -r path; do
            case $(basename "$path") in
            compat) strip -o "$folder/compat" "$path" ;;
            *) strip -o "$folder/tests/$(basename "${path%-*}")" "$path" ;;
            esac
        done
    cp scripts/gpu.sh "$folder"
    # The executables share most of their code, which a window that spans them stores once.
    tar --create --directory dist compat | xz --lzma2=preset=3,dict=128MiB >dist/compat.tar.xz
    du -h dist/compat.tar.xz
}

remote() {
    local host=${1:?name the host} arguments=""
    shift
    [ $# -eq 0 ] || arguments=$(printf ' %q' "$@")
    ssh -- "$host" "folder=\$(mktemp -d) && trap 'rm -rf \"\$folder\"' EXIT &&
        tar -xJ -C \"\$folder\" && \"\$folder/compat/gpu.sh\"$arguments" \
        <"$(dirname "$0")/../dist/compat.tar.xz"
}

set_up() {
    cd "$(dirname "$0")"
    # Containers often have NVIDIA's OpenCL driver without the file that names it.
    if [ -z "${OCL_ICD_VENDORS:-}" ] && [ -e /dev/nvidiactl ] &&
        ! grep -qs nvidia /etc/OpenCL/vendors/*.icd; then
        mkdir -p vendors
        echo libnvidia-opencl.so.1 >vendors/nvidia.icd
        export OCL_ICD_VENDORS=$PWD/vendors/
    fi
}

run_tests() {
    local failed=()
    for suite in tests/*; do
        echo "== $suite"
        "$suite" --format terse "$@" || failed+=("$suite")
    done
    [ ${#failed[@]} -eq 0 ] || { echo "failed: ${failed[*]}" >&2 && return 1; }
}

case ${1:-all} in
pack) pack "${@:2}" ;;
ssh) remote "${@:2}" ;;
all) set_up && ./compat devices && run_tests && ./compat bench all ;;
test) set_up && run_tests "${@:2}" ;;
bench) set_up && ./compat bench all "${@:2}" ;;
exec) set_up && "${@:2}" ;;
*) sed -n '2,/^set /s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
