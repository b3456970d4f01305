// exp2(y * log2(x)) in double-word arithmetic, where `a_low` is what the rounding of `a` lost. The
// error is under half a unit before the last rounding, so an exact power is exact.
FUNCTION REAL pow_REAL(REAL x, REAL y) {
  if (x == 0 || !isfinite(x) || !isfinite(y)) return pow(x, y);

  // |x| = m * 2^e, and ln(m) = 2 atanh(s), where s = (m - 1) / (m + 1).
  int e;
  REAL m = frexp(fabs(x), &e);
  if (m < SQRT_HALF) { m += m; e -= 1; }
  const REAL below = m + 1, below_low = m - (below - 1), inverse = 1 / below;
  const REAL s = (m - 1) * inverse;
  const REAL s_low = fma(-s, below_low, fma(-s, below, m - 1)) * inverse;

  // atanh(s) = s + s^3 / 3 + rest.
  const REAL z = s * s, cube = z * s, cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube));
  const REAL cubic = cube * THIRD, cubic_low = (fma((REAL)-3, cubic, cube) + cube_low) * THIRD;
  const REAL rest = fma(cube * z, ATANH_SERIES, cubic_low + fma(s_low, fma(z, z, z), s_low));
  const REAL head = s + cubic, tail = (s - head) + cubic + rest;
  const REAL sum = head + tail, ln = 2 * sum, ln_low = 2 * ((head - sum) + tail);

  // t = y * log2(|x|).
  const REAL part = ln * LOG2_E;
  const REAL part_low = fma(ln_low, LOG2_E, fma(ln, LOG2_E_LOW, fma(ln, LOG2_E, -part)));
  const REAL whole = (REAL)e + part, whole_low = ((REAL)e - whole) + part + part_low;
  const REAL t = y * whole, bounded = fmin(fmax(t, (REAL)-1100), (REAL)1100);
  const REAL t_low = t == bounded ? fma(y, whole_low, fma(y, whole, -t)) : 0;

  // 2^t = exp(r) * 2^n.
  const REAL n = rint(bounded), f = (bounded - n) + t_low, f_low = ((bounded - n) - f) + t_low;
  const REAL r = f * LN_2, r_low = fma(f_low, LN_2, fma(f, LN_2_LOW, fma(f, LN_2, -r)));
  const REAL linear = 1 + r, linear_low = fma(r_low, linear, (1 - linear) + r);
  const REAL power = ldexp(linear + fma(r * r, EXP_SERIES, linear_low), (int)n);

  if (x > 0) return power;
  if (trunc(y) != y) return (REAL)as_float(0x7fc00000u);
  return 2 * trunc(y / 2) == y ? power : -power;
}
