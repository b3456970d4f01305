//! Native work takes its place among the runtime's own.

use crate::common::Suite;

#[cfg_attr(not(any(feature = "cuda", feature = "opencl", feature = "wgpu")), expect(unused))]
pub fn register(suite: &mut Suite) {
    #[cfg(feature = "cuda")]
    cuda::register(suite);
    #[cfg(feature = "opencl")]
    opencl::register(suite);
    #[cfg(feature = "wgpu")]
    wgpu::register(suite);
}

#[cfg(any(feature = "cuda", feature = "opencl", feature = "wgpu"))]
mod shared {
    use compat::interop::{Api, Guard, NativeView};
    use compat::{Backend, Buffer, Error, Order, Queue, Result};

    use crate::common::{Suite, assert_error};
    use crate::kernels::{add, slowly_store};

    pub fn case(suite: &mut Suite, backend: Backend, name: &str, body: fn(&Queue) -> Result<()>) {
        let case = suite.case(format!("interop::{backend}::{name}"), body);
        case.only_if(move |device| device.info().backend == backend, format!("needs {backend}"));
    }

    /// Checks `triple`, native work that sets 4 elements to 3 times another 4, between the work of
    /// other queues.
    pub fn own_kernel<A: Api>(
        queue: &Queue,
        triple: impl Fn(&A::Stream, &NativeView<A>, &NativeView<A>),
    ) -> Result<()> {
        for order in [Order::InOrder, Order::OutOfOrder] {
            let native = queue.device().create_queue(order)?;
            let (mut from, mut to) = (queue.zeros::<u32>(4)?, queue.managed::<u32>(6)?);
            to.write()?.fill(1);
            slowly_store(queue, &mut from, 14)?;

            let mut middle = to.view_mut(1..5)?;
            let mut guard = Guard::<A>::new(&native)?;
            let (source, target) = (guard.read(&from)?, guard.write(&mut middle)?);
            assert_eq!((target.offset_bytes(), target.size_bytes()), (4, 16));
            // A marker made now must not count as covering the native work.
            native.wait()?;
            triple(guard.stream(), &source, &target);
            drop(guard);

            queue.zero(&mut from)?;
            add(queue, 6, 100, &mut to)?;
            assert_eq!(*to.read()?, [101, 142, 142, 142, 142, 101]);
        }
        let host = compat::Device::posing_host(16, false)?.default_queue()?;
        assert_error!(Guard::<A>::new(&host), Error::Unsupported { .. });
        let (foreign, mut guard) = (host.zeros::<u8>(1)?, Guard::<A>::new(queue)?);
        assert_error!(guard.read(&foreign), Error::WrongDevice { .. });
        guard.finish()?.wait()
    }

    /// Adds 10 to a wrapped buffer that holds 1, 2 and 3, and drops it with that work in flight.
    pub fn use_wrapped(queue: &Queue, mut wrapped: Buffer<u32>) -> Result<()> {
        assert_eq!(wrapped.to_vec()?, [1, 2, 3]);
        add(queue, 3, 10, &mut wrapped)?;
        drop(wrapped);
        // The pool must not hand the application's memory out.
        queue.zeros::<u32>(3)?.to_vec().map(drop)
    }
}

#[cfg(feature = "cuda")]
mod cuda {
    use std::sync::Arc;

    use compat::interop::cudarc_0_19::cudarc::driver::{DevicePtr, LaunchConfig, PushKernelArg};
    use compat::interop::cudarc_0_19::{Cuda, compile, context, wrap_buffer};
    use compat::{Backend, Error, Queue, Result};

    use super::shared;
    use crate::common::{Suite, assert_error};

    const SOURCE: &str = r#"
        extern "C" __global__ void triple(const unsigned* from, unsigned* to) {
            if (threadIdx.x < 4) to[threadIdx.x] = 3 * from[threadIdx.x];
        }"#;

    pub fn register(suite: &mut Suite) {
        shared::case(suite, Backend::Cuda, "own_kernel", own_kernel);
        shared::case(suite, Backend::Cuda, "wrapped_buffer", wrapped_buffer);
    }

