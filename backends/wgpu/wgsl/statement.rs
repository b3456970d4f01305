//! Control flow, barriers, shuffles and cooperative matrices.

use super::{Printer, name};
use crate::Result;
use crate::ir::{Fragment, FragmentImage, MatrixOp, Role, Statement};

impl Printer<'_> {
    pub(super) fn block(&mut self, mut block: &[Statement]) -> Result<()> {
        while let [statement, rest @ ..] = block {
            if let Some(printed) = self.paired(block) {
                block = &block[printed..];
                continue;
            }
            block = rest;
            self.statement(statement)?;
            if matches!(statement, Statement::Break | Statement::Continue | Statement::Return) {
                break;
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let alone = self.kernel.sub_group_size == 1;
        match statement {
            Statement::Let(value, op) => {
                let expression = self.expression(*op, self.kernel.type_of(*value))?;
                self.define(*value, &expression);
            }
            Statement::Assign(variable, value) => {
                self.variables.insert(*variable);
                self.line(format_args!("x{} = {};", variable.0, name(*value)));
            }
            Statement::Load { results, from, guard } => self.load(results, *from, *guard),
            Statement::Store { values, to, guard } => self.store(values, *to, *guard),
            Statement::Atomic { result, op, at, operand } => {
                self.atomic(*result, *op, *at, *operand);
            }
            Statement::If { condition, then, otherwise, .. } => {
                self.nested(&format!("if {}", name(*condition)), |this| this.block(then))?;
                if !otherwise.is_empty() {
                    self.nested("else", |this| this.block(otherwise))?;
                }
            }
            Statement::Loop(body) => self.nested("loop", |this| this.block(body))?,
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line("continue;"),
            Statement::Return => self.line("return;"),
            Statement::Barrier { global: false, .. } => self.line("workgroupBarrier();"),
            Statement::Barrier { global: true, .. } => {
                self.line("storageBarrier(); workgroupBarrier();");
            }
            Statement::SubGroupBarrier(_) if alone => {}
            Statement::SubGroupBarrier(_) => self.line("subgroupBarrier();"),
            Statement::Shuffle { result, value, .. } if alone => {
                self.define(*result, &name(*value))
            }
            Statement::Shuffle { result, value, lane, .. } => {
                let (mut lane, size) = (name(*lane), self.kernel.sub_group_size);
                if self.target.wider_sub_groups {
                    lane = format!("lane / {size}u * {size}u + {lane}");
                }
                let shuffle = format!("subgroupShuffle({}, {lane})", name(*value));
                self.define(*result, &shuffle);
            }
            Statement::Matrix(op) => self.matrix(*op)?,
            Statement::AsyncCopy { .. } | Statement::AsyncCommit | Statement::AsyncWait(_) => {
                return Err(self.target.unsupported(self.kernel, "asynchronous copies"));
            }
            Statement::Prefetch(_) => {}
            Statement::Meet { .. } => {
                return Err(self.target.unsupported(self.kernel, "barriers across work-groups"));
            }
            Statement::TileProduct(_) => {
                return Err(self.target.unsupported(self.kernel, "tile products"));
            }
            Statement::Bulk(_) => {
                return Err(self.target.unsupported(self.kernel, "warp-group matrix operations"));
            }
            Statement::NoteWrap(..) => {}
            Statement::Recorded(_) => unreachable!("the kernel is lowered"),
        }
        Ok(())
    }

    fn matrix(&mut self, op: MatrixOp) -> Result<()> {
        let line = match op {
            MatrixOp::Zero(fragment) => {
                format!("{} = {}();", self.fragment(fragment), self.fragment_type(fragment))
            }
            MatrixOp::Load(fragment, image) => {
                let ((order, image), ty) = (self.image(image), self.fragment_type(fragment));
                format!("{} = coopLoad{order}<{ty}>({image});", self.fragment(fragment))
            }
            MatrixOp::MultiplyAdd { accumulator, left, right, .. } => {
                let [c, a, b] = [accumulator, left, right].map(|fragment| self.fragment(fragment));
                format!("{c} = coopMultiplyAdd({a}, {b}, {c});")
            }
            MatrixOp::Store(fragment, image) => {
                let (order, image) = self.image(image);
                format!("coopStore{order}({}, {image});", self.fragment(fragment))
            }
            MatrixOp::Negate { .. } => {
                return Err(self.target.unsupported(self.kernel, "f64 or tf32 matrix fragments"));
            }
            MatrixOp::Entry { .. } | MatrixOp::SetEntry { .. } => {
                return Err(self.target.unsupported(self.kernel, "single entries of fragments"));
            }
        };
        self.line(line);
        Ok(())
    }

    fn fragment(&mut self, fragment: Fragment) -> String {
        self.fragments.insert(fragment);
        format!("m{}", fragment.0)
    }

    /// WGSL has only squares. Any other shape is the only one that its device has, and is printed as
    /// a square that the SPIR-V corrects.
    pub(super) fn fragment_type(&self, fragment: Fragment) -> String {
        let ty = self.kernel.fragments[fragment.index()];
        let role = match ty.role {
            Role::Left => 'A',
            Role::Right => 'B',
            Role::Accumulator => 'C',
        };
        format!("coop_mat{0}x{0}<{1}, {role}>", ty.shape.m, ty.scalar())
    }

    /// The function's suffix (`T` is row-major), and its pointer and stride, which count cells.
    fn image(&self, FragmentImage { start, strides }: FragmentImage) -> (&'static str, String) {
        let (order, stride) = if strides[1] == 1 { ("T", strides[0]) } else { ("", strides[1]) };
        let place = self.place(start, 1);
        (order, format!("&{}, {}u", place.cell(0), stride as usize / place.view.lanes))
    }
}
