//! A matrix that a work-group holds in its registers.

use std::sync::Arc;

use super::access::{Access, Filled};
use super::distribution::Distribution;
use super::{Column, MainLoop, MatmulScalar, vector_len};
use crate::Triangle;
use crate::kernel::rewrite::{Call, abandon};
use crate::kernel::trace::{here, with};
use crate::kernel::{Index, scratch};
use crate::prelude::*;

/// A matrix of a [`MainLoop`]'s [shape](MainLoop::tile_shape), spread over the work-group in a way that
/// is not told.
///
/// The whole work-group does each operation together.
#[derive(Clone, State)]
pub struct Tile<T: Number> {
    pub(super) distribution: Const<Arc<Distribution>>,
    /// The work-item's entries, run by run.
    pub(super) entries: Vec<Val<T>>,
}

/// Refuses a kernel that combines the tiles of main loops that spread them differently.
#[track_caller]
pub(super) fn require_alike(a: &Distribution, b: &Distribution) {
    if a != b {
        here(|tracer| tracer.refuse("tiles of different main loops cannot be combined"));
        abandon()
    }
}

/// Where a tile lies in `matrix`. A corner past the edge is as good as one at it, and keeps indices small.
pub(super) fn clamped<T: Value>(
    matrix: &GlobalMatrix<T>,
    row: impl Index,
    col: impl Index,
) -> [Val<usize>; 2] {
    let row = select(matrix.batch().below(1usize), matrix.rows(), row.index().min(matrix.rows()));
    [row, col.index().min(matrix.cols())]
}

impl<T: Number> Tile<T> {
    /// A tile with `value` in every entry.
    #[track_caller]
    pub fn filled<I: MatmulScalar>(main_loop: &MainLoop<I>, value: impl Into<Val<T>>) -> Self {
        let distribution = main_loop.distribution();
        Self { entries: vec![value.into(); distribution.len()], distribution: Const(distribution) }
    }

    /// A tile of zeros.
    #[track_caller]
    pub fn zeros<I: MatmulScalar>(main_loop: &MainLoop<I>) -> Self {
        Self::filled(main_loop, Val::zero())
    }

    /// The part of `matrix` that starts at this row and column, with zeros past its edges.
    #[track_caller]
    pub fn load<I: MatmulScalar>(
        main_loop: &MainLoop<I>,
        matrix: &GlobalMatrix<T>,
        row: impl Index,
        col: impl Index,
    ) -> Self {
        let (distribution, corner) = (main_loop.distribution(), clamped(matrix, row, col));
        let access = Access::to_any(matrix, vector_len::<T>(), None, corner, distribution.shape);
        let stored = access.load(&distribution.starts(corner), distribution.run_len);
        let entries = stored.into_iter().map(|entry| entry.conjugated_if(matrix.conjugated));
        Self { entries: entries.collect(), distribution: Const(distribution) }
    }

    /// Stores it in `matrix` from this row and column on, as far as the matrix reaches.
    #[track_caller]
    pub fn store(&self, matrix: &mut GlobalMatrix<T>, row: impl Index, col: impl Index) {
        self.store_part(matrix, clamped(matrix, row, col), None);
    }

    /// As [`Self::store`], but only in one triangle of `matrix`, its diagonal included.
    #[track_caller]
    pub fn store_triangle(
        &self,
        matrix: &mut GlobalMatrix<T>,
        row: impl Index,
        col: impl Index,
        triangle: Triangle,
    ) {
        self.store_part(matrix, clamped(matrix, row, col), Some(triangle));
    }

    #[track_caller]
    fn store_part(
        &self,
        matrix: &GlobalMatrix<T>,
        corner: [Val<usize>; 2],
        part: Option<Triangle>,
    ) {
        matrix.require_writable();
        let mut access = Access::to_any(matrix, vector_len::<T>(), part, corner, self.shape());
        access.store(&self.runs(corner));
    }

