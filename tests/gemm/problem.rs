//! One product with any geometry, checked against the host reference.

use compat::Result;
use compat::collective::{MatmulOutput, MatmulScalar};
use compat::linalg::{GemmOptions, gemm_with};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, batch_storage, frobenius_error, reference_gemm};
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
    pub conjugated: bool,
    /// Whether one matrix serves the whole batch.
    pub single: bool,
}

impl Placement {
    pub const fn packed(layout: Layout) -> Self {
        Self { layout, offset: 0, padding: 0, conjugated: false, single: false }
    }

    /// Half of them keep 16-byte alignment.
    fn any() -> impl Strategy<Value = Self> {
        let layout = prop_oneof![Just(Layout::RowMajor), Just(Layout::ColumnMajor)];
        let unit = prop_oneof![Just(1usize), Just(16)];
        (layout, unit, 0..4usize, 0..4usize, any::<bool>(), prop::bool::weighted(0.2)).prop_map(
            |(layout, unit, offset, padding, conjugated, single)| Self {
                layout,
                offset: offset * unit,
                padding: padding * unit,
                conjugated,
                single,
            },
        )
    }
}

/// A batch on the host and on the device. What is not an element is NaN, where the type has one.
struct Stored<T: Sample> {
    members: Vec<HostMatrix<T>>,
    storage: Vec<T>,
    buffer: Buffer<T>,
    placement: Placement,
    ld: usize,
    stride: usize,
}

fn filler<T: Sample>() -> T {
    T::from_f64(if T::EPSILON == 0.0 { 77.0 } else { f64::NAN })
}

impl<T: Sample> Stored<T> {
    fn new(queue: &Queue, members: Vec<HostMatrix<T>>, placement: Placement) -> Result<Self> {
        let (rows, cols) = (members[0].rows(), members[0].cols());
        let (lines, len) =
            if placement.layout == Layout::RowMajor { (rows, cols) } else { (cols, rows) };
        let ld = len + placement.padding;
        let stride = lines * ld + placement.padding;
        let mut storage = vec![filler(); placement.offset];
        storage.extend(batch_storage(&members, placement.layout, ld, stride, filler())?);
        storage.extend([filler::<T>(); 20]);
        Ok(Self { buffer: queue.upload(&storage)?, members, storage, placement, ld, stride })
    }

    fn view(&self) -> Result<Matrix<'_, T>> {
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

    fn view_mut(&mut self) -> Result<MatrixMut<'_, T>> {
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
    fn member(&self, index: usize) -> HostMatrix<T> {
        let member = &self.members[index % self.members.len()];
        if self.placement.conjugated { member.conj() } else { member.clone() }
    }

    /// Asserts that the buffer holds nothing new outside the matrices.
    fn assert_padding_kept(&self) -> Result<()> {
        let is_filler = |value: &T| value.widen().is_nan() || *value == filler();
        let pairs = self.storage.iter().zip(self.buffer.to_vec()?);
        let written = pairs.enumerate().find(|(_, (old, new))| is_filler(old) && !is_filler(new));
        assert_eq!(written.map(|(position, _)| position), None, "padding was written");
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub extent: [usize; 3],
    pub batch: usize,
    /// Of A, B and D.
    pub placements: [Placement; 3],
    /// Of a C that is not D.
    pub c: Option<Placement>,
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
            alpha,
            beta,
            exact: true,
            seed: 1,
        }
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
                alpha,
                beta,
                exact: true,
                seed,
            })
    }

    fn stored<T: Sample>(
        &self,
        queue: &Queue,
        [rows, cols]: [usize; 2],
        placement: Placement,
        salt: u64,
    ) -> Result<Stored<T>> {
        let fill = if self.exact { HostMatrix::small_integers } else { HostMatrix::random };
        let count = if placement.single { 1 } else { self.batch as u64 };
        let members = (0..count).map(|member| fill(rows, cols, self.seed ^ (4 * member + salt)));
        Stored::new(queue, members.collect(), placement)
    }

    /// Runs the product, and gives its largest relative error. An exact one must have none.
    pub fn error<T: Input, O: Output<T>>(
        &self,
        queue: &Queue,
        options: &GemmOptions,
    ) -> Result<f64> {
        let ([m, n, k], [at_a, at_b, at_d]) = (self.extent, self.placements);
        let (a, b) =
            (self.stored::<T>(queue, [m, k], at_a, 0)?, self.stored::<T>(queue, [k, n], at_b, 1)?);
        let c = self.c.map(|at_c| self.stored::<O>(queue, [m, n], at_c, 2)).transpose()?;
        let mut d = self.stored::<O>(
            queue,
            [m, n],
            Placement { conjugated: false, single: false, ..at_d },
            3,
        )?;
        let [alpha, beta] = [self.alpha, self.beta].map(T::Accumulator::narrow);
        let c_view = c.as_ref().map(Stored::view).transpose()?;
        gemm_with(queue, alpha, a.view()?, b.view()?, beta, c_view, d.view_mut()?, options)?;

        d.assert_padding_kept()?;
        let mut worst = 0f64;
        for member in 0..self.batch {
            let old = c.as_ref().unwrap_or(&d).member(member);
            let expected = reference_gemm(alpha, &a.member(member), &b.member(member), beta, &old)?;
            let actual = HostMatrix::read(d.view()?.member(member)?)?;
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
