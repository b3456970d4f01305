//! The standard macros that print and panic, which a kernel does when it runs.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token, parse_quote_spanned};

use super::{Rewriter, Use, hidden, rewrite_path};

/// The name of a macro, if it may be the standard library's.
pub fn standard_name(call: &Macro) -> Option<String> {
    let names = Vec::from_iter(call.path.segments.iter().map(|segment| segment.ident.to_string()));
    match &names[..] {
        [name] => Some(name.clone()),
        [library, name] if library == "std" || library == "core" => Some(name.clone()),
        _ => None,
    }
}

/// What a panicking macro says by itself, and what it puts before a message.
fn panic_texts(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "panic" => ("explicit panic", ""),
        "unreachable" => (
            "internal error: entered unreachable code",
            "internal error: entered unreachable code: ",
        ),
        "todo" => ("not yet implemented", "not yet implemented: "),
        "unimplemented" => ("not implemented", "not implemented: "),
        _ => return None,
    })
}

pub fn is_panic(call: &Macro) -> bool {
    standard_name(call).is_some_and(|name| panic_texts(&name).is_some())
}

impl Rewriter {
    /// `None` for any other macro, and for arguments that rustc should complain of.
    pub(super) fn debugging_macro(&mut self, name: &str, call: &Macro) -> Option<TokenStream> {
        let arguments =
            call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok()?;
        let (mut arguments, span) = (Vec::from_iter(arguments), call.path.span());
        let path = rewrite_path(span);
        if let Some((alone, before)) = panic_texts(name) {
            let text = self.text(&mut arguments, alone, before, "");
            let way_out = self.way_out(span);
            return Some(quote_spanned!(span=> { #path::fail(#text); #way_out }));
        }
        if let Some(stream) = name
            .strip_suffix("print")
            .or(name.strip_suffix("println"))
            .filter(|it| ["", "e"].contains(it))
        {
            let (end, is_error) = (if name.ends_with("ln") { "\n" } else { "" }, stream == "e");
            let text = self.text(&mut arguments, end, "", end);
            return Some(quote_spanned!(span=> #path::print(#is_error, #text)));
        }
        let mut code: Expr = match (name.strip_prefix("debug_"), name, &arguments[..]) {
            (Some(plain @ ("assert" | "assert_eq" | "assert_ne")), ..) => {
                let plain = syn::Ident::new(plain, span);
                parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #plain!(#(#arguments),*) })
            }
            (_, "assert", [condition, message @ ..]) => {
                let failed =
                    quote_spanned!(span=> "assertion failed: {}", ::core::stringify!(#condition));
                let message = if message.is_empty() { failed } else { quote!(#(#message),*) };
                let condition = self.operand(condition.clone());
                parse_quote_spanned!(span=> if (#condition) {} else { ::core::panic!(#message) })
            }
            (_, "assert_eq" | "assert_ne", [left, right, message @ ..]) => {
                return Some(self.equation(name == "assert_eq", [left, right], message, span));
            }
            (_, "dbg", [value]) => {
                let (name, place) = (
                    hidden("value"),
                    quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!()),
                );
                parse_quote_spanned!(span=> {
                    let #name = #value;
                    ::std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, ::core::stringify!(#value), &#name);
                    #name
                })
            }
            _ => return None,
        };
        self.expression(&mut code, Use::Value);
        Some(code.into_token_stream())
    }

    /// An argument of a macro, kept from being rewritten if it is plain Rust throughout.
    fn operand(&self, argument: Expr) -> Expr {
        let span = argument.span();
        if self.is_plain(&argument) {
            parse_quote_spanned!(span=> ::compat::__plain!(#argument))
        } else {
            argument
        }
    }

    /// The `fmt::Arguments` of a format string and its arguments, between two texts; or of `alone`.
    fn text(
        &mut self,
        arguments: &mut [Expr],
        alone: &str,
        before: &str,
        after: &str,
    ) -> TokenStream {
        let Some((format, values)) = arguments.split_first_mut() else {
            return quote!(::core::format_args!(#alone));
        };
        for argument in values.iter_mut() {
            let value =
                if let Expr::Assign(named) = argument { &mut *named.right } else { argument };
            if !self.is_plain(value) {
                self.expression(value, Use::Read);
            }
        }
        quote!(
            ::core::format_args!("{}{}{}", #before, ::core::format_args!(#format, #(#values),*), #after)
        )
    }

    fn equation(
        &mut self,
        must_hold: bool,
        sides: [&Expr; 2],
        message: &[Expr],
        span: proc_macro2::Span,
    ) -> TokenStream {
        let (path, [left, right]) = (rewrite_path(span), ["left", "right"].map(hidden));
        let sides = sides.map(|side| {
            let mut side = self.operand(side.clone());
            self.expression(&mut side, Use::Read);
            side
        });
        let (symbol, not) = if must_hold { ("==", None) } else { ("!=", Some(quote!(!))) };
        let (colon, message) = match message {
            [] => ("", quote!("")),
            _ => {
                let message = self.text(&mut message.to_vec(), "", "", "");
                (": ", message)
            }
        };
        let format = format!(
            "assertion `left {symbol} right` failed{colon}{{}}\n  left: {{:?}}\n right: {{:?}}"
        );
        let mut test: Expr = parse_quote_spanned! {span=>
            if #not #path::Sides(#left, #right).__are_equal() {} else {
                ::core::panic!(#format, ::compat::__plain!(#message), #left, #right)
            }
        };
        self.expression(&mut test, Use::Value);
        quote_spanned!(span=> match (#(&(#sides)),*) { (#left, #right) => #test })
    }
}
