//! Moves an operand's tiles to shared memory, a few pieces for each work-item.
//!
//! A piece is as wide as the operand's alignment allows, and the main loop moves only whole ones. All
//! others arrive as zeros. For a tile in which the end of a line cuts some short, an engine either loads
//! single elements or mends the pieces in shared memory.
//!
//! A work-item's pieces lie at constant steps from its first, so they need no registers of their own.

use std::ops::Range;

use super::operand::Form;
use super::tiling::Image;
use super::{MatmulScalar, SECTOR_BYTES, Source, vector_len};
use crate::DeviceKind;
use crate::kernel::target;
use crate::prelude::*;

/// The elements of the pieces that a work-item mends at once.
const MENDED_AT_ONCE: usize = 8;

/// A place in a tile, or a step within it: along the outer dimension, and along the depth.
type Place = [Val<usize>; 2];

fn offset(place: Place, strides: [impl Into<Val<usize>>; 2]) -> Val<usize> {
    let [outer, depth] = strides.map(Into::into);
    place[0] * outer + place[1] * depth
}

/// How a tile is cut into pieces.
#[derive(Clone, Copy)]
struct Cut {
    /// The tile's outer size and depth.
    tile: [usize; 2],
    /// Which of the two its lines run along.
    axis: usize,
    /// The elements in a piece.
    width: usize,
    /// The pieces of one line that neighbouring work-items take.
    run: usize,
}

impl Cut {
    fn count(self) -> usize {
        self.tile[0] * self.tile[1] / self.width
    }

    /// The place of piece `number`. All sizes are powers of two, so the place of a sum of disjoint bits
    /// is the sum of the places.
    fn place(self, number: Val<usize>) -> Place {
        let Self { tile, axis, width, run } = self;
        let lines = tile[1 - axis];
        let line = number / run % lines;
        let along = (number % run + number / (run * lines) * run) * width;
        if axis == 0 { [along, line] } else { [line, along] }
    }

    /// The steps from a work-item's first piece to each of its pieces.
    fn steps(self) -> impl Iterator<Item = Place> {
        (0..self.count()).step_by(local_size()).map(move |number| self.place(number.into()))
    }
}

/// An order of an image's rows or columns: runs of them go to each of several hands in turn, and each hand's
/// then lie together. All three sizes are powers of two.
#[derive(Clone, Copy)]
pub(super) struct Deal {
    pub run_len: usize,
    pub hands: usize,
    pub hand_len: usize,
}

impl Deal {
    fn place(self, outer: Val<usize>) -> Val<usize> {
        let Self { run_len, hands, hand_len } = self;
        let (all, within) = (hands * hand_len, outer % (hands * hand_len));
        let (hand, round) = (within / run_len % hands, within / (run_len * hands));
        outer / all * all + hand * hand_len + round * run_len + within % run_len
    }
}

/// The way to a work-item's pieces in memory.
#[derive(Clone, Copy)]
struct Path<'a, T: Value> {
    elements: &'a Global<T>,
    /// The operand's, of which one is known to be 1.
    strides: [Val<usize>; 2],
    /// The position of the first piece in the first tile.
    position: Val<usize>,
}

impl<T: Value> Path<'_, T> {
    /// Where a piece of the tile at depth `done` is.
    fn to(&self, step: Place, done: Val<usize>) -> Val<usize> {
        self.position + done * self.strides[1] + offset(step, self.strides)
    }
}

/// Where an operand's edges may cross the tiles that a loader is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edges {
    Anywhere,
    BetweenPieces,
    None,
}

#[derive(Clone, Copy)]
pub(super) struct Loader<'a, T: MatmulScalar> {
    operand: &'a Source<'a, T>,
    /// `None` if the elements are fetched one by one.
    path: Option<Path<'a, T>>,
    cut: Cut,
    /// The place of the work-item's first piece.
    first: Place,
    /// False for the work-items that a small tile leaves without a piece.
    has_piece: Val<bool>,
    pub image: Image,
    deal: Option<Deal>,
    edges: Edges,
}

