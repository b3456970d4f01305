//! What a device is and what it can do, as plain data.

use std::fmt;

use crate::ScalarType;

/// The driver interface through which a device is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver, with NVRTC as the compiler.
    Cuda,
    /// Any OpenCL platform.
    OpenCl,
    /// Vulkan, Metal or DirectX 12, through wgpu.
    Wgpu,
    /// The CPU, with no driver.
    #[default]
    Host,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Wgpu => "wgpu",
            Self::Host => "host",
        })
    }
}

/// The kind of processor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor, discrete or integrated.
    Gpu,
    /// The host's processor, directly or through a driver.
    #[default]
    Cpu,
    /// Anything else.
    Accelerator,
}

/// A line of processors that share their tuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is its maker's name for the line")]
pub enum Family {
    Maxwell,
    Pascal,
    Volta,
    Turing,
    Ampere,
    Ada,
    Hopper,
    Blackwell,
    Gcn,
    Cdna,
    Rdna,
    Xe,
    Apple,
}

impl Family {
    /// The family of an architecture name such as `sm_90` or `gfx942`.
    pub(crate) fn of(architecture: &str) -> Option<Self> {
        if let Some(number) = architecture.strip_prefix("sm_") {
            return match number.parse::<u32>().ok()? {
                50..=59 => Some(Self::Maxwell),
                60..=69 => Some(Self::Pascal),
                70..=72 => Some(Self::Volta),
                75 => Some(Self::Turing),
                80..=88 => Some(Self::Ampere),
                89 => Some(Self::Ada),
                90 => Some(Self::Hopper),
                100..=129 => Some(Self::Blackwell),
                _ => None,
            };
        }
        let target = architecture.strip_prefix("gfx")?.split(':').next()?;
        match u32::from_str_radix(target, 16).ok()? {
            0x908 | 0x90a | 0x940..=0x95f => Some(Self::Cdna),
            0x600..=0x90f => Some(Self::Gcn),
            0x1000..=0x12ff => Some(Self::Rdna),
            _ => None,
        }
    }
}

/// An optional ability of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Aspect {
    /// Arithmetic on `f64`.
    Fp64,
    /// Exponentials, logarithms and trigonometry on `f64`.
    Fp64Transcendentals,
    /// Arithmetic on `i64` and `u64`. `usize` and `isize` work without it.
    Int64,
    /// Atomic operations on 64-bit integers.
    Atomic64,
    /// Sub-groups of more than one work-item, with shuffles.
    SubGroups,
    /// Copies from global to shared memory that run while the work-item goes on.
    AsyncCopy,
    /// Matrix multiplies by four sub-groups at once, fed by bulk tensor copies.
    WarpGroupMatrix,
    /// A whole tile product as one tuned operation.
    TileProduct,
    /// Managed memory that the host and the device share, rather than a mirror.
    ManagedMemory,
    /// Independent work on an out-of-order queue overlaps.
    ConcurrentWork,
    /// Events of a profiling queue carry device times.
    QueueProfiling,
}

/// The precision in which a matrix unit reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatrixInput {
    /// All the bits of this type.
    Exact(ScalarType),
    /// `f32`, cut to ten bits of mantissa.
    Tf32,
}

impl MatrixInput {
    /// The type of the operands in memory.
    pub fn storage(self) -> ScalarType {
        match self {
            Self::Exact(scalar) => scalar,
            Self::Tf32 => ScalarType::F32,
        }
    }
}

/// A product of an `m` x `k` by a `k` x `n` matrix that one sub-group adds to an accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixShape {
    /// How the operands are read.
    pub input: MatrixInput,
    /// The accumulator's type.
    pub accumulator: ScalarType,
    /// Rows of the accumulator.
    pub m: usize,
    /// Columns of the accumulator.
    pub n: usize,
    /// The depth of the product.
    pub k: usize,
}

impl MatrixShape {
    /// The shape `[m, n, k]` for these types.
    pub const fn new(input: MatrixInput, accumulator: ScalarType, [m, n, k]: [usize; 3]) -> Self {
        Self { input, accumulator, m, n, k }
    }
}

/// Where a card sits on the PCI bus. One GPU seen through several backends has one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are the four parts of a PCI address")]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { domain, bus, device, function } = self;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

