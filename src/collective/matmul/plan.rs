//! The host's side of a product: what is checked, chosen and prepared before the kernel runs.

use super::epilogue::{Entry, Output};
use super::operand::{Operand, is_aligned, tensor_map};
use super::partials::Partials;
use super::product::{Matmul, Sizes, Source, Tiled};
use super::route::Route;
use super::tiling::{Arithmetic, Engine, RESULT_BOX_LINES, Tiling};
use super::tuning::RowSource;
use super::{MatmulScalar, recent};
use crate::kernel::rewrite::Binder;
use crate::prelude::*;
use crate::{Error, MatrixInput, Parts, Requirement, Result, Workspace};

/// The choices that a product leaves open.
#[derive(Clone, Debug, Default)]
pub struct MatmulOptions {
    pub(super) tf32: bool,
    pub(super) engine: Option<Engine>,
    pub(super) tiling: Option<Tiling>,
    pub(super) splits: Option<usize>,
    pub(super) rows: RowSource,
    pub(super) most_partial_bytes: Option<usize>,
}

impl MatmulOptions {
    /// Allows `f32` inputs to be cut to ten bits of mantissa, where the device is then faster.
    #[must_use]
    pub fn tf32(self, allowed: bool) -> Self {
        Self { tf32: allowed, ..self }
    }

    /// Uses this engine and not the fastest. If it cannot run, the product is `Error::Unsupported`.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine: Some(engine), ..self }
    }

    /// A device that cannot multiply in TF32 multiplies exactly.
    pub(super) fn arithmetic<T: MatmulScalar>(&self, device: &Device) -> Arithmetic {
        let shapes = &device.info().matrix_shapes;
        Arithmetic::of::<T>(
            self.tf32 && shapes.iter().any(|shape| shape.input == MatrixInput::Tf32),
        )
    }

    /// For tuning and tests: uses this tiling, and this many splits of the depth if given.
    ///
    /// # Safety
    ///
    /// The tiling must be of the kind that the tuning tables hold.
    #[doc(hidden)]
    #[must_use]
    pub unsafe fn tiling(self, tiling: Tiling, splits: Option<usize>) -> Self {
        Self { tiling: Some(tiling), splits, ..self }
    }
}

/// A product `D = f(A * B)` that is ready for a kernel of your own to finish.
///
/// The plan picks an engine for the device, and gives the range to launch on. The kernel takes it as
/// `&mut Traced<MatmulPlan<T, O>>`, and calls [`Matmul::for_each_tile`] with `f`.
///
/// ```
/// use compat::collective::{Entry, MatmulOptions, MatmulPlan};
/// use compat::prelude::*;
///
/// #[kernel]
/// fn layer(plan: &mut Traced<MatmulPlan<'_, f32, f32>>, bias: &Global<f32>) {
///     plan.for_each_tile(|entry: Entry<f32, f32>| (entry.sum + bias[entry.col]).max(0.0));
/// }
///
/// let queue = compat::get_default_queue()?;
/// let (a, b) = (queue.upload(&[1.0f32, 2.0])?, queue.upload(&[3.0f32, 4.0, 5.0, 6.0])?);
/// let (bias, mut d) = (queue.upload(&[1.0f32, -20.0])?, queue.zeros::<f32>(2)?);
/// let mut plan = MatmulPlan::new(
///     &queue,
///     Matrix::new(&a, 1, 2, Layout::RowMajor)?,
///     Matrix::new(&b, 2, 2, Layout::RowMajor)?,
///     MatrixMut::new(&mut d, 1, 2, Layout::RowMajor)?,
///     &MatmulOptions::default(),
/// )?;
/// layer(&queue, plan.range(), &mut plan, &bias)?;
/// assert_eq!(d.to_vec()?, [14.0, 0.0]);
/// # Ok::<(), compat::Error>(())
/// ```
pub struct MatmulPlan<'a, T: MatmulScalar, O: Number> {
    source: Source<'a, T>,
    output: Output<'a, O>,
    range: NdRange,
    engine: Option<Engine>,
    /// The workspace that `source` borrows, unless a routine owns it.
    _parts: Parts,
}

