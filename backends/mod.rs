//! The backends, and the enums that dispatch over them.
//!
//! Each backend has the same files and the same type names: `Adapter` (`info.rs`), `Device`,
//! `Queue`, `Marker`, `Memory` and `Program`.

#[cfg(any(feature = "cuda", feature = "opencl"))]
pub mod c;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod host;
pub mod intrinsics;
#[cfg(feature = "opencl")]
pub mod opencl;
mod profiles;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use std::sync::Arc;
use std::time::Duration;

use enum_dispatch::enum_dispatch;

pub use self::profiles::DeviceProfile;
use crate::backend::*;
use crate::{Backend, DeviceInfo, Error, MemoryInfo, Result, ir};

/// Declares an enum with one variant for each backend's type of the given name.
macro_rules! over_backends {
    ($(#[$attribute:meta])* $name:ident($item:ident)) => {
        $(#[$attribute])*
        #[allow(clippy::large_enum_variant, reason = "each lives in one place, behind a pointer")]
        pub enum $name {
            #[cfg(feature = "cuda")]
            Cuda(cuda::$item),
            #[cfg(feature = "opencl")]
            OpenCl(opencl::$item),
            #[cfg(feature = "wgpu")]
            Wgpu(wgpu::$item),
            Host(host::$item),
        }

        impl Sealed for $name {}
        #[cfg(feature = "cuda")]
        over_backends!(@variant $name::Cuda(cuda::$item));
        #[cfg(feature = "opencl")]
        over_backends!(@variant $name::OpenCl(opencl::$item));
        #[cfg(feature = "wgpu")]
        over_backends!(@variant $name::Wgpu(wgpu::$item));
        over_backends!(@variant $name::Host(host::$item));
    };
    (@variant $name:ident::$variant:ident($item:ty)) => {
        impl Sealed for $item {}

        impl Variant<$item> for $name {
            fn variant(&self) -> Result<&$item> {
                #[allow(unreachable_patterns, reason = "the host may be the only backend")]
                match self {
                    Self::$variant(item) => Ok(item),
                    _ => Err(Error::InvalidArgument("the handle belongs to another backend".into())),
                }
            }
        }
    };
}

/// Gets one backend's handle back out of an enum.
pub trait Variant<T> {
    fn variant(&self) -> Result<&T>;
}

over_backends!(
    #[enum_dispatch(DeviceInfoApi)]
    AnyAdapter(Adapter)
);
over_backends!(
    #[enum_dispatch(DeviceApi)]
    AnyDevice(Device)
);
over_backends!(
    #[enum_dispatch(QueueApi)]
    AnyQueue(Queue)
);
over_backends!(
    #[enum_dispatch(MarkerApi)]
    AnyMarker(Marker)
);
over_backends!(
    #[enum_dispatch(MemoryApi)]
    AnyMemory(Memory)
);
over_backends!(AnyProgram(Program));

/// Loads a backend's driver and lists its devices in a stable order, without opening any.
///
/// The error says why the backend cannot be used, and what to install. With `check`, the host device
/// checks every kernel.
pub fn enumerate(backend: Backend, check: bool) -> Result<Vec<AnyAdapter>, String> {
    fn erased<A: Into<AnyAdapter>>(adapters: Vec<A>) -> Vec<AnyAdapter> {
        adapters.into_iter().map(Into::into).collect()
    }
    #[allow(unreachable_patterns, reason = "every feature may be on")]
    match backend {
        #[cfg(feature = "cuda")]
        Backend::Cuda => cuda::enumerate().map(erased),
        #[cfg(feature = "opencl")]
        Backend::OpenCl => opencl::enumerate().map(erased),
        #[cfg(feature = "wgpu")]
        Backend::Wgpu => wgpu::enumerate().map(erased),
        Backend::Host => Ok(erased(vec![host::Adapter::new(check)])),
        _ => Err(format!("this program was built without compat's `{backend}` feature")),
    }
}
