//! A stream.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{self, CUdeviceptr, CUevent_flags, CUresult, CUstream, CUtensorMap};
use smallvec::SmallVec;

use super::{During, Marker, Memory, Program};
use crate::Result;
use crate::backend::{Launch, PitchedCopy, QueueApi, Span};
use crate::backends::{AnyMarker, AnyMemory, AnyProgram, Variant};
use crate::ir::TensorMap;

pub struct Queue {
    pub stream: Arc<CudaStream>,
}

impl Queue {
    /// The stream, with its context made current on this thread.
    pub(super) fn bound(&self) -> Result<CUstream> {
        self.stream.context().bind_to_thread().during("entering the CUDA context")?;
        Ok(self.stream.cu_stream())
    }

    /// Copies between any two places of the unified address space.
    ///
    /// # Safety
    ///
    /// Both ranges stay valid, and free of conflicting use, until the copy has run.
    unsafe fn copy_bytes(&self, to: CUdeviceptr, from: CUdeviceptr, bytes: usize) -> Result<()> {
        // SAFETY: the caller keeps both ranges valid.
        unsafe { sys::cuMemcpyAsync(to, from, bytes, self.bound()?) }.during("copying memory")
    }
}

fn address(memory: &AnyMemory, offset: usize) -> Result<CUdeviceptr> {
    let memory: &Memory = memory.variant()?;
    Ok(memory.pointer + offset as u64)
}

fn parameter<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

fn encode(map: &TensorMap, memory: &AnyMemory) -> Result<CUtensorMap> {
    use sys::CUtensorMapDataType::*;
    // The engine only moves the elements, so their size is all that it needs of their type.
    let ty = match map.ty.size_bytes() {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let extent = [map.box_extent[0], map.box_extent[1], 1];
    let start = address(memory, map.offset_bytes as usize)?;
    let mut encoded = CUtensorMap { opaque: [0; 16] };
    // SAFETY: each array has the length that a rank of 3 implies, and the address is not followed.
    let status = unsafe {
        sys::cuTensorMapEncodeTiled(
            &mut encoded,
            ty,
            3,
            ptr::without_provenance_mut(start as usize),
            map.extent.as_ptr(),
            map.strides_bytes.as_ptr(),
            extent.as_ptr(),
            [1; 3].as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    };
    status.during("describing a matrix to the copy engine").map(|()| encoded)
}

impl QueueApi for Queue {
    unsafe fn launch(&mut self, program: &AnyProgram, launch: &Launch<'_>) -> Result<()> {
        let (program, stream): (&Program, _) = (program.variant()?, self.bound()?);
        let mut maps = SmallVec::<[CUtensorMap; 5]>::new();
        for map in launch.tensor_maps {
            maps.push(encode(map, launch.buffers[map.buffer as usize])?);
        }
        let mut parameters = SmallVec::<[*mut c_void; 64]>::new();
        for &memory in launch.buffers {
            let memory: &Memory = memory.variant()?;
            parameters.push(parameter(&memory.pointer));
        }
        // CUDA's hosts are little-endian, so a 32-bit scalar is at the start of its 64 bits.
        parameters.extend(launch.scalars.iter().map(parameter));
        parameters.extend(maps.iter().map(parameter));

        let ([x, y, z], parameters) = (launch.groups, parameters.as_mut_ptr());
        let Program { function, group_size: size, dynamic_shared_bytes: shared, .. } = *program;
        // SAFETY: the caller matches the arguments to the kernel, and the driver copies them now.
        #[rustfmt::skip]
        let status = unsafe {
            match program.is_cooperative {
                true => sys::cuLaunchCooperativeKernel(function, x, y, z, size, 1, 1, shared, stream, parameters),
                false => sys::cuLaunchKernel(function, x, y, z, size, 1, 1, shared, stream, parameters, ptr::null_mut()),
            }
        };
        status.during("launching a kernel")
    }

    unsafe fn write(&mut self, to: Span<'_>, from: *const u8) -> Result<()> {
        let from = from.expose_provenance() as CUdeviceptr;
        // SAFETY: the caller keeps both ranges valid.
        unsafe { self.copy_bytes(address(to.memory, to.offset)?, from, to.bytes) }
    }

    unsafe fn read(&mut self, from: Span<'_>, to: *mut u8) -> Result<()> {
        let to = to.expose_provenance() as CUdeviceptr;
        // SAFETY: the caller keeps both ranges valid.
        unsafe { self.copy_bytes(to, address(from.memory, from.offset)?, from.bytes) }
    }

    unsafe fn copy(&mut self, copy: &PitchedCopy<'_>) -> Result<()> {
        let &PitchedCopy { from, to, width_bytes, rows } = copy;
        let (source, target) = (address(from.memory, from.offset)?, address(to.memory, to.offset)?);
        if rows > 1 {
            let unified = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
            let rectangle = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: unified,
                srcHost: ptr::null(),
                srcDevice: source,
                srcArray: ptr::null_mut(),
                srcPitch: from.pitch,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: unified,
                dstHost: ptr::null_mut(),
                dstDevice: target,
                dstArray: ptr::null_mut(),
                dstPitch: to.pitch,
                WidthInBytes: width_bytes,
                Height: rows,
            };
            // SAFETY: the caller keeps every row valid.
            match unsafe { sys::cuMemcpy2DAsync_v2(&rectangle, self.bound()?) } {
                // The driver may refuse a pitch that it did not choose, or one over 2 GiB.
                CUresult::CUDA_ERROR_INVALID_VALUE => {}
                status => return status.during("copying memory"),
            }
        }
        (0..rows).try_for_each(|row| {
            let (to, from) = (target + (row * to.pitch) as u64, source + (row * from.pitch) as u64);
            // SAFETY: the caller keeps every row valid.
            unsafe { self.copy_bytes(to, from, width_bytes) }
        })
    }

    unsafe fn zero(&mut self, span: Span<'_>) -> Result<()> {
        let start = address(span.memory, span.offset)?;
        // SAFETY: the caller keeps the range valid.
        unsafe { sys::cuMemsetD8Async(start, 0, span.bytes, self.bound()?) }
            .during("zeroing memory")
    }

    fn mark(&mut self, timed: bool) -> Result<AnyMarker> {
        let flags = match timed {
            true => CUevent_flags::CU_EVENT_DEFAULT,
            false => CUevent_flags::CU_EVENT_DISABLE_TIMING,
        };
        Ok(Marker(self.stream.record_event(Some(flags)).during("recording an event")?).into())
    }

    fn wait_for(&mut self, marker: &AnyMarker) -> Result<()> {
        let marker: &Marker = marker.variant()?;
        self.stream.wait(&marker.0).during("ordering two streams")
    }

    /// On Windows the driver holds work back until it is asked about the stream.
    fn flush(&mut self) -> Result<()> {
        let operation = "submitting work";
        self.stream.context().bind_to_thread().during(operation)?;
        // SAFETY: the stream is live, and its context is current.
        match unsafe { sys::cuStreamQuery(self.stream.cu_stream()) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            status => status.during(operation),
        }
    }

    fn abandon(&mut self) {
        // It fails if the context is broken, and then nothing runs.
        let _ = self.stream.synchronize();
    }
}
