//! Runs each factorisation on padded storage, and checks its backward error on random probes.

#![allow(dead_code, reason = "the profiles' suite uses a part of it")]

use compat::linalg::{self, BlasScalar, Diagonal, Side, Unitary};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, assert_frobenius, batch_storage};
use compat::{Result, Triangle};

pub type Wide = Complex<f64>;
pub type Exact = HostMatrix<Wide>;

pub trait Blas: BlasScalar<Real: Sample> + Sample {}
impl<T: BlasScalar<Real: Sample> + Sample> Blas for T {}

pub const LAYOUTS: [Layout; 2] = [Layout::ColumnMajor, Layout::RowMajor];
/// What the padding holds.
const MARK: f64 = -77.0;
/// The backward errors that are allowed, in units of the precision. They grow as the root of the order.
const SLACK: f64 = 2.0;

pub fn exact<T: Sample>(a: &HostMatrix<T>) -> Exact {
    a.map(Sample::widen)
}

pub fn product(a: &Exact, b: &Exact) -> Exact {
    assert_eq!(a.cols(), b.rows());
    let mut sums = vec![Wide::ZERO; a.rows() * b.cols()];
    for (col, sums) in sums.chunks_mut(a.rows().max(1)).enumerate() {
        for (at, column) in a.as_slice().chunks(a.rows()).enumerate() {
            sums.iter_mut().zip(column).for_each(|(sum, entry)| *sum += entry * b[(at, col)]);
        }
    }
    Exact::from_fn(a.rows(), b.cols(), |row, col| sums[col * a.rows() + row])
}

fn magnitudes(a: &Exact) -> Exact {
    a.map(|entry| entry.norm().into())
}

/// Asserts that the product of `factors` is `expected` to within rounding, row by row. That holds for
/// substitution and elimination, however the rows are graded.
#[track_caller]
pub fn assert_product<T: Sample>(factors: [&Exact; 2], expected: &Exact, what: &str) {
    let probes = Exact::random(expected.cols(), 2, 9);
    let found = product(factors[0], &product(factors[1], &probes));
    let [left, right, sizes] = [factors[0], factors[1], &probes].map(magnitudes);
    let (bounds, expected) = (product(&left, &product(&right, &sizes)), product(expected, &probes));
    let tolerance = SLACK * T::EPSILON * (2.0 + (right.rows() as f64).sqrt());
    for ((found, expected), bound) in
        found.as_slice().iter().zip(expected.as_slice()).zip(bounds.as_slice())
    {
        let error = (found - expected).norm();
        assert!(
            error <= tolerance * bound.re,
            "{what}: an error of {error:e} against {:e}",
            bound.re
        );
    }
}

/// A size near the bottom of the range. It is further up where a device would take some entries for zeros.
pub fn tiny<T: Blas>(device: &Device) -> f64 {
    let margin = if device.info().subnormals == Some(true) { 4096.0 } else { 1e10 };
    margin / <T::Real as Float>::MAX
}

pub fn is_in(triangle: Triangle, row: usize, col: usize) -> bool {
    if triangle == Triangle::Lower { row >= col } else { row <= col }
}

/// One triangle of `a`, with `rest` elsewhere.
pub fn triangle_of<T: Sample>(a: &HostMatrix<T>, triangle: Triangle, rest: f64) -> HostMatrix<T> {
    let entry =
        |row, col| if is_in(triangle, row, col) { a[(row, col)] } else { T::from_f64(rest) };
    HostMatrix::from_fn(a.rows(), a.cols(), entry)
}

pub fn with_diagonal<T: Sample>(
    a: &HostMatrix<T>,
    diagonal: impl Fn(usize) -> f64,
) -> HostMatrix<T> {
    let entry = |row, col| if row == col { T::from_f64(diagonal(row)) } else { a[(row, col)] };
    HostMatrix::from_fn(a.rows(), a.cols(), entry)
}

pub fn scaled<T: Sample>(a: &HostMatrix<T>, factor: impl Fn(usize, usize) -> f64) -> HostMatrix<T> {
    HostMatrix::from_fn(a.rows(), a.cols(), |row, col| {
        T::narrow(a[(row, col)].widen() * factor(row, col))
    })
}

/// A random Hermitian matrix that is positive definite.
pub fn definite<T: Sample>(order: usize, seed: u64) -> HostMatrix<T> {
    let a = HostMatrix::<T>::random(order, order, seed);
    let mirrored =
        |row, col| if row > col { a[(row, col)] } else { T::narrow(a[(col, row)].widen().conj()) };
    with_diagonal(&HostMatrix::from_fn(order, order, mirrored), |_| 3.0 * (order as f64).sqrt())
}

