//! Rewrites the syntax that Rust does not let a type overload: control flow, comparisons,
//! assignment, indexing and casts.

mod control;
mod expression;
mod scope;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Error, Expr, FnArg, Ident, ItemFn, Local, Pat, Stmt, Type};

use scope::{Kind, Scopes, Use};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Kernel,
    Helper,
}

/// Lints that rewritten code would set off through no fault of its author.
pub fn lints() -> TokenStream {
    quote!(#[allow(
        unreachable_code, clippy::redundant_closure, unused_parens, unused_braces, unused_mut, clippy::double_parens, clippy::explicit_auto_deref,
        clippy::borrow_deref_ref, clippy::needless_borrow, clippy::unused_unit, clippy::too_many_arguments,
        clippy::needless_range_loop, clippy::useless_conversion, clippy::redundant_locals,
        clippy::deref_addrof, clippy::unit_arg, clippy::implied_bounds_in_impls, clippy::blocks_in_conditions
    )])
}

/// Gives the statements of the function's new body.
pub fn rewrite(function: &mut ItemFn, role: Role) -> syn::Result<TokenStream> {
    if let Some(token) = function.sig.asyncness {
        return Err(Error::new_spanned(token, "kernel code cannot be `async`"));
    }
    let mut rewriter = Rewriter { role, scopes: Scopes::default(), error: None };
    rewriter.function(&mut function.clone());
    rewriter.scopes.restart();
    rewriter.error = None;
    let body = rewriter.function(function);
    rewriter.error.map_or(Ok(body), Err)
}

struct Rewriter {
    role: Role,
    scopes: Scopes,
    error: Option<Error>,
}

/// A name that the user's code cannot see.
fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// Collects the names that a pattern binds.
struct Names(Vec<(Ident, Kind)>);

impl VisitMut for Names {
    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        let kind = match (pattern.by_ref, pattern.mutability) {
            (None, Some(_)) => Kind::Mutable,
            (Some(_), Some(_)) => Kind::Reference,
            _ => Kind::Plain,
        };
        self.0.push((pattern.ident.clone(), kind));
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_pat_type_mut(&mut self, typed: &mut syn::PatType) {
        self.visit_pat_mut(&mut typed.pat);
        if matches!(&*typed.ty, Type::Reference(ty) if ty.mutability.is_some()) {
            self.note_reference(&typed.pat);
        }
    }
}

impl Names {
    /// Notes that `pattern`, the one just visited, is matched against a `&mut`.
    fn note_reference(&mut self, pattern: &Pat) {
        if let (Pat::Ident(_), Some((_, kind @ Kind::Plain))) = (pattern, self.0.last_mut()) {
            *kind = Kind::Reference;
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
        for (name, kind) in names.0 {
            if kind == Kind::Mutable {
                lifts.extend(
                    quote_spanned!(name.span()=> let mut #name = (&#name).__kind().apply(#name);),
                );
            }
            self.scopes.declare(name, kind);
        }
        lifts
    }

    fn bind(&mut self, pattern: &mut Pat) -> TokenStream {
        let mut names = Names(Vec::new());
        names.visit_pat_mut(pattern);
        self.declare(names)
    }

    fn function(&mut self, function: &mut ItemFn) -> TokenStream {
        let mut names = Names(Vec::new());
        for input in &mut function.sig.inputs {
            match input {
                FnArg::Typed(typed) => names.visit_pat_type_mut(typed),
                FnArg::Receiver(receiver) => {
                    let kind = match (&receiver.reference, receiver.mutability) {
                        (Some(_), Some(_)) => Kind::Reference,
                        (None, Some(_)) => Kind::Mutable,
                        _ => Kind::Plain,
                    };
                    self.scopes.declare(Ident::new("self", receiver.self_token.span), kind);
                }
            }
        }
        let lifts = self.declare(names);
        self.visit_block_mut(&mut function.block);
        let statements = &function.block.stmts;
        quote! {
            #[allow(unused_imports)]
            use ::compat::kernel::rewrite::methods::*;
            #lifts
            #(#statements)*
        }
    }

    /// Rewrites a `let`, and gives the statements that follow it.
    fn local(&mut self, local: &mut Local) -> TokenStream {
        let mut names = Names(Vec::new());
        names.visit_pat_mut(&mut local.pat);
        let Some(init) = &mut local.init else {
            self.declare(names);
            return TokenStream::new();
        };
        if matches!(&*init.expr, Expr::Reference(borrow) if borrow.mutability.is_some()) {
            names.note_reference(&local.pat);
        }
        self.expression(&mut init.expr, Use::Value);
        if let Some((_, otherwise)) = &mut init.diverge {
            self.expression(otherwise, Use::Value);
        }
        if let Pat::Type(syn::PatType { ty, .. }) = &local.pat
            && matches!(&**ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Val"))
        {
            let value = &init.expr;
            *init.expr = Expr::Verbatim(
                quote_spanned!(value.span()=> ::compat::kernel::rewrite::Coerce::coerce(#value)),
            );
        }
        self.declare(names)
    }

    /// Rewrites the items of a `vec![..]`. Other macros are left as plain Rust.
    fn list_macro(&mut self, call: &mut syn::Macro) {
        let tokens = &call.tokens;
        if call.path.is_ident("vec")
            && let Ok(mut list) = syn::parse2::<Expr>(quote!([#tokens]))
        {
            self.expression(&mut list, Use::Value);
            call.tokens = match list {
                Expr::Repeat(syn::ExprRepeat { expr, mut len, .. }) => {
                    self.expression(&mut len, Use::Value);
                    quote!(#expr; #len)
                }
                Expr::Array(syn::ExprArray { elems, .. }) => quote!(#elems),
                _ => return,
            };
        }
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        self.expression(expression, Use::Value);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let mark = self.scopes.mark();
        for mut statement in std::mem::take(&mut block.stmts) {
            let following = match &mut statement {
                Stmt::Local(local) => {
                    let conditions =
                        local.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
                    let conditions = quote!(#(#conditions)*);
                    let lifts = self.local(local);
                    if lifts.is_empty() { lifts } else { quote!(#conditions #lifts) }
                }
                other => {
                    self.visit_stmt_mut(other);
                    TokenStream::new()
                }
            };
            block.stmts.extend([statement, Stmt::Item(syn::Item::Verbatim(following))]);
        }
        self.scopes.forget_since(mark);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        let mark = self.scopes.mark();
        self.bind(&mut arm.pat);
        if let Some((_, guard)) = &mut arm.guard {
            self.expression(guard, Use::Value);
        }
        self.expression(&mut arm.body, Use::Value);
        arm.comma.get_or_insert_default();
        self.scopes.forget_since(mark);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        self.expression(&mut field.expr, Use::Value);
        if matches!(field.expr, Expr::Verbatim(_)) {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.list_macro(call);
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
