//! `#[device]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{ItemFn, Token, TypeParamBound, parse_quote};

use crate::body::{self, Role};

pub fn expand(function: ItemFn) -> syn::Result<TokenStream> {
    let body = body::rewrite(&function, Role::Helper)?;
    let ItemFn { attrs, vis, mut sig, .. } = function;
    sig.inputs.iter_mut().for_each(|input| SharedClosures.visit_fn_arg_mut(input));
    SharedClosures.visit_generics_mut(&mut sig.generics);
    let (safe, lints) = (sig.unsafety.is_none(), body::lints());
    Ok(quote! {
        #(#attrs)*
        #lints
        #vis #sig {
            let __call = ::compat::kernel::rewrite::Call::enter(#safe);
            #body
        }
    })
}

/// Adds `Sync` to each `Fn` bound, since run-time control flow can only call closures that are.
struct SharedClosures;

impl SharedClosures {
    fn extend(bounds: &mut Punctuated<TypeParamBound, Token![+]>) {
        let is_fn = |bound: &TypeParamBound| {
            matches!(bound, TypeParamBound::Trait(bound)
                if bound.path.segments.last().is_some_and(|segment| segment.ident == "Fn"))
        };
        if bounds.iter().any(is_fn) {
            bounds.push(parse_quote!(::core::marker::Sync));
        }
    }
}

impl VisitMut for SharedClosures {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        visit_mut::visit_type_reference_mut(self, reference);
        if let bounded @ syn::Type::ImplTrait(_) = &*reference.elem {
            reference.elem = parse_quote!((#bounded));
        }
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut syn::TypeImplTrait) {
        Self::extend(&mut ty.bounds);
    }

    fn visit_type_param_mut(&mut self, parameter: &mut syn::TypeParam) {
        Self::extend(&mut parameter.bounds);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        Self::extend(&mut predicate.bounds);
    }
}
