//! The arithmetic of complex numbers.

use super::{Float, Number, Val, select};
use crate::Complex;
use crate::ir::Compare;

impl<T: Float> Number for Complex<T> {
    fn product(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        Val::from_parts(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)
    }

    /// Smith's method, which does not square the divisor and so does not overflow early.
    fn quotient(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        let steep = b.re.abs().compare(Compare::Lt, b.im.abs());
        let turn = |z: Val<Self>| select(steep, Val::<Self>::from_parts(z.im, -z.re), z);
        let (a, b): (Val<Self>, Val<Self>) = (turn(a), turn(b));
        let ratio = b.im / b.re;
        let scale = b.im.mul_add(ratio, b.re);
        Val::from_parts(a.im.mul_add(ratio, a.re) / scale, a.re.mul_add(-ratio, a.im) / scale)
    }

    fn fused(a: Val<Self>, b: Val<Self>, c: Val<Self>) -> Val<Self> {
        Val::from_parts(
            (-a.im).mul_add(b.im, a.re.mul_add(b.re, c.re)),
            a.im.mul_add(b.re, a.re.mul_add(b.im, c.im)),
        )
    }
}
