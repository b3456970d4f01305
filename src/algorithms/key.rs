//! The order of numbers, from their bits alone. So it is the same on every device, even one that lacks their type.

use crate::prelude::*;

/// A number that can be sorted and searched: an integer or a real float.
///
/// Floats compare as in NumPy: the two zeros are equal, and so are all NaNs, which are above infinity.
pub trait Key: sealed::Stored {}

pub(super) use sealed::{Bits, Kind};

mod sealed {
    use crate::prelude::*;

    pub trait Stored: Element {
        type Bits: Bits;
        const KIND: Kind;
    }

    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    pub enum Kind {
        Unsigned,
        Signed,
        /// With the high word of infinity.
        Float(u32),
    }

    /// What every device can load in place of a key.
    pub trait Bits: Value {
        /// The high and the low word of 64 bits that start with these.
        fn widen(bits: Val<Self>) -> [Val<u32>; 2];
    }
}

macro_rules! narrow_bits {
    ($($ty:ty),*) => {$(
        impl Bits for $ty {
            fn widen(bits: Val<Self>) -> [Val<u32>; 2] {
                [bits.cast::<u32>() << (32 - Self::BITS), Val::zero()]
            }
        }
    )*};
}

narrow_bits!(u8, u16, u32);

impl Bits for [u32; 2] {
    fn widen(bits: Val<Self>) -> [Val<u32>; 2] {
        let [low, high] = *bits;
        [high, low]
    }
}

#[cfg(target_pointer_width = "64")]
type IndexBits = [u32; 2];
#[cfg(not(target_pointer_width = "64"))]
type IndexBits = u32;

macro_rules! keys {
    ($($ty:ty: $bits:ty, $kind:expr;)*) => {$(
        impl Key for $ty {}

        impl sealed::Stored for $ty {
            type Bits = $bits;
            const KIND: Kind = $kind;
        }
    )*};
}

keys! {
    u8: u8, Kind::Unsigned;
    u16: u16, Kind::Unsigned;
    u32: u32, Kind::Unsigned;
    u64: [u32; 2], Kind::Unsigned;
    usize: IndexBits, Kind::Unsigned;
    i8: u8, Kind::Signed;
    i16: u16, Kind::Signed;
    i32: u32, Kind::Signed;
    i64: [u32; 2], Kind::Signed;
    isize: IndexBits, Kind::Signed;
    f16: u16, Kind::Float((f16::INFINITY.to_bits() as u32) << 16);
    bf16: u16, Kind::Float((bf16::INFINITY.to_bits() as u32) << 16);
    f32: u32, Kind::Float(f32::INFINITY.to_bits());
    f64: [u32; 2], Kind::Float((f64::INFINITY.to_bits() >> 32) as u32);
}

pub(super) fn bits_of<K: Key>(keys: View<'_, K>) -> View<'_, K::Bits> {
    View::new(keys.region(), keys.len())
}

const SIGN: u32 = 1 << 31;

impl Kind {
    #[device]
    pub(super) fn is_nan<B: Bits>(self, key: Val<B>) -> Val<bool> {
        let [high, low] = B::widen(key);
        match self {
            Kind::Float(infinity) => ((high & !SIGN) | low.min(1u32)) > infinity,
            _ => false.into(),
        }
    }

    /// The high and the low word of an unsigned number that is in the key's order.
    #[device]
    pub(super) fn rank<B: Bits>(self, key: Val<B>) -> [Val<u32>; 2] {
        let [high, low] = B::widen(key);
        match self {
            Kind::Unsigned => [high, low],
            Kind::Signed => [high ^ SIGN, low],
            Kind::Float(_) => {
                let is_negative = (high | low.min(1u32)) > SIGN;
                let nan: Val<u32> = select(self.is_nan(key), u32::MAX, 0u32);
                [
                    select::<u32>(is_negative, !high, high | SIGN) | nan,
                    select::<u32>(is_negative, !low, low) | nan,
                ]
            }
        }
    }
}