/// Checks that the shapes agree, and gives the operands of a product whose result is row-major.
fn operands<'a, T: Element, O: Element>(
    a: Matrix<'a, T>,
    b: Matrix<'a, T>,
    d: &Matrix<'_, O>,
) -> Result<[Matrix<'a, T>; 2]> {
    if a.cols() != b.rows() || a.rows() != d.rows() || b.cols() != d.cols() {
        return Err(Error::InvalidSize(format!(
            "a {} x {} matrix times a {} x {} one does not give a {} x {} one",
            a.rows(),
            a.cols(),
            b.rows(),
            b.cols(),
            d.rows(),
            d.cols()
        )));
    }
    if [a.batch(), b.batch()].iter().any(|&batch| batch != d.batch() && batch != 1) {
        return Err(Error::InvalidSize(format!(
            "batches of {} and {} matrices do not give a batch of {}: each must have that many, or one",
            a.batch(),
            b.batch(),
            d.batch()
        )));
    }
    Ok(if d.layout() == Layout::RowMajor { [a, b.t()] } else { [b.t(), a] })
}

/// A product that is checked and has its route, but no workspace yet.
pub(crate) struct Routed<'a, T: MatmulScalar> {
    operands: [Matrix<'a, T>; 2],
    /// `None` if there is nothing to multiply.
    route: Option<Route>,
    arithmetic: Arithmetic,
    /// Those of the result.
    entries: usize,
}

#[kernel]
unsafe fn partial_products<T: MatmulScalar>(plan: &mut Traced<MatmulPlan<'_, T, T::Accumulator>>) {
    plan.for_each_tile(|entry: Entry<T::Accumulator, T::Accumulator>| entry.sum);
}

impl<'a, T: MatmulScalar> Routed<'a, T> {
    pub fn new<O: Element>(
        device: &Device,
        a: Matrix<'a, T>,
        b: Matrix<'a, T>,
        d: Matrix<'_, O>,
        options: &MatmulOptions,
    ) -> Result<Self> {
        let operands = operands(a, b, &d)?;
        let has_terms = !d.is_empty() && operands[0].cols() > 0;
        let route =
            has_terms.then(|| recent::route(device, operands, d.batch(), options)).transpose()?;
        let entries = if has_terms { d.rows() * d.cols() * d.batch() } else { 0 };
        Ok(Self { operands, route, arithmetic: options.arithmetic::<T>(device), entries })
    }

    pub fn requirement(&self) -> Requirement {
        self.route.map_or_else(Requirement::default, |route| {
            route.requirement(self.operands, self.entries)
        })
    }

