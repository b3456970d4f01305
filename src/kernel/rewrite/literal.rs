//! A struct literal. That of an element gives a `Val` if any of its fields is one.
//!
//! The macro wraps each field in a call of the literal's builder. An element's builder keeps the
//! run-time value and hands the literal a plain stand-in; any other's does nothing.

use std::cell::RefCell;
use std::marker::PhantomData;

use super::{Id, Snapshot};
use crate::Complex;
use crate::kernel::debug::from_words;
use crate::kernel::{Scalar, Val, Value};

/// A derived element.
pub trait Fields: Value {
    fn restore_field(value: &mut Val<Self>, name: &str, ids: &mut dyn Iterator<Item = Id>);
}

pub struct Literal<S>(PhantomData<fn() -> S>);

/// `sketch` is the literal with [`unknown`] for each field. It is never called.
pub fn literal_of<S>(_sketch: impl FnOnce() -> S) -> Literal<S> {
    Literal(PhantomData)
}

pub fn unknown<T>() -> T {
    unreachable!()
}

impl<S: Fields> Literal<S> {
    pub fn __builder(self) -> ElementBuilder<S> {
        ElementBuilder { fields: RefCell::default(), rest: RefCell::default() }
    }
}

pub trait AnyLiteral<S>: Sized {
    fn __builder(self) -> PlainBuilder<S> {
        PlainBuilder(PhantomData)
    }
}

impl<S> AnyLiteral<S> for Literal<S> {}

pub struct Plain;
pub struct RunTime;

/// Stands for whether a field is [`Plain`] or [`RunTime`], which the call that takes it settles.
pub struct Time<K>(pub PhantomData<K>);

/// Whether any of some fields is a run-time one.
pub trait Times {
    type Literal<S: Value>;

    fn choose<S: Value>(plain: S, run_time: Val<S>) -> Self::Literal<S>;
}

impl Times for () {
    type Literal<S: Value> = S;

    fn choose<S: Value>(plain: S, _: Val<S>) -> S {
        plain
    }
}

impl<Rest: Times> Times for (Time<Plain>, Rest) {
    type Literal<S: Value> = Rest::Literal<S>;

    fn choose<S: Value>(plain: S, run_time: Val<S>) -> Self::Literal<S> {
        Rest::choose(plain, run_time)
    }
}

impl<Rest> Times for (Time<RunTime>, Rest) {
    type Literal<S: Value> = Val<S>;

    fn choose<S: Value>(_: S, run_time: Val<S>) -> Val<S> {
        run_time
    }
}

/// What a field of type `F` can be given.
#[diagnostic::on_unimplemented(message = "a field of type `{F}` cannot be given a `{Self}`")]
pub trait FieldValue<F: Value> {
    type Time;

    /// The plain value, or else a stand-in, and the run-time one.
    fn split(self) -> (F, Val<F>);
}

impl<F: Scalar> FieldValue<F> for F {
    type Time = Plain;

    fn split(self) -> (F, Val<F>) {
        (self, self.into())
    }
}

impl<F: Value> FieldValue<F> for Val<F> {
    type Time = RunTime;

    fn split(self) -> (F, Self) {
        (from_words(&[]), self)
    }
}

impl<F: Value, E: FieldValue<F>, const N: usize> FieldValue<[F; N]> for [E; N] {
    type Time = E::Time;

    fn split(self) -> ([F; N], Val<[F; N]>) {
        let items = self.map(E::split);
        (items.map(|(plain, _)| plain), items.map(|(_, run_time)| run_time).into())
    }
}

impl<F: Value, E: FieldValue<F>> FieldValue<Complex<F>> for Complex<E> {
    type Time = E::Time;

    fn split(self) -> (Complex<F>, Val<Complex<F>>) {
        let (re, im) = (self.re.split(), self.im.split());
        (Complex { re: re.0, im: im.0 }, Complex { re: re.1, im: im.1 }.into())
    }
}

pub struct ElementBuilder<S: Value> {
    fields: RefCell<Vec<(&'static str, Vec<Id>)>>,
    /// What follows `..`.
    rest: RefCell<Option<Val<S>>>,
}

impl<S: Fields> ElementBuilder<S> {
    pub fn field<F: Value, E: FieldValue<F>>(
        &self,
        _: &Time<E::Time>,
        name: &'static str,
        value: E,
    ) -> F {
        let (plain, run_time) = value.split();
        self.fields.borrow_mut().push((name, Snapshot::of(&run_time).ids));
        plain
    }

    /// A field whose type has to be inferred, and so is taken to be plain.
    pub fn inferred_field<F: Value>(&self, _: &Time<Plain>, name: &'static str, value: F) -> F {
        self.fields.borrow_mut().push((name, Snapshot::of(&Val::from(value)).ids));
        value
    }

    pub fn rest<E: FieldValue<S>>(&self, _: &Time<E::Time>, value: E) -> S {
        let (plain, run_time) = value.split();
        self.rest.replace(Some(run_time));
        plain
    }

    pub fn inferred_rest(&self, _: &Time<Plain>, value: S) -> S {
        self.rest.replace(Some(value.into()));
        value
    }

    pub fn finish<T: Times>(&self, plain: S, _: T) -> T::Literal<S> {
        let mut run_time = self.rest.take().unwrap_or_else(Val::zero);
        for (name, ids) in self.fields.take() {
            S::restore_field(&mut run_time, name, &mut ids.into_iter());
        }
        T::choose(plain, run_time)
    }
}

pub struct PlainBuilder<S>(PhantomData<fn() -> S>);

impl<S> PlainBuilder<S> {
    pub fn field<F>(&self, _: &Time<Plain>, _: &str, value: F) -> F {
        value
    }

    pub fn inferred_field<F>(&self, _: &Time<Plain>, _: &str, value: F) -> F {
        value
    }

    pub fn rest(&self, _: &Time<Plain>, value: S) -> S {
        value
    }

    pub fn inferred_rest(&self, _: &Time<Plain>, value: S) -> S {
        value
    }

    pub fn finish<T>(&self, value: S, _: T) -> S {
        value
    }
}
