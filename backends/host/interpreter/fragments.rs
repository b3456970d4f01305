//! Matrix fragments, for a host device that poses as a GPU.
//!
//! A fragment is kept whole, as `f64`, which holds every element type exactly. The checker counts
//! its accesses as those of the sub-group's first work-item.

use std::ops::Range;

use half::{bf16, f16};

use super::area::Place;
use super::checker::Touch;
use super::code::{Code, Compiler};
use super::registers::{Lane, Register};
use super::word::{Word, by_size};
use super::{Machine, Outcome, fault};
use crate::ir::{Fragment, FragmentType, MatrixOp, Role, Site};
use crate::{MatrixInput, MatrixShape, ScalarType};

pub enum FragmentStep {
    Zero(Fragment),
    Negate { to: Fragment, from: Fragment },
    MultiplyAdd([Fragment; 3], Site),
    Transfer(Transfer),
    Entry { of: Fragment, number: usize, results: [Register; 3] },
    SetEntry { of: Fragment, number: usize, value: Register },
}

/// A load or a store.
pub struct Transfer {
    fragment: Fragment,
    start: Place,
    strides: [usize; 2],
    touch: Touch,
}

impl FragmentStep {
    pub fn new(compiler: &mut Compiler<'_>, op: MatrixOp) -> Self {
        match op {
            MatrixOp::Zero(fragment) => Self::Zero(fragment),
            MatrixOp::Negate { to, from } => Self::Negate { to, from },
            MatrixOp::MultiplyAdd { accumulator, left, right, site } => {
                Self::MultiplyAdd([accumulator, left, right], site)
            }
            MatrixOp::Load(fragment, image) | MatrixOp::Store(fragment, image) => {
                Self::Transfer(Transfer {
                    fragment,
                    start: compiler.place(image.start),
                    strides: image.strides.map(|stride| stride as usize),
                    touch: if let MatrixOp::Load(..) = op { Touch::Read } else { Touch::Write },
                })
            }
            MatrixOp::Entry { results, of, number, .. } => {
                let results = results.map(|result| compiler.value(result));
                Self::Entry { of, number: number as usize, results }
            }
            MatrixOp::SetEntry { of, number, value } => {
                Self::SetEntry { of, number: number as usize, value: compiler.value(value) }
            }
        }
    }
}

/// Room for one fragment of each sub-group.
pub fn storage(code: &Code, ty: &FragmentType) -> Vec<f64> {
    vec![0.0; elements(ty, code.group_size / code.sub_group_size).start]
}

fn elements(ty: &FragmentType, sub_group: usize) -> Range<usize> {
    let [rows, cols] = ty.extent();
    sub_group * rows * cols..(sub_group + 1) * rows * cols
}

