//! Calls whose plain form has no way to take a run-time value: `f32::max(a, b)`, `i64::from(x)`,
//! `1f32.min(x)`, `cmp::min(a, b)`, and the methods of a range.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprMethodCall, ExprRange, Ident, RangeLimits, parse_quote_spanned};

use super::known::{Known, PRIMITIVES, ungrouped};
use super::{Rewriter, Use, hidden, rewrite_path};

/// The methods that both a primitive and its `Val` have.
const METHODS: &str = "abs abs_diff acos acosh asin asinh atan atan2 atanh cbrt ceil clamp copysign cos cosh \
    count_ones count_zeros div_ceil div_euclid exp exp2 exp_m1 floor fract hypot ilog2 is_finite is_infinite \
    is_multiple_of is_nan is_power_of_two is_sign_negative is_sign_positive leading_zeros ln ln_1p log log10 log2 \
    max min mul_add next_multiple_of next_power_of_two pow powf powi recip rem_euclid reverse_bits rotate_left \
    rotate_right round round_ties_even saturating_add saturating_mul saturating_sub signum sin sin_cos sinh sqrt \
    tan tanh to_bits to_degrees to_radians trailing_zeros trunc unsigned_abs wrapping_add wrapping_mul \
    wrapping_neg wrapping_pow wrapping_shl wrapping_shr wrapping_sub";
/// Methods that change their receiver, besides those named `.._mut`, `atomic_..` and `store_..`.
const CHANGING_METHODS: [&str; 6] =
    ["swap", "fill", "reverse", "copy_from_slice", "push", "copy_async"];

fn is_shared_method(name: &Ident) -> bool {
    METHODS.split_whitespace().any(|method| name == method)
}

fn use_of_receiver(call: &ExprMethodCall) -> Use {
    let name = call.method.to_string();
    let changes =
        name.ends_with("_mut") || name.starts_with("atomic_") || name.starts_with("store_");
    match ungrouped(&call.receiver) {
        Expr::Index(_) if changes || CHANGING_METHODS.contains(&name.as_str()) => Use::Write,
        _ if ["len", "is_empty", "iter"].contains(&name.as_str()) => Use::Read,
        _ => Use::Receiver,
    }
}

