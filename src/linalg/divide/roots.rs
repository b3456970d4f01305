//! The roots of the secular equation, `f(x) = 1 + sum of weight / distance(pole, x)`.
//!
//! A root is kept as an offset from its nearer pole, so that its distance from every pole has full relative accuracy.
//! Each step fits a constant and two terms, with the neighbouring poles, to `f` and its first two derivatives. That is
//! Gragg's method, and converges cubically. Bisection takes over from a step that leaves the bracket.

use super::block::{Level, Team};
use super::deflate::{Deflation, Pole};
use super::{NO_CONVERGENCE, Problem};
use crate::Element;
use crate::kernel::*;

/// The steps after which only bisection is trusted.
const FITTED_STEPS: u32 = 24;
/// Bisection halves the logarithm of the bracket, so these leave it enough for `f64`.
const MAX_STEPS: u32 = FITTED_STEPS + 72;

/// What decides one column of a merge's rotation.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub(super) struct Root<R: Float> {
    /// The nearer pole, or its own if it has no weight.
    pub origin: R,
    /// The [`distance`] from there, which is zero only in that case.
    pub offset: R,
    /// As in its [`Deflation`].
    pub mirror: R,
    /// What its left vector is multiplied by, so that its singular value is not negative.
    pub sign: R,
}

/// How far `to` is above `from`: in the squares, for singular values.
pub(super) fn distance<R: Float>(problem: Problem, to: Val<R>, from: Val<R>) -> Val<R> {
    match problem {
        Problem::Tridiagonal => to - from,
        Problem::Bidiagonal => (to - from) * (to + from),
    }
}

/// The model `value + near h / (1 + h) + far h / (1 - closeness h)` of `f`, at `1 + h` times the offset.
#[derive(Clone, Copy, State)]
struct Fit<R: Float> {
    value: Val<R>,
    near: Val<R>,
    far: Val<R>,
    /// The offset, over what is left from there to the other neighbour.
    closeness: Val<R>,
    /// The rounding error of the value.
    noise: Val<R>,
}

impl<R: Float> Fit<R> {
    /// The `1 + h` of its root, and the `h`. The first is accurate if it is small, and so is the second.
    #[device]
    fn root(self) -> [Val<R>; 2] {
        let (zero, one, two, closeness) = (R::lit(0.0), R::lit(1.0), R::lit(2.0), self.closeness);
        let shrink = (self.value.abs() + self.near + self.far).recip();
        let [value, near, far] = [self.value, self.near, self.far].map(|it| it * shrink);
        // a x^2 + b x = c
        let a = far - (value + near) * closeness;
        let b = (value + near) * (one + closeness) + near * closeness - far;
        let c = near * (one + closeness);
        let root = (b * b + R::lit(4.0) * a * c).max(zero).sqrt();
        let factor =
            select::<R>(b >= zero, two * c, root - b) / select::<R>(b >= zero, b + root, two * a);
        [factor, -two * value / (value * (one - closeness) + near + far + root)]
    }
}

/// The search for one root. Seen from an origin above the root, everything is mirrored.
#[derive(Clone, Copy, State)]
struct Search<R: Float> {
    origin: Val<R>,
    /// 1 if the root is above the origin, and else -1.
    side: Val<R>,
    /// The size of the offset, and bounds on it.
    offset: Val<R>,
    bracket: [Val<R>; 2],
    is_done: Val<bool>,
}

impl<R: Float> Search<R> {
    /// `gap` is the distance between the root's neighbours, or zero if it has none above it.
    #[device]
    fn fit(self, team: &Team, problem: Problem, poles: &Global<Pole<R>>, gap: Val<R>) -> Fit<R> {
        let (zero, one, offset) = (R::lit(0.0), R::lit(1.0), self.offset);
        let closeness = select(gap > zero, offset * (gap - offset).recip(), zero);
        let [sum, size, near, far] = team.sums(|index| {
            let pole = poles[index];
            let away = self.side * distance(problem, pole.at, self.origin) - offset;
            let inverse = select::<R>(pole.weight > zero, away, offset).recip();
            let (term, ratio) = (pole.weight * inverse, offset * inverse);
            [term, term.abs(), term * ratio * (closeness - ratio), term * ratio * (one + ratio)]
        });
        let [near, far] = [near, far].map(|it| it.max(zero) / (one + closeness));
        let noise = R::lit(R::EPSILON) * (one + size);
        Fit { value: self.side + sum, near, far, closeness, noise }
    }

