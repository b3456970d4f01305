//! LABRD against the host reference.

use std::sync::{Arc, LazyLock};

use compat::linalg::{self, BidiagonalOptions};
use compat::testing::{HostMatrix, Panel, Sample, assert_close, labrd_matrix, reference_labrd};
use compat::{Device, Error, Layout, MatrixMut, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::support::*;

/// `(m, lda, ldx)` and `(n, ldy, nb)` of rocSOLVER's suite.
const ROWS: [[usize; 3]; 6] = [
    [50, 50, 50],
    [70, 100, 70],
    [130, 130, 150],
    [150, 200, 200],
    [640, 640, 656],
    [1000, 1024, 1000],
];
const COLUMNS: [[usize; 3]; 6] =
    [[16, 16, 10], [20, 30, 10], [120, 120, 30], [150, 200, 30], [98, 98, 60], [400, 450, 100]];

pub fn register(suite: &mut Suite) {
    suite.case("labrd::example", example).needs_type::<f64>().posing();
    suite.case("labrd::bad_sizes", bad_sizes);
    suite.case("labrd::zero_sizes", zero_sizes);
    suite.case("labrd::wrong_device", wrong_device);
    suite.case("labrd::wide_panel", wide_panel);
    suite.case("labrd::long_lines", long_lines);
    suite.case("labrd::tall_tiles", tall_tiles).posing();
    suite.case("labrd::workspace", workspace);
    for_each_type!(|T, name| {
        let problems = Arc::new(LazyLock::new(suite_problems::<T>));
        // The kind of memory does not depend on the type, and complex cases are slow on a CPU.
        let kinds = if T::IS_COMPLEX { 1 } else { 2 };
        for (memory, kind) in Memory::ALL.into_iter().take(kinds) {
            let problems = problems.clone();
            let body =
                move |queue: &Queue| problems.iter().try_for_each(|p| p.check(queue, memory));
            suite.case(format!("labrd::suite::{name}::{kind}"), body).for_blas_type::<T>();
        }
        suite
            .case(format!("labrd::odd_sizes::{name}"), odd_sizes::<T>)
            .for_blas_type::<T>()
            .posing();
        suite.case(format!("labrd::small_sizes::{name}"), small_sizes::<T>).for_blas_type::<T>();
        suite.case(format!("labrd::rescaled::{name}"), rescaled::<T>).for_blas_type::<T>();
    });
}

struct Problem<T: Scalar> {
    a: HostMatrix<T>,
    nb: usize,
    layout: Layout,
    /// What the leading dimensions of A, X and Y have beyond the least.
    padding: [usize; 3],
    options: BidiagonalOptions,
    expected: Result<Panel>,
}

impl<T: Scalar> Problem<T> {
    fn new(a: HostMatrix<T>, nb: usize, layout: Layout) -> Self {
        let expected = reference_labrd(&a, nb);
        Self { a, nb, layout, padding: [1, 2, 3], options: BidiagonalOptions::default(), expected }
    }

    fn run(&self, queue: &Queue, memory: Memory) -> Result<Panel> {
        let (m, n, nb) = (self.a.rows(), self.a.cols(), self.nb);
        let place = |a, padding| Placed::new(queue, memory, &[a], self.layout, padding);
        let mut a = place(self.a.clone(), self.padding[0])?;
        let mut x = place(HostMatrix::constant(m, nb, nan()), self.padding[1])?;
        let mut y = place(HostMatrix::constant(n, nb, nan()), self.padding[2])?;
        let mut out = Vectors::new(queue, memory, nb, nb)?;
        linalg::labrd(
            queue,
            a.matrix()?,
            nb,
            out.as_mut(),
            x.matrix()?,
            y.matrix()?,
            &self.options,
        )?;
        Ok(Panel::new(out.read(&a.read()?)?.remove(0), &x.read()?[0], &y.read()?[0]))
    }

    fn check(&self, queue: &Queue, memory: Memory) -> Result<()> {
        let (m, n, nb) = (self.a.rows(), self.a.cols(), self.nb);
        let Ok(expected) = &self.expected else {
            assert_error!(self.run(queue, memory), Error::InvalidSize(_) if nb > m.min(n));
            return Ok(());
        };
        let error = self.run(queue, memory)?.error(expected);
        let tolerance = (nb * m.max(n)) as f64 * epsilon::<T>();
        assert!(
            error <= tolerance,
            "{m} x {n}, nb {nb}, {}, {:?}: {error:e} > {tolerance:e}",
            self.layout,
            self.options
        );
        Ok(())
    }
}

fn suite_problems<T: Scalar>() -> Vec<Problem<T>> {
    let problem = |[m, lda, ldx]: [usize; 3], [n, ldy, nb]: [usize; 3]| Problem {
        padding: [lda - m, ldx - m, ldy - n],
        ..Problem::new(labrd_matrix(m, n, 1), nb, Layout::ColumnMajor)
    };
    ROWS.into_iter().flat_map(|rows| COLUMNS.map(|columns| problem(rows, columns))).collect()
}

fn example(queue: &Queue) -> Result<()> {
    let a = HostMatrix::from_rows(&[[3.0, 1.0], [4.0, 2.0], [0.0, 2.0]]);
    for ((memory, _), layout) in Memory::ALL.into_iter().zip(LAYOUTS) {
        let Panel { reduction: r, x, y, .. } =
            Problem::<f64>::new(a.clone(), 1, layout).run(queue, memory)?;
        assert_close(&[r.d[0], r.e[0]], &[-5.0, -2.2], 1e-15);
        assert_close(&[r.tauq[0], r.taup[0]], &[1.6, 0.0], 1e-15);
        assert_close(r.a.t().as_slice(), &[1.0, 1.0, 0.5, 2.0, 0.0, 2.0], 1e-15);
        assert_close(&[x[(1, 0)], x[(2, 0)], y[(1, 0)]], &[0.0, 0.0, 3.2], 1e-15);
    }
    Ok(())
}

/// With `resident_rows(200)`, the 211 rows of one layout go through the transposed copy.
fn odd_sizes<T: Scalar>(queue: &Queue) -> Result<()> {
    for (m, n, nb) in [(37, 23, 5), (7, 7, 7), (5, 9, 5), (211, 6, 6), (13, 211, 4)] {
        for layout in LAYOUTS {
            let mut problem = Problem::<T>::new(labrd_matrix(m, n, 2), nb, layout);
            for (_, options) in routes().into_iter().skip(1) {
                problem.options = options;
                problem.check(queue, Memory::Buffer)?;
            }
        }
    }
    Ok(())
}

/// A 1 x 1 matrix would be allowed one rounding in all, so GEBRD's tests cover the tiniest sizes.
fn small_sizes<T: Scalar>(queue: &Queue) -> Result<()> {
    for short in 1..=15 {
        for (m, n) in [(short, 15), (15, short)] {
            let problem = Problem::<T>::new(labrd_matrix(m, n, 3), short, LAYOUTS[short % 2]);
            problem.check(queue, Memory::Buffer)?;
        }
    }
    Ok(())
}

fn rescaled<T: Scalar>(queue: &Queue) -> Result<()> {
    for exponent in [-extreme_exponent::<T>(), extreme_exponent::<T>()] {
        let a = scaled(&labrd_matrix::<T>(90, 70, 4), |_, _| 10f64.powi(exponent));
        for layout in LAYOUTS {
            Problem::new(a.clone(), 12, layout).check(queue, Memory::Buffer)?;
        }
    }
    Ok(())
}

/// More steps than one panel of the kernels holds.
fn wide_panel(queue: &Queue) -> Result<()> {
    for (layout, nb) in LAYOUTS.into_iter().zip([150, 140]) {
        Problem::<f32>::new(labrd_matrix(170, 150, 5), nb, layout).check(queue, Memory::Buffer)?;
    }
    Ok(())
}

/// Each work-item has several rows, whether they stay in registers or are read twice.
fn tall_tiles(queue: &Queue) -> Result<()> {
    let mut problem = Problem::<f32>::new(labrd_matrix(1301, 40, 7), 3, Layout::ColumnMajor);
    for rows in [usize::MAX, 0] {
        problem.options = BidiagonalOptions::default().resident_rows(rows);
        problem.check(queue, Memory::Buffer)?;
    }
    Ok(())
}

fn long_lines(queue: &Queue) -> Result<()> {
    let a = labrd_matrix::<f32>(300_001, 4, 6);
    LAYOUTS
        .into_iter()
        .try_for_each(|layout| Problem::new(a.clone(), 3, layout).check(queue, Memory::Buffer))
}

/// Calls LABRD on zeros, with X and Y of these shapes and vectors of this length.
fn call(
    queues: [&Queue; 2],
    [m, n, nb]: [usize; 3],
    x: [usize; 2],
    y: [usize; 2],
    len: usize,
) -> Result<()> {
    let zeros = |queue, [rows, cols]: [usize; 2]| {
        Placed::single(queue, &HostMatrix::constant(rows, cols, 0f32), Layout::ColumnMajor)
    };
    let (mut a, mut x, mut y) =
        (zeros(queues[0], [m, n])?, zeros(queues[0], x)?, zeros(queues[1], y)?);
    let mut out = Vectors::new(queues[0], Memory::Buffer, len, len)?;
    let result = linalg::labrd(
        queues[0],
        a.matrix()?,
        nb,
        out.as_mut(),
        x.matrix()?,
        y.matrix()?,
        &BidiagonalOptions::default(),
    );
    if result.is_err() {
        assert!(
            a.read()?[0].as_slice().iter().all(|&x| x == 0.0),
            "work was done before the error"
        );
    }
    result?.wait()
}

fn bad_sizes(queue: &Queue) -> Result<()> {
    let call = |sizes, x, y, len| call([queue; 2], sizes, x, y, len);
    assert_error!(call([5, 4, 5], [5, 5], [4, 5], 5), Error::InvalidSize(_));
    assert_error!(call([5, 4, 2], [4, 2], [4, 2], 2), Error::InvalidSize(_));
    assert_error!(call([5, 4, 2], [5, 2], [4, 1], 2), Error::InvalidSize(_));
    assert_error!(call([5, 4, 2], [5, 2], [4, 2], 1), Error::InvalidSize(_));
    let mut data = queue.zeros::<f32>(20)?;
    assert_error!(
        MatrixMut::with_ld(&mut data, 5, 4, Layout::ColumnMajor, 4),
        Error::InvalidSize(_)
    );
    call([5, 4, 2], [5, 2], [4, 2], 2)
}

fn zero_sizes(queue: &Queue) -> Result<()> {
    [[0, 4], [4, 0], [4, 4]]
        .into_iter()
        .try_for_each(|[m, n]| call([queue; 2], [m, n, 0], [m, 0], [n, 0], 0))
}

fn wrong_device(queue: &Queue) -> Result<()> {
    let other = Device::posing_host(8, false)?.default_queue()?;
    assert_error!(call([queue, &other], [5, 4, 2], [5, 2], [4, 2], 2), Error::WrongDevice { .. });
    Ok(())
}

fn workspace(queue: &Queue) -> Result<()> {
    let (n, nb) = (2000, 16);
    let data = queue.zeros::<f32>(n * n)?;
    let a = compat::Matrix::new(&data, n, n, Layout::ColumnMajor)?;
    let query =
        |nb| linalg::labrd_workspace_bytes(queue.device(), a, nb, &BidiagonalOptions::default());
    let panel = 2 * (n + n) * nb * size_of::<f32>();
    assert!((panel..n * n).contains(&query(nb)?), "{} bytes", query(nb)?);
    assert_eq!(query(0)?, 0);
    assert_error!(query(n + 1), Error::InvalidSize(_));
    Ok(())
}
