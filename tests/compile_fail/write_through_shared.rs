use compat::prelude::*;

#[kernel]
fn store(x: &Global<f32>) {
    x[0] = 1.0;
}

#[kernel]
fn update(x: &Global<u32>) {
    x.atomic_add(0, 1);
}

#[kernel]
fn copy(from: &Global<f32>, to: &mut Global<f32>) {
    to[0] = from[0];
}

fn aliased(queue: &Queue, mut x: Buffer<f32>) {
    _ = copy(queue, 1, &x, &mut x);
}

fn main() {}
