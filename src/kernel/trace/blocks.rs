//! The blocks that are being recorded, and the labels that can be left for.

use super::{Id, Tracer};
use crate::ScalarType;
use crate::ir::{Block, Counted, Label, Recorded, Statement, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Construct {
    /// The constants, or the kernel's own statements.
    Top,
    Branch,
    Loop,
    /// A block that can be left early. Until a statement does, it is one with the block round it.
    Labelled {
        label: Label,
        is_left: bool,
    },
}

pub(super) struct OpenBlock {
    pub statements: Block,
    pub scope: usize,
    construct: Construct,
}

impl Tracer {
    pub fn open(&mut self, construct: Construct) {
        let scope = self.scope_is_open.len();
        self.scope_is_open.push(true);
        self.blocks.push(OpenBlock { statements: Vec::new(), scope, construct });
    }

    /// Ends the current block, less anything after a statement that leaves it.
    pub fn close(&mut self) -> Block {
        let OpenBlock { mut statements, scope, .. } = self.blocks.pop().expect("a block is open");
        self.scope_is_open[scope] = false;
        if let Some(last) = statements.iter().position(Statement::leaves_block) {
            statements.truncate(last + 1);
        }
        statements
    }

    pub fn open_labelled(&mut self) -> Label {
        let label = Label(self.scope_is_open.len() as u32);
        self.open(Construct::Labelled { label, is_left: false });
        label
    }

    /// Ends a labelled block, and tells whether any statement leaves it.
    pub fn close_labelled(&mut self) -> bool {
        let depth = self.blocks.len() - 1;
        if let Construct::Labelled { label, is_left: true } = self.blocks[depth].construct {
            let body = self.close();
            self.emit(Recorded::Labelled(label, body).into());
            return true;
        }
        let (statements, outer) =
            (self.blocks.remove(depth).statements, &mut self.blocks[depth - 1]);
        let results = statements.iter().filter(|it| !it.is_loop()).flat_map(Statement::results);
        results.for_each(|result| self.definitions[result.index()].scope = outer.scope);
        outer.statements.extend(statements);
        false
    }

    /// Whether every work-item that has entered the label's block is sure to be here.
    pub fn is_certain_since(&self, label: Label) -> bool {
        let unleft = self.blocks.iter().rev().map_while(|block| match block.construct {
            Construct::Labelled { label, is_left: false } => Some(label),
            _ => None,
        });
        unleft.into_iter().any(|open| open == label)
    }

    pub fn is_innermost(&self, label: Label) -> bool {
        let innermost = self.blocks.last().map(|block| block.construct);
        matches!(innermost, Some(Construct::Labelled { label: own, .. }) if own == label)
    }

    /// A value for the index of the innermost loop.
    pub fn fresh_index(&mut self, ty: ScalarType) -> Value {
        let depth = self.blocks.iter().rposition(|block| block.construct == Construct::Loop);
        self.define(ty, depth.expect("a loop is open"), None)
    }

    pub fn leave(&mut self, label: Label) {
        for block in &mut self.blocks {
            if let Construct::Labelled { label: own, is_left } = &mut block.construct {
                *is_left |= *own == label;
            }
        }
        self.emit(Recorded::Leave(label).into());
    }

    /// Whether no run-time `if` or loop is open, and none may have left a block that is.
    pub fn is_at_top_level(&self) -> bool {
        use Construct::{Labelled, Top};
        self.blocks.iter().all(|it| matches!(it.construct, Top | Labelled { is_left: false, .. }))
    }

    pub fn in_loop(&self) -> bool {
        self.blocks.iter().any(|block| block.construct == Construct::Loop)
    }

    /// Records a loop of `body` for each index from `start` to just before `end`.
    pub fn count(&mut self, start: Id, end: Id, body: impl FnOnce(&mut Self, Id)) {
        let (ty, start, end) = (self.type_of(start), self.value(start), self.value(end));
        self.open(Construct::Loop);
        let index = self.fresh(ty);
        body(self, self.id(index));
        let body = self.close();
        self.emit(Recorded::For(Counted { index, start, end, inclusive: false, body }).into());
    }
}
