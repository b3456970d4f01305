//! Describes a card without creating a context.

use cudarc::driver::result::device;
use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute, CUdevice_attribute::*};

use super::nvrtc::Nvrtc;
use super::{Device, During};
use crate::backend::DeviceInfoApi;
use crate::backends::AnyDevice;
use crate::backends::c::{Dialect, Target};
use crate::backends::intrinsics::Intrinsics;
use crate::{Aspect, Backend, DeviceInfo, DeviceKind, Error, Family, PciAddress, Result};

/// What the programming guide promises of every allocation.
const BASE_ALIGNMENT_BYTES: usize = 256;

#[derive(Clone)]
pub struct Adapter {
    pub(super) ordinal: usize,
    pub(super) info: DeviceInfo,
    pub(super) target: Target,
    pub(super) nvrtc: &'static Nvrtc,
}

impl Adapter {
    pub(super) fn new(ordinal: i32) -> Result<Self> {
        let card = Card(device::get(ordinal).during("finding a CUDA device")?);
        let mut driver = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { sys::cuDriverGetVersion(&mut driver) }.during("asking the driver's version")?;
        let driver = (driver as u32 / 1000, driver as u32 % 1000 / 10);

        let major: u32 = card.require(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor: u32 = card.require(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let sm = 10 * major + minor;
        let nvrtc = Nvrtc::find(driver.0, sm).map_err(Error::NoDevice)?;

        let target = Target { dialect: Dialect::Cuda, intrinsics: Intrinsics::Nvidia { sm } };
        let architecture = format!("sm_{sm}");
        let mut info = DeviceInfo {
            family: Family::of(&architecture),
            architecture: Some(architecture),
            major_version: Some(major),
            minor_version: Some(minor),
            driver_version: Some(format!("CUDA {}.{}", driver.0, driver.1)),
            has_root_barrier: card.flag(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) == Some(true)
                && sm >= 70,
            ..card.describe()?
        };
        target.intrinsics.describe(&mut info);
        if sm == 90 {
            info.aspects.push(Aspect::WarpGroupMatrix);
        }
        info.aspects.sort();
        info.derive_element_types();
        Ok(Self { ordinal: ordinal as usize, info, target, nvrtc })
    }
}

impl DeviceInfoApi for Adapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self) -> Result<AnyDevice> {
        Device::open(self.clone()).map(Into::into)
    }
}

/// A handle that the driver gave.
struct Card(CUdevice);

impl Card {
    fn require<T: TryFrom<i32>>(&self, attribute: CUdevice_attribute) -> Result<T> {
        let operation = "describing a CUDA device";
        // SAFETY: the handle is the driver's own.
        let value = unsafe { device::get_attribute(self.0, attribute) }.during(operation)?;
        let message = || format!("{attribute:?} is {value}");
        T::try_from(value).map_err(|_| Error::Driver { operation, message: message() })
    }

    fn get<T: TryFrom<i32>>(&self, attribute: CUdevice_attribute) -> Option<T> {
        self.require(attribute).ok()
    }

    fn flag(&self, attribute: CUdevice_attribute) -> Option<bool> {
        self.get::<i32>(attribute).map(|value| value != 0)
    }

    fn megahertz(&self, attribute: CUdevice_attribute) -> Option<u32> {
        self.get::<u32>(attribute)
            .filter(|&kilohertz| kilohertz > 0)
            .map(|kilohertz| kilohertz / 1000)
    }

    fn sizes<const N: usize>(&self, attributes: [CUdevice_attribute; N]) -> Result<[usize; N]> {
        let mut sizes = [0; N];
        for (size, attribute) in sizes.iter_mut().zip(attributes) {
            *size = self.require(attribute)?;
        }
        Ok(sizes)
    }

    fn uuid(&self) -> Option<[u8; 16]> {
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: the handle is the driver's own, and the pointer is to a live UUID.
        unsafe { sys::cuDeviceGetUuid_v2(&mut uuid, self.0) }.result().ok()?;
        Some(bytemuck::cast(uuid.bytes))
    }

    /// Drivers before CUDA 12.8 do not tell it.
    fn model_number(&self) -> Option<u32> {
        /// It is newer than cudarc's enum. The vendor is in the low half of its value.
        const GPU_PCI_DEVICE_ID: u32 = 139;
        type Query = unsafe extern "C" fn(*mut u32, u32, CUdevice) -> sys::CUresult;
        let mut ids = 0;
        // SAFETY: the type is the function's, with the enum as its number, and the pointer is live.
        let status = unsafe {
            let query = sys::culib().get::<Query>(b"cuDeviceGetAttribute").ok()?;
            query(&mut ids, GPU_PCI_DEVICE_ID, self.0)
        };
        status.result().ok().map(|()| ids >> 16)
    }

    fn pci_address(&self) -> Option<PciAddress> {
        Some(PciAddress {
            domain: self.get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
            bus: self.get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
            device: self.get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            function: 0,
        })
    }

    fn aspects(&self) -> Vec<Aspect> {
        use Aspect::*;
        let mut aspects = vec![Fp64, Fp64Transcendentals, Int64, Atomic64, QueueProfiling];
        let optional = [
            (CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, ConcurrentWork),
            (CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, ManagedMemory),
        ];
        let present =
            optional.into_iter().filter(|(attribute, _)| self.flag(*attribute) == Some(true));
        aspects.extend(present.map(|(_, aspect)| aspect));
        aspects
    }

    fn describe(&self) -> Result<DeviceInfo> {
        // SAFETY: the handle is the driver's own.
        let total = unsafe { device::total_mem(self.0) }.during("asking a CUDA device's memory")?;
        let integrated = self.flag(CU_DEVICE_ATTRIBUTE_INTEGRATED);
        let shared: usize = self.require(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let shared_on_request = self.get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        Ok(DeviceInfo {
            name: device::get_name(self.0).during("asking a CUDA device's name")?,
            vendor: Some("NVIDIA".into()),
            backend: Backend::Cuda,
            kind: DeviceKind::Gpu,
            integrated,
            host_unified_memory: integrated,
            native_host_atomics: self.flag(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED),
            clock_mhz: self.megahertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
            memory_clock_mhz: self.megahertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
            memory_bus_width_bits: self.get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
            compute_units: self.get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            global_memory_bytes: Some(total as u64),
            local_memory_bytes: shared.max(shared_on_request.unwrap_or(0)),
            cache_bytes: self.get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
            max_allocation_bytes: total as u64,
            base_alignment_bytes: Some(BASE_ALIGNMENT_BYTES),
            max_work_group_size: self.require(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_work_item_sizes: self.sizes([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?,
            max_nd_range_groups: self.sizes([
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?,
            max_work_items_per_compute_unit: self
                .get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
            max_registers_per_work_group: self.get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
            vendor_device_id: self.model_number(),
            uuid: self.uuid(),
            pci_address: self.pci_address(),
            max_image_1d_pixels: self.get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH),
            max_image_2d_pixels: self
                .sizes([
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
                ])
                .ok(),
            max_image_3d_pixels: self
                .sizes([
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
                ])
                .ok(),
            subnormals: Some(true),
            nan_and_infinity: Some(true),
            aspects: self.aspects(),
            ..DeviceInfo::default()
        })
    }
}
