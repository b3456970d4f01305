//! Which variables are in scope, and which of them each `if`, loop and function may change.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Ident, Lifetime};

use super::known::Known;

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
    /// A closure that is handed the variables which it changes: a branch, or a loop's body.
    Closure,
    /// The same, for a loop that runs on the device and takes its own jumps.
    DeviceLoop,
    /// Itself: a function, or one of the user's closures.
    Function,
    /// Itself while every jump to it can be Rust's own, and otherwise a block with an `Exit`.
    Target,
    /// The same for a loop's body that is a closure, where no `continue` can be Rust's own.
    Turn,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Return,
    Break,
    BreakWithValue,
    Continue,
}

/// The jumps that a region takes.
#[derive(Clone, Default)]
pub struct Catch {
    pub jumps: &'static [Jump],
    pub label: Option<Lifetime>,
    /// Whether they must name its label, as for a block.
    pub is_block: bool,
}

pub struct Binding {
    name: Ident,
    kind: Kind,
    pub known: Known,
    /// Its place among the function's declarations, if it is a `let` with no value.
    pub unset: Option<usize>,
}

pub struct Region {
    pub construct: Construct,
    pub catch: Catch,
    /// Its place in source order.
    pub number: usize,
    /// How many bindings were in scope at its start.
    outer: usize,
}

