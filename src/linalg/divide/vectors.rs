//! The whole vectors. Each level multiplies the blocks on their diagonal by its rotations, from one matrix into
//! another, and the two then change places.

use super::block::{Block, Level};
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

    pub fn current(&mut self) -> (Option<MatrixMut<'_, T::Real>>, Option<MatrixMut<'_, T::Real>>) {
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
            write_rotation(queue, level.entries(), level, parts, &columns, is_left, rotation)?;
            let (factors, next) =
                ([basis.current.as_matrix(), rotation.as_matrix()], &mut basis.next);
            if level.size <= Blocking::of::<T>(queue.device().info()).small_merge {
                multiply_small_blocks(
                    queue,
                    level.entries(),
                    level,
                    &factors[0],
                    &factors[1],
                    next,
                )?;
            } else {
                multiply_blocks(queue, level, factors, next.reborrow(), workspace)?;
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

/// The last level also puts the columns in order, and spoils those of a member that has failed.
#[kernel]
fn write_rotation<R: Float>(
    level: &Traced<Level>,
    parts: &Traced<Rotation<'_, R>>,
    columns: &Traced<Columns<'_, R>>,
    is_left: Val<bool>,
    rotation: &mut GlobalMatrix<R>,
) {
    let ([row, within], (norms, ranks, info)) = (global_ids(), columns);
    let block = Block::of(level, row);
    let (col, is_last) = (block.start + within, level.size >= level.order);
    if block.member >= level.batch || col >= block.end {
        return;
    }
    let ([left, right], norms) = (entries(parts, (*level.problem, &block), [row, col]), norms[col]);
    let entry = select::<R>(is_left, left, right) / select::<R>(is_left, norms[0], norms[1]);
    let entry = select(info.load_or_zero(block.member, is_last) == 0, entry, R::lit(f64::NAN));
    let place =
        select::<usize>(is_last, ranks.load_or_zero(col, is_last) as usize, col - block.base);
    rotation.member(block.member).store_if(row - block.base, place, entry, true);
}

#[kernel]
fn multiply_small_blocks<R: Float>(
    level: &Traced<Level>,
    vectors: &GlobalMatrix<R>,
    rotation: &GlobalMatrix<R>,
    merged: &mut GlobalMatrix<R>,
) {
    let [index, within] = global_ids();
    let Block { member, base, start, middle, end } = Block::of(level, index);
    if member >= level.batch || start + within >= end {
        return;
    }
    let (row, col) = (index - base, start + within - base);
    let (first, end) = if index < middle { (start, middle) } else { (middle, end) };
    let (vectors, rotation, mut sum) =
        (vectors.member(member), rotation.member(member), R::lit(0.0));
    for at in first - base..end - base {
        sum = vectors[(row, at)].mul_add(rotation[(at, col)], sum);
    }
    merged.member(member).store_if(row, col, sum, true);
}

#[kernel]
fn widen<T: Field>(real: &GlobalMatrix<T::Real>, complex: &mut GlobalMatrix<T>) {
    let [row, col, member] = global_ids();
    let mut complex = complex.member(member);
    if row < complex.rows() && col < complex.cols() {
        complex[(row, col)] = Val::from_parts(real.member(member)[(row, col)], Val::zero());
    }
}
