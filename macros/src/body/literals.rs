//! Struct and array literals, whose parts may be plain values and run-time ones side by side.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprArray, ExprStruct};

use super::expression::coerced;
use super::known::{bare_number, is_inferred, ungrouped};
use super::{Rewriter, Use, hidden, rewrite_path};

/// Whether it plainly holds what no element can. A temporary that it borrows must also stay in a literal,
/// to live as long as that does.
fn is_no_element(value: &Expr) -> bool {
    match ungrouped(value) {
        Expr::Reference(_) | Expr::Closure(_) => true,
        Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }) => {
            elems.iter().any(is_no_element)
        }
        Expr::Call(call) => {
            matches!(&*call.func, Expr::Path(path) if path.path.is_ident("Some"))
                && call.args.iter().any(is_no_element)
        }
        Expr::Struct(literal) => literal.fields.iter().any(|field| is_no_element(&field.expr)),
        _ => false,
    }
}

impl Rewriter {
    /// A number among other items takes their type.
    pub(super) fn array(&mut self, array: &mut ExprArray, how: Use) {
        let is_mixed =
            array.elems.iter().any(|item| !self.is_plain(item) && !self.is_untyped(item));
        for item in &mut array.elems {
            if is_mixed && bare_number(item).is_some() {
                *item = Expr::Verbatim(coerced(item));
            }
            self.expression(item, how);
        }
    }

    pub(super) fn struct_literal(
        &mut self,
        literal: &mut ExprStruct,
        how: Use,
    ) -> Option<TokenStream> {
        let values =
            || literal.fields.iter().map(|field| &field.expr).chain(literal.rest.as_deref());
        let may_be_element = how != Use::Write
            && !values().all(|value| self.is_plain(value))
            && !values().any(is_no_element)
            && literal.fields.iter().all(|field| field.attrs.is_empty());
        let (span, builder) = (literal.path.span(), hidden("builder"));
        let (path, mut sketch, mut times) = (rewrite_path(span), literal.clone(), Vec::new());
        let unknown = || Expr::Verbatim(quote_spanned!(span=> #path::unknown()));

        let mut take = |value: &mut Expr, kind: &str, name: Option<String>| {
            let prefix = if is_inferred(value) { "inferred_" } else { "" };
            self.expression(value, if how == Use::Write { how } else { Use::Value });
            if may_be_element {
                let (method, name) =
                    (syn::Ident::new(&format!("{prefix}{kind}"), value.span()), name.into_iter());
                let time = times.push_mut(hidden(&format!("time{}", times.len())));
                *value = Expr::Verbatim(
                    quote_spanned!(value.span()=> #builder.#method(&#time, #(#name,)* #value)),
                );
            }
        };
        for (field, blank) in literal.fields.iter_mut().zip(&mut sketch.fields) {
            take(&mut field.expr, "field", Some(field.member.to_token_stream().to_string()));
            if matches!(field.expr, Expr::Verbatim(_)) {
                field.colon_token.get_or_insert_default();
            }
            (blank.expr, blank.colon_token) = (unknown(), Some(Default::default()));
        }
        for (rest, blank) in literal.rest.iter_mut().zip(&mut sketch.rest) {
            take(rest, "rest", None);
            **blank = unknown();
        }
        let all_times = times.iter().rfold(quote!(()), |rest, time| quote!((#time, #rest)));
        may_be_element.then(|| {
            quote_spanned!(span=> ({
                let (#builder, #(#times),*) = (#path::literal_of(|| #sketch).__builder(), #({ let #times = #path::Time(::core::marker::PhantomData); #times }),*);
                #builder.finish(#literal, #all_times)
            }))
        })
    }
}
