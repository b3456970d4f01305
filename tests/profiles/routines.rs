//! Each routine at a random shape, against the host's reference. A new routine joins [`check_all`].

use compat::algorithms::Direction;
use compat::collective::{MainLoop, MatmulScalar};
use compat::linalg::{self, Bidiagonal, BidiagonalOptions, BlasScalar, GemmOptions, Side, Unitary};
use compat::prelude::*;
use compat::testing::*;
use compat::{Aspect, Result, Triangle};
use fastrand::Rng;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::parts::{self, Supply};
use crate::problem::{Input, Output, Problem};
use crate::random::pick;
use crate::residuals::{self, Storage};
use crate::spectra;
use crate::{algorithms, philox};

trait Blas: BlasScalar<Real: Sample> + Input + Output<Self> {}
impl<T: BlasScalar<Real: Sample> + Input + Output<T>> Blas for T {}

const LAYOUTS: [Layout; 2] = [Layout::ColumnMajor, Layout::RowMajor];

pub fn check_all(queue: &Queue, rng: &mut Rng) -> Result<()> {
    gemm::<f16, f16>(queue, rng)?;
    gemm::<bf16, f32>(queue, rng)?;
    gemm::<i8, i32>(queue, rng)?;
    gemv::<bf16>(queue, rng)?;
    parts::check_chain::<f16>(
        queue,
        pick(rng, &[16, 32]),
        &GemmOptions::default(),
        pick(rng, &LAYOUTS),
    )?;
    tiles::<Complex<f32>>(queue, rng)?;
    wide_elements(queue, rng)?;
    parallel_algorithms(queue, rng)?;
    in_type::<f32>(queue, rng)?;
    in_type::<Complex<f32>>(queue, rng)?;
    if queue.device().has(Aspect::Fp64) {
        in_type::<f64>(queue, rng)?;
        in_type::<Complex<f64>>(queue, rng)?;
    }
    Ok(())
}

fn parallel_algorithms(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let len = 2 + size(rng, 5000);
    let (words, doubles) =
        (algorithms::keys::<u32>(rng, len), algorithms::keys::<f64>(rng, len / 4 + 2));
    algorithms::check_sort(queue, Direction::Ascending, &words, |at| at as u32)?;
    algorithms::check_sort(queue, Direction::Descending, &doubles, |at| [at as u32; 3])?;
    algorithms::check_extremes(queue, &doubles)?;
    algorithms::check_reduce_range(queue, &words)?;
    algorithms::check_compact(queue, &words, rng.u32(..), len)?;
    philox::published_vectors(queue)?;
    philox::check_fills::<f32>(queue, len)
}

fn in_type<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    gemm::<T, T>(queue, rng)?;
    gemv::<T>(queue, rng)?;
    vectors::<T>(queue, rng)?;
    labrd::<T>(queue, rng)?;
    gebrd_and_unitary::<T>(queue, rng)?;
    solvers::<T>(queue, rng)?;
    spectra::<T>(queue, rng)?;
    singular_values::<T>(queue, rng)
}

fn solvers<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let (storage, triangle) =
        (Storage::number(rng.usize(..8)), pick(rng, &[Triangle::Lower, Triangle::Upper]));
    let [m, n] = oblong(rng, 600, 40);
    let a = [HostMatrix::<T>::random(m, n, 1)];
    residuals::check_qr(queue, &a, storage)?;
    assert_eq!(residuals::check_lu(queue, &a, storage)?[1], [0]);
    let a = [residuals::definite::<T>(size(rng, 140), 1)];
    assert_eq!(residuals::check_cholesky(queue, triangle, &a, storage)?, [0]);
    Ok(())
}

fn spectra<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let (storage, triangle) =
        (Storage::number(rng.usize(..8)), pick(rng, &[Triangle::Lower, Triangle::Upper]));
    let ([m, n], order) = (oblong(rng, 160, 12), size(rng, 80));
    spectra::check_svd(queue, &[HostMatrix::<T>::random(m, n, 1)], false, storage)?;
    let a = [spectra::hermitian(&HostMatrix::<T>::random(order, order, 1))];
    spectra::check_eigh(queue, triangle, &a, storage).map(drop)
}

/// A size from 1 to `most`, as likely to be small as large.
fn size(rng: &mut Rng, most: usize) -> usize {
    (most as f64).powf(rng.f64().sqrt()).round() as usize
}

