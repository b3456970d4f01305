//! Rewrites the syntax that Rust does not let a type overload: control flow, comparisons,
//! assignment, indexing and casts.

mod branch;
mod calls;
mod debugging;
mod expression;
mod jumps;
mod known;
mod literals;
mod loops;
mod matching;
mod scope;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, FnArg, Ident, ItemFn, Local, Pat, Stmt, Type};

use jumps::{Function, Gives};
use known::{Known, is_plain_type, type_name};
use scope::{Catch, Construct, Findings, Jump, Kind, Scopes, Use};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Kernel,
    Helper,
}

/// Lints that rewritten code would set off through no fault of its author.
pub fn lints() -> TokenStream {
    quote!(#[allow(
        unreachable_code, unused_parens, unused_braces, unused_mut, unused_labels, clippy::redundant_closure,
        clippy::double_parens, clippy::explicit_auto_deref, clippy::borrow_deref_ref, clippy::needless_borrow,
        clippy::unused_unit, clippy::too_many_arguments, clippy::needless_range_loop, clippy::useless_conversion,
        clippy::redundant_locals, clippy::deref_addrof, clippy::unit_arg, clippy::implied_bounds_in_impls,
        clippy::blocks_in_conditions, clippy::diverging_sub_expression, clippy::match_single_binding,
        clippy::needless_return, clippy::single_element_loop, clippy::never_loop, clippy::let_unit_value,
        clippy::single_match, clippy::manual_unwrap_or_default, clippy::let_and_return
    )])
}

/// Gives the statements of the function's new body.
pub fn rewrite(function: &ItemFn, role: Role) -> syn::Result<TokenStream> {
    if let Some(token) = function.sig.asyncness {
        return Err(Error::new_spanned(token, "kernel code cannot be `async`"));
    }
    let is_generic =
        function.sig.generics.type_params().next().is_some() || function.sig.receiver().is_some();
    let mut findings = Findings::default();
    loop {
        let scopes = Scopes::knowing(findings.clone());
        let mut rewriter =
            Rewriter { scopes, functions: Vec::new(), is_generic, ways_out: 0, error: None };
        let body = rewriter.function(function.clone(), role);
        if rewriter.scopes.findings == findings {
            return rewriter.error.map_or(Ok(body), Err);
        }
        findings = rewriter.scopes.findings;
    }
}

struct Rewriter {
    scopes: Scopes,
    /// The function, and the closures round this point.
    functions: Vec<Function>,
    /// Whether a float literal may stand beside a value of a generic type.
    is_generic: bool,
    /// How many ways out have been written so far.
    ways_out: usize,
    error: Option<Error>,
}

/// A name that the user's code cannot see.
fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn rewrite_path(span: Span) -> TokenStream {
    quote_spanned!(span=> ::compat::kernel::rewrite)
}

/// Collects the names that a pattern binds.
struct Names {
    all: Vec<(Ident, Kind, Known)>,
    /// What is known of the value that is being matched.
    known: Known,
}

impl VisitMut for Names {
    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        let (kind, known) = match (pattern.by_ref, pattern.mutability) {
            (None, Some(_)) => (Kind::Mutable, Known::Nothing),
            (Some(_), Some(_)) => (Kind::Reference, Known::Nothing),
            _ => (Kind::Plain, self.known),
        };
        self.all.push((pattern.ident.clone(), kind, known));
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_pat_type_mut(&mut self, typed: &mut syn::PatType) {
        self.known = if is_plain_type(&typed.ty) { Known::CompileTime } else { Known::Nothing };
        self.visit_pat_mut(&mut typed.pat);
        if matches!(&*typed.ty, Type::Reference(ty) if ty.mutability.is_some()) {
            self.note_reference(&typed.pat);
        }
    }
}

impl Names {
    fn of(pattern: &mut Pat, known: Known) -> Self {
        let mut names = Self { all: Vec::new(), known };
        names.visit_pat_mut(pattern);
        names
    }

