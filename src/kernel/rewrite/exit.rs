//! A place that `return`, `break` or `continue` leads to, other than a device loop's own two.
//!
//! A jump notes its value and the state here, and then the code is left as far as the nearest exit that
//! has been reached. A jump that every work-item makes leaves no trace in the kernel.

use std::marker::PhantomData;

use parking_lot::Mutex;

use super::Snapshot;
use super::branch::CHANGED_SHAPE;
use crate::ir::{Label, Statement};
use crate::kernel::State;
use crate::kernel::trace::{Carrier, Id, Tracer, here, with};

const BORROWED: &str = "control leaves while an element is still borrowed with `&mut`, so its \
     store would be lost; end the borrow first";
const COMPILE_TIME: &str = "only some work-items leave here, so what they skip cannot give or \
     change a compile-time value; make it a `Val`";

/// Variables that hold some state, and whether each has ever been given another value than its first.
pub(super) struct Carriers {
    pub first: Snapshot,
    all: Vec<(Carrier, bool)>,
}

impl Carriers {
    pub fn holding(tracer: &mut Tracer, first: Snapshot) -> Self {
        let hold = |&id| {
            let mut carrier = tracer.carrier(id);
            tracer.put(&mut carrier, id);
            (carrier, false)
        };
        Self { all: first.ids.iter().map(hold).collect(), first }
    }

    /// Stores each primitive of `now`, but those that are what `held` has in their place.
    pub fn update(&mut self, tracer: &mut Tracer, now: &Snapshot, held: &[Id]) {
        if !now.has_shape_of(&self.first) {
            return tracer.refuse(CHANGED_SHAPE);
        }
        for (position, ((carrier, has_changed), &id)) in
            self.all.iter_mut().zip(&now.ids).enumerate()
        {
            if held.get(position) != Some(&id) {
                *has_changed |= !held.is_empty() || id != self.first.ids[position];
                tracer.put(carrier, id);
            }
        }
    }

    pub fn fetch_all(&self, tracer: &mut Tracer) -> Vec<Id> {
        self.all.iter().map(|(carrier, _)| tracer.fetch(carrier)).collect()
    }

    /// The state as it is afterwards.
    pub fn fetch_changed(&self, tracer: &mut Tracer) -> Vec<Id> {
        let fetch = |((carrier, has_changed), &first): (&(Carrier, bool), _)| {
            if *has_changed || !tracer.is_visible(first) { tracer.fetch(carrier) } else { first }
        };
        self.all.iter().zip(&self.first.ids).map(fetch).collect()
    }
}

impl Tracer {
    /// Refuses a jump out of code that began with `borrowed` elements borrowed, if there are more now.
    pub(super) fn require_borrows_ended(&mut self, borrowed: usize) {
        if self.borrowed_elements > borrowed {
            self.refuse(BORROWED);
        }
    }
}

/// The kernel's `return`.
#[track_caller]
pub fn exit() {
    here(|tracer| {
        tracer.require_borrows_ended(0);
        tracer.emit(Statement::Return);
    });
}

type AsState<R> = fn(&mut R) -> &mut dyn State;

/// The end of a function, a labelled block, or a loop that is unrolled or gives a value.
pub struct Exit<R> {
    label: Label,
    as_state: Option<AsState<R>>,
    borrowed_elements: usize,
    /// The latest value that it was given, and the state and the values of its run-time jumps.
    arrivals: Mutex<(Option<R>, Option<Carriers>)>,
}

impl<R: State> Exit<R> {
    pub fn open() -> Self {
        Self::open_with(Some(|value| value))
    }
}

impl<R> Exit<R> {
    fn open_with(as_state: Option<AsState<R>>) -> Self {
        let (label, borrowed_elements) =
            with(|tracer| (tracer.open_labelled(), tracer.borrowed_elements));
        Self { label, as_state, borrowed_elements, arrivals: Mutex::default() }
    }

