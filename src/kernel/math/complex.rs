//! The arithmetic of complex numbers, and the methods that they share with real ones.

use std::f64::consts::LN_2;

use super::is_half;
use crate::Complex;
use crate::ir::{Compare, Unary};
use crate::kernel::{Field, Float, Number, Val, select};

impl<T: Field> Val<T> {
    /// The number `re + i * im`. A real type ignores `im`.
    pub fn from_parts(re: impl Into<Val<T::Real>>, im: impl Into<Val<T::Real>>) -> Self {
        Self::from_ids([re.into().id(), im.into().id()])
    }

    /// The real part.
    pub fn real(self) -> Val<T::Real> {
        Val::of(self.ids()[0])
    }

    /// The imaginary part; zero for a real type.
    pub fn imag(self) -> Val<T::Real> {
        self.ids().get(1).map_or_else(Val::zero, |&id| Val::of(id))
    }

    /// The complex conjugate; a real number is its own.
    pub fn conj(self) -> Self {
        Self::from_parts(self.real(), -self.imag())
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> Val<T::Real> {
        if T::IS_COMPLEX && is_half::<T::Real>() {
            return self.convert::<Complex<f32>>().norm_sqr().cast();
        }
        let square = self.real() * self.real();
        if T::IS_COMPLEX { self.imag().mul_add(self.imag(), square) } else { square }
    }

    /// The magnitude, which overflows only if the result does.
    pub fn norm(self) -> Val<T::Real> {
        if T::IS_COMPLEX { self.real().hypot(self.imag()) } else { self.real().abs() }
    }

    /// The product with a real number.
    pub fn scale(self, factor: impl Into<Val<T::Real>>) -> Self {
        let factor = factor.into();
        Self::from_parts(self.real() * factor, self.imag() * factor)
    }

    /// `1 / self`.
    pub fn recip(self) -> Self {
        T::lit(1.0) / self
    }

    /// The angle from the positive real axis, from -pi to pi.
    pub fn arg(self) -> Val<T::Real> {
        self.imag().atan2(self.real())
    }

    /// This number to an integer power, by repeated squaring.
    pub fn powi(self, exponent: impl Into<Val<i32>>) -> Self {
        let exponent = exponent.into();
        match (is_half::<T::Real>(), T::IS_COMPLEX) {
            (true, true) => self.convert::<Complex<f32>>().powi(exponent).convert(),
            (true, false) => self.convert::<f32>().powi(exponent).convert(),
            (false, _) => {
                let power = self.power(exponent.unsigned_abs());
                select(exponent.is_negative(), power.recip(), power)
            }
        }
    }

    /// The square root. That of a complex number has no negative real part.
    pub fn sqrt(self) -> Self {
        self.apply(Unary::Sqrt, sqrt, sqrt)
    }

    /// `e` to this power.
    pub fn exp(self) -> Self {
        self.apply(Unary::Exp, exp, exp)
    }

    /// The natural logarithm. The imaginary part of a complex one is [`Self::arg`].
    pub fn ln(self) -> Self {
        self.apply(Unary::Ln, ln, ln)
    }

    /// A function of a real number, of a complex one, or of one that has 16-bit parts.
    fn apply(self, real: Unary, complex: Function<T::Real>, widened: Function<f32>) -> Self {
        match (T::IS_COMPLEX, is_half::<T::Real>()) {
            (false, _) => self.unary(real),
            (true, false) => complex(self.convert()).convert(),
            (true, true) => widened(self.convert()).convert(),
        }
    }
}

type Function<T> = fn(Val<Complex<T>>) -> Val<Complex<T>>;

impl<T: Float> Number for Complex<T> {
    fn product(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        Val::from_parts(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)
    }

    /// Smith's method, which does not square the divisor, with the scaling and the care for
    /// underflow of LAPACK's `dladiv` (Baudin and Smith).
    fn quotient(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        if is_half::<T>() {
            return (a.convert::<Complex<f32>>() / b.convert::<Complex<f32>>()).convert();
        }
        let ([a_scale, a_unscale], [b_scale, _]) = (scales(a), scales(b));
        let steep = b.re.abs().below(b.im.abs());
        let turn = |z: Val<Self>| select(steep, Val::<Self>::from_parts(z.im, -z.re), z);
        let (a, b): (Val<Self>, Val<Self>) = (turn(a.scale(a_scale)), turn(b.scale(b_scale)));
        let ratio = b.im / b.re;
        let divisor = b.im.mul_add(ratio, b.re);
        let inverse = divisor.recip();

        // (x + y * ratio) / divisor. If the product underflows, `y` is divided first.
        let part = |x: Val<T>, y: Val<T>| {
            let is_tiny = |x: Val<T>| x.abs().below(T::lit(T::MIN_POSITIVE));
            let underflows = (is_tiny(ratio) | is_tiny(y * ratio)) & !is_zero(y) & !is_zero(b.im);
            let share = y * inverse;
            let term: Val<T> = select(is_tiny(ratio), share * b.im * inverse, share * ratio);
            let quotient = select::<T>(underflows, x, y.mul_add(ratio, x)) / divisor;
            select::<T>(underflows, quotient + term, quotient)
        };
        Val::<Self>::from_parts(part(a.re, a.im), part(a.im, -a.re)).scale(a_unscale * b_scale)
    }

