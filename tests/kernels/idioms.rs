//! Ordinary Rust, each body run as a kernel and as plain Rust.

#![allow(
    clippy::all,
    unused_variables,
    reason = "the bodies are written in every way that people do, and take what they need"
)]

use compat::prelude::*;
use compat::{Aspect, DeviceProfile, Result};

use crate::common::Suite;

const ITEMS: usize = 64;
/// The elements that each work-item has to itself.
const OWN: usize = 6;

const SQUARES: [u32; 5] = [0, 1, 4, 9, 16];
const WEIGHTS: [[f32; 3]; 2] = [[0.5, 1.5, 2.5], [3.0, 4.0, 5.0]];
const CRC: [u32; 256] = {
    let (mut table, mut at) = ([0u32; 256], 0);
    while at < 256 {
        table[at] = (at as u32).wrapping_mul(0xedb8_8321).rotate_left(7);
        at += 1;
    }
    table
};
const ADD: u32 = 1;
const SUB: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Body {
    position: [f32; 2],
    mass: f32,
    id: u32,
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Pair<T> {
    first: T,
    second: T,
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Span<T: Float> {
    ends: Pair<T>,
    count: u8,
}

enum Mode {
    Fast,
    Careful(u32),
}

/// Defines the bodies twice, as `twins` does, and a case that compares all of them. `$n` and `$x` differ
/// between work-items, `$data` is the same for all, and `$own` is part of a buffer.
macro_rules! idioms {
    ($table:ident |$n:ident, $x:ident, $data:ident, $own:ident|
     $(fn $helper:ident $(<$generic:ident: $bound:path>)? ($($parameters:tt)*) $(-> $result:ty)? { $($code:tt)* })*
     ; $($name:ident { $($body:tt)* })*) => {
        mod $table {
            use super::*;

            mod traced {
                use super::*;
                type V<T> = Val<T>;
                type Slice<T> = Global<T>;
                $(#[device] fn $helper $(<$generic: $bound>)? ($($parameters)*) $(-> $result)? { $($code)* })*
                $(#[device]
                pub fn $name($n: V<u32>, $x: V<f32>, $data: &Slice<u32>, $own: &mut Slice<u32>) -> V<u32> {
                    $($body)*
                })*
            }

            mod plain {
                #[allow(unused_imports)]
                use super::*;
                type V<T> = T;
                type Slice<T> = [T];
                $(fn $helper $(<$generic: $bound>)? ($($parameters)*) $(-> $result)? { $($code)* })*
                $(pub fn $name($n: V<u32>, $x: V<f32>, $data: &Slice<u32>, $own: &mut Slice<u32>) -> V<u32> {
                    $($body)*
                })*
            }

            #[kernel]
            fn all(data: &Global<u32>, own: &mut Global<u32>, out: &mut Global<u32>) {
                let (item, mut at) = (global_id(), global_id());
                $(
                    out[at] = traced::$name(item as u32, item as f32 * 0.75 - 20.0, data, &mut own[at * OWN..(at + 1) * OWN]);
                    at += ITEMS;
                )*
                _ = at;
            }

            pub fn agree(queue: &Queue) -> Result<()> {
                let bodies: &[(&str, Plain)] = &[$((stringify!($name), plain::$name)),*];
                compare(queue, bodies, |data, own, out| all(queue, NdRange::groups(1, ITEMS), data, own, out))
            }
        }
    };
}

type Plain = fn(u32, f32, &[u32], &mut [u32]) -> u32;

fn compare(
    queue: &Queue,
    bodies: &[(&str, Plain)],
    launch: impl Fn(&Buffer<u32>, &mut Buffer<u32>, &mut Buffer<u32>) -> Result<compat::Event>,
) -> Result<()> {
    let data = Vec::from_iter((0..23).map(|at| at * at * 7 % 31));
    let mut own = Vec::from_iter((0..bodies.len() * ITEMS * OWN).map(|at| at as u32 * 5 % 17));
    let (mut found_own, mut found) = (queue.upload(&own)?, queue.zeros(bodies.len() * ITEMS)?);
    launch(&queue.upload(&data)?, &mut found_own, &mut found)?;
    let (found, found_own) = (found.to_vec()?, found_own.to_vec()?);
    for (at, own) in own.chunks_mut(OWN).enumerate() {
        let ((name, body), item) = (bodies[at / ITEMS], at % ITEMS);
        let expected = body(item as u32, item as f32 * 0.75 - 20.0, &data, own);
        assert_eq!(
            (found[at], &found_own[at * OWN..][..OWN]),
            (expected, &*own),
            "`{name}`, item {item}"
        );
    }
    Ok(())
}

idioms! { matching |n, x, data, own| ;
    literals { match n % 5 { 0 => 10, 1 | 2 => n * 3, 3 => data[3], _ => 7 } }
    ranges { match n { ..10 => 1, 10..=19 => 2, 20..40 => n, 40.. => 4 } }
    signed { match n as i32 - 5 { -5..=-2 => 1, -1 => 2, 0 => 3, _ => n } }
    guards { match n { 0 => 1, v if v % 2 == 0 => v / 2, v @ 1..=9 => v + 100, v => 3 * v + 1 } }
    a_guard_reads_memory { match n as usize { at if at < data.len() && data[at] > 9 => data[at], _ => 0 } }
    tuples { match (n % 3, n % 5) { (0, 0) => 15, (0, other) | (other, 0) => other, _ => 99 } }
    booleans { match (x > 0.0, n % 2 == 0) { (true, true) => 1, (true, false) => n, (false, _) => 3 } }
    constants { match n % 4 { ADD => n + 1, SUB => n * 2, _ => 0 } }
    floats { match x { ..0.0 => 0, 1.0 => 1, _ => x as u32 } }
    bytes { match (n + 40) as u8 { b'0'..=b'9' => 1, b'A'..=b'Z' | b'a' => 2, _ => n } }
    changing_state {
        let (mut state, mut total) = (0u32, 0u32);
        for at in 0..data.len() {
            match state {
                0 if data[at] > n % 20 => state = 1,
                0 => continue,
                1 => { total += data[at]; state = 2; }
                _ => { if total > 60 { break; } state = 0; }
            }
            own[1] += 1;
        }
        total
    }
    the_macro { matches!(n, 1 | 5..=9) as u32 + 2 * matches!(data[n as usize % 23], v if v > n) as u32 }
    if_let { if let 3..=30 = n { n } else { 1 } }
    an_arm_leaves { let half = match n % 2 { 0 => n / 2, _ => return 1000 }; half + 1 }
    an_arm_panics { match n % 2 { 0 => n, 1 => 5, _ => unreachable!("{n} is odd or even") } }
    an_arm_takes_its_type { match n % 3 { 0 => 5u32.into(), 1 => n, _ => data.iter().sum() } }
    compile_time_names {
        enum Order { NN, NT }
        const NAME: &str = "a";
        let (order, name) = (&[Order::NN, Order::NT][std::hint::black_box(1)], std::hint::black_box("b"));
        (match order { Order::NN => n, Order::NT => n + 1 }) + match name { NAME => 1, _ => 2 }
    }
    compile_time_references {
        let which = std::hint::black_box([1]);
        let (mut a, mut b) = (n, n + 1);
        let table: &[u32] = match which[0] { 0 => &[1, 2], _ => &[3, 4, 5] };
        *match which[0] { 0 => &mut a, _ => &mut b } += table[2];
        a + 2 * b
    }
    compile_time {
        let items = vec![n, n + 1];
        let kept = match items.len() { 2 => items, _ => items.into_iter().rev().collect() };
        let mode = if kept.len() > 1 { Mode::Careful(3) } else { Mode::Fast };
        match mode { Mode::Careful(1) | Mode::Fast => kept[0], Mode::Careful(by) => kept[1] * by }
    }
}

idioms! { jumping |n, x, data, own|
    fn clamped(value: V<u32>) -> V<u32> {
        if value < 5 {
            return 5;
        } else if value > 50 {
            return value / 2;
        }
        value
    }
    fn position(data: &Slice<u32>, wanted: V<u32>) -> (V<bool>, V<usize>) {
        for at in 0..data.len() {
            if data[at] == wanted {
                return (true, at);
            }
        }
        (false, 0)
    }
    fn raise(total: &mut V<u32>, own: &mut Slice<u32>, by: V<u32>) {
        *total += 1;
        if by % 3 == 0 {
            return;
        }
        *total += by;
        own[2] = by;
    }
    fn gcd(first: V<u32>, second: V<u32>) -> V<u32> {
        let (mut a, mut b) = (first, second);
        loop {
            if b == 0 {
                return a;
            }
            (a, b) = (b, a % b);
        }
    }
    fn power(base: V<u32>, exponent: u32) -> V<u32> {
        if exponent == 0 {
            return 1;
        }
        base * power(base, exponent - 1)
    }
    fn width(bits: usize) -> usize {
        if bits <= 8 {
            return 1;
        }
        bits / 8
    }
    fn never_for(mode: u32, value: V<u32>) -> V<u32> {
        if mode > 8 { panic!("mode {mode}") } else { value }
    }
    ;
    early_returns { clamped(n) }
    returns_from_a_loop { let (has_it, at) = position(data, n); if has_it { at as u32 } else { 77 } }
    returns_with_state { let mut total = 4u32; raise(&mut total, own, n); total }
    returns_from_an_endless_loop { gcd(n + 1, 24u32.into()) }
    compile_time_returns { power(n, 3) + [n; 4][..width(16) + width(3)].len() as u32 + never_for(2, n) }
    returns_from_a_closure {
        let sign = |value: V<f32>| { if value < 0.0 { return 0; } if value == 1.0 { return 1; } n };
        sign(x) + sign(x - 9.0)
    }
    labels {
        let mut count = 0u32;
        'rows: for row in 0..n % 7 {
            for col in 0..5u32 {
                if col > row { continue 'rows; }
                while count < 100 {
                    count += 3;
                    if count > n { break 'rows; }
                    if count % 2 == 0 { break; }
                }
            }
            count += 1000;
        }
        count
    }
    labelled_blocks {
        let mut steps = 0u32;
        let class = 'class: {
            if n < 3 { break 'class 1; }
            steps += 1;
            for at in 0..data.len() { if data[at] == n { break 'class at as u32 + 10; } }
            steps += 1;
            2
        };
        class * 10 + steps
    }
    break_with_a_value {
        let mut k = n;
        let (last, is_odd) = loop { k += 7; if k % 5 == 0 { break (k, k % 2 == 1); } };
        last + is_odd as u32
    }
    continue_as_a_value {
        let mut total = 0u32;
        for at in 0..data.len() { let term = if data[at] > n { continue } else { data[at] }; total += term; }
        total
    }
    set_in_branches {
        let (low, high);
        let kind: V<u32>;
        if n < 20 { (low, high) = (0, n); kind = 1; } else if n < 40 { low = n; high = 40; kind = 2; } else { return 9; }
        low + high * kind
    }
    many_ways_out {
        if n == 1 { return 10; }
        let a = n * 2;
        if n == 2 { return a; }
        let b = a + data[2];
        if n == 3 { return b; }
        if n == 4 { own[0] = b; return 1; }
        if n == 5 { return a + b; }
        if n > 30 { if n % 2 == 0 { return 6; } own[1] = a; }
        a * b
    }
    a_range_with_no_end { let mut total = 0u32; for k in (1u32..).step_by(2) { total += k; if total > n { break; } } total }
    ends_with_a_literal { for at in 0..data.len() { if data[at] == n { return at as u32; } } 99 }
    leaves_a_loop_over_items {
        let mut total = 0u32;
        for step in [1, 2, 3, 4, 5, 6, 7, 8] {
            if step == 3 { continue; }
            if total > n { break; }
            if (n + step) % 4 == 0 { continue; }
            total += step;
        }
        total
    }
    a_compile_time_break_ends_the_trace {
        let (items, mut total) = ([n, n + 1], 0u32);
        for (at, _) in std::iter::repeat(()).enumerate() { if at == items.len() { break; } total += items[at]; }
        total
    }
}

idioms! { indexing |n, x, data, own|
    fn total(items: &Slice<u32>) -> V<u32> {
        items.iter().sum()
    }
    ;
    const_tables { SQUARES[n as usize % 5] + CRC[(n as usize * 37) & 255] + WEIGHTS[n as usize % 2][n as usize % 3] as u32 }
    local_tables { let table = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3]; table[n as usize % 10] }
    nested_arrays {
        let mut grid = [[0u32; 3]; 2];
        for row in 0..2 { for col in 0..3 { grid[row][col] = n * row as u32 + col as u32; } }
        grid[n as usize % 2][n as usize % 3] += 50;
        grid[1][2] + grid[n as usize / 32][1]
    }
    mixed_arrays { let mut total = 0u32; for value in [n, 2, n * n] { total += value; } total }
    iterators {
        let mut total = 0u32;
        for &value in data.iter() { total += value; }
        for (at, value) in data.iter().enumerate().rev().skip(n as usize).step_by(2) { total += at as u32 * value; }
        for value in data { if *value > n { break; } total += 1; }
        total
    }
    dot_product { data.iter().zip(own.iter()).map(|(a, b)| a * b).sum::<V<u32>>() }
    folds { data.iter().take(n as usize).copied().fold(1u32, |most, value| most.max(value)) }
    searches { data.iter().any(|&value| value == n) as u32 + 2 * own.iter().all(|value| *value != n) as u32 }
    run_time_ranges { (1..n % 6).map(|k| k + 1).product::<V<u32>>() + (n..=40).rev().step_by(3).count() as u32 }
    contains { (10..20).contains(&n) as u32 + 2 * (-1.0..=x).contains(&2.5) as u32 }
    slices {
        let at = n as usize % 20;
        let part = &data[at..at + 3];
        total(part) + total(&data[..=at]) + part[1] + data[at..].len() as u32 + data[3..3].is_empty() as u32
    }
    writes_through_iterators {
        for (mine, theirs) in own.iter_mut().zip(data) { if *theirs > n { *mine += *theirs; } }
        for mine in &mut own[4..] { *mine *= 2; }
        own[5]
    }
    windows { let mut total = 0u32; for near in data[..n as usize % 9].windows(3) { total += near[0] * near[2]; } total }
    chunks { data.chunks(n as usize % 30 + 1).map(|part| part[0] * part.len() as u32).sum::<V<u32>>() }
    fills_and_copies { own[n as usize % 7..].fill(n); own[..2].copy_from_slice(&data[3..5]); own[5] }
    insertion_sort {
        for at in 1..own.len() { let mut k = at; while k > 0 && own[k - 1] > own[k] { own.swap(k - 1, k); k -= 1; } }
        own[0]
    }
    binary_search {
        let (mut low, mut high) = (0, data.len());
        while low < high { let middle = low + (high - low) / 2; if data[middle] < n { low = middle + 1 } else { high = middle } }
        low as u32
    }
    horner { let mut sum = 0.0; for weight in &WEIGHTS[0] { sum = sum * x + weight + weight * x; } (sum + 900.0) as u32 }
    swaps { own.swap(n as usize % 6, 2); own[1..].swap(0, 4); own[0] }
    borrowed_elements { let slot = &mut own[3]; for turn in 0..n % 3 { if turn == 1 { *slot += n; } } *slot }
}

idioms! { values |n, x, data, own|
    fn heavier(body: V<Body>, by: V<f32>) -> V<Body> {
        Body { mass: body.mass + by, ..body }
    }
    ;
    struct_literals {
        let mass = x * 2.0;
        let body = heavier(Body { position: [x, 1.0], mass, id: 3 }, x);
        let light: V<Body> = Body { id: n, ..Default::default() };
        (body.mass + body.position[0] + 100.0) as u32 + body.id + light.id + (body == light) as u32
    }
    generic_struct_literals {
        let pair = Pair { first: n, second: n + 1 };
        let span = Span { ends: Pair { first: 1.0f32, second: 2.0 }, count: n as u8 };
        pair.first * pair.second + span.count as u32 + span.ends.second as u32
    }
    signed_indices { let at = n as isize - 30; (at.max(-3) * 5_000_000_000 / 1_000_000_000 + 20) as u32 }
    wide_indices {
        let (side, at) = (n as usize * 100 + 1, n as usize);
        ((1.0 / (side * side * side) as f32).to_bits() >> 4) ^ (at.wrapping_mul(2654435761) % 1000) as u32 ^ (at << 40 >> 37) as u32
    }
    conversions { u32::from(n as u8) + u32::from(n > 3) + f32::from(n as i16) as u32 + f32::from_bits(x.to_bits()).abs() as u32 }
    references { let (a, b) = (&n, &data[1]); a * b + &n * 2 + 3 * b - (-&x).max(0.0) as u32 * 0 + (a < b) as u32 }
    calls_by_path { (f32::max(x, 0.0) + f32::min(3.0, x).abs() + 2f32.max(x)) as u32 + u32::min(n, 9) + ADD.max(n) }
    std_min_and_max { std::cmp::min(n, data[2]) + core::cmp::max(9, n) + std::cmp::min(SQUARES.len(), 3) as u32 }
    masks { (n & (1 << (n % 4))) + ((1 << (n % 32)) - 1) / (n + 1) + (256 >> (n as usize % 4)) as u32 }
    tuple_equations { ((n % 3, x > 0.0) == (1, true)) as u32 + 2 * ([n % 3, n % 5] != [1, 2]) as u32 }
    halves { f16::from_f32(x).to_f32().abs() as u32 }
    complex_numbers { let mut z = Complex::new(x, x + 1.0); z = z * Complex::new(x, x); z.im.abs() as u32 }
    inferred_types { own[0] = data.iter().sum(); own[1] = 4u32.into(); let scale = |value| value * 2; scale(n) }
    assertions { assert!(n < 64); assert_eq!(data.len(), 23, "{n}"); assert_ne!(n, 99); debug_assert!(x < 100.0, "{x}"); n }
}

#[kernel]
fn literals_beside<T: Float>(h: &mut Global<f16>, y: &mut Global<T>) {
    let i = global_id();
    h[i] = if h[i] > 1.5 { h[i] * 0.5 } else { 1.0 - h[i] };
    y[i] = if y[i] < -0.1 { y[i] * 1e-1 } else { 2.0 * y[i] - 0.1 };
}

fn literals_take_the_type_beside_them(queue: &Queue) -> Result<()> {
    let (mut h, mut y) =
        (queue.upload(&[3.0, 0.25].map(f16::from_f32))?, queue.upload(&[-3.0f32, 7.0])?);
    literals_beside(queue, NdRange::groups(1, 2), &mut h, &mut y)?;
    assert_eq!(h.to_vec()?, [1.5, 0.75].map(f16::from_f32));
    assert_eq!(y.to_vec()?, [-3.0 * 0.1, 14.0 - 0.1]);
    Ok(())
}

#[kernel]
fn filter(gain: Const<f32>, taps: Const<Vec<f32>>, y: &mut Global<f32>) {
    #[unroll]
    for (at, &tap) in taps.iter().enumerate() {
        if tap == 0.0 {
            continue;
        }
        if at == 3 {
            return;
        }
        y[at] = (*gain * tap).into();
    }
}

fn constant_floats(queue: &Queue) -> Result<()> {
    let mut y = queue.filled(3, 9.0)?;
    for (gain, expected) in
        [(2.0, [1.0f32, 9.0, 6.0]), (0.0, [0.0, 9.0, 0.0]), (-0.0, [-0.0, 9.0, -0.0])]
    {
        filter(queue, NdRange::groups(1, 1), gain, vec![0.5, 0.0, 3.0, 4.0], &mut y)?;
        assert!(
            y.to_vec()?.iter().map(|it| it.to_bits()).eq(expected.map(f32::to_bits)),
            "gain {gain}"
        );
    }
    Ok(())
}

#[kernel]
fn one_writes(y: &mut Global<u32>, pairs: &mut Global<[u32; 2]>) {
    let me = global_id();
    {
        let slot = &mut y[0];
        if me == 3 {
            *slot = 1;
        }
    }
    let slot = &mut y[1];
    for turn in 0..4usize {
        match me + turn {
            66 => *slot = 2,
            _ => {}
        }
    }
    if me < 2 {
        pairs[0][me] = me as u32 + 5;
    }
}

fn a_borrow_stores_only_where_it_writes(queue: &Queue) -> Result<()> {
    let (mut y, mut pairs) = (queue.zeros(2)?, queue.zeros(1)?);
    one_writes(queue, NdRange::groups(1, 64), &mut y, &mut pairs)?;
    assert_eq!((y.to_vec()?, pairs.to_vec()?), (vec![1, 2], vec![[5, 6]]));
    Ok(())
}

macro_rules! counting_kernel {
    ($theirs:ident) => {
        #[kernel]
        fn two_of_a_name(out: &mut Global<u32>) {
            let mut count = 1u32;
            let mut $theirs = 10u32;
            for turn in 0..out[0] {
                count += 1;
                $theirs += 100;
                if turn == 1 {
                    break;
                }
            }
            (out[0], out[1]) = (count, $theirs);
        }
    };
}

counting_kernel!(count);

fn macros_keep_their_names_apart(queue: &Queue) -> Result<()> {
    let mut out = queue.filled(2, 5)?;
    two_of_a_name(queue, NdRange::groups(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [3, 210]);
    Ok(())
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Tagged {
    key: u32,
    note: u32,
}

impl PartialEq for Tagged {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

#[kernel]
fn are_equal<T: Value>(items: &Global<T>, out: &mut Global<bool>) {
    out[0] = items[0] == items[1];
}

fn an_own_eq_is_refused(queue: &Queue) -> Result<()> {
    let (mut out, one) = (queue.zeros(1)?, NdRange::groups(1, 1));
    let refusals = [
        are_equal(queue, one, &queue.zeros::<Tagged>(2)?, &mut out),
        are_equal(queue, one, &queue.zeros::<[Pair<Tagged>; 2]>(2)?, &mut out),
    ];
    for refusal in refusals {
        crate::common::assert_error!(refusal, compat::Error::InvalidKernel { reason, location, .. }
            if reason.contains("Tagged") && location.file() == file!());
    }
    are_equal(queue, one, &queue.zeros::<Body>(2)?, &mut out)?;
    assert_eq!(out.to_vec()?, [true]);
    Ok(())
}

#[kernel]
fn look_up(id: Val<i64>, table: &Global<u32>, out: &mut Global<u32>) {
    out[0] = table[id as usize];
}

fn a_long_index_is_not_cut(queue: &Queue) -> Result<()> {
    let outcome = look_up(queue, 1, (1 << 32) + 1, &queue.zeros(3)?, &mut queue.zeros(1)?)?.wait();
    crate::common::assert_error!(outcome, compat::Error::KernelFault { .. });
    Ok(())
}

pub fn register(suite: &mut Suite) {
    let tables: [(&str, fn(&Queue) -> Result<()>); 4] = [
        ("matching", matching::agree),
        ("jumping", jumping::agree),
        ("indexing", indexing::agree),
        ("values", values::agree),
    ];
    for (name, agree) in tables {
        suite.case(format!("idioms::{name}"), agree).posing();
        suite.once(format!("idioms::{name}::without_long_integers"), move || {
            let mut info = DeviceProfile::named("apple-m2")?.info().clone();
            info.aspects.retain(|&aspect| aspect != Aspect::Int64);
            agree(&Device::posing(&info, true)?.default_queue()?)
        });
    }
    suite.case("idioms::literals_take_the_type_beside_them", literals_take_the_type_beside_them);
    suite.case("idioms::constant_floats", constant_floats);
    suite
        .case("idioms::a_borrow_stores_only_where_it_writes", a_borrow_stores_only_where_it_writes)
        .posing();
    suite.case("idioms::macros_keep_their_names_apart", macros_keep_their_names_apart);
    suite.case("idioms::an_own_eq_is_refused", an_own_eq_is_refused);
    suite.case("idioms::a_long_index_is_not_cut", a_long_index_is_not_cut).needs(Aspect::Int64);
}
