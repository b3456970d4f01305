//! Points out the lines at which integer arithmetic wraps.

use std::collections::BTreeSet;
use std::sync::Once;

use parking_lot::Mutex;

use crate::ir::{Binary, Site};

pub struct WrapNote {
    op: Binary,
    site: Site,
    reached: Once,
}

impl WrapNote {
    pub fn new(op: Binary, site: Site) -> Self {
        Self { op, site, reached: Once::new() }
    }

    /// A process names each operator once, however often it is unrolled, inlined or compiled.
    #[cold]
    pub fn point_out(&self, kernel: &str) {
        static NAMED: Mutex<BTreeSet<(Site, char)>> = Mutex::new(BTreeSet::new());
        self.reached.call_once(|| {
            let (symbol, method) = match self.op {
                Binary::Add => ('+', "wrapping_add"),
                Binary::Sub => ('-', "wrapping_sub"),
                _ => ('*', "wrapping_mul"),
            };
            if NAMED.lock().insert((self.site, symbol)) {
                eprintln!(
                    "warning: kernel `{kernel}` at {}: `{symbol}` overflows and wraps; use a wider \
                     type, or `{method}` if that is meant",
                    self.site
                );
            }
        });
    }
}
