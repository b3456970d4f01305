// The elementary functions on f32. WGSL's own may be wrong in the fourth digit, and are undefined
// at the edges of their domains. The polynomials are those of the Cephes library.

// exp(r) * 2^n, for |r| <= ln(2) / 2. The power goes on in two halves, each of which is finite.
fn scaled_exp_f32(r: f32, n: i32) -> f32 {
    let high = fma(fma(1.9875691500e-4, r, 1.3981999507e-3), r, 8.3334519073e-3);
    let p = fma(fma(fma(high, r, 4.1665795894e-2), r, 1.6666665459e-1), r, 5.0000001201e-1);
    let half = n >> 1u;
    let scaled = (fma(p, r * r, r) + 1.0) * bitcast<f32>((half + 127) << 23u);
    return scaled * bitcast<f32>((n - half + 127) << 23u);
}

// exp(x) * 2^shift.
fn shifted_exp_f32(x: f32, shift: i32) -> f32 {
    let bounded = clamp(x, -110.0, 100.0);
    let n = round(bounded * 1.44269504089);
    let r = fma(n, 2.12194440e-4, fma(n, -0.693359375, bounded));
    return select(scaled_exp_f32(r, i32(n) + shift), x, is_nan_f32(x));
}

fn exp_f32(x: f32) -> f32 {
    return shifted_exp_f32(x, 0);
}

fn exp2_f32(x: f32) -> f32 {
    let bounded = clamp(x, -160.0, 140.0);
    let n = round(bounded);
    return select(scaled_exp_f32((bounded - n) * 0.69314718056, i32(n)), x, is_nan_f32(x));
}

// For a positive x = m * 2^e with m near 1: e, m - 1, and ln(m) - (m - 1).
fn log_parts_f32(x: f32) -> vec3<f32> {
    let raw = bitcast<i32>(x);
    let subnormal = raw < 0x800000;
    let bits = select(raw, bitcast<i32>(f32(raw)), subnormal);
    let e = (bits - 0x3f3504f3) >> 23u;
    let f = bitcast<f32>(bits - (e << 23u)) - 1.0;
    var p = fma(fma(7.0376836292e-2, f, -1.1514610310e-1), f, 1.1676998740e-1);
    p = fma(fma(fma(p, f, -1.2420140846e-1), f, 1.4249322787e-1), f, -1.6668057665e-1);
    p = fma(fma(fma(p, f, 2.0000714765e-1), f, -2.4999993993e-1), f, 3.3333331174e-1);
    return vec3(f32(e - select(0, 149, subnormal)), f, fma(p, f, -0.5) * (f * f));
}

fn log_edges_f32(x: f32, logarithm: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let beyond = select(nan_f32(), x, bits == 0x7f800000u);
    let nonzero = select(logarithm, beyond, bits >= 0x7f800000u);
    return select(nonzero, bitcast<f32>(0xff800000u), (bits << 1u) == 0u);
}

fn ln_f32(x: f32) -> f32 {
    let parts = log_parts_f32(x);
    let small = fma(parts.x, -2.12194440e-4, parts.z) + parts.y;
    return log_edges_f32(x, fma(parts.x, 0.693359375, small));
}

fn log2_f32(x: f32) -> f32 {
    let parts = log_parts_f32(x);
    let small = fma(parts.y, 0.44269504089, parts.z * 1.44269504089) + parts.y;
    return log_edges_f32(x, small + parts.x);
}

fn pow_f32(x: f32, y: f32) -> f32 {
    let base = bitcast<f32>(bitcast<u32>(x) & 0x7fffffffu);
    let whole = trunc(y) == y;
    let odd = whole && trunc(0.5 * y) != 0.5 * y;
    let power = select(exp2_f32(y * log2_f32(base)), 1.0, base == 1.0);
    let with_sign = select(power, copysign_f32(power, x), odd);
    let invalid = is_nan_f32(x) || is_nan_f32(y) || (x < 0.0 && is_finite_f32(x) && !whole);
    let one = (bitcast<u32>(y) << 1u) == 0u || bitcast<u32>(x) == 0x3f800000u;
    return select(select(with_sign, nan_f32(), invalid), 1.0, one);
}

