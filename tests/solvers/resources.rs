//! What the factorisations take of memory, and that they repeat themselves.

use compat::linalg::{self, Side};
use compat::prelude::*;
use compat::{Error, Result, Triangle};

use crate::common::{Suite, assert_error};
use crate::residuals::definite;

pub fn register(suite: &mut Suite) {
    suite.case("resources::queries_are_exact", queries_are_exact);
    suite
        .case("resources::workspace_is_a_few_panels", workspace_is_a_few_panels)
        .memory(1 << 28)
        .buffer(1 << 26);
    suite.case("resources::short_outputs_lose_nothing", short_outputs_lose_nothing);
}

type Routine<'a> = &'a dyn Fn(&Queue, &mut MatrixBuf<f32>) -> Result<compat::Event>;

/// Each gives the same bits in a lent workspace of dirt, and refuses one that is a byte short.
fn queries_are_exact(queue: &Queue) -> Result<()> {
    const ORDER: usize = 300;
    let a = MatrixBuf::from_slice(
        queue,
        ORDER,
        ORDER,
        Layout::ColumnMajor,
        definite::<f32>(ORDER, 1).as_slice(),
    )?;
    let (device, tau) = (queue.device(), queue.filled(ORDER, 1e-3)?);
    let tall = a.block(.., ..40)?;
    let routines: [(usize, Routine<'_>); 7] = [
        (linalg::potrf_workspace_bytes(device, &a), &|queue, a| {
            linalg::potrf(queue, Triangle::Lower, a, &mut queue.zeros(1)?)
        }),
        (linalg::getrf_workspace_bytes(device, &a)?, &|queue, a| {
            linalg::getrf(queue, a, &mut queue.zeros(ORDER)?, &mut queue.zeros(1)?)
        }),
        (linalg::geqrf_workspace_bytes(device, &a)?, &|queue, a| {
            linalg::geqrf(queue, a, &mut queue.zeros(ORDER)?)
        }),
        (linalg::trsm_workspace_bytes(device, Side::Left, &a), &|queue, b| {
            linalg::potrs(queue, Triangle::Lower, &a, b)
        }),
        (linalg::geqrs_workspace_bytes(&a, &tau, ORDER)?, &|queue, b| {
            linalg::geqrs(queue, &a, &tau, b)
        }),
        (linalg::syevd_workspace_bytes(device, &a, true)?, &|queue, v| {
            let (values, info) = (&mut queue.zeros(ORDER)?, &mut queue.zeros(1)?);
            linalg::syevd(queue, Triangle::Lower, &a, values, Some(v.as_matrix_mut()), info)
        }),
        (linalg::gesdd_workspace_bytes(device, tall, Some(tall), None)?, &|queue, both| {
            let (a, u) = both.block_mut(.., ..80)?.split_at_col(40)?;
            linalg::gesdd(queue, a, &mut queue.zeros(40)?, Some(u), None, &mut queue.zeros(1)?)
        }),
    ];
    for (bytes, routine) in routines {
        let (mut pooled, mut lent) = (a.try_clone()?, a.try_clone()?);
        if bytes > 0 {
            let refused = queue
                .with_workspace(&mut queue.zeros(bytes - 1)?, |queue| routine(queue, &mut lent));
            assert_error!(refused, Error::InvalidSize(_));
        }
        routine(queue, &mut pooled)?;
        queue.with_workspace(&mut queue.filled(bytes, 0xff)?, |queue| routine(queue, &mut lent))?;
        assert!(pooled.to_vec()? == lent.to_vec()?);
    }
    Ok(())
}

fn workspace_is_a_few_panels(queue: &Queue) -> Result<()> {
    const ORDER: usize = 4095;
    let (device, a) = (queue.device(), MatrixBuf::<f32>::zeros(queue, ORDER, ORDER)?);
    let partial_products = device.info().compute_units.unwrap_or(16) * 128 * 128;
    let all = [
        linalg::potrf_workspace_bytes(device, &a),
        linalg::getrf_workspace_bytes(device, a.t())?,
        linalg::geqrf_workspace_bytes(device, &a)?,
        linalg::trsm_workspace_bytes(device, Side::Right, &a),
    ];
    assert!(all.iter().all(|&bytes| bytes <= 4 * (600 * ORDER + partial_products)), "{all:?}");

    let (whole, tall) = (Some(a.as_matrix()), a.block(.., ..ORDER / 2)?);
    let square = a.block(..ORDER / 2, ..ORDER / 2)?;
    let squares = [
        (linalg::syevd_workspace_bytes(device, &a, true)?, 3 * ORDER * ORDER),
        (linalg::gesdd_workspace_bytes(device, &a, whole, whole)?, 3 * ORDER * ORDER),
        (linalg::gesdd_workspace_bytes(device, tall, Some(tall), Some(square))?, ORDER * ORDER),
        (linalg::gesdd_workspace_bytes(device, &a, None, None)?, 0),
    ];
    let panels = 1100 * ORDER + 2 * partial_products;
    assert!(squares.iter().all(|&(bytes, most)| bytes <= 4 * (most + panels)), "{squares:?}");
    Ok(())
}

fn short_outputs_lose_nothing(queue: &Queue) -> Result<()> {
    let mut a = MatrixBuf::batch_from_slice(queue, 2, 2, 2, Layout::RowMajor, &[2.0f32; 8])?;
    let words = |len| queue.zeros::<i32>(len);
    assert_error!(linalg::potrf(queue, Triangle::Lower, &mut a, &mut words(1)?), Error::InvalidSize(text) if text.contains("info"));
    assert_error!(linalg::getrf(queue, &mut a, &mut words(3)?, &mut words(2)?), Error::InvalidSize(text) if text.contains("pivots"));
    assert_error!(linalg::geqrf(queue, &mut a, &mut queue.zeros(3)?), Error::InvalidSize(text) if text.contains("tau"));
    assert_eq!(a.to_vec()?, [2.0; 8]);
    Ok(())
}
