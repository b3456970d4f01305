use compat::prelude::*;

#[kernel]
fn plain_parameter(n: usize) {}

#[kernel]
fn gives_a_value(x: &Global<f32>) -> Val<f32> {
    x[0]
}

#[kernel(fast)]
fn unknown_option() {}

#[device]
fn tries(x: Option<Val<f32>>) -> Option<Val<f32>> {
    Some(x? + 1.0)
}

#[kernel]
fn moves_a_changing_variable(x: &mut Global<u32>) {
    let mut count = 0u32;
    for _ in 0..x.len() {
        count += 1;
        let read = move || count;
        x[0] = read();
    }
}

#[derive(Clone, Copy, Element)]
struct NoLayout {
    mass: f32,
}

fn main() {}