fn gemm<T: Input, O: Output<T>>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let seed = TestRng::from_seed(RngAlgorithm::ChaCha, &[rng.u8(..); 32]);
    let mut runner = TestRunner::new_with_rng(Config::default(), seed);
    let problem = Problem::any(80).new_tree(&mut runner).expect("nothing is filtered").current();
    let options = GemmOptions::default().tf32(rng.bool());
    problem.check::<T, O>(queue, &options)?;
    // A deep product is split.
    let [m, n, k] = [64, 64, 600].map(|most| size(rng, most));
    let triangle = pick(rng, &[None, Some(Triangle::Lower), Some(Triangle::Upper)]);
    let extent = [if triangle.is_some() { n } else { m }, n, k];
    let deep = Problem::plain(extent, [(); 3].map(|()| pick(rng, &LAYOUTS))).aligned([16; 3]);
    Problem { triangle, ..deep }.check::<T, O>(queue, &options)
}

fn tiles<T: Input>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let options = GemmOptions::default().tf32(rng.bool());
    let main_loop = MainLoop::<T>::new(queue.device(), pick(rng, &[16, 32, 64]), &options)?;
    let extent @ [.., k] = [(); 3].map(|()| size(rng, 70));
    let problem = Problem::plain(extent, [(); 3].map(|()| pick(rng, &LAYOUTS)));
    let supplies = [Supply::Tile, Supply::Closure, Supply::Memory];
    let supplies = [pick(rng, &supplies), pick(rng, &supplies[1..])];
    parts::check_product(queue, main_loop, &problem, supplies, [rng.usize(1..=k), rng.usize(1..=2)])
}

/// A matrix on the device, in a random layout.
struct Uploaded<T: Sample> {
    buffer: Buffer<T>,
    size: [usize; 2],
    layout: Layout,
}

impl<T: Sample> Uploaded<T> {
    fn new(queue: &Queue, rng: &mut Rng, a: &HostMatrix<T>) -> Result<Self> {
        let layout = pick(rng, &LAYOUTS);
        let stored = if layout == Layout::ColumnMajor { a } else { &a.t() };
        Ok(Self { buffer: queue.upload(stored.as_slice())?, size: [a.rows(), a.cols()], layout })
    }

    fn view(&self) -> Result<Matrix<'_, T>> {
        Matrix::new(&self.buffer, self.size[0], self.size[1], self.layout)
    }

    fn view_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        MatrixMut::new(&mut self.buffer, self.size[0], self.size[1], self.layout)
    }

    fn read(&self) -> Result<HostMatrix<T>> {
        HostMatrix::read(self.view()?)
    }
}

fn gemv<T: Input + Output<T> + MatmulScalar<Accumulator: BlasScalar>>(
    queue: &Queue,
    rng: &mut Rng,
) -> Result<()> {
    let m = size(rng, 2000);
    let n = size(rng, 40_000 / m);
    let [a, x, y] = [[m, n], [n, 1], [m, 1]]
        .map(|[rows, cols]| HostMatrix::<T>::small_integers(rows, cols, rng.u64(..)));
    let (matrix, mut result) = (Uploaded::new(queue, rng, &a)?, queue.upload(y.as_slice())?);
    let one = T::from_f64(1.0);
    linalg::gemv(queue, one, matrix.view()?, &queue.upload(x.as_slice())?, one, &mut result)?;
    let expected = reference_gemm(1, &a, &x, 1, &y)?.map(T::narrow);
    assert_close(&result.to_vec()?, expected.as_slice(), 0.0);
    Ok(())
}

fn vectors<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let values = small_integers::<T>(size(rng, 9000), rng.u64(..));
    let squares: f64 = values.iter().map(|value| value.widen().norm_sqr()).sum();
    let (x, mut dot, mut norm) =
        (queue.upload(&values)?, queue.zeros::<T>(1)?, queue.zeros::<T::Real>(1)?);
    linalg::dot(queue, &x, &x, &mut dot)?;
    assert_close(&dot.to_vec()?, &[squares], 0.0);
    linalg::nrm2(queue, &x, &mut norm)?;
    assert_close(&norm.to_vec()?, &[squares.sqrt()], 2.0 * <T as Sample>::EPSILON);

    let mut sums = queue.zeros::<T>(values.len())?;
    linalg::scan(queue, &x, T::default(), |a, b| a + b, &mut sums)?;
    let add = |sum: &mut Complex<f64>, value: &T| {
        *sum += value.widen();
        Some(*sum)
    };
    assert_close(&sums.to_vec()?, &values.iter().scan(Complex::ZERO, add).collect::<Vec<_>>(), 0.0);
    Ok(())
}

