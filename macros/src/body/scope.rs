//! Which variables are in scope, and which of them each `if` and loop may change.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Declared `mut`.
    Mutable,
    /// Visibly a `&mut`.
    Reference,
    /// Anything else. If it is written through, it is a `&mut` after all.
    Plain,
}

/// How an expression is used by the one around it.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Moved, copied or reborrowed whole.
    Value,
    /// Only looked into.
    Read,
    /// The receiver of a method, which may take `&mut self`.
    Receiver,
    Write,
}

/// What a region of the body becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Construct {
    /// Closures, for the branches of an `if`.
    Branch,
    /// A closure, for the body of a device loop.
    DeviceLoop,
    /// Itself: a loop that runs while tracing.
    UnrolledLoop,
    /// Itself: one of the user's closures.
    Closure,
}

struct Binding {
    name: Ident,
    kind: Kind,
}

struct Region {
    construct: Construct,
    /// Its place in [`Scopes::carried`].
    number: usize,
    /// How many bindings were in scope at its start.
    outer: usize,
}

/// The body is rewritten twice. The first pass only fills `carried`, which the second needs early.
#[derive(Default)]
pub struct Scopes {
    bindings: Vec<Binding>,
    regions: Vec<Region>,
    /// For each region in source order, the outer bindings that it may change.
    carried: Vec<BTreeSet<usize>>,
    next_region: usize,
    /// The binding of each use, so far, of a `mut` variable that a region carries.
    pub carried_uses: Vec<usize>,
}

/// The pieces that pass a region's variables into its closures.
pub struct Carry {
    /// Nested pairs of `&mut`.
    pub state: TokenStream,
    /// The closure's parameter.
    pub pattern: TokenStream,
    /// The closure's first statements.
    pub prologue: TokenStream,
}

impl Scopes {
    pub fn restart(&mut self) {
        self.bindings.clear();
        self.next_region = 0;
    }

    pub fn declare(&mut self, name: Ident, kind: Kind) {
        self.bindings.push(Binding { name, kind });
    }

    pub fn mark(&self) -> usize {
        self.bindings.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        self.bindings.truncate(mark);
    }

    fn resolve(&self, name: &Ident) -> Option<usize> {
        self.bindings.iter().rposition(|binding| binding.name == *name)
    }

    /// The constructs around this point, innermost first.
    pub fn constructs(&self) -> impl Iterator<Item = Construct> {
        self.regions.iter().rev().map(|region| region.construct)
    }

    fn is_carried(&self, binding: usize) -> bool {
        self.regions.iter().any(|region| self.carried[region.number].contains(&binding))
    }

    /// Whether `name` is an immutable variable from outside the nearest `if` or loop.
    pub fn is_outer_immutable(&self, name: &Ident) -> bool {
        self.resolve(name).is_some_and(|binding| {
            self.bindings[binding].kind != Kind::Mutable && self.is_carried(binding)
        })
    }

    /// The name of a binding inside a closure that carries it; `self` cannot be bound again.
    fn inner_name(&self, binding: usize, span: Span) -> Ident {
        let mut name = self.bindings[binding].name.clone();
        if name == "self" {
            return Ident::new("__self", Span::mixed_site().located_at(span));
        }
        name.set_span(name.span().located_at(span));
        name
    }

    /// The expression that stands for a binding at this point.
    fn expression(&self, binding: usize, span: Span) -> TokenStream {
        let (Binding { name, kind }, inner) =
            (&self.bindings[binding], self.inner_name(binding, span));
        match (self.is_carried(binding), kind) {
            (false, _) => quote!(#name),
            (true, Kind::Mutable) => quote_spanned!(span=> (*#inner)),
            (true, _) => quote!(#inner),
        }
    }

    /// The state that a binding stands for.
    fn place(&self, binding: usize, span: Span) -> TokenStream {
        let expression = self.expression(binding, span);
        if self.bindings[binding].kind == Kind::Mutable {
            expression
        } else {
            quote_spanned!(span=> *#expression)
        }
    }

    /// Notes a use of a name, and gives what must be written in its place, if anything.
    pub fn mention(&mut self, name: &Ident, how: Use) -> Option<TokenStream> {
        let binding = self.resolve(name)?;
        let may_change = match (how, self.bindings[binding].kind) {
            (Use::Write, _) | (Use::Value, Kind::Reference) => true,
            (Use::Receiver, kind) => kind != Kind::Plain,
            _ => false,
        };
        for region in self.regions.iter().filter(|region| may_change && binding < region.outer) {
            if matches!(region.construct, Construct::Branch | Construct::DeviceLoop) {
                self.carried[region.number].insert(binding);
            }
        }
        if self.is_carried(binding) && self.bindings[binding].kind == Kind::Mutable {
            self.carried_uses.push(binding);
        }
        self.is_carried(binding).then(|| self.expression(binding, name.span()))
    }

    pub fn enter(&mut self, construct: Construct, span: Span) -> Carry {
        let number = self.next_region;
        self.next_region += 1;
        if number == self.carried.len() {
            self.carried.push(BTreeSet::new());
        }
        let mut carry =
            Carry { state: quote_spanned!(span=> ()), pattern: quote!(()), prologue: quote!() };
        for &binding in self.carried[number].iter().rev() {
            let (place, name) = (self.place(binding, span), self.inner_name(binding, span));
            let Carry { state, pattern, prologue } = carry;
            carry = Carry {
                state: quote_spanned!(span=> (&mut #place, #state)),
                pattern: quote!((#name, #pattern)),
                prologue: quote!(#[allow(unused_variables)] let #name = &mut **#name; #prologue),
            };
        }
        self.regions.push(Region { construct, number, outer: self.bindings.len() });
        carry
    }

    pub fn leave(&mut self) {
        if let Some(region) = self.regions.pop() {
            self.bindings.truncate(region.outer);
        }
    }

    /// The state of the innermost device loop, as seen from here; or a name that hides part of it.
    pub fn loop_places(&self, span: Span) -> Result<Vec<TokenStream>, &Ident> {
        let region = self.regions.iter().rfind(|region| region.construct == Construct::DeviceLoop);
        let carried = region.into_iter().flat_map(|region| &self.carried[region.number]);
        carried
            .map(|&binding| {
                let name = &self.bindings[binding].name;
                if self.resolve(name) == Some(binding) {
                    Ok(self.place(binding, span))
                } else {
                    Err(name)
                }
            })
            .collect()
    }
}
