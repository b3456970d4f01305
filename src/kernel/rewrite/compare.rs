//! `==` and `<` between plain values, run-time ones, or one of each.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::ir::Compare;
use crate::kernel::debug::from_words;
use crate::kernel::memory::leaves;
use crate::kernel::trace::{here, with};
use crate::kernel::{Number, Scalar, Val, Value};
use crate::{ScalarType, bf16, f16};

#[diagnostic::on_unimplemented(
    message = "cannot compare a `{Self}` with a `{B}`",
    note = "beside a generic `Val<T>`, write a literal as `T::lit(2.0)`"
)]
pub trait Equate<B: ?Sized> {
    type Answer;

    #[track_caller]
    fn eq(&self, other: &B) -> Self::Answer;
    #[track_caller]
    fn ne(&self, other: &B) -> Self::Answer;
}

#[diagnostic::on_unimplemented(
    message = "cannot order a `{Self}` and a `{B}`",
    note = "beside a generic `Val<T>`, write a literal as `T::lit(2.0)`"
)]
pub trait Rank<B: ?Sized> {
    type Answer;

    fn lt(&self, other: &B) -> Self::Answer;
    fn le(&self, other: &B) -> Self::Answer;
    fn gt(&self, other: &B) -> Self::Answer;
    fn ge(&self, other: &B) -> Self::Answer;
}

macro_rules! plain_comparisons {
    ($name:ident by $std:ident: $($method:ident),*) => {
        impl<T: $std + ?Sized> $name<T> for T {
            type Answer = bool;

            $(fn $method(&self, other: &T) -> bool {
                $std::$method(self, other)
            })*
        }
    };
}

plain_comparisons!(Equate by PartialEq: eq, ne);
plain_comparisons!(Rank by PartialOrd: lt, le, gt, ge);

/// Whether any primitive of `a` differs from that of `b`.
#[track_caller]
fn differ<T: Value>(a: Val<T>, b: Val<T>) -> Val<bool> {
    if !T::compares_by_parts() {
        let name = std::any::type_name::<T>();
        here(|tracer| {
            tracer.refuse(format!(
                "`{name}` has an `eq` of its own, which cannot run on a device: compare its fields, or \
                 write that test as a `#[device]` function"
            ));
        });
    }
    let pairs = a.ids().into_iter().zip(b.ids());
    let each = pairs.map(|(a, b)| Val::of(with(|tracer| tracer.compare(Compare::Ne, a, b))));
    each.reduce(|any, one| any | one).unwrap_or_else(|| false.into())
}

/// Each pair of types comes with how each side becomes a `Val`.
macro_rules! run_time_comparisons {
    ($([$($equal:tt)*] [$($ordered:tt)*] $left:ty, $right:ty, |$a:ident, $b:ident| $both:expr;)*) => {$(
        impl<$($equal)*> Equate<$right> for $left {
            type Answer = Val<bool>;

            fn eq(&self, other: &$right) -> Val<bool> {
                !Equate::ne(self, other)
            }

            fn ne(&self, &$b: &$right) -> Val<bool> {
                let $a = *self;
                let [a, b] = $both;
                differ(a, b)
            }
        }

        impl<$($ordered)*> Rank<$right> for $left {
            type Answer = Val<bool>;

            run_time_comparisons!(@order $right, $a, $b, $both, lt Lt 0 1, le Le 0 1, gt Lt 1 0, ge Le 1 0);
        }
    )*};
    (@order $right:ty, $a:ident, $b:ident, $both:expr, $($method:ident $op:ident $low:tt $high:tt),*) => {$(
        fn $method(&self, &$b: &$right) -> Val<bool> {
            let $a = *self;
            let both = $both;
            both[$low].compare(Compare::$op, both[$high])
        }
    )*};
}

run_time_comparisons! {
    [T: Value] [T: Scalar] Val<T>, Val<T>, |a, b| [a, b];
    [T: Value] [T: Scalar] &Val<T>, &Val<T>, |a, b| [*a, *b];
    [T: Value] [T: Scalar] Val<T>, T, |a, b| [a, b.into()];
    [T: Value] [T: Scalar] T, Val<T>, |a, b| [a.into(), b];
    [] [] Val<f16>, f64, |a, b| [a, f16::lit(b)];
    [] [] f64, Val<f16>, |a, b| [f16::lit(a), b];
    [] [] Val<bf16>, f64, |a, b| [a, bf16::lit(b)];
    [] [] f64, Val<bf16>, |a, b| [bf16::lit(a), b];
}

/// The sides of an equation in an assertion, where any two plain types that Rust compares will do.
pub struct Sides<'a, A: ?Sized, B: ?Sized>(pub &'a A, pub &'a B);

impl<A: Equate<B> + ?Sized, B: ?Sized> Sides<'_, A, B> {
    #[track_caller]
    pub fn __are_equal(self) -> A::Answer {
        self.0.eq(self.1)
    }
}

pub trait AnySides {
    fn __are_equal(self) -> bool;
}

impl<A: PartialEq<B> + ?Sized, B: ?Sized> AnySides for Sides<'_, A, B> {
    fn __are_equal(self) -> bool {
        self.0 == self.1
    }
}

/// The `==` of an element struct, if it has one.
pub struct Equality<T>(pub PhantomData<T>);

impl<T: Value + PartialEq> Equality<T> {
    /// Whether it does what a derived one would. Nothing tells but trying: from zeros and from ones,
    /// each changed bit must make a difference, but for the sign of a zero.
    pub fn __is_by_parts(self) -> bool {
        const MAX_TRIED: usize = 64;
        let types = Vec::from_iter(leaves::<T>().into_iter().map(|field| field.ty));
        let value = |bits: &[u64]| {
            let words = types.iter().zip(bits).flat_map(|(ty, bits)| {
                (0..ty.bits()).step_by(32).map(move |it| (bits >> it) as u32)
            });
            from_words::<T>(&Vec::from_iter(words))
        };
        let agrees = |base: Vec<u64>| {
            let tried = types.iter().enumerate().step_by(types.len().div_ceil(MAX_TRIED).max(1));
            let mut flips = tried
                .flat_map(|(at, &ty)| (0..ty.mask().count_ones()).map(move |bit| (at, ty, bit)));
            value(&base) == value(&base)
                && flips.all(|(at, ty, bit)| {
                    let mut changed = base.clone();
                    changed[at] ^= 1 << bit;
                    (value(&base) == value(&changed))
                        == (ty.is_float() && base[at] == 0 && bit == ty.bits() - 1)
                })
        };
        let ones = types.iter().map(|&ty| one(ty)).collect();
        catch_unwind(AssertUnwindSafe(|| agrees(vec![0; types.len()]) && agrees(ones)))
            .unwrap_or(false)
    }
}

fn one(ty: ScalarType) -> u64 {
    with(|tracer| {
        let one = tracer.float_literal(ty, 1.0);
        tracer.constant(one).unwrap_or(1)
    })
}

pub trait AnyEquality: Sized {
    fn __is_by_parts(self) -> bool {
        true
    }
}

impl<T> AnyEquality for Equality<T> {}
