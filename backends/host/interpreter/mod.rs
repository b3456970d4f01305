//! Runs a kernel one work-group at a time, and each operation over the whole work-group at once.
//! Work-groups that cannot tell are run several at a time, as one ([`batching`]).
//!
//! A register holds one primitive for each work-item (a lane), and a [`Mask`] says which lanes the
//! control flow has brought to the current step. So the cost of interpreting is paid once for the
//! work-group, the arithmetic is vector loops, and a barrier is nothing at all.
//!
//! Most indices and conditions need no loop either. A register remembers when its lanes are all
//! equal, evenly spaced, or true on one run ([`Shape`]), and then an addition, a bounds check or a
//! branch takes constant time and a load is a block copy. Shapes are found as the kernel runs, so
//! they also cover what no analysis could prove, such as a guard that fails only at the edge.

mod access;
mod area;
mod arithmetic;
mod async_copy;
mod atomic;
mod batching;
mod bounds;
mod checker;
mod chunks;
mod code;
mod conditions;
mod division;
mod fragments;
mod functions;
mod liveness;
mod locate;
mod mask;
mod moves;
mod product;
mod registers;
mod shortcuts;
mod slot;
mod splitting;
mod sub_group;
mod tally;
mod tile;
mod word;
mod wraps;

use std::ops::Range;

use area::Area;
pub use area::{AreaKind, describe_overrun};
use async_copy::Copies;
use checker::Checker;
pub use checker::Touch;
pub use code::Code;
use code::Step;
pub use mask::MAX_GROUP_SIZE;
use mask::Mask;
use registers::Registers;
use slot::Shape;
use tally::Tallies;

use crate::ir::Site;
use crate::{Error, Result};

/// The discriminant of the `nth` variant of an enum that is matched at every step.
///
/// They are far apart so that a `match` becomes branches, not a table. Where indirect jumps are
/// restricted, as in most virtual machines, each jump through a table is mispredicted, and costs
/// more than a whole step.
const fn tag(nth: u16) -> u16 {
    21 * nth
}

/// An allocation that a launch is given.
#[derive(Clone, Copy)]
pub struct Binding {
    pub start: *mut u8,
    pub bytes: usize,
    /// Whether it takes a kernel's own fault reports, which race by design.
    pub is_status: bool,
}

/// Why a work-group stopped.
enum Stop {
    Fault {
        site: Site,
        reason: String,
    },
    /// Its lanes are to start again, in [two parts](splitting) that meet here.
    Split {
        lane: usize,
    },
}

type Outcome<T = ()> = Result<T, Box<Stop>>;

#[cold]
fn fault<T>(site: Site, reason: String) -> Outcome<T> {
    Err(Box::new(Stop::Fault { site, reason }))
}

/// One thread's state for one launch.
pub struct Machine<'a> {
    code: &'a Code,
    registers: Registers,
    /// The buffers, then the shared arrays, then the private arrays.
    areas: Vec<Area>,
    active: Mask,
    /// Whether any lane has stored or done an atomic operation.
    has_written: bool,
    /// Where each lane of an irregular access goes.
    offsets: Vec<usize>,
    tallies: Tallies,
    copies: Copies,
    /// The elements of each fragment, by sub-group and then by row.
    fragments: Vec<Vec<f64>>,
    checker: Option<Box<Checker>>,
}

/// The lanes that have left the body of the innermost loop.
#[derive(Default)]
struct Exits {
    broken: Mask,
    continued: Mask,
}

impl<'a> Machine<'a> {
    /// `batch` is the most work-groups that it will run at once: see [`Code::batch`].
    ///
    /// # Safety
    ///
    /// During each call of [`Machine::run`] or [`Machine::finish`], the buffers must be alive and aligned for their types,
    /// and only machines of the same launch may write what it reads or touch what it writes.
    pub unsafe fn new(
        code: &'a Code,
        buffers: &[Binding],
        scalars: &[u64],
        batch: usize,
        check: bool,
    ) -> Self {
        let registers = Registers::new(code, scalars, batch * code.group_size);
        let areas = Area::all(code, buffers, registers.arrays());
        Self {
            code,
            checker: check.then(|| Box::new(Checker::new(code, &areas))),
            tallies: if check {
                Tallies::default()
            } else {
                Tallies::new(&code.counter_sizes, &areas)
            },
            registers,
            areas,
            active: Mask::default(),
            has_written: false,
            offsets: Vec::new(),
            copies: Copies::default(),
            fragments: code.fragments.iter().map(|ty| fragments::storage(code, ty)).collect(),
        }
    }

    /// Runs `count` work-groups along dimension 0, from the one at these coordinates.
    pub fn run(&mut self, group: [u64; 3], count: usize) -> Result<()> {
        let work_items = count * self.code.group_size;
        assert!(work_items <= self.registers.lanes);
        let mut lanes = 0..work_items;
        while !lanes.is_empty() {
            match self.run_lanes(group, lanes.clone()).map_err(|stop| *stop) {
                Ok(()) => lanes = lanes.end..work_items,
                Err(Stop::Split { lane }) => lanes.end = lane,
                Err(Stop::Fault { site, reason }) => {
                    let reason = match count {
                        1 => format!("{reason} (in work-group {group:?})"),
                        _ => format!("{reason} (in one of {count} work-groups from {group:?})"),
                    };
                    let kernel = self.code.name.clone();
                    return Err(Error::KernelFault { kernel, location: site, reason });
                }
            }
        }
        Ok(())
    }

