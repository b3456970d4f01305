//! Gives values and variables their registers, reusing each as soon as it is free.
//!
//! An unrolled kernel has tens of thousands of values and few alive at once, and only those few fit
//! in the cache. Statements are numbered in source order; the end of a loop takes a number too.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Kernel, Op, Statement, Value, Variable};

/// Where each value and variable lives.
pub struct Allocation {
    /// What the first registers hold for a whole work-group. They need no room for lanes.
    pub presets: Vec<Op>,
    /// How many registers follow the presets.
    pub registers: usize,
    /// The register of each node: the values, and then the variables.
    homes: Vec<u32>,
    first_variable: usize,
    /// The assignments, by variable and count so far, that are the last use of their value.
    last_uses: FxHashSet<(Variable, usize)>,
    /// The assignments, likewise, after which only the active lanes read their variable.
    narrowing: FxHashSet<(Variable, usize)>,
    scoped: Vec<bool>,
}

impl Allocation {
    pub fn of(kernel: &Kernel) -> Self {
        let first_variable = kernel.values.len();
        let nodes = first_variable + kernel.variables.len();
        let mut scan = Scan {
            kernel,
            in_place: FxHashSet::default(),
            first_variable,
            now: 0,
            owner: (0..nodes).collect(),
            lives: vec![None; nodes + kernel.variables.len()],
            histories: vec![History::default(); kernel.variables.len()],
            loops: Vec::new(),
            loop_ends: Vec::new(),
            open: Vec::new(),
            reads: Vec::new(),
            presets: Vec::new(),
        };
        scan.block(&kernel.body);
        scan.share_reads();
        scan.allocate()
    }

    pub fn value(&self, value: Value) -> u32 {
        self.homes[value.index()]
    }

    pub fn variable(&self, variable: Variable) -> u32 {
        self.homes[self.first_variable + variable.index()]
    }

    /// Whether the variable's first mention assigns it, and all others are in that one's block.
    pub fn is_scoped(&self, variable: Variable) -> bool {
        self.scoped[variable.index()]
    }

    /// Whether the lanes that the `nth` assignment to this variable leaves out never read it again.
    pub fn narrows(&self, variable: Variable, nth: usize) -> bool {
        (nth == 0 && self.is_scoped(variable)) || self.narrowing.contains(&(variable, nth))
    }

    /// Whether the value dies at the `nth` assignment to this variable.
    pub fn consumes(&self, variable: Variable, nth: usize) -> bool {
        self.last_uses.contains(&(variable, nth))
    }
}

#[derive(Clone, Copy)]
struct Life {
    start: usize,
    end: usize,
}

#[derive(Clone, Default)]
struct History {
    /// The block of its first mention, while it may still be scoped.
    scope: Option<usize>,
    /// How many loops enclose its first mention.
    depth: usize,
    last_mention: usize,
    assignments: Vec<(usize, Value)>,
    /// The assignments that every lane still in a loop reaches, where that loop is the outermost in
    /// the variable's scope. Each is its count so far, and the number of its loop.
    in_loops: Vec<(usize, usize)>,
}

struct OpenLoop {
    number: usize,
    start: usize,
    /// The block that is its body.
    body: usize,
    has_continued: bool,
    /// The lives that must last to its end.
    lives: Vec<usize>,
}

struct Scan<'a> {
    kernel: &'a Kernel,
    first_variable: usize,
    now: usize,
    /// The node whose register each node shares; most often itself.
    owner: Vec<usize>,
    /// One for each node, and then each variable's life if it turns out not to be scoped.
    lives: Vec<Option<Life>>,
    histories: Vec<History>,
    /// The enclosing loops, outermost first.
    loops: Vec<OpenLoop>,
    /// When each loop so far ends.
    loop_ends: Vec<usize>,
    /// Whether each block so far encloses the current statement.
    open: Vec<bool>,
    reads: Vec<(Value, Variable)>,
    presets: Vec<(Value, Op)>,
    /// The values that may take the register of an operand that dies making them.
    in_place: FxHashSet<usize>,
}

