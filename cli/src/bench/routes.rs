//! `compat bench routes`: times every route of random products, to fit GEMM's cost model to. It is hidden.
//!
//! ```console
//! $ compat bench routes f16 20 > f16.txt
//! ```
//!
//! Each line has a product (`m n k batch` and its transposes), a route (engine, tile, part, stages,
//! work-groups to a unit, splits, whether it repacks, and 1 or 2 if pairs share the left or the right operand) and
//! the device's time in microseconds.

use std::time::{Duration, Instant};

use clap::Args;
use compat::collective::Tiling;
use compat::linalg::{Engine, GemmOptions, gemm_with, gemm_workspace_bytes};
use compat::prelude::*;
use compat::testing::{self, HostMatrix, Sample, reference_gemm};
use compat::{Event, Order, Result};
use fastrand::Rng;
use rayon::prelude::*;

use super::gemm::Transpose;
use super::{Input, Shape, Type, random, sweep, with_type};

/// The elements of each of the three buffers.
const LEN: usize = 5 << 24;
/// The turns of [`spin`] that outlast the host's part of a launch.
const TURNS_PER_LAUNCH: usize = 5000;
/// Each needs kernels of its own, so there are few.
const FORMS: [Form; 7] = [
    Form { transpose: Transpose::Nn, step: 8, rest: 0 },
    Form { transpose: Transpose::Nt, step: 8, rest: 0 },
    Form { transpose: Transpose::Tn, step: 8, rest: 0 },
    Form { transpose: Transpose::Tt, step: 8, rest: 0 },
    Form { transpose: Transpose::Nn, step: 4, rest: 2 },
    Form { transpose: Transpose::Nn, step: 2, rest: 1 },
    Form { transpose: Transpose::Tt, step: 2, rest: 1 },
];

/// The layouts of a product, and its alignment: each size is a multiple of `step`, plus `rest`.
#[derive(Clone, Copy)]
struct Form {
    transpose: Transpose,
    step: usize,
    rest: usize,
}

impl Form {
    fn shape_near(self, Shape { m, n, k, batch }: Shape) -> [usize; 4] {
        let [m, n, k] = [m, n, k].map(|size| size / self.step * self.step + self.rest);
        [m, n, k, batch]
    }
}

#[derive(Args)]
pub struct Arguments {
    ty: Type,
    /// How long to measure, after every kernel has been compiled and verified
    seconds: f64,
    /// Tilings to try beside the tables', such as `Fragments:64,64,32,32,32,4,4`
    #[arg(value_parser = parse_tiling)]
    tilings: Vec<Tiling>,
}

fn parse_tiling(text: &str) -> std::result::Result<Tiling, &'static str> {
    let (engine, sizes) = text.split_once(':').ok_or("expected ENGINE:SIZES")?;
    let engines = [Engine::Registers, Engine::Fragments, Engine::WarpGroups];
    let engine =
        engines.into_iter().find(|it| format!("{it:?}") == engine).ok_or("no such engine")?;
    let sizes: Option<Vec<usize>> = sizes.split(',').map(|size| size.parse().ok()).collect();
    let Some(&[rows, cols, depth, down, across, stages, groups_per_unit]) = sizes.as_deref() else {
        return Err("expected seven sizes: the tile, the part, stages, and work-groups to a unit");
    };
    Ok(Tiling { engine, tile: [rows, cols, depth], part: [down, across], stages, groups_per_unit })
}

#[derive(Clone, Copy, Debug)]
struct Route {
    tiling: Tiling,
    splits: usize,
    repack: bool,
    shared: Option<usize>,
}

impl Route {
    fn options(self) -> GemmOptions {
        // SAFETY: it is a tiling of the tables, or one that is being tried for them.
        let tiled = unsafe { GemmOptions::default().tiling(self.tiling, Some(self.splits)) };
        tiled.repack(self.repack).shared(self.shared)
    }
}