/// A description of a device. What its backend cannot report is `None`.
///
/// It is a plain value: start from `DeviceInfo::default()` or a clone, and set fields.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product name.
    pub name: String,
    /// The maker's name.
    pub vendor: Option<String>,
    /// How the device is reached.
    pub backend: Backend,
    /// The kind of processor.
    pub kind: DeviceKind,
    /// The instruction set, such as `sm_90`, `gfx942` or `x86_64`.
    pub architecture: Option<String>,
    /// The line that the architecture belongs to.
    pub family: Option<Family>,
    /// The major version: the compute capability on CUDA, the device's version on OpenCL.
    pub major_version: Option<u32>,
    /// The minor version.
    pub minor_version: Option<u32>,
    /// The driver's version, in its own words.
    pub driver_version: Option<String>,
    /// Whether it is a GPU in the same package as the host's processor.
    pub integrated: Option<bool>,
    /// Whether the device and the host use the same physical memory.
    pub host_unified_memory: Option<bool>,
    /// Whether atomic operations are atomic towards the host too.
    pub native_host_atomics: Option<bool>,
    /// The highest processor clock.
    pub clock_mhz: Option<u32>,
    /// The highest memory clock.
    pub memory_clock_mhz: Option<u32>,
    /// The width of the memory bus.
    pub memory_bus_width_bits: Option<u32>,
    /// Multiprocessors of a GPU, or threads of a CPU.
    pub compute_units: Option<usize>,
    /// The size of the device's memory.
    pub global_memory_bytes: Option<u64>,
    /// The most shared memory that one work-group can have.
    pub local_memory_bytes: usize,
    /// The size of the cache in front of global memory.
    pub cache_bytes: Option<u64>,
    /// The largest buffer.
    pub max_allocation_bytes: u64,
    /// The alignment of the start of every buffer.
    pub base_alignment_bytes: Option<usize>,
    /// The most work-items in a work-group.
    pub max_work_group_size: usize,
    /// The most work-items along each dimension of a work-group, natively.
    pub max_work_item_sizes: [usize; 3],
    /// The most work-groups along each dimension of a native nd-range. Larger ranges are folded.
    pub max_nd_range_groups: [usize; 3],
    /// The sizes that the driver's sub-groups may have; empty if it has none.
    pub sub_group_sizes: Vec<usize>,
    /// The most buffers that one kernel can use. A kernel that can fault takes one for its status.
    pub max_buffers_per_kernel: Option<usize>,
    /// The most work-items that one compute unit holds at a time.
    pub max_work_items_per_compute_unit: Option<usize>,
    /// The most 32-bit registers that one work-group can have.
    pub max_registers_per_work_group: Option<usize>,
    /// The loop iterations after which the driver stops a work-item's loops.
    pub max_loop_iterations: Option<usize>,
    /// The maker's number for this model.
    pub vendor_device_id: Option<u32>,
    /// The identity of this card.
    pub uuid: Option<[u8; 16]>,
    /// Where the card sits on the bus.
    pub pci_address: Option<PciAddress>,
    /// The widest 1-D image.
    pub max_image_1d_pixels: Option<usize>,
    /// The largest width and height of a 2-D image.
    pub max_image_2d_pixels: Option<[usize; 2]>,
    /// The largest width, height and depth of a 3-D image.
    pub max_image_3d_pixels: Option<[usize; 3]>,
    /// The primitives that kernels can compute with. Buffers hold all of them on every device.
    pub element_types: Vec<ScalarType>,
    /// The products that a sub-group can do as one operation.
    pub matrix_shapes: Vec<MatrixShape>,
    /// Whether `f32` arithmetic keeps subnormal numbers; `None` if the driver promises nothing.
    pub subnormals: Option<bool>,
    /// Whether NaN and infinity behave as IEEE 754 says; `None` if the driver promises nothing.
    pub nan_and_infinity: Option<bool>,
    /// The device's optional abilities.
    pub aspects: Vec<Aspect>,
    /// What to install or set for the device to do more than it now can.
    pub advice: Option<String>,
    /// Whether the driver might form other sub-groups than `sub_group_sizes` leads one to expect,
    /// so that a kernel which uses them has to check.
    pub(crate) sub_groups_are_assumed: bool,
    /// Whether a work-item can reach its part of an accumulator without going through memory.
    pub(crate) shows_fragment_entries: bool,
    /// Whether the work-groups of a launch can wait for each other, if there is a compute unit for each.
    pub(crate) has_root_barrier: bool,
}

impl DeviceInfo {
    /// Whether the device has an optional ability.
    pub fn has(&self, aspect: Aspect) -> bool {
        self.aspects.contains(&aspect)
    }

    /// The size of a sub-group in a kernel whose work-group size is a multiple of it.
    ///
    /// It is 1 on a device without [`Aspect::SubGroups`], and otherwise the smallest of
    /// `sub_group_sizes`. Where the driver picks a larger size, each of its sub-groups holds several.
    pub fn sub_group_size(&self) -> usize {
        match self.sub_group_sizes.iter().min() {
            Some(&size) if self.has(Aspect::SubGroups) => size,
            _ => 1,
        }
    }

    /// Takes away sub-groups, and the matrix operations that need them.
    pub(crate) fn withdraw_sub_groups(&mut self) {
        self.aspects
            .retain(|aspect| ![Aspect::SubGroups, Aspect::WarpGroupMatrix].contains(aspect));
        self.matrix_shapes.clear();
    }

    /// Sets `element_types` to what the aspects allow.
    pub(crate) fn derive_element_types(&mut self) {
        let usable = |scalar: &ScalarType| match scalar {
            ScalarType::F64 => self.has(Aspect::Fp64),
            ScalarType::I64 | ScalarType::U64 => self.has(Aspect::Int64),
            _ => true,
        };
        self.element_types = ScalarType::ALL.into_iter().filter(usable).collect();
    }
}

/// The size of a memory and how much of it is free now, where the driver tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// The whole size.
    pub total_bytes: Option<u64>,
    /// What can still be allocated.
    pub free_bytes: Option<u64>,
}

/// Reads a major and a minor version out of a driver's text.
///
/// The major is the first integer. The minor is the integer after the next dot, or 0.
///
/// ```
/// assert_eq!(compat::parse_version("OpenCL 2.1 AMD-APP"), Some((2, 1)));
/// assert_eq!(compat::parse_version("gfx1030"), Some((1030, 0)));
/// assert_eq!(compat::parse_version("OpenCL"), None);
/// ```
pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    fn split_digits(text: &str) -> (&str, &str) {
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
    }
    let (major, rest) = split_digits(&text[text.find(|c: char| c.is_ascii_digit())?..]);
    let minor = rest.split_once('.').and_then(|(_, after)| split_digits(after).0.parse().ok());
    Some((major.parse().ok()?, minor.unwrap_or(0)))
}