    fn own_kernel(queue: &Queue) -> Result<()> {
        assert_error!(compile(queue.device(), "not CUDA"), Error::Compile { .. });
        let triple = compile(queue.device(), SOURCE)?.load_function("triple").unwrap();
        shared::own_kernel::<Cuda>(queue, |stream, from, to| {
            let (from, to, grid) = (from.pointer(), to.pointer(), LaunchConfig::for_num_elems(4));
            // SAFETY: the kernel takes two pointers, each to four elements.
            unsafe { stream.launch_builder(&triple).arg(&from).arg(&to).launch(grid) }.unwrap();
        })
    }

    fn wrapped_buffer(queue: &Queue) -> Result<()> {
        let (device, stream) = (queue.device(), context(queue.device())?.new_stream().unwrap());
        let slice = Arc::new(stream.clone_htod(&[1u32, 2, 3, 4]).unwrap());
        stream.synchronize().unwrap();
        let pointer = slice.device_ptr(&stream).0;
        // SAFETY: the slice holds the elements, and its copy is complete.
        let wrap = |pointer, len| unsafe { wrap_buffer(device, pointer, len, slice.clone()) };
        assert_error!(wrap(pointer + 4, 3), Error::InvalidArgument(_));
        assert_error!(wrap(pointer, 0), Error::InvalidSize(_));
        shared::use_wrapped(queue, wrap(pointer, 3)?)?;
        assert_eq!(stream.clone_dtoh(&*slice).unwrap(), [11, 12, 13, 4]);
        assert_eq!(Arc::strong_count(&slice), 1);
        Ok(())
    }
}

#[cfg(feature = "opencl")]
mod opencl {
    use compat::interop::ocl_0_19::ocl::core::{self, ArgVal, Event};
    use compat::interop::ocl_0_19::{OpenCl, compile, context, device, ocl, wrap_buffer};
    use compat::{Backend, Error, Queue, Result};

    use super::shared;
    use crate::common::{Suite, assert_error};

    const SOURCE: &str = "
        kernel void triple(global const uint* from, global uint* to, uint start) {
            to[start + get_global_id(0)] = FACTOR * from[get_global_id(0)];
        }";

    pub fn register(suite: &mut Suite) {
        shared::case(suite, Backend::OpenCl, "own_kernel", own_kernel);
        shared::case(suite, Backend::OpenCl, "wrapped_buffer", wrapped_buffer);
    }

    fn own_kernel(queue: &Queue) -> Result<()> {
        assert_error!(compile(queue.device(), SOURCE, ""), Error::Compile { .. });
        let program = compile(queue.device(), SOURCE, "-DFACTOR=3")?;
        let triple = core::create_kernel(&program, "triple").unwrap();
        shared::own_kernel::<OpenCl>(queue, |stream, from, to| {
            let start = to.offset_bytes() as u32 / 4;
            let arguments =
                [ArgVal::mem(from.memory()), ArgVal::mem(to.memory()), ArgVal::scalar(&start)];
            for (index, argument) in (0..).zip(arguments) {
                core::set_kernel_arg(&triple, index, argument).unwrap();
            }
            let (waits, event) = (None::<Event>, None::<&mut Event>);
            // SAFETY: the arguments are set, and each work-item has an element of each buffer.
            unsafe {
                core::enqueue_kernel(stream, &triple, 1, None, &[4, 1, 1], None, waits, event)
            }
            .unwrap();
        })
    }

    fn wrapped_buffer(queue: &Queue) -> Result<()> {
        let native = device(queue.device())?;
        let upload = |context: &ocl::Context| {
            let queue = ocl::Queue::new(context, native, None).unwrap();
            let builder = ocl::Buffer::builder().queue(queue).len(4);
            builder.copy_host_slice(&[1u32, 2, 3, 4]).build().unwrap()
        };
        let own_context = context(queue.device())?;
        let platform = own_context.platform().unwrap().unwrap();
        let other_context =
            ocl::Context::builder().platform(platform).devices(native).build().unwrap();
        let (buffer, stranger) = (upload(&own_context), upload(&other_context));
        // SAFETY: the buffers were filled when they were made, and have no other work.
        let wrap =
            |buffer: &ocl::Buffer<u32>, len| unsafe { wrap_buffer(queue.device(), buffer, len) };
        assert_error!(wrap(&stranger, 3), Error::InvalidArgument(_));
        assert_error!(wrap(&buffer, 5), Error::InvalidSize(_));
        shared::use_wrapped(queue, wrap(&buffer, 3)?)?;
        let mut read = vec![0; 4];
        buffer.read(&mut read).enq().unwrap();
        assert_eq!(read, [11, 12, 13, 4]);
        Ok(())
    }
}