struct Product<'a, T: Element> {
    operands: &'a Buffer<T>,
    result: &'a mut Buffer<T>,
    /// `m`, `n`, `k` and the batch.
    shape: [usize; 4],
    transpose: Transpose,
}

impl<T: Input> Product<'_, T> {
    fn matrices(&mut self) -> Result<([Matrix<'_, T>; 2], MatrixMut<'_, T>)> {
        let ([m, n, k, batch], half) = (self.shape, self.operands.len() / 2);
        let operand = |start: usize, rows, cols, is_transposed| {
            let (layout, ld) =
                if is_transposed { (Layout::RowMajor, cols) } else { (Layout::ColumnMajor, rows) };
            let elements = self.operands.view(start..start + half)?;
            Matrix::strided(elements, rows, cols, layout, ld, batch, rows * cols)
        };
        let [left, right] = self.transpose.operands();
        let operands = [operand(0, m, k, left)?, operand(half, k, n, right)?];
        let d = MatrixMut::strided(&mut *self.result, m, n, Layout::ColumnMajor, m, batch, m * n)?;
        Ok((operands, d))
    }

    fn multiply(&mut self, queue: &Queue, route: Route) -> Result<Event> {
        let ([a, b], d) = self.matrices()?;
        let [one, zero] = [1.0, 0.0].map(T::Accumulator::from_f64);
        gemm_with(queue, one, a, b, zero, None, d, &route.options())
    }

    /// The routes with one tiling that can run, and that differ.
    fn routes(&mut self, device: &Device, tiling: Tiling, splits: usize) -> Result<Vec<Route>> {
        let ([a, b], d) = self.matrices()?;
        let with_bytes = |repack| {
            let route = Route { tiling, splits, repack, shared: None };
            Some((route, gemm_workspace_bytes(device, a, b, d.as_matrix(), &route.options()).ok()?))
        };
        let mut routes: Vec<_> = [true, false].into_iter().filter_map(with_bytes).collect();
        routes.dedup_by_key(|(_, bytes)| *bytes);
        let sharings: &[_] = match tiling.engine {
            Engine::WarpGroups => &[None, Some(0), Some(1)],
            _ => &[None],
        };
        let each = |(route, _)| sharings.iter().map(move |&shared| Route { shared, ..route });
        Ok(routes.into_iter().flat_map(each).collect())
    }
}

/// Compiles the kernels of one tiling for one form, and checks their results.
fn verify<T: Input>(device: &Device, tiling: Tiling, form: Form) -> Result<()> {
    let queue = device.create_queue(Order::InOrder)?;
    let shape @ [m, n, k, _] = form.shape_near(Shape { m: 296, n: 136, k: 280, batch: 1 });
    let operands = queue.upload(&testing::small_integers::<T>(1 << 18, 1))?;
    let mut result = queue.zeros(m * n)?;
    let mut product =
        Product { operands: &operands, result: &mut result, shape, transpose: form.transpose };
    let [a, b] = product.matrices()?.0.map(HostMatrix::read);
    let zeros = HostMatrix::constant(m, n, T::from_f64(0.0));
    let expected = reference_gemm(1, &a?, &b?, 0, &zeros)?.map(T::narrow);
    for splits in [1, 2] {
        for route in product.routes(device, tiling, splits)? {
            queue.fill(&mut *product.result, T::from_f64(f64::NAN))?;
            product.multiply(&queue, route)?;
            if HostMatrix::read(product.matrices()?.1.as_matrix())? != expected {
                eprintln!("wrong: {route:?} on {m} x {n} x {k}");
            }
        }
    }
    Ok(())
}

/// Splits that fill the device by halves, once, as often as the tiling likes, and twice that.
fn splits(units: usize, tiling: Tiling, [m, n, k, batch]: [usize; 4]) -> Vec<usize> {
    let tiles = n.div_ceil(tiling.tile[0]) * m.div_ceil(tiling.tile[1]) * batch;
    let most = tiling.groups_per_unit;
    let groups = [0, units / 2, units, units * most.div_ceil(2), units * most, 2 * units * most];
    let mut splits = groups.map(|groups| (groups / tiles).min(k / 128).max(1)).to_vec();
    splits.dedup();
    splits
}

