// Copies rows of 16-byte vectors, or clears them. Each work-item moves one.

struct Scalars {
    source_offset: u32,
    source_pitch: u32,
    sink_offset: u32,
    sink_pitch: u32,
    width: u32,
    rows: u32,
    clearing: u32,
}

// These may be one buffer.
@group(0) @binding(0) var<storage, read_write> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> sink: array<vec4<u32>>;

@compute @workgroup_size(GROUP_SIZE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) item: u32) {
    let id = (group.y * GRID_WIDTH + group.x) * GROUP_SIZE + item;
    let row = id / scalars.width;
    let column = id % scalars.width;
    if row >= scalars.rows {
        return;
    }
    var vector = vec4<u32>();
    if scalars.clearing == 0u {
        vector = source[scalars.source_offset + row * scalars.source_pitch + column];
    }
    sink[scalars.sink_offset + row * scalars.sink_pitch + column] = vector;
}
