//! `#[kernel]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericArgument, GenericParam, Ident, ItemFn, Pat, PathArguments, Type};

use crate::body::{self, Role};

/// One parameter of a kernel, on its way from the launcher's caller to the kernel's body.
struct Parameter {
    name: Ident,
    /// Its type in the launcher's signature.
    ty: TokenStream,
    /// The launcher's parameter as an `Argument`.
    argument: TokenStream,
    /// The traced argument as the body takes it.
    passed: TokenStream,
}

/// `Name` and `T` of a type `path::Name<T>`.
fn wrapper(ty: &Type) -> Option<(String, &Type)> {
    match ty {
        Type::Group(group) => wrapper(&group.elem),
        Type::Path(path) => {
            let segment = path.path.segments.last()?;
            let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
            let GenericArgument::Type(inner) = arguments.args.first()? else { return None };
            Some((segment.ident.to_string(), inner))
        }
        _ => None,
    }
}

impl Parameter {
    fn parse(position: usize, input: &FnArg) -> syn::Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel is a free function: it has no `self`"));
        };
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("argument{position}", span = Span::mixed_site()),
        };
        let (writes, ty) = match &*input.ty {
            Type::Reference(reference) => (Some(reference.mutability.is_some()), &*reference.elem),
            ty => (None, ty),
        };
        let wrapper = wrapper(ty);
        let (ty, argument) = match (wrapper.as_ref().map(|(outer, t)| (outer.as_str(), t)), writes)
        {
            (Some(("Val", t)), None) => (quote!(#t), quote!(#name)),
            (Some(("Const", t)), None) => (
                quote!(#t),
                quote_spanned!(t.span()=> ::compat::kernel::rewrite::Constant(#name).__argument()),
            ),
            (Some(("Global", t)), Some(false)) => {
                (quote!(&impl ::compat::AsView<#t>), quote!(::compat::AsView::as_view(#name)))
            }
            (Some(("Global", t)), Some(true)) => (
                quote!(&mut impl ::compat::AsViewMut<#t>),
                quote!(::compat::AsViewMut::as_view_mut(#name)),
            ),
            (Some(("GlobalMatrix", t)), Some(false)) => {
                (quote!(&::compat::Matrix<'_, #t>), quote!(#name))
            }
            (Some(("GlobalMatrix", t)), Some(true)) => {
                (quote!(&mut ::compat::MatrixMut<'_, #t>), quote!(#name))
            }
            (Some(("Traced", t)), Some(false)) => (quote!(&#t), quote!(#name)),
            (Some(("Traced", t)), Some(true)) => (quote!(&mut #t), quote!(#name)),
            _ => {
                return Err(Error::new_spanned(
                    &input.ty,
                    "a kernel's parameter is `Val<T>` (a run-time value), `Const<C>` (a compile-time \
                     one), or a `&` or `&mut` to `Global<T>`, `GlobalMatrix<T>` or `Traced<A>`",
                ));
            }
        };
        let passed = match (writes, wrapper) {
            (Some(true), _) => quote!(&mut #name),
            (Some(false), _) => quote!(&#name),
            (None, Some((outer, _))) if outer == "Const" => {
                quote!(::compat::kernel::rewrite::AsConst::into_const(#name))
            }
            (None, _) => quote!(#name),
        };
        Ok(Self { name, ty, argument, passed })
    }
}

/// What stands in the brackets of `#[kernel(..)]`.
pub struct Options {
    fast_math: bool,
}

impl syn::parse::Parse for Options {
    fn parse(input: syn::parse::ParseStream) -> syn::Result<Self> {
        let options = input.parse_terminated(Ident::parse_any, syn::Token![,])?;
        match options.iter().find(|&option| option != "fast_math") {
            Some(other) => Err(Error::new_spanned(other, "a kernel's only option is `fast_math`")),
            None => Ok(Self { fast_math: !options.is_empty() }),
        }
    }
}

pub fn expand(Options { fast_math }: Options, function: ItemFn) -> syn::Result<TokenStream> {
    if let syn::ReturnType::Type(_, ty) = &function.sig.output {
        return Err(Error::new_spanned(
            ty,
            "a kernel gives nothing back: write its result to a buffer",
        ));
    }
    let inputs = function.sig.inputs.iter().enumerate();
    let parameters: Vec<_> = inputs
        .map(|(position, input)| Parameter::parse(position, input))
        .collect::<syn::Result<_>>()?;
    let body = body::rewrite(&function, Role::Kernel)?;

    let ItemFn { attrs, vis, sig, .. } = &function;
    let syn::Signature { ident, unsafety, generics, inputs, .. } = sig;
    let (name, safe, where_clause) =
        (ident.unraw().to_string(), unsafety.is_none(), &generics.where_clause);
    let generic_arguments = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    let kernel = quote!(__kernel::<#(#generic_arguments),*>);

    let signature = parameters.iter().map(|Parameter { name, ty, .. }| quote!(#name: #ty));
    let passed = parameters.iter().map(|parameter| &parameter.passed);
    let (arguments, pattern) = parameters.iter().rfold(
        (quote!(()), quote!(())),
        |(arguments, pattern), Parameter { name, argument, .. }| {
            (quote!((#argument, #arguments)), quote!((mut #name, #pattern)))
        },
    );
    let [queue, range, header] =
        ["queue", "range", "header"].map(|name| Ident::new(name, Span::mixed_site()));
    let site = quote_spanned!(ident.span()=> ::core::panic::Location::caller());
    let lints = body::lints();
    Ok(quote! {
        #(#attrs)*
        #[allow(unused_mut, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
        #vis #unsafety fn #ident #generics(
            #queue: &::compat::Queue,
            #range: impl ::core::convert::Into<::compat::kernel::NdRange>,
            #(#signature),*
        ) -> ::compat::Result<::compat::Event> #where_clause {
            #lints
            #unsafety fn __kernel #generics(#inputs) #where_clause {
                #body
            }

            #[allow(unused_imports)]
            use ::compat::kernel::rewrite::AnyConstant as _;
            let #header = ::compat::kernel::rewrite::Header { name: #name, site: #site, safe: #safe, fast_math: #fast_math };
            unsafe {
                ::compat::kernel::rewrite::launch(
                    &#header,
                    &#kernel,
                    #queue,
                    #range.into(),
                    #arguments,
                    |#pattern| #kernel(#(#passed),*),
                )
            }
        }
    })
}
