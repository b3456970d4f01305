//! The kernel language, construct by construct, on every device.

#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod atomics;
mod basics;
mod casts;
mod control;
mod debugging;
mod differential;
mod faults;
mod floats;
mod idioms;
mod indices;
mod integers;
mod memory;
mod passes;
mod ranges;
mod refusals;
mod soundness;
mod sub_groups;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut suite = common::Suite::new();
    basics::register(&mut suite);
    arguments::register(&mut suite);
    control::register(&mut suite);
    ranges::register(&mut suite);
    memory::register(&mut suite);
    atomics::register(&mut suite);
    soundness::register(&mut suite);
    sub_groups::register(&mut suite);
    integers::register(&mut suite);
    casts::register(&mut suite);
    floats::register(&mut suite);
    faults::register(&mut suite);
    refusals::register(&mut suite);
    idioms::register(&mut suite);
    debugging::register(&mut suite);
    passes::register(&mut suite);
    indices::register(&mut suite);
    differential::register(&mut suite);
    suite.run()
}

/// Defines the same functions twice: in `traced` as kernel helpers, where `V<T>` is `Val<T>`, and
/// in `plain` as ordinary Rust, where it is `T`. So rustc itself says what each one must give.
macro_rules! twins {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? { $($body:tt)* })*) => {
        mod traced {
            use super::*;
            type V<T> = Val<T>;
            $(#[device] pub(super) fn $name $parameters $(-> $result)? { $($body)* })*
        }

        mod plain {
            #[allow(unused_imports)]
            use super::*;
            type V<T> = T;
            $(pub(super) fn $name $parameters $(-> $result)? { $($body)* })*
        }
    };
}
pub(crate) use twins;
