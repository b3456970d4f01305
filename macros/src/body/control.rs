//! `if`, loops, and the ways out of them.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, BinOp, Block, Expr, ExprBinary, ExprForLoop, ExprIf, ExprLoop, ExprReturn,
    ExprWhile, Lifetime, RangeLimits, parse_quote, parse_quote_spanned,
};

use super::scope::{Carry, Construct, Use};
use super::{Rewriter, Role, hidden};

/// Whether a condition matches a pattern, which makes it plain Rust that runs while tracing.
fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(ExprBinary { op: BinOp::And(_), left, right, .. }) => {
            has_let(left) || has_let(right)
        }
        _ => false,
    }
}

fn take_unroll(attributes: &mut Vec<Attribute>) -> bool {
    attributes.extract_if(.., |attribute| attribute.path().is_ident("unroll")).count() > 0
}

fn branch_call(
    span: Span,
    condition: &Expr,
    carry: &Carry,
    then: TokenStream,
    otherwise: TokenStream,
) -> TokenStream {
    let Carry { state, pattern, prologue } = carry;
    quote_spanned! {span=>
        ::compat::kernel::rewrite::branch(
            #condition,
            #state,
            |#pattern| { #prologue ::compat::kernel::rewrite::Ended({ #then }) },
            |#pattern| { #prologue ::compat::kernel::rewrite::Ended({ #otherwise }) },
        )
    }
}

impl Rewriter {
    fn let_chain(&mut self, condition: &mut Expr) {
        match condition {
            Expr::Let(test) => {
                self.expression(&mut test.expr, Use::Value);
                self.bind(&mut test.pat);
            }
            Expr::Binary(ExprBinary { op: BinOp::And(_), left, right, .. }) => {
                self.let_chain(left);
                self.let_chain(right);
            }
            other => self.expression(other, Use::Value),
        }
    }