/// Keeps the device busy, so that the launches behind it run without waiting for the host.
#[kernel]
fn spin(value: &mut Global<f32>, turns: Val<usize>) {
    let mut x = value[0];
    for _ in 0..turns {
        x = x.mul_add(x, 0.25);
    }
    value[0] = x;
}

fn time<T: Input>(queue: &Queue, product: &mut Product<'_, T>, tilings: &[Tiling]) -> Result<()> {
    let (device, shape @ [m, n, k, batch]) = (queue.device(), product.shape);
    let is_large = m * n * k * batch > 1 << 31;
    let (calls, mut value) = (if is_large { 1 } else { 4 }, queue.zeros::<f32>(1)?);
    let mut events = Vec::new();
    for &tiling in tilings {
        let is_small = m.min(n) > 1024 && tiling.tile[0] * tiling.tile[1] < 64 * 64;
        let is_outclassed =
            tiling.engine == Engine::Registers && tilings[0].engine != tiling.engine;
        if is_large && (is_small || is_outclassed) {
            continue;
        }
        for splits in splits(device.info().compute_units.unwrap_or(1), tiling, shape) {
            for route in product.routes(device, tiling, splits)? {
                let launches = 1 + usize::from(route.repack) + usize::from(splits > 1);
                spin(queue, 1, &mut value, (2 + launches * (calls + 1)) * TURNS_PER_LAUNCH)?;
                product.multiply(queue, route)?;
                let repeat = |queue: &Queue| {
                    (0..calls).try_for_each(|_| product.multiply(queue, route).map(drop))
                };
                events.push((route, queue.sequence(repeat)?));
            }
        }
    }
    let transpose = format!("{:?}", product.transpose).to_lowercase();
    for (Route { tiling, splits, repack, shared }, event) in events {
        let Tiling { engine, tile: [rows, cols, depth], part: [down, across], .. } = tiling;
        let microseconds = event.elapsed()?.as_secs_f64() * 1e6 / calls as f64;
        println!(
            "{m} {n} {k} {batch} {transpose} {engine:?} {rows} {cols} {depth} {down} {across} {} {} {splits} {} {} {microseconds:.2}",
            tiling.stages,
            tiling.groups_per_unit,
            u8::from(repack),
            shared.map_or(0, |side| side + 1),
        );
    }
    Ok(())
}

fn measure<T: Input>(arguments: &Arguments) -> crate::Result<()> {
    let device = compat::get_current_device()?;
    let mut tilings = GemmOptions::default().tilings::<T>(&device);
    tilings.extend(&arguments.tilings);
    let kinds: Vec<_> = tilings.iter().flat_map(|&it| FORMS.map(|form| (it, form))).collect();
    kinds
        .into_par_iter()
        .with_max_len(1)
        .try_for_each(|(it, form)| verify::<T>(&device, it, form))?;
    if arguments.seconds <= 0.0 {
        return Ok(());
    }
    let queue = device.create_profiling_queue(Order::InOrder)?;
    let operands = queue.upload(&random::<T>(2 * LEN, 1))?;
    let (mut result, mut rng) = (queue.zeros(LEN)?, Rng::with_seed(1));
    let end = Instant::now() + Duration::from_secs_f64(arguments.seconds);
    for case in (0..).take_while(|_| Instant::now() < end) {
        let form @ Form { transpose, .. } = FORMS[case % FORMS.len()];
        let shape = form.shape_near(sweep::shape(&mut rng, case));
        let mut product = Product { operands: &operands, result: &mut result, shape, transpose };
        time(&queue, &mut product, &tilings)?;
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> crate::Result<()> {
    with_type!(arguments.ty, [F16 f16, F32 f32, F64 f64, C32 Complex<f32>], measure(arguments))
}
