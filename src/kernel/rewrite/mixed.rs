//! Plain Rust's ways of writing an operation, where an operand turns out to be a run-time one:
//! `2.0 * x` for a generic `x`, `f32::max(a, b)`, `1f32.min(x)` and `i64::from(x)`.

use super::Lift;
use crate::kernel::trace::with;
use crate::kernel::{Field, Float, Scalar, Val, Value};

/// The operand beside a plain one.
pub struct Neighbour<'a, N>(pub &'a N);

/// A float literal as an `f64` and as an `f32`, each rounded once from its digits.
pub struct Digits(pub f64, pub f32);

macro_rules! run_time_neighbours {
    ($($ty:ty),*) => {$(
        impl<T: Field> Neighbour<'_, $ty> {
            pub fn __literal<L>(self, _: L, Digits(double, single): Digits) -> Val<T> {
                T::lit(if size_of::<T::Real>() == 8 { double } else { single.into() })
            }
        }

        impl<T: Value> Neighbour<'_, $ty> {
            pub fn __receiver<R: Lift>(self, receiver: R) -> R::Lifted {
                receiver.lift()
            }
        }
    )*};
}

run_time_neighbours!(Val<T>, &Val<T>);

pub trait AnyNeighbour: Sized {
    fn __literal<L>(self, literal: L, _: Digits) -> L {
        literal
    }

    fn __receiver<R>(self, receiver: R) -> R {
        receiver
    }
}

impl<N> AnyNeighbour for Neighbour<'_, N> {}

/// The first argument of a method of `P` that is called by its path.
#[diagnostic::on_unimplemented(message = "a method of `{P}` cannot be called on a `{Self}`")]
pub trait Receiver<P> {}

impl<P: Scalar> Receiver<P> for P {}
impl<P: Scalar> Receiver<P> for Val<P> {}

pub fn receiver<P, R: Receiver<P>>(value: R) -> R {
    value
}

/// The argument of a conversion. The plain function shows that Rust has it, and gives its type.
pub struct Source<S>(pub S);

impl<S: Scalar> Source<Val<S>> {
    pub fn __convert<P: Scalar>(self, _: impl FnOnce(S) -> P) -> Val<P> {
        self.0.cast()
    }

    pub fn __reinterpret<P: Float>(self, _: impl FnOnce(S) -> P) -> Val<P> {
        Val::of(with(|tracer| tracer.bitcast(self.0.id(), P::LEAF.ty())))
    }
}

pub trait AnySource<S>: Sized {
    fn __convert<P>(self, plain: impl FnOnce(S) -> P) -> P;

    fn __reinterpret<P>(self, plain: impl FnOnce(S) -> P) -> P {
        self.__convert(plain)
    }
}

impl<S> AnySource<S> for Source<S> {
    fn __convert<P>(self, plain: impl FnOnce(S) -> P) -> P {
        plain(self.0)
    }
}
