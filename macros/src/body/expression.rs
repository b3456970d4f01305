//! Operators, indexing, casts and names.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::visit_mut;
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprIndex, UnOp};

use super::scope::{Construct, Use};
use super::{Rewriter, hidden};

/// How the base of a field, an index or a `*` is used when the whole is used as `how`.
fn projected(how: Use) -> Use {
    if how == Use::Value { Use::Read } else { how }
}

impl Rewriter {
    pub(super) fn expression(&mut self, expression: &mut Expr, how: Use) {
        if let Some(tokens) = self.replacement(expression, how) {
            *expression = Expr::Verbatim(tokens);
        }
    }

    /// Gives what replaces the expression, or rewrites its parts in place.
    fn replacement(&mut self, expression: &mut Expr, how: Use) -> Option<TokenStream> {
        match expression {
            Expr::Path(path) if path.qself.is_none() => {
                return self.scopes.mention(path.path.get_ident()?, how);
            }
            Expr::Paren(inner) => self.expression(&mut inner.expr, how),
            Expr::Group(inner) => self.expression(&mut inner.expr, how),
            Expr::Field(field) => self.expression(&mut field.base, projected(how)),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                self.expression(&mut unary.expr, projected(how));
            }
            Expr::Reference(borrow) => {
                let how = if borrow.mutability.is_some() { Use::Write } else { Use::Read };
                self.expression(&mut borrow.expr, how);
            }
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. }) => {
                let how = if how == Use::Write { how } else { Use::Value };
                elems.iter_mut().for_each(|item| self.expression(item, how));
            }
            Expr::MethodCall(call) => {
                self.expression(&mut call.receiver, Use::Receiver);
                call.args.iter_mut().for_each(|argument| self.expression(argument, Use::Value));
            }
            Expr::Closure(closure) => {
                let first_use = self.scopes.carried_uses.len();
                let outer = self.scopes.mark();
                self.scopes.enter(Construct::Closure, closure.span());
                closure.inputs.iter_mut().for_each(|input| _ = self.bind(input));
                self.expression(&mut closure.body, Use::Value);
                // It would move the reference that stands for the variable, and not copy its value.
                if let Some(token) = closure.capture
                    && self.scopes.carried_uses[first_use..].iter().any(|&used| used < outer)
                {
                    self.refuse(token.span, "a `move` closure cannot take a variable that the `if` or loop round it changes: copy it with `let` first");
                }
                self.scopes.leave();
            }
            Expr::Cast(cast) if !matches!(*cast.expr, Expr::Lit(_)) => {
                self.expression(&mut cast.expr, Use::Value);
                let (value, ty) = (&cast.expr, &cast.ty);
                return Some(
                    quote_spanned!(cast.as_token.span=> ::compat::kernel::rewrite::Cast::cast::<#ty>(#value)),
                );
            }
            Expr::Index(index) => return Some(self.index(index, how)),
            Expr::Assign(assign) => return Some(self.assign(assign)),
            Expr::Binary(binary) => return self.binary(binary),
            Expr::If(branch) => return self.branch(branch),
            Expr::ForLoop(repeat) => return self.for_loop(repeat),
            Expr::While(repeat) => return self.while_loop(repeat),
            Expr::Loop(repeat) => return Some(self.device_loop(repeat)),
            Expr::Break(exit) => {
                if let Some(value) = &exit.expr {
                    self.refuse(
                        value.span(),
                        "a loop in a kernel gives no value: assign it to a `let mut` variable",
                    );
                }
                return self.leave_loop(exit.break_token.span, exit.label.as_ref(), true);
            }
            Expr::Continue(exit) => {
                return self.leave_loop(exit.continue_token.span, exit.label.as_ref(), false);
            }
            Expr::Return(exit) => return self.leave_function(exit),
            Expr::Try(attempt) => {
                self.refuse(attempt.question_token.span, "kernel code cannot use `?`")
            }
            Expr::Async(_) | Expr::Await(_) => {
                self.refuse(expression.span(), "kernel code cannot be `async`")
            }
            other => visit_mut::visit_expr_mut(self, other),
        }
        None
    }

    fn index(&mut self, access: &mut ExprIndex, how: Use) -> TokenStream {
        let writes = how == Use::Write;
        self.expression(&mut access.expr, if writes { Use::Write } else { Use::Read });
        self.expression(&mut access.index, Use::Value);
        let (base, index, span) = (&access.expr, &access.index, access.bracket_token.span.join());
        if writes {
            quote_spanned!(span=> (*#base.__at_mut(#index)))
        } else {
            quote_spanned!(span=> (*#base.__at(#index)))
        }
    }

    fn assign(&mut self, assign: &mut ExprAssign) -> TokenStream {
        let name = match &*assign.left {
            Expr::Path(path) => path.path.get_ident().cloned(),
            _ => None,
        };
        self.expression(&mut assign.right, Use::Value);
        self.expression(&mut assign.left, Use::Write);
        if let Some(name) = name.filter(|name| self.scopes.is_outer_immutable(name)) {
            self.refuse(
                name.span(),
                format!("declare `{name}` with `let mut` and a first value to assign it here"),
            );
        }
        let ExprAssign { attrs, left, right, eq_token } = assign;
        if matches!(**left, Expr::Infer(_) | Expr::Tuple(_) | Expr::Array(_)) {
            return quote_spanned!(eq_token.span=> #(#attrs)* { #left = #right; });
        }
        quote_spanned!(eq_token.span=> #(#attrs)* { #left = ::compat::kernel::rewrite::Coerce::coerce(#right); })
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Option<TokenStream> {
        use BinOp::*;
        let span = binary.op.span();
        let comparison = match binary.op {
            And(_) | Or(_) => return Some(self.short_circuit(binary)),
            AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_)
            | BitXorAssign(_) | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_) => {
                self.expression(&mut binary.right, Use::Value);
                self.expression(&mut binary.left, Use::Write);
                // The right side goes first, as for primitives, so that it may read what is written.
                let (ExprBinary { attrs, left, op, right }, value) = (binary, hidden("value"));
                return Some(
                    quote_spanned!(span=> #(#attrs)* { let #value = #right; #left #op #value; }),
                );
            }
            Eq(_) => Some(quote_spanned!(span=> Equate::eq)),
            Ne(_) => Some(quote_spanned!(span=> Equate::ne)),
            Lt(_) => Some(quote_spanned!(span=> Rank::lt)),
            Le(_) => Some(quote_spanned!(span=> Rank::le)),
            Gt(_) => Some(quote_spanned!(span=> Rank::gt)),
            Ge(_) => Some(quote_spanned!(span=> Rank::ge)),
            _ => None,
        };
        self.expression(&mut binary.left, Use::Value);
        self.expression(&mut binary.right, Use::Value);
        let ExprBinary { left, right, .. } = binary;
        comparison.map(|compare| quote_spanned!(span=> ::compat::kernel::rewrite::#compare(&(#left), &(#right))))
    }
}
