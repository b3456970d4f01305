//! Each thread's current device, and the functions that work on it.

use std::cell::RefCell;

use super::registry::{get_device_id, registry};
use super::{Context, Device, DeviceChoice, Order, Queue};
use crate::Result;

thread_local! {
    /// `None` for the process's default.
    static CURRENT: RefCell<Option<Device>> = const { RefCell::new(None) };
}

/// Makes a device current for this thread, and returns it. On an error the current device stays.
///
/// ```
/// let first = compat::select_device(0)?;
/// assert_eq!(compat::select_device("*:*")?, first);
/// assert!(compat::select_device(compat::device_count()?).is_err());
/// assert_eq!(compat::get_current_device()?, first);
/// # Ok::<(), compat::Error>(())
/// ```
pub fn select_device(device: impl DeviceChoice) -> Result<Device> {
    let device = registry()?.find(device.choice())?;
    // It fails only while the thread is ending, when no choice can last.
    let _ = CURRENT.try_with(|current| current.replace(Some(device.clone())));
    Ok(device)
}

/// This thread's current device. It starts as the process's default.
pub fn get_current_device() -> Result<Device> {
    match CURRENT.try_with(|current| current.borrow().clone()) {
        Ok(Some(device)) => Ok(device),
        _ => Ok(registry()?.default.clone()),
    }
}

/// The id of this thread's current device.
pub fn get_current_device_id() -> Result<usize> {
    get_device_id(&get_current_device()?)
}

/// The current device's [default queue](Device::default_queue).
pub fn get_default_queue() -> Result<Queue> {
    get_current_device()?.default_queue()
}

/// [Replaces](Device::set_default_queue) the current device's default queue.
pub fn set_default_queue(queue: &Queue) -> Result<()> {
    get_current_device()?.set_default_queue(queue)
}

/// Makes a queue on the current device.
pub fn create_queue(order: Order) -> Result<Queue> {
    get_current_device()?.create_queue(order)
}

/// The current device's context.
pub fn get_default_context() -> Result<Context> {
    get_current_device()?.context()
}

/// Waits for [every queue](Device::wait_all_queues) of the current device.
pub fn wait() -> Result<()> {
    get_current_device()?.wait_all_queues()
}