/// A batch on the device, with padding after each line and each member.
pub struct Stored<T: Sample> {
    buffer: Buffer<T>,
    sizes: [usize; 3],
    layout: Layout,
    steps: [usize; 2],
}

impl<T: Sample> Stored<T> {
    /// The steps are odd, or else multiples of 4.
    pub fn new(
        queue: &Queue,
        members: &[HostMatrix<T>],
        layout: Layout,
        aligned: bool,
    ) -> Result<Self> {
        let sizes @ [_, rows, cols] = [members.len(), members[0].rows(), members[0].cols()];
        let [count, len] = if layout == Layout::RowMajor { [rows, cols] } else { [cols, rows] };
        let padded =
            |len: usize| if aligned { (len + 1).next_multiple_of(4) } else { (len + 1) | 1 };
        let steps @ [ld, stride] = [padded(len), padded(padded(len) * count)];
        let buffer =
            queue.upload(&batch_storage(members, layout, ld, stride, T::from_f64(MARK))?)?;
        Ok(Self { buffer, sizes, layout, steps })
    }

    pub fn view(&self) -> Result<Matrix<'_, T>> {
        let ([batch, rows, cols], [ld, stride]) = (self.sizes, self.steps);
        Matrix::strided(&self.buffer, rows, cols, self.layout, ld, batch, stride)
    }

    pub fn view_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        let ([batch, rows, cols], [ld, stride]) = (self.sizes, self.steps);
        MatrixMut::strided(&mut self.buffer, rows, cols, self.layout, ld, batch, stride)
    }

    /// The members. The padding must be as it was.
    pub fn read(&self) -> Result<Vec<HostMatrix<T>>> {
        let (all, [batch, rows, cols], [ld, stride]) =
            (self.buffer.to_vec()?, self.sizes, self.steps);
        let member =
            |at: usize| HostMatrix::from_storage(&all[at * stride..], rows, cols, self.layout, ld);
        let members = (0..batch).map(member).collect::<Result<Vec<_>>>()?;
        let again = batch_storage(&members, self.layout, ld, stride, T::from_f64(MARK))?;
        let is_kept = |(now, mark): (&T, &T)| now == mark || mark.widen().is_nan();
        assert!(all.iter().zip(&again).all(is_kept), "padding was written");
        Ok(members)
    }
}

/// How the matrices of a case are stored.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub layouts: [Layout; 2],
    pub aligned: bool,
}

impl Storage {
    pub const USUAL: Self = Self { layouts: [Layout::ColumnMajor; 2], aligned: true };

    /// Any eight numbers in a row give every storage.
    pub fn number(number: usize) -> Self {
        Self {
            layouts: [LAYOUTS[number % 2], LAYOUTS[number / 2 % 2]],
            aligned: (number / 4).is_multiple_of(2),
        }
    }

    pub fn store<T: Sample>(
        self,
        queue: &Queue,
        which: usize,
        members: &[HostMatrix<T>],
    ) -> Result<Stored<T>> {
        Stored::new(queue, members, self.layouts[which], self.aligned)
    }
}

/// What is not to be read of each A holds NaN. There may be one A for all.
pub fn check_trsm<T: Blas>(
    queue: &Queue,
    form @ (side, triangle, diagonal): (Side, Triangle, Diagonal),
    [a, b]: [&[HostMatrix<T>]; 2],
    (storage, conjugated): (Storage, bool),
) -> Result<()> {
    let masked = |a: &HostMatrix<T>, rest, on| match diagonal {
        Diagonal::Unit => with_diagonal(&triangle_of(a, triangle, rest), |_| on),
        Diagonal::NonUnit => triangle_of(a, triangle, rest),
    };
    let poisoned: Vec<_> = a.iter().map(|a| masked(a, f64::NAN, f64::NAN)).collect();
    let (on_a, mut on_b) = (storage.store(queue, 0, &poisoned)?, storage.store(queue, 1, b)?);
    let (view, alpha) =
        (if conjugated { on_a.view()?.conj() } else { on_a.view()? }, Wide::new(-0.5, 2.0));
    linalg::trsm(queue, side, triangle, diagonal, T::narrow(alpha), view, on_b.view_mut()?)?;
    for (at, x) in on_b.read()?.iter().enumerate() {
        let (a, x) = (exact(&masked(&a[at % a.len()], 0.0, 1.0)), exact(x));
        let (a, b) = (
            if conjugated { a.conj() } else { a },
            exact(&b[at]).map(|b| b * T::narrow(alpha).widen()),
        );
        let what = format!("trsm of {} x {}, {form:?}, {storage:?}", b.rows(), b.cols());
        assert_product::<T>(if side == Side::Left { [&a, &x] } else { [&x, &a] }, &b, &what);
    }
    Ok(())
}

