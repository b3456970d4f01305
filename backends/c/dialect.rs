//! What differs between CUDA C and OpenCL C.

use super::{ENTRY, maths, sub_group, type_name};
use crate::backends::intrinsics::Intrinsics;
use crate::ir::Kernel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    not(all(feature = "cuda", feature = "opencl")),
    allow(dead_code, reason = "each backend makes only its own")
)]
pub enum Dialect {
    Cuda,
    OpenCl,
}

/// The compiler that a kernel is printed for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub dialect: Dialect,
    pub intrinsics: Intrinsics,
}

const CUDA: &str = "\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef ulonglong2 u64x2;
typedef double f64; typedef double2 f64x2;
struct __align__(64) TensorMap { u64 opaque[16]; };
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED
#define PRIVATE
#define TABLE static __device__ const
#define RESTRICT __restrict__
#define LOCAL_ID threadIdx.x
#define GROUP_ID_0 blockIdx.x
#define GROUP_ID_1 blockIdx.y
#define GROUP_ID_2 blockIdx.z
#define BARRIER __syncthreads()
#define GLOBAL_BARRIER __syncthreads()
#define SHARED_ADDRESS(pointer) ((u32)__cvta_generic_to_shared(pointer))
#define VECTOR(type, ...) type{__VA_ARGS__}
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double(bits) __longlong_as_double((i64)(bits))
#define as_ulong(x) ((u64)__double_as_longlong(x))
#define popcount __popc
#define clz __clz
#define reverse_bits __brev
";

const OPENCL: &str = "\
#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef short i16; typedef int i32;
typedef uchar u8; typedef ushort u16; typedef uint u32;
#if !defined(__EMBEDDED_PROFILE__) || defined(cles_khr_int64)
typedef long i64; typedef ulong u64; typedef ulong2 u64x2;
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64; typedef double2 f64x2;
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define PRIVATE __private
#define TABLE __constant
#define RESTRICT restrict
#define LOCAL_ID ((u32)get_local_id(0))
#define GROUP_ID_0 ((u32)get_group_id(0))
#define GROUP_ID_1 ((u32)get_group_id(1))
#define GROUP_ID_2 ((u32)get_group_id(2))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SHARED_ADDRESS(pointer) ((u32)(size_t)(pointer))
#define VECTOR(type, ...) (type)(__VA_ARGS__)
FUNCTION u32 reverse_bits(u32 x) {
  x = (x & 0x55555555u) << 1 | (x >> 1 & 0x55555555u);
  x = (x & 0x33333333u) << 2 | (x >> 2 & 0x33333333u);
  x = (x & 0x0f0f0f0fu) << 4 | (x >> 4 & 0x0f0f0f0fu);
  x = (x & 0x00ff00ffu) << 8 | (x >> 8 & 0x00ff00ffu);
  return x << 16 | x >> 16;
}
";

const COMMON: &str = "\
typedef float f32; typedef float2 f32x2; typedef float4 f32x4;
typedef uchar4 u8x4; typedef ushort2 u16x2; typedef uint2 u32x2; typedef uint4 u32x4;
FUNCTION f32 from_bf16(u16 h) { return as_float((u32)h << 16); }
";

