//! The whole vectors. Each level multiplies the blocks on their diagonal by its rotations, from one matrix into
//! another, and the two then change places.

use super::block::{Block, Level};
use super::ends::Sides;
use super::rotation::{Rotation, entries};
use crate::collective::room_for_updates;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::{Blocking, blocks};
use crate::linalg::elementwise::each_entry;
use crate::linalg::gemm::update;
use crate::linalg::scratch::Scratch;
use crate::linalg::vector::Arithmetic;
use crate::prelude::*;
use crate::{DeviceInfo, Requirement, Result, Workspace};

/// The columns of a rotation that a work-item takes.
const STRIP: usize = 8;

/// For each index, the norms of its columns and its rank; and for each member, its status.
type Columns<'a, R> = (View<'a, [R; 2]>, View<'a, u32>, View<'a, i32>);

/// The vectors of one side.
struct Basis<'a, T: BlasScalar> {
    current: MatrixMut<'a, T::Real>,
    next: MatrixMut<'a, T::Real>,
    /// A result that is not one of those two, since it is complex.
    complex: Option<MatrixMut<'a, T>>,
}

pub(super) struct Bases<'a, T: BlasScalar> {
    /// The left and the right.
    sides: [Option<Basis<'a, T>>; 2],
    rotation: Option<MatrixMut<'a, T::Real>>,
}

impl<'a, T: BlasScalar> Bases<'a, T> {
    pub fn requirement(info: &DeviceInfo, [order, batch]: [usize; 2], sides: usize) -> Requirement {
        if sides == 0 {
            return Requirement::default();
        }
        let count = 1 + sides * if T::IS_COMPLEX { 2 } else { 1 };
        let matrices =
            (0..count).map(|_| Scratch::new(order, order, batch).requirement::<T::Real>());
        let products = room_for_updates::<T::Real>(info, [order; 3], batch);
        matrices.fold(Requirement::default(), Requirement::and).and(products)
    }

    /// After so many `levels`, the vectors are in the square `results`.
    pub fn new(
        results: [Option<MatrixMut<'a, T>>; 2],
        levels: u32,
        workspace: &mut Workspace<'a>,
    ) -> Result<Self> {
        let square = results
            .iter()
            .flatten()
            .map(|it| Scratch::new(it.rows(), it.rows(), it.batch()))
            .next();
        // SAFETY: a level reads only the blocks that it, or the one before it, has written.
        let mut take = |square: Scratch| unsafe { square.take(workspace) };
        let rotation = square.map(&mut take).transpose()?;
        let [left, right] = results.map(|result| {
            let Some((result, square)) = result.zip(square) else { return Result::Ok(None) };
            let (last, complex) = match result.into_type() {
                Ok(real) => (real, None),
                Err(complex) => (take(square)?, Some(complex)),
            };
            let other = take(square)?;
            let (current, next) =
                if levels.is_multiple_of(2) { (last, other) } else { (other, last) };
            Ok(Some(Basis { current, next, complex }))
        });
        Ok(Self { sides: [left?, right?], rotation })
    }

    pub fn is_empty(&self) -> bool {
        self.rotation.is_none()
    }

    pub fn current(&mut self) -> Sides<'_, T::Real> {
        self.sides.each_mut().map(|side| side.as_mut().map(|it| it.current.reborrow())).into()
    }

    pub fn rotate(
        &mut self,
        queue: &Queue,
        level: &Level,
        parts: &Rotation<'_, T::Real>,
        columns: Columns<'_, T::Real>,
        workspace: &mut Workspace<'_>,
    ) -> Result<()> {
        for (basis, is_left) in self.sides.iter_mut().zip([true, false]) {
            let Some((basis, rotation)) = basis.as_mut().zip(self.rotation.as_mut()) else {
                continue;
            };
            let (vectors, next) = (basis.current.as_matrix(), &mut basis.next);
            if level.size <= Blocking::of::<T>(queue.device().info()).small_merge.min(level.items) {
                let range = level.strips(STRIP);
                rotate_small_blocks(queue, range, level, parts, &columns, is_left, &vectors, next)?;
            } else {
                write_rotation(
                    queue,
                    level.strips(STRIP),
                    level,
                    parts,
                    &columns,
                    is_left,
                    rotation,
                )?;
                multiply_blocks(
                    queue,
                    level,
                    [vectors, rotation.as_matrix()],
                    next.reborrow(),
                    workspace,
                )?;
            }
            std::mem::swap(&mut basis.current, &mut basis.next);
        }
        Ok(())
    }

    pub fn finish(self, queue: &Queue) -> Result<()> {
        for Basis { current, complex, .. } in self.sides.into_iter().flatten() {
            if let Some(mut complex) = complex {
                widen(queue, each_entry(current.as_matrix()), &current.as_matrix(), &mut complex)?;
            }
        }
        Ok(())
    }
}