/// A reduction's shared memory grows with its user's type.
fn wide_elements(queue: &Queue, rng: &mut Rng) -> Result<()> {
    type Wide = [u32; 40];
    let add = |a: Val<Wide>, b: Val<Wide>| Val::from(std::array::from_fn(|i| a[i] + b[i]));
    let len = size(rng, 1500);
    let (x, mut out) = (queue.filled::<Wide>(len, [1; 40])?, queue.zeros::<Wide>(len)?);
    linalg::exclusive_scan(queue, &x, [0; 40], add, &mut out)?;
    assert_eq!(out.get(len - 1)?, [len as u32 - 1; 40]);
    linalg::reduce(queue, &x, [0; 40], |x| x, add, &mut out.view_mut(..1)?)?;
    assert_eq!(out.get(0)?, [len as u32; 40]);
    Ok(())
}

/// Half of them send even a small matrix through the panels.
fn options(rng: &mut Rng) -> BidiagonalOptions {
    let options = BidiagonalOptions::default();
    let panels = options.clone().crossover(rng.usize(..200)).block_size(rng.usize(1..20));
    match rng.u8(..4) {
        0 => panels,
        1 => panels.resident_rows(0),
        _ => options,
    }
}

/// A long side and a short one, in either order.
fn oblong(rng: &mut Rng, long: usize, short: usize) -> [usize; 2] {
    let (long, short) = (size(rng, long), size(rng, short));
    if rng.bool() { [long, short] } else { [short, long] }
}

fn reduction<T: Blas>(a: &Uploaded<T>, out: &Bidiagonal<T>) -> Result<Reduction> {
    let Bidiagonal { d, e, tauq, taup, .. } = out;
    Ok(Reduction::new(&a.read()?, &d.to_vec()?, &e.to_vec()?, &tauq.to_vec()?, &taup.to_vec()?))
}

/// What rounding may cost an orthogonal reduction of such a matrix.
fn tolerance<T: Sample>([m, n]: [usize; 2]) -> f64 {
    T::EPSILON * (8.0 + 2.0 * (m.max(n) as f64).sqrt())
}

fn labrd<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let [m, n] = oblong(rng, 1500, 24);
    let (original, nb) = (labrd_matrix::<T>(m, n, rng.u64(..)), size(rng, m.min(n).min(4)));
    let (mut a, mut out) =
        (Uploaded::new(queue, rng, &original)?, Bidiagonal::<T>::new(queue, m, n)?);
    let mut x = Uploaded::new(queue, rng, &HostMatrix::constant(m, nb, T::default()))?;
    let mut y = Uploaded::new(queue, rng, &HostMatrix::constant(n, nb, T::default()))?;
    linalg::labrd(
        queue,
        a.view_mut()?,
        nb,
        out.as_mut(),
        x.view_mut()?,
        y.view_mut()?,
        &options(rng),
    )?;
    let panel = Panel::new(reduction(&a, &out)?, &x.read()?, &y.read()?);
    let error = panel.error(&reference_labrd(&original, nb)?);
    assert!(error <= tolerance::<T>([m, n]), "labrd of {m} x {n}, {nb} steps: {error:e}");
    Ok(())
}

fn gebrd_and_unitary<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let [m, n] = oblong(rng, 200, 24);
    let (original, options) = (HostMatrix::<T>::random(m, n, rng.u64(..)), options(rng));
    let (mut a, mut out) =
        (Uploaded::new(queue, rng, &original)?, Bidiagonal::<T>::new(queue, m, n)?);
    linalg::gebrd(queue, a.view_mut()?, out.as_mut(), &options)?;
    let residual = reduction(&a, &out)?.residual(&original);
    assert!(residual <= tolerance::<T>([m, n]), "gebrd of {m} x {n}: {residual:e}");

    let (q, mut thin) = (
        Unitary::q(a.view()?, &out.tauq)?,
        Uploaded::new(queue, rng, &original.block(0..m, 0..m.min(n)))?,
    );
    linalg::form_unitary(queue, q, thin.view_mut()?, &options)?;
    linalg::apply_unitary(queue, Side::Left, q.adjoint(), thin.view_mut()?, &options)?;
    let identity = HostMatrix::<f64>::identity(m, m.min(n));
    assert_frobenius(thin.read()?.as_slice(), identity.as_slice(), tolerance::<T>([m, n]));
    Ok(())
}

fn singular_values<T: Blas>(queue: &Queue, rng: &mut Rng) -> Result<()> {
    let [m, n] = oblong(rng, 100, 8);
    let original = HostMatrix::<T>::random(m, n, rng.u64(..));
    let (mut a, mut values) = (Uploaded::new(queue, rng, &original)?, queue.zeros(m.min(n))?);
    linalg::singular_values(queue, a.view_mut()?, &mut values, &options(rng))?;
    assert_frobenius(
        &values.to_vec()?,
        &reference_singular_values(&original),
        tolerance::<T>([m, n]),
    );
    Ok(())
}
