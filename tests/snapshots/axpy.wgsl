enable f16;
enable wgpu_int16;
@group(0) @binding(0) var<storage, read> b0: array<f32>;
@group(0) @binding(1) var<storage, read_write> b1: array<f32>;
@group(0) @binding(2) var<storage, read_write> b2: array<u32>;
struct Scalars { w0: u32, w1: u32, w2: u32, w3: u32, w4: u32, w5: u32, w6: u32, w7: u32, w8: u32, w9: u32 }
var<immediate> scalars: Scalars;
fn opaque_zero() -> u32 { return scalars.w9; }

// The same number. Fast math cannot see through it, so it is rounded here and computed as written.
fn opaque_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ opaque_zero());
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) item: u32) {
  var x0 = u32();
  let v0 = 0u;
  let v1 = 256u;
  let v2 = bitcast<f32>(scalars.w0);
  let v3 = scalars.w1;
  let v4 = scalars.w2;
  let v5 = scalars.w3;
  let v6 = scalars.w4;
  let v7 = group[0];
  let v8 = item;
  let v9 = 1u;
  let v10 = scalars.w8;
  x0 = v0;
  let v11 = v7 * v1;
  let v12 = v11 + v8;
  let v13 = (v12 < v6);
  if v13 {
    let v14 = (v12 < v4);
    let v15 = v3 + v12;
    let v16 = select(v9, v0, v14);
    x0 = v16;
    var t0 = f32();
    if v14 {
      t0 = b0[v15];
    }
    let v17 = t0;
    let v18 = opaque_f32(v2 * v17);
    let v19 = v5 + v12;
    let t1 = b1[v19];
    let v20 = t1;
    let v21 = opaque_f32(v20 + v18);
    b1[v19] = v21;
  }
  let v22 = x0;
  let v23 = !(v22 == v0);
  if v23 {
    b2[v10] = v22;
  }
}