/// A GEMM for each half of each block.
fn multiply_blocks<R: Arithmetic>(
    queue: &Queue,
    level: &Level,
    [vectors, rotation]: [Matrix<'_, R>; 2],
    mut merged: MatrixMut<'_, R>,
    workspace: &mut Workspace<'_>,
) -> Result<()> {
    for half in blocks(level.order, level.size / 2) {
        let start = half.start / level.size * level.size;
        let block = start..level.order.min(start + level.size);
        let factors = [
            vectors.block(half.clone(), half.clone())?,
            rotation.block(half.clone(), block.clone())?,
        ];
        let rows = merged.reborrow().block(half, block)?;
        update(queue, [R::ONE, R::default()], factors, (rows, None), workspace)?;
    }
    Ok(())
}

/// A work-item's row of a block's rotation, in a strip of its columns.
struct Strip<R: Float> {
    block: Block,
    /// Its row in its member, and whether that exists.
    row: Val<usize>,
    exists: Val<bool>,
    entries: [Val<R>; STRIP],
    /// The column of the member that each goes to, and whether it exists.
    cols: [(Val<usize>, Val<bool>); STRIP],
}

impl<R: Float> Strip<R> {
    /// The last level also puts the columns in order, and spoils those of a member that has failed.
    #[device]
    fn new(
        level: &Traced<Level>,
        parts: &Traced<Rotation<'_, R>>,
        columns: &Traced<Columns<'_, R>>,
        is_left: Val<bool>,
    ) -> Self {
        let ([slot, strip], (norms, ranks, info)) = (global_ids(), columns);
        let (member, row) = (slot / level.padded, slot % level.padded);
        let (exists, is_last) =
            ((member < level.batch) & (row < level.order), level.size >= level.order);
        let index = select::<usize>(exists, member * level.order + row, 0).small();
        let block = Block::of(level, index);
        let has_failed = info.load_or_zero(block.member, is_last) != 0;

        let wanted = |i: usize| (block.start + strip * STRIP + i).small();
        let entry = |i: usize| {
            let col = wanted(i).min(block.end - 1);
            let ([left, right], norms) =
                (entries(parts, (*level.problem, &block), [index, col]), norms[col]);
            let entry =
                select::<R>(is_left, left, right) / select::<R>(is_left, norms[0], norms[1]);
            select(has_failed, R::lit(f64::NAN), entry)
        };
        let place = |i: usize| {
            let exists = exists & (wanted(i) < block.end);
            let rank = ranks.load_or_zero(wanted(i), exists & is_last) as usize;
            (select::<usize>(is_last, rank, wanted(i) - block.base).small(), exists)
        };
        Self {
            block,
            row,
            exists,
            entries: std::array::from_fn(entry),
            cols: std::array::from_fn(place),
        }
    }

    fn store(&self, to: &mut GlobalMatrix<R>, values: [Val<R>; STRIP]) {
        let mut to = to.member(self.block.member);
        for ((col, exists), value) in self.cols.into_iter().zip(values) {
            to.store_if(self.row, col, value, exists);
        }
    }
}

#[kernel]
fn write_rotation<R: Float>(
    level: &Traced<Level>,
    parts: &Traced<Rotation<'_, R>>,
    columns: &Traced<Columns<'_, R>>,
    is_left: Val<bool>,
    rotation: &mut GlobalMatrix<R>,
) {
    let strip = Strip::new(level, parts, columns, is_left);
    strip.store(rotation, strip.entries);
}

/// For blocks that are no larger than a work-group, whose rotations need never leave it.
#[kernel]
fn rotate_small_blocks<R: Float>(
    level: &Traced<Level>,
    parts: &Traced<Rotation<'_, R>>,
    columns: &Traced<Columns<'_, R>>,
    is_left: Val<bool>,
    vectors: &GlobalMatrix<R>,
    merged: &mut GlobalMatrix<R>,
) {
    let strip = Strip::new(level, parts, columns, is_left);
    // SAFETY: all of it is written before the barrier.
    let mut rotation = unsafe { Shared::<R>::uninit(local_size() * STRIP) };
    rotation.store_vector(local_id() * STRIP, strip.entries);
    barrier();

    let (Block { member, base, start, middle, end }, row) = (strip.block, strip.row);
    let (first, end) = if base + row < middle { (start, middle) } else { (middle, end) };
    let (vectors, mut sums) = (vectors.member(member), [R::lit(0.0); STRIP]);
    for other in (first - base).small()..select::<usize>(strip.exists, end - base, 0).small() {
        let terms = rotation.load_vector::<STRIP>((local_id() + other - row).small() * STRIP);
        let entry = vectors[(row, other)];
        sums = std::array::from_fn(|i| entry.mul_add(terms[i], sums[i]));
    }
    strip.store(merged, sums);
}

#[kernel]
fn widen<T: Field>(real: &GlobalMatrix<T::Real>, complex: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut complex = complex.member(member);
    if row < complex.rows() && col < complex.cols() {
        complex[(row, col)] = Val::from_parts(real.member(member)[(row, col)], Val::zero());
    }
}
