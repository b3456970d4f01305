//! `for` over a range.

use std::cell::Cell;

use super::{Flow, Frame, Unify};
use crate::ir::{self, Binary, Compare, Counted, Recorded};
use crate::kernel::trace::{Id, here, with};
use crate::kernel::{Integer, Iter, Operand, State, Val};

/// The values of a `for`.
pub struct Steps<T: Integer> {
    start: Val<T>,
    end: Val<T>,
    inclusive: bool,
    /// `None` while they are every value of the range, in order.
    stride: Option<Stride<T>>,
}

/// `first + turn * step` for each turn up to `last_turn`, if the range is not empty.
///
/// Counting turns, in an unsigned type, keeps a range that ends near the type's limit from wrapping.
#[derive(Clone, Copy)]
struct Stride<T: Integer> {
    first: Val<T>,
    step: Val<T>,
    last_turn: Id,
}

pub fn steps<A, B, T>(start: A, end: B, inclusive: bool) -> Steps<T>
where
    A: Unify<B, Both: Operand<Of = T>>,
    T: Integer,
{
    Steps { start: start.left().val(), end: A::right(end).val(), inclusive, stride: None }
}

/// `start..`, which ends with its type.
pub fn steps_from<T: Integer>(start: impl Operand<Of = T>) -> Steps<T> {
    let ty = T::LEAF.ty();
    let end = Val::of(with(|tracer| tracer.literal(ty, ty.mask() >> u8::from(ty.is_signed()))));
    Steps { start: start.val(), end, inclusive: true, stride: None }
}

impl<T: Integer> Stride<T> {
    fn at(self, turn: Id) -> Val<T> {
        self.first + Val::<T>::of(with(|tracer| tracer.cast(turn, T::LEAF.ty()))) * self.step
    }
}

impl<T: Integer> Steps<T> {
    fn stride(&self) -> Stride<T> {
        self.stride.unwrap_or_else(|| Stride {
            first: self.start,
            step: T::lit(1.0),
            last_turn: self.last_turn(),
        })
    }

    /// It means nothing if the range is empty. Either form shows the passes how large it can be.
    fn last_turn(&self) -> Id {
        let (ty, excess) = (T::LEAF.ty(), u64::from(!self.inclusive));
        let is_below_end = !self.inclusive && !ty.is_signed();
        let start = if is_below_end { self.start } else { self.start.min(self.end) };
        let distance = self.end.wrapping_sub(start).id();
        with(|tracer| {
            let [distance, end] = [distance, self.end.id()].map(|id| {
                let unsigned = tracer.cast(id, ty.unsigned());
                tracer.cast(unsigned, ty.unsigned().widened())
            });
            if is_below_end {
                let last_turn = tracer.binary_with(Binary::Sub, distance, 1);
                return tracer.below(last_turn, end);
            }
            let excess = tracer.binary_with(Binary::Min, distance, excess);
            tracer.binary(Binary::Sub, distance, excess)
        })
    }

    fn has_any(&self) -> Id {
        self.start.compare(if self.inclusive { Compare::Le } else { Compare::Lt }, self.end).id()
    }

    /// The value of one of its turns.
    fn at(&self, stride: Stride<T>, turn: Id) -> Val<T> {
        let value = stride.at(turn);
        if self.inclusive {
            value
        } else {
            Val::of(with(|tracer| tracer.below(value.id(), self.end.id())))
        }
    }

    #[track_caller]
    pub fn step_by(self, step: impl Operand<Of: Integer>) -> Self {
        let (mut stride, step) = (self.stride(), step.val());
        let is_positive = !step.compare(Compare::Le, Val::zero());
        stride.last_turn = here(|tracer| {
            if tracer.checks_bounds() {
                tracer.require(is_positive.id(), "a loop's step is not positive");
            }
            let ty = tracer.type_of(stride.last_turn);
            let wider = tracer.type_of(step.id()).unsigned().max(ty);
            let [last_turn, step] = [stride.last_turn, step.id()].map(|id| tracer.cast(id, wider));
            let last_turn = tracer.binary(Binary::Div, last_turn, step);
            tracer.cast(last_turn, ty)
        });
        stride.step = stride.step.wrapping_mul(step.cast::<T>());
        Self { stride: Some(stride), ..self }
    }

    pub fn rev(self) -> Self {
        let stride = self.stride();
        Self {
            stride: Some(Stride {
                first: stride.at(stride.last_turn),
                step: -stride.step,
                ..stride
            }),
            ..self
        }
    }

    /// The range that a loop counts through: that of its turns, if it has a stride.
    fn counted(&self) -> [Id; 2] {
        let Some(Stride { last_turn, .. }) = self.stride else {
            return [self.start.id(), self.end.id()];
        };
        let has_any = self.has_any();
        with(|tracer| {
            let [zero, one] = [0, 1].map(|bits| tracer.literal_like(last_turn, bits));
            let turns = tracer.binary(Binary::Add, last_turn, one);
            match self.inclusive {
                true => [tracer.select(has_any, zero, one), last_turn],
                false => [zero, tracer.select(has_any, turns, zero)],
            }
        })
    }

    #[track_caller]
    pub fn each<S: State>(
        self,
        state: S,
        body: impl Fn(&mut S, &Frame, Val<T>) -> Flow<()> + Sync,
    ) {
        let (ends, index) = (self.counted(), Cell::new(ir::Value(0)));
        let [start, end] = with(|tracer| ends.map(|id| tracer.value(id)));
        let turn = |state: &mut S, frame: &Frame| {
            let turn = with(|tracer| {
                index.set(tracer.fresh_index(tracer.kernel.type_of(start)));
                tracer.id(index.get())
            });
            body(state, frame, self.stride.map_or(Val::of(turn), |stride| self.at(stride, turn)))
        };
        let inclusive = self.inclusive;
        Frame::trace(state, turn, |body| {
            Recorded::For(Counted { index: index.get(), start, end, inclusive, body }).into()
        });
    }

    pub(crate) fn values(self) -> Iter<'static, Val<T>> {
        let (stride, has_any) = (self.stride(), Val::of(self.has_any()));
        let last_turn =
            Val::<usize>::of(with(|tracer| tracer.cast(stride.last_turn, super::Leaf::Index.ty())));
        let len = crate::kernel::select(has_any, last_turn.min(usize::MAX - 1) + 1, 0);
        Iter::new(len, move |turn| self.at(stride, turn.id()))
    }
}
