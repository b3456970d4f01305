//! Small matrices that a sub-group holds and multiplies on the device's matrix units.

use std::marker::PhantomData;

use super::memory::Place;
use super::state::Snapshot;
use super::trace::{Bound, Id, here, with};
use super::{Index, Number, Scalar, Shared, State, Val, Value};
use super::{local_size, scratch, select, sub_group, target};
use crate::ir::{self, Compare, FragmentImage, FragmentType, MatrixOp, Role, Statement};
use crate::{MatrixInput, MatrixShape, ScalarType};

/// One matrix of `accumulator += left * right`, spread over a sub-group in a way that is not told.
///
/// Its shape is one of `target().matrix_shapes`. The whole sub-group does each operation together,
/// with the same arguments.
///
/// In a shared array, element `(r, c)` is at `index + r * strides[0] + c * strides[1]`. One stride
/// must be 1, and the other and `index` multiples of 16 bytes.
pub struct Fragment<T: Scalar> {
    id: ir::Fragment,
    ty: FragmentType,
    marker: PhantomData<T>,
}

fn emit(op: MatrixOp) {
    with(|tracer| tracer.emit(Statement::Matrix(op)));
}

impl<T: Scalar> Fragment<T> {
    #[track_caller]
    pub(crate) fn declare(shape: MatrixShape, role: Role) -> Self {
        let (ty, size) = (FragmentType { shape, role }, sub_group::size());
        let id = here(|tracer| {
            let info = &tracer.target.info;
            if !info.matrix_shapes.contains(&shape) {
                tracer.fail(tracer.target.unsupported(&format!("the matrix shape {shape:?}")));
            } else if size != info.sub_group_size() {
                tracer.refuse(
                    "fragments need a work-group size that is a multiple of the sub-group size",
                );
            } else if ty.scalar() != tracer.resolve(T::LEAF) {
                tracer.refuse(format!("this fragment's elements are {}", ty.scalar()));
            }
            tracer.kernel.fragments.push(ty);
            ir::Fragment(tracer.kernel.fragments.len() as u32 - 1)
        });
        Self { id, ty, marker: PhantomData }
    }

    /// An `m` x `n` accumulator of zeros.
    #[track_caller]
    pub fn accumulator(shape: MatrixShape) -> Self {
        let fragment = Self::declare(shape, Role::Accumulator);
        emit(MatrixOp::Zero(fragment.id));
        fragment
    }

    /// Loads an `m` x `k` left operand.
    #[track_caller]
    pub fn left(
        shape: MatrixShape,
        from: &Shared<T>,
        index: impl Index,
        strides: [usize; 2],
    ) -> Self {
        Self::operand(shape, Role::Left, from, index.index(), strides)
    }

    /// Loads a `k` x `n` right operand.
    #[track_caller]
    pub fn right(
        shape: MatrixShape,
        from: &Shared<T>,
        index: impl Index,
        strides: [usize; 2],
    ) -> Self {
        Self::operand(shape, Role::Right, from, index.index(), strides)
    }

    #[track_caller]
    fn operand(
        shape: MatrixShape,
        role: Role,
        from: &Shared<T>,
        index: Val<usize>,
        strides: [usize; 2],
    ) -> Self {
        let mut fragment = Self::declare(shape, role);
        fragment.load_part(from, index, strides, 0);
        fragment
    }

    /// Loads it from primitive `part` of each element, such as the imaginary one.
    #[track_caller]
    pub(crate) fn load_part<E: Value>(
        &mut self,
        from: &Shared<E>,
        index: Val<usize>,
        strides: [usize; 2],
        part: usize,
    ) {
        emit(MatrixOp::Load(self.id, self.image(from, index, strides, part)));
    }

    /// Minus an `F64` or `Tf32` operand.
    pub(crate) fn negated(&self) -> Self {
        let negated = Self::declare(self.ty.shape, self.ty.role);
        emit(MatrixOp::Negate { to: negated.id, from: self.id });
        negated
    }

    /// Adds `left * right` to this accumulator.
    #[track_caller]
    pub fn add_product<I: Scalar>(&mut self, left: &Fragment<I>, right: &Fragment<I>) {
        let wanted = [Role::Accumulator, Role::Left, Role::Right]
            .map(|role| FragmentType { role, ..self.ty });
        here(|tracer| {
            if [self.ty, left.ty, right.ty] != wanted {
                tracer.refuse(
                    "a product takes an accumulator, a left and a right fragment of one shape",
                );
            }
            let (accumulator, left, right, site) = (self.id, left.id, right.id, tracer.site);
            tracer.emit(Statement::Matrix(MatrixOp::MultiplyAdd {
                accumulator,
                left,
                right,
                site,
            }));
        });
    }

