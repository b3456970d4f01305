//! Uniform and normal numbers from random words.
//!
//! The logarithm and the sine are series of their own here, since some devices have neither in `f64`.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::Philox;
use crate::prelude::*;

fn is_double<T>() -> bool {
    size_of::<T>() == 8
}

/// The leading bits of the next word, as a fraction.
fn fraction<T: Float>(stream: &mut Philox, bits: u32) -> Val<T> {
    (stream.next_u32() >> (32 - bits)).cast::<T>() * T::lit(0.5f64.powi(bits as i32))
}

pub(super) fn uniform<T: Float>(stream: &mut Philox) -> Val<T> {
    if is_double::<T>() {
        let high = fraction::<T>(stream, 32);
        high + fraction::<T>(stream, T::MANTISSA_DIGITS - 32) * T::lit(0.5f64.powi(32))
    } else {
        fraction::<f32>(stream, T::MANTISSA_DIGITS).cast()
    }
}

/// Two independent normal numbers, by Box and Muller's method.
pub(super) fn normal_pair<T: Float>(stream: &mut Philox) -> [Val<T>; 2] {
    if size_of::<T>() < 4 {
        return normal_pair::<f32>(stream).map(Val::cast);
    }
    // It is never zero, and has every bit of its words near zero, which gives the tails.
    let (positive, least) = match is_double::<T>() {
        true => (uniform::<T>(stream), T::EPSILON / 4.0),
        false => (fraction::<T>(stream, 32), 0.5f64.powi(33)),
    };
    let radius = (ln(positive + T::lit(least)) * T::lit(-2.0)).abs().sqrt();
    point_on_circle(uniform::<T>(stream)).map(|coordinate| radius * coordinate)
}

/// The sum of `coefficient(k) * x^k`, with enough terms for `T` in each series here.
fn series<T: Float>(x: Val<T>, coefficient: impl Fn(u32) -> f64) -> Val<T> {
    let terms = (0..if is_double::<T>() { 11 } else { 5 }).rev().map(|k| T::lit(coefficient(k)));
    terms.reduce(|sum, term| sum * x + term).expect("there are terms")
}

/// Of a positive, finite number: `ln m = 2 artanh((m - 1) / (m + 1))`.
fn ln<T: Float>(x: Val<T>) -> Val<T> {
    let ((near_one, exponent), one) = (x.split_exponent(), T::lit(1.0));
    let ratio = (near_one - one) / (near_one + one);
    exponent.cast::<T>() * T::lit(LN_2)
        + ratio * series(ratio * ratio, |k| 2.0 / f64::from(2 * k + 1))
}

/// The cosine and the sine of a fraction of a turn.
#[device]
fn point_on_circle<T: Float>(turns: Val<T>) -> [Val<T>; 2] {
    let quarters = (turns * T::lit(4.0) + T::lit(0.5)).cast::<u32>();
    let angle = (turns * T::lit(4.0) - quarters.cast::<T>()) * T::lit(FRAC_PI_2);
    let [cos, sinc] =
        [0, 1].map(|odd: u32| series(-(angle * angle), |k| reciprocal_factorial(2 * k + odd)));
    let (sin, is_odd) = (angle * sinc, quarters % 2 == 1);
    let turned = [select::<T>(is_odd, -sin, cos), select::<T>(is_odd, cos, sin)];
    turned.map(|coordinate| select::<T>(quarters % 4 >= 2, -coordinate, coordinate))
}

fn reciprocal_factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product::<f64>().recip()
}
