//! Where a main loop gets an operand: from memory, from a closure, or from a tile.

use std::sync::Arc;

use super::boxes::Maps;
use super::operand::{Form, Operand};
use super::{MatmulScalar, Tile};
use crate::kernel::rewrite::{Binder, Call, Id, Snapshot};
use crate::kernel::trace::{Bound, here};
use crate::kernel::{Index, State};
use crate::prelude::*;

/// A block of a matrix in memory starts at multiples of this, which keeps every type's vectors aligned.
const CORNER_UNIT: usize = 16;

/// A matrix, or a batch, for main loops to read. Its kernel gets it as a [`Source`].
///
/// Unlike a plain [`Matrix`] argument, it has the kernel compiled for its layout and alignment. It is
/// read fastest if every line starts on a multiple of 16 bytes.
pub struct Streamed<'a, T: MatmulScalar>(pub(super) Operand<'a, T>);

impl<'a, T: MatmulScalar> Streamed<'a, T> {
    /// It copies nothing.
    pub fn new(matrix: Matrix<'a, T>) -> Self {
        Self(Operand::for_any_engine(matrix))
    }
}

impl<'p, T: MatmulScalar> Argument for Streamed<'p, T> {
    type Traced = Source<'p, T>;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        self.0.bind(false, binder);
    }

    fn trace(&self, _: bool) -> Source<'p, T> {
        let operand = self.0.trace(false);
        let stored = Stored {
            elements: Arc::new(operand.elements),
            maps: operand.boxes.map(Maps::of),
            form: *operand.form,
            strides: *operand.strides,
            member: Val::zero(),
            batch: operand.batch,
            batch_stride: operand.batch_stride,
        };
        Source::whole(Supply::Memory(stored), *operand.extent)
    }
}

/// A batch in memory, and the member that is meant.
#[derive(Clone)]
pub(super) struct Stored<T: Value> {
    pub elements: Arc<Global<T>>,
    pub maps: Option<Maps>,
    pub form: Form,
    pub strides: [Val<usize>; 2],
    pub member: Val<usize>,
    pub batch: Val<usize>,
    pub batch_stride: Val<usize>,
}

type Closure<'a, T> = dyn Fn([Val<usize>; 2]) -> Val<T> + Send + Sync + 'a;

#[derive(Clone)]
enum Supply<'a, T: Number> {
    Memory(Stored<T>),
    Closure(Arc<Closure<'a, T>>),
    Tile(Tile<T>),
}

/// An operand of [`MainLoop::add_product`](super::MainLoop::add_product): a [`Streamed`] argument, a closure,
/// or a `&Tile`. It is zero past its edges.
#[derive(Clone)]
pub struct Source<'a, T: MatmulScalar> {
    supply: Supply<'a, T>,
    /// Whether it is the transpose of what a closure or a tile supplies.
    is_turned: bool,
    /// Where it starts in the whole, and the rows and columns from there on.
    pub(super) corner: [Val<usize>; 2],
    pub(super) extent: [Val<usize>; 2],
}

impl<'a, T: MatmulScalar> Source<'a, T> {
    fn whole(supply: Supply<'a, T>, extent: [Val<usize>; 2]) -> Self {
        Self { supply, is_turned: false, corner: [Val::zero(); 2], extent }
    }

    /// The matrix whose elements `element` makes of their row and column, as they are loaded.
    ///
    /// It gets only positions within the matrix, but may get one more than once.
    pub fn from_fn(
        rows: impl Index,
        cols: impl Index,
        element: impl Fn(Val<usize>, Val<usize>) -> Val<T> + Send + Sync + 'a,
    ) -> Self {
        let checked = move |[row, col]: [Val<usize>; 2]| {
            let _checked = Call::enter(true);
            element(row, col)
        };
        Self::whole(Supply::Closure(Arc::new(checked)), [rows.index(), cols.index()])
    }

    /// The number of rows.
    pub fn rows(&self) -> Val<usize> {
        self.extent[0]
    }

    /// The number of columns.
    pub fn cols(&self) -> Val<usize> {
        self.extent[1]
    }

    /// Its transpose.
    #[must_use]
    pub fn t(&self) -> Self {
        let swapped = |[a, b]: [Val<usize>; 2]| [b, a];
        let mut supply = self.supply.clone();
        if let Supply::Memory(stored) = &mut supply {
            stored.strides = swapped(stored.strides);
            stored.form.along_depth ^= true;
        }
        let (corner, extent) = (swapped(self.corner), swapped(self.extent));
        Self { supply, is_turned: !self.is_turned, corner, extent }
    }

    /// Matrix `member` of a batch in memory. A batch of one, a closure or a tile serves for every member.
    #[must_use]
    #[track_caller]
    pub fn member(&self, member: impl Index) -> Self {
        let Some(&Stored { batch, .. }) = self.stored() else { return self.clone() };
        let member = select((batch ^ 1).below(1usize), 0, member.index());
        let exists = member.below(batch);
        here(|tracer| {
            if tracer.checks_bounds() {
                tracer.require_within(exists.id(), &[Bound::new(member, 1, batch)]);
            }
        });
        let extent = self.extent.map(|size| select(exists, size, 0));
        Self { extent, ..self.unchecked_member(member.min(batch)) }
    }

