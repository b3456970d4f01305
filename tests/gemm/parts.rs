//! Kernels on the schedule, the main loop and the tile, checked against the host.

use compat::collective::{Column, MainLoop, MatmulOptions, Schedule, Source, Streamed, Tile};
use compat::prelude::*;
use compat::testing::{HostMatrix, Sample, reference_gemm};
use compat::{Result, Triangle};

use crate::problem::{Input, MARK, Problem, is_in, poison};

/// Where a main loop gets an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Supply {
    Memory,
    Closure,
    Tile,
}

/// One operand, in both forms.
#[derive(Argument)]
struct Operand<'a, T: Input> {
    streamed: Streamed<'a, T>,
    matrix: Matrix<'a, T>,
    supply: Const<Supply>,
}

#[device]
fn source<'a, T: Input>(
    main_loop: &MainLoop<T>,
    operand: &Traced<Operand<'a, T>>,
    member: Val<usize>,
    [row, col]: [Val<usize>; 2],
) -> Source<'a, T> {
    let matrix = operand.matrix.member(member.min(operand.matrix.batch() - 1));
    match *operand.supply {
        Supply::Memory => operand.streamed.member(member).at(row, col),
        Supply::Tile => Source::from(&Tile::load(main_loop, &matrix, row, col)),
        Supply::Closure => {
            let (rows, cols) = (matrix.cols(), matrix.rows());
            Source::from_fn(rows, cols, move |col, row| matrix[(row, col)]).at(col, row).t()
        }
    }
}

/// Member `shares * i + s` of `out` is share `s` of product `i`.
#[kernel]
fn product<T: Input>(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<T>>,
    operands: &Traced<(Operand<'_, T>, Operand<'_, T>)>,
    triangle: Const<Option<Triangle>>,
    shares: Val<usize>,
    out: &mut GlobalMatrix<T::Accumulator>,
) {
    let [height, width] = main_loop.tile_shape();
    let has_tile = [*operands.0.supply, *operands.1.supply].contains(&Supply::Tile);
    let at_once = select::<usize>(has_tile, height.min(width), 1usize << 20);
    for work in schedule {
        let mut sums = Tile::zeros(main_loop);
        for done in (0..work.depth).step_by(at_once) {
            let first = work.first_depth + done;
            let left = source(main_loop, &operands.0, work.member, [work.row, first]);
            let right = source(main_loop, &operands.1, work.member, [first, work.col]);
            main_loop.add_product(&mut sums, left, right, (work.depth - done).min(at_once));
        }
        let mut out = out.member(work.member * shares + work.share);
        match *triangle {
            Some(triangle) => sums.store_triangle(&mut out, work.row, work.col, triangle),
            None => sums.store(&mut out, work.row, work.col),
        }
    }
}

/// The first `depth` terms of a problem's product, in so many shares. Its scalars and C are not used.
pub fn check_product<T: Input>(
    queue: &Queue,
    main_loop: MainLoop<T>,
    problem: &Problem,
    supplies: [Supply; 2],
    [depth, shares]: [usize; 2],
) -> Result<()> {
    let (&Problem { extent: [m, n, k], batch, triangle, .. }, [at_a, at_b, mut at_d]) =
        (problem, problem.placements);
    (at_d.conjugated, at_d.single) = (false, false);
    let a = problem.stored::<T>(queue, [m, k], at_a, (0, poison()))?;
    let b = problem.stored::<T>(queue, [k, n], at_b, (1, poison()))?;
    let layers = Problem { batch: batch * shares, ..problem.clone() };
    let mut d =
        layers.stored(queue, [m, n], at_d, (3, <T::Accumulator as Sample>::from_f64(MARK)))?;

    let schedule = Schedule::new(&main_loop, [m, n, depth]).batch(batch).shares(shares);
    let schedule = triangle.into_iter().fold(schedule, Schedule::triangle);
    let operand =
        |matrix, supply| Operand { streamed: Streamed::new(matrix), matrix, supply: Const(supply) };
    let operands = (operand(a.view()?, supplies[0]), operand(b.view()?, supplies[1]));
    product(
        queue,
        schedule.range(),
        &schedule,
        &main_loop,
        &operands,
        triangle,
        shares,
        &mut d.view_mut()?,
    )?;

    for (member, found) in d.read()?.chunks(shares).enumerate() {
        let (a, b) = (a.member(member), b.member(member));
        let a = HostMatrix::from_fn(m, depth, |row, col| a[(row, col)]);
        let b = HostMatrix::from_fn(depth, n, |row, col| b[(row, col)]);
        let whole = reference_gemm(1, &a, &b, 0, &HostMatrix::constant(m, n, 0))?;
        let before = &d.members[member * shares..][..shares];
        let sum =
            |all: &[HostMatrix<T::Accumulator>], at| all.iter().map(|it| it[at].widen()).sum();
        for at @ (row, col) in (0..m).flat_map(|row| (0..n).map(move |col| (row, col))) {
            let is_computed = triangle.is_none_or(|triangle| is_in(triangle, row, col));
            let expected: Complex<f64> = if is_computed { whole[at] } else { sum(before, at) };
            assert_eq!(
                sum(found, at),
                expected,
                "at {at:?} of {problem:?}, {supplies:?}, {main_loop:?}"
            );
        }
    }
    Ok(())
}

