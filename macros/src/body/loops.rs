//! `for`, `while` and `loop`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Expr, ExprForLoop, ExprLoop, ExprWhile, Label, RangeLimits, parse_quote,
    parse_quote_spanned,
};

use super::branch::has_let;
use super::jumps::{Gives, handle};
use super::known::{Known, ungrouped};
use super::scope::{Carry, Catch, Construct, Jump};
use super::{Names, Rewriter, Use, hidden, rewrite_path};

fn take_unroll(attributes: &mut Vec<Attribute>) -> bool {
    attributes.extract_if(.., |attribute| attribute.path().is_ident("unroll")).count() > 0
}

fn catch(jumps: &'static [Jump], label: &Option<Label>) -> Catch {
    Catch { jumps, label: label.as_ref().map(|label| label.name.clone()), is_block: false }
}

/// Whether it is `a..`, `a..b` or `a..=b`, with any `.step_by(..)` and `.rev()`.
fn is_range(iterator: &Expr) -> bool {
    match ungrouped(iterator) {
        Expr::Range(range) => range.start.is_some(),
        Expr::MethodCall(call) => {
            (call.method == "step_by" || call.method == "rev") && is_range(&call.receiver)
        }
        _ => false,
    }
}

impl Rewriter {
    /// The body of a loop that may run while tracing, with an `Exit` for `continue` if it needs one.
    fn turn(
        &mut self,
        construct: Construct,
        body: &mut Block,
        label: &Option<Label>,
        span: Span,
    ) -> TokenStream {
        self.scopes.enter(construct, catch(&[Jump::Continue], label));
        self.visit_block_mut(body);
        self.close_target(quote!(#body), Some(&Gives::Unit), span)
    }

    pub(super) fn for_loop(&mut self, repeat: &mut ExprForLoop) -> TokenStream {
        let (is_unrolled, span) = (take_unroll(&mut repeat.attrs), repeat.for_token.span);
        let (ExprForLoop { attrs, label, pat, expr, body, .. }, path) =
            (repeat, rewrite_path(span));
        let whole = if is_unrolled {
            let known = self.known_of(expr);
            self.expression(expr, Use::Value);
            self.scopes.enter(Construct::Target, catch(&[Jump::Break], label));
            let (lifts, turn) =
                (self.bind(pat, known), self.turn(Construct::Target, body, label, span));
            let whole =
                quote_spanned!(span=> #label for #pat in #expr { #path::unrolled(); #lifts #turn });
            self.close_target(whole, Some(&Gives::Unit), span)
        } else if is_range(expr) {
            let (steps, index) = (self.steps(expr), hidden("index"));
            let (Carry { state, pattern, prologue }, frame) = self.enter_device_loop(label, span);
            self.bind(pat, Known::Nothing);
            self.visit_block_mut(body);
            self.scopes.leave();
            quote_spanned!(span=> #steps.each(#state, |#pattern, #frame, #index| { #prologue let #pat = #index; #path::Ended(#body) });)
        } else {
            self.expression(expr, Use::Value);
            self.scopes.enter(Construct::Target, catch(&[Jump::Break], label));
            let (ways_out, item) = (self.ways_out, hidden("item"));
            let Carry { state, pattern, prologue } =
                self.scopes.enter_closure(Construct::Closure, Catch::default(), span);
            // An element of `iter_mut` is a guard, which must be `mut` to be written through.
            let names = Names::of(pat, Known::Nothing);
            let variables = Vec::from_iter(names.all.iter().map(|(name, ..)| name.clone()));
            let lifts = self.declare(names);
            let lifts =
                quote!(#(#[allow(unused_variables)] let mut #variables = #variables;)* #lifts);
            let turn = self.turn(Construct::Turn, body, label, span);
            self.scopes.leave();
            let call = quote_spanned!(span=> #path::iterate(#expr, #state, |#pattern, #item| { #prologue let #pat = #item; #lifts #path::Ended(#turn) }));
            let whole = self.flow(call, ways_out, span);
            self.close_target(whole, Some(&Gives::Unit), span)
        };
        quote_spanned!(span=> #(#attrs)* { #whole })
    }

    fn enter_device_loop(&mut self, label: &Option<Label>, span: Span) -> (Carry, syn::Ident) {
        let carry = self.scopes.enter_closure(
            Construct::DeviceLoop,
            catch(&[Jump::Break, Jump::Continue], label),
            span,
        );
        (carry, handle(self.scopes.regions.last().map_or(0, |region| region.number)))
    }

    /// The values of a `for` over a [range](is_range).
    fn steps(&mut self, iterator: &mut Expr) -> TokenStream {
        let (span, path) = (iterator.span(), rewrite_path(iterator.span()));
        match iterator {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.steps(expr)
            }
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                self.expression(start, Use::Value);
                self.expression(end, Use::Value);
                let inclusive = matches!(limits, RangeLimits::Closed(_));
                quote_spanned!(span=> #path::steps(#start, #end, #inclusive))
            }
            Expr::Range(syn::ExprRange { start: Some(start), .. }) => {
                self.expression(start, Use::Value);
                quote_spanned!(span=> #path::steps_from(#start))
            }
            Expr::MethodCall(call) => {
                let steps = self.steps(&mut call.receiver);
                call.args.iter_mut().for_each(|argument| self.expression(argument, Use::Value));
                let (method, arguments) = (&call.method, &call.args);
                quote_spanned!(span=> #steps.#method(#arguments))
            }
            _ => unreachable!("it is a range"),
        }
    }

    pub(super) fn while_loop(&mut self, repeat: &mut ExprWhile) -> TokenStream {
        let (is_unrolled, span) = (take_unroll(&mut repeat.attrs), repeat.while_token.span);
        let (ExprWhile { attrs, label, cond, body, .. }, path) = (repeat, rewrite_path(span));
        if is_unrolled || has_let(cond) {
            self.scopes.enter(Construct::Target, catch(&[Jump::Break], label));
            self.let_chain(cond);
            let turn = self.turn(Construct::Target, body, label, span);
            let whole = quote_spanned!(span=> #label while #cond { #path::unrolled(); #turn });
            let whole = self.close_target(whole, Some(&Gives::Unit), span);
            return quote_spanned!(span=> #(#attrs)* { #whole });
        }
        let mut repeat: ExprLoop =
            parse_quote_spanned!(span=> #(#attrs)* #label loop { if (#cond) {} else { break; } });
        repeat.body.stmts.push(parse_quote!(#body));
        self.device_loop(&mut repeat)
    }

    pub(super) fn device_loop(&mut self, repeat: &mut ExprLoop) -> TokenStream {
        let ExprLoop { attrs, label, loop_token, body } = repeat;
        let (span, path) = (loop_token.span, rewrite_path(loop_token.span));
        let outer = self.scopes.enter(Construct::Target, catch(&[Jump::BreakWithValue], label));
        let (Carry { state, pattern, prologue }, frame) = self.enter_device_loop(label, span);
        self.visit_block_mut(body);
        self.scopes.leave();
        let call = quote_spanned!(span=> #path::repeat(#state, |#pattern, #frame| { #prologue #path::Ended(#body) }));
        let whole = if self.scopes.is_reached_by(outer + 1, Jump::Break) {
            self.close_target(call, Some(&Gives::Unit), span)
        } else {
            let way_out = self.way_out(span);
            self.close_target(quote_spanned!(span=> { #call; #way_out }), None, span)
        };
        quote_spanned!(span=> #(#attrs)* { #whole })
    }
}
