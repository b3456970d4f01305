use compat::prelude::*;

fn lacks_the_attribute(x: &Global<f32>, limit: Val<f32>) -> bool {
    limit > 1.0 && x[0].to_bits() == 0
}

#[kernel]
fn generic_literals<T: Float>(y: &mut Global<T>) {
    y[0] *= 2.0;
    y[1] = 0.0;
}

#[kernel]
fn leaves_values_out(x: &mut Global<u8>) {
    x[0] = match x[1] {
        0 => 1,
        2.. => 3,
    };
}

#[kernel]
fn sets_a_name(x: &mut Global<u32>) {
    let name;
    if x[0] > 0 {
        name = "some";
    } else {
        name = "none";
    }
    println!("{name}");
}

fn main() {}
