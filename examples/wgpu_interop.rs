//! An application with a wgpu device of its own moves particles with a kernel in each frame, and
//! draws the same buffer from its own render pass.
//!
//! The frame loop neither waits nor reads back. Each frame draws into one texture without clearing
//! it, so the picture at the end shows whether every frame saw exactly its own step.

use std::error::Error;

use compat::interop::wgpu_31::{Guard, wgpu, wrap_buffer, wrap_device};
use compat::prelude::*;

/// The width and height of the picture. There is one particle in each row.
const SIZE: u32 = 64;
const FRAMES: u32 = 16;
const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::R32Uint;

/// Moves each particle right by 1, 2 or 3 pixels, depending on its row.
#[kernel]
fn step(columns: &mut Global<u32>) {
    let row = global_id();
    if row < columns.len() {
        columns[row] += 1 + row as u32 % 3;
    }
}

/// The application's own shader: a point for each particle, in the colour of the frame's number.
const SHADER: &str = "
    struct Point { @builtin(position) at: vec4f, @location(0) @interpolate(flat) frame: u32 }

    @vertex fn place(
        @location(0) column: u32,
        @builtin(vertex_index) row: u32,
        @builtin(instance_index) frame: u32,
    ) -> Point {
        let centre = (vec2f(f32(column), f32(row)) + 0.5) / 32.0 - 1.0;
        return Point(vec4f(centre.x, -centre.y, 0.0, 1.0), frame);
    }

    @fragment fn paint(point: Point) -> @location(0) u32 { return point.frame; }";

fn main() -> Result<(), Box<dyn Error>> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let (pipeline, picture) = (pipeline(&device), picture(&device));
    let target = picture.create_view(&Default::default());

    let compute = wrap_device(&adapter, &device, &queue)?.default_queue()?;
    let mut columns = compute.zeros::<u32>(SIZE as usize)?;
    for frame in 1..=FRAMES {
        step(&compute, columns.len(), &mut columns)?;

        let mut guard = Guard::new(&compute)?;
        let vertices = guard.read(&columns)?;
        let mut encoder = device.create_command_encoder(&Default::default());
        draw(&mut encoder, &pipeline, &target, vertices.memory(), frame);
        queue.submit([encoder.finish()]);
        guard.finish()?;
    }

    // The other way round: the application's own buffer, read as a `Buffer`.
    let screenshot = screenshot(&device, &queue, &picture);
    let pixels = wrap_buffer::<u32>(compute.device(), &screenshot, (SIZE * SIZE) as usize)?;
    for (row, line) in pixels.to_vec()?.chunks(SIZE as usize).enumerate() {
        let mut expected = [0; SIZE as usize];
        (1..=FRAMES).for_each(|frame| expected[frame as usize * (1 + row % 3)] = frame);
        assert_eq!(line, expected, "row {row}");
    }
    println!("each of {FRAMES} frames drew its own step on {}", compute.device());
    Ok(())
}

fn pipeline(device: &wgpu::Device) -> wgpu::RenderPipeline {
    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let columns = wgpu::VertexBufferLayout {
        array_stride: size_of::<u32>() as u64,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Uint32],
    };
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[Some(columns)],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(FORMAT.into())],
        }),
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::PointList,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

fn picture(device: &wgpu::Device) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIZE, height: SIZE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: FORMAT,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn draw(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::RenderPipeline,
    view: &wgpu::TextureView,
    vertices: &wgpu::Buffer,
    frame: u32,
) {
    let ops = wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store };
    let target =
        wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(target)],
        ..Default::default()
    });
    pass.set_pipeline(pipeline);
    pass.set_vertex_buffer(0, vertices.slice(..));
    pass.draw(0..SIZE, frame..frame + 1);
}

fn screenshot(device: &wgpu::Device, queue: &wgpu::Queue, picture: &wgpu::Texture) -> wgpu::Buffer {
    use wgpu::BufferUsages as Usages;
    let row_bytes = SIZE * size_of::<u32>() as u32;
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (SIZE * row_bytes).into(),
        usage: Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
    let to = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(picture.as_image_copy(), to, picture.size());
    queue.submit([encoder.finish()]);
    buffer
}
