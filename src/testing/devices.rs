//! Running one test on every device.

use crate::{Order, Queue, Result};

/// Runs `test` with a fresh in-order queue on each device, and waits for its work.
///
/// It prints each device's name first, so that the captured output of a failed test shows where it
/// failed.
///
/// # Errors
///
/// The first error of the test, or of the work that it left on its queue.
pub fn for_each_device(mut test: impl FnMut(&Queue) -> Result<()>) -> Result<()> {
    for device in crate::devices()? {
        println!("on {device}");
        let queue = device.create_queue(Order::InOrder)?;
        test(&queue)?;
        queue.wait()?;
    }
    Ok(())
}
