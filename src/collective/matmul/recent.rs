//! The routes of a device's recent products. Choosing one takes longer than a launch does.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::operand::access_width;
use super::plan::Product;
use super::route::{Route, Timed};
use super::{MatmulOptions, MatmulScalar};
use crate::matrix::Shape;
use crate::{Device, Matrix, Result};

const MAX_ROUTES: usize = 1024;

/// All that a route depends on, beside the device and the type.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    shapes: [Shape; 2],
    widths: [usize; 2],
    batch: usize,
    result_bytes: [usize; 2],
    options: MatmulOptions,
}

/// [`Route::choose`], unless it has been asked the same lately.
pub(super) fn route<T: MatmulScalar>(
    device: &Device,
    product: Product<'_, T>,
    options: &MatmulOptions,
) -> Result<Timed> {
    let key = Key {
        shapes: product.operands.each_ref().map(Matrix::shape),
        widths: product.operands.each_ref().map(access_width),
        batch: product.batch,
        result_bytes: [product.entry_bytes, product.store_bytes],
        options: options.clone(),
    };
    let recent: Arc<Mutex<FxHashMap<Key, Timed>>> = device.memo(TypeId::of::<T>(), Arc::default);
    if let Some(&route) = recent.lock().get(&key) {
        return Ok(route);
    }
    let route = Route::choose(device, product, options)?;
    let mut recent = recent.lock();
    if recent.len() >= MAX_ROUTES {
        recent.clear();
    }
    recent.insert(key, route);
    Ok(route)
}