    #[device]
    fn step(self, fit: Fit<R>, trusts_fit: Val<bool>) -> Self {
        let (offset, [factor, change]) = (self.offset, fit.root());
        let is_short = fit.value < R::lit(0.0);
        let low = select::<R>(is_short, offset, self.bracket[0]);
        let high = select::<R>(is_short, self.bracket[1], offset);
        let is_inside = trusts_fit & (offset * factor > low) & (offset * factor < high);
        let next = select::<R>(is_inside, offset * factor, low.sqrt() * high.sqrt());

        // The error after a step is about the cube of that step.
        let is_last = (factor - R::lit(1.0)).abs() < R::lit(0.5 * R::EPSILON.cbrt());
        let next = select::<R>(is_last, offset.mul_add(change, offset), next);
        let is_root = (fit.value.abs() <= fit.noise)
            | (high - low <= R::lit(4.0 * R::EPSILON) * high) & !is_last;
        Self {
            offset: select(is_root, offset, next),
            bracket: [low, high],
            is_done: is_root | is_last,
            ..self
        }
    }
}

/// Finds the root just above the pole at `own`.
#[device]
fn search<R: Float>(
    team: &Team,
    problem: Problem,
    poles: &Global<Pole<R>>,
    own: Val<R>,
) -> Search<R> {
    let (zero, none) = (R::lit(0.0), R::lit(R::MAX));
    let if_above = |index: Val<usize>| {
        let pole = poles[index];
        Val::<[R; 2]>::from([
            select((pole.weight > zero) & (pole.at > own), pole.at, none),
            pole.weight,
        ])
    };
    let nearest_and_sum = |a: Val<[R; 2]>, b: Val<[R; 2]>| Val::from([a[0].min(b[0]), a[1] + b[1]]);
    let [above, weights] = *team.reduce(Val::from([none, zero]), if_above, nearest_and_sum);
    let gap = distance(problem, select(above < none, above, own), own);

    // No offset is under the least weight over the greatest that the other terms can be.
    let (least, most) =
        (R::lit(R::EPSILON.powi(3)), select::<R>(gap > zero, gap * R::lit(0.5), weights));
    let mut search = Search {
        origin: own,
        side: R::lit(1.0),
        offset: most,
        bracket: [least, most],
        is_done: false.into(),
    };
    for step in 0..MAX_STEPS {
        let mut fit = search.fit(team, problem, poles, gap);
        // The first fit is half way between the neighbours, and tells which is nearer.
        if (step == 0) & (gap > zero) & (fit.value < zero) {
            search = Search { origin: above, side: R::lit(-1.0), ..search };
            fit = Fit { value: -fit.value, near: fit.far, far: fit.near, ..fit };
        }
        search = search.step(fit, step < FITTED_STEPS);
        if search.is_done {
            break;
        }
    }
    search
}

/// Sets the merged `values`.
#[kernel]
pub(super) fn find_roots<R: Float>(
    level: &Traced<Level>,
    poles: &Global<Pole<R>>,
    deflations: &Global<Deflation<R>>,
    roots: &mut Global<Root<R>>,
    values: &mut Global<R>,
    info: &mut Global<i32>,
) {
    let (team, problem, one) = (Team::new(level), *level.problem, R::lit(1.0));
    if !team.exists {
        return;
    }
    let (pole, deflation) = (poles[team.index], deflations[team.index]);
    let (mut origin, mut offset) = (pole.at, R::lit(0.0));
    let (mut value, mut sign) = match problem {
        Problem::Tridiagonal => (deflation.kept, one),
        Problem::Bidiagonal => (deflation.kept.abs(), one.copysign(deflation.kept)),
    };
    if pole.weight > R::lit(0.0) {
        let found = search(&team, problem, poles, pole.at);
        (origin, offset, sign) = (found.origin, found.side * found.offset, one);
        value = match problem {
            Problem::Tridiagonal => (origin + offset) * deflation.unit,
            Problem::Bidiagonal => origin.mul_add(origin, offset).sqrt() * deflation.unit,
        };
        if !found.is_done {
            info.atomic_max(team.block.member, NO_CONVERGENCE);
        }
    }
    if team.leads {
        roots[team.index] = Root { origin, offset, mirror: deflation.mirror, sign };
        values[team.index] = value;
    }
}
