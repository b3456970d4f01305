//! What run-time control flow can change.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::trace::Id;
use super::{Const, Val, Value};

/// Something that a run-time `if` or loop may change: a [`Val`], a kernel's memory, or a tuple,
/// array, `Vec`, `Option` or `#[derive(State)]` struct of those.
///
/// Only the values may change there. To change a length or a [`Const`] is an error.
#[diagnostic::on_unimplemented(
    message = "run-time control flow cannot change a `{Self}`",
    label = "this is compile-time state: the change would happen once, while the kernel is traced",
    note = "hold `Val`s in it, or derive `State` for a struct of them",
    note = "if it is only read here, make it immutable first: `let x = x;`",
    note = "a loop that is marked `#[unroll]` runs while tracing, and can change anything"
)]
pub trait State {
    #[doc(hidden)]
    fn save(&self, snapshot: &mut Snapshot);

    /// Replaces each primitive, in the order of `save`.
    #[doc(hidden)]
    fn restore(&mut self, ids: &mut dyn Iterator<Item = Id>);
}

/// The primitives of some state, and a hash of all that is not a primitive.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) ids: Vec<Id>,
    shape: FxHasher,
    /// Whether something was met that is no [`State`].
    pub(crate) has_compile_time_state: bool,
}

impl Snapshot {
    pub(crate) fn of(state: &dyn State) -> Self {
        let mut snapshot = Self::default();
        state.save(&mut snapshot);
        snapshot
    }

    pub(crate) fn constant(&mut self, constant: impl Hash) {
        constant.hash(&mut self.shape);
    }

    /// Saves the state behind a reference, and which state that is.
    pub fn place<S: State + ?Sized>(&mut self, place: &S) {
        self.constant(std::ptr::from_ref(place).addr());
        place.save(self);
    }

    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        self.ids.len() == other.ids.len() && self.shape.finish() == other.shape.finish()
    }
}

impl<T: Value> State for Val<T> {
    fn save(&self, snapshot: &mut Snapshot) {
        self.__each_id(&mut |id| snapshot.ids.push(id));
    }

    fn restore(&mut self, ids: &mut dyn Iterator<Item = Id>) {
        // The ids run out only in a trace that has been refused for changing its state's shape.
        *self = Self::from_ids(self.ids().into_iter().map(|old| ids.next().unwrap_or(old)));
    }
}

impl<C: Hash> State for Const<C> {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.constant(&self.0);
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}

impl<T: ?Sized> State for &T {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.constant(std::ptr::from_ref(*self));
    }

    fn restore(&mut self, _: &mut dyn Iterator<Item = Id>) {}
}

impl<S: State + ?Sized> State for &mut S {
    fn save(&self, snapshot: &mut Snapshot) {
        snapshot.place(*self);
    }

    fn restore(&mut self, ids: &mut dyn Iterator<Item = Id>) {
        (**self).restore(ids);
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<S: State, $($generics)*> State for $ty {
            fn save(&self, snapshot: &mut Snapshot) {
                snapshot.constant(self.iter().len());
                self.iter().for_each(|item| item.save(snapshot));
            }

            fn restore(&mut self, ids: &mut dyn Iterator<Item = Id>) {
                self.iter_mut().for_each(|item| item.restore(ids));
            }
        }
    )*};
}

sequences!([] [S], [const N: usize] [S; N], [] Vec<S>, [] Option<S>);

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {$(
        #[allow(unused_variables)]
        impl<$($item: State),*> State for ($($item,)*) {
            fn save(&self, snapshot: &mut Snapshot) {
                $(self.$index.save(snapshot);)*
            }

            fn restore(&mut self, ids: &mut dyn Iterator<Item = Id>) {
                $(self.$index.restore(ids);)*
            }
        }
    )*};
}

for_tuples!(tuples);
