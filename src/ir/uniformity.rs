//! Finds which values differ between work-items, and collective operations that only some reach.

use super::{Kernel, MatrixOp, Op, Recorded, Site, Statement, Value, Variable};

/// How widely a value, or the fact of reaching a statement, is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Spread {
    /// The same for all work-items of a work-group that reach it together.
    WorkGroup,
    /// The same within each sub-group.
    SubGroup,
    WorkItem,
}

#[derive(Debug)]
pub struct Uniformity {
    values: Vec<Spread>,
    variables: Vec<Spread>,
    /// For each loop in source order, how widely its turns are taken together.
    pub loops: Vec<Spread>,
    /// For each panic in source order, how widely it is reached together.
    pub panics: Vec<Spread>,
    /// The first collective operation that not all of its work-items are sure to reach together.
    pub divergent: Option<(Site, &'static str)>,
}

impl Uniformity {
    /// Analyses a kernel. Unless `trusting`, `Op::Assume` counts as a plain copy.
    pub fn of(kernel: &Kernel, trusting: bool) -> Self {
        let found = Self {
            values: vec![Spread::WorkGroup; kernel.values.len()],
            variables: vec![Spread::WorkGroup; kernel.variables.len()],
            loops: Vec::new(),
            panics: Vec::new(),
            divergent: None,
        };
        let mut pass = Pass { kernel, trusting, found, next_loop: 0, changed: true };
        while std::mem::take(&mut pass.changed) {
            pass.next_loop = 0;
            pass.found.panics.clear();
            pass.block(&kernel.body, Spread::WorkGroup);
        }
        pass.found
    }

    pub fn value(&self, value: Value) -> Spread {
        self.values[value.index()]
    }

    /// A variable is uniform only if it is always assigned uniform values under uniform control.
    pub fn variable(&self, variable: Variable) -> Spread {
        self.variables[variable.index()]
    }
}

/// The widest control under which work-items leave a block early.
#[derive(Clone, Copy)]
struct Exits {
    iteration: Spread,
    kernel: Spread,
}

struct Pass<'a> {
    kernel: &'a Kernel,
    trusting: bool,
    found: Uniformity,
    next_loop: usize,
    changed: bool,
}

fn raise(slot: &mut Spread, to: Spread) -> bool {
    let raised = to > *slot;
    *slot = to.max(*slot);
    raised
}

impl Pass<'_> {
    fn block(&mut self, block: &[Statement], mut control: Spread) -> Exits {
        let mut exits = Exits { iteration: Spread::WorkGroup, kernel: Spread::WorkGroup };
        for statement in block {
            match statement {
                Statement::If { condition, then, otherwise } => {
                    let inner = control.max(self.found.value(*condition));
                    for branch in [then, otherwise] {
                        let left = self.block(branch, inner);
                        raise(&mut exits.iteration, left.iteration);
                        raise(&mut exits.kernel, left.kernel);
                    }
                }
                _ if statement.is_loop() => {
                    _ = raise(&mut exits.kernel, self.repeat(statement, control))
                }
                Statement::Recorded(Recorded::Panic(_)) => self.found.panics.push(control),
                Statement::Break | Statement::Continue => _ = raise(&mut exits.iteration, control),
                Statement::Return => _ = raise(&mut exits.kernel, control),
                _ => self.simple(statement, control),
            }
            control = control.max(exits.iteration).max(exits.kernel);
        }
        exits
    }

    /// Gives the widest control under which work-items leave the kernel from inside a loop.
    fn repeat(&mut self, statement: &Statement, control: Spread) -> Spread {
        let number = self.next_loop;
        self.next_loop += 1;
        if number == self.found.loops.len() {
            self.found.loops.push(Spread::WorkGroup);
        }
        let ends = statement.operands().into_iter().map(|end| self.found.value(end));
        let control = ends.fold(control.max(self.found.loops[number]), Spread::max);
        for index in statement.results() {
            self.changed |= raise(&mut self.found.values[index.index()], control);
        }
        let left = self.block(statement.blocks().next().expect("a loop has a body"), control);
        self.changed |=
            raise(&mut self.found.loops[number], control.max(left.iteration).max(left.kernel));
        left.kernel
    }

    fn simple(&mut self, statement: &Statement, control: Spread) {
        let operands = statement.operands().into_iter().map(|value| self.found.value(value));
        let inputs = operands.max().unwrap_or(Spread::WorkGroup);
        let mut require = |spread: Spread, limit: Spread, site: Site, what: &'static str| {
            if spread > limit {
                self.found.divergent.get_or_insert((site, what));
            }
        };
        match statement {
            Statement::Barrier { site, .. } => require(control, Spread::WorkGroup, site, "barrier"),
            Statement::TileProduct(tile) => {
                require(
                    control.max(inputs),
                    Spread::WorkGroup,
                    tile.result.start.site,
                    "tile product",
                );
            }
            Statement::Recorded(Recorded::Together { what, site, .. }) => {
                require(control.max(inputs), Spread::WorkGroup, site, what);
            }
            Statement::SubGroupBarrier(site) | Statement::Shuffle { site, .. } => {
                require(control, Spread::SubGroup, site, "sub-group operation");
            }
            Statement::Matrix(MatrixOp::Load(_, image) | MatrixOp::Store(_, image)) => {
                require(control.max(inputs), Spread::SubGroup, image.start.site, "fragment access");
            }
            Statement::Matrix(MatrixOp::MultiplyAdd { site, .. }) => {
                require(control, Spread::SubGroup, site, "fragment product");
            }
            Statement::Matrix(MatrixOp::Entry { site, .. }) => {
                require(control, Spread::SubGroup, site, "fragment access");
            }
            _ => {}
        }
        let spread = match statement {
            Statement::Assign(variable, _) => {
                self.changed |=
                    raise(&mut self.found.variables[variable.index()], inputs.max(control));
                return;
            }
            Statement::Let(_, Op::LocalId) if self.kernel.group_size > 1 => Spread::WorkItem,
            Statement::Let(_, Op::Read(variable)) => self.found.variable(*variable),
            Statement::Let(_, Op::Assume(spread, _)) if self.trusting => inputs.min(*spread),
            Statement::Let(..) => inputs,
            // Memory that can change while the kernel runs may show each work-item something else.
            Statement::Load { from, .. } if self.kernel.is_constant(from.memory) => inputs,
            Statement::Shuffle { value, lane, .. } => {
                self.found.value(*value).min(self.found.value(*lane).max(Spread::SubGroup))
            }
            _ => Spread::WorkItem,
        };
        for result in statement.results() {
            self.changed |= raise(&mut self.found.values[result.index()], spread);
        }
        for variable in statement.updated_variables() {
            self.changed |= raise(&mut self.found.variables[variable.index()], Spread::WorkItem);
        }
    }
}
