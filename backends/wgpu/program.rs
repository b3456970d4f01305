//! Compiled kernels, and the bind groups that give them their buffers.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::context::Context;
use super::memory::{Bound, next_id};
use super::spirv::FloatControls;
use super::wgsl::{self, Binding, Scalars, Shader, Target};
use super::{directx, spirv, vulkan};
use crate::backend::KernelCache;
use crate::{DeviceInfo, DeviceKind, Error, Result, ScalarType, ir};

/// The most bind groups that a device keeps.
const CACHED_BIND_GROUPS: usize = 4096;

pub struct Program {
    name: String,
    shader: Shader,
    floats: Option<FloatControls>,
    scalars: Vec<ScalarType>,
    /// The size of the driver's sub-groups, if the kernel has fragments and so depends on it.
    sub_group_size: Option<u32>,
    /// Of the two pipelines, only those that are launched get compiled.
    plain: OnceCell<Pipeline>,
    /// wgpu refuses one buffer as both read-only and read-write in a dispatch, even in disjoint
    /// ranges. For such launches, this pipeline binds every buffer read-write.
    aliased: OnceCell<Pipeline>,
}

pub struct Pipeline {
    pub id: u64,
    pub native: wgpu::ComputePipeline,
    pub scalars: Scalars,
    /// lavapipe compiles at a pipeline's first dispatch, even one of no work-groups.
    pub awaits_first_dispatch: AtomicBool,
    layout: wgpu::BindGroupLayout,
    bindings: Vec<Binding>,
}

impl Program {
    pub(super) fn compile(
        context: &Context,
        kernel: &ir::Kernel,
        cache: &KernelCache,
    ) -> Result<Self> {
        check_private_memory(&context.info, kernel)?;
        let shader = wgsl::print(kernel, &Target::of(context))?;
        cache.dump(&kernel.name, "wgsl", shader.source(&shader.bindings))?;
        let sub_group_size = (!kernel.fragments.is_empty()).then_some(kernel.sub_group_size);
        let (name, scalars) = (kernel.name.clone(), kernel.scalars.clone());
        let (plain, aliased) = Default::default();
        let floats = context.float_controls.map(|floats| floats.for_kernel(kernel));
        let program = Self { name, shader, floats, scalars, sub_group_size, plain, aliased };
        program.compiled(context, kernel.first_launch_shares_an_allocation)?;
        Ok(program)
    }

    fn cell(&self, is_aliased: bool) -> &OnceCell<Pipeline> {
        if is_aliased { &self.aliased } else { &self.plain }
    }

    fn compiled(&self, context: &Context, is_aliased: bool) -> Result<&Pipeline> {
        self.cell(is_aliased).get_or_try_init(|| {
            let widen = |&binding: &Binding| Binding {
                writable: binding.writable || is_aliased,
                ..binding
            };
            let bindings: Vec<_> = self.shader.bindings.iter().map(widen).collect();
            let source = self.shader.source(&bindings);
            vulkan::with_sub_group_size(self.sub_group_size, || {
                Pipeline::new(
                    context,
                    &self.name,
                    &source,
                    bindings,
                    self.shader.scalars,
                    self.floats,
                )
            })
        })
    }

    fn is_aliased(&self, buffers: &[&Bound]) -> bool {
        let bindings = &self.shader.bindings;
        let ids = |writable| {
            let chosen = bindings.iter().filter(move |binding| binding.writable == writable);
            chosen.map(|binding| buffers[binding.buffer].id)
        };
        ids(true).any(|written| ids(false).any(|read| read == written))
    }

    /// The pipeline that can take these arguments.
    pub(super) fn pipeline(&self, context: &Context, buffers: &[&Bound]) -> Result<&Pipeline> {
        self.compiled(context, self.is_aliased(buffers))
    }

    /// Whether a launch with these arguments would compile.
    pub(super) fn has_compiling_left(&self, buffers: &[&Bound]) -> bool {
        let pipeline = self.cell(self.is_aliased(buffers)).get();
        pipeline.is_none_or(|pipeline| pipeline.awaits_first_dispatch.load(Ordering::Relaxed))
    }

    /// The scalar arguments as the shader reads them: packed words, the low one first.
    pub(super) fn words(&self, scalars: &[u64]) -> SmallVec<[u32; 64]> {
        let mut words = SmallVec::new();
        for (ty, &bits) in self.scalars.iter().zip(scalars) {
            words.push(bits as u32);
            if ty.size_bytes() == 8 {
                words.push((bits >> 32) as u32);
            }
        }
        words.extend(self.shader.takes_zero.then_some(0));
        words
    }
}

/// NVIDIA's driver, which alone says how many work-items are resident, loses the device if their
/// private memory comes to 4 GiB.
fn check_private_memory(info: &DeviceInfo, kernel: &ir::Kernel) -> Result<()> {
    const ROOM_FOR_SPILLS: u64 = 512;
    let Some((units, each)) = info.compute_units.zip(info.max_work_items_per_compute_unit) else {
        return Ok(());
    };
    let limit = ((1 << 32) / (units * each).max(1) as u64).saturating_sub(ROOM_FOR_SPILLS);
    let need = kernel.private.iter().map(ir::Array::size_bytes).sum::<usize>() as u64;
    if need <= limit {
        return Ok(());
    }
    let (kernel, device) = (kernel.name.clone(), info.name.clone());
    let resource = "bytes of private memory for one work-item";
    Err(Error::LimitExceeded { kernel, device, resource, need, limit })
}

