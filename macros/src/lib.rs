//! The macros of `compat`'s kernel language. Use them through that crate.
//!
//! They only rewrite syntax into calls of ordinary functions, so rustc does the type checking.

mod body;
mod derive;
mod helper;
mod launcher;

use proc_macro::TokenStream;
use syn::parse::{Nothing, Parse};

fn expand<T: Parse>(
    item: TokenStream,
    expander: impl FnOnce(T) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    syn::parse(item).and_then(expander).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Turns a function into a kernel, and gives its name to the kernel's launcher.
///
/// The launcher takes a queue, a range and one argument for each parameter, and gives an event.
///
/// | Parameter | Argument |
/// |---|---|
/// | `Val<T>` | `T` |
/// | `Const<C>` | `C`; each different one is compiled anew |
/// | `&Global<T>`, `&mut Global<T>` | A borrowed buffer, view or managed memory |
/// | `&GlobalMatrix<T>`, `&mut GlobalMatrix<T>` | `&Matrix<T>`, `&mut MatrixMut<T>` |
/// | `&Traced<A>`, `&mut Traced<A>` | `&A`, `&mut A`, for any `Argument` |
///
/// `#[kernel(fast_math)]` lets the compiler fuse multiplies with adds, and use the device's approximate
/// functions.
///
/// An `unsafe fn` has an unsafe launcher. Its indices are not checked, its shared and private
/// arrays are not zeroed, and its barriers are not proved to be uniform.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |function| launcher::expand(syn::parse(options)?, function))
}

/// Marks a function or a method that kernels call, so that its body is in the kernel language.
///
/// It is inlined into each kernel. The indices of an `unsafe fn` are not checked.
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |function| syn::parse::<Nothing>(options).and_then(|_| helper::expand(function)))
}

/// Lets buffers hold a `#[repr(C)]` struct of elements, and kernels reach its fields by name.
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    expand(item, derive::element)
}

/// Lets a struct of buffers, views, matrices, values and `Const`s be one argument of a kernel.
#[proc_macro_derive(Argument)]
pub fn argument(item: TokenStream) -> TokenStream {
    expand(item, derive::argument)
}

/// Lets run-time control flow change, and a run-time `if` give, a struct of `Val`s.
#[proc_macro_derive(State)]
pub fn state(item: TokenStream) -> TokenStream {
    expand(item, derive::state)
}
