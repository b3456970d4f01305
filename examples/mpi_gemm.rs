//! Times the distributed GEMM in `f64` and verifies it. On a CPU it times ScaLAPACK's PDGEMM too, if that is installed.
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_gemm
//! OPENBLAS_NUM_THREADS=1 mpiexec -n 2 target/release/examples/mpi_gemm 4096 256
//! ```
//!
//! The arguments are the order and the block size.

use std::error::Error;
use std::time::Instant;

use compat::distributed::{self, BlockCyclic, Communicator, Grid, mpi};
use compat::testing::{HostMatrix, assert_close};
use compat::{DeviceKind, Queue};
use libloading::Library;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Int<'a> = &'a i32;
type Descriptor = [i32; 9];

/// Small integers, whose products are exact.
fn entry(row: usize, col: usize) -> f64 {
    ((row * row + 3 * col + row * col) % 7) as f64 - 3.0
}

/// The median of three timed calls, after one that warms up.
fn seconds(
    ranks: &Communicator<'_>,
    mut call: impl FnMut() -> compat::Result<()>,
) -> compat::Result<f64> {
    let mut times = [0.0; 4];
    for time in &mut times {
        let start = ranks.agree(Ok(())).map(|()| Instant::now())?;
        *time = ranks.agree(call()).map(|()| start.elapsed().as_secs_f64())?;
    }
    times[1..].sort_by(f64::total_cmp);
    Ok(times[2])
}

/// PDGEMM's time for the square of `a`, and this rank's share of it.
fn scalapack(
    library: &Library,
    ranks: &Communicator<'_>,
    grid: &Grid<'_>,
    a: &BlockCyclic<'_, f64>,
) -> Result<(f64, Vec<f64>)> {
    type Get = unsafe extern "C" fn(i32, i32, &mut i32);
    type GridInit = unsafe extern "C" fn(&mut i32, &u8, i32, i32);
    #[rustfmt::skip]
    type Gemm = unsafe extern "C" fn(
        &u8, &u8, Int, Int, Int, &f64, *const f64, Int, Int, &Descriptor, *const f64, Int, Int, &Descriptor,
        &f64, *mut f64, Int, Int, &Descriptor,
    );
    let (local, [rows, cols], mut context) =
        (HostMatrix::read(a.local())?, grid.shape().map(|it| it as i32), 0);
    let (n, block, mut square) =
        (i32::try_from(a.rows())?, i32::try_from(a.block())?, local.as_slice().to_vec());
    // SAFETY: these are the signatures of BLACS and PBLAS, and both arrays are the shares that the descriptor implies.
    unsafe {
        library.get::<Get>("Cblacs_get")?(-1, 0, &mut context);
        library.get::<GridInit>("Cblacs_gridinit")?(&mut context, &b'R', rows, cols);
        let (gemm, local_rows) = (library.get::<Gemm>("pdgemm_")?, local.rows().max(1) as i32);
        let (shape, from, to) = (
            &[1, context, n, n, block, block, 0, 0, local_rows],
            local.as_slice().as_ptr(),
            square.as_mut_ptr(),
        );
        let time = seconds(ranks, || {
            gemm(
                &b'N', &b'N', &n, &n, &n, &1.0, from, &1, &1, shape, from, &1, &1, shape, &0.0, to,
                &1, &1, shape,
            );
            Ok(())
        })?;
        Ok((time, square))
    }
}

fn measure(queue: &Queue, ranks: &Communicator<'_>, n: usize, block: usize) -> Result<String> {
    let grid = Grid::squarest(ranks)?;
    let a = BlockCyclic::from_fn(queue, &grid, [n; 2], block, entry)?;
    let mut c = BlockCyclic::zeros(queue, &grid, [n; 2], block)?;
    let ours = seconds(ranks, || distributed::gemm(queue, 1.0, &a, &a, 0.0, &mut c))?;
    let found = HostMatrix::read(c.local())?;
    for at in (0..found.as_slice().len()).step_by(1009) {
        let [row, col] = c.position(at % found.rows(), at / found.rows());
        assert_eq!(
            found.as_slice()[at],
            (0..n).map(|k| entry(row, k) * entry(k, col)).sum::<f64>()
        );
    }
    let ([rows, cols], rate) = (grid.shape(), 2e-9 * (n as f64).powi(3) / ours);
    let mut line = format!(
        "{n} in blocks of {block}, on {rows} x {cols} of {}: {:.1} ms, {rate:.0} GFLOP/s",
        queue.device(),
        1e3 * ours
    );

    // SAFETY: it is ScaLAPACK itself, whose initialisers need nothing of us.
    let library = unsafe { Library::new("libscalapack-openmpi.so.2.2") }.ok();
    let library = library.filter(|_| queue.device().info().kind == DeviceKind::Cpu);
    if let Ok(library) = ranks.agree(library.ok_or(compat::Error::NoDevice("no ScaLAPACK".into())))
    {
        // BLACS keeps pointers into the library until MPI ends.
        let (theirs, expected) = scalapack(Box::leak(Box::new(library)), ranks, &grid, &a)?;
        assert_close(found.as_slice(), &expected, 0.0);
        line += &format!("; PDGEMM {:.1} ms ({:.2})", 1e3 * theirs, theirs / ours);
    }
    Ok(line)
}

fn main() -> Result<()> {
    let sizes: Option<Vec<usize>> =
        std::env::args_os().skip(1).map(|it| it.to_str()?.parse().ok()).collect();
    let [n, block] = match sizes.as_deref() {
        Some([]) => [512, 64],
        Some(&[n]) => [n, 256],
        Some(&[n, block]) => [n, block],
        _ => return Err("usage: mpi_gemm [ORDER [BLOCK]]".into()),
    };
    let universe = mpi::initialize().ok_or("MPI has already started")?;
    let ranks = Communicator::world(&universe);
    let line = measure(&ranks.select_device()?.default_queue()?, &ranks, n, block)?;
    if ranks.rank() == 0 {
        println!("{line}");
    }
    Ok(())
}