/// Factors and solves, and gives the statuses. Only the columns that have succeeded are checked.
pub fn check_cholesky<T: Blas>(
    queue: &Queue,
    triangle: Triangle,
    members: &[HostMatrix<T>],
    storage: Storage,
) -> Result<Vec<i32>> {
    let (order, batch) = (members[0].rows(), members.len());
    let what = format!("potrf of {order}, {triangle:?}, {storage:?}");
    let halves: Vec<_> = members.iter().map(|a| triangle_of(a, triangle, MARK)).collect();
    let b = HostMatrix::<T>::random_batch(order, 3, batch, 5);
    let (mut on_a, mut on_b) = (storage.store(queue, 0, &halves)?, storage.store(queue, 1, &b)?);
    let mut info = queue.filled(batch, -5)?;
    linalg::potrf(queue, triangle, on_a.view_mut()?, &mut info)?;
    linalg::potrs(queue, triangle, on_a.view()?, on_b.view_mut()?)?;
    let (info, solutions) = (info.to_vec()?, on_b.read()?);
    for (at, factor) in on_a.read()?.iter().enumerate() {
        let other = |a| with_diagonal(&triangle_of(a, triangle.transposed(), 0.0), |_| 0.0);
        assert!(other(factor) == other(&halves[at]), "{what}: the other triangle was written");
        let done = if info[at] == 0 { order } else { info[at] as usize - 1 };
        let factor = exact(&triangle_of(&factor.block(0..done, 0..done), triangle, 0.0));
        assert!(
            (0..done).all(|at| factor[(at, at)].im == 0.0 && factor[(at, at)].re > 0.0),
            "{what}"
        );
        let l = if triangle == Triangle::Lower { factor } else { factor.adjoint() };
        assert_product::<T>(
            [&l, &l.adjoint()],
            &exact(&members[at].block(0..done, 0..done)),
            &what,
        );
        if info[at] == 0 {
            assert_solves::<T>([&l, &l.adjoint()], &exact(&solutions[at]), &exact(&b[at]), &what);
        }
    }
    Ok(info)
}

/// Asserts that the product of the factors and `x` is `b`, to within rounding of their magnitudes'.
#[track_caller]
fn assert_solves<T: Sample>([left, right]: [&Exact; 2], x: &Exact, b: &Exact, what: &str) {
    let found = product(left, &product(right, x));
    let bounds = product(&magnitudes(left), &product(&magnitudes(right), &magnitudes(x)));
    let tolerance = 2.0 * SLACK * T::EPSILON * (2.0 + (x.rows() as f64).sqrt());
    let mut all = found.as_slice().iter().zip(b.as_slice()).zip(bounds.as_slice());
    assert!(
        all.all(|((found, b), bound)| (found - b).norm() <= tolerance * bound.re),
        "{what}: the solve"
    );
}

