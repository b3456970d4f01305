//! Lines that only PoCL compiles.
//!
//! It runs a work-group as a loop over the work-items for each stretch between two barriers. Where a stretch can end at
//! several barriers, it lets the first work-item choose the way for all, and may take a branch of the kernel's own for
//! a part of that choice.

use super::{Dialect, Printer};
use crate::ir::{Statement, contains};

pub(super) fn has_barrier(block: &[Statement]) -> bool {
    contains(block, &|it| matches!(it, Statement::Barrier { .. }))
}

impl Printer<'_> {
    fn line_for_pocl(&mut self, line: &str) {
        if self.target.dialect == Dialect::OpenCl {
            self.line("#ifdef POCL_DEVICE_ADDRESS_BITS");
            self.line(line);
            self.line("#endif");
        }
    }

    /// LLVM must not merge the code before an early `return` with like code at the kernel's end. A volatile store
    /// keeps the two apart. (So would an empty `asm`, but PoCL 5 and 6 abort on it.)
    pub(super) fn early_return(&mut self) {
        if self.has_barrier {
            self.line_for_pocl("{ volatile int apart = 0; }");
        }
        self.line("return;");
    }

    /// One side of an `if`. If it has a barrier it also ends with one, so that no stretch runs on past its end.
    /// Without that, PoCL 5 and 7 give a wrong QR factorisation.
    pub(super) fn branch(&mut self, block: &[Statement]) {
        self.block(block);
        let may_leave =
            || contains(block, &|it| matches!(it, Statement::Return | Statement::Continue));
        let is_closed = matches!(block.last(), Some(Statement::Barrier { .. } | Statement::Break));
        if !is_closed && has_barrier(block) && !may_leave() {
            self.line_for_pocl("BARRIER;");
        }
    }
}
