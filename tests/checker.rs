//! The host device's checker finds planted faults and names their Rust line. Beside each race is
//! its cure, which must pass.
//!
//! A comment `fault: name` marks the line that the error must name.

use compat::kernel::{commit_copies, wait_for_copies};
use compat::prelude::*;
use compat::{Error, Event, Result};

const SIZE: usize = 64;

/// Launches on a checking device with sub-groups of 8, and gives the buffer or the error.
fn checked(launch: impl FnOnce(&Queue, &mut Buffer<u32>) -> Result<Event>) -> Result<Vec<u32>> {
    let queue = Device::posing_host(8, true)?.create_queue(Order::InOrder)?;
    let mut x = queue.upload(&numbers(|i| i)?)?;
    launch(&queue, &mut x)?;
    x.to_vec()
}

fn numbers(at: impl Fn(u32) -> u32) -> Result<Vec<u32>> {
    Ok((0..SIZE as u32).map(at).collect())
}

fn group() -> NdRange {
    NdRange::groups(1, SIZE)
}

fn marked_line(name: &str) -> u32 {
    let marker = format!("// fault: {name}");
    let index = include_str!("checker.rs").lines().position(|line| line.ends_with(&marker));
    index.expect("the marker exists") as u32 + 1
}

/// Returns the reason.
#[track_caller]
fn assert_fault(outcome: Result<Vec<u32>>, marker: &str, words: &str) -> String {
    let Err(Error::KernelFault { location, reason, .. }) = outcome else {
        panic!("expected a fault, got {outcome:?}");
    };
    assert_eq!((location.file(), location.line()), (file!(), marked_line(marker)), "{reason}");
    assert!(reason.contains(words), "{reason}");
    reason
}

#[kernel]
fn past_the_end(x: &mut Global<u32>) {
    x[local_id() + 1] = 1; // fault: safe store
}

/// The access stays inside the allocation, and leaves only the view.
#[kernel]
unsafe fn past_the_view(x: &mut Global<u32>) {
    x[local_id()] = 1; // fault: unsafe store
}

#[kernel]
unsafe fn past_the_array(x: &mut Global<u32>) {
    let mut shared = Shared::<u32>::new(SIZE);
    shared[local_id()] = x[local_id()];
    barrier();
    x[local_id()] = shared[local_id() + 1]; // fault: shared load
}

