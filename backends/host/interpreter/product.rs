//! The product of two matrices in memory, by the `gemm` crate on the calling thread.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

/// Narrow operands are widened to `f32` in slabs of this depth. A slab's sums of `i8` products are
/// at most 2^22, so they are exact.
const SLAB_DEPTH: usize = 256;

/// A matrix that lies inside its memory, with strides in elements.
#[derive(Clone, Copy)]
pub struct Checked {
    pub start: *mut u8,
    pub strides: [isize; 2],
}

impl Checked {
    fn over(elements: &mut [f32], strides: [usize; 2]) -> Self {
        Self { start: elements.as_mut_ptr().cast(), strides: strides.map(|step| step as isize) }
    }

    fn at<T>(self, [row, col]: [usize; 2]) -> *mut T {
        let offset = row as isize * self.strides[0] + col as isize * self.strides[1];
        self.start.cast::<T>().wrapping_offset(offset)
    }
}

/// Sets the first matrix to the product of the others, or subtracts that from it. `T` is `R` or `Complex<R>`.
///
/// # Safety
///
/// The matrices must have these extents, and nothing else may write them or read the first.
pub unsafe fn multiply<R: From<i8>, T: From<R> + 'static>(
    [to, left, right]: [Checked; 3],
    [m, n, k]: [usize; 3],
    conjugate: [bool; 2],
    subtracts: bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        gemm::gemm(
            m,
            n,
            k,
            to.start.cast::<T>(),
            to.strides[1],
            to.strides[0],
            subtracts,
            left.start.cast(),
            left.strides[1],
            left.strides[0],
            right.start.cast(),
            right.strides[1],
            right.strides[0],
            R::from(subtracts.into()).into(),
            R::from(if subtracts { -1 } else { 1 }).into(),
            false,
            conjugate[0],
            conjugate[1],
            gemm::Parallelism::None,
        );
    }
}

/// A type that `gemm` cannot take, and that `f32` holds exactly.
pub trait Narrow: Copy {
    type Sum: Copy + Default;

    fn widen(from: &[Self], to: &mut [f32]);

    fn add(sum: Self::Sum, part: f32) -> Self::Sum;
}

macro_rules! narrow_floats {
    ($($ty:ty),*) => {$(
        impl Narrow for $ty {
            type Sum = f32;

            fn widen(from: &[Self], to: &mut [f32]) {
                from.convert_to_f32_slice(to);
            }

            fn add(sum: f32, part: f32) -> f32 {
                sum + part
            }
        }
    )*};
}

narrow_floats!(f16, bf16);

impl Narrow for i8 {
    type Sum = i32;

    fn widen(from: &[Self], to: &mut [f32]) {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into());
    }

    fn add(sum: i32, part: f32) -> i32 {
        sum.wrapping_add(part as i32)
    }
}

/// Widens the block of `extent` at `first` into `to`, along whichever lines are the more compact.
///
/// # Safety
///
/// The block must be inside the matrix, which nothing may write.
unsafe fn widen<T: Narrow>(
    from: Checked,
    first: [usize; 2],
    extent: [usize; 2],
    to: &mut Vec<f32>,
) -> Checked {
    let along = usize::from(from.strides[1] < from.strides[0]);
    let (len, mut place, mut gathered) = (extent[along], first, Vec::new());
    to.resize(extent[0] * extent[1], 0.0);
    for line in to.chunks_exact_mut(len) {
        let (start, step) = (from.at::<T>(place), from.strides[along]);
        // SAFETY: the line is in the block.
        let source = unsafe {
            if step == 1 {
                std::slice::from_raw_parts(start, len)
            } else {
                gathered.clear();
                gathered.extend((0..len as isize).map(|index| *start.offset(index * step)));
                &gathered
            }
        };
        T::widen(source, line);
        place[1 - along] += 1;
    }
    Checked::over(to, [[1, len], [len, 1]][along])
}

/// As [`multiply`], for operands of `T` and a result of its sums.
///
/// # Safety
///
/// As for [`multiply`]. `m` and `n` are not zero.
pub unsafe fn multiply_narrow<T: Narrow>(
    [to, left, right]: [Checked; 3],
    [m, n, k]: [usize; 3],
    _: [bool; 2],
    _: bool,
) {
    let (mut sums, mut part) = (vec![T::Sum::default(); m * n], vec![0.0; m * n]);
    let (mut wide_left, mut wide_right) = (Vec::new(), Vec::new());
    for first in (0..k).step_by(SLAB_DEPTH) {
        let depth = SLAB_DEPTH.min(k - first);
        // SAFETY: the slabs are inside the operands, and the three vectors are this call's own.
        unsafe {
            let left = widen::<T>(left, [0, first], [m, depth], &mut wide_left);
            let right = widen::<T>(right, [first, 0], [depth, n], &mut wide_right);
            let part = Checked::over(&mut part, [n, 1]);
            multiply::<f32, f32>([part, left, right], [m, n, depth], [false; 2], false);
        }
        sums.iter_mut().zip(&part).for_each(|(sum, &part)| *sum = T::add(*sum, part));
    }
    for (row, sums) in sums.chunks_exact(n).enumerate() {
        for (col, &sum) in sums.iter().enumerate() {
            // SAFETY: the place is in the result, which is the caller's alone.
            unsafe { *to.at([row, col]) = sum };
        }
    }
}
