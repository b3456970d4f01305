//! Matrices in a workspace.

use crate::{Element, Layout, MatrixMut, Requirement, Result, Workspace};

/// Lines start at multiples of this many elements.
const ALIGNMENT: usize = 4;

/// The shape of a batch.
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    rows: usize,
    cols: usize,
    batch: usize,
    layout: Layout,
}

impl Scratch {
    /// A column-major one. None of the sizes is zero.
    pub fn new(rows: usize, cols: usize, batch: usize) -> Self {
        Self { rows, cols, batch, layout: Layout::ColumnMajor }
    }

    pub fn in_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The leading dimension, and the elements of a member.
    fn steps(self) -> [usize; 2] {
        let [len, lines] = if self.layout == Layout::ColumnMajor {
            [self.rows, self.cols]
        } else {
            [self.cols, self.rows]
        };
        let ld = len.next_multiple_of(ALIGNMENT);
        [ld, ld.saturating_mul(lines)]
    }

    pub fn requirement<T>(self) -> Requirement {
        Requirement::of::<T>(self.steps()[1].saturating_mul(self.batch))
    }

    /// # Safety
    ///
    /// Each element must be written before it is read.
    pub unsafe fn take<'a, T: Element>(
        self,
        workspace: &mut Workspace<'a>,
    ) -> Result<MatrixMut<'a, T>> {
        let (Self { rows, cols, batch, layout }, [ld, stride]) = (self, self.steps());
        // SAFETY: the caller's promise.
        let data = unsafe { workspace.take(stride * batch) };
        MatrixMut::strided(data, rows, cols, layout, ld, batch, stride)
    }
}
