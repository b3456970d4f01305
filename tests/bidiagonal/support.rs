//! Getting matrices to the routines and results back, and the matrices that are hard to reduce.

use compat::linalg::{self, BidiagonalMut, BidiagonalOptions, BlasScalar};
use compat::testing::{HostMatrix, Reduction, Sample, batch_storage, reference_gemm};
use compat::{AsViewMut, Buffer, Complex, Layout, Managed, MatrixMut, Queue, Result, ViewMut};

pub const LAYOUTS: [Layout; 2] = [Layout::ColumnMajor, Layout::RowMajor];

pub trait Scalar: BlasScalar<Real: Sample> + Sample {}
impl<T: BlasScalar<Real: Sample> + Sample> Scalar for T {}

/// Runs a block once for each element type, with a name for the type and its short name.
macro_rules! for_each_type {
    (|$T:ident, $name:ident| $body:block) => {
        for_each_type!(@one f32, "f32", $T, $name, $body);
        for_each_type!(@one f64, "f64", $T, $name, $body);
        for_each_type!(@one compat::Complex<f32>, "c32", $T, $name, $body);
        for_each_type!(@one compat::Complex<f64>, "c64", $T, $name, $body);
    };
    (@one $ty:ty, $text:literal, $T:ident, $name:ident, $body:block) => {{
        type $T = $ty;
        let $name = $text;
        $body
    }};
}
pub(crate) use for_each_type;

pub fn epsilon<T: Sample>() -> f64 {
    T::EPSILON
}

pub fn nan<T: Sample>() -> T {
    T::narrow(Complex::new(f64::NAN, f64::NAN))
}

#[derive(Clone, Copy, Debug)]
pub enum Memory {
    Buffer,
    Managed,
}

impl Memory {
    pub const ALL: [(Self, &str); 2] = [(Self::Buffer, "buffer"), (Self::Managed, "managed")];
}

/// Elements in either kind of memory. The host fills and reads managed memory in place.
pub enum Stored<T: Sample> {
    Buffer(Buffer<T>),
    Managed(Managed<T>),
}

impl<T: Sample> Stored<T> {
    pub fn new(queue: &Queue, memory: Memory, values: &[T]) -> Result<Self> {
        Ok(match memory {
            Memory::Buffer => Self::Buffer(queue.upload(values)?),
            Memory::Managed => {
                let mut managed = queue.managed(values.len())?;
                managed.write()?.copy_from_slice(values);
                Self::Managed(managed)
            }
        })
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        match self {
            Self::Buffer(buffer) => buffer.as_view_mut(),
            Self::Managed(managed) => managed.as_view_mut(),
        }
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        match self {
            Self::Buffer(buffer) => buffer.to_vec(),
            Self::Managed(managed) => Ok(managed.read()?.to_vec()),
        }
    }
}

/// A batch of matrices on the device, with NaN in every gap.
pub struct Placed<T: Sample> {
    data: Stored<T>,
    shape: [usize; 3],
    layout: Layout,
    ld: usize,
    stride: usize,
}

impl<T: Sample> Placed<T> {
    /// `padding` is what the leading dimension has beyond the least.
    pub fn new(
        queue: &Queue,
        memory: Memory,
        members: &[HostMatrix<T>],
        layout: Layout,
        padding: usize,
    ) -> Result<Self> {
        let (rows, cols) = (members[0].rows(), members[0].cols());
        let (lines, len) = if layout == Layout::ColumnMajor { (cols, rows) } else { (rows, cols) };
        let ld = len + padding;
        let stride = lines * ld + padding;
        let data = Stored::new(queue, memory, &batch_storage(members, layout, ld, stride, nan())?)?;
        Ok(Self { data, shape: [rows, cols, members.len()], layout, ld, stride })
    }

    /// One matrix in a buffer, with a little padding.
    pub fn single(queue: &Queue, a: &HostMatrix<T>, layout: Layout) -> Result<Self> {
        Self::new(queue, Memory::Buffer, std::slice::from_ref(a), layout, 3)
    }

    pub fn matrix(&mut self) -> Result<MatrixMut<'_, T>> {
        let [rows, cols, batch] = self.shape;
        MatrixMut::strided(
            self.data.view_mut(),
            rows,
            cols,
            self.layout,
            self.ld,
            batch,
            self.stride,
        )
    }

    /// Downloads the members, and asserts that the gaps were not written.
    pub fn read(&self) -> Result<Vec<HostMatrix<T>>> {
        let ([rows, cols, batch], data) = (self.shape, self.data.to_vec()?);
        let member = |index: usize| {
            let storage = data.get(index * self.stride..).unwrap_or_default();
            HostMatrix::from_storage(storage, rows, cols, self.layout, self.ld)
        };
        let members = (0..batch).map(member).collect::<Result<Vec<_>>>()?;
        let nans = |values: &[T]| values.iter().filter(|x| x.widen().is_nan()).count();
        let inside: usize = members.iter().map(|member| nans(member.as_slice())).sum();
        assert_eq!(nans(&data) - inside, data.len() - batch * rows * cols, "padding was written");
        Ok(members)
    }
}

