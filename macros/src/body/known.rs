//! What the text alone tells of an expression: whether it is a compile-time value, and whether rustc
//! knows its type yet. Code that is neither is left as it is written.

use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprCall, ExprLoop, ExprMethodCall, Lifetime, Stmt, Type};

use super::Rewriter;
use super::debugging::is_panic;

#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    Nothing,
    CompileTime,
    /// Only later code may settle its type, as for the parameter of a closure that is given a name.
    Untyped,
}

pub const PRIMITIVES: [&str; 13] =
    ["bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f32", "f64"];
const PLAIN_FUNCTIONS: [&str; 6] =
    ["size_of", "size_of_val", "align_of", "local_size", "local_sizes", "target"];
/// Methods that give a plain value if they are given only such.
const PLAIN_METHODS: [&str; 20] = [
    "len",
    "is_empty",
    "min",
    "max",
    "abs",
    "pow",
    "ilog2",
    "div_ceil",
    "count_ones",
    "trailing_zeros",
    "leading_zeros",
    "is_power_of_two",
    "next_power_of_two",
    "is_multiple_of",
    "contains",
    "iter",
    "rev",
    "step_by",
    "enumerate",
    "sub_group_size",
];
/// Functions whose result has whatever type is asked of it.
const INFERRED: [&str; 5] = ["into", "collect", "sum", "product", "default"];

pub fn ungrouped(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            ungrouped(expr)
        }
        other => other,
    }
}

/// The expression that a block ends with, or else the expression itself.
pub fn tail(expression: &Expr) -> &Expr {
    match ungrouped(expression) {
        Expr::Block(it) if let Some(Stmt::Expr(last, None)) = it.block.stmts.last() => tail(last),
        other => other,
    }
}

/// The last name of a type, such as `Val` of `kernel::Val<f32>`.
pub fn type_name(ty: &Type) -> Option<String> {
    match ty {
        Type::Group(group) => type_name(&group.elem),
        Type::Path(path) => Some(path.path.segments.last()?.ident.to_string()),
        _ => None,
    }
}

pub fn is_plain_type(ty: &Type) -> bool {
    match ty {
        Type::Reference(syn::TypeReference { elem, .. })
        | Type::Array(syn::TypeArray { elem, .. })
        | Type::Slice(syn::TypeSlice { elem, .. }) => is_plain_type(elem),
        Type::Tuple(tuple) => tuple.elems.iter().all(is_plain_type),
        _ => {
            type_name(ty).is_some_and(|name| name == "Const" || PRIMITIVES.contains(&name.as_str()))
        }
    }
}

/// Whether its type comes from where it is used, as that of `x.into()` does.
pub fn is_inferred(expression: &Expr) -> bool {
    match ungrouped(expression) {
        Expr::MethodCall(call) => {
            call.turbofish.is_none() && INFERRED.iter().any(|name| call.method == name)
        }
        Expr::Call(ExprCall { func, .. }) => matches!(&**func, Expr::Path(path)
            if path.path.segments.first().is_some_and(|first| first.ident == "Default" || first.ident == "Into")),
        _ => false,
    }
}

/// Whether it is plainly what no run-time condition can choose: a reference, a text or a closure.
pub fn is_never_run_time(expression: &Expr) -> bool {
    match tail(expression) {
        Expr::Reference(_) | Expr::Closure(_) => true,
        Expr::Assign(assign) => is_never_run_time(&assign.right),
        Expr::Lit(literal) => matches!(literal.lit, syn::Lit::Str(_) | syn::Lit::ByteStr(_)),
        Expr::Call(ExprCall { func, .. }) => matches!(&**func, Expr::Path(path)
                if path.path.segments.iter().any(|segment| segment.ident == "Box")),
        _ => false,
    }
}

/// A number with no suffix, or its negative.
pub fn bare_number(expression: &Expr) -> Option<&syn::Lit> {
    match ungrouped(expression) {
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => bare_number(expr),
        Expr::Lit(syn::ExprLit { lit: lit @ (syn::Lit::Int(_) | syn::Lit::Float(_)), .. }) => {
            lit.suffix().is_empty().then_some(lit)
        }
        _ => None,
    }
}