impl<'a, T: MatmulScalar> Loader<'a, T> {
    /// The loader of an operand's tiles of `[outer, depth]`, which lie in shared memory as `image`. The
    /// arrays that it is given later must hold that.
    pub fn new(operand: &'a Source<'a, T>, tile: [usize; 2], image: Image) -> Self {
        let loader = Self::with(operand, operand.form(), tile, image);
        let path = operand.stored().map(|stored| {
            let (start, strides) = operand.start(stored);
            Path {
                elements: &stored.elements,
                strides,
                position: start + offset(loader.first, strides),
            }
        });
        Self { path, ..loader }
    }

    /// One that makes vectors along the depth out of single elements, wherever they are.
    pub fn by_elements(operand: &'a Source<'a, T>, tile: [usize; 2], image: Image) -> Self {
        Self::with(operand, Form::computed::<T>(), tile, image)
    }

    fn with(operand: &'a Source<'a, T>, form: Form, tile: [usize; 2], image: Image) -> Self {
        let axis = usize::from(form.along_depth);
        // A wider piece of bytes would take registers, and leave other work-items idle.
        let fair_share = (tile[0] * tile[1] / local_size()).next_power_of_two().max(8);
        let width = form.width.min(tile[axis]).min(fair_share);
        // If the store transposes, neighbours share only a 32-byte sector, to stay on their own banks.
        let shared =
            if image.strides[axis] == 1 { usize::MAX } else { SECTOR_BYTES / size_of::<T>() };
        let cut = Cut { tile, axis, width, run: tile[axis].min(shared) / width };
        let first = cut.place(local_id() % cut.count().min(local_size()));
        let has_piece = local_id().below(cut.count()) | (cut.count() >= local_size());
        Self {
            operand,
            path: None,
            cut,
            first,
            has_piece,
            image,
            deal: None,
            edges: Edges::Anywhere,
        }
    }

    /// The same, but [`Self::put`] stores in this order.
    pub fn dealing(self, deal: Deal) -> Self {
        Self { deal: Some(deal), ..self }
    }

    /// The bytes that it loads at once; none if the elements are not in memory.
    pub fn piece_bytes(&self) -> usize {
        self.path.map_or(0, |_| self.cut.width * size_of::<T>())
    }

