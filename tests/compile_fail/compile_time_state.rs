use std::cell::Cell;

use compat::prelude::*;

#[kernel]
fn changes_a_string(x: &Global<f32>) {
    let mut log = String::new();
    if x[0] > 0.0 {
        log.push('+');
    }
}

#[kernel]
fn changes_a_cell(x: &mut Global<u32>) {
    let count = Cell::new(0u32);
    if x[0] > 0 {
        count.set(1);
    }
    x[0] = count.get();
}

macro_rules! leave {
    () => {
        return
    };
}

#[kernel]
fn returns_inside_a_macro(x: &mut Global<u32>) {
    if x[0] > 0 {
        leave!();
    }
    x[0] = 1;
}

fn main() {}
