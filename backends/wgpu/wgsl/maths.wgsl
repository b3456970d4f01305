// The elementary functions on f32. WGSL's own may be wrong in the fourth digit, and are undefined
// at the edges of their domains. The polynomials are those of the Cephes library, but for the
// Taylor series of `pow` and the minimax fits of `erf` and `erfc`.

// exp(r) - 1 - r, for |r| <= ln(2) / 2.
fn exp_tail_f32(r: f32) -> f32 {
    let high = fma(fma(1.9875691500e-4, r, 1.3981999507e-3), r, 8.3334519073e-3);
    let p = fma(fma(fma(high, r, 4.1665795894e-2), r, 1.6666665459e-1), r, 5.0000001201e-1);
    return p * (r * r);
}

// x * 2^n. The power goes on in two halves, each of which is finite.
fn scale_f32(x: f32, n: i32) -> f32 {
    let half = n >> 1u;
    let scaled = opaque_f32(x * bitcast<f32>((half + 127) << 23u));
    return scaled * bitcast<f32>((n - half + 127) << 23u);
}

// exp(r) * 2^n, for |r| <= ln(2) / 2.
fn scaled_exp_f32(r: f32, n: i32) -> f32 {
    return scale_f32(exp_tail_f32(r) + r + 1.0, n);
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

fn exp_m1_f32(x: f32) -> f32 {
    let bounded = clamp(x, -20.0, 89.0);
    let n = round(bounded * 1.44269504089);
    let r = fma(n, 2.12194440e-4, fma(n, -0.693359375, bounded));
    let half_power = bitcast<f32>((i32(n) + 126) << 23u);
    let half = fma(half_power, exp_tail_f32(r) + r, opaque_f32(half_power - 0.5));
    return select(2.0 * half, x, abs(x) < 0x1p-25f || is_nan_f32(x));
}

// A positive x as m * 2^e, with m from sqrt(1/2) to sqrt(2): e and m.
fn near_one_f32(x: f32) -> vec2<f32> {
    let raw = bitcast<i32>(x);
    let subnormal = raw < 0x800000;
    let bits = select(raw, bitcast<i32>(f32(raw)), subnormal);
    let e = (bits - 0x3f3504f3) >> 23u;
    return vec2(f32(e - select(0, 149, subnormal)), bitcast<f32>(bits - (e << 23u)));
}

// Of those: e, m - 1, and ln(m) - (m - 1).
fn log_parts_f32(x: f32) -> vec3<f32> {
    let parts = near_one_f32(x);
    let f = parts.y - 1.0;
    var p = fma(fma(7.0376836292e-2, f, -1.1514610310e-1), f, 1.1676998740e-1);
    p = fma(fma(fma(p, f, -1.2420140846e-1), f, 1.4249322787e-1), f, -1.6668057665e-1);
    p = fma(fma(fma(p, f, 2.0000714765e-1), f, -2.4999993993e-1), f, 3.3333331174e-1);
    return vec3(parts.x, f, fma(p, f, -0.5) * (f * f));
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

// The logarithm of the rounded sum, and the first-order term of what the rounding lost.
fn ln_1p_f32(x: f32) -> f32 {
    let sum = opaque_f32(1.0 + x);
    let lost = (x - opaque_f32(sum - 1.0)) / sum;
    return select(ln_f32(sum) + select(0.0, lost, corrects_f32(lost)), x, abs(x) < 0x1p-25f);
}

// A double-word number is a rounded value and what the rounding lost. This is Dekker's sum, in
// which `a` is zero or has no lower an exponent than `b`.
fn exact_sum_f32(a: f32, b: f32) -> vec2<f32> {
    let sum = opaque_f32(a + b);
    return vec2(sum, opaque_f32(opaque_f32(a - sum) + b));
}

// Dekker's product, from halves of 12 bits, since `fma` may round twice.
fn exact_product_f32(a: f32, b: f32) -> vec2<f32> {
    let high = bitcast<vec2<f32>>(bitcast<vec2<u32>>(vec2(a, b)) & vec2(0xfffff000u));
    let low = vec2(opaque_f32(a - high.x), opaque_f32(b - high.y));
    let product = opaque_f32(a * b);
    let first = opaque_f32(fma(high.x, high.y, -product));
    return vec2(product, fma(low.x, low.y, fma(low.x, high.y, fma(high.x, low.y, first))));
}

// log2(x) as a double-word number, from ln(m) = 2 atanh(s), where s = (m - 1) / (m + 1).
fn double_log2_f32(x: f32) -> vec2<f32> {
    let parts = near_one_f32(x);
    let above = opaque_f32(parts.y - 1.0);
    let below = exact_sum_f32(1.0, parts.y);
    let s = opaque_f32(above / below.x);
    let back = exact_product_f32(s, below.x);
    let s_low = fma(-s, below.y, opaque_f32(above - back.x) - back.y) / below.x;
    let z = s * s;
    let series = fma(fma(fma(fma(1.0 / 11.0, z, 1.0 / 9.0), z, 1.0 / 7.0), z, 0.2), z, 1.0 / 3.0);
    let half_ln = exact_sum_f32(s, fma(s * z, series, fma(s_low, z, s_low)));
    let fraction = exact_product_f32(half_ln.x, 2.885390043258667);
    let low = fma(half_ln.y, 2.885390043258667, fma(half_ln.x, 3.851926e-8, fraction.y));
    let sum = exact_sum_f32(parts.x, fraction.x);
    return exact_sum_f32(sum.x, sum.y + low);
}

// 2 to a double-word power, with an error of under half a unit before the last rounding.
fn double_exp2_f32(t: vec2<f32>) -> f32 {
    let bounded = clamp(t.x, -160.0, 140.0);
    let n = round(bounded);
    let fraction = exact_sum_f32(opaque_f32(bounded - n), select(0.0, t.y, bounded == t.x));
    let r = exact_product_f32(fraction.x, 0.6931471824645996);
    let low = fma(fraction.y, 0.6931471824645996, fma(fraction.x, -1.9046543e-9, r.y));
    let high = fma(fma(fma(1.0 / 40320.0, r.x, 1.0 / 5040.0), r.x, 1.0 / 720.0), r.x, 1.0 / 120.0);
    let series = fma(fma(fma(high, r.x, 1.0 / 24.0), r.x, 1.0 / 6.0), r.x, 0.5);
    let head = exact_sum_f32(1.0, r.x);
    let tail = opaque_f32(fma(series, r.x * r.x, fma(low, head.x, head.y)));
    return scale_f32(head.x + tail, i32(n));
}

// The double-word steps make an exact power exact.
fn pow_f32(x: f32, y: f32) -> f32 {
    let base = bitcast<f32>(bitcast<u32>(x) & 0x7fffffffu);
    let whole = trunc(y) == y;
    let odd = whole && trunc(0.5 * y) != 0.5 * y;
    let logarithm = double_log2_f32(base);
    let t = exact_product_f32(y, log_edges_f32(base, logarithm.x));
    let power = select(double_exp2_f32(vec2(t.x, fma(y, logarithm.y, t.y))), 1.0, base == 1.0);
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

// Below 1, a polynomial in x^2. From there, log2(erfc(|x|)) is one in |x| - 1.
fn erf_f32(x: f32) -> f32 {
    let z = x * x;
    var p = fma(fma(fma(7.806903e-5, z, -7.997853e-4), z, 5.187162e-3), z, -2.6853347e-2);
    p = fma(fma(fma(p, z, 1.1283579e-1), z, -3.7612626e-1), z, 1.2837917e-1);
    let a = min(abs(x), 4.0) - 1.0;
    var q = fma(fma(-1.6708013e-3, a, 1.3057148e-2), a, -5.9225854e-2);
    q = fma(fma(fma(q, a, -1.216503), a, -3.807215), a, -2.6684167);
    return select(copysign_f32(1.0 - exp2(q), x), fma(p, x, x), z < 1.0 || is_nan_f32(x));
}

// erfc(a) * exp(a^2), for a from 0 to 10.1. After Shepherd and Laframboise, its product with a
// linear factor is a polynomial in (a - 2) / (a + 2).
fn scaled_erfc_f32(a: f32) -> f32 {
    let inverse = 1.0 / (a + 2.0);
    let u = (a - 2.0) * inverse;
    var p = fma(fma(-4.640375e-4, u, -7.5687486e-4), u, 2.9823643e-3);
    p = fma(fma(fma(p, u, 6.4396076e-3), u, -2.148521e-2), u, -3.6435924e-2);
    return fma(fma(fma(p, u, 2.7946997e-1), u, -6.871609e-1), u, 1.0215827) * inverse;
}

fn erfc_f32(x: f32) -> f32 {
    let a = min(abs(x), 10.1);
    let square = exact_product_f32(a, a);
    let scaled = scaled_erfc_f32(a);
    let tail = fma(-scaled, square.y, scaled) * exp_f32(-square.x);
    return select(select(tail, 2.0 - tail, x < 0.0), x, is_nan_f32(x));
}

fn fast_erfc_f32(x: f32) -> f32 {
    let tail = scaled_erfc_f32(min(abs(x), 10.1)) * exp2(x * x * -1.44269504089);
    return select(tail, 2.0 - tail, x < 0.0);
}