    /// The place of each of the work-item's pieces.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.cut.steps().map(|step| [0, 1].map(|axis| self.first[axis] + step[axis]))
    }

    fn target(&self, step: Place, stage: Val<usize>) -> Val<usize> {
        let Image { strides, len } = self.image;
        let in_image = |[outer, depth]: Place| {
            offset([self.deal.map_or(outer, |deal| deal.place(outer)), depth], strides)
        };
        stage * len + in_image(self.first) + in_image(step)
    }

    /// Whether the operand has element `at` of a piece of the tile at depth `done`.
    fn has(&self, mut step: Place, at: usize, done: Val<usize>) -> Val<bool> {
        step[self.cut.axis] += at;
        let left = [self.operand.rows(), self.operand.cols().saturating_sub(done)];
        let inside = |axis: usize| step[axis].below(left[axis].saturating_sub(self.first[axis]));
        inside(0) & inside(1)
    }

    fn is_whole(&self, step: Place, done: Val<usize>) -> Val<bool> {
        self.has(step, self.cut.width - 1, done) | (self.edges == Edges::None)
    }

    /// As many zeros as it fetches elements.
    pub fn zeros(&self) -> Vec<Val<T>> {
        vec![Val::zero(); self.cut.steps().count() * self.cut.width]
    }

    /// Loads the work-item's pieces of the tile at depth `done`.
    pub fn fetch(&self, done: Val<usize>) -> Vec<Val<T>> {
        let Some(path) = self.path else { return self.compute(done) };
        let load = |step| {
            let (position, is_whole) = (path.to(step, done), self.is_whole(step, done));
            // SAFETY: a piece starts at a multiple of its width, in a line that is aligned to that.
            unsafe { path.elements.load_aligned(position, self.cut.width, is_whole) }
        };
        self.cut.steps().flat_map(load).collect()
    }

    /// [`Self::fetch`], with the pieces that are cut short too.
    pub fn fetch_ragged(&self, done: Val<usize>) -> Vec<Val<T>> {
        let Some(path) = self.path else { return self.compute(done) };
        let load = |step| {
            (0..self.cut.width).map(move |at| {
                path.elements.load_or_zero(path.to(step, done) + at, self.has(step, at, done))
            })
        };
        self.cut.steps().flat_map(load).collect()
    }

    /// The pieces of an operand that has no path.
    #[device]
    fn compute(&self, done: Val<usize>) -> Vec<Val<T>> {
        let of_piece = |[outer, depth]: Place| {
            (0..self.cut.width).map(move |at| self.operand.element([outer, done + depth + at]))
        };
        let mut values = self.zeros();
        if self.operand.rows() > 0 && done < self.operand.cols() {
            values.copy_from_slice(&self.places().flat_map(of_piece).collect::<Vec<_>>());
        }
        values
    }

    /// Stores what [`Self::fetch`] gave, converted, as tile `stage` of `shared`.
    pub fn put<S: Value>(&self, shared: &mut Shared<S>, stage: Val<usize>, values: &[Val<S>]) {
        let stride = self.image.strides[self.cut.axis];
        let widest = self.deal.map_or(vector_len::<S>(), |deal| deal.run_len);
        let width = if stride == 1 { self.cut.width.min(widest) } else { 1 };
        for (step, values) in self.cut.steps().zip(values.chunks(self.cut.width)) {
            for (chunk, values) in values.chunks(width).enumerate() {
                let mut step = step;
                step[self.cut.axis] += chunk * width;
                let target = self.target(step, stage);
                // SAFETY: an image's pitch is whole vectors, and a piece starts at a multiple of its width.
                unsafe { shared.store_aligned(target, values, self.has_piece) };
            }
        }
    }

    /// Starts to copy share `share` of `shares` of the tile at depth `done` to tile `stage`.
    ///
    /// # Safety
    ///
    /// The pieces must be wide enough for such copies and the image in the operand's layout, and nothing
    /// may use that stage until the copies have been waited for.
    #[device]
    pub unsafe fn copy_async(
        &self,
        shared: &mut Shared<T>,
        stage: Val<usize>,
        done: Val<usize>,
        [share, shares]: [usize; 2],
    ) {
        let path = self.path.expect("only pieces in memory are wide enough");
        #[unroll]
        for step in self.cut.steps().skip(share).step_by(shares) {
            let (to, from) = (self.target(step, stage), path.to(step, done));
            let count = select(self.is_whole(step, done), self.cut.width, 0);
            if self.has_piece {
                // SAFETY: both places are aligned to the width, and the caller keeps the stage free.
                unsafe { shared.copy_piece_async(to, self.cut.width, path.elements, from, count) };
            }
        }
    }

    fn may_be_cut(&self) -> bool {
        self.path.is_some() && self.cut.width > 1 && self.edges == Edges::Anywhere
    }

    /// The least depth from which a tile has pieces that are cut short, or else `never`.
    fn first_ragged(&self, never: Val<usize>) -> Val<usize> {
        let (Cut { tile, axis, width, .. }, [outer, depth]) = (self.cut, self.operand.extent);
        let is_even = (self.operand.extent[axis] % width).below(1usize);
        match axis {
            0 => select(is_even | !outer.below(tile[0]), never, 0),
            _ => select(is_even, never, depth / tile[1] * tile[1]),
        }
    }

    /// The tiles that lie wholly within the operand.
    fn whole_tiles(&self) -> Val<usize> {
        let (tile, [outer, depth]) = (self.cut.tile, self.operand.extent);
        select(outer.below(tile[0]), 0, depth / tile[1])
    }

    /// Stores what there is of the work-item's pieces that are cut short. Its own part of the tile at depth
    /// `done` must have arrived in tile `stage`.
    #[device]
    pub fn mend(&self, shared: &mut Shared<T>, stage: Val<usize>, done: Val<usize>) {
        let Some(path) = self.path.filter(|_| self.may_be_cut()) else { return };
        let (cut, stride) = (self.cut, self.image.strides[self.cut.axis]);
        let load = |number: Val<usize>| {
            let step = cut.place(number);
            let is_short = self.has_piece & !self.is_whole(step, done);
            (0..cut.width - 1).map(move |at| {
                let is_wanted = is_short & self.has(step, at, done);
                let value = path.elements.load_or_zero(path.to(step, done) + at, is_wanted);
                (self.target(step, stage) + at * stride, value, is_wanted)
            })
        };
        let at_once = ((MENDED_AT_ONCE / cut.width).max(1) * local_size()).min(cut.count());
        // This is 0 for a tile within the depth. Were it a constant, compilers would lift all of the loop's
        // places out of the main loop, and keep them in its registers.
        let mut first =
            (done + 1).small().saturating_sub(self.operand.cols()).small() * cut.count();
        while first < cut.count() {
            let numbers = (0..at_once).step_by(local_size()).map(|number| first + number);
            #[unroll]
            for (target, value, is_wanted) in numbers.flat_map(load).collect::<Vec<_>>() {
                shared.store_if(target, value, is_wanted);
            }
            first = (first + at_once).small();
        }
    }
}