/// It stores `1 + W B^T`, where the weights W are made of `A B`, and the sums of the rows of `A B`.
#[kernel]
fn chain<T: Input<Accumulator = f32>>(
    schedule: &Traced<Schedule>,
    main_loop: &Traced<MainLoop<T>>,
    a: &GlobalMatrix<T>,
    b: &Traced<Streamed<'_, T>>,
    out: &mut GlobalMatrix<f32>,
    row_sums: &mut GlobalMatrix<f32>,
) {
    let [_, width] = main_loop.tile_shape();
    for work in schedule {
        let left = Tile::load(main_loop, a, work.row, 0);
        let (mut total, mut sums) = (Tile::filled(main_loop, 1.0), Column::filled(main_loop, 0.0));
        for first in (0..work.depth).step_by(width) {
            let mut middle = Tile::zeros(main_loop);
            main_loop.add_product(&mut middle, &left, b.at(0, first), width);
            sums = sums.zip(&middle.reduce_rows(|a, b| a + b), |a: Val<f32>, b| a + b);
            let greatest = middle.reduce_rows(|a, b| a.max(b)).broadcast();
            let marks = middle.zip(&greatest, |entry, greatest| (entry == greatest) as u32);
            let weights = marks.map(|mark, row, col| mark + (work.row + row + 2 * col) as u32 % 3);
            main_loop.add_product(&mut total, &weights.convert::<T>(), b.t().at(first, 0), width);
        }
        total.store(out, work.row, 0);
        sums.map(|sum, row| sum + (work.row + row) as f32).store(row_sums, work.row, 1);
    }
}

/// Two products in a row, as in attention, with every operation on tiles between them.
pub fn check_chain<T: Input<Accumulator = f32>>(
    queue: &Queue,
    width: usize,
    options: &MatmulOptions,
    layout: Layout,
) -> Result<()> {
    let main_loop = MainLoop::<T>::new(queue.device(), width, options)?;
    let (m, k, n) = (main_loop.tile_shape()[0] + 5, width - 8, 2 * width + 24);
    let problem = Problem::plain([m, n, k], [layout; 3]).aligned([16; 3]);
    let a = problem.stored::<T>(queue, [m, k], problem.placements[0], (0, poison()))?;
    let b = problem.stored::<T>(queue, [k, n], problem.placements[1], (1, poison()))?;
    let mut out = problem.stored(queue, [m, k], problem.placements[2], (2, MARK as f32))?;
    let mut row_sums = queue.zeros::<f32>(2 * m)?;
    let schedule = Schedule::new(&main_loop, [m, k, n]);
    chain(
        queue,
        schedule.range(),
        &schedule,
        &main_loop,
        &a.view()?,
        &Streamed::new(b.view()?),
        &mut out.view_mut()?,
        &mut MatrixMut::new(&mut row_sums, m, 2, Layout::ColumnMajor)?,
    )?;

    let b = b.member(0);
    let middle = reference_gemm(1, &a.member(0), &b, 0, &HostMatrix::constant(m, n, 0))?;
    let entry = |row, col| if col < n { middle[(row, col)].re } else { 0.0 };
    let weights = HostMatrix::from_fn(m, n, |row, col| {
        let neighbours = (col / width * width..).take(width).map(|other| entry(row, other));
        let mark = usize::from(entry(row, col) == neighbours.fold(f64::MIN, f64::max));
        <T as Sample>::from_f64((mark + (row + 2 * (col % width)) % 3) as f64)
    });
    let expected = reference_gemm(1, &weights, &b.t(), 1, &HostMatrix::constant(m, k, 1))?;
    assert_eq!(out.read()?[0], expected.map(f32::narrow), "{main_loop:?}");
    let sum = |row| (row as f64 + (0..n).map(|col| entry(row, col)).sum::<f64>()) as f32;
    let expected = [vec![0.0; m], (0..m).map(sum).collect()].concat();
    assert_eq!(row_sums.to_vec()?, expected, "{main_loop:?}");
    Ok(())
}
