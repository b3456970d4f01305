typedef struct { f32 p0; u32 p1; u32 p2; u32 p3; u32 p4; u32 p5; u32 p6; u32 p7; u32 p8; } Scalars;
__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void
compat_kernel(
    const GLOBAL u8* RESTRICT b0,
    GLOBAL u8* b1,
    GLOBAL u8* b2,
    const Scalars p) {
  u32 x0;
  const u32 v0 = 0u;
  const u32 v1 = 256u;
  const f32 v2 = p.p0;
  const u32 v3 = p.p1;
  const u32 v4 = p.p2;
  const u32 v5 = p.p3;
  const u32 v6 = p.p4;
  const u32 v7 = GROUP_ID_0;
  const u32 v8 = LOCAL_ID;
  const u32 v9 = 1u;
  const u32 v10 = p.p8;
  x0 = v0;
  const u32 v11 = v7 * v1;
  const u32 v12 = v11 + v8;
  const bool v13 = v12 < v6;
  if (v13) {
    const bool v14 = v12 < v4;
    const u32 v15 = v3 + v12;
    const u32 v16 = v14 ? v0 : v9;
    x0 = v16;
    const f32 v17 = v14 ? ((const GLOBAL f32*)b0)[(i32)v15] : as_float(0x00000000u) /* 0.0 */;
    const f32 v18 = v2 * v17;
    const u32 v19 = v5 + v12;
    const f32 v20 = ((GLOBAL f32*)b1)[(i32)v19];
    const f32 v21 = v20 + v18;
    ((GLOBAL f32*)b1)[(i32)v19] = v21;
  }
  const u32 v22 = x0;
  const bool v23 = v22 != v0;
  if (v23) {
    ((GLOBAL u32*)b2)[(i32)v10] = v22;
  }
}