    /// Replaces each entry of this accumulator by what `change` makes of it and of its row and column.
    ///
    /// On wgpu the entries pass through shared memory, of which it takes a fragment for each sub-group.
    #[track_caller]
    pub fn map(&mut self, change: impl Fn(Val<T>, Val<usize>, Val<usize>) -> Val<T>) {
        if self.ty.role != Role::Accumulator {
            return here(|tracer| tracer.refuse("only an accumulator can be mapped"));
        }
        let (len, lanes) = (self.ty.shape.m * self.ty.shape.n, sub_group::size());
        if !(target().shows_fragment_entries && len.is_multiple_of(lanes)) {
            return self.map_in_memory(change);
        }
        for number in 0..(len / lanes) as u32 {
            let [entry, row, col] = here(|tracer| {
                let types = [self.ty.scalar(), ScalarType::U32, ScalarType::U32];
                let results = types.map(|ty| tracer.fresh(ty));
                let op = MatrixOp::Entry { results, of: self.id, number, site: tracer.site };
                tracer.emit(Statement::Matrix(op));
                results.map(|result| tracer.id(result))
            });
            let [row, col] = [row, col].map(|id| Val::<u32>::of(id).cast());
            let value = change(Val::of(entry), row, col).in_ir();
            emit(MatrixOp::SetEntry { of: self.id, number, value });
        }
    }

    #[track_caller]
    fn map_in_memory(&mut self, change: impl Fn(Val<T>, Val<usize>, Val<usize>) -> Val<T>) {
        let (MatrixShape { m, n, .. }, lanes) = (self.ty.shape, sub_group::size());
        // SAFETY: the store below writes all that the sub-group reads.
        let mut room =
            unsafe { scratch::array(("fragments", m * n), local_size() / lanes * m * n) };
        let start = sub_group::id() * (m * n);
        self.store(&mut room, start, [n, 1]);
        sub_group::barrier();
        for first in (0..m * n).step_by(lanes) {
            let (at, is_own) =
                ((sub_group::lane() + first) % (m * n), sub_group::lane().below(m * n));
            let changed = change(room.load_or_zero(start + at, is_own), at / n, at % n);
            room.store_if(start + at, changed, is_own);
        }
        sub_group::barrier();
        self.load_part(&room, start, [n, 1], 0);
        sub_group::barrier();
    }

    /// Stores this accumulator. A barrier must come before any work-item reads it.
    #[track_caller]
    pub fn store(&self, to: &mut Shared<T>, index: impl Index, strides: [usize; 2]) {
        self.store_part(to, index.index(), strides, 0);
    }

    #[track_caller]
    pub(crate) fn store_part<E: Value>(
        &self,
        to: &mut Shared<E>,
        index: Val<usize>,
        strides: [usize; 2],
        part: usize,
    ) {
        if self.ty.role != Role::Accumulator {
            here(|tracer| tracer.refuse("only an accumulator can be stored"));
        }
        emit(MatrixOp::Store(self.id, self.image(to, index, strides, part)));
    }

    /// The fragment's place in an array. If a checked one is out of bounds, it is the array's start.
    #[track_caller]
    fn image<E: Value>(
        &self,
        array: &Shared<E>,
        index: Val<usize>,
        strides: [usize; 2],
        part: usize,
    ) -> FragmentImage {
        let free =
            matches!(self.ty.shape.input, MatrixInput::Tf32 | MatrixInput::Exact(ScalarType::F64));
        let unit = if free { 1 } else { 16 / size_of::<T>() };
        let [rows, cols] = self.ty.extent();
        let last = (rows - 1)
            .saturating_mul(strides[0])
            .saturating_add((cols - 1).saturating_mul(strides[1]));
        let regular = matches!(strides, [1, other] | [other, 1] if other.is_multiple_of(unit));
        let len = array.len().id();
        let checked = here(|tracer| {
            if !(free || regular) {
                tracer.refuse("a fragment's strides must be 1 and a multiple of 16 bytes");
            } else if tracer.constant(len) <= Some(last as u64) {
                tracer.refuse("the shared array is smaller than the fragment");
            }
            tracer.checks_bounds()
        });
        let mut index = index;
        if checked {
            let inside = index.compare(Compare::Lt, array.len().saturating_sub(last));
            let aligned = array.is_aligned(index, unit);
            with(|tracer| {
                tracer.require_within(inside.id(), &[Bound::new(index, last + 1, array.len())]);
                tracer.require(aligned.id(), "a fragment does not start at a multiple of 16 bytes");
            });
            index = select(inside & aligned, index, 0);
        }
        let guard = Val::from(true).id();
        with(|tracer| {
            let place =
                Place { storage: &array.storage, element: index.id(), guard, site: tracer.site };
            let strides = strides.map(|stride| (stride * (size_of::<E>() / size_of::<T>())) as u32);
            FragmentImage { start: place.address(tracer, part), strides }
        })
    }
}

impl<T: Scalar + Number> Fragment<T> {
    /// Multiplies row `r` of this accumulator by `factors[index + r]`.
    #[track_caller]
    pub fn scale_rows(&mut self, factors: &Shared<T>, index: impl Index) {
        let first = index.index();
        self.map(|entry, row, _| entry * factors.load_or_zero(first + row, true));
    }
}

impl<T: Scalar> State for Fragment<T> {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.constant(self.id);
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
