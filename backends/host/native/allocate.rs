//! Gives each value a register for its whole life, or else a slot of the frame.
//!
//! The two sides of a move become one value if they are never alive together. Then the values that
//! are used most, for the length of their lives, choose first.

use super::assembler::{FLOAT_REGISTERS, INTEGER_REGISTERS, Register};
use super::instruction::{Function, Instruction};
use crate::ir::Value;

/// How many times a loop is taken to repeat.
const TURNS: f64 = 8.0;

#[derive(Clone, Copy)]
pub enum Home {
    Register(Register),
    /// The slot of this value.
    Slot(Value),
}

/// A set of small numbers.
#[derive(Clone, PartialEq, Eq)]
struct Set(Vec<u64>);

impl Set {
    fn below(end: usize) -> Self {
        Self(vec![0; end.div_ceil(64)])
    }

    fn set(&mut self, number: usize, is_in: bool) {
        let word = &mut self.0[number / 64];
        *word = *word & !(1 << (number % 64)) | u64::from(is_in) << (number % 64);
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(a, b)| a & b != 0)
    }

    fn numbers(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            let rests = rests.take_while(|&rest| rest != 0);
            rests.map(move |rest| 64 * index + rest.trailing_zeros() as usize)
        })
    }
}

/// For each value, the instructions that write it or after which it is still needed.
fn lives(function: &Function) -> Vec<Set> {
    let nothing = Set::below(function.types.len());
    let mut needed_at_labels = vec![nothing.clone(); function.labels];
    let mut lives = vec![Set::below(function.instructions.len()); function.types.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        let (mut needed, mut after_asides) = (nothing.clone(), Vec::new());
        for (at, instruction) in function.instructions.iter().enumerate().rev() {
            match *instruction {
                Instruction::Label(label) if needed_at_labels[label.0] != needed => {
                    needed_at_labels[label.0].clone_from(&needed);
                    has_changed = true;
                }
                Instruction::Jump(label) => needed.clone_from(&needed_at_labels[label.0]),
                Instruction::Branch(.., label) => needed.add(&needed_at_labels[label.0]),
                Instruction::EndAside => after_asides.push(needed.clone()),
                Instruction::BeginAside => needed = after_asides.pop().expect("asides nest"),
                _ => {}
            }
            if let Some(result) = instruction.result() {
                needed.set(result.index(), true);
                needed.numbers().for_each(|value| lives[value].set(at, true));
                needed.set(result.index(), false);
            }
            instruction.operands().into_iter().for_each(|it| needed.set(it.index(), true));
        }
    }
    lives
}

/// The home of each value, in at most so many registers of each kind.
pub fn allocate(function: &Function, most: usize) -> Vec<Home> {
    let mut lives = lives(function);
    let owners = coalesce(function, &mut lives);

    let mut uses = vec![0.0; lives.len()];
    for (instruction, &depth) in function.instructions.iter().zip(&function.depths) {
        for value in instruction.operands().into_iter().chain(instruction.result()) {
            uses[owners[value.index()].index()] += TURNS.powi(depth as i32);
        }
    }
    let density =
        |value: Value| uses[value.index()] / lives[value.index()].numbers().count() as f64;
    let wants_register = |&it: &Value| uses[it.index()] > 0.0 && function.immediate(it).is_none();
    let values = (0..lives.len() as u32).map(Value);
    let mut order: Vec<_> =
        values.clone().filter(wants_register).map(|it| (it, density(it))).collect();
    order.sort_by(|(_, a), (_, b)| b.total_cmp(a));

    let unused = |&register| (register, Set::below(function.instructions.len()));
    let mut integers: Vec<_> = INTEGER_REGISTERS.iter().take(most).map(unused).collect();
    let mut floats: Vec<_> = FLOAT_REGISTERS.iter().take(most).map(unused).collect();
    let mut homes: Vec<Home> = values.map(Home::Slot).collect();
    for (value, _) in order {
        let registers = if function.is_float(value) { &mut floats } else { &mut integers };
        let life = &lives[value.index()];
        if let Some((register, busy)) = registers.iter_mut().find(|(_, busy)| !busy.meets(life)) {
            busy.add(life);
            homes[value.index()] = Home::Register(*register);
        }
    }
    owners.iter().map(|owner| homes[owner.index()]).collect()
}

/// Merges the lives of the two sides of moves, and gives the value that stands for each.
fn coalesce(function: &Function, lives: &mut [Set]) -> Vec<Value> {
    let mut owners: Vec<Value> = (0..lives.len() as u32).map(Value).collect();
    for instruction in &function.instructions {
        let &Instruction::Move(to, from) = instruction else { continue };
        let (to, from) = (owners[to.index()], owners[from.index()]);
        if function.inputs[from.index()].is_none()
            && function.is_float(to) == function.is_float(from)
            && !lives[to.index()].meets(&lives[from.index()])
        {
            let life = lives[from.index()].clone();
            lives[to.index()].add(&life);
            owners.iter_mut().filter(|owner| **owner == from).for_each(|owner| *owner = to);
        }
    }
    owners
}
