//! A safe kernel touches nothing out of bounds, and the fault becomes an error.

use compat::prelude::*;
use compat::{Error, Layout, MatrixMut, Queue, Result};

use crate::common::{Suite, assert_error};

pub fn register(suite: &mut Suite) {
    suite.case("faults::every_kind_of_access", every_kind_of_access).posing();
    suite.case("faults::slices", slices).posing();
    suite.case("faults::matrix_padding", matrix_padding);
    suite.case("faults::guards_prove_only_what_they_say", guards_prove_only_what_they_say);
    suite
        .case("faults::say_where", say_where)
        .only_if(|device| device.info().backend == compat::Backend::Host, "gives only the line")
        .posing();
    suite.case("faults::constant_indices", constant_indices).posing();
    suite.case("faults::after_an_early_return", after_an_early_return);
    suite.case("faults::empty_buffer", empty_buffer);
    suite.case("faults::long_loops_finish_or_fail", long_loops_finish_or_fail);
    suite.case("faults::unsafe_kernel", unsafe_kernel).posing();
}

/// The line of the access for `kind` 0. Each later kind is two lines further on.
const FIRST_LINE: u32 = line!() + 7;

#[kernel]
fn stray(kind: Val<u32>, at: Val<i32>, x: &mut Global<u32>, seen: &mut Global<u32>) {
    let (mut shared, mut private) = (Shared::<u32>::new(4), Private::<u32>::new(4));
    let items = [Val::from(1u32); 4];
    if kind == 0 {
        x[at] = 7;
    } else if kind == 1 {
        seen[0] = x[at];
    } else if kind == 2 {
        x.atomic_add(at, 7u32);
    } else if kind == 3 {
        x.store_vector(at - 1, [Val::from(7u32); 2]);
    } else if kind == 4 {
        shared[at] = 7;
    } else if kind == 5 {
        private[at] = 7;
    } else if kind == 6 {
        seen[0] = items[at];
    } else {
        seen[0] = x.load_or_zero(at, false);
        return;
    }
    seen[1] = shared[3] + private[3];
}

fn every_kind_of_access(queue: &Queue) -> Result<()> {
    let one = NdRange::new(1, 1);
    for (kind, at) in (0..7).flat_map(|kind| [4, -1, i32::MAX].map(|at| (kind, at))) {
        let (mut x, mut seen) = (queue.filled(12, 1u32)?, queue.zeros::<u32>(2)?);
        stray(queue, one, kind, at, &mut x.view_mut(4..8)?, &mut seen)?;
        let Err(Error::KernelFault { kernel, location, .. }) = queue.wait() else {
            panic!("access {kind} at {at} gave no fault");
        };
        assert_eq!((&*kernel, location.file()), ("stray", file!()));
        assert_eq!(location.line(), FIRST_LINE + 2 * kind);
        stray(queue, one, 7, at, &mut x.view_mut(4..8)?, &mut queue.zeros::<u32>(1)?)?.wait()?;
        assert_eq!(
            (x.to_vec()?, seen.to_vec()?),
            (vec![1; 12], vec![0; 2]),
            "access {kind} at {at}"
        );
    }
    Ok(())
}

/// The line of the mistake for `kind` 0. Each later kind has the next.
const FIRST_SLICE_LINE: u32 = line!() + 5;

#[kernel]
fn slice_badly(kind: Val<u32>, far: Val<usize>, source: &Global<u32>, x: &mut Global<u32>) {
    match kind {
        0 => x[2..far].fill(7),
        1 => x[far..].fill(7),
        2 => x[..=far].fill(7),
        3 => x.swap(0, far),
        4 => x.copy_from_slice(source),
        5 => x[0] = source.chunks(x[1] - 1).count() as u32,
        _ => x[0] = source.windows(x[1] - 1).count() as u32,
    }
}

fn slices(queue: &Queue) -> Result<()> {
    let (source, one) = (queue.filled(6, 9)?, NdRange::new(1, 1));
    for (kind, far) in (0..7).flat_map(|kind| [5, 1 << 31].map(|far| (kind, far))) {
        let mut x = queue.filled(12, 1u32)?;
        slice_badly(queue, one, kind, far, &source, &mut x.view_mut(4..8)?)?;
        assert_error!(queue.wait(), Error::KernelFault { location, .. }
            if (location.file(), location.line()) == (file!(), FIRST_SLICE_LINE + kind));
        let x = x.to_vec()?;
        assert_eq!([&x[..4], &x[8..]], [[1; 4]; 2], "mistake {kind} at {far}");
    }
    Ok(())
}