    /// Notes that `pattern`, the one just visited, is matched against a `&mut`.
    fn note_reference(&mut self, pattern: &Pat) {
        if let (Pat::Ident(_), Some((_, kind @ Kind::Plain, known))) =
            (pattern, self.all.last_mut())
        {
            (*kind, *known) = (Kind::Reference, Known::Nothing);
        }
    }
}

impl Rewriter {
    fn refuse(&mut self, span: Span, message: impl std::fmt::Display) {
        let error = Error::new(span, message);
        match &mut self.error {
            Some(errors) => errors.combine(error),
            none => *none = Some(error),
        }
    }

    /// Brings names into scope. It gives the statements that make each `mut` number a run-time one.
    fn declare(&mut self, names: Names) -> TokenStream {
        let mut lifts = TokenStream::new();
        for (name, kind, known) in names.all {
            if kind == Kind::Mutable {
                lifts.extend(
                    quote_spanned!(name.span()=> let mut #name = (&#name).__kind().apply(#name);),
                );
            }
            self.scopes.declare(name, kind, known);
        }
        lifts
    }

    fn bind(&mut self, pattern: &mut Pat, known: Known) -> TokenStream {
        self.declare(Names::of(pattern, known))
    }

    fn function(&mut self, mut function: ItemFn, role: Role) -> TokenStream {
        let mut names = Names { all: Vec::new(), known: Known::Nothing };
        for input in &mut function.sig.inputs {
            match input {
                FnArg::Typed(typed) => names.visit_pat_type_mut(typed),
                FnArg::Receiver(receiver) => {
                    let kind = match (&receiver.reference, receiver.mutability) {
                        (Some(_), Some(_)) => Kind::Reference,
                        (None, Some(_)) => Kind::Mutable,
                        _ => Kind::Plain,
                    };
                    self.scopes.declare(
                        Ident::new("self", receiver.self_token.span),
                        kind,
                        Known::Nothing,
                    );
                }
            }
        }
        let lifts = self.declare(names);
        let gives = Gives::of(
            &function.sig.output,
            if role == Role::Kernel { Gives::Kernel } else { Gives::Unit },
        );
        self.functions.push(Function { gives: gives.clone(), locals: 0 });
        let number = self
            .scopes
            .enter(Construct::Function, Catch { jumps: &[Jump::Return], ..Catch::default() });
        if let (Gives::Declared(_), Some(Stmt::Expr(tail, None))) =
            (&gives, function.block.stmts.last_mut())
        {
            expression::coerce_literals(tail);
        }
        self.visit_block_mut(&mut function.block);
        let block = &function.block;
        let body = match self.scopes.is_reached(number) {
            true => self.close_target(quote!(#block), Some(&gives), function.sig.ident.span()),
            false => block.stmts.iter().map(ToTokens::to_token_stream).collect(),
        };
        quote! {
            #[allow(unused_imports)]
            use ::compat::kernel::rewrite::methods::*;
            #lifts
            #body
        }
    }

    /// Rewrites a `let`, and gives the statements that follow it.
    fn local(&mut self, local: &mut Local) -> TokenStream {
        let Some(init) = &mut local.init else { return self.unset_local(local) };
        let mut names = Names::of(&mut local.pat, self.known_of(&init.expr));
        if matches!(&*init.expr, Expr::Reference(borrow) if borrow.mutability.is_some()) {
            names.note_reference(&local.pat);
        }
        self.expression(&mut init.expr, Use::Value);
        if let Some((_, otherwise)) = &mut init.diverge {
            self.expression(otherwise, Use::Value);
        }
        if matches!(&local.pat, Pat::Type(typed) if type_name(&typed.ty).is_some_and(|name| name == "Val"))
        {
            *init.expr = Expr::Verbatim(expression::coerced(&init.expr));
        }
        self.declare(names)
    }

    /// A closure can only be handed a variable that has a value, so one that a closure sets starts as zero.
    fn unset_local(&mut self, local: &mut Local) -> TokenStream {
        let mut blanks = TokenStream::new();
        for (name, kind, _) in Names::of(&mut local.pat, Known::Nothing).all {
            let (span, path) = (name.span(), rewrite_path(name.span()));
            let ty = match &local.pat {
                Pat::Type(typed) if matches!(*typed.pat, Pat::Ident(_)) => Some(&typed.ty),
                _ => None,
            };
            let ty = ty.map(|ty| quote_spanned!(span=> : <#ty as #path::Lift>::Lifted));
            if self.scopes.declare_unset(name.clone(), kind) {
                blanks.extend(quote_spanned!(span=> #[allow(unused_assignments)] let mut #name #ty = #path::Blank::blank();));
                Unbind(&name).visit_pat_mut(&mut local.pat);
            }
        }
        blanks
    }

    /// Rewrites a call of one of the standard macros that hold kernel code. Others are plain Rust.
    fn macro_call(&mut self, call: &mut syn::Macro) -> Option<TokenStream> {
        match debugging::standard_name(call)?.as_str() {
            "matches" => {
                let mut matching = matching::matches_macro(call)?;
                self.expression(&mut matching, Use::Value);
                Some(quote!((#matching)))
            }
            "vec" => {
                let tokens = &call.tokens;
                let mut list = syn::parse2::<Expr>(quote!([#tokens])).ok()?;
                self.expression(&mut list, Use::Value);
                call.tokens = match list {
                    Expr::Repeat(syn::ExprRepeat { expr, mut len, .. }) => {
                        self.expression(&mut len, Use::Value);
                        quote!(#expr; #len)
                    }
                    Expr::Array(syn::ExprArray { elems, .. }) => quote!(#elems),
                    _ => return None,
                };
                None
            }
            name => self.debugging_macro(name, call),
        }
    }

    /// Rewrites the statements of a block, and leaves their variables in scope.
    fn statements(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let mut following = TokenStream::new();
            match &mut statement {
                Stmt::Local(local) => {
                    let conditions =
                        local.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
                    let (conditions, lifts) = (quote!(#(#conditions)*), self.local(local));
                    following.extend((!lifts.is_empty()).then(|| quote!(#conditions #lifts)));
                    if local.init.is_none()
                        && !lifts.is_empty()
                        && Names::of(&mut local.pat, Known::Nothing).all.is_empty()
                    {
                        statement = Stmt::Item(syn::Item::Verbatim(TokenStream::new()));
                    }
                }
                Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                    if let Some(tokens) = self.macro_call(mac) {
                        statement =
                            Stmt::Expr(Expr::Verbatim(quote!(#(#attrs)* { #tokens })), *semi_token);
                    }
                }
                other => self.visit_stmt_mut(other),
            }
            block.stmts.extend([statement, Stmt::Item(syn::Item::Verbatim(following))]);
        }
    }
}

/// Takes a name out of a pattern.
struct Unbind<'a>(&'a Ident);

impl VisitMut for Unbind<'_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Ident(name) if name.ident == *self.0 => *pattern = syn::parse_quote!(_),
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        self.expression(expression, Use::Value);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let mark = self.scopes.mark();
        self.statements(block);
        self.scopes.forget_since(mark);
    }

    // What follows is evaluated by rustc, and is not kernel code.
    fn visit_expr_repeat_mut(&mut self, repeat: &mut syn::ExprRepeat) {
        self.expression(&mut repeat.expr, Use::Value);
    }
    fn visit_expr_const_mut(&mut self, _: &mut syn::ExprConst) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    fn visit_path_arguments_mut(&mut self, _: &mut syn::PathArguments) {}
    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
    fn visit_type_mut(&mut self, _: &mut Type) {}
}
