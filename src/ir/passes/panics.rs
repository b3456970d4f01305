//! Lowers a panic to a failed check and the end of the work-item.
//!
//! A work-item cannot simply return if others may wait for it at a barrier. There it sets a flag and
//! runs on with no effect: it writes nothing, reads only what the whole group does, fails no other
//! check, and leaves any loop that it is in on its own.

use std::mem::take;

use crate::ScalarType::Bool;
use crate::ir::*;

struct Lowering {
    uniformity: Uniformity,
    /// How many collective operations come after this point in source order.
    collectives_left: usize,
    /// Whether a loop round this point has a collective operation.
    is_in_collective_loop: bool,
    /// The next loop and the next panic, in source order.
    next: [usize; 2],
    /// Set by a work-item that has panicked and runs on.
    flag: Option<Variable>,
}

fn is_panic(statement: &Statement) -> bool {
    matches!(statement, Statement::Recorded(Recorded::Panic(_)))
}

pub fn lower(kernel: &mut Kernel) {
    if !contains(&kernel.body, &is_panic) {
        return;
    }
    let mut collectives_left = 0;
    walk(&kernel.body, &mut |it| collectives_left += usize::from(it.is_collective()));
    let uniformity = Uniformity::of(kernel, true);
    let mut lowering = Lowering {
        uniformity,
        collectives_left,
        is_in_collective_loop: false,
        next: [0; 2],
        flag: None,
    };
    Builder::rebuild(kernel, |builder, body| {
        let body = builder.nested(|builder| lowering.block(builder, body));
        if lowering.flag.is_some() {
            // The side of an `if` that panics assigns none of its results.
            (0..builder.kernel.variables.len() as u32).for_each(|it| builder.set(Variable(it), 0));
        }
        body.into_iter().for_each(|statement| builder.emit(statement));
    });
}

impl Lowering {
    fn block(&mut self, builder: &mut Builder<'_>, block: Block) {
        for statement in block {
            self.collectives_left -= usize::from(statement.is_collective());
            match statement {
                Statement::Recorded(Recorded::Panic(fault)) => self.panic(builder, fault),
                _ if statement.is_loop() => self.repeat(builder, statement),
                _ => self.plain(builder, statement),
            }
        }
    }

    fn inner_blocks(&mut self, builder: &mut Builder<'_>, statement: &mut Statement) {
        for inner in statement.blocks_mut() {
            let old = take(inner);
            *inner = builder.nested(|builder| self.block(builder, old));
        }
    }

    fn panic(&mut self, builder: &mut Builder<'_>, fault: Box<Fault>) {
        let is_together = self.uniformity.panics[self.next[1]] == Spread::WorkGroup;
        self.next[1] += 1;
        let condition = match self.flag {
            Some(flag) => builder.read(flag),
            None => builder.literal(Bool, 0),
        };
        builder.emit(Recorded::Check { condition, fault }.into());
        if is_together || self.collectives_left == 0 && !self.is_in_collective_loop {
            return builder.emit(Statement::Return);
        }
        let flag = *self.flag.get_or_insert_with(|| builder.variable(Bool));
        builder.set(flag, 1);
    }

    fn repeat(&mut self, builder: &mut Builder<'_>, mut statement: Statement) {
        let is_alone = self.uniformity.loops[self.next[0]] == Spread::WorkItem;
        self.next[0] += 1;
        let whole = std::slice::from_ref(&statement);
        let is_collective = contains(whole, &Statement::is_collective);
        let outer = self.is_in_collective_loop;
        self.is_in_collective_loop |= is_collective;
        // A panic late in the body comes before what is early in the next turn.
        if contains(whole, &is_panic) && (self.is_in_collective_loop || self.collectives_left > 0) {
            self.flag.get_or_insert_with(|| builder.variable(Bool));
        }
        self.inner_blocks(builder, &mut statement);
        self.is_in_collective_loop = outer;
        if let Some(flag) = self.flag.filter(|_| is_alone && !is_collective) {
            let test = builder.nested(|builder| {
                let has_panicked = builder.read(flag);
                builder.when(has_panicked, |builder| builder.emit(Statement::Break));
            });
            statement.blocks_mut().for_each(|body| drop(body.splice(..0, test.clone())));
        }
        builder.emit(statement);
    }

    fn plain(&mut self, builder: &mut Builder<'_>, mut statement: Statement) {
        self.inner_blocks(builder, &mut statement);
        let Some(flag) = self.flag else { return builder.emit(statement) };
        let silence = |builder: &mut Builder<'_>, guard: &mut Option<Value>| {
            let has_panicked = builder.read(flag);
            let is_alive = builder.unary(Unary::Not, has_panicked);
            *guard = Some(guard.map_or(is_alive, |it| builder.binary(Binary::And, it, is_alive)));
        };
        match &mut statement {
            Statement::Store { guard, .. } => silence(builder, guard),
            Statement::Load { from, guard, .. }
                if self.uniformity.value(from.index) == Spread::WorkItem =>
            {
                silence(builder, guard);
            }
            Statement::Recorded(Recorded::Check { condition, .. }) => {
                let has_panicked = builder.read(flag);
                *condition = builder.binary(Binary::Or, *condition, has_panicked);
            }
            Statement::Atomic { result, at, .. } => {
                let (zero, has_panicked) = (builder.literal(at.ty, 0), builder.read(flag));
                let (old, inner) = (builder.variable_holding(zero), builder.fresh(at.ty));
                let result = std::mem::replace(result, inner);
                builder.branch(
                    has_panicked,
                    Vec::new(),
                    vec![statement, Statement::Assign(old, inner)],
                );
                return builder.emit(Statement::Let(result, Op::Read(old)));
            }
            _ => {}
        }
        builder.emit(statement);
    }
}
