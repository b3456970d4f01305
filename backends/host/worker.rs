//! One thread's part in a launch.

use std::ops::Range;
use std::time::Instant;

use super::interpreter::{Binding, Machine};
use super::native::{self, Frame};
use super::program::Compiled;
use super::race::{Engine, Race};
use crate::Result;

pub(super) struct Worker<'a> {
    program: &'a Compiled,
    grid: [u64; 3],
    buffers: &'a [Binding],
    scalars: &'a [u64],
    /// The most work-groups that the interpreter runs at once.
    batch: usize,
    race: Race,
    /// Each engine's state is made when it is first needed.
    machine: Option<Machine<'a>>,
    frame: Option<Frame<'a>>,
}

/// The coordinates of a work-group, from its number.
fn coordinates(number: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [number % width, number / width % height, number / width / height]
}

impl<'a> Worker<'a> {
    /// # Safety
    ///
    /// As for [`Machine::new`], from the first call of [`Self::run`] to the end of [`Self::finish`].
    pub unsafe fn new(
        program: &'a Compiled,
        grid: [u64; 3],
        buffers: &'a [Binding],
        scalars: &'a [u64],
    ) -> Self {
        let batch = if program.check { 1 } else { program.code.batch(grid[0]) };
        let race = *program.race.lock();
        Self { program, grid, buffers, scalars, batch, race, machine: None, frame: None }
    }

    /// Runs some of these work-groups, at least the first, and leaves the rest in the range.
    pub fn run(&mut self, groups: &mut Range<u64>) -> Result<()> {
        let Some(native) = &self.program.native else { return self.interpret(groups) };
        let (engine, wanted) = self.race.next_turn();
        let count = wanted.min(groups.end - groups.start).next_multiple_of(self.batch as u64);
        let mut turn = groups.start..groups.end.min(groups.start + count);
        let (count, start) = (turn.end - turn.start, Instant::now());
        groups.start = turn.end;
        match engine {
            Engine::Native => self.run_natively(native, turn)?,
            Engine::Interpreter => {
                while !turn.is_empty() {
                    self.interpret(&mut turn)?;
                }
            }
        }
        self.race.record(engine, count, start.elapsed().as_nanos() as f64);
        Ok(())
    }

    /// Runs one batch from the start of the range.
    fn interpret(&mut self, groups: &mut Range<u64>) -> Result<()> {
        let Compiled { code, check, .. } = self.program;
        // SAFETY: the promise of `new`.
        let new = || unsafe { Machine::new(code, self.buffers, self.scalars, self.batch, *check) };
        let group @ [x, ..] = coordinates(groups.start, self.grid);
        let count = (groups.end - groups.start).min(self.grid[0] - x).min(self.batch as u64);
        groups.start += count;
        self.machine.get_or_insert_with(new).run(group, count as usize)
    }

    fn run_natively(&mut self, code: &'a native::Code, mut groups: Range<u64>) -> Result<()> {
        // SAFETY: the promise of `new`.
        let new = || unsafe { Frame::new(code, self.buffers, self.scalars) };
        let frame = self.frame.get_or_insert_with(new);
        groups.try_for_each(|number| frame.run(coordinates(number, self.grid)))
    }

    pub fn finish(self) {
        if self.program.native.is_some() && (self.frame.is_some() || self.machine.is_some()) {
            *self.program.race.lock() = self.race;
        }
        if let Some(machine) = self.machine {
            machine.finish();
        }
    }
}