    /// Enqueues the work that comes before the last launch. `d` is the matrix that it was routed for.
    pub fn plan<O: Number>(
        self,
        queue: &Queue,
        d: MatrixMut<'a, O>,
        mut workspace: Workspace<'a>,
    ) -> Result<MatmulPlan<'a, T, O>> {
        let [left, right] = self.operands.map(|operand| operand.storage().region());
        [left, right, d.as_matrix().storage().region()]
            .into_iter()
            .try_for_each(|region| queue.check_owns(region))?;
        let transposed = d.layout() == Layout::ColumnMajor;
        let d = if transposed { d.t() } else { d };
        let (rows, cols, batch) = (d.rows(), d.cols(), d.batch());
        let partials = match self.route {
            Some(route) if route.splits == 1 => {
                let operands = self.prepare(queue, route, &mut workspace)?;
                return Ok(self.tiled(queue.device(), route, operands, d, transposed));
            }
            Some(route) => {
                let operands = self.prepare(queue, route, &mut workspace)?;
                // SAFETY: the launch below writes every element.
                let mut sums = unsafe { workspace.take(route.splits * self.entries) };
                let each = MatrixMut::strided(
                    &mut sums,
                    rows,
                    cols,
                    Layout::RowMajor,
                    cols,
                    batch * route.splits,
                    rows * cols,
                )?;
                let mut plan = self.tiled(queue.device(), route, operands, each, false);
                // SAFETY: the kernel touches memory only through the plan, on the plan's own range.
                unsafe { partial_products(queue, plan.range(), &mut plan)? };
                drop(plan);
                Partials::new(queue.device(), Some(sums.into_view()), route.splits)
            }
            None => Partials::new(queue.device(), None, 0),
        };
        Ok(MatmulPlan {
            range: partials.range(rows * cols, batch),
            source: Source { tiled: None, partials: Some(partials) },
            output: Output::new(d, transposed, None),
            engine: self.route.map(|route| route.tiling.engine),
            _parts: Parts::default(),
        })
    }

    fn prepare(
        &self,
        queue: &Queue,
        route: Route,
        workspace: &mut Workspace<'a>,
    ) -> Result<[Operand<'a, T>; 2]> {
        let bulk = route.tiling.engine == Engine::WarpGroups;
        let mut operand = |side: usize| {
            Operand::new(queue, self.operands[side], route.repack[side], bulk, workspace)
        };
        Ok([operand(0)?, operand(1)?])
    }

    /// The plan in which member `i` of the row-major `d` is split `i % splits` of product `i / splits`.
    fn tiled<'p, O: Number>(
        &self,
        device: &Device,
        route: Route,
        [left, right]: [Operand<'p, T>; 2],
        d: MatrixMut<'p, O>,
        transposed: bool,
    ) -> MatmulPlan<'p, T, O> {
        let Route { tiling, splits, split_depth, .. } = route;
        let (info, bulk) = (device.info(), tiling.engine == Engine::WarpGroups);
        let tiles = [d.rows().div_ceil(tiling.tile[0]), d.cols().div_ceil(tiling.tile[1])];
        let groups = if bulk {
            [info.compute_units.unwrap_or(1).min(tiles[0] * tiles[1] * d.batch()), 1]
        } else {
            [tiles[0] * tiles[1], d.batch()]
        };
        let bulk_store =
            bulk && !O::CONJUGATES && size_of::<O>() <= 4 && is_aligned(&d.as_matrix());
        let map = bulk_store.then(|| tensor_map(&d.as_matrix(), RESULT_BOX_LINES));
        let tiled = Tiled {
            left,
            right,
            sizes: Sizes { depth: self.operands[0].cols(), splits, split_depth, tiles, groups },
            tiling: Const(tiling),
            arithmetic: Const(self.arithmetic),
        };
        MatmulPlan {
            source: Source { tiled: Some(tiled), partials: None },
            output: Output::new(d, transposed, map),
            range: NdRange::groups(groups, [tiling.group_size(info), 1]),
            engine: Some(tiling.engine),
            _parts: Parts::default(),
        }
    }
}

impl<'a, T: MatmulScalar, O: Number> MatmulPlan<'a, T, O> {
    /// Plans the product of `a` and `b` into `d`. A batch of one matrix serves each member of `d`.
    ///
    /// It may enqueue work, and takes [`Self::workspace_bytes`] from the device's pool until it is
    /// dropped.
    pub fn new(
        queue: &Queue,
        a: Matrix<'a, T>,
        b: Matrix<'a, T>,
        d: MatrixMut<'a, O>,
        options: &MatmulOptions,
    ) -> Result<Self> {
        let routed = Routed::new(queue.device(), a, b, d.as_matrix(), options)?;
        let parts = Parts::new(queue, &routed.requirement())?;
        // SAFETY: only the plan holds the workspace, and it holds the parts too.
        let plan = routed.plan(queue, d, unsafe { parts.lend() })?;
        Ok(Self { _parts: parts, ..plan })
    }

    /// The device memory that [`Self::new`] takes for these matrices: repacked operands, or the
    /// partial products of a depth that is split.
    pub fn workspace_bytes(
        device: &Device,
        a: Matrix<'_, T>,
        b: Matrix<'_, T>,
        d: Matrix<'_, O>,
        options: &MatmulOptions,
    ) -> Result<usize> {
        Ok(Routed::new(device, a, b, d, options)?.requirement().bytes())
    }

    /// The range that the kernel must be launched on.
    pub fn range(&self) -> NdRange {
        self.range
    }

    /// The engine that multiplies; `None` if there is nothing to multiply.
    pub fn engine(&self) -> Option<Engine> {
        self.engine
    }
}

impl<'p, T: MatmulScalar, O: Number> Argument for MatmulPlan<'p, T, O> {
    type Traced = Matmul<'p, T, O>;

    fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
        self.source.bind(false, binder);
        self.output.bind(writable, binder);
    }

    fn trace(&self, writable: bool) -> Self::Traced {
        Matmul::new(self.source.trace(false), self.output.trace(writable))
    }
}