#[test]
fn out_of_bounds() {
    assert_fault(
        checked(|queue, x| past_the_end(queue, group(), x)),
        "safe store",
        "out of bounds",
    );
    // SAFETY: the checker stops the access.
    let outcome =
        checked(|queue, x| unsafe { past_the_view(queue, group(), &mut x.view_mut(..9)?) });
    assert_fault(outcome, "unsafe store", "out of bounds");
    // SAFETY: as above.
    let outcome = checked(|queue, x| unsafe { past_the_array(queue, group(), x) });
    assert_fault(outcome, "shared load", "out of bounds");
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wait {
    Never,
    SubGroup,
    WorkGroup,
    Global,
}

fn wait(wait: Wait) {
    match wait {
        Wait::Never => {}
        Wait::SubGroup => sub_group::barrier(),
        Wait::WorkGroup => barrier(),
        Wait::Global => global_barrier(),
    }
}

/// Swaps elements through shared memory, and then reuses it.
#[kernel]
fn swap(distance: Val<usize>, waits: Const<[Wait; 2]>, x: &mut Global<u32>) {
    let ([first, second], mut shared) = (*waits, Shared::<u32>::new(SIZE));
    shared[local_id()] = x[local_id()]; // fault: first write
    wait(first);
    x[local_id()] = shared[local_id() ^ distance]; // fault: read after write
    wait(second);
    shared[local_id()] = 0; // fault: write after read
}

#[test]
fn races_in_shared_memory() {
    let run = |distance, waits| checked(|queue, x| swap(queue, group(), distance, waits, x));
    let reason =
        assert_fault(run(1, [Wait::Never, Wait::WorkGroup]), "read after write", "data race");
    assert!(reason.contains(&format!("{}:{}", file!(), marked_line("first write"))), "{reason}");
    assert_fault(run(1, [Wait::WorkGroup, Wait::Never]), "write after read", "data race");
    assert_fault(run(8, [Wait::SubGroup, Wait::WorkGroup]), "read after write", "data race");
    assert_fault(run(8, [Wait::WorkGroup, Wait::SubGroup]), "write after read", "data race");
    assert_eq!(run(0, [Wait::Never; 2]), numbers(|i| i));
    assert_eq!(run(7, [Wait::SubGroup; 2]), numbers(|i| i ^ 7));
    assert_eq!(run(8, [Wait::WorkGroup; 2]), numbers(|i| i ^ 8));
}

#[kernel]
fn reverse(between: Const<Wait>, x: &mut Global<u32>) {
    let value = x[SIZE - 1 - global_id()];
    wait(*between);
    x[global_id()] = value; // fault: global write
}

#[test]
fn races_in_global_memory() {
    let run = |range: NdRange, between| checked(|queue, x| reverse(queue, range, between, x));
    assert_fault(run(group(), Wait::WorkGroup), "global write", "data race");
    assert_eq!(run(group(), Wait::Global), numbers(|i| 63 - i));
    let Err(Error::KernelFault { reason, .. }) = run(NdRange::new(SIZE, 32), Wait::Global) else {
        panic!("no barrier orders two work-groups");
    };
    assert!(reason.contains("another work-group"), "{reason}");
}

#[kernel]
fn count(atomically: Const<bool>, x: &mut Global<u32>) {
    if *atomically {
        x.atomic_add(0, 1);
    } else {
        x[0] += 1; // fault: plain count
    }
}

#[test]
fn atomics_do_not_race() {
    let run = |atomically| checked(|queue, x| count(queue, NdRange::new(SIZE, 16), atomically, x));
    assert_fault(run(false), "plain count", "data race");
    assert_eq!(run(true), numbers(|i| if i == 0 { 64 } else { i }));
}

#[kernel]
unsafe fn read_unwritten(writing_groups: Val<usize>, x: &mut Global<u32>) {
    let mut shared = Shared::<u32>::new(32);
    if group_id() < writing_groups {
        shared[local_id()] = 5;
    }
    x[global_id()] = shared[local_id()]; // fault: unwritten
}

#[test]
fn unwritten_shared_memory() {
    let run = |groups| {
        // SAFETY: the checker stops the read.
        checked(|queue, x| unsafe { read_unwritten(queue, NdRange::new(SIZE, 32), groups, x) })
    };
    assert_fault(run(0), "unwritten", "unwritten");
    assert_fault(run(1), "unwritten", "unwritten");
    assert_eq!(run(2), numbers(|_| 5));
}

#[kernel]
unsafe fn diverge(at_shuffle: Val<usize>, at_barrier: Val<usize>, x: &mut Global<u32>) {
    if local_id() < at_shuffle {
        x[local_id()] = sub_group::shuffle_xor(x[local_id()], 1); // fault: shuffle
    }
    if local_id() < at_barrier {
        barrier(); // fault: barrier
    }
}

#[test]
fn divergent_barriers() {
    let run = |shuffle, barrier| {
        // SAFETY: the host device cannot hang at a barrier.
        checked(|queue, x| unsafe { diverge(queue, group(), shuffle, barrier, x) })
    };
    assert_fault(run(64, 63), "barrier", "divergent barrier");
    assert_fault(run(12, 64), "shuffle", "divergent sub-group");
    assert_eq!(run(16, 64), numbers(|i| if i < 16 { i ^ 1 } else { i }));
}

#[kernel]
unsafe fn stage(
    offset: Val<usize>,
    unfinished: Const<u32>,
    from: &Global<u32>,
    x: &mut Global<u32>,
) {
    let mut shared = Shared::<u32>::new(SIZE);
    if local_id() < 8 {
        let at = 4 * local_id();
        // SAFETY: the checker stops a misaligned copy, and a read that comes too early.
        unsafe { shared.copy_async(at, from, at + offset, 3) }; // fault: copy
    }
    commit_copies();
    wait_for_copies(*unfinished);
    barrier();
    x[local_id()] = shared[local_id() % 32]; // fault: early read
}

#[test]
fn asynchronous_copies() {
    let run = |offset, unfinished| {
        // SAFETY: the checker stops each fault.
        checked(|queue, x| unsafe {
            stage(queue, group(), offset, unfinished, &queue.filled(SIZE, 9u32)?, x)
        })
    };
    assert_fault(run(0, 1), "early read", "unwritten");
    assert_fault(run(1, 0), "copy", "misaligned");
    assert_eq!(run(4, 0), numbers(|i| if i % 4 < 3 { 9 } else { 0 }));
}

/// The variable is read once, so this test runs itself again in a process that has it.
#[test]
fn the_variable_turns_it_on() {
    if std::env::var_os("COMPAT_CHECK").is_none() {
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "the_variable_turns_it_on"]).env("COMPAT_CHECK", "1");
        let output = command
            .env("COMPAT_BACKEND", "host")
            .env_remove("COMPAT_DEVICE_SELECTOR")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("1 passed"), "{text}");
    }
    let queue = compat::cpu_device().unwrap().create_queue(Order::InOrder).unwrap();
    let mut x = queue.zeros::<u32>(1).unwrap();
    count(&queue, SIZE, false, &mut x).unwrap();
    assert_fault(x.to_vec(), "plain count", "data race");
    queue.fill(&mut x, 0).unwrap();
    count(&queue, group(), true, &mut x).unwrap();
    assert_eq!(x.to_vec().unwrap(), [64]);
}
