//! Enqueues a reduction by panels.
//!
//! Within a panel the trailing matrix is not written. It stands for `A - V W^H - W V^H`, and each reflector adds one
//! *term*, a column of V and of W. A step reads the lower triangle once, in one launch.

use super::Tridiagonal;
use super::bands::{Bands, Shape};
use super::step::{self, Memory, Steps, take_steps};
use crate::collective::room_for_updates;
use crate::linalg::BlasScalar;
use crate::linalg::blocking::blocks;
use crate::linalg::gemm::update;
use crate::linalg::scratch::Scratch;
use crate::prelude::*;
use crate::{Requirement, Result, Triangle, Workspace};

/// The plan for a batch that is not empty.
pub(in crate::linalg) struct Panels {
    shape: Shape,
    order: usize,
    batch: usize,
    /// Each panel's.
    bands: Vec<Bands>,
}

impl Panels {
    pub fn new<T: BlasScalar>(device: &Device, [order, batch]: [usize; 2]) -> Result<Self> {
        let shape = Shape::new::<T>(device, order)?;
        let bands = |first| Bands::new(device.info(), shape, first..order, batch);
        Ok(Self {
            shape,
            order,
            batch,
            bands: (0..order).step_by(shape.panel).map(bands).collect(),
        })
    }

    /// The terms, the lines and the reports of [`Memory`].
    fn matrices(&self) -> [Scratch; 3] {
        let Self { shape, order, batch, .. } = *self;
        let most = self.bands.iter().max_by_key(|it| it.count).expect("there is a panel");
        // A matrix of one panel has no update, which is what the second V is for.
        let terms = if self.bands.len() > 1 { 3 * shape.panel } else { 2 * shape.panel };
        let lines = 2 * step::lines_in_a_set(most.count, shape);
        [[order, terms], [order, lines], [step::report_len(shape), 2 * most.tiles()]]
            .map(|[rows, cols]| Scratch::new(rows, cols, batch))
    }

    pub fn requirement<T: BlasScalar>(&self, device: &Device) -> Requirement {
        let sizes = [self.order, self.order, 2 * self.shape.panel];
        let matrices = self.matrices().into_iter().map(Scratch::requirement::<T>);
        matrices.fold(Requirement::default(), Requirement::and).and(room_for_updates::<T>(
            device.info(),
            sizes,
            self.batch,
        ))
    }

    pub fn run<T: BlasScalar>(
        &self,
        queue: &Queue,
        a: MatrixMut<'_, T>,
        out: &mut Tridiagonal<'_, T>,
        mut workspace: Workspace<'_>,
    ) -> Result<()> {
        let Self { shape, order, batch, .. } = *self;
        assert!([a.rows(), a.cols(), a.batch(), a.strides()[0]] == [order, order, batch, 1]);
        let mut workspace = workspace.reborrow();
        // SAFETY: a step reads only what the steps before it in its panel have written.
        let [terms, lines, reports] = self.matrices().map(|it| unsafe { it.take(&mut workspace) });
        let mut memory = Memory { a, terms: terms?, lines: lines?, reports: reports? };

        for (panel, &bands) in blocks(order, shape.panel).zip(&self.bands) {
            // One more step finishes the panel's last reflector. A lone work-group takes them all in one launch.
            let count = (panel.len() + 1).min(order - panel.start);
            for run in blocks(count, if bands.count == 1 { count } else { 1 }) {
                let steps = Steps { shape: Const(shape), bands, numbers: [run.start, run.end] };
                let range = NdRange::groups([bands.tiles(), batch], [shape.items, 1]);
                // SAFETY: the memory is this plan's, and the steps come in order.
                unsafe { take_steps(queue, range, &mut memory, out, &steps) }?;
            }
            if panel.end < order {
                // A22 -= [V W] [W V]^H
                let terms = memory.terms.as_matrix().block(panel.end.., ..)?;
                let factors = [
                    terms.block(.., ..2 * shape.panel)?,
                    terms.block(.., shape.panel..)?.adjoint(),
                ];
                let rest = memory.a.reborrow().block(panel.end.., panel.end..)?;
                let triangle = (!shape.by_products).then_some(Triangle::Lower);
                update(queue, [-T::ONE, T::ONE], factors, (rest, triangle), &mut workspace)?;
            }
        }
        Ok(())
    }
}
