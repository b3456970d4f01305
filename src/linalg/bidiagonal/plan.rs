//! How a reduction is cut into panels and half-steps, and the memory that this takes.

use std::ops::Range;

use super::BidiagonalOptions;
use super::finish::FinishTile;
use super::fit::Fit;
use super::sweep::SweepTile;
use super::tuning::Tuning;
use super::unblocked::Room;
use super::workspace::Map;
use crate::collective::room_for_products;
use crate::linalg::BlasScalar;
use crate::{Device, DeviceInfo, Error, Layout, Matrix, Requirement, Result};

/// How much of the reduction is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Goal {
    /// LABRD: this many steps, with the rest of the matrix left as it is.
    Panel(usize),
    /// GEBRD.
    Whole,
}

/// The plan of one call.
///
/// The kernels work on the *view*: the matrix or its transpose, whichever has contiguous columns.
/// They always start with a column. Where the view's reduction starts with a row, they are shifted
/// by a *blank* half-step, on a column of zeros imagined to the left of it. So half-step `h` has its
/// pivot in row `h / 2` and column `(h + 1) / 2 - shift`.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub goal: Goal,
    /// Whether the view is the transpose.
    pub transposed: bool,
    /// The rows and the columns of the view.
    pub size: [usize; 2],
    pub batch: usize,
    /// 1 if there is a blank half-step.
    pub shift: usize,
    /// The number of half-steps, the blank one included.
    pub halves: usize,
    /// The half-steps that panels do; one launch does the rest.
    pub blocked: usize,
    /// Whether each half-step is instead applied at once, in launches of its own.
    pub is_stepwise: bool,
    /// Whether the panels work on a column-major copy of the view.
    pub copies: bool,
    pub map: Map,
    pub tuning: Tuning,
}

impl Plan {
    /// The plan for a matrix, or `None` if there is nothing to do.
    pub fn new<T: BlasScalar>(
        device: &Device,
        a: Matrix<'_, T>,
        goal: Goal,
        options: &BidiagonalOptions,
    ) -> Result<Option<Self>> {
        let (m, n) = (a.rows(), a.cols());
        let fit = Fit::of::<T>(device).ok_or_else(|| Error::Unsupported {
            device: device.to_string(),
            what: "a work-group that is large enough for a bidiagonal reduction".into(),
        })?;
        let tuning = Tuning::new(device.info(), fit, a, options)?;
        let steps = match goal {
            Goal::Panel(nb) if nb > m.min(n) => {
                return Err(Error::InvalidSize(format!(
                    "nb is {nb}, and a {m} x {n} matrix has only {} steps",
                    m.min(n)
                )));
            }
            Goal::Panel(nb) => nb,
            Goal::Whole => m.min(n),
        };
        if steps == 0 || a.is_empty() {
            return Ok(None);
        }
        check_arithmetic::<T>(device)?;

        let row_major = a.layout() == Layout::RowMajor;
        let turns = if row_major { tuning.turns(n, m) } else { tuning.turns(m, n) };
        let fits_a_room = tuning.room(m.max(n), m.min(n)).is_some();
        // One launch is still the better for many small matrices.
        let is_stepwise =
            goal == Goal::Whole && tuning.is_stepwise && !(fits_a_room && a.batch() > 1);
        let has_panels = goal != Goal::Whole || !(is_stepwise || fits_a_room);
        let transposed = if has_panels { row_major != turns } else { m < n };

        let shift = usize::from(transposed == (m >= n));
        let halves = (2 * steps).min(2 * m.min(n) - 1) + shift;
        let terms = match goal {
            Goal::Panel(_) if halves <= tuning.group_size => halves,
            Goal::Panel(_) => tuning.group_size,
            Goal::Whole => (2 * tuning.block_size).min(halves),
        };
        let size = if transposed { [n, m] } else { [m, n] };
        // LABRD may not update the matrix between its panels.
        let copies = has_panels && (turns || (goal != Goal::Whole && terms < halves));
        let mut plan = Self {
            goal,
            transposed,
            size,
            batch: a.batch(),
            shift,
            halves,
            blocked: 0,
            is_stepwise,
            copies,
            map: Map::default(),
            tuning,
        };
        if has_panels {
            let fits = |&half: &usize| goal == Goal::Whole && plan.room(half).is_some();
            plan.blocked = (terms..halves).step_by(terms).find(fits).unwrap_or(halves);
            let sweeps = (0..plan.blocked).step_by(2).map(|half| plan.sweep(half).1);
            let finishes = (0..=plan.blocked)
                .step_by(2)
                .filter(|&half| half / 2 <= size[0])
                .map(|half| plan.prepare(half).1);
            let products = sweeps.fold(0, usize::max) * (1 + usize::from(plan.tuning.by_products));
            plan.map = Map::new(size, terms, products, finishes.fold(0, usize::max));
        }
        Ok(Some(plan))
    }

