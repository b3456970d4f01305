//! The host's side of the panels of one matrix: their work-groups, their pace and their launches.

use super::exchange::Exchange;
use super::{Launch, Method, Pace, Rows, Shares, Tile};
use crate::kernel::footprint::{any_buffer, any_matrix, shared_bytes};
use crate::linalg::BlasScalar;
use crate::linalg::blocking::Blocking;
use crate::linalg::groups::{halvings, no_room};
use crate::prelude::*;
use crate::{Aspect, DeviceKind, Requirement, Result, Workspace};

/// The most shares that every work-group merges for itself.
const MAX_SHARES: usize = 160;
/// The work-items for short panels, which may be those of a large batch.
const SMALL_GROUPS: [usize; 2] = [32, 128];

/// The work-groups for the panels of a batch of matrices.
#[derive(Clone, Copy)]
pub(in crate::linalg) struct Plan {
    pub tile: Tile,
    /// For each member's first panel.
    groups: usize,
    batch: usize,
}

impl Plan {
    /// `method` makes a method for code that is only measured.
    pub fn new<T: BlasScalar, M: Method<T>>(
        device: &Device,
        a: Matrix<'_, T>,
        method: impl Fn(Tile) -> M,
    ) -> Result<Self> {
        let info = device.info();
        let Blocking { panel: [width, each], panel_items, .. } = Blocking::of::<T>(info);
        let small = SMALL_GROUPS.map(|items| items.max(info.sub_group_size()));
        let items = small
            .into_iter()
            .find(|&items| a.rows() <= items)
            .unwrap_or(panel_items)
            .min(panel_items);
        // A GPU is faster with a row for each work-item, as long as it has the compute units.
        let units = if info.kind == DeviceKind::Cpu { 1 } else { info.compute_units.unwrap_or(1) };
        let is_crowded =
            a.rows() > items && a.rows().div_ceil(items).saturating_mul(a.batch()) > units;
        let each = if is_crowded { each } else { 1 };

        let measured = |tile: Tile| {
            let (mut method, step) = (method(tile), Val::zero());
            let mut rows = Rows::load(&any_matrix(), tile, step, step);
            method.propose(&rows, step);
            let share = method.merge(&Shares::of(&any_exchange(tile), step, false), step);
            method.eliminate(&mut rows, step, &share);
        };
        let with_items = |items| {
            halvings(width).take_while(|&it| it >= 4).map(move |width| Tile { width, items, each })
        };
        let fits = |tile: &Tile| {
            tile.width <= tile.items
                && shared_bytes(device, [tile.items, 1], *tile, measured).is_some()
        };
        let tile =
            halvings(items).flat_map(with_items).find(fits).ok_or_else(|| no_room::<T>(device))?;
        Ok(Self { tile, groups: a.rows().div_ceil(tile.rows()), batch: a.batch() })
    }

    /// Whether the work-groups of the first panel meet only between launches.
    pub fn is_stepwise(&self, device: &Device) -> bool {
        pace(device, self.groups, self.batch) == Pace::Stepwise
    }

    /// The slots of all members.
    fn slots(&self) -> usize {
        if self.groups > 1 { (2 * (self.groups + 1)).saturating_mul(self.batch) } else { 0 }
    }

    pub fn requirement<T>(&self) -> Requirement {
        let counters = self.slots().saturating_add(self.slots().min(1));
        Requirement::of::<T>(self.slots().saturating_mul(2 * self.tile.width))
            .and(Requirement::of::<u32>(counters))
    }
}

fn any_exchange<'a, T: Field>(tile: Tile) -> Traced<Exchange<'a, T>> {
    Traced::<Exchange<'a, T>> {
        values: any_matrix(),
        tags: any_matrix(),
        width: Const(tile.width),
        groups: 0usize.trace(false),
        is_merged: false.into(),
        arrivals: any_buffer(),
        arrived: Val::zero(),
    }
}

fn pace(device: &Device, groups: usize, batch: usize) -> Pace {
    let units = device.info().compute_units.filter(|_| device.info().has_root_barrier);
    match groups {
        ..=1 => Pace::Alone,
        _ if groups.saturating_mul(batch) <= units.unwrap_or(0).min(MAX_SHARES) => Pace::Together,
        _ => Pace::Stepwise,
    }
}

/// A [`Plan`] with its workspace.
pub(in crate::linalg) struct Panels<'a, T: Field> {
    pub plan: Plan,
    /// The shares' values, and their tags with the root barrier's counter last.
    memory: Option<(ViewMut<'a, T>, ViewMut<'a, u32>)>,
    arrived: u32,
}

impl<'a, T: Field> Panels<'a, T> {
    pub fn new(queue: &Queue, plan: Plan, workspace: &mut Workspace<'a>) -> Result<Self> {
        let slots = plan.slots();
        // SAFETY: a step reads only the slots that it has written, and the counter is zeroed below.
        let mut memory = unsafe {
            workspace
                .take_any(slots * 2 * plan.tile.width)
                .zip(workspace.take_any(slots + slots.min(1)))
        };
        if let Some((_, words)) = &mut memory {
            queue.zero(&mut words.view_mut(slots..)?)?;
        }
        Ok(Self { plan, memory, arrived: 0 })
    }

    /// Has `launch` enqueue each launch of a panel of so many rows and steps, and gives their pace.
    pub fn run(
        &mut self,
        device: &Device,
        [rows, steps]: [usize; 2],
        mut launch: impl FnMut(NdRange, &mut Launch<'_, T>) -> Result<()>,
    ) -> Result<Pace> {
        let Plan { tile, batch, .. } = self.plan;
        // Only an interpreter can afford a kernel for each height.
        let is_interpreted = device.has(Aspect::TileProduct);
        let tile = Tile {
            each: if is_interpreted { tile.each.min(rows.div_ceil(tile.items)) } else { tile.each },
            ..tile
        };
        let groups = rows.div_ceil(tile.rows());
        let pace = pace(device, groups, batch);
        let mut enqueue = |pace: Pace, step: usize| {
            let exchange = if pace == Pace::Alone { None } else { Some(self.exchange(groups)?) };
            let groups = if pace == Pace::Merging { 1 } else { groups };
            let range = NdRange::groups([groups, batch], [tile.items, 1]);
            launch(range, &mut Launch { tile: Const(tile), pace: Const(pace), step, exchange })
        };
        enqueue(pace, 0)?;
        for step in (0..steps).filter(|_| pace == Pace::Stepwise) {
            if groups > MAX_SHARES {
                enqueue(Pace::Merging, step)?;
            }
            enqueue(pace, step + 1)?;
        }
        if pace == Pace::Together {
            self.arrived = self.arrived.wrapping_add((groups * batch * steps) as u32);
        }
        Ok(pace)
    }

    fn exchange(&mut self, groups: usize) -> Result<Exchange<'_, T>> {
        let (width, sets, slots) = (self.plan.tile.width, 2 * self.plan.batch, groups + 1);
        let (values, words) = self.memory.as_mut().expect("no panel is taller than the first");
        let (tags, arrivals) = words.split_at_mut(self.plan.slots())?;
        let (len, layout) = (2 * width, Layout::RowMajor);
        Ok(Exchange {
            values: MatrixMut::strided(values, slots, len, layout, len, sets, slots * len)?,
            tags: MatrixMut::new(tags, sets, slots, layout)?,
            width: Const(width),
            groups,
            is_merged: groups > MAX_SHARES,
            arrivals,
            arrived: self.arrived,
        })
    }
}
