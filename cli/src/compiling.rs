//! Shows on the terminal which kernel is being compiled, by following the library's `compile` spans.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, WeakProgressBar};

use crate::spans::{Watch, Watching};

static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// From now on, the bar's prefix says what is being compiled.
pub fn show_in(bar: &ProgressBar) {
    // It fails only if this has been called before.
    _ = tracing::subscriber::set_global_default(Watching(Compiles));
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
}

fn show(text: String) {
    let bar =
        BAR.lock().unwrap_or_else(PoisonError::into_inner).as_ref().and_then(|it| it.upgrade());
    bar.into_iter().for_each(|bar| bar.set_prefix(text.clone()));
}

struct Compiles;

impl Watch for Compiles {
    const SPAN: &str = "compile";

    fn start(&self, kernel: &str) {
        show(format!("compiling {kernel}"));
    }

    fn end(&self) {
        show(String::new());
    }
}
