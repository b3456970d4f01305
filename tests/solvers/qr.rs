//! GEQRF, and forming and applying its Q.

use compat::prelude::*;
use compat::testing::{HostMatrix, assert_close};
use compat::{Result, linalg};

use crate::common::{Suite, compiles_quickly};
use crate::each_type;
use crate::lu::{LARGE, SHAPES, hard_members};
use crate::residuals::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite, "geqrf::shapes", shapes, posing);
    each_type!(suite, "geqrf::hard", hard);
    each_type!(suite, "geqrf::large", large, gpu);
    suite.case("geqrf::very_tall", very_tall);
    suite.case("geqrf::storage_is_lapacks", storage_is_lapacks);
}

fn check<T: Blas>(queue: &Queue, [m, n, batch]: [usize; 3], storage: Storage) -> Result<()> {
    check_qr(queue, &HostMatrix::<T>::random_batch(m, n, batch, 1), storage)
}

fn shapes<T: Blas>(queue: &Queue) -> Result<()> {
    // A CPU's driver would compile several products for each storage.
    let is_thorough = compiles_quickly(queue.device());
    let storage = |number| if is_thorough { Storage::number(number) } else { Storage::USUAL };
    SHAPES
        .into_iter()
        .enumerate()
        .try_for_each(|(number, sizes)| check::<T>(queue, sizes, storage(number)))
}

fn large<T: Blas>(queue: &Queue) -> Result<()> {
    LARGE.into_iter().try_for_each(|sizes| check::<T>(queue, sizes, Storage::USUAL))
}

fn very_tall(queue: &Queue) -> Result<()> {
    check::<f32>(queue, [340_000, 3, 1], Storage::USUAL)
}

fn hard<T: Blas>(queue: &Queue) -> Result<()> {
    for [m, n] in [[71, 70], [600, 60]] {
        let mut members = hard_members::<T>(m, n);
        // Each column's norm is within the range, and its sum is not.
        let near_the_top = <T::Real as Float>::MAX / (8.0 * (m as f64).sqrt());
        members.push(
            HostMatrix::<T>::random(m, n, 2)
                .map(|it| T::narrow((it.widen() * 0.1 + 1.0) * near_the_top)),
        );
        check_qr(queue, &members, Storage::USUAL)?;
    }
    Ok(())
}

/// The second column has nothing below its diagonal, so its reflector is the identity.
fn storage_is_lapacks(queue: &Queue) -> Result<()> {
    let mut a = MatrixBuf::from_rows(queue, &[[3.0f32, 0.0], [4.0, 5.0], [0.0, 0.0]])?;
    let mut tau = queue.zeros(2)?;
    linalg::geqrf(queue, &mut a, &mut tau)?;
    assert_close(&a.to_vec()?, &[-5.0, -4.0, 0.5, 3.0, 0.0, 0.0], 1e-6);
    assert_close(&tau.to_vec()?, &[1.6, 0.0], 1e-6);
    Ok(())
}
