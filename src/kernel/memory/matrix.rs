//! Matrix views as kernel arguments.

use super::{Global, Index, Place};
use crate::ir::{Address, Memory};
use crate::kernel::argument::{Binder, trace_elements};
use crate::kernel::state::Snapshot;
use crate::kernel::trace::{Bound, Id, here, with};
use crate::kernel::{Argument, State, Val, Value, select};
use crate::{Matrix, MatrixMut};

/// A [`Matrix`] or a [`MatrixMut`] as a kernel sees it, indexed by `a[(row, col)]`.
///
/// Its layout, its transposition and its conjugation are run-time values, so one compiled kernel
/// serves them all.
pub struct GlobalMatrix<T: Value> {
    /// The span of the whole batch.
    pub(crate) storage: Global<T>,
    /// Where the selected member starts in it.
    pub(crate) start: Val<usize>,
    extent: [Val<usize>; 2],
    strides: [Val<usize>; 2],
    batch: Val<usize>,
    batch_stride: Val<usize>,
    pub(crate) conjugated: Val<bool>,
}

impl<T: Value> GlobalMatrix<T> {
    /// The number of rows.
    pub fn rows(&self) -> Val<usize> {
        self.extent[0]
    }

    /// The number of columns.
    pub fn cols(&self) -> Val<usize> {
        self.extent[1]
    }

    /// The number of matrices in the batch.
    pub fn batch(&self) -> Val<usize> {
        self.batch
    }

    /// The steps to the next row and to the next column, in elements.
    pub fn strides(&self) -> [Val<usize>; 2] {
        self.strides
    }

    /// Matrix `member` of the batch. Indexing the batch itself reaches matrix 0.
    ///
    /// It can be written if the batch can: `let mut a = a.member(group_id());`.
    #[track_caller]
    pub fn member(&self, member: impl Index) -> Self {
        let member = member.index();
        let inside = member.below(self.batch);
        let checked = here(|tracer| {
            if tracer.checks_bounds() {
                tracer.require_within(inside.id(), &[Bound::new(member, 1, self.batch)]);
            }
            tracer.checks_bounds()
        });
        // A member that does not exist has no rows, so nothing of it is touched.
        let rows = if checked { select(inside, self.rows(), 0) } else { self.rows() };
        Self { extent: [rows, self.cols()], ..self.unchecked_member(member) }
    }

    pub(crate) fn unchecked_member(&self, member: Val<usize>) -> Self {
        Self { start: member * self.batch_stride, ..self.selected() }
    }

    /// The same member, with the compiler told that its columns are contiguous.
    ///
    /// # Safety
    ///
    /// They must be.
    pub(crate) unsafe fn by_columns(&self) -> Self {
        Self { strides: [1.into(), self.strides[1]], ..self.selected() }
    }

    /// Another handle to the same member.
    pub(crate) fn selected(&self) -> Self {
        let storage =
            Global::over(self.storage.storage.clone(), self.storage.offset, self.storage.len());
        Self { storage, ..*self }
    }

    /// Refuses the kernel at the caller's line, unless it may write this matrix.
    #[track_caller]
    pub(crate) fn require_writable(&self) {
        let first = self.storage.address(Val::zero());
        here(|tracer| tracer.require_writable(Address { site: tracer.site, ..first }));
    }

    /// The element where `condition` holds, and zero elsewhere, with no branch.
    #[track_caller]
    pub fn load_or_zero(
        &self,
        row: impl Index,
        col: impl Index,
        condition: impl Into<Val<bool>>,
    ) -> Val<T> {
        self.place(row.index(), col.index(), condition.into())
            .load_one::<T>()
            .conjugated_if(self.conjugated)
    }

    /// Stores an element where `condition` holds, with no branch.
    #[track_caller]
    pub fn store_if(
        &mut self,
        row: impl Index,
        col: impl Index,
        value: impl Into<Val<T>>,
        condition: impl Into<Val<bool>>,
    ) {
        self.place(row.index(), col.index(), condition.into()).store_all(&[value.into()]);
    }

    /// Where an element is in [`Self::elements`].
    pub fn position(&self, row: impl Index, col: impl Index) -> Val<usize> {
        self.start + row.index() * self.strides[0] + col.index() * self.strides[1]
    }

    /// The memory from the first element to the last, padding included, and never conjugated.
    pub fn elements(&self) -> &Global<T> {
        for memory in self.storage.storage.memories() {
            if let Memory::Buffer(buffer) = memory {
                with(|tracer| tracer.reaches_padding.insert(buffer as usize));
            }
        }
        &self.storage
    }

    /// The same memory, for writing.
    ///
    /// # Safety
    ///
    /// Only the matrix's own elements may be touched: what lies between them may be another view's.
    pub unsafe fn elements_mut(&mut self) -> &mut Global<T> {
        &mut self.storage
    }

    #[track_caller]
    pub(crate) fn place(&self, row: Val<usize>, col: Val<usize>, wanted: Val<bool>) -> Place<'_> {
        let axes = [(row, self.rows()), (col, self.cols()), (Val::zero(), self.batch)];
        let [has_row, has_col, has_member] = axes.map(|(index, len)| index.below(len));
        let bounds = axes.map(|(index, len)| Bound::new(index, 1, len));
        self.storage.place_within(
            self.position(row, col),
            wanted,
            has_row & has_col & has_member,
            &bounds,
        )
    }

    pub(crate) fn traced(writable: bool, conjugable: bool) -> Self {
        let storage = trace_elements(writable);
        let [rows, cols, row_step, col_step, batch, batch_stride] = *[0usize; 6].trace(false);
        let conjugated =
            if conjugable && T::CONJUGATES { false.trace(false) } else { false.into() };
        let (extent, strides) = ([rows, cols], [row_step, col_step]);
        Self { storage, start: Val::zero(), extent, strides, batch, batch_stride, conjugated }
    }
}

impl<'a> Binder<'a> {
    /// Adds what [`GlobalMatrix::traced`] declares, but for a conjugation.
    pub(crate) fn matrix<T: Value>(&mut self, matrix: Matrix<'a, T>, writable: bool) {
        self.elements(matrix, writable);
        let [row_step, col_step] = matrix.strides();
        self.value([
            matrix.rows(),
            matrix.cols(),
            row_step,
            col_step,
            matrix.batch(),
            matrix.batch_stride(),
        ]);
    }
}

impl<T: Value> Argument for Matrix<'_, T> {
    type Traced = GlobalMatrix<T>;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        binder.matrix(*self, false);
        if T::CONJUGATES {
            binder.value(self.is_conjugated());
        }
    }

    fn trace(&self, _: bool) -> GlobalMatrix<T> {
        GlobalMatrix::traced(false, true)
    }
}

impl<T: Value> Argument for MatrixMut<'_, T> {
    type Traced = GlobalMatrix<T>;

    fn bind<'a>(&'a self, writable: bool, binder: &mut Binder<'a>) {
        binder.matrix(self.as_matrix(), writable);
    }

    fn trace(&self, writable: bool) -> GlobalMatrix<T> {
        GlobalMatrix::traced(writable, false)
    }
}

impl<T: Value> State for GlobalMatrix<T> {
    fn save(&self, snapshot: &mut Snapshot) {
        self.storage.save(snapshot);
        snapshot.constant(self.start.id().unchecked());
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
