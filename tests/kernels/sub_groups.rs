//! Shuffles, reductions, barriers and matrix fragments among the work-items of a sub-group.

use compat::kernel::Fragment;
use compat::prelude::*;
use compat::testing::{Sample, small_integers};
use compat::{Aspect, Device, MatrixInput, MatrixShape, Queue, Result, ScalarType, bf16, f16};

use crate::common::Suite;

pub fn register(suite: &mut Suite) {
    suite.case("sub_groups::exchanges", |queue| exchanges(queue, 128)).posing();
    suite.case("sub_groups::of_one", |queue| exchanges(queue, 7)).posing();
    suite.case("sub_groups::any_type", any_type).needs(Aspect::Fp64).needs(Aspect::Int64).posing();
    fragments::<f16, f32>(suite, ScalarType::F16);
    fragments::<bf16, f32>(suite, ScalarType::BF16);
    fragments::<f32, f32>(suite, ScalarType::F32);
    fragments::<f64, f64>(suite, ScalarType::F64);
}

#[kernel]
fn exchange(out: &mut Global<[u32; 7]>) {
    let (me, size) = (global_id() as u32, sub_group::size());
    let mut board = Shared::<u32>::new(local_size());
    let mut seen = 0;
    // Only some sub-groups come here, and each as a whole.
    if sub_group::id() % 2 == 0 {
        board[local_id()] = me;
        sub_group::barrier();
        seen = board[local_id() ^ (size - 1)];
    }
    out[global_id()] = Val::from([
        Val::from(size as u32),
        (sub_group::id() * size + sub_group::lane()) as u32,
        sub_group::shuffle(me, sub_group::lane() + 3),
        sub_group::shuffle_xor(me, size / 2),
        sub_group::reduce(me, |a, b| a + b),
        sub_group::reduce(me, |_, later| later),
        seen,
    ]);
}

fn exchanges(queue: &Queue, group: u32) -> Result<()> {
    let native = queue.device().info().sub_group_size() as u32;
    let size = if group.is_multiple_of(native) { native } else { 1 };
    let mut out = queue.zeros::<[u32; 7]>(2 * group as usize)?;
    exchange(queue, NdRange::groups(2, group as usize), &mut out)?;
    for (me, found) in (0u32..).zip(out.to_vec()?) {
        let (first, lane) = (me - me % size, me % size);
        let mirrored = if (me % group / size).is_multiple_of(2) { me ^ (size - 1) } else { 0 };
        let (sum, last) = ((first..first + size).sum(), first + size - 1);
        let expected =
            [size, me % group, first + (lane + 3) % size, me ^ (size / 2), sum, last, mirrored];
        assert_eq!(found, expected, "work-item {me}");
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Mixed {
    wide: f64,
    byte: i8,
    flag: bool,
    half: f16,
}

#[kernel]
fn mirror(x: &mut Global<Mixed>) {
    x[global_id()] = sub_group::shuffle_xor(x[global_id()], sub_group::size() - 1);
}

fn any_type(queue: &Queue) -> Result<()> {
    let mixed =
        |n: i8| Mixed { wide: 0.1 * f64::from(n), byte: -n, flag: n % 3 == 0, half: n.into() };
    let mut expected: Vec<Mixed> = (0..64).map(mixed).collect();
    let mut x = queue.upload(&expected)?;
    mirror(queue, NdRange::new(64, 64), &mut x)?;
    expected.chunks_mut(queue.device().info().sub_group_size()).for_each(<[_]>::reverse);
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}

/// The second of two sub-groups multiplies a row-major matrix by a column-major one, `turns` times. Then it
/// scales row `r` by `r - 3`, and adds twice the row less the column.
#[kernel]
fn product<I: Float, A: Float>(
    shape: Const<MatrixShape>,
    turns: Val<u32>,
    x: &Global<I>,
    c: &mut Global<A>,
) {
    let MatrixShape { m, n, k, .. } = *shape;
    let (mut operands, mut result) = (Shared::<I>::new((m + n) * k), Shared::<A>::new(m * n));
    for at in (4 * local_id()..(m + n) * k).step_by(4 * local_size()) {
        operands.store_vector(at, x.load_vector::<4>(at));
    }
    let mut factors = Shared::<A>::new(m + 1);
    for row in (local_id()..m).step_by(local_size()) {
        factors[row + 1] = row.cast::<A>() - A::lit(3.0);
    }
    barrier();
    if sub_group::id() == 1 {
        // Enough of them that one numbered like a type (`f16`, `f32`) would clash with its name.
        let mut sums = Vec::from_iter((0..33).map(|_| Fragment::<A>::accumulator(*shape)));
        let mut sum = sums.swap_remove(16);
        for _ in 0..turns {
            let left = Fragment::left(*shape, &operands, 0, [k, 1]);
            sum.add_product(&left, &Fragment::right(*shape, &operands, m * k, [1, k]));
        }
        sum.scale_rows(&factors, 1);
        sum.map(|entry, row, col| entry + (2 * row).cast::<A>() - col.cast::<A>());
        sum.store(&mut result, 0, [n, 1]);
    }
    barrier();
    for at in (local_id()..m * n).step_by(local_size()) {
        c[at] = result[at];
    }
}

fn fragments<I: Float + Sample, A: Float + Sample>(suite: &mut Suite, input: ScalarType) {
    let shapes = move |device: &Device| {
        let all = device.info().matrix_shapes.iter().copied();
        Vec::from_iter(all.filter(|shape| shape.input == MatrixInput::Exact(input)))
    };
    let multiply = move |queue: &Queue| {
        for shape @ MatrixShape { m, n, k, .. } in shapes(queue.device()) {
            let x = small_integers::<I>((m + n) * k, 1);
            let mut c = queue.zeros::<A>(m * n)?;
            let range = NdRange::groups(1, 2 * queue.device().info().sub_group_size());
            product(queue, range, shape, 3, &queue.upload(&x)?, &mut c)?;
            for (at, found) in c.to_vec()?.into_iter().enumerate() {
                let term =
                    |l: usize| x[at / n * k + l].widen().re * x[(m + at % n) * k + l].widen().re;
                let (row, col, sum) =
                    ((at / n) as f64, (at % n) as f64, (0..k).map(term).sum::<f64>());
                let expected = 3.0 * sum * (row - 3.0) + 2.0 * row - col;
                assert_eq!(found.widen().re, expected, "{shape:?} at {at}");
            }
        }
        Ok(())
    };
    suite
        .case(format!("sub_groups::fragments::{input}"), multiply)
        .only_if(move |device| !shapes(device).is_empty(), "needs a matrix unit for this type")
        .posing();
}
