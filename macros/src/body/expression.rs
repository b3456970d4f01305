//! Operators, indexing, casts and names.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprAssign, ExprBinary, ExprClosure, ExprIndex, Lit, UnOp, parse_quote};

use super::jumps::{Function, Gives};
use super::known::{Known, bare_number, diverges, is_inferred, ungrouped};
use super::scope::{Catch, Construct, Jump};
use super::{Rewriter, Use, hidden, rewrite_path};

/// How the base of a field, an index or a `*` is used when the whole is used as `how`.
fn projected(how: Use) -> Use {
    if how == Use::Value { Use::Read } else { how }
}

/// A value as the type that is asked of it: a plain one becomes a run-time one where need be.
pub fn coerced(value: &Expr) -> TokenStream {
    let (span, path) = (value.span(), rewrite_path(value.span()));
    match value {
        Expr::Tuple(tuple) => {
            let items = tuple.elems.iter().map(coerced);
            quote_spanned!(span=> (#(#items,)*))
        }
        _ if is_inferred(value) => quote!(#value),
        _ => quote_spanned!(span=> #path::Coerce::coerce(#value)),
    }
}

/// Lets a literal, alone or in a tuple, be the run-time value that a function is declared to give.
pub fn coerce_literals(value: &mut Expr) {
    match value {
        Expr::Tuple(tuple) => tuple.elems.iter_mut().for_each(coerce_literals),
        Expr::Lit(syn::ExprLit { lit: Lit::Bool(_) | Lit::Int(_) | Lit::Float(_), .. }) => {
            *value = Expr::Verbatim(coerced(value));
        }
        _ if bare_number(value).is_some() => *value = Expr::Verbatim(coerced(value)),
        _ => {}
    }
}

impl Rewriter {
    pub(super) fn expression(&mut self, expression: &mut Expr, how: Use) {
        if let Some(tokens) = self.replacement(expression, how) {
            *expression = Expr::Verbatim(tokens);
        }
    }

    /// Gives what replaces the expression, or rewrites its parts in place.
    fn replacement(&mut self, expression: &mut Expr, how: Use) -> Option<TokenStream> {
        let of_items = if how == Use::Write { how } else { Use::Value };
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
            Expr::Tuple(tuple) => {
                tuple.elems.iter_mut().for_each(|item| self.expression(item, of_items))
            }
            Expr::Array(array) => self.array(array, of_items),
            Expr::Struct(literal) => return self.struct_literal(literal, how),
            Expr::Call(call) => return self.call(call),
            Expr::MethodCall(call) => return self.method_call(call),
            Expr::Macro(call) => return self.macro_call(&mut call.mac),
            Expr::Closure(closure) => self.closure(closure, Known::Untyped),
            Expr::Cast(cast) if !matches!(*cast.expr, Expr::Lit(_)) => {
                self.expression(&mut cast.expr, Use::Value);
                let (value, ty, path) = (&cast.expr, &cast.ty, rewrite_path(cast.as_token.span));
                return Some(quote_spanned!(cast.as_token.span=> #path::Cast::cast::<#ty>(#value)));
            }
            Expr::Index(index) => return Some(self.index(index, how)),
            Expr::Assign(assign) => return Some(self.assign(assign)),
            Expr::Binary(binary) => return self.binary(binary),
            Expr::If(branch) => return self.branch(branch),
            Expr::Match(matching) => return self.matching(matching),
            Expr::ForLoop(repeat) => return Some(self.for_loop(repeat)),
            Expr::While(repeat) => return Some(self.while_loop(repeat)),
            Expr::Loop(repeat) => return Some(self.device_loop(repeat)),
            Expr::Block(block) if let Some(label) = block.label.clone() => {
                return Some(self.labelled_block(block, label.name));
            }
            Expr::Break(exit) => {
                let jump = if exit.expr.is_some() { Jump::BreakWithValue } else { Jump::Break };
                return self.jump(
                    jump,
                    exit.label.as_ref(),
                    exit.expr.as_deref_mut(),
                    exit.break_token.span,
                );
            }
            Expr::Continue(exit) => {
                return self.jump(
                    Jump::Continue,
                    exit.label.as_ref(),
                    None,
                    exit.continue_token.span,
                );
            }
            Expr::Return(exit) => {
                return self.jump(
                    Jump::Return,
                    None,
                    exit.expr.as_deref_mut(),
                    exit.return_token.span,
                );
            }
            Expr::Try(attempt) => self.refuse(
                attempt.question_token.span,
                "kernel code cannot use `?`: use `let .. else` and `return`",
            ),
            Expr::Async(_) | Expr::Await(_) => {
                self.refuse(expression.span(), "kernel code cannot be `async`")
            }
            other => visit_mut::visit_expr_mut(self, other),
        }
        None
    }

    /// `known` is what a parameter with no type counts as.
    pub(super) fn closure(&mut self, closure: &mut ExprClosure, known: Known) {
        let (first_use, locals, ways_out) =
            (self.scopes.carried_uses.len(), self.scopes.mark(), self.ways_out);
        let (gives, span) = (Gives::of(&closure.output, Gives::Inferred), closure.or1_token.span);
        let has_end = !diverges(&closure.body) || matches!(gives, Gives::Declared(_));
        closure.inputs.iter_mut().for_each(|input| _ = self.bind(input, known));
        self.functions.push(Function { gives: gives.clone(), locals });
        self.scopes
            .enter(Construct::Function, Catch { jumps: &[Jump::Return], ..Catch::default() });
        self.visit_expr_mut(&mut closure.body);
        let body = &closure.body;
        *closure.body =
            Expr::Verbatim(self.close_target(quote!(#body), has_end.then_some(&gives), span));
        self.functions.pop();
        self.scopes.forget_since(locals);
        self.ways_out = ways_out;
        // It would move the reference that stands for the variable, and not copy its value.
        if let Some(token) = closure.capture
            && self.scopes.carried_uses[first_use..].iter().any(|&used| used < locals)
        {
            self.refuse(token.span, "a `move` closure cannot take a variable that the `if` or loop round it changes: copy it with `let` first");
        }
    }

    fn index(&mut self, access: &mut ExprIndex, how: Use) -> TokenStream {
        let writes = how == Use::Write;
        self.expression(&mut access.expr, if writes { Use::Write } else { Use::Read });
        let is_range = matches!(ungrouped(&access.index), Expr::Range(_));
        if let Expr::Range(range) = ungrouped(&access.index)
            && let Some(range) = self.range(range)
        {
            *access.index = Expr::Verbatim(range);
        }
        self.expression(&mut access.index, Use::Value);
        let (base, index, span) = (&access.expr, &access.index, access.bracket_token.span.join());
        match (is_range, writes) {
            (false, false) => quote_spanned!(span=> (*#base.__at(#index))),
            (false, true) => quote_spanned!(span=> (*#base.__at_mut(#index))),
            (true, false) => quote_spanned!(span=> (*#base.__slice(#index))),
            (true, true) => quote_spanned!(span=> (*#base.__slice_mut(#index))),
        }
    }

    /// Notes an assignment to `place`, and gives the value as that takes it.
    fn assigned(&mut self, place: &Expr, value: &Expr) -> TokenStream {
        let (span, path) = (value.span(), rewrite_path(value.span()));
        match (place, value) {
            (Expr::Tuple(places), Expr::Tuple(values))
                if places.elems.len() == values.elems.len() =>
            {
                let items = places
                    .elems
                    .iter()
                    .zip(&values.elems)
                    .map(|(place, value)| self.assigned(place, value));
                let items = Vec::from_iter(items);
                quote_spanned!(span=> (#(#items,)*))
            }
            (
                Expr::Tuple(syn::ExprTuple { elems, .. })
                | Expr::Array(syn::ExprArray { elems, .. }),
                _,
            ) => {
                elems.iter().for_each(|place| _ = self.assigned(place, value));
                quote!(#value)
            }
            (Expr::Infer(_), _) => quote!(#value),
            (Expr::Path(variable), _) if let Some(name) = variable.path.get_ident() => {
                if self.scopes.assign(name) {
                    return quote_spanned!(span=> #path::Lift::lift(#value));
                }
                if self.scopes.is_outer_immutable(name) {
                    self.refuse(
                        name.span(),
                        format!("declare `{name}` with `let mut` to assign it here"),
                    );
                }
                coerced(value)
            }
            _ => coerced(value),
        }
    }

    fn assign(&mut self, assign: &mut ExprAssign) -> TokenStream {
        let ExprAssign { attrs, left, right, eq_token } = assign;
        self.expression(right, Use::Value);
        let value = self.assigned(left, right);
        self.expression(left, Use::Write);
        quote_spanned!(eq_token.span=> #(#attrs)* { #left = #value; })
    }

    fn binary(&mut self, binary: &mut ExprBinary) -> Option<TokenStream> {
        use BinOp::*;
        let (span, path) = (binary.op.span(), rewrite_path(binary.op.span()));
        if let Some(tokens) =
            self.itemwise_equation(binary).or_else(|| self.shifted_literal(binary))
        {
            return Some(tokens);
        }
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
        let ExprBinary { left, right, op, .. } = binary;
        let literals = [(&**left, &**right), (right, left)]
            .map(|(own, other)| self.generic_literal(own, other));
        self.expression(left, Use::Value);
        self.expression(right, Use::Value);
        let apply = |left: TokenStream, right: TokenStream| match &comparison {
            Some(compare) => quote_spanned!(span=> #path::#compare(&(#left), &(#right))),
            None => quote_spanned!(span=> #left #op #right),
        };
        let other = hidden("other");
        let (operand, whole) = match literals {
            [Some(literal), _] => (right, apply(literal, quote!(#other))),
            [_, Some(literal)] => (left, apply(quote!(#other), literal)),
            _ => return comparison.is_some().then(|| apply(quote!(#left), quote!(#right))),
        };
        Some(quote_spanned!(span=> (match (#operand) { #other => #whole })))
    }

    /// `(a, b) == (c, d)`, or the same of arrays, as an equation of each pair.
    fn itemwise_equation(&mut self, binary: &ExprBinary) -> Option<TokenStream> {
        let ExprBinary { left, op, right, .. } = binary;
        let join = match op {
            _ if self.is_plain(left) && self.is_plain(right) => return None,
            BinOp::Eq(_) => quote!(&),
            BinOp::Ne(_) => quote!(|),
            _ => return None,
        };
        let (lefts, rights) = match (ungrouped(left), ungrouped(right)) {
            (Expr::Tuple(left), Expr::Tuple(right)) => (&left.elems, &right.elems),
            (Expr::Array(left), Expr::Array(right)) => (&left.elems, &right.elems),
            _ => return None,
        };
        let pairs = lefts.iter().zip(rights).map(|(left, right)| quote!(((#left) #op (#right))));
        let all = pairs.reduce(|all, pair| quote!(#all #join #pair))?;
        let mut all = (lefts.len() == rights.len()).then(|| parse_quote!((#all)))?;
        self.expression(&mut all, Use::Value);
        Some(quote!(#all))
    }

    /// `1 << x`, whose type comes from its use as in Rust, and is not `i32` for want of one.
    fn shifted_literal(&mut self, binary: &mut ExprBinary) -> Option<TokenStream> {
        let ExprBinary { left, op, right, .. } = binary;
        let is_shift = matches!(op, BinOp::Shl(_) | BinOp::Shr(_));
        (is_shift && bare_number(left).is_some() && self.known_of(right) == Known::Nothing).then(|| {
            self.expression(right, Use::Value);
            let (path, amount) = (rewrite_path(op.span()), hidden("amount"));
            quote_spanned!(op.span()=> (match (#right) { #amount => #path::Neighbour(&#amount).__receiver(#left) #op #amount }))
        })
    }

    /// In generic code, a float literal as the type of the operand beside it, which is named `other`.
    fn generic_literal(&self, literal: &Expr, neighbour: &Expr) -> Option<TokenStream> {
        let Some(Lit::Float(digits)) = bare_number(literal).filter(|_| self.is_generic) else {
            return None;
        };
        let double = digits.base10_parse().ok().filter(|it: &f64| it.is_finite())?;
        let single = digits.base10_parse().ok().filter(|it: &f32| it.is_finite());
        let single = single.map_or(quote!(f32::INFINITY), |it| quote!(#it));
        let (double, sign) =
            (Literal::f64_suffixed(double), quote!(#literal).to_string().matches('-').count());
        let sign = ((sign - digits.to_string().matches('-').count()) % 2 == 1).then(|| quote!(-));
        let (span, path, other) = (literal.span(), rewrite_path(literal.span()), hidden("other"));
        (self.known_of(neighbour) == Known::Nothing).then(|| {
            quote_spanned!(span=> #path::Neighbour(&#other).__literal(#literal, #path::Digits(#sign #double, #sign #single)))
        })
    }
}
