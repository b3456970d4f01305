//! The routes of a device's recent products. Choosing one takes longer than a launch does.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::operand::is_aligned;
use super::route::Route;
use super::{Engine, MatmulOptions, MatmulScalar, RowSource, Tiling};
use crate::matrix::Shape;
use crate::{Device, Matrix, Result};

const MAX_ROUTES: usize = 256;

/// All that a route depends on, beside the device and the type.
#[derive(PartialEq, Eq, Hash)]
struct Product {
    shapes: [Shape; 2],
    aligned: [bool; 2],
    batch: usize,
    options: (bool, Option<Engine>, Option<Tiling>, RowSource, [Option<usize>; 2]),
}

/// [`Route::choose`], unless it has been asked the same lately.
pub(super) fn route<T: MatmulScalar>(
    device: &Device,
    operands: [Matrix<'_, T>; 2],
    batch: usize,
    options: &MatmulOptions,
) -> Result<Route> {
    let MatmulOptions { tf32, engine, tiling, splits, rows, most_partial_bytes } = *options;
    let product = Product {
        shapes: operands.each_ref().map(Matrix::shape),
        aligned: operands.each_ref().map(is_aligned),
        batch,
        options: (tf32, engine, tiling, rows, [splits, most_partial_bytes]),
    };
    let recent: Arc<Mutex<FxHashMap<Product, Route>>> =
        device.memo(TypeId::of::<T>(), Arc::default);
    if let Some(&route) = recent.lock().get(&product) {
        return Ok(route);
    }
    let route = Route::choose(device, operands, batch, options)?;
    let mut recent = recent.lock();
    if recent.len() >= MAX_ROUTES {
        recent.clear();
    }
    recent.insert(product, route);
    Ok(route)
}
