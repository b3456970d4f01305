//! Loads and stores: between values and the units of a view, and between units and cells.

use super::view::View;
use super::{Printer, bitcast, held_as, join, name};
use crate::ScalarType;
use crate::ir::{Address, Memory, Value};

const COMPONENTS: [char; 4] = ['x', 'y', 'z', 'w'];

/// The units of a view that one access covers.
pub struct Place {
    array: String,
    pub view: View,
    /// The first unit, which is a multiple of `units`.
    first: String,
    units: usize,
    /// The position in bits of an access that is narrower than a unit.
    pub shift: Option<String>,
}

impl Place {
    /// A reference to one unit.
    pub fn unit(&self, offset: usize) -> String {
        let Self { array, view: View { lanes, .. }, .. } = self;
        let unit = plus(&self.first, offset);
        match lanes {
            1 => format!("{array}[{unit}]"),
            _ => format!("{array}[{unit} / {lanes}u][{unit} % {lanes}u]"),
        }
    }

    /// A reference to one cell.
    pub fn cell(&self, offset: usize) -> String {
        let first = format!("{} / {}u", self.first, self.view.lanes);
        format!("{}[{}]", self.array, plus(&first, offset))
    }

    /// The references that make up the access, and the number of units in each.
    fn parts(&self) -> (Vec<String>, usize) {
        match self.view.lanes {
            lanes @ 2.. if self.units >= lanes => {
                ((0..self.units / lanes).map(|cell| self.cell(cell)).collect(), lanes)
            }
            _ => ((0..self.units).map(|unit| self.unit(unit)).collect(), 1),
        }
    }
}

fn plus(base: &str, offset: usize) -> String {
    if offset == 0 { base.into() } else { format!("({base} + {offset}u)") }
}

fn vector(unit: ScalarType, parts: &[String]) -> String {
    match parts {
        [only] => only.clone(),
        _ => format!("vec{}<{unit}>({})", parts.len(), parts.join(", ")),
    }
}

