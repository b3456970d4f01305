//! Which tile of the result, and which run of the depth, each work-group takes.
//!
//! Tiles are numbered over a rectangle. A triangle is cut into squares as large as a tile's longer
//! side, and its far corner is turned over into the gap beside its near one. That makes a rectangle
//! too, as in LAPACK's rectangular full packed format, so no work-group is left without work.
//!
//! Unless they take a triangle, work-groups may go in pairs that share an operand. A pair is dealt a *block* of two
//! tiles, of which the second may lie past the edge. Otherwise a block is one tile.

use super::{MainLoop, MatmulScalar};
use crate::Triangle;
use crate::ir::Statement;
use crate::kernel::rewrite::{Binder, Flow, Items, Iterate, abandon, steps};
use crate::kernel::trace::here;
use crate::prelude::*;

/// Tiles are visited in bands of this many rows, so that those in flight share their operands.
const BAND_ROWS: usize = 16;
/// A user's share of the depth is a multiple of this, and so is whole stages.
const SHARE_UNIT: usize = 64;

/// All that a kernel is specialised to, of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Form {
    tile: [usize; 2],
    group_size: usize,
    triangle: Option<Triangle>,
    /// Whether a work-group takes one tile after another.
    is_resident: bool,
    /// The side whose operand a pair of resident work-groups shares.
    shared: Option<usize>,
}

/// The tiles down and across a block.
fn tiles_in_block(shared: Option<usize>) -> [usize; 2] {
    [0, 1].map(|axis| if shared == Some(1 - axis) { 2 } else { 1 })
}

/// Shares out the tiles of a product among work-groups.
///
/// A kernel takes it as `&Traced<Schedule>`, is launched on [`Self::range`], and runs
/// `for work in schedule`. See [`MainLoop`] for an example.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    extent: [usize; 3],
    batch: usize,
    shares: usize,
    share_depth: usize,
    /// The most work-groups, if they are resident.
    most_groups: usize,
    form: Form,
}

/// The rows and columns of the rectangle of tiles; `None` if such tiles make no squares.
pub(super) fn tiles(
    [m, n]: [usize; 2],
    [rows, cols]: [usize; 2],
    shared: Option<usize>,
    triangle: Option<Triangle>,
) -> Option<[usize; 2]> {
    if triangle.is_none() {
        let [down, across] = tiles_in_block(shared);
        return Some([
            m.div_ceil(rows).next_multiple_of(down),
            n.div_ceil(cols).next_multiple_of(across),
        ]);
    }
    let side = rows.max(cols);
    let squares = m.max(n).div_ceil(side);
    let folded = [(squares | 1) * (side / rows), squares.div_ceil(2) * (side / cols)];
    side.is_multiple_of(rows.min(cols)).then_some(folded)
}

impl Schedule {
    /// Every tile of a result of `m` rows and `n` columns, each with the whole depth `k`.
    pub fn new<T: MatmulScalar>(main_loop: &MainLoop<T>, [m, n, k]: [usize; 3]) -> Self {
        let (tile, group_size) = (main_loop.tile_shape(), main_loop.setup.group_size);
        let form = Form { tile, group_size, triangle: None, is_resident: false, shared: None };
        Self { extent: [m, n, k], batch: 1, shares: 1, share_depth: k, most_groups: 0, form }
    }

    /// Each tile for so many members of a batch.
    #[must_use]
    pub fn batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Only the tiles that meet one triangle, and a few beside them.
    #[must_use]
    pub fn triangle(self, triangle: Triangle) -> Self {
        Self { form: Form { triangle: Some(triangle), ..self.form }, ..self }
    }

    /// Each tile so many times, at least once, with a share of the depth each. The last may be empty.
    #[must_use]
    pub fn shares(self, shares: usize) -> Self {
        let (shares, [.., k]) = (shares.max(1), self.extent);
        self.shares_of(shares, k.div_ceil(shares).div_ceil(SHARE_UNIT).saturating_mul(SHARE_UNIT))
    }

    pub(super) fn shares_of(self, shares: usize, share_depth: usize) -> Self {
        Self { shares, share_depth, ..self }
    }

    /// Has at most so many work-groups take one tile after another.
    pub(super) fn resident(self, most_groups: usize, shared: Option<usize>) -> Self {
        Self { most_groups, form: Form { is_resident: true, shared, ..self.form }, ..self }
    }

    /// The range that the kernel must be launched on.
    pub fn range(&self) -> NdRange {
        NdRange::groups(self.groups(), [self.form.group_size, 1])
    }

    fn tiles(&self) -> [usize; 2] {
        let ([m, n, _], Form { tile, triangle, shared, .. }) = (self.extent, self.form);
        tiles([m, n], tile, shared, triangle).expect("a main loop's tiles make squares")
    }

    fn groups(&self) -> [usize; 2] {
        let [rows, cols] = self.tiles();
        let all = [rows.saturating_mul(cols), self.batch.saturating_mul(self.shares)];
        if self.form.is_resident {
            let most = self
                .most_groups
                .next_multiple_of(tiles_in_block(self.form.shared).iter().product());
            [most.min(all[0].saturating_mul(all[1])), 1]
        } else {
            all
        }
    }
}

impl Argument for Schedule {
    type Traced = WorkList;

