//! Forming and applying Q and P.

use compat::linalg::{self, BidiagonalOptions, Side, Unitary};
use compat::testing::{HostMatrix, assert_frobenius};
use compat::{AsView, Error, Layout, Queue, Result};

use crate::common::{Suite, assert_error};
use crate::support::*;

const SHAPES: [(usize, usize); 5] = [(29, 18), (18, 29), (9, 9), (1, 5), (5, 1)];

pub fn register(suite: &mut Suite) {
    suite.case("unitary::bad_sizes", bad_sizes);
    for_each_type!(|T, name| {
        let every_shape = |queue: &Queue| {
            SHAPES
                .into_iter()
                .zip(LAYOUTS.into_iter().cycle())
                .try_for_each(|(shape, layout)| check::<T>(queue, shape, layout, 1))
        };
        suite.case(format!("unitary::form_and_apply::{name}"), every_shape).for_blas_type::<T>();
    });
    suite
        .case("unitary::batched", |queue| check::<f32>(queue, (12, 10), Layout::ColumnMajor, 2))
        .posing();
}

fn check<T: Scalar>(
    queue: &Queue,
    (m, n): (usize, usize),
    layout: Layout,
    batch: usize,
) -> Result<()> {
    let options = BidiagonalOptions::default().block_size(8);
    let tolerance = 32.0 * epsilon::<T>();
    let members = HostMatrix::<T>::random_batch(m, n, batch, 1);
    let (mut reduced, mut out) =
        reduce_on_device(queue, Memory::Buffer, &members, layout, &options)?;
    let reductions = out.read(&reduced.read()?)?;
    let (a, [tauq, taup]) = (reduced.matrix()?, out.taus.each_mut().map(Stored::view_mut));
    let (q, p) =
        (Unitary::q(a.as_matrix(), tauq.as_view())?, Unitary::p(a.as_matrix(), taup.as_view())?);

    let place = |members: &[HostMatrix<T>]| Placed::new(queue, Memory::Buffer, members, layout, 1);
    let form = |unitary, rows, cols| {
        let mut out = place(&vec![HostMatrix::constant(rows, cols, nan()); batch])?;
        linalg::form_unitary(queue, unitary, out.matrix()?, &options)?;
        out.read()
    };
    let steps = m.min(n);
    let (thin_qs, thin_p_adjoints) = (form(q, m, steps)?, form(p.adjoint(), steps, n)?);
    for (index, reduction) in reductions.iter().enumerate() {
        let b =
            HostMatrix::from_fn(steps, steps, |i, j| match if m >= n { (i, j) } else { (j, i) } {
                (i, j) if i == j => reduction.d[i],
                (i, j) if i + 1 == j => reduction.e[i],
                _ => 0.0,
            });
        let rebuilt = product(&product(&thin_qs[index], &b)?, &thin_p_adjoints[index])?;
        assert_frobenius(rebuilt.as_slice(), members[index].as_slice(), tolerance);
    }

    for unitary in [q, q.adjoint(), p, p.adjoint()] {
        let order = unitary.order();
        let explicit = form(unitary, order, order)?;
        let (wide, tall) = (
            HostMatrix::random_batch(order, 7, batch, 2),
            HostMatrix::random_batch(7, order, batch, 3),
        );
        let (mut left, mut right) = (place(&wide)?, place(&tall)?);
        linalg::apply_unitary(queue, Side::Left, unitary, left.matrix()?, &options)?;
        linalg::apply_unitary(queue, Side::Right, unitary, right.matrix()?, &options)?;
        let (left, right) = (left.read()?, right.read()?);
        for (index, u) in explicit.iter().enumerate() {
            let identity = HostMatrix::<f64>::identity(order, order);
            assert_frobenius(product(&u.adjoint(), u)?.as_slice(), identity.as_slice(), tolerance);
            assert_frobenius(
                left[index].as_slice(),
                product(u, &wide[index])?.as_slice(),
                tolerance,
            );
            assert_frobenius(
                right[index].as_slice(),
                product(&tall[index], u)?.as_slice(),
                tolerance,
            );
        }
    }
    Ok(())
}

fn bad_sizes(queue: &Queue) -> Result<()> {
    let zeros = |rows, cols| {
        Placed::single(queue, &HostMatrix::constant(rows, cols, 0f32), Layout::ColumnMajor)
    };
    let (mut a, tau, options) =
        (zeros(6, 4)?, queue.zeros::<f32>(4)?, BidiagonalOptions::default());
    let a = a.matrix()?;
    assert_error!(Unitary::q(a.as_matrix(), tau.view(..3)?), Error::InvalidSize(_));
    let q = Unitary::q(a.as_matrix(), &tau)?;
    assert_error!(
        linalg::form_unitary(queue, q, zeros(5, 4)?.matrix()?, &options),
        Error::InvalidSize(_)
    );
    assert_error!(
        linalg::form_unitary(queue, q, zeros(6, 7)?.matrix()?, &options),
        Error::InvalidSize(_)
    );
    assert_error!(
        linalg::apply_unitary(queue, Side::Right, q, zeros(6, 4)?.matrix()?, &options),
        Error::InvalidSize(_)
    );
    linalg::apply_unitary(queue, Side::Left, q, zeros(6, 0)?.matrix()?, &options)?.wait()
}
