//! Copies the operands that an engine cannot take as they are, or takes slowly.

use super::operand::{lines, members, packed_ld, packed_len};
use super::{MatmulScalar, SECTOR_BYTES, vector_len};
use crate::prelude::*;
use crate::{Result, Workspace};

/// The side of the squares in which an operand is transposed.
const SQUARE: usize = 32;
/// The work-items of a work-group, where the device allows so many.
const GROUP_SIZE: usize = 256;

/// A row-major copy to be made, whose rows are whole, aligned sectors.
#[derive(Argument)]
struct Padding<'a, T: MatmulScalar> {
    from: Matrix<'a, T>,
    to: MatrixMut<'a, T>,
}

impl<T: MatmulScalar> Padding<'_, T> {
    fn vectors(&self) -> usize {
        self.to.cols() / vector_len::<T>() * self.to.rows() * self.to.batch()
    }
}

/// Gives each operand as it is, or enqueues a copy of it with this layout. Either way each uses up one part
/// of the workspace.
pub(super) fn repack<'a, T: MatmulScalar>(
    queue: &Queue,
    mut operands: [Matrix<'a, T>; 2],
    layouts: [Option<Layout>; 2],
    workspace: &mut Workspace<'a>,
) -> Result<[Matrix<'a, T>; 2]> {
    let items = 1 << GROUP_SIZE.min(queue.device().info().max_work_group_size).ilog2();
    let mut copies = [None, None];
    for ((copy, matrix), layout) in copies.iter_mut().zip(operands).zip(layouts) {
        // SAFETY: a launch below writes the first `padded` elements of each line, and only those
        // are part of the matrix that is described.
        let buffer = unsafe { workspace.take_any(layout.map_or(0, |it| packed_len(&matrix, it))) };
        let Some((layout, buffer)) = layout.zip(buffer) else { continue };
        let ([count, len], members) = (lines(&matrix, layout), members(&matrix));
        let (ld, padded) =
            (packed_ld::<T>(len), len.next_multiple_of(SECTOR_BYTES / size_of::<T>()));
        let mut to =
            MatrixMut::strided(buffer, count, padded, Layout::RowMajor, ld, members, count * ld)?;
        let from = if layout == Layout::RowMajor { matrix } else { matrix.t() };
        if layout != matrix.layout() {
            let squares = [padded.div_ceil(SQUARE), count.div_ceil(SQUARE), members];
            let range = NdRange::groups(squares, [SQUARE, items / SQUARE, 1]);
            transpose(queue, range, &from, &mut to)?;
        }
        *copy = Some(Padding { from, to });
    }

    let mut unmade = copies.iter_mut().flatten().filter(|it| it.from.layout() == Layout::RowMajor);
    if let Some(first) = unmade.next() {
        let mut second = unmade.next().map(|it| Padding { from: it.from, to: it.to.reborrow() });
        let range = first.vectors() + second.as_ref().map_or(0, Padding::vectors);
        pad(queue, NdRange::new(range, items), first, &mut second)?;
    }
    for ((operand, copy), layout) in operands.iter_mut().zip(copies).zip(layouts) {
        let Some(Padding { to, .. }) = copy else { continue };
        *operand = if layout == Some(Layout::RowMajor) { to.into() } else { to.t().into() };
    }
    Ok(operands)
}

/// Makes one copy or two, a vector for each work-item.
#[kernel]
fn pad<T: MatmulScalar>(
    first: &mut Traced<Padding<'_, T>>,
    second: &mut Traced<Option<Padding<'_, T>>>,
) {
    let to = &first.to;
    let in_first = (to.cols() / vector_len::<T>() * to.rows() * to.batch()).small();
    if global_id() < in_first {
        pad_vector(&first.from, &mut first.to, global_id());
    } else if let Some(second) = second.as_mut() {
        pad_vector(&second.from, &mut second.to, (global_id() - in_first).small());
    }
}

/// Copies vector `number`, and fills it up with zeros.
#[device]
fn pad_vector<T: MatmulScalar>(
    from: &GlobalMatrix<T>,
    to: &mut GlobalMatrix<T>,
    number: Val<usize>,
) {
    let per_row = to.cols() / vector_len::<T>();
    let (line, col) = (number / per_row, (number % per_row * vector_len::<T>()).small());
    let (member, row) = (line / to.rows(), line % to.rows());
    if member < to.batch() {
        let (from, mut to) = (from.member(member), to.member(member));
        let element = |at: usize| from.load_or_zero(row, col + at, col + at < from.cols());
        let (values, position): (Vec<_>, _) =
            ((0..vector_len::<T>()).map(element).collect(), to.position(row, col));
        // SAFETY: the copy's rows are whole, aligned vectors, and this is one of them.
        unsafe { to.elements_mut().store_aligned(position, &values, true) };
    }
}

/// Copies a column-major matrix into a row-major one through shared memory, a square for each
/// work-group, and fills the rows up with zeros.
#[kernel]
fn transpose<T: MatmulScalar>(from: &GlobalMatrix<T>, to: &mut GlobalMatrix<T>) {
    let ([x, y], [across, down, member]) = (local_ids(), group_ids());
    let (from, mut to) = (from.member(member), to.member(member));
    let [_, lines] = local_sizes();
    // SAFETY: the first loop writes each element that the second reads.
    let mut square = unsafe { Shared::<T>::uninit(SQUARE * (SQUARE + 1)) };
    #[unroll]
    for step in (0..SQUARE).step_by(lines) {
        let (row, col) = (down * SQUARE + x, across * SQUARE + y + step);
        square[(y + step) * (SQUARE + 1) + x] =
            from.load_or_zero(row, col, (row < from.rows()) & (col < from.cols()));
    }
    barrier();
    #[unroll]
    for step in (0..SQUARE).step_by(lines) {
        let (row, col) = (down * SQUARE + y + step, across * SQUARE + x);
        let inside = (row < to.rows()) & (col < to.cols());
        to.store_if(row, col, square[x * (SQUARE + 1) + y + step], inside);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::HostMatrix;

    /// Only warp-groups ask for a transposed copy, so no product reaches it on a checking device.
    #[test]
    fn a_repacked_copy_has_the_elements_and_zero_padding() -> Result<()> {
        let source = HostMatrix::<f32>::random(35, 41, 1);
        let expected =
            HostMatrix::from_fn(35, 48, |row, col| if col < 41 { source[(row, col)] } else { 0.0 });
        for sub_group_size in [8, 32, 64] {
            let queue = Device::posing_host(sub_group_size, true)?.default_queue()?;
            let buffer = queue.upload(source.as_slice())?;
            let matrix = Matrix::new(&buffer, 35, 41, Layout::ColumnMajor)?;
            let needs = crate::Requirement::of::<f32>(packed_len(&matrix, Layout::RowMajor));
            queue.routine(&needs, |queue, mut workspace| {
                let mut workspace = workspace.reborrow();
                let layouts = [Some(Layout::RowMajor), None];
                let [copy, _] = repack(queue, [matrix; 2], layouts, &mut workspace)?;
                assert_eq!(HostMatrix::read(copy)?.as_slice(), expected.as_slice());
                Ok(())
            })?;
        }
        Ok(())
    }
}
