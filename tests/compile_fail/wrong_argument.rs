use compat::prelude::*;

#[kernel]
fn fill(value: Val<f32>, x: &mut Global<f32>) {
    x[global_id()] = value;
}

fn wrong_scalar(queue: &Queue, x: &mut Buffer<f32>) {
    _ = fill(queue, 1, 1u32, x);
}

fn wrong_element(queue: &Queue, x: &mut Buffer<f64>) {
    _ = fill(queue, 1, 1.0, x);
}

fn shared_borrow(queue: &Queue, x: &Buffer<f32>) {
    _ = fill(queue, 1, 1.0, x);
}

fn main() {}