    /// Jumps here. `save` saves the variables that outlive the jump.
    #[track_caller]
    pub fn leave(&self, value: R, save: impl FnOnce(&mut Snapshot)) {
        let is_certain = here(|tracer| tracer.is_certain_since(self.label));
        self.arrive(value, is_certain, save);
        if !is_certain {
            with(|tracer| {
                tracer.require_borrows_ended(self.borrowed_elements);
                tracer.leave(self.label);
            });
        }
    }

    /// Comes here from the end of the block, if that has been reached.
    pub fn end(&self, value: Option<R>, save: impl FnOnce(&mut Snapshot)) {
        let is_alone = self.arrivals.lock().1.is_none();
        value.into_iter().zip([save]).for_each(|(value, save)| self.arrive(value, is_alone, save));
    }

    fn arrive(&self, mut value: R, is_alone: bool, save: impl FnOnce(&mut Snapshot)) {
        let (latest, carriers) = &mut *self.arrivals.lock();
        if !is_alone {
            let mut now = Snapshot::default();
            save(&mut now);
            self.as_state.inspect(|as_state| (*as_state(&mut value)).save(&mut now));
            with(|tracer| {
                if now.has_compile_time_state || self.as_state.is_none() {
                    tracer.refuse(COMPILE_TIME);
                }
                match carriers {
                    Some(carriers) => carriers.update(tracer, &now, &[]),
                    None => *carriers = Some(Carriers::holding(tracer, now)),
                }
            });
        }
        *latest = Some(value);
    }

    /// The block's value, if anything has come here. `restore` restores what `save` saves.
    pub fn close(mut self, restore: impl FnOnce(&mut dyn Iterator<Item = Id>)) -> Option<R> {
        let (mut value, carriers) = std::mem::take(self.arrivals.get_mut());
        with(Tracer::close_labelled);
        if let Some(carriers) = carriers {
            let mut ids = with(|tracer| carriers.fetch_changed(tracer)).into_iter();
            restore(&mut ids);
            self.as_state?(value.as_mut()?).restore(&mut ids);
        }
        value
    }
}

impl<R> Drop for Exit<R> {
    /// It is still open if the code in it has been abandoned.
    fn drop(&mut self) {
        with(|tracer| {
            if tracer.is_innermost(self.label) && tracer.close_labelled() {
                tracer.refuse(
                    "this always panics, but has no value to give: put the `panic!` in its caller",
                );
            }
        });
    }
}

/// The type that a function is declared to give.
pub struct Declared<R>(pub PhantomData<R>);

impl<R: State> Declared<R> {
    pub fn __open(self) -> Exit<R> {
        Exit::open()
    }
}

pub trait AnyResult<R>: Sized {
    fn __open(self) -> Exit<R> {
        Exit::open_with(None)
    }
}

impl<R> AnyResult<R> for Declared<R> {}

/// A variable that the code round a jump may change.
pub struct Carried<'a, S: ?Sized>(pub &'a S);
pub struct CarriedMut<'a, S: ?Sized>(pub &'a mut S);

impl<S: State + ?Sized> Carried<'_, S> {
    pub fn __save(self, snapshot: &mut Snapshot) {
        snapshot.place(self.0);
    }
}

impl<S: State + ?Sized> CarriedMut<'_, S> {
    pub fn __restore(self, ids: &mut dyn Iterator<Item = Id>) {
        self.0.restore(ids);
    }
}

pub trait AnyCarried: Sized {
    fn __save(self, snapshot: &mut Snapshot) {
        snapshot.has_compile_time_state = true;
    }
}

pub trait AnyCarriedMut: Sized {
    fn __restore(self, _: &mut dyn Iterator<Item = Id>) {}
}

impl<S: ?Sized> AnyCarried for Carried<'_, S> {}
impl<S: ?Sized> AnyCarriedMut for CarriedMut<'_, S> {}