#[cfg(feature = "wgpu")]
mod wgpu {
    use compat::interop::wgpu_31::wgpu::BufferUsages;
    use compat::interop::wgpu_31::{Wgpu, adapter, device, wgpu, wrap_buffer, wrap_device};
    use compat::{Backend, Error, Queue, Result};

    use super::shared;
    use crate::common::{Suite, assert_error};

    const SOURCE: &str = "
        @group(0) @binding(0) var<storage> source: array<u32>;
        @group(0) @binding(1) var<storage, read_write> result: array<u32>;
        @compute @workgroup_size(4) fn triple(@builtin(local_invocation_index) i: u32) {
            result[1 + i] = 3 * source[i];
        }";

    pub fn register(suite: &mut Suite) {
        shared::case(suite, Backend::Wgpu, "own_kernel", own_kernel);
        shared::case(suite, Backend::Wgpu, "wrapped_device_and_buffer", wrapped_device_and_buffer);
    }

    fn own_kernel(queue: &Queue) -> Result<()> {
        let device = device(queue.device())?;
        let source = wgpu::ShaderSource::Wgsl(SOURCE.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        shared::own_kernel::<Wgpu>(queue, |stream, from, to| {
            let entries = [(0, from), (1, to)].map(|(binding, view)| wgpu::BindGroupEntry {
                binding,
                resource: view.memory().as_entire_binding(),
            });
            let layout = &pipeline.get_bind_group_layout(0);
            let group = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &device.create_bind_group(&group), &[]);
            pass.dispatch_workgroups(1, 1, 1);
            drop(pass);
            stream.submit([encoder.finish()]);
        })
    }

    /// The application's device has wgpu's default limits and no optional feature.
    fn wrapped_device_and_buffer(listed: &Queue) -> Result<()> {
        let adapter = adapter(listed.device())?;
        let (native, stream) =
            pollster::block_on(adapter.request_device(&Default::default())).unwrap();
        let device = wrap_device(&adapter, &native, &stream)?;
        let queue = device.default_queue()?;
        assert_ne!(&device, listed.device());
        assert!(!device.has(compat::Aspect::Fp64));

        let create = |usage| {
            let size = 16;
            native.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        let buffer =
            create(BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
        stream.write_buffer(&buffer, 0, bytemuck::cast_slice(&[1u32, 2, 3, 4]));
        let unusable = create(BufferUsages::VERTEX);
        assert_error!(wrap_buffer::<u32>(&device, &unusable, 3), Error::InvalidArgument(_));
        assert_error!(wrap_buffer::<u32>(listed.device(), &buffer, 3), Error::InvalidArgument(_));
        assert_error!(wrap_buffer::<u32>(&device, &buffer, 5), Error::InvalidSize(_));
        shared::use_wrapped(&queue, wrap_buffer(&device, &buffer, 3)?)?;
        let mut whole = wrap_buffer::<u32>(&device, &buffer, 4)?;
        assert_eq!(whole.to_vec()?, [11, 12, 13, 4]);

        // Work on a destroyed buffer can never run, which is how a test can lose a device.
        queue.zero(&mut whole)?;
        buffer.destroy();
        assert_error!(queue.wait(), Error::DeviceLost(_));
        assert_error!(whole.to_vec(), Error::DeviceLost(_));
        assert_error!(queue.zeros::<u8>(1), Error::DeviceLost(_));
        assert_error!(device.create_queue(compat::Order::InOrder), Error::DeviceLost(_));
        Ok(())
    }
}