    fn fused(a: Val<Self>, b: Val<Self>, c: Val<Self>) -> Val<Self> {
        if is_half::<T>() {
            let [a, b, c] = [a, b, c].map(Val::convert::<Complex<f32>>);
            return a.mul_add(b, c).convert();
        }
        Val::from_parts(
            (-a.im).mul_add(b.im, a.re.mul_add(b.re, c.re)),
            a.im.mul_add(b.re, a.re.mul_add(b.im, c.im)),
        )
    }
}

fn is_zero<T: Float>(x: Val<T>) -> Val<bool> {
    x.compare(Compare::Eq, Val::zero())
}

/// A power of four that takes `z` away from both ends of the range, and its reciprocal.
fn scales<T: Float>(z: Val<Complex<T>>) -> [Val<T>; 2] {
    let size = z.re.abs().max(z.im.abs());
    let is_huge = T::lit(T::MAX / 4.0).below(size);
    let is_tiny = size.below(T::lit(2.0 * T::MIN_POSITIVE / T::EPSILON));
    let (down, up) = (0.25, 4.0 / (T::EPSILON * T::EPSILON));
    [(down, up), (1.0 / down, 1.0 / up)].map(|(if_huge, if_tiny)| {
        select(is_huge, T::lit(if_huge), select::<T>(is_tiny, T::lit(if_tiny), T::lit(1.0)))
    })
}

/// Kahan's method: the larger part comes from a sum that cannot cancel, and the smaller from that.
fn sqrt<T: Float>(z: Val<Complex<T>>) -> Val<Complex<T>> {
    let [scale, unscale] = scales(z);
    let (scaled, half) = (z.scale(scale), T::lit(0.5));
    let larger = ((scaled.re.abs() + scaled.norm()) * half).sqrt() * unscale.sqrt();
    let larger: Val<T> = select(z.im.is_infinite(), z.im.abs(), larger);
    let smaller: Val<T> = select(is_zero(larger), larger, z.im.abs() / (larger + larger));
    let smaller: Val<T> = select(z.im.is_infinite(), larger, smaller);
    let is_left = z.re.below(Val::zero());
    let im: Val<T> = select(is_left, larger, smaller);
    Val::from_parts(select::<T>(is_left, smaller, larger), im.copysign(z.im))
}

fn exp<T: Float>(z: Val<Complex<T>>) -> Val<Complex<T>> {
    // A magnitude that would overflow goes on in two factors, since a part may still fit.
    let is_large = T::lit(T::MAX.ln() - LN_2).below(z.re);
    let first = select::<T>(is_large, z.re * T::lit(0.5), z.re).exp();
    let second: Val<T> = select(is_large, first, T::lit(1.0));
    let (sin, cos) = z.im.sin_cos();
    let (re, im) = (first * cos * second, first * sin * second);

    // A magnitude of zero or infinity needs no angle.
    let has_no_angle = z.re.is_infinite() & !z.im.is_finite();
    let im: Val<T> = select(has_no_angle & !is_large, first, im);
    Val::from_parts(select::<T>(has_no_angle, first, re), select::<T>(is_zero(z.im), z.im, im))
}

/// The real part is `ln(large) + ln(1 + (small / large)^2) / 2`, in which nothing overflows.
fn ln<T: Float>(z: Val<Complex<T>>) -> Val<Complex<T>> {
    let (a, b) = (z.re.abs(), z.im.abs());
    let (large, ratio) = (a.max(b), a.min(b) / a.max(b));
    let is_ordinary = !is_zero(large) & a.is_finite() & b.is_finite();
    let excess: Val<T> = select(is_ordinary, ratio * ratio, Val::zero());
    let large: Val<T> = select(is_ordinary | large.is_infinite(), large, a + b);
    Val::from_parts(excess.ln_1p().mul_add(T::lit(0.5), large.ln()), z.arg())
}
