//! Describes a device without creating a context.

use bytemuck::Pod;
use ocl::ffi::*;

use super::handle::{Raw, query, query_one, query_text};
use super::{Device, loader};
use crate::backend::DeviceInfoApi;
use crate::backends::AnyDevice;
use crate::backends::c::{Dialect, Target};
use crate::backends::intrinsics::Intrinsics;
use crate::{Aspect, Backend, DeviceInfo, DeviceKind, Family, PciAddress, Result, parse_version};

// Queries of extensions, from Khronos's cl_ext.h. A device that lacks one refuses it.
const UUID_KHR: u32 = 0x106A;
const PCI_BUS_INFO_KHR: u32 = 0x410F;
const COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
const COMPUTE_CAPABILITY_MINOR_NV: u32 = 0x4001;
const REGISTERS_PER_BLOCK_NV: u32 = 0x4002;
const INTEGRATED_MEMORY_NV: u32 = 0x4006;
const PCI_BUS_ID_NV: u32 = 0x4008;
const PCI_SLOT_ID_NV: u32 = 0x4009;
const PCI_DOMAIN_ID_NV: u32 = 0x400A;
const PCIE_ID_AMD: u32 = 0x4034;
const TOPOLOGY_AMD: u32 = 0x4037;
const BOARD_NAME_AMD: u32 = 0x4038;
const GLOBAL_FREE_MEMORY_AMD: u32 = 0x4039;
const WAVEFRONT_WIDTH_AMD: u32 = 0x4043;
const SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
const ID_INTEL: u32 = 0x4251;
const EUS_PER_SUB_SLICE_INTEL: u32 = 0x4254;
/// From OpenCL 2.1.
const MAX_NUM_SUB_GROUPS: u32 = 0x105C;

const INTEL: u32 = 0x8086;
/// The execution units in a sub-slice of the Intel GPUs whose drivers are too old to tell.
const OLD_EUS_PER_SUB_SLICE: usize = 8;
/// Smaller sub-groups are not worth their shuffles, though a CPU's driver may offer them.
const SMALLEST_SUB_GROUP: usize = 4;

#[derive(Clone)]
pub struct Adapter {
    pub(super) id: DeviceId,
    pub(super) platform_name: String,
    pub(super) info: DeviceInfo,
    pub(super) target: Target,
    pub(super) is_pocl_on_cpu: bool,
}

impl Adapter {
    /// The error says why the device cannot be used.
    pub(super) fn new(platform: Raw, device: Raw) -> Result<Self, String> {
        let id = DeviceId { platform, device };
        let name = id.text(CL_DEVICE_NAME).ok_or("an OpenCL device does not give its name")?;
        let version = id.text(CL_DEVICE_VERSION).and_then(|text| parse_version(&text));
        if version < Some((1, 2)) {
            return Err(format!("{name} is older than OpenCL 1.2; update its driver"));
        }
        let needs = [CL_DEVICE_AVAILABLE, CL_DEVICE_COMPILER_AVAILABLE, CL_DEVICE_ENDIAN_LITTLE];
        if needs.into_iter().any(|need| id.flag(need) == Some(false)) {
            return Err(format!("{name} is unavailable, big-endian or without a compiler"));
        }
        // SAFETY: the platform is the loader's own, and `query_text` gives the room that it states.
        let platform_name = query_text(|room, value, size| unsafe {
            loader::clGetPlatformInfo(platform, CL_PLATFORM_NAME, room, value, size)
        });
        let platform_name = platform_name.unwrap_or_default();

        // Other platforms drive NVIDIA's cards too, with compilers that take no inline PTX.
        let sm = id.compute_capability();
        let ptx = sm.filter(|_| platform_name == "NVIDIA CUDA");
        // AMD's name for a device is its architecture.
        let gfx = name.split(':').next().filter(|name| name.starts_with("gfx")).map(str::to_owned);
        let architecture = sm.map(|sm| format!("sm_{sm}")).or(gfx);
        let limits = id.describe(ptx.is_some());
        let mut info = DeviceInfo {
            family: architecture.as_deref().and_then(Family::of).or_else(|| id.intel_family()),
            architecture,
            major_version: version.map(|(major, _)| major),
            minor_version: version.map(|(_, minor)| minor),
            ..limits.ok_or_else(|| format!("{name} does not give its limits"))?
        };
        info.name = id.text(BOARD_NAME_AMD).unwrap_or(name);
        let is_pocl_on_cpu =
            platform_name == "Portable Computing Language" && info.kind == DeviceKind::Cpu;
        // PoCL builds a CPU's sub-groups from work-group barriers, so they cannot diverge, and some
        // of its releases abort on a shuffle.
        if is_pocl_on_cpu {
            info.sub_group_sizes.clear();
        }
        let intrinsics = ptx.map_or_else(|| id.intrinsics(&info), |sm| Intrinsics::Nvidia { sm });
        intrinsics.describe(&mut info);
        let target = Target { dialect: Dialect::OpenCl, intrinsics };
        info.aspects.sort();
        info.derive_element_types();
        Ok(Self { id, platform_name, info, target, is_pocl_on_cpu })
    }

