//! Moves an operand's tiles from global to shared memory, a few pieces for each work-item.
//!
//! A piece past the outer edge reads the last one inside, since what it feeds is never stored. A
//! piece past the end of the depth is zero. So the only test in the main loop is one comparison.
//!
//! A thin operand lies mostly past the edge, and every work-group would queue for its last line. So
//! in the smallest tiles such a piece counts as past the end of the depth.

use super::operand::{Form, Operand};
use super::product::Work;
use super::tiling::Image;
use super::{MatmulScalar, SECTOR_BYTES, vector_len};
use crate::prelude::*;

/// The outer size of the tiles that thin operands get.
const THIN: usize = 32;

/// A work-item's vector, or single element, of each tile.
struct Piece {
    /// Its place in the tile: along the outer dimension, and along the depth.
    at: [Val<usize>; 2],
    /// It is loaded while more than this is left of the depth.
    needs: Val<usize>,
    /// Its position in the operand, in the first tile.
    position: Val<usize>,
    /// False for the work-items that a small tile leaves without a piece.
    exists: Val<bool>,
}

pub(super) struct Loader<'a, T: MatmulScalar> {
    elements: &'a Global<T>,
    form: Form,
    pieces: Vec<Piece>,
    /// The elements in a piece.
    width: usize,
    depth_stride: Val<usize>,
    depth: Val<usize>,
    pub image: Image,
}

impl<'a, T: MatmulScalar> Loader<'a, T> {
    /// The loader of the left (0) or right (1) operand's tiles of `[outer, depth]`, which lie in
    /// shared memory as `image`.
    ///
    /// # Safety
    ///
    /// `work` must lie within the operand, and the arrays given later must hold the image.
    pub unsafe fn new(
        operand: &'a Traced<Operand<'_, T>>,
        work: Work,
        side: usize,
        tile: [usize; 2],
        image: Image,
    ) -> Self {
        let form = *operand.form;
        let [lines, len] = if form.along_depth { tile } else { [tile[1], tile[0]] };
        let width = if form.aligned { vector_len::<T>().min(len) } else { 1 };
        // If the store transposes, neighbours share only a 32-byte sector, to stay on their own banks.
        let transposes = form.along_depth && image.strides[1] != 1;
        let run =
            if transposes { (SECTOR_BYTES / size_of::<T>()).min(len) / width } else { len / width };
        // All sizes are powers of two, so the place of a sum of disjoint bits is the sum of the places.
        let place = |piece: Val<usize>| {
            [piece / run % lines, (piece % run + piece / (run * lines) * run) * width]
        };
        let count = lines * len / width;
        let strides = if form.along_depth {
            [operand.strides[0], 1.into()]
        } else {
            [1.into(), operand.strides[1]]
        };
        let start = work.operand_member * operand.batch_stride + work.first_depth * strides[1];
        let last_outer = operand.outer - if form.along_depth { 1 } else { width };
        let piece = |first: usize| {
            let (own, step) = (place(local_id() % count.min(local_size())), place(first.into()));
            let [line, along] = [own[0] + step[0], own[1] + step[1]];
            let at = if form.along_depth { [line, along] } else { [along, line] };
            let outer = (work.origin[side] + at[0]).min(last_outer);
            let exists = if count < local_size() { local_id().below(count) } else { true.into() };
            let needs = match tile[0] {
                ..=THIN => select(last_outer.below(work.origin[side] + at[0]), work.depth, at[1]),
                _ => at[1],
            };
            Piece { at, needs, position: start + outer * strides[0] + at[1] * strides[1], exists }
        };
        let pieces = (0..count).step_by(local_size()).map(piece).collect();
        Self {
            elements: &operand.elements,
            form,
            pieces,
            width,
            depth_stride: strides[1],
            depth: work.depth,
            image,
        }
    }

    /// Where a piece of the tile at depth `done` is, and whether it is inside.
    fn source(&self, piece: &Piece, done: Val<usize>) -> (Val<usize>, Val<bool>) {
        (
            piece.position + done * self.depth_stride,
            piece.needs.below(self.depth.saturating_sub(done)),
        )
    }

    fn target(&self, piece: &Piece, stage: Val<usize>) -> Val<usize> {
        stage * self.image.len
            + (piece.at[0] * self.image.strides[0] + piece.at[1] * self.image.strides[1])
    }

    /// Loads the work-item's pieces of the tile at depth `done`.
    pub fn fetch(&self, done: Val<usize>) -> Vec<Val<T>> {
        let load = |piece| {
            let (position, inside) = self.source(piece, done);
            // SAFETY: a piece is one element, or a vector of a line that is whole, aligned vectors.
            unsafe { self.elements.load_aligned(position, self.width, inside) }
        };
        self.pieces.iter().flat_map(load).collect()
    }

    /// Stores what [`Self::fetch`] gave, converted, as tile `stage` of `shared`.
    pub fn put<S: Value>(&self, shared: &mut Shared<S>, stage: Val<usize>, values: &[Val<S>]) {
        let step = self.image.strides[usize::from(self.form.along_depth)];
        let width = if step == 1 { self.width.min(vector_len::<S>()) } else { 1 };
        for (piece, values) in self.pieces.iter().zip(values.chunks(self.width)) {
            for (chunk, values) in values.chunks(width).enumerate() {
                let target = self.target(piece, stage) + chunk * width * step;
                // SAFETY: an image's pitch is whole vectors, and a piece starts at a multiple of its width.
                unsafe { shared.store_aligned(target, values, piece.exists) };
            }
        }
    }

    /// Starts to copy share `share` of `shares` of the tile at depth `done` to tile `stage`.
    ///
    /// # Safety
    ///
    /// The operand must be aligned and the image in its layout, and nothing may use that stage until
    /// the copies have been waited for.
    #[device]
    pub unsafe fn copy_async(
        &self,
        shared: &mut Shared<T>,
        stage: Val<usize>,
        done: Val<usize>,
        [share, shares]: [usize; 2],
    ) {
        #[unroll]
        for piece in self.pieces.iter().skip(share).step_by(shares) {
            let (position, inside) = self.source(piece, done);
            let count: Val<usize> = select(inside, self.width, 0);
            if piece.exists {
                // SAFETY: both places are aligned vectors, and the caller keeps the stage free.
                unsafe {
                    shared.copy_async(self.target(piece, stage), self.elements, position, count)
                };
            }
        }
    }
}