/// `d`, `e`, `tauq` and `taup`, all NaN at first.
pub struct Vectors<T: Scalar> {
    reals: [Stored<T::Real>; 2],
    pub taus: [Stored<T>; 2],
}

impl<T: Scalar> Vectors<T> {
    pub fn new(queue: &Queue, memory: Memory, len: usize, e_len: usize) -> Result<Self> {
        let real = |len| Stored::new(queue, memory, &vec![nan(); len]);
        let tau = || Stored::new(queue, memory, &vec![nan(); len]);
        Ok(Self { reals: [real(len)?, real(e_len)?], taus: [tau()?, tau()?] })
    }

    pub fn as_mut(&mut self) -> BidiagonalMut<'_, T> {
        let Self { reals: [d, e], taus: [tauq, taup] } = self;
        BidiagonalMut::new(d.view_mut(), e.view_mut(), tauq.view_mut(), taup.view_mut())
    }

    /// Pairs each reduced matrix with its share of the vectors.
    pub fn read(&self, reduced: &[HostMatrix<T>]) -> Result<Vec<Reduction>> {
        fn share<T>(values: &[T], index: usize, count: usize) -> &[T] {
            &values[index * values.len() / count..][..values.len() / count]
        }
        let (d, e) = (self.reals[0].to_vec()?, self.reals[1].to_vec()?);
        let (tauq, taup, n) = (self.taus[0].to_vec()?, self.taus[1].to_vec()?, reduced.len());
        let member = |(i, a)| {
            Reduction::new(
                a,
                share(&d, i, n),
                share(&e, i, n),
                share(&tauq, i, n),
                share(&taup, i, n),
            )
        };
        Ok(reduced.iter().enumerate().map(member).collect())
    }
}

/// Runs GEBRD on a batch, and leaves the results on the device.
pub fn reduce_on_device<T: Scalar>(
    queue: &Queue,
    memory: Memory,
    members: &[HostMatrix<T>],
    layout: Layout,
    options: &BidiagonalOptions,
) -> Result<(Placed<T>, Vectors<T>)> {
    let (steps, batch) = (members[0].rows().min(members[0].cols()), members.len());
    let mut a = Placed::new(queue, memory, members, layout, 3)?;
    let mut out = Vectors::new(queue, memory, batch * steps, batch * steps.saturating_sub(1))?;
    linalg::gebrd(queue, a.matrix()?, out.as_mut(), options)?;
    Ok((a, out))
}

/// The options that send a small matrix down each route, by name.
pub fn routes() -> [(&'static str, BidiagonalOptions); 3] {
    let panels = BidiagonalOptions::default().crossover(0).block_size(8);
    [
        ("default", BidiagonalOptions::default()),
        ("resident", panels.clone().resident_rows(200)),
        ("streamed", panels.resident_rows(0)),
    ]
}

pub fn scaled<T: Sample>(a: &HostMatrix<T>, factor: impl Fn(usize, usize) -> f64) -> HostMatrix<T> {
    HostMatrix::from_fn(a.rows(), a.cols(), |i, j| T::narrow(a[(i, j)].widen() * factor(i, j)))
}

pub fn product<A: Sample, B: Sample>(
    a: &HostMatrix<A>,
    b: &HostMatrix<B>,
) -> Result<HostMatrix<Complex<f64>>> {
    reference_gemm(1, a, b, 0, &HostMatrix::constant(a.rows(), b.cols(), 0))
}

/// The largest power of ten by which a matrix is scaled up or down. Squares overflow and underflow
/// long before, and what rounding leaves of an element is still a normal number.
pub fn extreme_exponent<T: Sample>() -> i32 {
    if T::EPSILON > 1e-10 { 30 } else { 290 }
}

/// Random, graded, rank-deficient and rescaled matrices, by name.
pub fn hard_matrices<T: Sample>(m: usize, n: usize) -> Result<Vec<(&'static str, HostMatrix<T>)>> {
    let a = HostMatrix::<T>::random(m, n, 11);
    let power = |fraction: f64| 10f64.powf(fraction * f64::from(extreme_exponent::<T>()));
    let ramp = |i: usize, len: usize| 2.0 * i as f64 / len as f64 - 1.0;
    let rank_three =
        product(&HostMatrix::<T>::random(m, 3, 12), &HostMatrix::<T>::random(3, n, 13))?;
    Ok(vec![
        ("huge", scaled(&a, |_, _| power(1.0))),
        ("tiny", scaled(&a, |_, _| power(-1.0))),
        ("rising rows", scaled(&a, |i, _| power(ramp(i, m)))),
        ("falling rows", scaled(&a, |i, _| power(-ramp(i, m)))),
        ("rising columns", scaled(&a, |_, j| power(ramp(j, n)))),
        ("falling columns", scaled(&a, |_, j| power(-ramp(j, n)))),
        ("rank three", rank_three.map(T::narrow)),
        ("ones", HostMatrix::constant(m, n, T::from_f64(1.0))),
        ("diagonal", scaled(&a, |i, j| f64::from(i == j))),
        ("zero lines", scaled(&a, |i, j| f64::from(i % 3 != 0 && j % 4 != 0))),
        ("random", a),
    ])
}
