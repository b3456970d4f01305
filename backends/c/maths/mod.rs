//! The float functions that a kernel does not take from its language's library: the approximate
//! ones of a fast-math kernel, and those that the library may get wrong where the result is exact.

use std::collections::BTreeSet;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::expression::literal;
use super::{Target, type_name};
use crate::ScalarType::{self, F32};
use crate::ir::{Binary, Kernel, Op, Statement, Unary, walk};

/// A vendor's logarithm of a power of two may be a unit short of the integer.
const LOG2: &str = "\
FUNCTION REAL log2_REAL(REAL x) {
  int exponent;
  return 2 * frexp(x, &exponent) == 1 ? (REAL)(exponent - 1) : log2(x);
}
";

/// NVIDIA reaches a subnormal power of two by squaring a root, which is not exact.
const EXP2: &str = "\
FUNCTION f32 exp2_f32(f32 x) {
  return exp2(x < -126 ? x + 24 : x) * (x < -126 ? 1.0f / 16777216 : 1.0f);
}
";

/// Something that stands in for an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Function {
    /// One of OpenCL's `native_` functions.
    Native(&'static str),
    /// A name and the body, in PTX, of a function of `%1` and `%2` that sets `%0`.
    Ptx(&'static str, &'static str),
    Exp2,
    Log2(ScalarType),
    Pow(ScalarType),
}

impl Function {
    pub fn of(kernel: &Kernel, target: Target, op: Op, ty: ScalarType) -> Option<Self> {
        let approximation = match target.sm() {
            _ if !kernel.fast_math || ty != F32 => None,
            Some(sm) => Self::ptx(op, sm),
            None => Self::native(op),
        };
        approximation.or(match op {
            Op::Unary(Unary::Exp2, _) if ty == F32 => Some(Self::Exp2),
            Op::Unary(Unary::Log2, _) => Some(Self::Log2(ty)),
            Op::Binary(Binary::Pow, ..) => Some(Self::Pow(ty)),
            _ => None,
        })
    }

    fn native(op: Op) -> Option<Self> {
        Some(Self::Native(match op {
            Op::Binary(Binary::Div, ..) => "divide",
            Op::Unary(Unary::Sqrt, _) => "sqrt",
            Op::Unary(Unary::Rsqrt, _) => "rsqrt",
            Op::Unary(Unary::Exp, _) => "exp",
            Op::Unary(Unary::Exp2, _) => "exp2",
            Op::Unary(Unary::Ln, _) => "log",
            Op::Unary(Unary::Log2, _) => "log2",
            Op::Unary(Unary::Sin, _) => "sin",
            Op::Unary(Unary::Cos, _) => "cos",
            Op::Unary(Unary::Tan, _) => "tan",
            _ => return None,
        }))
    }

    /// The constants are log2(e) and ln(2).
    fn ptx(op: Op, sm: u32) -> Option<Self> {
        let (name, body) = match op {
            Op::Binary(Binary::Div, ..) => ("divide", "div.approx.ftz.f32 %0, %1, %2;"),
            Op::Unary(Unary::Sqrt, _) => ("sqrt", "sqrt.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Rsqrt, _) => ("rsqrt", "rsqrt.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Exp, _) => {
                ("exp", "mul.rn.f32 %0, %1, 0f3FB8AA3B; ex2.approx.ftz.f32 %0, %0;")
            }
            Op::Unary(Unary::Exp2, _) => ("exp2", "ex2.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Ln, _) => {
                ("log", "lg2.approx.ftz.f32 %0, %1; mul.rn.f32 %0, %0, 0f3F317218;")
            }
            Op::Unary(Unary::Log2, _) => ("log2", "lg2.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Sin, _) => ("sin", "sin.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Cos, _) => ("cos", "cos.approx.ftz.f32 %0, %1;"),
            Op::Unary(Unary::Tan, _) => (
                "tan",
                "{ .reg .f32 cosine; cos.approx.ftz.f32 cosine, %1; sin.approx.ftz.f32 %0, %1; \
                 div.approx.ftz.f32 %0, %0, cosine; }",
            ),
            Op::Unary(Unary::Tanh, _) if sm >= 75 => ("tanh", "tanh.approx.f32 %0, %1;"),
            _ => return None,
        };
        Some(Self::Ptx(name, body))
    }

    pub fn name(self) -> String {
        match self {
            Self::Native(name) => format!("native_{name}"),
            Self::Ptx(name, _) => format!("fast_{name}"),
            Self::Exp2 => "exp2_f32".into(),
            Self::Log2(ty) => format!("log2_{ty}"),
            Self::Pow(ty) => format!("pow_{ty}"),
        }
    }

    fn definition(self) -> String {
        match self {
            Self::Native(_) => String::new(),
            Self::Ptx(_, body) => {
                let (parameters, inputs) = match body.contains("%2") {
                    true => ("f32 a, f32 b", r#""f"(a), "f"(b)"#),
                    false => ("f32 a", r#""f"(a)"#),
                };
                let asm = format!(r#"asm("{body}" : "=f"(x) : {inputs});"#);
                format!("FUNCTION f32 {}({parameters}) {{ f32 x; {asm} return x; }}\n", self.name())
            }
            Self::Exp2 => EXP2.into(),
            Self::Log2(ty) => LOG2.replace("REAL", type_name(ty)),
            Self::Pow(ty) => pow(ty),
        }
    }
}

/// The definitions of those that a kernel calls.
pub(super) fn definitions(kernel: &Kernel, target: Target) -> String {
    let mut used = BTreeSet::new();
    walk(&kernel.body, &mut |statement| {
        if let Statement::Let(result, op) = *statement {
            used.extend(Function::of(kernel, target, op, kernel.type_of(result)));
        }
    });
    used.into_iter().map(Function::definition).collect()
}

/// Fills in the constants and the Taylor series of `pow.c`.
fn pow(ty: ScalarType) -> String {
    /// What `f64` loses of the two constants.
    const LN_2_LOST: f64 = 2.319_046_813_846_299_6e-17;
    const LOG2_E_LOST: f64 = 2.035_527_374_093_103_3e-17;

    let number = |x: f64| match ty {
        F32 => literal(ty, (x as f32).to_bits().into()),
        _ => literal(ty, x.to_bits()),
    };
    let low = |x: f64, lost: f64| number(if ty == F32 { x - f64::from(x as f32) } else { lost });
    let horner = |variable: &str, coefficients: Vec<f64>| {
        let terms = coefficients.into_iter().rev().map(number);
        terms.reduce(|sum, term| format!("fma({sum}, {variable}, {term})")).unwrap_or_default()
    };
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let (atanh_degree, exp_degree) = if ty == F32 { (11, 8) } else { (25, 14) };
    let atanh = (5..=atanh_degree).step_by(2).map(|n| 1.0 / f64::from(n)).collect();
    let exp = (2..=exp_degree).map(|n| 1.0 / factorial(n)).collect();
    let replacements = [
        ("REAL", type_name(ty).into()),
        ("SQRT_HALF", number(FRAC_1_SQRT_2)),
        ("THIRD", number(1.0 / 3.0)),
        ("LOG2_E_LOW", low(LOG2_E, LOG2_E_LOST)),
        ("LOG2_E", number(LOG2_E)),
        ("LN_2_LOW", low(LN_2, LN_2_LOST)),
        ("LN_2", number(LN_2)),
        ("ATANH_SERIES", horner("z", atanh)),
        ("EXP_SERIES", horner("r", exp)),
    ];
    let template = include_str!("pow.c").to_owned();
    replacements.iter().fold(template, |text, (name, value)| text.replace(name, value))
}