    fn bind<'a>(&'a self, _: bool, binder: &mut Binder<'a>) {
        let Self { extent: [m, n, depth], batch, shares, share_depth, .. } = *self;
        let ([rows, cols], [across, down]) = (self.tiles(), self.groups());
        // The last makes the launch a wide one if any position needs that.
        let furthest = m.max(n).max(shares.saturating_mul(share_depth));
        binder.constants.push(&self.form);
        binder.value([depth, batch, shares, share_depth, rows, cols, across, down, furthest]);
    }

    fn trace(&self, _: bool) -> WorkList {
        let form = Const(self.form).trace(false);
        let [depth, batch, shares, share_depth, rows, cols, across, down, _] =
            *[0usize; 9].trace(false);
        let (tiles, groups) = ([rows, cols], [across, down]);
        WorkList { depth, batch, shares, share_depth, tiles, groups, form }
    }
}

/// A [`Schedule`] as its kernel sees it. A `for` over it gives each [`Work`] of this work-group.
#[derive(State)]
pub struct WorkList {
    depth: Val<usize>,
    batch: Val<usize>,
    shares: Val<usize>,
    share_depth: Val<usize>,
    /// The rows and columns of the rectangle of tiles.
    tiles: [Val<usize>; 2],
    /// The work-groups that the schedule asks for.
    groups: [Val<usize>; 2],
    form: Const<Form>,
}

/// One tile of one member of a result, and the run of the depth that goes into it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Work {
    /// The tile's first row. In a triangle it may lie past the edge.
    pub row: Val<usize>,
    /// Its first column, likewise.
    pub col: Val<usize>,
    /// Which member of the batch it is in.
    pub member: Val<usize>,
    /// Which share of the depth it has.
    pub share: Val<usize>,
    /// Where that share starts.
    pub first_depth: Val<usize>,
    /// How deep it is.
    pub depth: Val<usize>,
    /// `member * shares + share`.
    pub(super) layer: Val<usize>,
}

impl Items for &WorkList {
    type Item = Work;
}

impl<S: State, F: Fn(&mut S, Work) -> Flow<()> + Sync> Iterate<S, F> for &WorkList {
    #[track_caller]
    fn each(self, mut state: S, body: F) -> Flow<()> {
        require_range(self.groups, self.form.group_size);
        if !self.form.is_resident {
            let [tile, layer] = group_ids();
            return body(&mut state, self.work(tile, layer));
        }
        let per_layer = (self.tiles[0] * self.tiles[1]).small();
        let all = (per_layer * self.batch * self.shares).small();
        let numbers = steps(group_id(), all, false).step_by(group_count()).values();
        numbers.map(|number| self.work(number % per_layer, number / per_layer)).each(state, body)
    }
}

/// Ends a launch that has other work-groups than these with a fault, or refuses it.
#[track_caller]
pub(super) fn require_range(groups: [Val<usize>; 2], size: usize) {
    const WRONG_RANGE: &str = "the kernel must be launched on its plan's or its schedule's range";
    let ([x, y, z], local) = (group_counts(), local_sizes());
    if local != [size, 1, 1] {
        here(|tracer| tracer.refuse(WRONG_RANGE));
        abandon()
    }
    let matches = ((x ^ groups[0]) | (y ^ groups[1]) | (z ^ 1)).below(1usize);
    let mismatch = !matches;
    here(|tracer| {
        if tracer.checks_bounds() {
            tracer.require(matches.id(), WRONG_RANGE);
            tracer.when(mismatch.id(), |tracer| tracer.emit(Statement::Return));
        }
    });
}

impl WorkList {
    fn work(&self, tile: Val<usize>, layer: Val<usize>) -> Work {
        let ([height, width], [down, across]) = (self.form.tile, tiles_in_block(self.form.shared));
        let blocks = [self.tiles[0] / down, self.tiles[1] / across];
        let [row, col] = in_bands(tile / (down * across), blocks, BAND_ROWS / down);
        let [row, col] = [row * down + tile % down, col * across + tile % across];
        let mut origin = [row * height, col * width].map(Val::small);
        if let Some(triangle) = self.form.triangle {
            let side = height.max(width);
            let corner = origin.map(|at| at / side);
            let folded = [self.tiles[0] / (side / height), self.tiles[1] / (side / width)];
            let [far, near] = unfold(corner, folded);
            let square = if triangle == Triangle::Lower { [far, near] } else { [near, far] };
            origin = [0, 1].map(|axis| (square[axis] * side + origin[axis] % side).small());
        }
        let (member, share) = (layer / self.shares, layer % self.shares);
        let first_depth = (share * self.share_depth).small();
        let depth = self.depth.saturating_sub(first_depth).min(self.share_depth);
        Work { row: origin[0], col: origin[1], member, share, first_depth, depth, layer }
    }
}

/// The row and column of block `number` of a rectangle.
fn in_bands(
    number: Val<usize>,
    [rows, cols]: [Val<usize>; 2],
    band_rows: usize,
) -> [Val<usize>; 2] {
    let band = number / band_rows / cols;
    let within = (number - band * band_rows * cols).small();
    let height = (rows - band * band_rows).small().min(band_rows);
    [band * band_rows + within % height, within / height]
}

/// The place in a lower triangle of a square of the `rows` x `cols` into which it was folded.
fn unfold([row, col]: [Val<usize>; 2], [rows, cols]: [Val<usize>; 2]) -> [Val<usize>; 2] {
    // A triangle with an even side has one row more than it, and starts in the second.
    let spare = select::<usize>((cols * 2).below(rows), 1, 0);
    let is_turned = row.below(col + spare);
    [
        select(is_turned, cols + col + spare - 1, row.saturating_sub(spare)),
        select(is_turned, cols + row, col),
    ]
}