/// What only later code tells of earlier code. The body is rewritten until this stays the same.
#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    /// Each region's number with each outer binding that it may change.
    carried: BTreeSet<(usize, usize)>,
    /// The regions that a jump reaches through an `Exit` or a `Frame`, and by which jumps.
    pub reached: BTreeSet<(usize, u8)>,
    /// The `let`s with no value that a closure is the first to set.
    pub set_in_closures: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Scopes {
    pub findings: Findings,
    bindings: Vec<Binding>,
    pub regions: Vec<Region>,
    next_region: usize,
    next_unset: usize,
    /// The binding of each use, so far, of a `mut` variable that a closure carries.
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

/// Whether two names were written in the same expansion of a `macro_rules`, or both outside any.
///
/// Stable Rust shows this only in how a span is printed. With the same location, that is all that differs.
fn have_same_hygiene(a: &Ident, b: &Ident) -> bool {
    let [a, b] = [a, b].map(|name| format!("{:?}", name.span().located_at(Span::call_site())));
    a == b
}

/// The last of some names that is `wanted`. One that another procedural macro wrote may be meant too.
fn find<'a>(
    names: impl DoubleEndedIterator<Item = (usize, &'a Ident)> + Clone,
    wanted: &Ident,
) -> Option<usize> {
    let mut alike = names.filter(|(_, name)| *name == wanted);
    let exact = alike.clone().rfind(|(_, name)| have_same_hygiene(name, wanted));
    exact.or(alike.next_back()).map(|(position, _)| position)
}

impl Region {
    pub fn is_closure(&self) -> bool {
        matches!(self.construct, Construct::Closure | Construct::DeviceLoop)
    }
}

impl Scopes {
    pub fn knowing(findings: Findings) -> Self {
        Self { findings, ..Self::default() }
    }

    pub fn declare(&mut self, name: Ident, kind: Kind, known: Known) {
        self.bindings.push(Binding { name, kind, known, unset: None });
    }

    /// Declares a variable that has no value yet. True if it needs one, for a closure to be handed.
    pub fn declare_unset(&mut self, name: Ident, kind: Kind) -> bool {
        let needs_value = self.findings.set_in_closures.contains(&self.next_unset);
        let kind = if needs_value { Kind::Mutable } else { kind };
        self.bindings.push(Binding {
            name,
            kind,
            known: Known::Nothing,
            unset: Some(self.next_unset),
        });
        self.next_unset += 1;
        needs_value
    }

    pub fn mark(&self) -> usize {
        self.bindings.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        self.bindings.truncate(mark);
    }

    fn resolve(&self, name: &Ident) -> Option<usize> {
        find(self.bindings.iter().map(|binding| &binding.name).enumerate(), name)
    }

    pub fn binding(&self, name: &Ident) -> Option<&Binding> {
        Some(&self.bindings[self.resolve(name)?])
    }

    /// Notes an assignment to a whole variable. True if that is one of those that [`Self::declare_unset`]
    /// gives a value.
    pub fn assign(&mut self, name: &Ident) -> bool {
        let Some((binding, unset)) =
            self.resolve(name).and_then(|it| Some((it, self.bindings[it].unset?)))
        else {
            return false;
        };
        if self.regions.iter().any(|region| region.is_closure() && binding < region.outer) {
            self.findings.set_in_closures.insert(unset);
        }
        self.findings.set_in_closures.contains(&unset)
    }

    fn carried_by(&self, region: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.findings.carried.range((region, 0)..(region + 1, 0)).map(|&(_, binding)| binding)
    }

    /// Whether its name stands for a reference here.
    fn is_carried(&self, binding: usize) -> bool {
        let carries = |region: &Region| self.findings.carried.contains(&(region.number, binding));
        self.regions.iter().any(|region| region.is_closure() && carries(region))
    }

    /// Whether `name` is an immutable variable from outside the nearest `if` or loop.
    pub fn is_outer_immutable(&self, name: &Ident) -> bool {
        self.resolve(name).is_some_and(|binding| {
            self.bindings[binding].kind != Kind::Mutable && self.is_carried(binding)
        })
    }

    /// The name of a binding inside a closure that carries it; `self` cannot be bound again.
    fn inner_name(name: &Ident, span: Span) -> Ident {
        if name == "self" {
            return Ident::new("__self", Span::mixed_site().located_at(span));
        }
        let mut name = name.clone();
        name.set_span(name.span().located_at(span));
        name
    }

    /// The expression that stands for a binding, written as `name`, at this point.
    fn expression(&self, binding: usize, name: &Ident, span: Span) -> TokenStream {
        let inner = Self::inner_name(name, span);
        match (self.is_carried(binding), self.bindings[binding].kind) {
            (false, _) => quote!(#name),
            (true, Kind::Mutable) => quote_spanned!(span=> (*#inner)),
            (true, _) => quote!(#inner),
        }
    }

    /// The state that a binding stands for.
    fn place(&self, binding: usize, span: Span) -> TokenStream {
        let Binding { name, kind, .. } = &self.bindings[binding];
        let expression = self.expression(binding, name, span);
        if *kind == Kind::Mutable { expression } else { quote_spanned!(span=> *#expression) }
    }

    /// Notes a use of a name, and gives what must be written in its place, if anything.
    pub fn mention(&mut self, name: &Ident, how: Use) -> Option<TokenStream> {
        let binding = self.resolve(name)?;
        let Binding { kind, unset, .. } = self.bindings[binding];
        let may_change = match (how, kind) {
            (Use::Write, _) => kind == Kind::Mutable || unset.is_none(),
            (Use::Value, Kind::Reference) => true,
            (Use::Receiver, kind) => kind != Kind::Plain,
            _ => false,
        };
        for region in self.regions.iter().filter(|region| may_change && binding < region.outer) {
            self.findings.carried.insert((region.number, binding));
        }
        if self.is_carried(binding) && kind == Kind::Mutable {
            self.carried_uses.push(binding);
        }
        self.is_carried(binding).then(|| self.expression(binding, name, name.span()))
    }

    /// Opens a region, and gives its number.
    pub fn enter(&mut self, construct: Construct, catch: Catch) -> usize {
        self.regions.push(Region {
            construct,
            catch,
            number: self.next_region,
            outer: self.bindings.len(),
        });
        self.next_region += 1;
        self.next_region - 1
    }

    /// Opens a region that becomes one closure or several.
    pub fn enter_closure(&mut self, construct: Construct, catch: Catch, span: Span) -> Carry {
        let mut carry =
            Carry { state: quote_spanned!(span=> ()), pattern: quote!(()), prologue: quote!() };
        for binding in self.carried_by(self.next_region).rev() {
            let (place, name) =
                (self.place(binding, span), Self::inner_name(&self.bindings[binding].name, span));
            let Carry { state, pattern, prologue } = carry;
            carry = Carry {
                state: quote_spanned!(span=> (&mut #place, #state)),
                pattern: quote!((#name, #pattern)),
                prologue: quote!(#[allow(unused_variables)] let #name = &mut **#name; #prologue),
            };
        }
        self.enter(construct, catch);
        carry
    }

    pub fn leave(&mut self) {
        if let Some(region) = self.regions.pop() {
            self.bindings.truncate(region.outer);
        }
    }

    /// The place in `regions` of the one that a jump leads to.
    pub fn target(&self, jump: Jump, label: Option<&Lifetime>) -> Option<usize> {
        let function =
            self.regions.iter().rposition(|region| region.construct == Construct::Function)?;
        let catches = self.regions.iter().map(|region| &region.catch).enumerate().skip(function);
        let mut catches = catches.filter(|(_, catch)| catch.jumps.contains(&jump));
        match label {
            Some(label) => find(
                catches.filter_map(|(at, it)| Some((at, &it.label.as_ref()?.ident))),
                &label.ident,
            ),
            None => catches.rfind(|(_, catch)| !catch.is_block).map(|(position, _)| position),
        }
    }

    pub fn is_reached_by(&self, region: usize, jump: Jump) -> bool {
        self.findings.reached.contains(&(region, jump as u8))
    }

    pub fn is_reached(&self, region: usize) -> bool {
        self.findings.reached.range((region, 0)..(region + 1, 0)).next().is_some()
    }

    /// The state of a region, as seen from here; or a name that hides part of it. `locals` is where
    /// the parameters of a function start, of which only references outlive it.
    pub fn places(
        &self,
        region: usize,
        locals: usize,
        span: Span,
    ) -> Result<Vec<TokenStream>, &Ident> {
        let outlives =
            |&binding: &usize| binding < locals || self.bindings[binding].kind != Kind::Mutable;
        let place = |binding: usize| {
            let name = &self.bindings[binding].name;
            if self.resolve(name) == Some(binding) {
                Ok(self.place(binding, span))
            } else {
                Err(name)
            }
        };
        self.carried_by(region).filter(outlives).map(place).collect()
    }
}