fn decode(ty: &FragmentType, bits: u64) -> f64 {
    const TF32_BITS: u32 = !0x1fff;
    match ty.scalar() {
        ScalarType::F16 => f16::from_bits(bits as u16).into(),
        ScalarType::BF16 => bf16::from_bits(bits as u16).into(),
        ScalarType::I8 => (bits as i8).into(),
        ScalarType::I32 => (bits as i32).into(),
        ScalarType::F32 if ty.shape.input == MatrixInput::Tf32 && ty.role != Role::Accumulator => {
            f32::from_bits(bits as u32 & TF32_BITS).into()
        }
        ScalarType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn encode(accumulator: ScalarType, element: f64) -> u64 {
    match accumulator {
        ScalarType::F32 => (element as f32).to_bits().into(),
        ScalarType::I32 => (element as i32).cast_unsigned().into(),
        _ => element.to_bits(),
    }
}

fn round(accumulator: ScalarType, sum: f64) -> f64 {
    match accumulator {
        ScalarType::F32 => (sum as f32).into(),
        ScalarType::I32 => (sum as i64 as i32).into(),
        _ => sum,
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn fragment(&mut self, step: &FragmentStep) -> Outcome {
        let (code, size) = (self.code, self.code.sub_group_size);
        let part = |of: Fragment, sub_group| elements(&code.fragments[of.index()], sub_group);
        let leaders = self.active.lanes().filter(|lane| lane % size == 0);
        match *step {
            FragmentStep::Zero(to) => {
                leaders
                    .for_each(|lane| self.fragments[to.index()][part(to, lane / size)].fill(0.0));
            }
            FragmentStep::Negate { to, from } => {
                for at in leaders.flat_map(|lane| part(to, lane / size)) {
                    self.fragments[to.index()][at] = -self.fragments[from.index()][at];
                }
            }
            FragmentStep::MultiplyAdd([to, left, right], site) => {
                drop(leaders);
                let MatrixShape { n, k, accumulator, .. } = code.fragments[to.index()].shape;
                let mut sums = std::mem::take(&mut self.fragments[to.index()]);
                for sub_group in self.sub_groups(site)? {
                    let left = &self.fragments[left.index()][part(left, sub_group)];
                    let right = &self.fragments[right.index()][part(right, sub_group)];
                    for (sums, left) in sums[part(to, sub_group)].chunks_mut(n).zip(left.chunks(k))
                    {
                        for (a, right) in left.iter().zip(right.chunks(n)) {
                            sums.iter_mut().zip(right).for_each(|(sum, b)| *sum += a * b);
                        }
                        sums.iter_mut().for_each(|sum| *sum = round(accumulator, *sum));
                    }
                }
                self.fragments[to.index()] = sums;
            }
            FragmentStep::Transfer(ref transfer) => {
                drop(leaders);
                for sub_group in self.sub_groups(transfer.start.site)? {
                    self.check_image(transfer, sub_group)?;
                    by_size!(transfer.start, self.transfer(transfer, sub_group))?;
                }
            }
            FragmentStep::Entry { of, number, results: [value, row, col] } => {
                drop(leaders);
                let MatrixShape { n, accumulator, .. } = code.fragments[of.index()].shape;
                for lane in self.active.clone().lanes() {
                    let at = number * size + lane % size;
                    let entry = self.fragments[of.index()][part(of, lane / size)][at];
                    if value.wide {
                        self.registers.lanes_mut(value)[lane] = encode(accumulator, entry);
                    } else {
                        self.registers.lanes_mut(value)[lane] = encode(accumulator, entry) as u32;
                    }
                    self.registers.lanes_mut(row)[lane] = (at / n) as u32;
                    self.registers.lanes_mut(col)[lane] = (at % n) as u32;
                }
            }
            FragmentStep::SetEntry { of, number, value } => {
                for lane in self.active.lanes() {
                    let entries = &mut self.fragments[of.index()][part(of, lane / size)];
                    entries[number * size + lane % size] =
                        decode(&code.fragments[of.index()], self.registers.get(value, lane));
                }
            }
        }
        Ok(())
    }

    /// Under the checker, faults on an image that a matrix unit could not use.
    fn check_image(&self, transfer: &Transfer, sub_group: usize) -> Outcome {
        let Transfer { fragment, ref start, strides, .. } = *transfer;
        if self.checker.is_none() {
            return Ok(());
        }
        let size = self.code.sub_group_size;
        let index = |lane| self.registers.get(start.index, sub_group * size + lane);
        if (1..size).any(|lane| index(lane) != index(0)) {
            return fault(start.site, "a fragment's start differs within its sub-group".into());
        }
        let input = self.code.fragments[fragment.index()].shape.input;
        if matches!(input, MatrixInput::Tf32 | MatrixInput::Exact(ScalarType::F64)) {
            return Ok(());
        }
        let count = 16 / start.ty.size_bytes();
        match strides {
            [1, other] | [other, 1] if other % count == 0 => {
                self.require_aligned(start, index(0), count)
            }
            _ => fault(
                start.site,
                format!(
                    "misaligned fragment: strides {strides:?} are not 1 and a multiple of {count}"
                ),
            ),
        }
    }

    fn transfer<W: Word>(&mut self, transfer: &Transfer, sub_group: usize) -> Outcome {
        let Transfer { fragment, ref start, strides, touch } = *transfer;
        let ty = &self.code.fragments[fragment.index()];
        let (lane, [_, cols]) = (sub_group * self.code.sub_group_size, ty.extent());
        let first = self.registers.get(start.index, lane);
        for (at, element) in elements(ty, sub_group).enumerate() {
            let index =
                first.saturating_add((at / cols * strides[0] + at % cols * strides[1]) as u64);
            let offset = self.admit(start, lane, (index, 1), touch)?;
            let at = self.areas[start.area].start.cast::<W>().wrapping_add(offset);
            let element = &mut self.fragments[fragment.index()][element];
            // SAFETY: `admit` checked the place.
            unsafe {
                match touch {
                    Touch::Read => *element = decode(ty, W::load(at).into()),
                    _ => W::store(at, Lane::wrap(encode(ty.scalar(), *element))),
                }
            }
        }
        Ok(())
    }
}
