//! From sums to the stored result.

use super::access::{Access, Filled};
use super::boxes::{line_len, tensor_map};
use super::operand::{access_width, is_aligned};
use super::tiling::RESULT_BOX_LINES;
use super::{Engine, Tile, Work, bulk_store};
use crate::Triangle;
use crate::ir::TensorMap;
use crate::kernel::rewrite::{Call, Id, Snapshot};
use crate::prelude::*;

/// The bytes of sums for which a work-item loads the result's old values at once.
const IN_FLIGHT_BYTES: usize = 64;

/// One entry of a product, on its way to the result.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Entry<S: Value, O: Value> {
    /// Which matrix of the batch it is in.
    pub member: Val<usize>,
    /// Its row.
    pub row: Val<usize>,
    /// Its column.
    pub col: Val<usize>,
    /// The sum of the products.
    pub sum: Val<S>,
    /// What the result holds there now. If this is not used, the result is never read.
    pub old: Val<O>,
}

/// Turns the sums of a product, of type `S`, into what is stored. A closure of an [`Entry`] is one.
///
/// It may run more than once for an entry at the edge, with a sum that is then thrown away.
pub trait Epilogue<S: Value, O: Value>: Sync {
    /// The value to store for an entry.
    fn apply(&self, entry: Entry<S, O>) -> Val<O>;
}

impl<S: Value, O: Value, F: Fn(Entry<S, O>) -> Val<O> + Sync> Epilogue<S, O> for F {
    fn apply(&self, entry: Entry<S, O>) -> Val<O> {
        self(entry)
    }
}

/// The result, turned so that it is row-major.
#[derive(Argument)]
pub(super) struct Output<'a, O: Number> {
    pub matrix: MatrixMut<'a, O>,
    pub map: Option<TensorMap>,
    /// The most entries in one access.
    pub width: Const<usize>,
    /// Whether the user's rows are its columns.
    pub transposed: Const<bool>,
    /// The part of it that is computed, if not all.
    pub triangle: Const<Option<Triangle>>,
}

impl<'a, O: Number> Output<'a, O> {
    pub fn new(matrix: MatrixMut<'a, O>, transposed: bool, triangle: Option<Triangle>) -> Self {
        Self {
            width: Const(access_width(&matrix.as_matrix())),
            matrix,
            map: None,
            transposed: Const(transposed),
            triangle: Const(triangle),
        }
    }

    /// Describes it to the bulk copy engine, if that can store this engine's tiles.
    pub fn for_engine(self, engine: Engine) -> Self {
        let matrix = self.matrix.as_matrix();
        let is_bulk = engine == Engine::WarpGroups
            && !O::CONJUGATES
            && size_of::<O>() <= 4
            && is_aligned(&matrix);
        let box_extent = [line_len::<O>(), RESULT_BOX_LINES];
        Self { map: is_bulk.then(|| tensor_map(&matrix, box_extent)), ..self }
    }

    /// For a kernel that stores single entries, and so serves every alignment.
    pub fn one_at_a_time(self) -> Self {
        Self { width: Const(1), ..self }
    }
}

/// Applies the epilogue to the sums of one tile, and stores its values.
pub(super) struct Writer<'a, S: Number, O: Number> {
    pub access: Access<O>,
    pub map: Option<Const<u32>>,
    member: Val<usize>,
    transposed: bool,
    epilogue: &'a dyn Epilogue<S, O>,
}

impl<'a, S: Number, O: Number> Writer<'a, S, O> {
    /// For the tile of `shape` that starts at `corner` of a member.
    pub fn new(
        output: &Traced<Output<'_, O>>,
        epilogue: &'a dyn Epilogue<S, O>,
        member: Val<usize>,
        corner: [Val<usize>; 2],
        shape: [usize; 2],
    ) -> Self {
        let matrix = output.matrix.unchecked_member(member);
        let access = Access::to_aligned(matrix, *output.width, *output.triangle, corner, shape);
        Self { access, map: output.map, member, transposed: *output.transposed, epilogue }
    }

    /// Each share of the depth is a member of the output.
    pub fn of_tile(
        output: &Traced<Output<'_, O>>,
        epilogue: &'a dyn Epilogue<S, O>,
        work: Work,
        shape: [usize; 2],
    ) -> Self {
        Self::new(output, epilogue, work.layer, [work.row, work.col], shape)
    }

    /// The epilogue's values for some runs. The loads of the old ones go if nothing uses them.
    pub fn finish(&self, runs: &[Filled<S>]) -> Vec<Filled<O>> {
        let (starts, len): (Vec<_>, _) =
            (runs.iter().map(|(run, _)| *run).collect(), runs[0].1.len());
        let old = self.access.load(&starts, len);
        // The epilogue is the user's code: it is checked as the kernel is, and sees no index outside.
        let _checked = Call::enter(true);
        let finish = |(&(run @ [row, col], ref sums), old): (&Filled<S>, &[Val<O>])| {
            let value = |skip: usize| {
                let [row, col] = self.access.nearest([row, col + skip]);
                let (row, col) = if self.transposed { (col, row) } else { (row, col) };
                let (member, sum, old) = (self.member, sums[skip], old[skip]);
                self.epilogue.apply(Entry { member, row, col, sum, old })
            };
            (run, (0..len).map(value).collect())
        };
        runs.iter().zip(old.chunks(len)).map(finish).collect()
    }

    pub fn write(&mut self, runs: &[Filled<S>]) {
        let values = self.finish(runs);
        self.access.store(&values);
    }

    /// # Safety
    ///
    /// The whole work-group must call it, with the sums that `engine` has made for this writer's tile.
    pub unsafe fn write_tile(&mut self, engine: Engine, sums: &Tile<S>, work: Work) {
        if engine == Engine::WarpGroups {
            // SAFETY: passed on to the caller.
            return unsafe { bulk_store::write(self, sums, work) };
        }
        let at_once = IN_FLIGHT_BYTES.div_ceil(sums.distribution.run_len * size_of::<S>());
        sums.runs([work.row, work.col]).chunks(at_once).for_each(|runs| self.write(runs));
    }
}

impl<S: Number, O: Number> State for Writer<'_, S, O> {
    fn save(&self, _: &mut Snapshot) {}

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}
