//! One product with any geometry, checked against the host reference.

use compat::collective::{MatmulOutput, MatmulScalar};
use compat::linalg::{GemmOptions, gemm_with};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, batch_storage, frobenius_error, reference_gemm};
use compat::{Result, Triangle};
use proptest::prelude::*;

/// Input and output types that GEMM takes and the reference can judge.
pub trait Input: MatmulScalar<Accumulator: Sample> + Sample {}
impl<T: MatmulScalar<Accumulator: Sample> + Sample> Input for T {}

pub trait Output<T>: MatmulOutput<T> + Sample {}
impl<T, O: MatmulOutput<T> + Sample> Output<T> for O {}

/// How a batch of matrices lies in its buffer.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub layout: Layout,
    pub offset: usize,
    /// The elements between two lines, and between two members.
    pub padding: usize,
    /// The leading dimension is rounded up to a multiple of this.
    pub unit: usize,
    pub conjugated: bool,
    /// Whether one matrix serves the whole batch.
    pub single: bool,
}

impl Placement {
    pub const fn packed(layout: Layout) -> Self {
        Self { layout, offset: 0, padding: 0, unit: 1, conjugated: false, single: false }
    }

    /// Lines of any length that start at odd multiples of `unit`, at first.
    pub const fn aligned(layout: Layout, unit: usize) -> Self {
        Self { offset: unit, unit, ..Self::packed(layout) }
    }

    /// Half of them keep 16-byte alignment.
    fn any() -> impl Strategy<Value = Self> {
        let layout = prop_oneof![Just(Layout::RowMajor), Just(Layout::ColumnMajor)];
        let unit = prop_oneof![1 => Just(1usize), 1 => Just(2), 1 => Just(4), 3 => Just(16)];
        (layout, unit, 0..4usize, 0..4usize, any::<bool>(), prop::bool::weighted(0.2)).prop_map(
            |(layout, unit, offset, padding, conjugated, single)| Self {
                layout,
                offset: offset * unit,
                padding: padding * unit,
                unit,
                conjugated,
                single,
            },
        )
    }
}

/// A batch on the host and on the device.
pub struct Stored<T: Sample> {
    pub members: Vec<HostMatrix<T>>,
    /// What lies between and around the matrices.
    filler: T,
    buffer: Buffer<T>,
    placement: Placement,
    ld: usize,
    stride: usize,
}

/// The padding of a result, which shows if it is scaled or replaced.
pub const MARK: f64 = 77.0;

/// The padding of an operand: NaN, where the type has one.
pub fn poison<T: Sample>() -> T {
    T::from_f64(if T::EPSILON == 0.0 { MARK } else { f64::NAN })
}

impl<T: Sample> Stored<T> {
    fn new(
        queue: &Queue,
        members: Vec<HostMatrix<T>>,
        placement: Placement,
        filler: T,
    ) -> Result<Self> {
        let (rows, cols) = (members[0].rows(), members[0].cols());
        let (lines, len) =
            if placement.layout == Layout::RowMajor { (rows, cols) } else { (cols, rows) };
        let ld = len.next_multiple_of(placement.unit) + placement.padding;
        let stride = lines * ld + placement.padding;
        let mut stored = Self { buffer: queue.zeros(0)?, members, filler, placement, ld, stride };
        stored.buffer = queue.upload(&stored.storage(&stored.members)?)?;
        Ok(stored)
    }

    /// What the buffer holds if these are its matrices.
    fn storage(&self, members: &[HostMatrix<T>]) -> Result<Vec<T>> {
        let Self { filler, placement: Placement { layout, offset, .. }, ld, stride, .. } = *self;
        let matrices = batch_storage(members, layout, ld, stride, filler)?;
        Ok([vec![filler; offset], matrices, vec![filler; 20]].concat())
    }

    pub fn view(&self) -> Result<Matrix<'_, T>> {
        let (first, Placement { layout, offset, conjugated, .. }) =
            (&self.members[0], self.placement);
        let elements = self.buffer.view(offset..)?;
        let view = Matrix::strided(
            elements,
            first.rows(),
            first.cols(),
            layout,
            self.ld,
            self.members.len(),
            self.stride,
        )?;
        Ok(if conjugated { view.conj() } else { view })
    }

    pub fn view_mut(&mut self) -> Result<MatrixMut<'_, T>> {
        let (first, Placement { layout, offset, .. }) = (&self.members[0], self.placement);
        let elements = self.buffer.view_mut(offset..)?;
        MatrixMut::strided(
            elements,
            first.rows(),
            first.cols(),
            layout,
            self.ld,
            self.members.len(),
            self.stride,
        )
    }

    /// What `view` shows as member `index` of a product.
    pub fn member(&self, index: usize) -> HostMatrix<T> {
        let member = &self.members[index % self.members.len()];
        if self.placement.conjugated { member.conj() } else { member.clone() }
    }

    /// The matrices on the device. It asserts that the buffer holds nothing new outside them.
    pub fn read(&self) -> Result<Vec<HostMatrix<T>>> {
        let read = |member| HostMatrix::read(self.view()?.member(member)?);
        let members = (0..self.members.len()).map(read).collect::<Result<Vec<_>>>()?;
        let mut pairs = self.storage(&members)?.into_iter().zip(self.buffer.to_vec()?);
        let written = pairs.position(|(kept, found)| kept == self.filler && found != kept);
        assert_eq!(written, None, "padding was written");
        Ok(members)
    }
}

