//! Host memory that the device copies to and from directly.
//!
//! It is allocated here, not by wgpu, which cannot use a buffer while it is mapped and frees all its
//! buffers when the device is lost.

use std::ptr::NonNull;

use ash::vk;
use wgpu::hal::api::Vulkan;

/// Mapped memory that stays valid until it is dropped, which must be after all work on it.
pub struct Pinned {
    device: wgpu::Device,
    memory: vk::DeviceMemory,
    start: NonNull<u8>,
}

// SAFETY: it owns its bytes, and only hands out a raw pointer to them.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// The memory and a buffer over it, if the device is Vulkan's and has such memory left.
    pub fn new(device: &wgpu::Device, bytes: u64) -> Option<(Self, wgpu::Buffer)> {
        // SAFETY: only objects that are made here are destroyed here.
        let native = unsafe { device.as_hal::<Vulkan>() }?;
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let description = vk::BufferCreateInfo::default().size(bytes).usage(usage);
        // SAFETY: the description is complete, and its size is not zero.
        let raw = unsafe { native.raw_device().create_buffer(&description, None) }.ok()?;
        let Some((memory, start)) = bind_host_memory(&native, raw) else {
            // SAFETY: nothing else knows the buffer.
            unsafe { native.raw_device().destroy_buffer(raw, None) };
            return None;
        };
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size: bytes,
            usage: wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        };
        // SAFETY: the memory has room for the bytes. The buffer is this device's and matches the
        // descriptor; wgpu destroys it and leaves its memory alone.
        let buffer = unsafe {
            start.write_bytes(0, bytes as usize);
            let adopted = wgpu::hal::vulkan::Buffer::from_raw(raw);
            device.create_buffer_from_hal::<Vulkan>(adopted, &descriptor)
        };
        Some((Self { device: device.clone(), memory, start }, buffer))
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

fn bind_host_memory(
    native: &wgpu::hal::vulkan::Device,
    buffer: vk::Buffer,
) -> Option<(vk::DeviceMemory, NonNull<u8>)> {
    let (instance, device) = (native.shared_instance().raw_instance(), native.raw_device());
    let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE
        | vk::MemoryPropertyFlags::HOST_COHERENT
        | vk::MemoryPropertyFlags::HOST_CACHED;
    // SAFETY: the handles are alive. The memory is of a mappable type that the buffer accepts, has
    // the size that it asks for, and is freed only while nothing uses it.
    unsafe {
        let needs = device.get_buffer_memory_requirements(buffer);
        let offered = instance.get_physical_device_memory_properties(native.raw_physical_device());
        let (kind, _) = (0..).zip(offered.memory_types_as_slice()).find(|(index, kind)| {
            needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(wanted)
        })?;
        let request =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
        let memory = device.allocate_memory(&request, None).ok()?;
        let mapped = device.bind_buffer_memory(buffer, memory, 0).and_then(|()| {
            device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
        });
        let start = mapped.ok().and_then(|start| NonNull::new(start.cast()));
        if start.is_none() {
            device.free_memory(memory, None);
        }
        Some((memory, start?))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the work on the memory has ended, and its buffer is never used again.
        unsafe {
            if let Some(native) = self.device.as_hal::<Vulkan>() {
                native.raw_device().free_memory(self.memory, None);
            }
        }
    }
}
