//! The number types that the testing tools handle.

use std::fmt::{Debug, Display};

use super::Wide;
use crate::{Complex, Element, bf16, f16};

pub(super) mod sealed {
    pub trait Sealed {
        /// A float from -1 to 1 with a full mantissa, or an integer from the whole range.
        fn draw(rng: &mut fastrand::Rng) -> Self;
    }
}

/// A number that can be generated and compared: an integer, a float or a complex float.
pub trait Sample: Element + Debug + Display + PartialEq + sealed::Sealed {
    /// The distance from 1 to the next larger value; 0 for integers.
    const EPSILON: f64;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool = false;

    /// The same value in double precision. Only 64-bit integers beyond 2^53 are rounded.
    fn widen(self) -> Complex<f64>;

    /// Converts as `as` does. A real type drops the imaginary part.
    fn narrow(value: Complex<f64>) -> Self;

    /// Converts a real number as `as` does.
    fn from_f64(value: f64) -> Self {
        Self::narrow(value.into())
    }
}

macro_rules! integer_samples {
    ($($ty:ident),*) => {$(
        impl sealed::Sealed for $ty {
            fn draw(rng: &mut fastrand::Rng) -> Self {
                rng.$ty(..)
            }
        }

        impl Sample for $ty {
            const EPSILON: f64 = 0.0;

            fn widen(self) -> Wide {
                (self as f64).into()
            }

            fn narrow(value: Wide) -> Self {
                value.re as Self
            }
        }
    )*};
}

integer_samples!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! float_samples {
    ($($ty:ty => $narrow:expr),*) => {$(
        impl sealed::Sealed for $ty {
            fn draw(rng: &mut fastrand::Rng) -> Self {
                $narrow(rng.i64(..) as f64 / -(i64::MIN as f64))
            }
        }

        impl Sample for $ty {
            const EPSILON: f64 = 1.0 / (1u64 << (<$ty>::MANTISSA_DIGITS - 1)) as f64;

            fn widen(self) -> Wide {
                f64::from(self).into()
            }

            fn narrow(value: Wide) -> Self {
                $narrow(value.re)
            }
        }
    )*};
}

float_samples!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |x| x as f32, f64 => |x| x);

macro_rules! complex_samples {
    ($($ty:ty),*) => {$(
        impl sealed::Sealed for Complex<$ty> {
            fn draw(rng: &mut fastrand::Rng) -> Self {
                Self::new(<$ty>::draw(rng), <$ty>::draw(rng))
            }
        }

        impl Sample for Complex<$ty> {
            const EPSILON: f64 = <$ty as Sample>::EPSILON;
            const IS_COMPLEX: bool = true;

            fn widen(self) -> Wide {
                Wide::new(self.re.into(), self.im.into())
            }

            fn narrow(value: Wide) -> Self {
                Self::new(<$ty>::from_f64(value.re), <$ty>::from_f64(value.im))
            }
        }
    )*};
}

complex_samples!(f32, f64);
