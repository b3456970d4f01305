//! The host's side of a product: what is checked, chosen and prepared before the kernel runs.

use super::boxes::Boxes;
use super::epilogue::{Entry, Output};
use super::operand::{Operand, access_width};
use super::partials::{self, Partials};
use super::pieces;
use super::product::{Matmul, Sums, Tiled};
use super::repack::repack;
use super::route::Route;
use super::tiling::{Arithmetic, Engine};
use super::{MainLoop, MatmulOptions, MatmulScalar, Streamed, recent};
use crate::kernel::rewrite::Binder;
use crate::prelude::*;
use crate::{Error, Parts, Requirement, Result, Triangle, Workspace};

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
    sums: Sums<'a, T>,
    output: Output<'a, O>,
    range: NdRange,
    engine: Option<Engine>,
    /// The workspace that `sums` borrows, unless a routine owns it.
    _parts: Parts,
}

/// Checks that the shapes agree, and transposes the product if its result is column-major.
fn turned<'a, T: MatmulScalar, O: Element>(
    [a, b]: [Matrix<'a, T>; 2],
    d: &Matrix<'_, O>,
    &MatmulOptions { triangle, is_update, .. }: &MatmulOptions,
) -> Result<Product<'a, T>> {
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
    if triangle.is_some() && d.rows() != d.cols() && !is_update {
        return Err(Error::InvalidSize(format!(
            "a triangle needs a square result, and this one is {} x {}",
            d.rows(),
            d.cols()
        )));
    }
    let (operands, triangle) = match d.layout() {
        Layout::RowMajor => ([a, b.t()], triangle),
        Layout::ColumnMajor => ([b.t(), a], triangle.map(Triangle::transposed)),
    };
    let (entry_bytes, store_bytes) = (size_of::<O>(), access_width(d) * size_of::<O>());
    Ok(Product { operands, batch: d.batch(), triangle, entry_bytes, store_bytes })
}

/// A product whose result is row-major.
#[derive(Clone, Copy)]
pub(super) struct Product<'a, T: MatmulScalar> {
    pub operands: [Matrix<'a, T>; 2],
    pub batch: usize,
    pub triangle: Option<Triangle>,
    /// The size of an entry of the result, and of the widest store that its alignment allows.
    pub entry_bytes: usize,
    pub store_bytes: usize,
}

impl<'a, T: MatmulScalar> Product<'a, T> {
    fn as_f32(self) -> Option<Product<'a, f32>> {
        let Self { operands: [left, right], batch, triangle, entry_bytes, store_bytes } = self;
        let operands = [left.as_type()?, right.as_type()?];
        Some(Product { operands, batch, triangle, entry_bytes, store_bytes })
    }

    /// The triangle whose tiles alone are computed. A trapezoid is narrow, so it takes all.
    pub fn scheduled_triangle(&self) -> Option<Triangle> {
        self.triangle.filter(|_| self.operands[0].rows() == self.operands[1].rows())
    }

    /// The result's rows and columns, and the depth.
    pub fn extent(&self) -> [usize; 3] {
        [self.operands[0].rows(), self.operands[1].rows(), self.operands[0].cols()]
    }
}

/// How a product's sums are made.
#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "there is one for each call, on the stack")]
enum Method<'a> {
    /// There is nothing to multiply.
    Zeros,
    Tiles(Route),
    Pieces(pieces::Method<'a>),
}

