@group(0) @binding(0) var<storage, read_write> b0: array<u32>;
@group(0) @binding(1) var<storage, read_write> b1: array<u32>;
struct Scalars { w0: u32, w1: u32, w2: u32, w3: u32, w4: u32, w5: u32, w6: u32, w7: u32 }
@group(1) @binding(0) var<uniform> scalars: Scalars;
fn opaque_zero() -> u32 { return scalars.w7; }

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) item: u32) {
  var x0 = u32();
  let v0 = 0u;
  let v1 = 16u;
  let v2 = 8u;
  let v3 = 1u;
  let v4 = scalars.w0;
  let v5 = scalars.w1;
  let v6 = scalars.w2;
  let v7 = group[0];
  let v8 = group[1];
  let v9 = item;
  let v10 = 4u;
  let v11 = 15u;
  let v12 = scalars.w6;
  let v13 = 65535u;
  x0 = v0;
  let v14 = v9 >> v10;
  let v15 = v9 & v11;
  let v16 = v7 * v1;
  let v17 = v16 + v15;
  let v18 = v8 * v2;
  let v19 = v18 + v14;
  let v20 = v4 >> v3;
  let v21 = (v17 < v20);
  if v21 {
    let v22 = v19 & v13;
    let v23 = v19 >> v1;
    let v24 = v4 & v13;
    let v25 = v4 >> v1;
    let v26 = v22 * v24;
    let v27 = v26 >> v1;
    let v28 = v23 * v24;
    let v29 = v28 + v27;
    let v30 = v29 & v13;
    let v31 = v29 >> v1;
    let v32 = v22 * v25;
    let v33 = v32 + v30;
    let v34 = v33 >> v1;
    let v35 = v23 * v25;
    let v36 = v35 + v31;
    let v37 = v36 + v34;
    let v38 = v19 * v4;
    let v39 = v38 + v17;
    let v40 = (v39 < v38);
    let v41 = select(v0, v3, v40);
    let v42 = v37 + v41;
    let v43 = v38 + v4;
    let v44 = (v43 < v38);
    let v45 = select(v0, v3, v44);
    let v46 = v37 + v45;
    let v47 = v43 - v3;
    let v48 = (v43 < v3);
    let v49 = select(v0, v3, v48);
    let v50 = v46 - v49;
    let v51 = v47 - v17;
    let v52 = (v47 < v17);
    let v53 = select(v0, v3, v52);
    let v54 = v50 - v53;
    let v55 = v42 == v0;
    let v56 = (v39 < v6);
    let v57 = (v42 < v0);
    let v58 = select(v57, v56, v55);
    let v59 = v5 + v39;
    let v60 = select(v3, v0, v58);
    x0 = v60;
    let v61 = v54 == v0;
    let v62 = (v51 < v6);
    let v63 = (v54 < v0);
    let v64 = select(v63, v62, v61);
    let v65 = v5 + v51;
    let v66 = select(v3, v60, v64);
    x0 = v66;
    let v67 = v58 & v64;
    var t0 = u32();
    if v67 {
      t0 = b0[v59];
    }
    let v68 = t0;
    var t1 = u32();
    if v67 {
      t1 = b0[v65];
    }
    let v69 = t1;
    if v67 {
      b0[v59] = v69;
    }
    if v67 {
      b0[v65] = v68;
    }
  }
  let v70 = x0;
  let v71 = !(v70 == v0);
  if v71 {
    b1[v12] = v70;
  }
}