    /// What `change` makes of each entry, and of its row and column within the tile.
    pub fn map<U: Number>(
        &self,
        change: impl Fn(Val<T>, Val<usize>, Val<usize>) -> Val<U>,
    ) -> Tile<U> {
        let of_run = |([row, col], entries): Filled<T>| {
            let placed = entries.into_iter().enumerate();
            placed.map(|(skip, entry)| change(entry, row, col + skip)).collect::<Vec<_>>()
        };
        self.with(self.runs([Val::zero(); 2]).into_iter().flat_map(of_run).collect())
    }

    /// What `combine` makes of the entries at each position of two tiles.
    #[track_caller]
    pub fn zip<U: Number, V: Number>(
        &self,
        other: &Tile<U>,
        combine: impl Fn(Val<T>, Val<U>) -> Val<V>,
    ) -> Tile<V> {
        require_alike(&self.distribution, &other.distribution);
        self.with(self.entries.iter().zip(&other.entries).map(|(&a, &b)| combine(a, b)).collect())
    }

    /// Converts each entry, as [`Val::convert`] does.
    pub fn convert<U: Number>(&self) -> Tile<U> {
        self.with(self.entries.iter().map(|entry| entry.convert()).collect())
    }

    /// Combines the entries of each row by an associative and commutative operation.
    #[track_caller]
    pub fn reduce_rows(&self, combine: impl Fn(Val<T>, Val<T>) -> Val<T> + Sync) -> Column<T> {
        here(|tracer| tracer.require_together("reduction of a tile", &[]));
        let mut parts = vec![None; self.distribution.rows().len()];
        for (row, &entry) in self.distribution.row_of_each().into_iter().zip(&self.entries) {
            parts[row] = Some(parts[row].map_or(entry, |so_far| combine(so_far, entry)));
        }
        Column::of_parts(&self.distribution, parts.into_iter().flatten().collect(), &combine)
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        self.distribution.shape
    }

    pub(super) fn with<U: Number>(&self, entries: Vec<Val<U>>) -> Tile<U> {
        Tile { distribution: self.distribution.clone(), entries }
    }

    /// The work-item's runs, if the tile starts at `corner`.
    pub(super) fn runs(&self, corner: [Val<usize>; 2]) -> Vec<Filled<T>> {
        let entries = self.entries.chunks(self.distribution.run_len).map(<[_]>::to_vec);
        self.distribution.starts(corner).into_iter().zip(entries).collect()
    }

    /// Adds the work-item's entries of another tile. To a tile of constant zeros, that takes no work.
    pub(super) fn add(&mut self, terms: Vec<Val<T>>) {
        let is_zero = |entry: Val<T>| {
            entry.ids().into_iter().all(|id| with(|tracer| tracer.constant(id)) == Some(0))
        };
        for (entry, term) in self.entries.iter_mut().zip(terms) {
            *entry = if is_zero(*entry) { term } else { *entry + term };
        }
    }

    /// Writes it to the shared array for one side of a product, and gives that with the step between rows.
    ///
    /// # Safety
    ///
    /// The scratch arrays must have been claimed, and a barrier must come before the array is read.
    pub(super) unsafe fn to_shared(&self, side: usize) -> (Shared<T>, usize) {
        let _unchecked = Call::enter(false);
        // SAFETY: the runs cover the tile.
        let (mut array, pitch) = unsafe { shared_copy::<T>(self.shape(), side) };
        for ([row, col], entries) in self.runs([Val::zero(); 2]) {
            for (skip, values) in
                (0..).step_by(vector_len::<T>()).zip(entries.chunks(vector_len::<T>()))
            {
                // SAFETY: the pitch is whole vectors, and a run starts at a multiple of its length.
                unsafe { array.store_aligned(row * pitch + col + skip, values, true) };
            }
        }
        (array, pitch)
    }
}

/// The array that holds a tile while it is one side of a product, and the step between its rows.
///
/// # Safety
///
/// It must be written before it is read.
pub(super) unsafe fn shared_copy<T: Number>(
    [rows, cols]: [usize; 2],
    side: usize,
) -> (Shared<T>, usize) {
    let pitch = cols + vector_len::<T>();
    // SAFETY: passed on to the caller.
    (unsafe { scratch::array(("tile", side), rows * pitch) }, pitch)
}