impl Pipeline {
    /// Compiles a shader that keeps its own accesses in bounds. With `floats`, the driver gets SPIR-V.
    pub fn new(
        context: &Context,
        name: &str,
        source: &str,
        bindings: Vec<Binding>,
        scalars: Scalars,
        floats: Option<FloatControls>,
    ) -> Result<Self> {
        let device = &context.device;
        let storage = |(slot, binding): (u32, &Binding)| {
            let ty = wgpu::BufferBindingType::Storage { read_only: !binding.writable };
            layout_entry(slot, ty, false, 16)
        };
        let entries: Vec<_> = (0..).zip(&bindings).map(storage).collect();
        let refused = |log| Error::Compile { kernel: name.into(), log };
        let code = Code::translate(context, source, floats).map_err(refused)?;
        let created = context.scoped(|| {
            let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
            let layout = device.create_bind_group_layout(&descriptor);
            let (uniform, immediate_size) = match scalars {
                Scalars::Immediate { bytes } => (None, bytes),
                Scalars::Uniform => (Some(uniform_layout(device)), 0),
            };
            let groups = [Some(&layout), uniform.as_ref()];
            let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &groups[..1 + usize::from(uniform.is_some())],
                immediate_size,
            });
            let module = code.create_module(device);
            let native = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&pipeline_layout),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            (layout, native)
        });
        context.check()?;
        let (layout, native) = created.map_err(|error| refused(error.to_string()))?;
        let awaits_first_dispatch = (context.info.kind == DeviceKind::Cpu).into();
        Ok(Self { id: next_id(), native, scalars, awaits_first_dispatch, layout, bindings })
    }

    /// Binds the buffer that `argument` gives for each of the kernel's parameters.
    pub fn bind<'a>(
        &self,
        context: &Context,
        argument: impl Fn(usize) -> &'a wgpu::Buffer,
    ) -> Result<wgpu::BindGroup> {
        let entry = |(slot, binding): (u32, &Binding)| wgpu::BindGroupEntry {
            binding: slot,
            resource: argument(binding.buffer).as_entire_binding(),
        };
        let entries: Vec<_> = (0..).zip(&self.bindings).map(entry).collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        context.attempt("binding buffers", || context.device.create_bind_group(&descriptor))
    }
}

/// A shader in the form that wgpu is given.
#[allow(clippy::large_enum_variant, reason = "one lives for the length of a call")]
enum Code<'a> {
    ForWgpu(wgpu::ShaderSource<'a>),
    ForDriver(Vec<u32>),
}

impl<'a> Code<'a> {
    fn translate(
        context: &Context,
        source: &'a str,
        floats: Option<FloatControls>,
    ) -> Result<Self, String> {
        Ok(match (floats, context.api) {
            (Some(floats), _) => {
                Self::ForDriver(spirv::compile(source, floats, &context.info.matrix_shapes)?)
            }
            (_, wgpu::Backend::Dx12) => {
                Self::ForWgpu(wgpu::ShaderSource::Naga(Cow::Owned(directx::parse(source)?)))
            }
            _ => Self::ForWgpu(wgpu::ShaderSource::Wgsl(source.into())),
        })
    }

    fn create_module(self, device: &wgpu::Device) -> wgpu::ShaderModule {
        match self {
            Self::ForWgpu(source) => {
                let descriptor = wgpu::ShaderModuleDescriptor { label: None, source };
                let checks = wgpu::ShaderRuntimeChecks::unchecked();
                // SAFETY: the tracer has guarded every index and divisor, or the launch is `unsafe`.
                unsafe { device.create_shader_module_trusted(descriptor, checks) }
            }
            Self::ForDriver(spirv) => {
                // Only Metal reads this size.
                let main = wgpu::PassthroughShaderEntryPoint {
                    name: "main".into(),
                    workgroup_size: (0, 0, 0),
                };
                let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
                    entry_points: vec![main].into(),
                    spirv: Some(spirv.into()),
                    ..Default::default()
                };
                // SAFETY: as above. naga has validated the module, which uses only the device's
                // features and the bindings that its layout is made from.
                unsafe { device.create_shader_module_passthrough(descriptor) }
            }
        }
    }
}

fn layout_entry(
    binding: u32,
    ty: wgpu::BufferBindingType,
    has_dynamic_offset: bool,
    min_bytes: u64,
) -> wgpu::BindGroupLayoutEntry {
    // With a minimum size here, wgpu does not check sizes at each dispatch.
    let min_binding_size = wgpu::BufferSize::new(min_bytes);
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size },
        count: None,
    }
}

/// The layout of group 1, which holds the scalars that are not immediates.
pub fn uniform_layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let bytes = Scalars::MAX_BYTES.into();
    let entries = &[layout_entry(0, wgpu::BufferBindingType::Uniform, true, bytes)];
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

/// Bind groups, by the id of their pipeline followed by those of their buffers.
#[derive(Default)]
pub struct BindGroups(Mutex<FxHashMap<SmallVec<[u64; 12]>, wgpu::BindGroup>>);

impl BindGroups {
    pub fn get(
        &self,
        context: &Context,
        pipeline: &Pipeline,
        buffers: &[&Bound],
    ) -> Result<wgpu::BindGroup> {
        let mut key = SmallVec::from_slice(&[pipeline.id]);
        key.extend(buffers.iter().map(|bound| bound.id));
        let mut groups = self.0.lock();
        if let Some(group) = groups.get(&key) {
            return Ok(group.clone());
        }
        let group = pipeline.bind(context, |parameter| &buffers[parameter].buffer)?;
        if groups.len() >= CACHED_BIND_GROUPS {
            groups.clear();
        }
        groups.insert(key, group.clone());
        Ok(group)
    }

    pub fn forget(&self, id: u64) {
        self.0.lock().retain(|key, _| !key.contains(&id));
    }
}