/// A product that is checked and has its method, but no workspace yet.
pub(crate) struct Routed<'a, T: MatmulScalar> {
    product: Product<'a, T>,
    method: Method<'a>,
    arithmetic: Arithmetic,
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
        let product = turned([a, b], &d, options)?;
        let arithmetic = options.arithmetic::<T>(device);
        if d.is_empty() || a.cols() == 0 {
            return Ok(Self { product, method: Method::Zeros, arithmetic });
        }
        let plain = recent::route(device, product, options);
        let may_cut = options.bf16_pieces
            && arithmetic == Arithmetic::of::<f32>(false)
            && options.tiling.is_none()
            && options.engine.is_none_or(|engine| engine == Engine::WarpGroups);
        let plain_time = plain.as_ref().ok().map(|&(_, time)| time);
        let from_pieces = |product| pieces::Method::choose(device, product, options, plain_time);
        let method = match product.as_f32().filter(|_| may_cut).and_then(from_pieces) {
            Some(pieces) => Method::Pieces(pieces),
            None => Method::Tiles(plain?.0),
        };
        Ok(Self { product, method, arithmetic })
    }

    pub fn requirement(&self) -> Requirement {
        match self.method {
            Method::Zeros => Requirement::default(),
            Method::Tiles(route) => route.requirement(&self.product),
            Method::Pieces(pieces) => pieces.requirement(),
        }
    }

    /// Enqueues the work that comes before the last launch. `d` is the matrix that it was routed for.
    pub fn plan<O: Number>(
        self,
        queue: &Queue,
        d: MatrixMut<'a, O>,
        mut workspace: Workspace<'a>,
    ) -> Result<MatmulPlan<'a, T, O>> {
        let [left, right] = self.product.operands.map(|operand| operand.storage().region());
        [left, right, d.as_matrix().storage().region()]
            .into_iter()
            .try_for_each(|region| queue.check_owns(region))?;
        let transposed = d.layout() == Layout::ColumnMajor;
        let d = if transposed { d.t() } else { d };
        let (rows, cols, batch) = (d.rows(), d.cols(), d.batch());
        let (partials, engine) = match self.method {
            Method::Pieces(method) => {
                let (pieces, engine) = (method.prepare(queue, &mut workspace)?, Engine::WarpGroups);
                let output = Output::new(d, transposed, self.product.triangle).for_engine(engine);
                let range = pieces.schedule.range();
                let sums = Sums { pieces: Some(pieces), ..Sums::default() };
                return Ok(MatmulPlan::of(sums, output, range, Some(engine)));
            }
            Method::Tiles(route) if route.splits == 1 => {
                let operands = self.prepare(queue, route, &mut workspace)?;
                return Ok(self.tiled(queue.device(), route, operands, d, transposed));
            }
            Method::Tiles(route) => {
                let operands = self.prepare(queue, route, &mut workspace)?;
                let pitch = partials::pitch::<T::Accumulator>(cols);
                // SAFETY: the launch below writes every entry that the last launch reads.
                let mut sums = unsafe { workspace.take(route.splits * batch * rows * pitch) };
                let each = MatrixMut::strided(
                    &mut sums,
                    rows,
                    cols,
                    Layout::RowMajor,
                    pitch,
                    batch * route.splits,
                    rows * pitch,
                )?;
                let mut plan = self.tiled(queue.device(), route, operands, each, false);
                // SAFETY: the kernel touches memory only through the plan, on the plan's own range.
                unsafe { partial_products(queue, plan.range(), &mut plan)? };
                drop(plan);
                let sums = Some(sums.into_view());
                (Partials::new(queue.device(), sums, route.splits), Some(route.tiling.engine))
            }
            Method::Zeros => (Partials::new(queue.device(), None, 0), None),
        };
        let output = Output::new(d, transposed, self.product.triangle).one_at_a_time();
        let range = partials.range(rows * cols, batch);
        Ok(MatmulPlan::of(
            Sums { partials: Some(partials), ..Sums::default() },
            output,
            range,
            engine,
        ))
    }

    /// The plan of an exact product into the row-major `d`, by a route that takes no workspace.
    pub(super) fn in_place<O: Number>(
        device: &Device,
        product: Product<'a, T>,
        route: Route,
        d: MatrixMut<'a, O>,
    ) -> MatmulPlan<'a, T, O> {
        let routed =
            Self { product, method: Method::Tiles(route), arithmetic: Arithmetic::of::<T>(false) };
        routed.tiled(device, route, product.operands.map(|it| Operand::over(it, None)), d, false)
    }

    fn prepare(
        &self,
        queue: &Queue,
        route: Route,
        workspace: &mut Workspace<'a>,
    ) -> Result<[Operand<'a, T>; 2]> {
        let (is_bulk, tile) = (route.tiling.engine == Engine::WarpGroups, route.tiling.tile);
        let operands = repack(queue, self.product.operands, route.repack, workspace)?;
        let fitted =
            |side: usize| Boxes::fitted(&operands[side], tile[side], route.shared == Some(side));
        let boxes = |side: usize| is_bulk.then(|| fitted(side));
        Ok([0, 1].map(|side| Operand::over(operands[side], boxes(side))))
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
        let engine = route.tiling.engine;
        let output = Output::new(d, transposed, self.product.triangle).for_engine(engine);
        let main_loop = MainLoop::with(device, route.tiling, self.arithmetic, *output.width);
        let schedule = route.schedule(device.info(), &main_loop, &self.product);
        let tiled = Tiled { operands: (Streamed(left), Streamed(right)), schedule, main_loop };
        let sums = Sums { tiled: Some(tiled), ..Sums::default() };
        MatmulPlan::of(sums, output, schedule.range(), Some(engine))
    }
}

impl<'a, T: MatmulScalar, O: Number> MatmulPlan<'a, T, O> {
    fn of(
        sums: Sums<'a, T>,
        output: Output<'a, O>,
        range: NdRange,
        engine: Option<Engine>,
    ) -> Self {
        Self { sums, output, range, engine, _parts: Parts::default() }
    }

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
        let routed = Routed::new(queue.device(), a, b, d.as_matrix(), &options.for_users_kernel())?;
        let parts = Parts::new(queue, &routed.requirement())?;
        // SAFETY: only the plan holds the workspace, and it holds the parts too.
        let plan = routed.plan(queue, d, unsafe { parts.lend() })?;
        Ok(Self { _parts: parts, ..plan })
    }

    /// The device memory that [`Self::new`] takes for these matrices: repacked operands, their
    /// pieces, or the partial products of a depth that is split.
    pub fn workspace_bytes(
        device: &Device,
        a: Matrix<'_, T>,
        b: Matrix<'_, T>,
        d: Matrix<'_, O>,
        options: &MatmulOptions,
    ) -> Result<usize> {
        Ok(Routed::new(device, a, b, d, &options.for_users_kernel())?.requirement().bytes())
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
        self.sums.bind(false, binder);
        self.output.bind(writable, binder);
    }

    fn trace(&self, writable: bool) -> Self::Traced {
        Matmul::new(self.sums.trace(false), self.output.trace(writable))
    }
}