    /// Whether one launch does everything, scaling included.
    pub fn is_one_launch(&self) -> bool {
        self.blocked == 0 && !self.is_stepwise
    }

    /// The half-steps of each panel.
    pub fn panels(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.blocked).step_by(self.map.terms.max(1));
        starts.map(|start| start..self.blocked.min(start + self.map.terms))
    }

    /// The row and the column of a half-step's pivot. The blank one is given column 0.
    pub fn pivot(&self, half: usize) -> [usize; 2] {
        [half / 2, half.div_ceil(2).saturating_sub(self.shift)]
    }

    /// The rows and the columns from a half-step's pivot on.
    fn remainder(&self, half: usize) -> [usize; 2] {
        let [row, col] = self.pivot(half);
        [self.size[0] - row, self.size[1] - col]
    }

    /// The launch that does a column's half-step.
    pub fn sweep(&self, half: usize) -> (SweepTile, usize) {
        let [rows, cols] = self.remainder(half + 1);
        self.tuning.sweep(rows, cols)
    }

    /// The launch that prepares the column of a half-step.
    pub fn prepare(&self, half: usize) -> (FinishTile, usize) {
        let [rows, cols] = self.remainder(half);
        self.tuning.finish(rows, cols)
    }

    /// The launch that does every half-step from a column's on, if they fit in one.
    pub fn room(&self, half: usize) -> Option<Room> {
        let [rows, cols] = self.remainder(half);
        self.tuning.room(rows, cols)
    }

    /// The elements of the panels' workspace, or else of the current taus, and of the copy.
    pub fn workspace(&self) -> [usize; 2] {
        let copy = if self.copies { self.size[0] * self.size[1] } else { 0 };
        let work = if self.is_stepwise { 1 } else { self.map.len };
        [work, copy].map(|len| len.saturating_mul(self.batch))
    }

    /// Those two, and the room for the updates, of which the first is the largest.
    pub fn requirement<T: BlasScalar>(&self, info: &DeviceInfo) -> Requirement {
        let [work, copy] = self.workspace().map(Requirement::of::<T>);
        let update = self.panels().next().filter(|first| first.end < self.halves).map(|first| {
            let [rows, cols] = self.remainder(first.end);
            room_for_products::<T>(info, [rows, cols, self.map.terms], self.batch)
        });
        work.and(copy).and(update.unwrap_or_default())
    }
}

/// Refuses a type that the device cannot compute with, before any work.
fn check_arithmetic<T: BlasScalar>(device: &Device) -> Result<()> {
    // A double's exponent is read from its bits.
    let needs = [crate::Aspect::Fp64, crate::Aspect::Int64];
    match needs.into_iter().find(|&aspect| size_of::<T::Real>() == 8 && !device.has(aspect)) {
        Some(aspect) => Err(Error::Unsupported {
            device: device.to_string(),
            what: format!("{aspect:?}, which a reduction in double precision needs"),
        }),
        None => Ok(()),
    }
}