fn high_product_u32(a: u32, b: u32) -> u32 {
    let low = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let middle = (a & 0xffffu) * (b >> 16u) + (low & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (low >> 16u) + (middle >> 16u);
}

// |x| as a remainder and a number of quarter turns. After Payne and Hanek, it multiplies the
// mantissa by just those 96 bits of 2 / pi that reach the product's last two whole bits or follow.
fn quarter_turns_f32(x: f32) -> vec2<f32> {
    let bits = bitcast<u32>(x) & 0x7fffffffu;
    if bits < 0x3f490fdbu {
        return vec2(abs(x), 0.0);
    }
    let position = (bits >> 23u) - 120u;
    var words = vec4(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u);
    words = select(words, vec4(words.yzw, 0xf534ddc0u), position >= 32u);
    words = select(words, vec4(words.yzw, 0xdb629599u), position >= 64u);
    words = select(words, vec4(words.yzw, 0x3c439041u), position >= 96u);
    words = select(words, vec4(words.yzw, 0xfe5163abu), position >= 128u);
    let shift = vec3(position % 32u);
    let window = (words.xyz << shift) | ((words.yzw >> vec3(1u)) >> (31u - shift));
    let mantissa = (bits & 0x7fffffu) | 0x800000u;
    let low = mantissa * window.y + high_product_u32(mantissa, window.z);
    let carries = u32(low < mantissa * window.y) + (low >> 31u);
    let high = mantissa * window.x + high_product_u32(mantissa, window.y) + carries;
    let turns = (high + 0x20000000u) >> 30u;
    let rest = fma(f32(bitcast<i32>(low)), 0x1p-32f, f32(bitcast<i32>(high - (turns << 30u))));
    return vec2(rest * (1.57079632679 * 0x1p-30), f32(turns));
}

fn sin_cos_f32(x: f32) -> vec2<f32> {
    let reduced = quarter_turns_f32(x);
    let r = reduced.x;
    let z = r * r;
    let s = fma(fma(fma(-1.9515295891e-4, z, 8.3321608736e-3), z, -1.6666654611e-1) * z, r, r);
    let p = fma(fma(2.443315711809948e-5, z, -1.388731625493765e-3), z, 4.166664568298827e-2);
    let c = fma(fma(p, z, -0.5), z, 1.0);
    let turns = u32(reduced.y);
    let swapped = bitcast<vec2<u32>>(select(vec2(s, c), vec2(c, s), (turns & 1u) == 1u));
    let signs = vec2((turns << 30u) ^ bitcast<u32>(x), (turns + 1u) << 30u) & vec2(0x80000000u);
    return select(vec2(nan_f32()), bitcast<vec2<f32>>(swapped ^ signs), is_finite_f32(x));
}

fn sin_f32(x: f32) -> f32 {
    return sin_cos_f32(x).x;
}

fn cos_f32(x: f32) -> f32 {
    return sin_cos_f32(x).y;
}

fn tan_f32(x: f32) -> f32 {
    let both = sin_cos_f32(x);
    return both.x / both.y;
}

// asin(a) for a in [0, 1/2]; above that, half of acos(a).
fn folded_asin_f32(a: f32) -> f32 {
    let z = select(a * a, 0.5 * (1.0 - a), a > 0.5);
    let r = select(a, sqrt(z), a > 0.5);
    let high = fma(fma(4.2163199048e-2, z, 2.4181311049e-2), z, 4.5470025998e-2);
    return fma(fma(fma(high, z, 7.4953002686e-2), z, 1.6666752422e-1) * z, r, r);
}

fn asin_f32(x: f32) -> f32 {
    let folded = folded_asin_f32(abs(x));
    let angle = copysign_f32(select(folded, fma(-2.0, folded, 1.57079632679), abs(x) > 0.5), x);
    return select(angle, nan_f32(), (bitcast<u32>(x) << 1u) > 0x7f000000u);
}

fn acos_f32(x: f32) -> f32 {
    let folded = folded_asin_f32(abs(x));
    let outer = select(2.0 * folded, fma(-2.0, folded, 3.14159265359), x < 0.0);
    let angle = select(1.57079632679 - copysign_f32(folded, x), outer, abs(x) > 0.5);
    return select(angle, nan_f32(), (bitcast<u32>(x) << 1u) > 0x7f000000u);
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    let large = max(abs(x), abs(y));
    let small = min(abs(x), abs(y));
    let ratio = select(divide_f32(small, large), select(1.0, 0.0, large == 0.0), large == small);
    let folds = ratio > 0.41421356237;
    let r = select(ratio, (ratio - 1.0) / (ratio + 1.0), folds);
    let z = r * r;
    let p = fma(fma(8.05374449538e-2, z, -1.38776856032e-1), z, 1.99777106478e-1);
    var angle = fma(fma(p, z, -3.33329491539e-1) * z, r, r) + select(0.0, 0.78539816340, folds);
    angle = select(angle, 1.57079632679 - angle, abs(y) > abs(x));
    angle = select(angle, 3.14159265359 - angle, bitcast<i32>(x) < 0);
    return select(copysign_f32(angle, y), nan_f32(), is_nan_f32(x) || is_nan_f32(y));
}

fn atan_f32(x: f32) -> f32 {
    return atan2_f32(x, 1.0);
}

fn sinh_f32(x: f32) -> f32 {
    let z = x * x;
    let near = fma(fma(fma(2.03721912945e-4, z, 8.33028376239e-3), z, 1.66667160211e-1) * z, x, x);
    let half = shifted_exp_f32(abs(x), -1);
    return copysign_f32(select(half - 0.25 / half, near, abs(x) <= 1.0), x);
}

fn cosh_f32(x: f32) -> f32 {
    let half = shifted_exp_f32(abs(x), -1);
    return half + 0.25 / half;
}

fn tanh_f32(x: f32) -> f32 {
    let z = x * x;
    let high = fma(fma(-5.70498872745e-3, z, 2.06390887954e-2), z, -5.37397155531e-2);
    let near = fma(fma(fma(high, z, 1.33314422036e-1), z, -3.33332819422e-1) * z, x, x);
    let far = 1.0 - 2.0 / (exp_f32(2.0 * min(abs(x), 10.0)) + 1.0);
    return select(copysign_f32(select(far, near, abs(x) < 0.625), x), x, is_nan_f32(x));
}