impl Rewriter {
    /// Calls a method on `receiver`, made a run-time value if any argument is one.
    fn call_on_either(
        &mut self,
        mut receiver: TokenStream,
        method: &Ident,
        arguments: Vec<Expr>,
        span: Span,
    ) -> TokenStream {
        let (path, first) = (rewrite_path(span), hidden("receiver"));
        let (mut names, mut values, mut passed) = (vec![first.clone()], vec![receiver], Vec::new());
        receiver = quote!(#first);
        for mut argument in arguments {
            let known = self.known_of(&argument);
            self.expression(&mut argument, Use::Value);
            if known == Known::Nothing {
                let name = names.push_mut(hidden(&format!("argument{}", names.len())));
                receiver = quote_spanned!(span=> #path::Neighbour(&#name).__receiver(#receiver));
                values.push(quote!(#argument));
                passed.push(quote!(#name));
            } else {
                passed.push(quote!(#argument));
            }
        }
        quote_spanned!(span=> (match (#(#values,)*) { (#(#names,)*) => #receiver.#method(#(#passed),*) }))
    }

    pub(super) fn call(&mut self, call: &mut ExprCall) -> Option<TokenStream> {
        if let Some(tokens) = self.call_by_primitive(call).or_else(|| self.min_or_max(call)) {
            return Some(tokens);
        }
        self.expression(&mut call.func, Use::Value);
        call.args.iter_mut().for_each(|argument| self.argument(argument));
        None
    }

    /// `cmp::min(a, b)` as `a.min(b)`.
    fn min_or_max(&mut self, call: &ExprCall) -> Option<TokenStream> {
        let Expr::Path(function) = ungrouped(&call.func) else { return None };
        let [.., module, name] = Vec::from_iter(&function.path.segments)[..] else { return None };
        let [mut first, second] = <[Expr; 2]>::try_from(Vec::from_iter(call.args.clone())).ok()?;
        let known = [&first, &second].map(|it| self.known_of(it));
        let is_std = module.ident == "cmp" && (name.ident == "min" || name.ident == "max");
        (is_std && known.contains(&Known::Nothing) && !known.contains(&Known::Untyped)).then(|| {
            self.expression(&mut first, Use::Value);
            self.call_on_either(quote!(#first), &name.ident, vec![second], name.span())
        })
    }

    fn call_by_primitive(&mut self, call: &ExprCall) -> Option<TokenStream> {
        let Expr::Path(function) = ungrouped(&call.func) else { return None };
        let (ty, name) = match (&function.qself, &Vec::from_iter(&function.path.segments)[..]) {
            (None, [ty, name]) => (ty.ident.to_string(), &name.ident),
            (Some(own), [name]) => (super::known::type_name(&own.ty)?, &name.ident),
            _ => return None,
        };
        let (span, mut arguments) = (name.span(), Vec::from_iter(call.args.iter().cloned()));
        let is_half = ty == "f16" || ty == "bf16";
        let is_typed = arguments.first().is_some_and(|first| !self.is_untyped(first));
        if !(is_half || PRIMITIVES.contains(&ty.as_str()))
            || !is_typed
            || arguments.iter().all(|it| self.is_plain(it))
        {
            return None;
        }
        let conversion = match name.to_string().as_str() {
            "from" | "from_f32" | "from_f64" => Some(quote_spanned!(span=> __convert)),
            "from_bits" => Some(quote_spanned!(span=> __reinterpret)),
            _ if is_shared_method(name) && !is_half => None,
            _ => return None,
        };
        let (path, mut first, ty) =
            (rewrite_path(span), arguments.remove(0), Ident::new(&ty, span));
        self.expression(&mut first, Use::Value);
        Some(match conversion {
            Some(conversion) => quote_spanned!(span=> #path::Source(#first).#conversion(#function)),
            None => self.call_on_either(
                quote_spanned!(span=> #path::receiver::<#ty, _>(#first)),
                name,
                arguments,
                span,
            ),
        })
    }

    pub(super) fn method_call(&mut self, call: &mut ExprMethodCall) -> Option<TokenStream> {
        let (span, has_plain_arguments) =
            (call.method.span(), call.args.iter().all(|it| self.is_plain(it)));
        let is_number =
            matches!(ungrouped(&call.receiver), Expr::Lit(_) | Expr::Path(_) | Expr::Unary(_));
        if is_number
            && self.is_plain(&call.receiver)
            && is_shared_method(&call.method)
            && !has_plain_arguments
        {
            let receiver = &call.receiver;
            return Some(self.call_on_either(
                quote!(#receiver),
                &call.method,
                Vec::from_iter(call.args.clone()),
                span,
            ));
        }
        if let Expr::Range(range) = ungrouped(&call.receiver) {
            if call.method == "contains"
                && let Some(tokens) = call.args.first().and_then(|item| self.contains(range, item))
            {
                return Some(tokens);
            }
            if let Some(range) = self.range(range) {
                let path = rewrite_path(span);
                *call.receiver =
                    Expr::Verbatim(quote_spanned!(span=> #path::Ranged(#range).__items()));
            }
        }
        let how = use_of_receiver(call);
        self.expression(&mut call.receiver, how);
        call.args.iter_mut().for_each(|argument| self.argument(argument));
        None
    }

    /// A closure that is an argument has the types of its parameters from the function.
    fn argument(&mut self, argument: &mut Expr) {
        match argument {
            Expr::Closure(closure) => self.closure(closure, Known::Nothing),
            other => self.expression(other, Use::Value),
        }
    }

    /// A range with two ends, of which one may be plain and the other not.
    pub(super) fn range(&mut self, range: &ExprRange) -> Option<TokenStream> {
        let (mut ends, span) = ([range.start.clone()?, range.end.clone()?], range.limits.span());
        if ends.iter().all(|end| self.is_plain(end)) || ends.iter().any(|end| self.is_untyped(end))
        {
            return None;
        }
        ends.iter_mut().for_each(|end| self.expression(end, Use::Value));
        let path = rewrite_path(span);
        Some(match range.limits {
            RangeLimits::HalfOpen(_) => quote_spanned!(span=> #path::range(#(#ends),*)),
            RangeLimits::Closed(_) => quote_spanned!(span=> #path::inclusive_range(#(#ends),*)),
        })
    }

    fn contains(&mut self, range: &ExprRange, item: &Expr) -> Option<TokenStream> {
        let (Some(start), Some(end), Expr::Reference(item)) = (&range.start, &range.end, item)
        else {
            return None;
        };
        let (span, value, item) = (range.limits.span(), hidden("item"), &item.expr);
        let below =
            if matches!(range.limits, RangeLimits::Closed(_)) { quote!(<=) } else { quote!(<) };
        let mut test: Expr = parse_quote_spanned!(span=> ({ let #value = &(#item); ((#start) <= *#value) & (*#value #below (#end)) }));
        self.expression(&mut test, Use::Value);
        Some(quote!(#test))
    }
}