#[kernel]
fn guarded(form: Const<usize>, at: Val<usize>, flag: Val<bool>, x: &mut Global<u32>) {
    let (inside, outside) = (at < x.len(), at >= x.len());
    if *form < 8 {
        let guards = [
            inside,
            inside && flag,
            flag & !outside,
            !(outside || flag),
            at <= x.len(),
            inside || flag,
            !(outside && flag),
            outside,
        ];
        if guards[*form] {
            x[at] = 7;
        }
    } else if *form == 8 {
        if outside {
            return;
        }
        x[at] = 7;
    } else if *form == 9 {
        if flag {
            if outside {
                return;
            }
            x[at] = 7;
        }
        x[at] = 7;
    } else {
        loop {
            if outside {
                break;
            }
            x[at] = 7;
            break;
        }
        x[at] = 7;
    }
}

/// A check is dropped where the kernel's own test implies it, and nowhere else.
fn guards_prove_only_what_they_say(queue: &Queue) -> Result<()> {
    for (at, flag) in [(3, false), (3, true), (4, false), (4, true)] {
        let inside = at < 4;
        let stores = [
            inside,
            inside && flag,
            inside && flag,
            inside && !flag,
            true,
            inside || flag,
            inside || !flag,
            !inside,
            inside,
            inside || !flag,
            true,
        ];
        for (form, stores) in stores.into_iter().enumerate() {
            let mut x = queue.zeros::<u32>(5)?;
            guarded(queue, NdRange::new(1, 1), form, at, flag, &mut x.view_mut(..4)?)?;
            let faulted = matches!(queue.wait(), Err(Error::KernelFault { .. }));
            let expected = (stores && !inside, vec![0, 0, 0, 7 * u32::from(stores && inside), 0]);
            assert_eq!((faulted, x.to_vec()?), expected, "form {form} at {at} with {flag}");
        }
    }
    Ok(())
}

#[kernel]
fn poke(row: Val<usize>, a: &mut GlobalMatrix<f32>) {
    a[(row, 0)] = 7.0;
}

fn matrix_padding(queue: &Queue) -> Result<()> {
    let mut storage = queue.zeros::<f32>(6)?;
    let mut a = MatrixMut::with_ld(&mut storage, 2, 2, Layout::ColumnMajor, 3)?;
    assert_error!(poke(queue, NdRange::new(1, 1), 2, &mut a)?.wait(), Error::KernelFault { .. });
    assert_eq!(storage.to_vec()?, [0.0; 6]);
    Ok(())
}

#[kernel]
fn copy(from: &Global<u32>, to: &mut Global<u32>) {
    to[global_id()] = from[global_id()];
}

fn empty_buffer(queue: &Queue) -> Result<()> {
    let mut to = queue.zeros::<u32>(256)?;
    copy(queue, 256, &queue.zeros::<u32>(0)?, &mut to)?;
    assert_error!(to.to_vec(), Error::KernelFault { .. });
    copy(queue, 256, &queue.filled(256, 3u32)?, &mut to)?;
    assert_eq!(to.to_vec()?, [3; 256]);
    Ok(())
}

#[kernel]
fn churn(outer: Val<u32>, inner: Val<u32>, out: &mut Global<u32>) {
    let mut hash = 1u32;
    for _ in 0..outer {
        for _ in 0..inner {
            hash = hash * 31 + 7;
        }
    }
    out[0] = hash;
}

fn long_loops_finish_or_fail(queue: &Queue) -> Result<()> {
    let limit = queue.device().info().max_loop_iterations.unwrap_or(usize::MAX);
    for (outer, inner) in [(1, 65_000), (250, 250), (1, 66_000), (300, 300), (70_000, 1)] {
        let mut out = queue.zeros::<u32>(1)?;
        churn(queue, NdRange::new(1, 1), outer, inner, &mut out)?;
        let hash = (0..outer * inner).fold(1u32, |hash, _| hash.wrapping_mul(31).wrapping_add(7));
        match out.get(0) {
            Err(Error::KernelFault { .. }) if (outer * (inner + 2)) as usize >= limit => {}
            found => assert_eq!(found?, hash, "{outer} x {inner} iterations"),
        }
    }
    Ok(())
}

