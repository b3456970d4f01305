//! Prints the IR as CUDA C or OpenCL C.
//!
//! There is one printer. A [`Dialect`] is a prelude that gives both languages the same names, and
//! the few declarations that no name can hide. Shuffles and matrix instructions are inline PTX for
//! NVIDIA's two compilers, and built-in functions for the others.
//!
//! | Name in the source | Meaning |
//! |---|---|
//! | `v0`, `x0`, `m0` | A value, a variable, a fragment's registers |
//! | `b0`, `p0`, `map0` | A buffer, a scalar and a tensor map argument |
//! | `s0`, `r0`, `table0` | A shared and a private array, and a table |

mod atomic;
mod bulk;
mod dialect;
mod expression;
mod index;
mod maths;
mod matrix;
mod memory;
mod pocl;
mod ptx;
mod sub_group;

use std::ffi::CStr;
use std::mem::replace;

pub use dialect::{Dialect, Target};

use crate::ScalarType;
use crate::ir::{Fragment, Kernel, Statement, Value, Variable};

/// The name of the one function in a generated program.
pub const ENTRY: &CStr = c"compat_kernel";

/// A kernel's source, and what its launch must supply.
pub struct Source {
    pub text: String,
    /// The size of the block that holds the shared arrays, if they are too large to declare.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has such a block"))]
    pub dynamic_shared_bytes: usize,
}

/// Prints a kernel that needs only what the target has.
pub fn print(kernel: &Kernel, target: Target) -> Source {
    let indices = index::Indices::new(kernel);
    let has_barrier = pocl::has_barrier(&kernel.body);
    let (text, at_risk) = (target.prelude(kernel), Vec::new());
    let mut printer = Printer { kernel, target, indices, has_barrier, at_risk, text, depth: 0 };
    printer.declare_tables();
    printer.open(target.signature(kernel));
    let dynamic_shared_bytes = printer.declare_arrays();
    for (index, &ty) in kernel.variables.iter().enumerate() {
        printer.line(format!("{} {};", type_name(ty), variable(Variable(index as u32))));
    }
    printer.declare_fragments();
    printer.block(&kernel.body);
    printer.close();
    Source { text: printer.text, dynamic_shared_bytes }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    target: Target,
    indices: index::Indices,
    has_barrier: bool,
    /// The accumulators that the innermost loop must wait for.
    at_risk: Vec<Fragment>,
    text: String,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("  ", self.depth));
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    /// Starts a braced block after `head`.
    fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    fn define(&mut self, result: Value, expression: impl AsRef<str>) {
        let ty = type_name(self.kernel.type_of(result));
        self.line(format!("const {ty} {} = {};", value(result), expression.as_ref()));
    }

    /// Declares a value that the next lines assign.
    fn declare(&mut self, result: Value) {
        self.line(format!("{} {};", type_name(self.kernel.type_of(result)), value(result)));
    }

    fn block(&mut self, block: &[Statement]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Let(result, op) => self.define(*result, self.expression(*result, *op)),
            Statement::Assign(to, from) => {
                self.line(format!("{} = {};", variable(*to), value(*from)));
            }
            Statement::Load { results, from, guard } => self.load(results, from, *guard),
            Statement::Store { values, to, guard } => self.store(values, to, *guard),
            Statement::Atomic { result, op, at, operand } => {
                self.atomic(*result, *op, at, *operand);
            }
            Statement::If { condition, then, otherwise } if then.is_empty() => {
                self.open(format!("if (!{})", value(*condition)));
                self.branch(otherwise);
                self.close();
            }
            Statement::If { condition, then, otherwise } => {
                // An inner loop parts the multiplies around it as the outer loop's end does.
                if then.iter().any(Statement::is_loop) {
                    self.settle_accumulators();
                }
                self.open(format!("if ({})", value(*condition)));
                self.branch(then);
                self.close();
                if !otherwise.is_empty() {
                    self.open("else");
                    self.branch(otherwise);
                    self.close();
                }
            }
            Statement::Loop(body) => {
                let outer = replace(&mut self.at_risk, matrix::at_risk(self.kernel, body));
                self.open("for (;;)");
                self.block(body);
                self.settle_accumulators();
                self.close();
                self.at_risk = outer;
            }
            Statement::Break => self.line("break;"),
            Statement::Continue => {
                self.settle_accumulators();
                self.line("continue;");
            }
            Statement::Return => self.early_return(),
            Statement::Barrier { global: false, .. } => self.line("BARRIER;"),
            Statement::Barrier { global: true, .. } => self.line("GLOBAL_BARRIER;"),
            Statement::SubGroupBarrier(_) => self.sub_group_barrier(),
            Statement::Shuffle { result, value, lane, .. } => self.shuffle(*result, *value, *lane),
            Statement::AsyncCopy { to, from, size, bytes } => {
                self.async_copy(to, from, *size, *bytes)
            }
            Statement::Meet { counter, target } => self.meet(counter, *target),
            Statement::Prefetch(at) => self.prefetch(at),
            Statement::AsyncCommit => self.asm("cp.async.commit_group;", &[], &[]),
            Statement::AsyncWait(pending) => {
                self.asm(&format!("cp.async.wait_group {pending};"), &[], &[]);
            }
            Statement::Matrix(op) => self.matrix(op),
            Statement::TileProduct(_) => self.line("#error the device has no tile product"),
            Statement::Bulk(op) => bulk::print(self, op),
            Statement::NoteWrap(..) => {}
            Statement::Recorded(_) => unreachable!("the kernel is lowered"),
        }
    }
}

fn value(value: Value) -> String {
    format!("v{}", value.0)
}

fn variable(variable: Variable) -> String {
    format!("x{}", variable.0)
}

/// The type of a value. The 16-bit floats are their bits.
fn type_name(ty: ScalarType) -> &'static str {
    match ty {
        ScalarType::Bool => "bool",
        ScalarType::I8 => "i8",
        ScalarType::I16 => "i16",
        ScalarType::I32 => "i32",
        ScalarType::I64 => "i64",
        ScalarType::U8 => "u8",
        ScalarType::U16 | ScalarType::F16 | ScalarType::BF16 => "u16",
        ScalarType::U32 => "u32",
        ScalarType::U64 => "u64",
        ScalarType::F32 => "f32",
        ScalarType::F64 => "f64",
    }
}

/// The type that holds a value in memory.
fn stored_name(ty: ScalarType) -> &'static str {
    if ty == ScalarType::Bool { "u8" } else { type_name(ty) }
}
