//! `return`, `break` and `continue`, and the places that they lead to.
//!
//! A jump that crosses no closure stays Rust's own. Any other tells its target, and then leaves the code
//! as far as the nearest `Exit` or closure, which passes that on unless it is the one that was meant.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprBlock, Ident, Lifetime, ReturnType, Type};

use super::known::{block_diverges, is_inferred};
use super::scope::{Catch, Construct, Jump};
use super::{Rewriter, Use, hidden, rewrite_path};

/// What a function or a closure gives.
#[derive(Clone)]
pub enum Gives {
    /// It is the kernel, whose `return` ends the work-item.
    Kernel,
    Unit,
    Declared(Box<Type>),
    Inferred,
}

/// A function or a closure that is being rewritten.
pub struct Function {
    pub gives: Gives,
    /// How many bindings were in scope before its parameters.
    pub locals: usize,
}

impl Gives {
    pub fn of(output: &ReturnType, otherwise: Self) -> Self {
        let ReturnType::Type(_, ty) = output else { return otherwise };
        let is_opaque = quote!(#ty).into_iter().any(|token| token.to_string() == "impl");
        if is_opaque || matches!(**ty, Type::Never(_)) {
            Self::Inferred
        } else {
            Self::Declared(ty.clone())
        }
    }
}

/// The name of a region's `Exit` or `Frame`.
pub fn handle(region: usize) -> Ident {
    hidden(&format!("exit{region}"))
}

fn label(region: usize) -> Lifetime {
    Lifetime::new(&format!("'exit{region}"), Span::mixed_site())
}

/// A value with its plain numbers made run-time ones, so that every way to a place gives one type.
fn lifted(value: TokenStream) -> TokenStream {
    let name = hidden("value");
    quote!(match #value { #name => (&#name).__kind().apply(#name) })
}

impl Rewriter {
    /// The expression that leaves the code here, once a jump or a panic has been noted.
    pub(super) fn way_out(&mut self, span: Span) -> TokenStream {
        self.ways_out += 1;
        let path = rewrite_path(span);
        for region in self.scopes.regions.iter().rev() {
            if region.is_closure() {
                return quote_spanned!(span=> return #path::Left);
            } else if self.scopes.is_reached(region.number) {
                let label = label(region.number);
                return quote_spanned!(span=> break #label ::core::option::Option::None);
            } else if region.construct == Construct::Function {
                break;
            }
        }
        self.way_out_of_function(span)
    }

    fn way_out_of_function(&self, span: Span) -> TokenStream {
        let path = rewrite_path(span);
        match self.functions.last().map(|function| &function.gives) {
            Some(Gives::Kernel | Gives::Unit) => quote_spanned!(span=> return),
            _ => quote_spanned!(span=> #path::abandon()),
        }
    }

    /// The value of a call that gives a `Flow`. `ways_out` is their count from before its closures.
    pub(super) fn flow(&mut self, call: TokenStream, ways_out: usize, span: Span) -> TokenStream {
        if ways_out == self.ways_out {
            return quote_spanned!(span=> #call.value());
        }
        let (path, value, way_out) = (rewrite_path(span), hidden("value"), self.way_out(span));
        quote_spanned!(span=> match #call { #path::Ended(#value) => #value, #path::Left => #way_out })
    }

    /// The closure that saves a region's state, as seen from here.
    fn saving(&mut self, region: usize, locals: usize, span: Span) -> TokenStream {
        let (path, snapshot) = (rewrite_path(span), hidden("snapshot"));
        let places = self.scopes.places(region, locals, span).map_err(ToString::to_string);
        let places = places.unwrap_or_else(|name| {
            self.refuse(span, format!("this jump takes `{name}` with it, which another `{name}` hides here: rename one"));
            Vec::new()
        });
        quote_spanned!(span=> |#snapshot| { #(#path::Carried(&#places).__save(#snapshot);)* })
    }

    /// Where the variables start that a jump to this region leaves behind.
    fn locals_of(&self, construct: Construct) -> usize {
        let function = self.functions.last().filter(|_| construct == Construct::Function);
        function.map_or(usize::MAX, |function| function.locals)
    }

    /// What replaces a jump, if it cannot stay Rust's own.
    pub(super) fn jump(
        &mut self,
        jump: Jump,
        label: Option<&Lifetime>,
        value: Option<&mut Expr>,
        span: Span,
    ) -> Option<TokenStream> {
        let mut value = value.map(|value| (is_inferred(value), value));
        value.iter_mut().for_each(|(_, value)| self.expression(value, Use::Value));
        let position = self.scopes.target(jump, label)?;
        let (target, crossed) = self.scopes.regions[position..].split_first()?;
        let (number, construct) = (target.number, target.construct);
        let is_native = matches!(construct, Construct::Function | Construct::Target)
            && !self.scopes.is_reached(number)
            && crossed.iter().all(|it| !it.is_closure() && !self.scopes.is_reached(it.number));
        if is_native {
            return None;
        }

        let path = rewrite_path(span);
        let gives = if jump == Jump::Return {
            self.functions.last()?.gives.clone()
        } else {
            Gives::Inferred
        };
        let note = if let Gives::Kernel = gives {
            let value = value.map(|(_, value)| quote_spanned!(span=> let () = #value;));
            quote_spanned!(span=> #value #path::exit())
        } else {
            self.scopes.findings.reached.insert((number, jump as u8));
            let argument = match (value, gives) {
                _ if construct == Construct::DeviceLoop => {
                    (jump == Jump::Break).to_string().parse().ok()?
                }
                (None, _) => quote_spanned!(span=> ()),
                (Some((true, value)), _) => quote!(#value),
                (Some((_, value)), Gives::Inferred) => lifted(quote!(#value)),
                (Some((_, value)), _) => super::expression::coerced(value),
            };
            let (exit, save) =
                (handle(number), self.saving(number, self.locals_of(construct), span));
            quote_spanned!(span=> #exit.leave(#argument, #save))
        };
        let way_out = self.way_out(span);
        Some(quote_spanned!(span=> { #note; #way_out }))
    }

    /// Ends the innermost region, whose code is `body`, and gives it an `Exit` if it needs one.
    /// `gives` is `None` if the code never reaches its end.
    pub(super) fn close_target(
        &mut self,
        body: TokenStream,
        gives: Option<&Gives>,
        span: Span,
    ) -> TokenStream {
        let Some((number, construct)) =
            self.scopes.regions.last().map(|it| (it.number, it.construct))
        else {
            return body;
        };
        self.scopes.leave();
        if !self.scopes.is_reached(number) {
            return body;
        }
        let (path, exit, label) = (rewrite_path(span), handle(number), label(number));
        let [value, ids] = ["value", "ids"].map(hidden);
        let some = quote!(::core::option::Option::Some);
        let (open, end) = match gives {
            Some(Gives::Declared(ty)) => (
                quote_spanned!(span=> #path::Declared::<#ty>(::core::marker::PhantomData).__open()),
                quote!(#some::<#ty>(#body)),
            ),
            Some(Gives::Inferred) => {
                let body = lifted(body);
                (quote_spanned!(span=> #path::Exit::open()), quote!(#some(#body)))
            }
            Some(_) => {
                (quote_spanned!(span=> #path::Exit::<()>::open()), quote!(#some::<()>(#body)))
            }
            None => (
                quote_spanned!(span=> #path::Exit::open()),
                quote!({ let () = #body; ::core::option::Option::None }),
            ),
        };
        let locals = self.locals_of(construct);
        let (save, places) = (
            self.saving(number, locals, span),
            self.scopes.places(number, locals, span).unwrap_or_default(),
        );
        let way_out = if construct == Construct::Function {
            self.way_out_of_function(span)
        } else {
            self.way_out(span)
        };
        quote_spanned!(span=> {
            let #exit = #open;
            let #value = #label: { #end };
            #exit.end(#value, #save);
            match #exit.close(|#ids| { #(#path::CarriedMut(&mut #places).__restore(#ids);)* }) {
                #some(#value) => #value,
                ::core::option::Option::None => #way_out,
            }
        })
    }

    pub(super) fn labelled_block(&mut self, block: &mut ExprBlock, label: Lifetime) -> TokenStream {
        let (span, has_end) = (label.span(), !block_diverges(&block.block));
        let catch = Catch {
            jumps: &[Jump::Break, Jump::BreakWithValue],
            label: Some(label),
            is_block: true,
        };
        self.scopes.enter(Construct::Target, catch);
        self.visit_block_mut(&mut block.block);
        self.close_target(quote!(#block), has_end.then_some(&Gives::Inferred), span)
    }
}
