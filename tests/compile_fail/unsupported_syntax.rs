use compat::prelude::*;

#[kernel]
fn plain_parameter(n: usize) {}

#[kernel]
fn gives_a_value(x: &Global<f32>) -> Val<f32> {
    x[0]
}

#[kernel]
fn labelled(x: &mut Global<f32>) {
    'rows: for _ in 0..x.len() {
        break 'rows;
    }
}

#[kernel]
fn over_an_iterator(x: &mut Global<f32>) {
    for i in [1, 2] {
        x[i] = 0.0;
    }
}

#[kernel]
fn leaves_an_unrolled_loop(x: &mut Global<f32>) {
    #[unroll]
    for i in 0..4 {
        if x[i] > 0.0 {
            break;
        }
    }
}

#[device]
fn returns_early(x: Val<f32>) -> Val<f32> {
    if x < 0.0 {
        return -x;
    }
    x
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