    /// Whether a kernel's launches need [`Turns`](super::turns::Turns).
    pub(super) fn takes_turns(&self) -> bool {
        let release = self.info.driver_version.as_deref().and_then(parse_version);
        self.is_pocl_on_cpu && release < Some((6, 0))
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

/// A root device and its platform, which live as long as the process.
#[derive(Clone, Copy)]
pub(super) struct DeviceId {
    pub platform: Raw,
    pub device: Raw,
}

// SAFETY: the handles are never released, and every call that takes them is thread-safe.
unsafe impl Send for DeviceId {}
// SAFETY: as for `Send`.
unsafe impl Sync for DeviceId {}

impl DeviceId {
    fn getter(self, name: u32) -> impl Fn(usize, Raw, *mut usize) -> i32 {
        // SAFETY: the device is live, and the `query` functions give the room that they state.
        move |room, value, size| unsafe {
            loader::clGetDeviceInfo(self.device, name, room, value, size)
        }
    }

    fn get<T: Pod>(self, name: u32) -> Option<T> {
        query_one(self.getter(name)).ok()
    }

    fn text(self, name: u32) -> Option<String> {
        query_text(self.getter(name))
    }

    fn flag(self, name: u32) -> Option<bool> {
        self.get::<u32>(name).map(|value| value != 0)
    }

    fn count(self, name: u32) -> Option<usize> {
        self.get::<u32>(name).filter(|&count| count > 0).map(|count| count as usize)
    }

    fn has_bit(self, name: u32, bit: u64) -> Option<bool> {
        self.get::<u64>(name).map(|bits| bits & bit != 0)
    }

    pub fn rounds_division_correctly(self) -> bool {
        self.has_bit(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == Some(true)
    }

    /// Only AMD's drivers tell.
    pub fn free_bytes(self) -> Option<u64> {
        let kibibytes = query::<usize>(self.getter(GLOBAL_FREE_MEMORY_AMD))?;
        kibibytes.first().map(|&free| free as u64 * 1024)
    }

    fn compute_capability(self) -> Option<u32> {
        let major: u32 = self.get(COMPUTE_CAPABILITY_MAJOR_NV)?;
        Some(10 * major + self.get::<u32>(COMPUTE_CAPABILITY_MINOR_NV)?)
    }

    fn pci_address(self) -> Option<PciAddress> {
        let nvidia = || {
            let slot: u32 = self.get(PCI_SLOT_ID_NV)?;
            let domain = self.get(PCI_DOMAIN_ID_NV).unwrap_or(0);
            Some([domain, self.get(PCI_BUS_ID_NV)?, slot >> 3, slot & 7])
        };
        let amd = || {
            let [.., bus, device, function] = self.get::<[u8; 24]>(TOPOLOGY_AMD)?;
            Some([0, bus, device, function].map(u32::from))
        };
        let [domain, bus, device, function] =
            self.get(PCI_BUS_INFO_KHR).or_else(nvidia).or_else(amd)?;
        Some(PciAddress { domain, bus: bus as u8, device: device as u8, function: function as u8 })
    }

    fn image_limits<const N: usize>(self, names: [u32; N]) -> Option<[usize; N]> {
        let limits = names.map(|name| self.get(name).unwrap_or(0));
        (self.flag(CL_DEVICE_IMAGE_SUPPORT)? && !limits.contains(&0)).then_some(limits)
    }

    /// A test for the device's extensions.
    fn extensions(self) -> impl Fn(&str) -> bool {
        let extensions = self.text(CL_DEVICE_EXTENSIONS).unwrap_or_default();
        move |name| extensions.split_whitespace().any(|extension| extension == name)
    }

    fn is_intel_gpu(self) -> bool {
        self.get(CL_DEVICE_VENDOR_ID) == Some(INTEL)
            && self.has_bit(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU) == Some(true)
    }

    fn intel_family(self) -> Option<Family> {
        /// Its major version lies from bit 22, and in older drivers from bit 16.
        const IP_VERSION_INTEL: u32 = 0x4250;
        let version: u32 = self.get(IP_VERSION_INTEL).filter(|_| self.is_intel_gpu())?;
        let major = if version >> 22 > 0 { version >> 22 } else { version >> 16 };
        (major >= 12).then_some(Family::Xe)
    }

    /// Intel's GPUs count execution units, but a work-group runs on a whole sub-slice of those.
    fn compute_units(self) -> Option<usize> {
        let reported = self.count(CL_DEVICE_MAX_COMPUTE_UNITS)?;
        let per_unit = match self.is_intel_gpu() {
            true => self.count(EUS_PER_SUB_SLICE_INTEL).unwrap_or(OLD_EUS_PER_SUB_SLICE),
            false => 1,
        };
        Some(reported.div_ceil(per_unit))
    }

    /// The sizes that the driver lists. If it lists none, the largest work-group has its most
    /// sub-groups at their smallest size.
    fn sub_group_sizes(self, max_work_group_size: usize) -> Vec<usize> {
        let wavefront = || self.count(WAVEFRONT_WIDTH_AMD).map(|width| vec![width]);
        let implied =
            || self.count(MAX_NUM_SUB_GROUPS).map(|most| vec![max_work_group_size / most]);
        let listed = query(self.getter(SUB_GROUP_SIZES_INTEL)).filter(|sizes| !sizes.is_empty());
        let mut sizes = listed.or_else(wavefront).or_else(implied).unwrap_or_default();
        sizes.retain(|&size| size.is_power_of_two() && size >= SMALLEST_SUB_GROUP);
        sizes
    }

    /// What a compiler other than NVIDIA's offers.
    fn intrinsics(self, info: &DeviceInfo) -> Intrinsics {
        let has = self.extensions();
        // The version of AMD's driver says whether its compiler is the one built on LLVM.
        let is_llvm = info.driver_version.as_ref().is_some_and(|version| version.contains("LC"));
        let gfx = info.architecture.as_ref().and_then(|name| name.strip_prefix("gfx"));
        let gfx = gfx.and_then(|number| u32::from_str_radix(number, 16).ok());
        match gfx {
            _ if info.sub_group_sizes.is_empty() => Intrinsics::None,
            Some(gfx @ 0x800..) if is_llvm && has("cl_khr_subgroups") => Intrinsics::Amd { gfx },
            _ if has("cl_intel_subgroup_matrix_multiply_accumulate") => Intrinsics::IntelMatrices,
            _ if has("cl_intel_subgroups") => Intrinsics::SubGroups,
            _ if has("cl_khr_subgroup_shuffle") && info.major_version >= Some(2) => {
                Intrinsics::SubGroups
            }
            _ => Intrinsics::None,
        }
    }

    fn aspects(self) -> Vec<Aspect> {
        let has = self.extensions();
        let full = self.text(CL_DEVICE_PROFILE).is_some_and(|profile| profile == "FULL_PROFILE");
        let set = |name, bit| self.has_bit(name, bit) == Some(true);
        let aspects = [
            (Aspect::Fp64, has("cl_khr_fp64")),
            (Aspect::Fp64Transcendentals, has("cl_khr_fp64")),
            (Aspect::Int64, full || has("cles_khr_int64")),
            (
                Aspect::Atomic64,
                has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
            ),
            (
                Aspect::ManagedMemory,
                set(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            ),
            (
                Aspect::ConcurrentWork,
                set(CL_DEVICE_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
            ),
            (Aspect::QueueProfiling, set(CL_DEVICE_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE)),
        ];
        aspects.into_iter().filter_map(|(aspect, present)| present.then_some(aspect)).collect()
    }

    fn describe(self, is_nvidia: bool) -> Option<DeviceInfo> {
        let kind = match self.get::<u64>(CL_DEVICE_TYPE)? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            _ => DeviceKind::Accelerator,
        };
        let unified = self.flag(CL_DEVICE_HOST_UNIFIED_MEMORY);
        let group: usize = self.get(CL_DEVICE_MAX_WORK_GROUP_SIZE)?;
        let items: [usize; 3] =
            *query(self.getter(CL_DEVICE_MAX_WORK_ITEM_SIZES))?.first_chunk()?;
        // OpenCL has no query for the grid. NVIDIA's is CUDA's; others count work-items in 32 bits.
        let groups = if is_nvidia { i32::MAX as usize } else { u32::MAX as usize / group.max(1) };
        Some(DeviceInfo {
            vendor: self.text(CL_DEVICE_VENDOR),
            backend: Backend::OpenCl,
            kind,
            driver_version: self.text(CL_DRIVER_VERSION),
            integrated: match kind {
                DeviceKind::Gpu => self.flag(INTEGRATED_MEMORY_NV).or(unified),
                _ => Some(false),
            },
            host_unified_memory: unified,
            native_host_atomics: self.has_bit(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_ATOMICS),
            clock_mhz: self.get(CL_DEVICE_MAX_CLOCK_FREQUENCY).filter(|&clock| clock > 0),
            compute_units: self.compute_units(),
            global_memory_bytes: self.get(CL_DEVICE_GLOBAL_MEM_SIZE),
            local_memory_bytes: self.get::<u64>(CL_DEVICE_LOCAL_MEM_SIZE)? as usize,
            cache_bytes: self.get(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE).filter(|&bytes| bytes > 0),
            max_allocation_bytes: self.get(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            base_alignment_bytes: self.count(CL_DEVICE_MEM_BASE_ADDR_ALIGN).map(|bits| bits / 8),
            max_work_group_size: group.min(items[0]),
            max_work_item_sizes: items,
            max_nd_range_groups: [groups, 65535, 65535],
            sub_group_sizes: self.sub_group_sizes(group),
            max_registers_per_work_group: self.count(REGISTERS_PER_BLOCK_NV),
            vendor_device_id: self.get(ID_INTEL).or_else(|| self.get(PCIE_ID_AMD)),
            uuid: self.get(UUID_KHR),
            pci_address: self.pci_address(),
            max_image_1d_pixels: self
                .image_limits([CL_DEVICE_IMAGE2D_MAX_WIDTH])
                .map(|[width]| width),
            max_image_2d_pixels: self
                .image_limits([CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT]),
            max_image_3d_pixels: self.image_limits([
                CL_DEVICE_IMAGE3D_MAX_WIDTH,
                CL_DEVICE_IMAGE3D_MAX_HEIGHT,
                CL_DEVICE_IMAGE3D_MAX_DEPTH,
            ]),
            subnormals: self.has_bit(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_DENORM),
            nan_and_infinity: self.has_bit(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_INF_NAN),
            aspects: self.aspects(),
            ..DeviceInfo::default()
        })
    }
}
