//! Keeps numbers inside the exponent range by powers of two, which costs no accuracy.

mod norm;
mod range;
mod reciprocal;
mod scale;

pub(super) use norm::ScaledNorm;
pub(super) use range::{Scaling, element, factor, multiply};
pub(super) use reciprocal::Reciprocal;
pub(super) use scale::{Scale, bias};
