//! `if`, `&&` and `||`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprBinary, ExprIf};

use super::known::{block_diverges, diverges};
use super::scope::{Carry, Catch, Construct};
use super::{Rewriter, Use, rewrite_path};

/// Whether a condition matches a pattern, which makes it plain Rust that runs while tracing.
pub fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(ExprBinary { op: BinOp::And(_), left, right, .. }) => {
            has_let(left) || has_let(right)
        }
        _ => false,
    }
}

fn branch_call(
    span: Span,
    function: TokenStream,
    condition: &Expr,
    carry: &Carry,
    sides: [TokenStream; 2],
) -> TokenStream {
    let (Carry { state, pattern, prologue }, path) = (carry, rewrite_path(span));
    quote_spanned! {span=>
        #path::#function(#condition, #state, #(|#pattern| { #prologue #path::Ended({ #sides }) }),*)
    }
}

impl Rewriter {
    pub(super) fn let_chain(&mut self, condition: &mut Expr) {
        match condition {
            Expr::Let(test) => {
                let known = self.known_of(&test.expr);
                self.expression(&mut test.expr, Use::Value);
                self.bind(&mut test.pat, known);
            }
            Expr::Binary(ExprBinary { op: BinOp::And(_), left, right, .. }) => {
                self.let_chain(left);
                self.let_chain(right);
            }
            other => self.expression(other, Use::Value),
        }
    }

    pub(super) fn branch(&mut self, branch: &mut ExprIf) -> Option<TokenStream> {
        if let Some(matching) = self.if_let_on_numbers(branch) {
            return Some(matching);
        }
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
        let (span, ways_out) = (if_token.span, self.ways_out);
        let endless = else_branch
            .as_ref()
            .map_or([false; 2], |(_, it)| [block_diverges(then_branch), diverges(it)]);
        let carry = self.scopes.enter_closure(Construct::Closure, Catch::default(), span);
        self.visit_block_mut(then_branch);
        else_branch.iter_mut().for_each(|(_, otherwise)| self.expression(otherwise, Use::Value));
        self.scopes.leave();

        let unit = quote!(let () = #then_branch; ());
        let sides = match else_branch {
            Some((_, otherwise)) if endless == [true; 2] => [unit, quote!(#otherwise)],
            Some((_, otherwise)) => [quote!(#then_branch), quote!(#otherwise)],
            None => [unit, quote!()],
        };
        let function = if endless == [false; 2] {
            quote_spanned!(span=> branch)
        } else {
            quote_spanned!(span=> one_sided_branch)
        };
        let call = branch_call(span, function, cond, &carry, sides);
        let whole = match endless {
            [true, true] => {
                let way_out = self.way_out(span);
                quote_spanned!(span=> let _ = #call; #way_out)
            }
            _ => self.flow(call, ways_out, span),
        };
        Some(quote_spanned!(span=> #(#attrs)* { #whole }))
    }

    pub(super) fn short_circuit(&mut self, binary: &mut ExprBinary) -> TokenStream {
        let ExprBinary { left, op, right, .. } = binary;
        self.expression(left, Use::Value);
        let (span, ways_out, is_endless) = (op.span(), self.ways_out, diverges(right));
        let carry = self.scopes.enter_closure(Construct::Closure, Catch::default(), span);
        self.expression(right, Use::Value);
        self.scopes.leave();
        let sides = match op {
            BinOp::And(_) => [quote!(#right), quote!(false)],
            _ => [quote!(true), quote!(#right)],
        };
        let function = if is_endless {
            quote_spanned!(span=> one_sided_branch)
        } else {
            quote_spanned!(span=> branch)
        };
        let whole = self.flow(branch_call(span, function, left, &carry, sides), ways_out, span);
        quote_spanned!(span=> (#whole))
    }
}