    fn run_lanes(&mut self, group: [u64; 3], lanes: Range<usize>) -> Outcome {
        self.registers.set_group(group, lanes.len());
        (self.active, self.has_written) = (Mask::dense(lanes), false);
        self.copies.clear();
        if let Some(checker) = &mut self.checker {
            checker.begin_group();
        }
        self.block(&self.code.body, &mut Exits::default())
    }

    /// Does what the work-groups have left for later.
    pub fn finish(self) {
        word::finish_streams();
        // SAFETY: the promise of `new`.
        unsafe { self.tallies.hand_in() }
    }

    /// Runs steps while any lane is active. The lanes that reach the end stay active.
    fn block(&mut self, steps: &[Step], exits: &mut Exits) -> Outcome {
        for step in steps {
            match step {
                Step::Compute(compute) => self.registers.compute(compute, &self.active),
                Step::Select { to, from } => self.registers.select(*to, *from, &self.active),
                Step::Copy { to, from } => self.registers.copy(*to, *from, &self.active),
                Step::Lookup { to, table, index } => {
                    self.registers.look_up(*to, &self.code.tables[*table], *index, &self.active);
                }
                Step::Assign(assign) => self.registers.assign(assign, &self.active),
                Step::Bounds(bounds) => {
                    if self.registers.try_bounds(bounds, &self.active).is_none() {
                        self.block(&bounds.steps, exits)?;
                        if self.active.is_empty() {
                            break;
                        }
                    }
                }
                Step::Load(load) => self.load(load)?,
                Step::Store(store) => self.store(store)?,
                Step::Atomic(atomic) => self.atomic(atomic)?,
                Step::If { condition, then, otherwise } => {
                    match self.registers.shape(*condition) {
                        Shape::Uniform(0) if otherwise.is_empty() => continue,
                        Shape::Uniform(0) => self.block(otherwise, exits)?,
                        Shape::Uniform(_) => self.block(then, exits)?,
                        _ => {
                            let taken = self.registers.filter(*condition, &self.active);
                            self.diverge(taken, [then, otherwise], exits)?;
                        }
                    }
                    if self.active.is_empty() {
                        break;
                    }
                }
                Step::Loop(body) => {
                    self.repeat(body)?;
                    if self.active.is_empty() {
                        break;
                    }
                }
                Step::Break => return self.leave(&mut exits.broken),
                Step::Continue => return self.leave(&mut exits.continued),
                Step::Return => return self.leave(&mut Mask::default()),
                Step::Barrier { global, site } => self.barrier(*global, site)?,
                Step::SubGroupBarrier(site) => self.sub_group_barrier(site)?,
                Step::Shuffle(shuffle) => self.shuffle(shuffle)?,
                Step::AsyncCopy(copy) => self.start_copy(copy)?,
                Step::AsyncCommit => self.copies.commit(&self.active),
                Step::AsyncWait(batches) => self.finish_copies(*batches)?,
                Step::Fragment(step) => self.fragment(step)?,
                Step::Tile(tile) => self.tile_product(tile)?,
                Step::Split(split) => self.split(split)?,
                Step::NoteWrap(note) => note.point_out(&self.code.name),
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn diverge(&mut self, taken: Mask, branches: [&[Step]; 2], exits: &mut Exits) -> Outcome {
        if let [then, []] = branches {
            return self.detour(taken, then, exits);
        }
        let others = self.active.without(&taken);
        let mut rejoined = Mask::default();
        for (lanes, branch) in [taken, others].into_iter().zip(branches) {
            self.active = lanes;
            if !self.active.is_empty() {
                self.block(branch, exits)?;
            }
            rejoined.absorb(&mut self.active);
        }
        self.active = rejoined;
        Ok(())
    }

    /// Runs steps in some of the active lanes. They usually all come back, or all leave.
    fn detour(&mut self, taken: Mask, steps: &[Step], exits: &mut Exits) -> Outcome {
        if taken.is_empty() {
            return Ok(());
        }
        let before = std::mem::replace(&mut self.active, taken.clone());
        self.block(steps, exits)?;
        if self.active.count() == taken.count() {
            self.active = before;
        } else {
            self.active.absorb(&mut before.without(&taken));
        }
        Ok(())
    }

    #[inline(never)]
    fn repeat(&mut self, body: &[Step]) -> Outcome {
        let mut exits = Exits::default();
        while !self.active.is_empty() {
            self.block(body, &mut exits)?;
            self.active.absorb(&mut exits.continued);
        }
        self.active = exits.broken;
        Ok(())
    }

    fn leave(&mut self, to: &mut Mask) -> Outcome {
        to.absorb(&mut self.active);
        Ok(())
    }

    fn barrier(&mut self, global: bool, site: Site) -> Outcome {
        let Some(checker) = &mut self.checker else { return Ok(()) };
        let (arrived, size) = (self.active.count(), self.code.group_size);
        if arrived < size {
            let reason = format!("divergent barrier: only {arrived} of {size} work-items reach it");
            return fault(site, reason);
        }
        checker.barrier(global);
        Ok(())
    }
}
