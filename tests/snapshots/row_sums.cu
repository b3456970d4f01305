extern "C" __global__ void __launch_bounds__(256)
compat_kernel(
    const GLOBAL u8* RESTRICT b0,
    const GLOBAL u8* RESTRICT b1,
    GLOBAL u8* b2,
    GLOBAL u8* b3,
    const u32 p0,
    const u32 p1,
    const u32 p2,
    const u32 p3,
    const u32 p4,
    const u32 p5,
    const u32 p6,
    const u32 p7,
    const u32 p8,
    const u32 p9) {
  u32 x0;
  f32 x1;
  u32 x2;
  u32 x3;
  const u32 v0 = 0u;
  const u32 v1 = 256u;
  const u32 v2 = 1u;
  const f32 v3 = as_float(0x00000000u) /* 0.0 */;
  const u32 v4 = p0;
  const u32 v5 = p1;
  const u32 v6 = p2;
  const u32 v7 = p3;
  const u32 v8 = p4;
  const u32 v9 = p5;
  const u32 v10 = GROUP_ID_0;
  const u32 v11 = LOCAL_ID;
  const u32 v12 = 2147483648u;
  const u32 v13 = 4u;
  const u32 v14 = 2u;
  const u32 v15 = 3u;
  const u32 v16 = p9;
  x0 = v0;
  const u32 v17 = v10 * v1;
  const u32 v18 = v17 + v11;
  const bool v19 = v9 <= v18;
  if (v19) {
    return;
  }
  const bool v20 = v18 < v5;
  const u32 v21 = v4 + v18;
  const u32 v22 = v20 ? v0 : v2;
  x0 = v22;
  const u32 v23 = v20 ? ((const GLOBAL u32*)b0)[(i32)v21] : 0u;
  const u32 v24 = v18 + v2;
  const bool v25 = v24 < v5;
  const u32 v26 = v4 + v24;
  const u32 v27 = v25 ? v22 : v14;
  x0 = v27;
  const u32 v28 = v25 ? ((const GLOBAL u32*)b0)[(i32)(v4 + v18) + 1] : 0u;
  const u64 v29 = (u64)v28;
  x1 = v3;
  const u32 v30 = v23 < v28 ? v23 : v28;
  const u64 v31 = (u64)v30;
  const u32 v32 = v28 - v30;
  const u32 v33 = v32 - v2;
  const u32 v34 = v28 - v2;
  const bool v35 = v33 < v12;
  const bool v36 = v23 < v7;
  const bool v37 = v34 < v7;
  const bool v38 = v35 & v36;
  const bool v39 = v38 & v37;
  const u32 v40 = v32 >> v14;
  const u32 v41 = v39 ? v40 : v0;
  x2 = v0;
  for (;;) {
    const u32 v42 = x2;
    const bool v43 = v42 < v41;
    if (!v43) {
      break;
    }
    const u32 v44 = v42 * v13;
    const u32 v45 = v23 + v44;
    const f32 v46 = x1;
    const u32 v47 = v6 + v45;
    const f32 v48 = ((const GLOBAL f32*)b1)[(i32)v47];
    const f32 v49 = fma(v48, v48, v46);
    x1 = v49;
    const u32 v50 = v45 + v2;
    const u32 v51 = v6 + v50;
    const f32 v52 = ((const GLOBAL f32*)b1)[(i32)(v6 + v45) + 1];
    const f32 v53 = fma(v52, v52, v49);
    x1 = v53;
    const u32 v54 = v45 + v14;
    const u32 v55 = v6 + v54;
    const f32 v56 = ((const GLOBAL f32*)b1)[(i32)(v6 + v45) + 2];
    const f32 v57 = fma(v56, v56, v53);
    x1 = v57;
    const u32 v58 = v45 + v15;
    const u32 v59 = v6 + v58;
    const f32 v60 = ((const GLOBAL f32*)b1)[(i32)(v6 + v45) + 3];
    const f32 v61 = fma(v60, v60, v57);
    x1 = v61;
    const u32 v62 = v42 + v2;
    x2 = v62;
  }
  const u32 v63 = v41 * v13;
  const u64 v64 = (u64)v63;
  const u64 v65 = v31 + v64;
  const u64 v66 = v65 < v29 ? v65 : v29;
  const u32 v67 = (u32)v66;
  x3 = v67;
  for (;;) {
    const u32 v68 = x3;
    const bool v69 = v68 < v28;
    if (!v69) {
      break;
    }
    const f32 v70 = x1;
    const bool v71 = v68 < v7;
    const u32 v72 = v6 + v68;
    const u32 v73 = x0;
    const u32 v74 = v71 ? v73 : v15;
    x0 = v74;
    const f32 v75 = v71 ? ((const GLOBAL f32*)b1)[(i32)v72] : as_float(0x00000000u) /* 0.0 */;
    const f32 v76 = fma(v75, v75, v70);
    x1 = v76;
    const u32 v77 = v68 + v2;
    x3 = v77;
  }
  const f32 v78 = x1;
  const u32 v79 = v8 + v18;
  ((GLOBAL f32*)b2)[(i32)v79] = v78;
  const u32 v80 = x0;
  const bool v81 = v80 != v0;
  if (v81) {
    ((GLOBAL u32*)b3)[(i32)v16] = v80;
  }
}
