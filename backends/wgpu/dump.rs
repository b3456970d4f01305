//! Prints a kernel for a device that is only described.

use wgpu::{Backend, Features};

use super::spirv::{self, FloatControls};
use super::wgsl::{self, Target};
use crate::backend::KernelCache;
use crate::{Aspect, DeviceInfo, Error, Result, ir};

/// Writes the WGSL to the dump directory, and for Vulkan the SPIR-V too.
pub fn dump(
    kernel: &ir::Kernel,
    api: Backend,
    info: &DeviceInfo,
    cache: &KernelCache,
) -> Result<()> {
    let mut features = Features::empty();
    // The compilers that have 64-bit integers have the 16-bit types too.
    features.set(Features::SHADER_F16 | Features::SHADER_I16, info.has(Aspect::Int64));
    features.set(Features::SHADER_F64, info.has(Aspect::Fp64));
    let target = Target {
        name: info.name.clone(),
        features,
        max_immediate_bytes: match api {
            Backend::Metal => 4096,
            Backend::Vulkan | Backend::Dx12 => 128,
            _ => 0,
        },
        max_bindings: info.max_buffers_per_kernel.unwrap_or(usize::MAX),
        component_stores: api == Backend::Vulkan,
        reorders_floats: api != Backend::Vulkan,
        folds_floats: false,
        rounds_correctly: false,
        wider_sub_groups: info.sub_groups_are_assumed,
    };
    let shader = wgsl::print(kernel, &target)?;
    let source = shader.source(&shader.bindings);
    cache.dump(&kernel.name, "wgsl", &source)?;
    if api != Backend::Vulkan {
        return Ok(());
    }
    let floats = FloatControls { special_values: [true; 2], subnormals: [true; 2] };
    let words = spirv::compile(&source, floats.for_kernel(kernel), &info.matrix_shapes)
        .map_err(|log| Error::Compile { kernel: kernel.name.clone(), log })?;
    cache.dump(&kernel.name, "spv", bytemuck::cast_slice::<u32, u8>(&words))
}