    /// The block from this row and column on. In memory, both must be multiples of 16, as a schedule's are.
    #[must_use]
    #[track_caller]
    pub fn at(&self, row: impl Index, col: impl Index) -> Self {
        let unit = if self.stored().is_some() { CORNER_UNIT } else { 1 };
        let corner = [row.index(), col.index()];
        let is_aligned = ((corner[0] | corner[1]) % unit).below(1usize);
        here(|tracer| {
            if tracer.checks_bounds() {
                tracer.require(is_aligned.id(), "a block in memory must start at multiples of 16");
            }
        });
        let step = |axis: usize| corner[axis].min(self.extent[axis] + (unit - 1)) / unit * unit;
        self.unchecked_at([0, 1].map(step))
    }

    /// For a member that there is, or any of a batch of one.
    pub(super) fn unchecked_member(&self, member: Val<usize>) -> Self {
        let mut source = self.clone();
        if let Supply::Memory(stored) = &mut source.supply {
            stored.member = member;
        }
        source
    }

    /// For a corner that keeps the lines as aligned as they are, and is within some tiles of the edge.
    pub(super) fn unchecked_at(&self, corner: [Val<usize>; 2]) -> Self {
        Self {
            corner: [0, 1].map(|axis| self.corner[axis] + corner[axis]),
            extent: [0, 1].map(|axis| self.extent[axis].saturating_sub(corner[axis])),
            ..self.clone()
        }
    }

    /// Its first columns, of which it has at least `depth`.
    pub(super) fn cut(&self, depth: Val<usize>) -> Self {
        Self { extent: [self.extent[0], depth], ..self.clone() }
    }

    pub(super) fn stored(&self) -> Option<&Stored<T>> {
        if let Supply::Memory(stored) = &self.supply { Some(stored) } else { None }
    }

    pub(super) fn form(&self) -> Form {
        self.stored().map_or(Form::computed::<T>(), |stored| stored.form)
    }

    /// The tile, if that is all that it is.
    pub(super) fn whole_tile(&self) -> Option<&Tile<T>> {
        let is_whole = !self.is_turned && self.corner.iter().all(|at| at.constant() == Some(0));
        match &self.supply {
            Supply::Tile(tile) if is_whole => Some(tile),
            _ => None,
        }
    }

    pub(super) fn tile(&self) -> Option<&Tile<T>> {
        if let Supply::Tile(tile) = &self.supply { Some(tile) } else { None }
    }

    /// The same elements from a closure, if they are a tile's.
    ///
    /// # Safety
    ///
    /// As for [`Tile::to_shared`].
    pub(super) unsafe fn shared(&self, side: usize) -> Self {
        let Some(tile) = self.tile() else { return self.clone() };
        // SAFETY: passed on to the caller.
        let (array, pitch) = unsafe { tile.to_shared(side) };
        let element =
            move |[row, col]: [Val<usize>; 2]| array.load_or_zero(row * pitch + col, true);
        Self { supply: Supply::Closure(Arc::new(element)), ..self.clone() }
    }

    /// Where its first element lies in memory, and the steps from there, of which one is known to be 1.
    pub(super) fn start(&self, stored: &Stored<T>) -> (Val<usize>, [Val<usize>; 2]) {
        let mut strides = stored.strides;
        strides[usize::from(stored.form.along_depth)] = 1.into();
        let within = self.corner[0] * strides[0] + self.corner[1] * strides[1];
        (stored.member * stored.batch_stride + within, strides)
    }

    /// Any element of a source that is neither empty nor a tile.
    pub(super) fn element(&self, position: [Val<usize>; 2]) -> Val<T> {
        let inside = position[0].below(self.extent[0]) & position[1].below(self.extent[1]);
        match &self.supply {
            Supply::Memory(stored) => {
                let (start, strides) = self.start(stored);
                let index = start + position[0] * strides[0] + position[1] * strides[1];
                stored.elements.load_or_zero(index, inside)
            }
            Supply::Closure(element) => {
                let nearest = |axis: usize| position[axis].min(self.extent[axis] - 1);
                let [row, col] = [0, 1].map(|axis| self.corner[axis] + nearest(axis));
                let value = element(if self.is_turned { [col, row] } else { [row, col] });
                select(inside, value, Val::zero())
            }
            Supply::Tile(_) => unreachable!("a main loop has put its tiles in shared memory"),
        }
    }
}

impl<T: MatmulScalar> From<&Tile<T>> for Source<'_, T> {
    fn from(tile: &Tile<T>) -> Self {
        Self::whole(Supply::Tile(tile.clone()), tile.shape().map(Val::from))
    }
}

impl<'a, T: MatmulScalar> From<&Source<'a, T>> for Source<'a, T> {
    fn from(source: &Self) -> Self {
        source.clone()
    }
}

/// Run-time control flow cannot make it another source.
impl<T: MatmulScalar> State for Source<'_, T> {
    fn save(&self, snapshot: &mut Snapshot) {
        let mut values = [self.corner, self.extent].concat();
        match &self.supply {
            Supply::Memory(stored) => {
                stored.elements.save(snapshot);
                values.push(stored.member);
            }
            Supply::Closure(element) => snapshot.constant(Arc::as_ptr(element).addr()),
            Supply::Tile(tile) => snapshot.constant(Snapshot::of(tile).ids),
        }
        snapshot.constant((self.is_turned, Snapshot::of(&values).ids));
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