const F16_BY_PTX: &str = r#"FUNCTION f32 from_f16(u16 h) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h)); return x; }
FUNCTION u16 to_f16(f32 x) { u16 h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
"#;

/// These two functions are core OpenCL: they need no `cl_khr_fp16`.
const F16_BY_OPENCL: &str = "\
FUNCTION f32 from_f16(u16 h) { return vload_half(0, (const __private half*)&h); }
FUNCTION u16 to_f16(f32 x) { u16 h; vstore_half_rte(x, 0, (__private half*)&h); return h; }
";

const BF16_BY_PTX: &str = r#"FUNCTION u16 to_bf16(f32 x) { u16 h; asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(h) : "f"(x)); return h; }
"#;

const BF16_BY_BITS: &str = "\
FUNCTION u16 to_bf16(f32 x) {
  const u32 bits = as_uint(x);
  return (u16)(x != x ? bits >> 16 | 0x40u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}
";

impl Target {
    /// The compute capability, such as 90, if the compiler is NVIDIA's and so takes inline PTX.
    pub fn sm(self) -> Option<u32> {
        match self.intrinsics {
            Intrinsics::Nvidia { sm } => Some(sm),
            _ => None,
        }
    }

    /// Whether the kernel needs OpenCL's sub-group functions.
    pub fn needs_sub_group_functions(self, kernel: &Kernel) -> bool {
        self.sm().is_none() && kernel.uses_sub_groups()
    }

    /// The definitions that the printer's text relies on.
    pub(super) fn prelude(self, kernel: &Kernel) -> String {
        let language = match self.dialect {
            Dialect::Cuda => CUDA,
            Dialect::OpenCl => OPENCL,
        };
        let title = self.sm().map(|sm| format!("// For sm_{sm}.\n")).unwrap_or_default();
        let f16 = if self.sm().is_some() { F16_BY_PTX } else { F16_BY_OPENCL };
        let bf16 = if self.sm() >= Some(80) { BF16_BY_PTX } else { BF16_BY_BITS };
        let sub_groups = match self.needs_sub_group_functions(kernel) {
            true => sub_group::definitions(kernel.sub_group_size),
            false => String::new(),
        };
        let maths = maths::definitions(kernel, self);
        [&title, language, COMMON, f16, bf16, &maths, &sub_groups, "\n"].concat()
    }

    /// The kernel's declaration. Its parameters are the buffers, the scalars and the tensor maps.
    /// In OpenCL the scalars, of which there is always one or more, are one struct.
    pub(super) fn signature(self, kernel: &Kernel) -> String {
        let size = kernel.group_size;
        let head = match self.dialect {
            Dialect::Cuda => {
                let groups = kernel.groups_per_unit.map(|groups| format!(", {groups}"));
                let groups = groups.unwrap_or_default();
                let pairs = if kernel.is_paired { " __cluster_dims__(2, 1, 1)" } else { "" };
                format!("extern \"C\" __global__ void __launch_bounds__({size}{groups}){pairs}")
            }
            // NVIDIA's compiler heeds a cap on registers only if it is not told the size.
            Dialect::OpenCl if self.sm().is_some() && kernel.groups_per_unit.is_some() => {
                "__kernel void".into()
            }
            Dialect::OpenCl => {
                let fixed =
                    if self.needs_sub_group_functions(kernel) { " FIX_SUB_GROUP_SIZE" } else { "" };
                format!("__kernel __attribute__((reqd_work_group_size({size}, 1, 1))){fixed} void")
            }
        };
        // `RESTRICT` on a constant buffer allows non-coherent loads. On any other it would let
        // the compiler carry a load over a barrier.
        let buffers = kernel.buffers.iter().enumerate().map(|(i, buffer)| match buffer {
            crate::ir::BufferParam::Constant => format!("const GLOBAL u8* RESTRICT b{i}"),
            _ => format!("GLOBAL u8* b{i}"),
        });
        let scalars = kernel.scalars.iter().enumerate();
        let scalars = scalars.map(|(i, &ty)| format!("{} p{i}", type_name(ty)));
        let (declaration, scalars) = match self.dialect {
            Dialect::Cuda => (String::new(), scalars.map(|one| format!("const {one}")).collect()),
            // Each argument of an OpenCL launch costs a call and some of the driver's time.
            Dialect::OpenCl => {
                let fields: String = scalars.map(|one| format!(" {one};")).collect();
                (format!("typedef struct {{{fields} }} Scalars;\n"), vec!["const Scalars p".into()])
            }
        };
        let maps =
            (0..kernel.tensor_maps).map(|i| format!("const __grid_constant__ TensorMap map{i}"));
        let parameters: Vec<String> = buffers.chain(scalars).chain(maps).collect();
        let name = ENTRY.to_string_lossy();
        format!("{declaration}{head}\n{name}(\n    {})", parameters.join(",\n    "))
    }

    pub(super) fn scalar(self, index: u32) -> String {
        match self.dialect {
            Dialect::Cuda => format!("p{index}"),
            Dialect::OpenCl => format!("p.p{index}"),
        }
    }

    /// The name of an atomic function, from OpenCL's word for it and CUDA's.
    pub(super) fn atomic_function(self, [opencl, cuda]: [&str; 2], bits: u32) -> String {
        match self.dialect {
            Dialect::Cuda => format!("atomic{cuda}"),
            Dialect::OpenCl if bits == 64 => format!("atom_{opencl}"),
            Dialect::OpenCl => format!("atomic_{opencl}"),
        }
    }
}
