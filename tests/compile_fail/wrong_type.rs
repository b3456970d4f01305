use compat::prelude::*;

#[kernel]
fn mixes_types(x: &Global<f64>, y: &mut Global<f32>) {
    y[0] = x[0];
}

#[kernel]
fn number_as_condition(x: &mut Global<u32>) {
    if x[0] {
        x[1] = 0;
    }
}

#[kernel]
unsafe fn unchecked(x: &mut Global<f32>) {
    x[0] = 0.0;
}

fn safe_caller(queue: &Queue, x: &mut Buffer<f32>) {
    _ = unchecked(queue, 1, x);
}

fn main() {}