/// Whether either operand's tile at depth `done` may have pieces that are cut short.
pub(super) fn is_ragged<T: MatmulScalar>(
    loaders: [&Loader<'_, T>; 2],
    done: Val<usize>,
) -> Val<bool> {
    let firsts = loaders
        .into_iter()
        .filter(|loader| loader.may_be_cut())
        .map(|it| it.first_ragged(it.operand.cols()));
    firsts.reduce(|a, b| a.min(b)).map_or(false.into(), |first| !done.below(first))
}

/// Some turns over the depth, and their loaders.
type Loop<'a, T> = (Range<Val<usize>>, [Loader<'a, T>; 2]);

/// The loops over the depth.
///
/// Tests of the edges cost some compilers a quarter of the speed, so a GPU has a first loop with fewer. It has none if
/// its loads go to registers, up to `lead` tiles ahead. Asynchronous copies only do without those for ragged pieces,
/// which lets the tiles at an edge take that loop too.
pub(super) fn loops<'a, T: MatmulScalar>(
    loaders: [&Loader<'a, T>; 2],
    depth: Val<usize>,
    lead: Option<usize>,
) -> Vec<Loop<'a, T>> {
    let (stage_depth, loaders) = (loaders[0].cut.tile[1], loaders.map(|&loader| loader));
    let end = depth.div_ceil(stage_depth);
    let first_turns = |loader: &Loader<'_, T>| match lead {
        Some(lead) => loader.path.map(|_| loader.whole_tiles().saturating_sub(lead)),
        None => loader.may_be_cut().then(|| {
            let never = ((end + 1) * stage_depth).small();
            (loader.first_ragged(never) / stage_depth).saturating_sub(1usize)
        }),
    };
    match loaders.iter().filter_map(first_turns).reduce(|a, b| a.min(b)) {
        Some(middle) if target().kind != DeviceKind::Cpu => {
            let edges = if lead.is_some() { Edges::None } else { Edges::BetweenPieces };
            vec![
                (Val::zero()..middle, loaders.map(|it| Loader { edges, ..it })),
                (middle..end, loaders),
            ]
        }
        _ => vec![(Val::zero()..end, loaders)],
    }
}
