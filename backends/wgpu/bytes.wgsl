// Copies rows of bytes. Each work-item fills the part of one target word that one row covers.

struct Scalars {
    source_offset: u32,
    source_pitch: u32,
    sink_offset: u32,
    sink_pitch: u32,
    width: u32,
    rows: u32,
    row_words: u32,
}

// These may be one buffer, and neighbouring rows may share a word.
@group(0) @binding(0) var<storage, read_write> source: array<atomic<u32>>;
@group(0) @binding(1) var<storage, read_write> sink: array<atomic<u32>>;

@compute @workgroup_size(GROUP_SIZE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) item: u32) {
    let id = (group.y * GRID_WIDTH + group.x) * GROUP_SIZE + item;
    let row = id / scalars.row_words;
    let row_start = scalars.sink_offset + row * scalars.sink_pitch;
    let word = row_start / 4u + id % scalars.row_words;
    let start = max(4u * word, row_start);
    let end = min(4u * word + 4u, row_start + scalars.width);
    if row >= scalars.rows || start >= end {
        return;
    }

    let count = end - start;
    let first = scalars.source_offset + row * scalars.source_pitch + (start - row_start);
    let skipped = first % 4u;
    var bytes = atomicLoad(&source[first / 4u]) >> (8u * skipped);
    if skipped + count > 4u {
        bytes |= atomicLoad(&source[first / 4u + 1u]) << (32u - 8u * skipped);
    }

    if count == 4u {
        atomicStore(&sink[word], bytes);
    } else {
        let shift = 8u * (start % 4u);
        let mask = ((1u << (8u * count)) - 1u) << shift;
        atomicAnd(&sink[word], ~mask);
        atomicOr(&sink[word], (bytes << shift) & mask);
    }
}