    pub(super) fn branch(&mut self, branch: &mut ExprIf) -> Option<TokenStream> {
        let ExprIf { attrs, if_token, cond, then_branch, else_branch } = branch;
        if has_let(cond) {
            let mark = self.scopes.mark();
            self.let_chain(cond);
            self.visit_block_mut(then_branch);
            self.scopes.forget_since(mark);
            if let Some((_, otherwise)) = else_branch {
                self.expression(otherwise, Use::Value);
            }
            return None;
        }
        self.expression(cond, Use::Value);
        let carry = self.scopes.enter(Construct::Branch, if_token.span);
        self.visit_block_mut(then_branch);
        let (then, otherwise) = match else_branch {
            Some((_, otherwise)) => {
                self.expression(otherwise, Use::Value);
                (quote!(#then_branch), quote!(#otherwise))
            }
            None => (quote!(let () = #then_branch;), quote!()),
        };
        self.scopes.leave();
        let call = branch_call(if_token.span, cond, &carry, then, otherwise);
        Some(quote_spanned!(if_token.span=> #(#attrs)* { #call }))
    }

    pub(super) fn short_circuit(&mut self, binary: &mut ExprBinary) -> TokenStream {
        let ExprBinary { left, op, right, .. } = binary;
        self.expression(left, Use::Value);
        let carry = self.scopes.enter(Construct::Branch, op.span());
        self.expression(right, Use::Value);
        self.scopes.leave();
        match op {
            BinOp::And(_) => branch_call(op.span(), left, &carry, quote!(#right), quote!(false)),
            _ => branch_call(op.span(), left, &carry, quote!(true), quote!(#right)),
        }
    }

    /// The body of a loop that runs while tracing. Its region is open, and is closed here.
    fn unrolled_body(&mut self, body: &mut Block, lifts: TokenStream) {
        self.visit_block_mut(body);
        self.scopes.leave();
        *body = Block {
            brace_token: body.brace_token,
            stmts: vec![syn::Stmt::Item(syn::Item::Verbatim(
                quote!(::compat::kernel::rewrite::unrolled(); #lifts #body),
            ))],
        };
    }

    pub(super) fn for_loop(&mut self, repeat: &mut ExprForLoop) -> Option<TokenStream> {
        let span = repeat.for_token.span;
        if take_unroll(&mut repeat.attrs) {
            self.expression(&mut repeat.expr, Use::Value);
            self.scopes.enter(Construct::UnrolledLoop, span);
            let lifts = self.bind(&mut repeat.pat);
            self.unrolled_body(&mut repeat.body, lifts);
            return None;
        }
        let steps = self.steps(&mut repeat.expr);
        let Carry { state, pattern, prologue } = self.scopes.enter(Construct::DeviceLoop, span);
        self.bind(&mut repeat.pat);
        self.visit_block_mut(&mut repeat.body);
        self.scopes.leave();
        let (ExprForLoop { attrs, pat, body, .. }, frame, turn) =
            (repeat, hidden("frame"), hidden("turn"));
        Some(quote_spanned! {span=>
            #(#attrs)* { #steps.each(#state, |#pattern, #frame, #turn| { #prologue let #pat = #turn; ::compat::kernel::rewrite::Ended(#body) }); }
        })
    }

    /// The values that a device `for` runs over.
    fn steps(&mut self, iterator: &mut Expr) -> TokenStream {
        let span = iterator.span();
        match iterator {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.steps(expr)
            }
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                self.expression(start, Use::Value);
                self.expression(end, Use::Value);
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                quote_spanned!(span=> ::compat::kernel::rewrite::steps(#start, #end, #inclusive))
            }
            Expr::MethodCall(call) if call.method == "step_by" || call.method == "rev" => {
                let steps = self.steps(&mut call.receiver);
                call.args.iter_mut().for_each(|argument| self.expression(argument, Use::Value));
                let (method, arguments) = (&call.method, &call.args);
                quote_spanned!(span=> #steps.#method(#arguments))
            }
            _ => {
                self.refuse(
                    span,
                    "a device loop runs over `a..b` or `a..=b`, with `.step_by(..)` or `.rev()` if you \
                     like; mark the loop `#[unroll]` to run any other iterator while tracing",
                );
                TokenStream::new()
            }
        }
    }

    pub(super) fn while_loop(&mut self, repeat: &mut ExprWhile) -> Option<TokenStream> {
        let span = repeat.while_token.span;
        if take_unroll(&mut repeat.attrs) || has_let(&repeat.cond) {
            self.scopes.enter(Construct::UnrolledLoop, span);
            self.let_chain(&mut repeat.cond);
            self.unrolled_body(&mut repeat.body, TokenStream::new());
            return None;
        }
        let ExprWhile { attrs, cond, body, .. } = repeat;
        let mut repeat: ExprLoop =
            parse_quote_spanned!(span=> #(#attrs)* loop { if (#cond) {} else { break; } });
        repeat.body.stmts.push(parse_quote!(#body));
        Some(self.device_loop(&mut repeat))
    }

    pub(super) fn device_loop(&mut self, repeat: &mut ExprLoop) -> TokenStream {
        let ExprLoop { attrs, loop_token, body, .. } = repeat;
        let Carry { state, pattern, prologue } =
            self.scopes.enter(Construct::DeviceLoop, loop_token.span);
        self.visit_block_mut(body);
        self.scopes.leave();
        let frame = hidden("frame");
        quote_spanned! {loop_token.span=>
            #(#attrs)* { ::compat::kernel::rewrite::repeat(#state, |#pattern, #frame| { #prologue ::compat::kernel::rewrite::Ended(#body) }); }
        }
    }

    pub(super) fn leave_loop(
        &mut self,
        span: Span,
        label: Option<&Lifetime>,
        breaking: bool,
    ) -> Option<TokenStream> {
        if let Some(label) = label {
            self.refuse(
                label.span(),
                "kernel code has no labels: set a flag and leave each loop in turn",
            );
        }
        let innermost = self.scopes.constructs().next();
        let target = self.scopes.constructs().find(|&construct| construct != Construct::Branch);
        if target != Some(Construct::DeviceLoop) {
            if innermost == Some(Construct::Branch) {
                self.refuse(span, "an `if` cannot leave an unrolled loop: put the rest of its body under the `if`");
            }
            return None;
        }
        let (frame, snapshot) = (hidden("frame"), hidden("snapshot"));
        match self.scopes.loop_places(span).map_err(ToString::to_string) {
            Ok(places) => Some(
                quote_spanned!(span=> #frame.leave(#breaking, |#snapshot| { #(#snapshot.place(&#places);)* })),
            ),
            Err(name) => {
                self.refuse(
                    span,
                    format!(
                        "the loop changes `{name}`, which another `{name}` hides here: rename one"
                    ),
                );
                None
            }
        }
    }

    pub(super) fn leave_function(&mut self, exit: &mut ExprReturn) -> Option<TokenStream> {
        let span = exit.return_token.span;
        if let Some(value) = &mut exit.expr {
            self.expression(value, Use::Value);
        }
        let crossed: Vec<_> =
            self.scopes.constructs().filter(|&around| around != Construct::UnrolledLoop).collect();
        if crossed.first().is_none_or(|&innermost| innermost == Construct::Closure) {
            return None;
        }
        if self.role == Role::Helper || exit.expr.is_some() || crossed.contains(&Construct::Closure)
        {
            self.refuse(span, "only the kernel itself can `return` from an `if` or a loop: use `if` and `else` as a value");
        }
        Some(quote_spanned!(span=> ::compat::kernel::rewrite::exit()))
    }
}
