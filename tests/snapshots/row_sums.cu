extern "C" __global__ void __launch_bounds__(256, 1)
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
  const u32 v13 = 8u;
  const u32 v14 = 3u;
  const u32 v15 = 2u;
  const u32 v16 = 4u;
  const u32 v17 = 5u;
  const u32 v18 = 6u;
  const u32 v19 = 7u;
  const u32 v20 = 4294967288u;
  const u32 v21 = 4294967292u;
  const u32 v22 = 4294967294u;
  const u32 v23 = p9;
  x0 = v0;
  const u32 v24 = v10 * v1;
  const u32 v25 = v24 + v11;
  const bool v26 = v9 <= v25;
  if (v26) {
    return;
  }
  const bool v27 = v25 < v5;
  const u32 v28 = v4 + v25;
  const u32 v29 = v27 ? v0 : v2;
  x0 = v29;
  const u32 v30 = v27 ? ((const GLOBAL u32*)b0)[(i32)v28] : 0u;
  const u32 v31 = v25 + v2;
  const bool v32 = v31 < v5;
  const u32 v33 = v4 + v31;
  const u32 v34 = v32 ? v29 : v15;
  x0 = v34;
  const u32 v35 = v32 ? ((const GLOBAL u32*)b0)[(i32)(v4 + v25) + 1] : 0u;
  const u64 v36 = (u64)v35;
  x1 = v3;
  const u32 v37 = v30 < v35 ? v30 : v35;
  const u64 v38 = (u64)v37;
  const u32 v39 = v35 - v37;
  const u32 v40 = v39 - v2;
  const u32 v41 = v35 - v2;
  const bool v42 = v40 < v12;
  const bool v43 = v30 < v7;
  const bool v44 = v41 < v7;
  const bool v45 = v42 & v43;
  const bool v46 = v45 & v44;
  const u32 v47 = v46 ? v39 : v0;
  const u32 v48 = v47 >> v14;
  x2 = v0;
  for (;;) {
    const u32 v49 = x2;
    const bool v50 = v48 <= v49;
    if (v50) {
      break;
    }
    const u32 v51 = v49 + v2;
    x2 = v51;
    const u32 v52 = v49 * v13;
    const u32 v53 = v37 + v52;
    const u32 v54 = v6 + v53;
    const f32 v55 = ((const GLOBAL f32*)b1)[(i32)v54];
    const u32 v56 = v53 + v2;
    const u32 v57 = v6 + v56;
    const f32 v58 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 1];
    const u32 v59 = v53 + v15;
    const u32 v60 = v6 + v59;
    const f32 v61 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 2];
    const u32 v62 = v53 + v14;
    const u32 v63 = v6 + v62;
    const f32 v64 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 3];
    const u32 v65 = v53 + v16;
    const u32 v66 = v6 + v65;
    const f32 v67 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 4];
    const u32 v68 = v53 + v17;
    const u32 v69 = v6 + v68;
    const f32 v70 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 5];
    const u32 v71 = v53 + v18;
    const u32 v72 = v6 + v71;
    const f32 v73 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 6];
    const u32 v74 = v53 + v19;
    const u32 v75 = v6 + v74;
    const f32 v76 = ((const GLOBAL f32*)b1)[(i32)(v6 + v53) + 7];
    const f32 v77 = x1;
    const f32 v78 = fma(v55, v55, v77);
    x1 = v78;
    const f32 v79 = fma(v58, v58, v78);
    x1 = v79;
    const f32 v80 = fma(v61, v61, v79);
    x1 = v80;
    const f32 v81 = fma(v64, v64, v80);
    x1 = v81;
    const f32 v82 = fma(v67, v67, v81);
    x1 = v82;
    const f32 v83 = fma(v70, v70, v82);
    x1 = v83;
    const f32 v84 = fma(v73, v73, v83);
    x1 = v84;
    const f32 v85 = fma(v76, v76, v84);
    x1 = v85;
  }
  const u32 v86 = v47 & v16;
  const bool v87 = v86 != v0;
  if (v87) {
    const u32 v88 = v39 & v20;
    const u32 v89 = v37 + v88;
    const u32 v90 = v6 + v89;
    const f32 v91 = ((const GLOBAL f32*)b1)[(i32)v90];
    const u32 v92 = v89 + v2;
    const u32 v93 = v6 + v92;
    const f32 v94 = ((const GLOBAL f32*)b1)[(i32)(v6 + v89) + 1];
    const u32 v95 = v89 + v15;
    const u32 v96 = v6 + v95;
    const f32 v97 = ((const GLOBAL f32*)b1)[(i32)(v6 + v89) + 2];
    const u32 v98 = v89 + v14;
    const u32 v99 = v6 + v98;
    const f32 v100 = ((const GLOBAL f32*)b1)[(i32)(v6 + v89) + 3];
    const f32 v101 = x1;
    const f32 v102 = fma(v91, v91, v101);
    x1 = v102;
    const f32 v103 = fma(v94, v94, v102);
    x1 = v103;
    const f32 v104 = fma(v97, v97, v103);
    x1 = v104;
    const f32 v105 = fma(v100, v100, v104);
    x1 = v105;
  }
  const u32 v106 = v47 & v15;
  const bool v107 = v106 != v0;
  if (v107) {
    const u32 v108 = v39 & v21;
    const u32 v109 = v37 + v108;
    const u32 v110 = v6 + v109;
    const f32 v111 = ((const GLOBAL f32*)b1)[(i32)v110];
    const u32 v112 = v109 + v2;
    const u32 v113 = v6 + v112;
    const f32 v114 = ((const GLOBAL f32*)b1)[(i32)(v6 + v109) + 1];
    const f32 v115 = x1;
    const f32 v116 = fma(v111, v111, v115);
    x1 = v116;
    const f32 v117 = fma(v114, v114, v116);
    x1 = v117;
  }
  const u32 v118 = v47 & v22;
  const u64 v119 = (u64)v118;
  const u64 v120 = v38 + v119;
  const u64 v121 = v120 < v36 ? v120 : v36;
  const u32 v122 = (u32)v121;
  x3 = v122;
  for (;;) {
    const u32 v123 = x3;
    const bool v124 = v35 <= v123;
    if (v124) {
      break;
    }
    const u32 v125 = v123 + v2;
    x3 = v125;
    const f32 v126 = x1;
    const bool v127 = v123 < v7;
    const u32 v128 = v6 + v123;
    const u32 v129 = x0;
    const u32 v130 = v127 ? v129 : v14;
    x0 = v130;
    const f32 v131 = v127 ? ((const GLOBAL f32*)b1)[(i32)v128] : as_float(0x00000000u) /* 0.0 */;
    const f32 v132 = fma(v131, v131, v126);
    x1 = v132;
  }
  const f32 v133 = x1;
  const u32 v134 = v8 + v25;
  ((GLOBAL f32*)b2)[(i32)v134] = v133;
  const u32 v135 = x0;
  const bool v136 = v135 != v0;
  if (v136) {
    ((GLOBAL u32*)b3)[(i32)v23] = v135;
  }
}