impl Printer<'_> {
    /// No allocation has more bytes than a `u32` counts.
    fn index(&self, at: Address) -> String {
        match self.kernel.type_of(at.index) {
            ScalarType::U32 => name(at.index),
            _ => format!("u32({})", name(at.index)),
        }
    }

    pub(super) fn place(&self, at: Address, count: usize) -> Place {
        let index = self.index(at);
        let Some((array, view)) = self.views.find(at, count) else {
            let (Memory::Private(array) | Memory::Shared(array) | Memory::Buffer(array)) =
                at.memory;
            let view = View { unit: held_as(at.ty), lanes: 1, atomic: false };
            return Place {
                array: format!("p{array}"),
                view,
                first: index,
                units: count,
                shift: None,
            };
        };
        let (size, unit) = (at.ty.size_bytes(), view.unit.size_bytes());
        let first = match size.cmp(&unit) {
            std::cmp::Ordering::Less => format!("({index} / {}u)", unit / size),
            std::cmp::Ordering::Equal => index.clone(),
            std::cmp::Ordering::Greater => format!("({index} * {}u)", size / unit),
        };
        let shift =
            (count * size < unit).then(|| format!("({index} % {}u * {}u)", unit / size, 8 * size));
        Place { array, view, first, units: (count * size).div_ceil(unit), shift }
    }

    fn guarded(&mut self, guard: Option<Value>, inside: impl FnOnce(&mut Self)) {
        match guard {
            Some(guard) => self.nested(&format!("if {}", name(guard)), inside),
            None => inside(self),
        }
    }

    pub(super) fn load(&mut self, results: &[Value], from: Address, guard: Option<Value>) {
        let place = self.place(from, results.len());
        let units = self.load_units(&place, guard);
        let (ty, unit) = (from.ty, place.view.unit);
        if matches!(from.memory, Memory::Private(_)) {
            return results
                .iter()
                .zip(&units)
                .for_each(|(&result, unit)| self.define(result, unit));
        }
        match (ty.size_bytes(), unit.size_bytes()) {
            (8, 4) => {
                for (&result, words) in results.iter().zip(units.chunks(2)) {
                    self.define(result, &join(ty, &words[0], &words[1]));
                }
            }
            (4.., _) => {
                for (&result, loaded) in results.iter().zip(&units) {
                    self.define(result, &bitcast(unit, ty, loaded));
                }
            }
            (_, 2) => {
                for (&result, loaded) in results.iter().zip(&units) {
                    let word = match unit {
                        ScalarType::F16 => format!("bitcast<u32>(vec2({loaded}, 0h))"),
                        _ => format!("u32({loaded})"),
                    };
                    self.define(result, &word);
                }
            }
            (size, _) => {
                for (results, word) in results.chunks(4 / size).zip(units) {
                    let word = match &place.shift {
                        Some(shift) => format!("({word} >> {shift})"),
                        None => word,
                    };
                    self.unpack(results, ty, word);
                }
            }
        }
    }

    fn load_units(&mut self, place: &Place, guard: Option<Value>) -> Vec<String> {
        let (mut parts, lanes) = place.parts();
        if place.view.atomic {
            parts.iter_mut().for_each(|part| *part = format!("atomicLoad(&{part})"));
        }
        let held: Vec<String> = if guard.is_some() {
            let zero = format!("{}()", View { lanes, atomic: false, ..place.view }.cell());
            let held: Vec<_> = parts.iter().map(|_| self.temporary("var", &zero)).collect();
            self.guarded(guard, |this| {
                for (held, part) in held.iter().zip(&parts) {
                    this.line(format_args!("{held} = {part};"));
                }
            });
            held
        } else {
            parts.iter().map(|part| self.temporary("let", part)).collect()
        };
        if lanes == 1 {
            return held;
        }
        let components = |cell| COMPONENTS[..lanes].iter().map(move |c| format!("{cell}.{c}"));
        held.iter().flat_map(components).collect()
    }

    pub(super) fn unpack(&mut self, results: &[Value], ty: ScalarType, word: String) {
        let mask = (1u32 << ty.bits()) - 1;
        for (position, &result) in results.iter().enumerate() {
            let byte = position * ty.size_bytes();
            let bits = format!("({word} >> {}u) & {mask:#x}u", 8 * byte);
            if ty == ScalarType::Bool {
                self.define(result, &format!("({bits}) != 0u"));
            } else {
                self.define(result, &bits);
                self.origins.insert(result, (word.clone(), byte));
            }
        }
    }

    /// Narrow values side by side in a word. A word that is only passing through is kept whole.
    pub(super) fn pack(&self, values: &[Value], ty: ScalarType) -> String {
        let bytes = (0..).step_by(ty.size_bytes());
        if values.len() * ty.size_bytes() == 4
            && let Some((word, _)) = self.origins.get(&values[0])
            && values.iter().zip(bytes.clone()).all(|(value, byte)| {
                self.origins.get(value).is_some_and(|origin| origin.0 == *word && origin.1 == byte)
            })
        {
            return word.clone();
        }
        let field =
            |(&value, byte): (&Value, usize)| format!("(u32({}) << {}u)", name(value), 8 * byte);
        format!("({})", values.iter().zip(bytes).map(field).collect::<Vec<_>>().join(" | "))
    }

    pub(super) fn store(&mut self, values: &[Value], to: Address, guard: Option<Value>) {
        let place = self.place(to, values.len());
        let (ty, unit) = (to.ty, place.view.unit);
        let each = values.iter().map(|&value| name(value));
        let words = |value: String| {
            let bits = bitcast(ty, ScalarType::U64, &value);
            [format!("u32({bits})"), format!("u32({bits} >> 32u)")]
        };
        let halves = |word: String| match unit {
            ScalarType::F16 => [0, 1].map(|half| format!("bitcast<vec2<f16>>({word})[{half}]")),
            _ => [format!("u16({word})"), format!("u16({word} >> 16u)")],
        };
        let units: Vec<String> = match (ty.size_bytes(), unit.size_bytes()) {
            _ if matches!(to.memory, Memory::Private(_)) => each.collect(),
            (8, 4) => each.flat_map(words).collect(),
            (4.., _) => each.map(|value| bitcast(ty, unit, &value)).collect(),
            (_, 2) => values.chunks(2).flat_map(|pair| halves(self.pack(pair, ty))).collect(),
            (size, _) => values.chunks(4 / size).map(|word| self.pack(word, ty)).collect(),
        };
        let (parts, lanes) = place.parts();
        self.guarded(guard, |this| {
            for (part, units) in parts.iter().zip(units.chunks(lanes)) {
                let value = vector(unit, units);
                if let Some(shift) = &place.shift {
                    let mask = (1u32 << (values.len() as u32 * ty.bits())) - 1;
                    this.line(format_args!("atomicAnd(&{part}, ~({mask:#x}u << {shift}));"));
                    this.line(format_args!("atomicOr(&{part}, {value} << {shift});"));
                } else if place.view.atomic {
                    this.line(format_args!("atomicStore(&{part}, {value});"));
                } else {
                    this.line(format_args!("{part} = {value};"));
                }
            }
        });
    }
}
