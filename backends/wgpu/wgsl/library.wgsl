// What WGSL lacks, or leaves to the driver. A blank line ends a function.

// The same number. Fast math cannot see through it, so it is rounded here and computed as written.
fn opaque_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ opaque_zero());
}

fn opaque_f64(x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(x) ^ u64(opaque_zero()));
}

fn is_nan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn is_nan_f64(x: f64) -> bool {
    return (bitcast<u64>(x) << 1u) > 0xffe0000000000000lu;
}

fn is_finite_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f800000u;
}

fn is_finite_f64(x: f64) -> bool {
    return (bitcast<u64>(x) << 1u) < 0xffe0000000000000lu;
}

fn copysign_f32(x: f32, y: f32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) & 0x7fffffffu) | (bitcast<u32>(y) & 0x80000000u));
}

fn copysign_f64(x: f64, y: f64) -> f64 {
    let sign_bit = 0x8000000000000000lu;
    return bitcast<f64>((bitcast<u64>(x) & ~sign_bit) | (bitcast<u64>(y) & sign_bit));
}

fn nan_f32() -> f32 {
    return bitcast<f32>(0x7fc00000u);
}

fn nan_f64() -> f64 {
    return bitcast<f64>(0x7ff8000000000000lu);
}

fn min_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    return select(select(min(a, b), b, is_nan_FLOAT(a)), a, is_nan_FLOAT(b));
}

fn max_FLOAT(a: FLOAT, b: FLOAT) -> FLOAT {
    return select(select(max(a, b), b, is_nan_FLOAT(a)), a, is_nan_FLOAT(b));
}

// lavapipe's own `trunc` and `round` of an f64 give wrong results.
fn trunc_f64(x: f64) -> f64 {
    let bits = bitcast<u64>(x);
    let exponent = i32((bits >> 52u) & 0x7fflu) - 1023;
    let fraction = 0xffffffffffffflu >> u32(clamp(exponent, 0, 52));
    return bitcast<f64>(bits & ~select(fraction, 0x7ffffffffffffffflu, exponent < 0));
}

fn round_f64(x: f64) -> f64 {
    let whole = trunc_f64(x);
    let rest = abs(x - whole);
    let odd = trunc_f64(0.5 * whole) != 0.5 * whole;
    return select(whole, whole + copysign_f64(1.0, x), rest > 0.5 || (rest == 0.5 && odd));
}

// A driver's reciprocal is approximate. Adding the residual's share makes an exact
// quotient exact. The scale keeps both the reciprocal and the residual from being subnormal.
fn divide_f32(a: f32, b: f32) -> f32 {
    let up = select(1.0, 0x1p48f, max(abs(a), abs(b)) < 0x1p64f);
    let scale = select(up, 0.25, abs(b) > 0x1p126f);
    let dividend = opaque_f32(scale * a);
    let divisor = opaque_f32(scale * b);
    let inverse = opaque_f32(1.0 / divisor);
    let quotient = opaque_f32(dividend / divisor);
    let residual = fma(-quotient, divisor, dividend);
    return select(quotient, fma(residual, inverse, quotient), corrects_f32(residual));
}

// The driver's root is approximate too, and gets one step of Newton's method.
fn sqrt_f32(x: f32) -> f32 {
    let small = x < 0x1p-64f;
    let square = opaque_f32(x * select(1.0, 0x1p64f, small));
    let root = opaque_f32(sqrt(square));
    let residual = fma(-root, root, square);
    let better = fma(residual, 0.5 * inverseSqrt(square), root);
    return select(root, better, corrects_f32(residual)) * select(1.0, 0x1p-32f, small);
}

// Whether a correction is finite and not zero. Any other would spoil an infinity or a zero's sign.
fn corrects_f32(correction: f32) -> bool {
    return (bitcast<u32>(correction) << 1u) - 1u < 0xfeffffffu;
}

// Long division of the significands, 8 bits at a turn. WGSL's `%` rounds the quotient.
fn rem_f32(a: f32, b: f32) -> f32 {
    let dividend = bitcast<u32>(a) & 0x7fffffffu;
    let divisor = bitcast<u32>(b) & 0x7fffffffu;
    if !is_finite_f32(a) || is_nan_f32(b) || divisor == 0u {
        return nan_f32();
    }
    if dividend < divisor {
        return a;
    }
    let high = max(dividend >> 23u, 1u);
    let low = max(divisor >> 23u, 1u);
    let modulus = divisor - ((low - 1u) << 23u);
    var rest = dividend - ((high - 1u) << 23u);
    var gap = high - low;
    loop {
        let step = min(gap, 8u);
        rest = (rest << step) % modulus;
        gap -= step;
        if gap == 0u {
            break;
        }
    }
    return copysign_f32(opaque_f32(f32(rest) * 0x1p-23f) * bitcast<f32>(low << 23u), a);
}

// Long division of the significands, 11 bits at a turn. WGSL's `%` rounds the quotient.
fn rem_f64(a: f64, b: f64) -> f64 {
    let dividend = bitcast<u64>(a) & 0x7ffffffffffffffflu;
    let divisor = bitcast<u64>(b) & 0x7ffffffffffffffflu;
    if !is_finite_f64(a) || is_nan_f64(b) || divisor == 0lu {
        return nan_f64();
    }
    if dividend < divisor {
        return a;
    }
    let high = max(dividend >> 52u, 1lu);
    let low = max(divisor >> 52u, 1lu);
    let modulus = divisor - ((low - 1lu) << 52u);
    var rest = dividend - ((high - 1lu) << 52u);
    var gap = u32(high - low);
    loop {
        let step = min(gap, 11u);
        rest = (rest << step) % modulus;
        gap -= step;
        if gap == 0u {
            break;
        }
    }
    return copysign_f64(opaque_f64(f64(rest) * 2.220446049250313e-16lf) * bitcast<f64>(low << 52u), a);
}

// The conversions work on bits: WGSL's own leave rounding, overflow and subnormals to the driver.
fn from_half_f32(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    return bitcast<f32>(select(normal, subnormal, magnitude < 0x400u) | ((bits & 0x8000u) << 16u));
}

fn to_half_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let magnitude = bits & 0x7fffffffu;
    let normal = (magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u;
    let subnormal = u32(round(bitcast<f32>(min(magnitude, 0x38800000u)) * 0x1p24f));
    let finite = select(min(normal, 0x7c00u), subnormal, magnitude < 0x38800000u);
    let nan = 0x7e00u | ((magnitude >> 13u) & 0x3ffu);
    return select(finite, nan, magnitude > 0x7f800000u) | ((bits >> 16u) & 0x8000u);
}

fn to_brain_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let rounded = (bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u;
    return select(rounded, (bits >> 16u) | 0x40u, is_nan_f32(x));
}