impl Scan<'_> {
    fn block(&mut self, statements: &[Statement]) {
        let block = self.open.len();
        self.open.push(true);
        for statement in statements {
            self.now += 1;
            for operand in statement.operands() {
                self.extend(self.owner[operand.index()]);
            }
            match *statement {
                Statement::Let(value, Op::Bitcast(from) | Op::Assume(_, from)) => {
                    self.owner[value.index()] = self.owner[from.index()];
                    continue;
                }
                Statement::Let(
                    value,
                    op @ (Op::Literal(_)
                    | Op::Argument(_)
                    | Op::LocalId
                    | Op::GroupId(_)
                    | Op::NativeSubGroupSize),
                ) => {
                    self.presets.push((value, op));
                    continue;
                }
                Statement::Let(value, Op::Read(variable)) => {
                    self.mention(variable, None);
                    self.reads.push((value, variable));
                }
                Statement::Let(value, op @ (Op::Unary(..) | Op::Binary(..) | Op::MulAdd(..)))
                    if op
                        .operands()
                        .all(|it| self.kernel.type_of(it) == self.kernel.type_of(value)) =>
                {
                    self.in_place.insert(value.index());
                }
                Statement::Assign(variable, value) => {
                    self.mention(variable, Some(block));
                    let history = &mut self.histories[variable.index()];
                    if let [only] = &self.loops[history.depth.min(self.loops.len())..]
                        && only.body == block
                        && !only.has_continued
                    {
                        history.in_loops.push((history.assignments.len(), only.number));
                    }
                    history.assignments.push((self.now, value));
                }
                Statement::Continue => {
                    if let Some(innermost) = self.loops.last_mut() {
                        innermost.has_continued = true;
                    }
                }
                Statement::If { ref then, ref otherwise, .. } => {
                    self.block(then);
                    self.block(otherwise);
                }
                Statement::Loop(ref body) => self.repeat(body),
                _ => {}
            }
            for result in statement.results() {
                self.lives[result.index()] = Some(Life { start: self.now, end: self.now });
            }
        }
        self.open[block] = false;
    }

    fn repeat(&mut self, statements: &[Statement]) {
        let (number, start, body) = (self.loop_ends.len(), self.now, self.open.len());
        self.loop_ends.push(start);
        self.loops.push(OpenLoop { number, start, body, has_continued: false, lives: Vec::new() });
        self.block(statements);
        self.now += 1;
        self.loop_ends[number] = self.now;
        for life in self.loops.pop().into_iter().flat_map(|ended| ended.lives) {
            self.extend(life);
        }
    }

    /// Makes a life last until now, or to the end of the loop if it began before the loop.
    fn extend(&mut self, index: usize) {
        let Some(life) = &mut self.lives[index] else { return };
        life.end = self.now;
        if let Some(outermost) = self.loops.iter_mut().find(|it| it.start >= life.start) {
            outermost.lives.push(index);
        }
    }

    fn mention(&mut self, variable: Variable, assigning_block: Option<usize>) {
        let node = self.first_variable + variable.index();
        let unscoped = self.owner.len() + variable.index();
        let History { scope, depth, last_mention, .. } = &mut self.histories[variable.index()];
        *last_mention = self.now;
        if self.lives[node].is_none() {
            (*scope, *depth) = (assigning_block, self.loops.len());
            let outermost = self.loops.first().map_or(self.now, |it| it.start);
            self.lives[node] = Some(Life { start: self.now, end: self.now });
            self.lives[unscoped] = Some(Life { start: outermost, end: self.now });
        }
        *scope = scope.filter(|block| self.open[*block]);
        self.extend(node);
        self.extend(unscoped);
    }

    /// Lets a value that is read from a variable use its register, if nothing assigns it meanwhile.
    fn share_reads(&mut self) {
        for (index, history) in self.histories.iter().enumerate() {
            if history.scope.is_none() {
                self.lives[self.first_variable + index] = self.lives[self.owner.len() + index];
            }
        }
        for &(value, variable) in &self.reads {
            let Some(life) = self.lives[value.index()] else { continue };
            let assignments = &self.histories[variable.index()].assignments;
            let next = assignments.partition_point(|(time, _)| *time < life.start);
            if assignments.get(next).is_none_or(|(time, _)| *time >= life.end) {
                let node = self.first_variable + variable.index();
                self.owner[value.index()] = node;
                self.lives[value.index()] = None;
                if let Some(shared) = &mut self.lives[node] {
                    shared.end = shared.end.max(life.end);
                }
            }
        }
    }

    fn allocate(self) -> Allocation {
        let mut homes = vec![0; self.owner.len()];
        let mut presets: Vec<Op> = (0..3).map(Op::GroupId).collect();
        let mut known: FxHashMap<Op, u32> = presets.iter().copied().zip(0..).collect();
        for &(value, op) in &self.presets {
            homes[value.index()] = *known.entry(op).or_insert_with(|| {
                presets.push(op);
                presets.len() as u32 - 1
            });
        }

        let lives = self.lives[..homes.len()].iter().enumerate();
        let mut lives: Vec<_> = lives.filter_map(|(node, life)| Some((node, (*life)?))).collect();
        lives.sort_by_key(|(_, life)| life.start);
        let (mut busy, mut free, mut registers) = (BinaryHeap::new(), Vec::new(), 0);
        for (node, life) in lives {
            let needed_from = life.start + usize::from(self.in_place.contains(&node));
            while let Some(&Reverse((end, register))) = busy.peek()
                && end < needed_from
            {
                busy.pop();
                free.push(register);
            }
            homes[node] = free.pop().unwrap_or_else(|| {
                registers += 1;
                (presets.len() + registers - 1) as u32
            });
            busy.push(Reverse((life.end, homes[node])));
        }

        let (mut last_uses, mut narrowing) = (FxHashSet::default(), FxHashSet::default());
        for (history, variable) in self.histories.iter().zip(0..) {
            // The lanes that have left a loop need none of the variables that die with it.
            for &(nth, number) in &history.in_loops {
                if history.scope.is_some() && history.last_mention < self.loop_ends[number] {
                    narrowing.insert((Variable(variable), nth));
                }
            }
            for (nth, (time, value)) in history.assignments.iter().enumerate() {
                let node = self.owner[value.index()];
                if node < self.first_variable && self.lives[node].is_some_and(|it| it.end == *time)
                {
                    last_uses.insert((Variable(variable), nth));
                }
            }
        }
        Allocation {
            presets,
            registers,
            // A copy of a shared read is two links from its variable.
            homes: self.owner.iter().map(|owner| homes[self.owner[*owner]]).collect(),
            first_variable: self.first_variable,
            last_uses,
            narrowing,
            scoped: self.histories.iter().map(|history| history.scope.is_some()).collect(),
        }
    }
}