pub fn is_in(triangle: Triangle, row: usize, col: usize) -> bool {
    if triangle == Triangle::Lower { row >= col } else { row <= col }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub extent: [usize; 3],
    pub batch: usize,
    /// Of A, B and D.
    pub placements: [Placement; 3],
    /// Of a C that is not D.
    pub c: Option<Placement>,
    /// The part of D that is computed, if not all.
    pub triangle: Option<Triangle>,
    pub alpha: Complex<f64>,
    pub beta: Complex<f64>,
    /// Whether the entries are small integers, so that every engine must give the exact result.
    pub exact: bool,
    pub seed: u64,
}

impl Problem {
    /// `D = A * B + 2 D` on packed matrices of small integers.
    pub fn plain(extent: [usize; 3], layouts: [Layout; 3]) -> Self {
        let (alpha, beta) = (Complex::ONE, Complex::new(2.0, 0.0));
        Self {
            extent,
            batch: 1,
            placements: layouts.map(Placement::packed),
            c: None,
            triangle: None,
            alpha,
            beta,
            exact: true,
            seed: 1,
        }
    }

    /// The same, with each matrix's lines aligned to so many elements.
    pub fn aligned(self, units: [usize; 3]) -> Self {
        let aligned = |at: usize| Placement::aligned(self.placements[at].layout, units[at]);
        Self { placements: [0, 1, 2].map(aligned), ..self }
    }

    /// Sides up to `largest`, half of them multiples of 16.
    pub fn any(largest: usize) -> impl Strategy<Value = Self> {
        let side = || prop_oneof![1..=largest, (1..=largest / 16).prop_map(|side| side * 16)];
        let scalar = || prop_oneof![1 => Just(Complex::ZERO), 4 => (1..4, -2..3).prop_map(|(re, im)| Complex::new(f64::from(re), f64::from(im)))];
        let placements = [Placement::any(), Placement::any(), Placement::any()];
        (
            [side(), side(), side()],
            1..4usize,
            placements,
            prop::option::of(Placement::any()),
            scalar(),
            scalar(),
            any::<u64>(),
        )
            .prop_map(|(extent, batch, placements, c, alpha, beta, seed)| Self {
                extent,
                batch,
                placements,
                c,
                triangle: None,
                alpha,
                beta,
                exact: true,
                seed,
            })
    }

    pub fn stored<T: Sample>(
        &self,
        queue: &Queue,
        [rows, cols]: [usize; 2],
        placement: Placement,
        (salt, filler): (u64, T),
    ) -> Result<Stored<T>> {
        let fill = if self.exact { HostMatrix::small_integers } else { HostMatrix::random };
        let count = if placement.single { 1 } else { self.batch as u64 };
        let members = (0..count).map(|member| fill(rows, cols, self.seed ^ (4 * member + salt)));
        Stored::new(queue, members.collect(), placement, filler)
    }

    /// Runs the product, and gives its largest relative error. An exact one must have none.
    pub fn error<T: Input, O: Output<T>>(
        &self,
        queue: &Queue,
        options: &GemmOptions,
    ) -> Result<f64> {
        let ([m, n, k], [at_a, at_b, at_d]) = (self.extent, self.placements);
        let (a, b) = (
            self.stored::<T>(queue, [m, k], at_a, (0, poison()))?,
            self.stored::<T>(queue, [k, n], at_b, (1, poison()))?,
        );
        let c =
            self.c.map(|at_c| self.stored::<O>(queue, [m, n], at_c, (2, poison()))).transpose()?;
        let mut d = self.stored::<O>(
            queue,
            [m, n],
            Placement { conjugated: false, single: false, ..at_d },
            (3, O::from_f64(MARK)),
        )?;
        let [alpha, beta] = [self.alpha, self.beta].map(T::Accumulator::narrow);
        let c_view = c.as_ref().map(Stored::view).transpose()?;
        let options = self.triangle.into_iter().fold(options.clone(), GemmOptions::triangle);
        gemm_with(queue, alpha, a.view()?, b.view()?, beta, c_view, d.view_mut()?, &options)?;

        let mut worst = 0f64;
        for (member, actual) in d.read()?.into_iter().enumerate() {
            let old = c.as_ref().unwrap_or(&d).member(member);
            let whole = reference_gemm(alpha, &a.member(member), &b.member(member), beta, &old)?;
            let expected = HostMatrix::from_fn(m, n, |row, col| {
                let is_computed = self.triangle.is_none_or(|triangle| is_in(triangle, row, col));
                if is_computed { whole[(row, col)] } else { d.members[member][(row, col)].widen() }
            });
            worst = worst.max(if self.exact {
                frobenius_error(actual.as_slice(), expected.map(O::narrow).as_slice())
            } else {
                frobenius_error(actual.as_slice(), expected.as_slice())
            });
        }
        Ok(worst)
    }

    pub fn check<T: Input, O: Output<T>>(
        &self,
        queue: &Queue,
        options: &GemmOptions,
    ) -> Result<()> {
        assert_eq!(self.error::<T, O>(queue, options)?, 0.0, "{self:?} with {options:?}");
        Ok(())
    }
}
