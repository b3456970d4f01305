//! Random programs over several queues and threads give the result of running them in sequence.

use std::ops::Range;
use std::thread;

use compat::{AsView, AsViewMut, Buffer, Managed, Order, Pending, Queue, Result, View, ViewMut};
use fastrand::Rng;
use parking_lot::RwLock;

use crate::common::Suite;
use crate::kernels::{add, blend, slowly_store};

const LEN: usize = 64;
const SLOTS: usize = 6;
const THREADS: u64 = 3;
const STEPS: usize = 150;

pub fn register(suite: &mut Suite) {
    for seed in 0..4 {
        suite.case(format!("programs::seed_{seed}"), move |queue| run(queue, seed));
    }
}

enum Memory {
    Buffer(Buffer<u32>),
    Managed(Managed<u32>),
}

/// Device memory, and what it would hold if each step had finished before the next began.
///
/// A step holds the locks of its slots while it enqueues, as borrows would, and updates the model
/// meanwhile. So the model follows the order in which the threads happened to enqueue.
struct Slot {
    memory: Memory,
    model: Vec<u32>,
}

impl Slot {
    fn new(queue: &Queue, rng: &mut Rng) -> Result<Self> {
        let value = rng.u32(..);
        let (memory, value) = match rng.u8(..4) {
            0 => (Memory::Managed(queue.managed(LEN)?), 0),
            1 => (Memory::Buffer(queue.zeros(LEN)?), 0),
            _ => (Memory::Buffer(queue.filled(LEN, value)?), value),
        };
        Ok(Self { memory, model: vec![value; LEN] })
    }

    fn part(&self, range: Range<usize>) -> Result<(View<'_, u32>, &[u32])> {
        let view = match &self.memory {
            Memory::Buffer(buffer) => buffer.as_view(),
            Memory::Managed(managed) => managed.as_view(),
        };
        Ok((view.view(range.clone())?, &self.model[range]))
    }

    fn part_mut(&mut self, range: Range<usize>) -> Result<(ViewMut<'_, u32>, &mut [u32])> {
        let view = match &mut self.memory {
            Memory::Buffer(buffer) => buffer.as_view_mut(),
            Memory::Managed(managed) => managed.as_view_mut(),
        };
        Ok((view.into_range(range.clone())?, &mut self.model[range]))
    }
}

fn run(queue: &Queue, seed: u64) -> Result<()> {
    let orders = [Order::InOrder, Order::InOrder, Order::OutOfOrder];
    let queues = orders.map(|order| queue.device().create_queue(order));
    let queues = queues.into_iter().collect::<Result<Vec<_>>>()?;
    let mut rng = Rng::with_seed(seed);
    let slots = (0..SLOTS).map(|_| Slot::new(queue, &mut rng).map(RwLock::new));
    let slots = slots.collect::<Result<Vec<_>>>()?;

    let program = |mut rng: Rng| -> Result<()> {
        let mut downloads = Vec::new();
        for _ in 0..STEPS {
            step(&queues[rng.usize(..queues.len())], &slots, &mut rng, &mut downloads)?;
        }
        for (pending, expected) in downloads {
            assert_eq!(pending.wait()?, expected);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let rngs = (0..THREADS).map(|_| rng.fork());
        let threads: Vec<_> = rngs.map(|rng| scope.spawn(move || program(rng))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    for slot in slots.into_iter().map(RwLock::into_inner) {
        assert_eq!(slot.part(0..LEN)?.0.to_vec()?, slot.model);
    }
    Ok(())
}

fn range_of(len: usize, rng: &mut Rng) -> Range<usize> {
    let start = rng.usize(..=LEN - len);
    start..start + len
}

fn step(
    queue: &Queue,
    slots: &[RwLock<Slot>],
    rng: &mut Rng,
    downloads: &mut Vec<(Pending<u32>, Vec<u32>)>,
) -> Result<()> {
    let (index, len, value) = (rng.usize(..SLOTS), rng.usize(..=LEN), rng.u32(..));
    let range = range_of(len, rng);
    match rng.u8(..40) {
        0..16 => {
            let other = (index + rng.usize(1..SLOTS)) % SLOTS;
            // Locks are taken in the order of the slots.
            let earlier = (other < index).then(|| slots[other].read());
            let mut to = slots[index].write();
            let from = earlier.unwrap_or_else(|| slots[other].read());
            combine(queue, from.part(range_of(len, rng))?, to.part_mut(range)?, rng)?;
        }
        16..19 => {
            let mut slot = slots[index].write();
            let (whole, model) = slot.part_mut(0..len / 2 * 2)?;
            let (front, back) = whole.into_split_at(len / 2)?;
            let (front_model, back_model) = model.split_at_mut(len / 2);
            combine(queue, (front.as_view(), front_model), (back, back_model), rng)?;
        }
        19..30 => {
            let mut slot = slots[index].write();
            change(queue, slot.part_mut(range)?, rng)?;
        }
        30..34 => *slots[index].write() = Slot::new(queue, rng)?,
        34..38 => {
            let slot = slots[index].read();
            let (view, model) = slot.part(range)?;
            downloads.push((queue.download(&view)?, model.to_vec()));
        }
        _ => match &mut *slots[index].write() {
            Slot { memory: Memory::Managed(managed), model } => {
                let mut guard = managed.write()?;
                assert_eq!(*guard, **model);
                guard[range.clone()].fill(value);
                model[range].fill(value);
            }
            Slot { memory: Memory::Buffer(buffer), model } => assert_eq!(buffer.to_vec()?, *model),
        },
    }
    Ok(())
}

/// A copy, or a launch that reads one range and updates another.
fn combine(
    queue: &Queue,
    (from, from_model): (View<'_, u32>, &[u32]),
    (mut to, to_model): (ViewMut<'_, u32>, &mut [u32]),
    rng: &mut Rng,
) -> Result<()> {
    let (scale, factor) =
        if rng.u8(..4) == 0 { (0, 1) } else { (rng.u32(..) | 1, rng.u32(..) | 1) };
    match scale {
        0 => queue.copy(&from, &mut to)?,
        _ => blend(queue, to.len(), scale, factor, &from, &mut to)?,
    };
    for (to, from) in to_model.iter_mut().zip(from_model) {
        *to = scale.wrapping_mul(*to).wrapping_add(factor.wrapping_mul(*from));
    }
    Ok(())
}

/// One of the ways to write a single range.
fn change(
    queue: &Queue,
    (mut to, model): (ViewMut<'_, u32>, &mut [u32]),
    rng: &mut Rng,
) -> Result<()> {
    let value = rng.u32(..);
    match rng.u8(..8) {
        0 => drop(slowly_store(queue, &mut to, value)?),
        1 => drop(queue.fill(&mut to, value)?),
        2 => queue.write(&mut to, &vec![value; model.len()])?,
        3 => {
            let mut staging = queue.pinned(model.len())?;
            staging.write()?.fill(value);
            queue.write_async(&mut to, &staging)?;
        }
        _ => {
            model.iter_mut().for_each(|element| *element = element.wrapping_add(value));
            return add(queue, model.len(), value, &mut to).map(drop);
        }
    }
    model.fill(value);
    Ok(())
}
