//! Keeps two 16-bit variables in one word where they are always assigned together.
//!
//! Apart, a vector that is loaded in one iteration and stored in the next would take twice the
//! registers, and unpacking it would make the work-item wait for the load at once.

use rustc_hash::FxHashMap;

use super::Printer;
use crate::ir::{self, Op, Statement, Variable};

/// For each variable of a pair, both of them: the low half, which names the word, and the high.
pub type Pairs = FxHashMap<Variable, [Variable; 2]>;

pub fn find(kernel: &ir::Kernel) -> Pairs {
    let mut blocks = vec![&kernel.body];
    let mut assignments = vec![0usize; kernel.variables.len()];
    ir::walk(&kernel.body, &mut |statement| match statement {
        Statement::If { then, otherwise, .. } => blocks.extend([then, otherwise]),
        Statement::Loop(body) => blocks.push(body),
        Statement::Assign(variable, _) => assignments[variable.index()] += 1,
        _ => {}
    });
    let ty = |variable: &Variable| kernel.variables[variable.index()];
    let mut together = FxHashMap::<[Variable; 2], usize>::default();
    for block in blocks {
        let mut rest = &block[..];
        while let [first, after @ ..] = rest {
            rest = after;
            if let (Statement::Assign(low, _), [Statement::Assign(high, _), after @ ..]) =
                (first, after)
                && ty(low).size_bytes() == 2
                && ty(low) == ty(high)
            {
                *together.entry([*low, *high]).or_default() += 1;
                rest = after;
            }
        }
    }
    together.retain(|pair, count| pair.iter().all(|half| assignments[half.index()] == *count));
    together.into_keys().flat_map(|pair| pair.map(|half| (half, pair))).collect()
}

impl Printer<'_> {
    /// Prints the first statements if they use a pair, and gives their number.
    pub(super) fn paired(&mut self, statements: &[Statement]) -> Option<usize> {
        let (Statement::Assign(variable, _) | Statement::Let(_, Op::Read(variable))) =
            statements.first()?
        else {
            return None;
        };
        let [low, high] = *self.pairs.get(variable)?;
        let ty = self.kernel.variables[low.index()];
        self.variables.insert(low);
        match *statements {
            [Statement::Assign(_, a), Statement::Assign(_, b), ..] => {
                let word = self.pack(&[a, b], ty);
                self.line(format_args!("x{} = {word};", low.0));
                Some(2)
            }
            [Statement::Let(a, _), Statement::Let(b, Op::Read(next)), ..]
                if [*variable, next] == [low, high] =>
            {
                let word = self.temporary("let", &format!("x{}", low.0));
                self.unpack(&[a, b], ty, word);
                Some(2)
            }
            [Statement::Let(value, _), ..] => {
                let half = if *variable == low { "& 0xffffu" } else { ">> 16u" };
                self.define(value, &format!("x{} {half}", low.0));
                Some(1)
            }
            _ => None,
        }
    }
}
