//! The derives. Each mirror struct lives in an anonymous constant, so no name leaks.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{
    Data, DeriveInput, Error, Fields, Generics, Ident, Meta, Token, Type, Visibility, parse_quote,
};

/// The fields of a struct, column by column.
struct Columns {
    visibilities: Vec<Visibility>,
    names: Vec<Ident>,
    types: Vec<Type>,
}

impl Columns {
    fn of(input: &DeriveInput) -> syn::Result<Self> {
        let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &input.data
        else {
            return Err(Error::new_spanned(
                &input.ident,
                "this derive needs a struct with named fields",
            ));
        };
        Ok(Self {
            visibilities: fields.named.iter().map(|field| field.vis.clone()).collect(),
            names: fields.named.iter().filter_map(|field| field.ident.clone()).collect(),
            types: fields.named.iter().map(|field| field.ty.clone()).collect(),
        })
    }
}

fn require_c_layout(input: &DeriveInput) -> syn::Result<()> {
    let mut hints = Vec::new();
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        hints.extend(attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    let has = |name: &str| hints.iter().any(|hint| hint.path().is_ident(name));
    if has("C") && !has("packed") {
        return Ok(());
    }
    Err(Error::new_spanned(&input.ident, "an element must be `#[repr(C)]`, and not packed"))
}

/// The struct's parameters, if all are types with no bounds.
fn free_parameters(generics: &Generics) -> Option<Vec<&Ident>> {
    let is_free = |parameter: &&syn::TypeParam| parameter.bounds.is_empty();
    let free =
        Vec::from_iter(generics.type_params().filter(is_free).map(|parameter| &parameter.ident));
    (free.len() == generics.params.len() && generics.where_clause.is_none()).then_some(free)
}

/// Lets a literal of an element have run-time fields. `written` are its generics as its author wrote them.
///
/// A struct that can hold `Val`s as it is, such as `Pair<T>`, is left to do so, and converts.
fn literals(
    written: &Generics,
    input: &DeriveInput,
    names: &[Ident],
    types: &[Type],
) -> TokenStream {
    const ELEMENT_BOUNDS: [&str; 7] =
        ["Element", "Value", "Scalar", "Number", "Integer", "Field", "Float"];
    let mentions = |tokens: TokenStream, word: &str| {
        tokens.to_string().split(|c: char| !c.is_alphanumeric()).any(|it| it == word)
    };
    let (ident, clause) = (&input.ident, &written.where_clause);
    let (implied, applied, bounds) = input.generics.split_for_impl();
    if written
        .type_params()
        .all(|it| ELEMENT_BOUNDS.iter().any(|bound| mentions(quote!(#it #clause), bound)))
    {
        return quote! {
            impl #implied __rewrite::Fields for #ident #applied #bounds {
                fn restore_field(value: &mut ::compat::kernel::Val<Self>, name: &str, ids: &mut dyn Iterator<Item = __rewrite::Id>) {
                    #(if name == ::core::stringify!(#names) { ::compat::kernel::State::restore(&mut value.#names, ids); })*
                }
            }
        };
    }
    let Some(parameters) = free_parameters(written) else { return TokenStream::new() };
    let converts = |ty: &Type| {
        let item = if let Type::Array(array) = ty { &*array.elem } else { ty };
        let is_parameter = parameters.iter().any(|it| *it == &quote!(#item).to_string());
        is_parameter || !parameters.iter().any(|it| mentions(quote!(#ty), &it.to_string()))
    };
    let whole = quote!(::compat::kernel::Val<#ident #applied>);
    let conversion = quote! {
        impl #implied __rewrite::Coerce<#whole> for #ident<#(::compat::kernel::Val<#parameters>),*> {
            fn coerce(self) -> #whole {
                let mut whole = <#whole>::zero();
                #(whole.#names = self.#names.into();)*
                whole
            }
        }
    };
    if types.iter().all(converts) { conversion } else { TokenStream::new() }
}

pub fn element(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let Columns { visibilities, names, types } = Columns::of(&input)?;
    require_c_layout(&input)?;
    let written = input.generics.clone();
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::compat::kernel::Value));
    }
    let DeriveInput { vis, ident, generics, .. } = &input;
    let (implied, applied, bounds) = generics.split_for_impl();
    let literals = literals(&written, &input, &names, &types);
    // An `eq` may ask more of a parameter than an element has, so a plain one stands in where it can.
    let compared = match free_parameters(&written) {
        Some(parameters) => {
            let stand_ins = parameters.iter().map(|_| quote!(f32));
            quote!(#ident<#(#stand_ins),*>)
        }
        None => quote!(Self),
    };
    let parameters = generics.params.iter().cloned().map(|mut parameter| {
        match &mut parameter {
            syn::GenericParam::Type(parameter) => parameter.default = None,
            syn::GenericParam::Const(parameter) => parameter.default = None,
            syn::GenericParam::Lifetime(_) => {}
        }
        parameter
    });
    Ok(quote! {
        const _: () = {
            use ::compat::kernel::rewrite as __rewrite;

            #[derive(Clone, Copy)]
            #[allow(missing_docs)]
            #vis struct __Fields #generics #bounds {
                #(#visibilities #names: ::compat::kernel::Val<#types>,)*
            }

            #[allow(clippy::undocumented_unsafe_blocks)]
            unsafe impl #implied ::compat::Element for #ident #applied #bounds {
                fn fields(base: usize, visit: &mut dyn FnMut(usize, ::compat::ScalarType)) {
                    #(<#types as ::compat::Element>::fields(base + ::core::mem::offset_of!(Self, #names), visit);)*
                }
            }

            impl #implied ::compat::kernel::Value for #ident #applied #bounds {
                type Parts = __Fields #applied;

                fn assemble(next: &mut dyn FnMut(__rewrite::Leaf) -> __rewrite::Id) -> Self::Parts {
                    __Fields { #(#names: ::compat::kernel::Val::__assemble(next),)* }
                }

                fn each_id(parts: &Self::Parts, visit: &mut dyn FnMut(__rewrite::Id)) {
                    #(parts.#names.__each_id(visit);)*
                }

                fn each_bits(self, visit: &mut dyn FnMut(__rewrite::Leaf, u64)) {
                    #(::compat::kernel::Value::each_bits(self.#names, visit);)*
                }

                fn compares_by_parts() -> bool {
                    #[allow(unused_imports)]
                    use __rewrite::AnyEquality as _;
                    __rewrite::Equality::<#compared>(::core::marker::PhantomData).__is_by_parts()
                        #(&& <#types as ::compat::kernel::Value>::compares_by_parts())*
                }
            }

            impl #implied __rewrite::FieldValue<Self> for #ident #applied #bounds {
                type Time = __rewrite::Plain;

                fn split(self) -> (Self, ::compat::kernel::Val<Self>) {
                    (self, self.into())
                }
            }

            #literals

            impl #implied __rewrite::Compound for #ident #applied #bounds {}

            impl #implied __rewrite::Lift for #ident #applied #bounds {
                type Lifted = ::compat::kernel::Val<Self>;

                fn lift(self) -> Self::Lifted {
                    self.into()
                }
            }

            ::compat::__value_argument!([#(#parameters),*] #ident #applied #bounds);
        };
    })
}

fn state_impl(ident: &Ident, generics: &syn::Generics, names: &[Ident]) -> TokenStream {
    let (implied, applied, bounds) = generics.split_for_impl();
    quote! {
        impl #implied ::compat::kernel::State for #ident #applied #bounds {
            fn save(&self, snapshot: &mut ::compat::kernel::rewrite::Snapshot) {
                #(::compat::kernel::State::save(&self.#names, snapshot);)*
            }

            fn restore(&mut self, ids: &mut dyn Iterator<Item = ::compat::kernel::rewrite::Id>) {
                #(::compat::kernel::State::restore(&mut self.#names, ids);)*
            }
        }
    }
}

pub fn state(input: DeriveInput) -> syn::Result<TokenStream> {
    let DeriveInput { ident, generics, .. } = &input;
    let state = state_impl(ident, generics, &Columns::of(&input)?.names);
    let (implied, applied, bounds) = generics.split_for_impl();
    Ok(quote! {
        #state

        impl #implied ::compat::kernel::rewrite::Lift for #ident #applied #bounds {
            type Lifted = Self;

            fn lift(self) -> Self {
                self
            }
        }
    })
}

pub fn argument(input: DeriveInput) -> syn::Result<TokenStream> {
    let Columns { visibilities, names, types } = Columns::of(&input)?;
    let DeriveInput { vis, ident, generics, .. } = &input;
    let (implied, applied, bounds) = generics.split_for_impl();
    let state = state_impl(&parse_quote!(__Traced), generics, &names);
    Ok(quote! {
        const _: () = {
            #[allow(missing_docs)]
            #vis struct __Traced #generics #bounds {
                #(#visibilities #names: ::compat::kernel::Traced<#types>,)*
            }

            #state

            impl #implied ::compat::kernel::Argument for #ident #applied #bounds {
                type Traced = __Traced #applied;

                fn bind<'__bound>(
                    &'__bound self,
                    writable: bool,
                    binder: &mut ::compat::kernel::rewrite::Binder<'__bound>,
                ) {
                    #(::compat::kernel::Argument::bind(&self.#names, writable, binder);)*
                }

                fn trace(&self, writable: bool) -> Self::Traced {
                    __Traced { #(#names: ::compat::kernel::Argument::trace(&self.#names, writable),)* }
                }
            }
        };
    })
}