/// # Safety
///
/// Both buffers must have an element for each work-item, in work-groups of 64.
#[kernel]
unsafe fn reverse(from: &Global<u32>, to: &mut Global<u32>) {
    let mut staged = Shared::<u32>::new(64);
    staged[local_id()] = from[global_id()];
    // A safe kernel would be refused here, though every work-item passes the test.
    if local_id() < 64 {
        barrier();
    }
    to[global_id()] = staged[63 - local_id()];
}

fn unsafe_kernel(queue: &Queue) -> Result<()> {
    let (from, mut to) = (queue.upload(&Vec::from_iter(0..64u32))?, queue.zeros::<u32>(64)?);
    // SAFETY: both buffers have 64 elements.
    unsafe { reverse(queue, NdRange::new(64, 64), &from, &mut to) }?;
    assert_eq!(to.to_vec()?, Vec::from_iter((0..64).rev()));
    Ok(())
}

#[kernel]
fn one_strays(kind: Val<u32>, x: &mut Global<u32>, a: &GlobalMatrix<u32>) {
    let [i, j] = global_ids();
    if i == 37 && j == 2 {
        if kind == 0 {
            x[i * 2] = 1;
        } else if kind == 1 {
            x[0usize] = a[(j, i)];
        } else {
            x[0usize] = a.member(j)[(j, j)];
        }
    }
}

fn say_where(queue: &Queue) -> Result<()> {
    let (mut x, storage) = (queue.zeros(50)?, queue.zeros(12)?);
    let a = Matrix::new(&storage, 3, 4, Layout::RowMajor)?;
    for (kind, index, len) in [(0, 74, 50), (1, 37, 4), (2, 2, 1)] {
        let error = one_strays(queue, NdRange::new([48, 4], [16, 2]), kind, &mut x, &a)?
            .wait()
            .unwrap_err();
        let details = format!("the index is {index} and the length is {len}, in work-item [37, 2]");
        assert!(error.to_string().ends_with(&details), "{error}");
    }
    Ok(())
}

#[kernel]
fn past_the_end(len: Const<usize>, kind: Val<u32>, x: &mut Global<u32>) {
    let (mut shared, mut private) = (Shared::<u32>::new(*len), Private::<u32>::new(*len));
    if kind == 0 {
        x[0usize] = shared[*len + 5] + private[*len + 5];
    } else if kind == 1 {
        shared[*len + 5] = 1;
        private[*len + 5] = 1;
    } else if kind == 2 {
        shared[local_id() + *len] = 1;
        x[0usize] = shared[local_id() + *len];
    } else if kind == 3 {
        shared.atomic_add(*len + 5, 1u32);
    } else {
        x[0usize] = shared.load_or_zero(*len + 5, kind == 9) + 1;
    }
}

fn constant_indices(queue: &Queue) -> Result<()> {
    let mut x = queue.zeros(1)?;
    for len in [0, 4] {
        for kind in 0..4 {
            assert_error!(
                past_the_end(queue, NdRange::groups(1, 1), len, kind, &mut x)?.wait(),
                Error::KernelFault { .. }
            );
        }
        past_the_end(queue, NdRange::groups(1, 1), len, 4, &mut x)?;
        assert_eq!(x.get(0)?, 1);
    }
    Ok(())
}

/// It can report a fault at either of its exits, one before the barrier and one after.
#[kernel]
fn two_exits(groups: &Global<u32>, places: &Global<u32>, x: &mut Global<u32>) {
    let mut shared = Shared::<u32>::new(local_size());
    if group_id().cast::<u32>() >= groups[0usize] {
        return;
    }
    shared[local_id()] = places[local_id()];
    barrier();
    x[shared[local_size() - 1 - local_id()]] = 1;
}

fn after_an_early_return(queue: &Queue) -> Result<()> {
    let (groups, mut x) = (queue.filled(1, 1u32)?, queue.zeros::<u32>(64)?);
    for stray in [0, 17, 63] {
        let places: Vec<_> = (0..64).map(|i| if i == stray { 64 } else { i }).collect();
        let places = queue.upload(&places)?;
        assert_error!(
            two_exits(queue, NdRange::groups(2, 64), &groups, &places, &mut x)?.wait(),
            Error::KernelFault { .. }
        );
    }
    Ok(())
}