/// Factors, solves from both sides where it can, and gives the pivots and the statuses.
pub fn check_lu<T: Blas>(
    queue: &Queue,
    members: &[HostMatrix<T>],
    storage: Storage,
) -> Result<[Vec<i32>; 2]> {
    let (m, n, batch) = (members[0].rows(), members[0].cols(), members.len());
    let (steps, what) = (m.min(n), format!("getrf of {m} x {n}, {storage:?}"));
    let b = HostMatrix::<T>::random_batch(m, 3, batch, 5);
    let (mut on_a, mut left, mut right) = (
        storage.store(queue, 0, members)?,
        storage.store(queue, 1, &b)?,
        storage.store(queue, 1, &b)?,
    );
    let (mut pivots, mut info) = (queue.filled(steps * batch, -5)?, queue.filled(batch, -5)?);
    linalg::getrf(queue, on_a.view_mut()?, &mut pivots, &mut info)?;
    if m == n {
        linalg::getrs(queue, Side::Left, on_a.view()?, &pivots, left.view_mut()?)?;
        linalg::getrs(queue, Side::Right, on_a.view()?.conj(), &pivots, right.view_mut()?.t())?;
    }
    let (pivots, info, left, right) =
        (pivots.to_vec()?, info.to_vec()?, left.read()?, right.read()?);
    for (at, factors) in on_a.read()?.iter().enumerate() {
        let mut order: Vec<_> = (0..m).collect();
        pivots[at * steps..][..steps]
            .iter()
            .enumerate()
            .for_each(|(row, &it)| order.swap(row, it as usize - 1));
        let permuted = |a| {
            Exact::from_fn(m, HostMatrix::<T>::cols(a), |row, col| a[(order[row], col)].widen())
        };
        let l = exact(&with_diagonal(
            &triangle_of(&factors.block(0..m, 0..steps), Triangle::Lower, 0.0),
            |_| 1.0,
        ));
        let u = exact(&triangle_of(&factors.block(0..steps, 0..n), Triangle::Upper, 0.0));
        let limit = if <T as Sample>::IS_COMPLEX { 2f64.sqrt() } else { 1.0 } + 4.0 * T::EPSILON;
        assert!(
            l.as_slice().iter().all(|entry| entry.norm() <= limit),
            "{what}: a pivot was not the greatest"
        );
        assert_product::<T>([&l, &u], &permuted(&members[at]), &what);
        let first_zero = (0..steps).position(|at| u[(at, at)] == Wide::ZERO);
        assert_eq!(info[at] as usize, first_zero.map_or(0, |at| at + 1), "{what}");
        if m == n && info[at] == 0 {
            assert_solves::<T>([&l, &u], &exact(&left[at]), &permuted(&b[at]), &what);
            assert_solves::<T>(
                [&u.adjoint(), &l.adjoint()],
                &permuted(&right[at]),
                &exact(&b[at]),
                &what,
            );
        }
    }
    Ok([pivots, info])
}

/// Factors, forms Q and applies it from both sides. Each column is right to within rounding of its own norm.
pub fn check_qr<T: Blas>(queue: &Queue, members: &[HostMatrix<T>], storage: Storage) -> Result<()> {
    let (m, n, batch) = (members[0].rows(), members[0].cols(), members.len());
    let (steps, c) = (m.min(n), HostMatrix::<T>::random_batch(m, 2, batch, 5));
    let (mut on_a, mut tau) = (storage.store(queue, 0, members)?, queue.zeros(steps * batch)?);
    let mut on_q = storage.store(
        queue,
        1,
        &vec![HostMatrix::constant(m, steps, T::from_f64(f64::NAN)); batch],
    )?;
    let (mut left, mut right) = (storage.store(queue, 1, &c)?, storage.store(queue, 1, &c)?);
    linalg::geqrf(queue, on_a.view_mut()?, &mut tau)?;
    let q = Unitary::of_qr(on_a.view()?, &tau)?;
    linalg::orgqr(queue, q, on_q.view_mut()?)?;
    linalg::ormqr(queue, Side::Left, q.adjoint(), left.view_mut()?)?;
    linalg::ormqr(queue, Side::Right, q, right.view_mut()?.t())?;

    let tolerance = 2.0 * SLACK * T::EPSILON * (2.0 + (m.max(n) as f64).sqrt());
    let (qs, left, right) = (on_q.read()?, left.read()?, right.read()?);
    for (at, factored) in on_a.read()?.iter().enumerate() {
        let (a, q, c) = (exact(&members[at]), exact(&qs[at]), exact(&c[at]));
        let r = exact(&triangle_of(&factored.block(0..steps, 0..n), Triangle::Upper, 0.0));
        assert!((0..steps).all(|at| r[(at, at)].im == 0.0));
        let largest =
            |col| (0..m).map(|row| a[(row, col)].norm()).fold(f64::MIN_POSITIVE, f64::max);
        let sizes: Vec<_> = (0..n).map(largest).collect();
        let [a, r] = [a, r].map(|it| scaled(&it, |_, col| 1.0 / sizes[col]));
        let (probes, thin) = (Exact::random(n, 2, 9), Exact::random(steps, 2, 9));
        assert_frobenius(
            product(&q, &product(&r, &probes)).as_slice(),
            product(&a, &probes).as_slice(),
            tolerance,
        );
        assert_frobenius(
            product(&q.adjoint(), &product(&q, &thin)).as_slice(),
            thin.as_slice(),
            tolerance,
        );
        // Only the leading rows can be checked, which are shorter than the whole by this factor.
        let tolerance = tolerance * (m as f64 / steps as f64).sqrt();
        for (found, q) in [(&left[at], q.adjoint()), (&right[at], q.t())] {
            assert_frobenius(
                found.block(0..steps, 0..2).as_slice(),
                product(&q, &c).as_slice(),
                tolerance,
            );
        }
    }
    Ok(())
}
