//! Lines of any length at any alignment, in each engine.

use compat::Layout::{ColumnMajor, RowMajor};
use compat::collective::MatmulScalar;
use compat::linalg::{Engine, GemmOptions, gemm_with, gemm_workspace_bytes};
use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close, reference_gemm};
use compat::{Aspect, Result, Triangle};

use crate::common::{Suite, compiles_quickly};
use crate::compiles::compiles;
use crate::engines::{ENGINES, tilings};
use crate::problem::{Input, Output, Problem};

pub fn register(suite: &mut Suite) {
    register_type::<f16, f16>(suite, "f16");
    register_type::<f32, f32>(suite, "f32");
    register_type::<f64, f64>(suite, "f64");
    register_type::<i8, i32>(suite, "i8");
    suite.case("gemm::last_boxes::f16", last_boxes::<f16>).needs(Aspect::WarpGroupMatrix);
    suite.case("gemm::last_boxes::tf32", last_boxes::<f32>).needs(Aspect::WarpGroupMatrix);
    suite.case("gemm::pairs::f16", pairs::<f16>).needs(Aspect::WarpGroupMatrix);
    suite.case("gemm::pairs::tf32", pairs::<f32>).needs(Aspect::WarpGroupMatrix);
    suite.case("gemm::shrinking::f16", shrinking::<f16>).posing().exclusive();
    suite.case("gemm::shrinking::f32", shrinking::<f32>).posing().exclusive();
}

fn register_type<T: Input, O: Output<T>>(suite: &mut Suite, name: &str) {
    for (label, engine) in ENGINES {
        let options = move || GemmOptions::default().engine(engine);
        suite
            .case(format!("gemm::{label}::alignments::{name}"), move |queue: &Queue| {
                alignments::<T, O>(queue, options())
            })
            .needs_type::<T>()
            .posing()
            .only_if(
                move |device| !tilings::<T>(device, &options(), engine).is_empty(),
                "needs this engine for this type",
            );
    }
}

/// Each width of access for each matrix, as it is and repacked. A CPU's driver gets only the first.
fn alignments<T: Input, O: Output<T>>(queue: &Queue, options: GemmOptions) -> Result<()> {
    const UNITS: [[usize; 3]; 5] = [[2, 16, 2], [1, 1, 16], [4, 4, 4], [16, 1, 1], [16, 2, 4]];
    let is_quick = compiles_quickly(queue.device());
    for (number, units) in UNITS.into_iter().enumerate().take(if is_quick { 5 } else { 1 }) {
        let layouts = [number % 2, number / 2 % 2, 0].map(|bit| [RowMajor, ColumnMajor][bit]);
        let problem = Problem::plain([67, 43 + number, 75 - number], layouts).aligned(units);
        Problem { batch: 2, ..problem }
            .check::<T, O>(queue, &options.clone().repack(number == 4))?;
    }
    Ok(())
}

/// Edges on each side of where a vector, a bulk copy's box and a tile end, in each layout.
fn last_boxes<T: Input + Output<T>>(queue: &Queue) -> Result<()> {
    const SIDES: [usize; 14] = [1, 7, 8, 9, 40, 56, 57, 63, 64, 65, 128, 136, 255, 257];
    let options = GemmOptions::default().tf32(true);
    let tilings = tilings::<T>(queue.device(), &options, Engine::WarpGroups);
    for tiling in [tilings[0], tilings[tilings.len() - 1]] {
        // SAFETY: the tiling is one of the library's own.
        let options = unsafe { options.clone().tiling(tiling, Some(1)) }.shared(None);
        for layout in [RowMajor, ColumnMajor] {
            for (m, n) in SIDES.into_iter().zip(SIDES.into_iter().rev()) {
                let problem = Problem::plain([m, n, 72], [layout, layout, RowMajor]);
                Problem { batch: 2, ..problem.aligned([16; 3]) }.check::<T, T>(queue, &options)?;
            }
        }
    }
    Ok(())
}

/// Pairs of work-groups that share either operand: with an odd number of tiles, with more than the device holds at
/// once, and in a batch with a split depth. A triangle gets none, even if it asks.
fn pairs<T: Input + Output<T>>(queue: &Queue) -> Result<()> {
    let options = GemmOptions::default().tf32(true);
    let tilings = tilings::<T>(queue.device(), &options, Engine::WarpGroups);
    for tiling in [tilings[0], tilings[tilings.len() - 1]] {
        for (side, layout) in [(0, RowMajor), (1, ColumnMajor), (0, ColumnMajor), (1, RowMajor)] {
            let plain = |extent| Problem::plain(extent, [layout, layout, RowMajor]).aligned([8; 3]);
            for (problem, splits) in [
                (plain([9, 7, 5]), 1),
                (plain([2317, 2099, 72]), 1),
                (Problem { batch: 3, ..plain([300, 530, 840]) }, 2),
                (Problem { triangle: Some(Triangle::Lower), ..plain([1100, 1100, 136]) }, 1),
            ] {
                // SAFETY: the tiling is one of the library's own.
                let options = unsafe { options.clone().tiling(tiling, Some(splits)) };
                problem.check::<T, T>(queue, &options.shared(Some(side)).repack(false))?;
            }
        }
    }
    Ok(())
}

/// Leading blocks of aligned matrices take no workspace, and all run the kernel of the first.
fn shrinking<T: Input + Output<T> + MatmulScalar<Accumulator = f32>>(queue: &Queue) -> Result<()> {
    const LD: usize = 64;
    let host = HostMatrix::<T>::small_integers(LD, LD, 1);
    let (data, mut result) = (queue.upload(host.as_slice())?, queue.zeros::<T>(LD * LD)?);
    let (whole, options) = (Matrix::new(&data, LD, LD, ColumnMajor)?, GemmOptions::default());
    for n in (LD - 9..=LD).rev() {
        let (a, host) = (whole.block(..n, ..n)?, host.block(0..n, 0..n));
        let mut d = MatrixMut::with_ld(&mut result, n, n, ColumnMajor, LD)?;
        assert_eq!(gemm_workspace_bytes(queue.device(), a, a, d.as_matrix(), &options)?, 0);
        let compiled = compiles(|| gemm_with(queue, 1.0, a, a, 0.0, None, d.reborrow(), &options))?;
        assert!(n == LD || compiled == 0, "a block of {n} compiled {compiled} kernels");
        let expected = reference_gemm(1, &host, &host, 0, &host)?.map(T::narrow);
        assert_close(HostMatrix::read(d.as_matrix())?.as_slice(), expected.as_slice(), 0.0);
    }
    Ok(())
}