/// Whether it plainly never gives a value.
pub fn diverges(expression: &Expr) -> bool {
    match ungrouped(expression) {
        Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) => true,
        Expr::Macro(call) => is_panic(&call.mac),
        Expr::Block(syn::ExprBlock { label: None, block, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => block_diverges(block),
        Expr::If(syn::ExprIf { then_branch, else_branch: Some((_, otherwise)), .. }) => {
            block_diverges(then_branch) && diverges(otherwise)
        }
        Expr::Loop(repeat) => !has_break(repeat),
        Expr::Match(matching) => matching.arms.iter().all(|arm| diverges(&arm.body)),
        _ => false,
    }
}

fn has_break(repeat: &ExprLoop) -> bool {
    struct Search<'a> {
        label: Option<&'a Lifetime>,
        depth: usize,
        has_found: bool,
    }

    impl Visit<'_> for Search<'_> {
        fn visit_expr(&mut self, expression: &Expr) {
            if let Expr::Break(exit) = expression {
                self.has_found |=
                    exit.label.as_ref().map_or(self.depth == 0, |it| Some(it) == self.label);
            }
            let is_loop = matches!(expression, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_));
            self.depth += usize::from(is_loop);
            visit::visit_expr(self, expression);
            self.depth -= usize::from(is_loop);
        }
    }

    let mut search =
        Search { label: repeat.label.as_ref().map(|it| &it.name), depth: 0, has_found: false };
    search.visit_block(&repeat.body);
    search.has_found
}

pub fn block_diverges(block: &Block) -> bool {
    block.stmts.iter().any(|statement| match statement {
        Stmt::Expr(expression, _) => diverges(expression),
        Stmt::Macro(call) => call.attrs.is_empty() && is_panic(&call.mac),
        _ => false,
    })
}

impl Rewriter {
    pub(super) fn known_of(&self, expression: &Expr) -> Known {
        if self.is_plain(expression) {
            Known::CompileTime
        } else if self.is_untyped(expression) {
            Known::Untyped
        } else {
            Known::Nothing
        }
    }

    /// Whether it is sure to be a compile-time value.
    pub(super) fn is_plain(&self, expression: &Expr) -> bool {
        let plain = |inner: &Expr| self.is_plain(inner);
        match ungrouped(expression) {
            Expr::Lit(_) | Expr::Const(_) => true,
            Expr::Path(path) => {
                let binding = path.path.get_ident().and_then(|name| self.scopes.binding(name));
                binding.is_none_or(|binding| binding.known == Known::CompileTime)
            }
            Expr::Unary(syn::ExprUnary { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Repeat(syn::ExprRepeat { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. }) => plain(expr),
            Expr::Binary(syn::ExprBinary { left, right, .. })
            | Expr::Index(syn::ExprIndex { expr: left, index: right, .. }) => {
                plain(left) && plain(right)
            }
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. }) => elems.iter().all(plain),
            Expr::Range(range) => range.start.iter().chain(&range.end).all(|end| plain(end)),
            Expr::MethodCall(ExprMethodCall { receiver, method, args, .. }) => {
                PLAIN_METHODS.iter().any(|name| method == name)
                    && plain(receiver)
                    && args.iter().all(plain)
            }
            Expr::Call(ExprCall { func, .. }) => matches!(&**func, Expr::Path(path)
                if path.path.segments.last().is_some_and(|last| PLAIN_FUNCTIONS.iter().any(|it| last.ident == it))),
            _ => false,
        }
    }

    /// Whether it is the name of a function, going by its case.
    pub(super) fn is_function(&self, expression: &Expr) -> bool {
        let Expr::Path(syn::ExprPath { path, .. }) = ungrouped(expression) else { return false };
        let is_local = path.get_ident().is_some_and(|name| self.scopes.binding(name).is_some());
        let name = path.segments.last().map(|last| last.ident.to_string());
        !is_local && name.is_some_and(|name| name.starts_with(char::is_lowercase))
    }

    /// Whether rustc may not know its type where it stands.
    pub(super) fn is_untyped(&self, expression: &Expr) -> bool {
        struct Search<'a>(&'a Rewriter, bool);

        impl Visit<'_> for Search<'_> {
            fn visit_expr(&mut self, expression: &Expr) {
                match expression {
                    Expr::Path(path) => {
                        let binding =
                            path.path.get_ident().and_then(|name| self.0.scopes.binding(name));
                        self.1 |= binding.is_some_and(|binding| binding.known == Known::Untyped);
                    }
                    // These have types of their own, whatever goes into them.
                    Expr::Index(_) | Expr::Call(_) | Expr::Cast(_) | Expr::Closure(_) => {}
                    _ => visit::visit_expr(self, expression),
                }
            }
        }

        let mut search = Search(self, is_inferred(expression));
        search.visit_expr(expression);
        search.1
    }
}
