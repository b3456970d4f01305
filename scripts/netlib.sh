#!/bin/bash
# Runs Netlib's own BLAS and LAPACK test programs with examples/lapack_abi preloaded, and checks
# what it hands over to the next BLAS.
#
#   scripts/netlib.sh [LIBRARY]
#
# LIBRARY is a built liblapack_abi.so; without it, the example is built first. The programs come
# from Debian's libblas-test and liblapack-test. COMPAT_BACKEND picks the device, as usual.
set -euo pipefail

fail() {
    echo "netlib: $*" >&2
    exit 1
}

netlib=${NETLIB_DIR:-/usr/lib/$(uname -m)-linux-gnu}
[[ -x $netlib/blas/xblat3d && -x $netlib/lapack/xeigtstd ]] ||
    fail "no test programs under $netlib: install libblas-test and liblapack-test, or set NETLIB_DIR"

scripts=$(realpath "$(dirname "$0")")
if (($# > 0)); then
    library=$(realpath -e "$1")
else
    cd "$(dirname "$0")/.."
    cargo build --example lapack_abi
    library=$(realpath -e "${CARGO_TARGET_DIR:-target}/debug/examples/liblapack_abi.so")
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# Only LAPACK's own GEBRD calls LABRD, so a second copy of the library has ours renamed.
LC_ALL=C sed 's/gebrd_\x00/gebrd-\x00/g' "$library" >panels.so

# run LIBRARY PROGRAM ROUTINE...: runs PROGRAM on standard input, and counts its calls of each ROUTINE.
run() {
    LD_PRELOAD=$1 COMPAT_LAPACK_OFFLOAD=always LAPACK_ABI_TRACE=1 OPENBLAS_NUM_THREADS=1 \
        "$netlib/$2" >output 2>trace || {
        cat output
        grep -v ' ran on ' trace
        fail "$2 stopped"
    }
    ! grep " leaves such calls " trace || fail "$2 was not all run on the device"
    local routine count
    calls=""
    for routine in "${@:3}"; do
        count=$(grep -c "^lapack_abi: $routine ran on " trace) || fail "$2 never reached $routine"
        calls+="${calls:+, }$count of $routine"
    done
}

# passed NAME REPORT LINE...: checks that REPORT has every LINE and no failure.
passed() {
    local name=$1 report=$2 line
    shift 2
    for line in "$@"; do
        if ! grep -q "$line" "$report" || grep -qiE 'fail|fatal|suspect|illegal|INFO *=' "$report"; then
            cat "$report"
            fail "$name did not pass"
        fi
    done
    echo "$name passed, with calls: $calls"
}

# svd_input M N NB NX: Netlib's SVD input with these sizes, and one block size and crossover.
svd_input() {
    sed -e "2s/.*/$(wc -w <<<"$1")/; 3s/.*/$1/; 4s/.*/$2/" \
        -e "5s/.*/1/; 6s/.*/$3/; 7s/.*/2/; 8s/.*/$4/; 9s/.*/2/" "$netlib/lapack/svd.in"
}

# sep_input SIZES: Netlib's input for the symmetric eigenproblem's drivers, with these orders.
sep_input() {
    sed -e "2s/.*/$(wc -w <<<"$1")/; 3s/.*/$1/; 4s/.*/1/; 5s/.*/3/; 6s/.*/2/; 7s/.*/0/; 9s/.*/F/" "$netlib/lapack/sep.in"
}

# linear_input TYPE PATH SIZES: Netlib's input for one path of linear equations, with these rows and columns.
linear_input() {
    local count
    count=$(wc -w <<<"$3")
    sed -n -e "2s/.*/$count/; 3s/.*/$3/; 4s/.*/$count/; 5s/.*/$3/; 6s/.*/2/; 7s/.*/1 15/" \
        -e "8s/.*/1/; 9s/.*/20/; 10s/.*/1/; 1,16p; 17,\${/^.$2 /p}" "$netlib/lapack/${1}test.in"
}

# hands_over RESULTS CALLS [VARIABLE=VALUE...] COMMAND: CALLS of the three products reach the device.
cc -D_GNU_SOURCE -o hand-over "$scripts/hand-over.c"
hands_over() {
    results=$(LD_PRELOAD=$library LAPACK_ABI_TRACE=1 timeout 60 env "${@:3}" 2>trace)
    [[ $results == "$1 " && $(grep -c ' ran on ' trace) == "$2" ]] || fail "${*:3} gave $results: $(<trace)"
}
right='small=4 large=300 child=300'
hands_over "$right" 1 ./hand-over libblas.so.3
hands_over "$right" 2 COMPAT_LAPACK_OFFLOAD=' Always' ./hand-over libblas.so.3
hands_over "$right" 0 COMPAT_POSE=apple-m2 ./hand-over libblas.so.3
hands_over "$right" 0 COMPAT_BACKEND=mistyped ./hand-over libblas.so.3
hands_over 'small=4 large=300 child=nan' 2 ./hand-over
echo "handing over passed"

lapack_lines=('routines passed the tests of the error exits' 'routines passed the threshold'
    'drivers  passed the threshold')

# check_type TYPE: every program of one type, in a folder of its own.
check_type() {
    local type=$1
    mkdir "$type" && cd "$type"
    level3=(gemm trsm syrk) unitary=(orgqr ormqr) eigen=syevd
    [[ $type == [sd] ]] || level3+=(herk) unitary=(ungqr unmqr) eigen=heevd
    ours=$(IFS='|' && echo "${level3[*]^^}")
    run "$library" "blas/xblat3$type" $(printf "$type%s_ " "${level3[@]}") \
        < <(sed -E "/^.($ours) /!s/^([SDCZ][A-Z2]+ +)T /\1F /; 10s/.*/0 1 2 5 9 40/" "$netlib/blas/${type}blat3.in")
    lines=()
    for routine in "${level3[@]^^}"; do
        lines+=("$routine  PASSED THE TESTS OF ERROR-EXITS" "$routine  PASSED THE COMPUTATIONAL TESTS")
    done
    passed "${type}blat3" "${type}blat3.out" "${lines[@]}"

    # At 132, which is the most that the programs take, every level of blocks has several.
    for path in "GE getrf getrs" "PO potrf potrs" "QR geqrf ${unitary[*]}"; do
        read -r name routines <<<"$path"
        run "$library" "lapack/xlintst$type" $(printf "$type%s_ " $routines) \
            < <(linear_input "$type" "$name" '0 1 3 10 132')
        passed "${type^}$name" output "${lapack_lines[@]:0:2}"
    done

    # An order of 40 takes six levels of merges.
    run "$library" "lapack/xeigtst$type" "${type}gebrd_" "${type}gesdd_" \
        < <(svd_input '0 0 1 1 2 3 10 16 30 40' '0 3 1 2 1 3 16 10 40 30' 1 1)
    passed "${type^}SVD" output "${lapack_lines[@]}"

    run "$library" "lapack/xeigtst$type" "$type${eigen}_" < <(sep_input '0 1 2 3 5 20 40')
    passed "${type^}SEP" output "${lapack_lines[0]}" "${lapack_lines[2]}"

    run "$scratch/panels.so" "lapack/xeigtst$type" "${type}labrd_" \
        < <(svd_input '10 16 16' '16 10 16' 3 0)
    passed "${type}labrd_" output "${lapack_lines[@]}"
}

# Each program mostly waits for its device, so they all run at once.
checks=()
for type in s d c z; do
    check_type "$type" &
    checks+=($!)
done
for check in "${checks[@]}"; do
    wait "$check"
done
