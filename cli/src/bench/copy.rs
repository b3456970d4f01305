//! `compat bench copy`.

use compat::testing::Sample;
use compat::{Backend, Complex, Queue, bf16, f16};

use super::case::{length, random, with_type};
use super::report::{Record, Work};
use super::timing::wall_time;
use super::{Case, Timer};
use crate::Result;
use crate::peers::{Direction, cuda, opencl};

pub fn run(queue: &Queue, case: &Case) -> Result<Vec<Record>> {
    with_type!(
        case.ty,
        [F16 f16, Bf16 bf16, F32 f32, F64 f64, C32 Complex<f32>, C64 Complex<f64>],
        run_as(queue, case)
    )
}

fn run_as<T: Sample>(queue: &Queue, case: &Case) -> Result<Vec<Record>> {
    let (shape, info) = (case.vector_shape()?, queue.device().info());
    let len = length::<T>(queue.device(), &[shape.n])?;
    let data = random::<T>(len, 1);
    let (mut source, mut target) = (queue.pinned::<T>(len)?, queue.pinned::<T>(len)?);
    source.write()?.copy_from_slice(&data);
    let (mut first, mut second) = (queue.zeros::<T>(len)?, queue.zeros::<T>(len)?);

    // Each copy moves what the one before it wrote, so the last result checks all three.
    let mut records = Vec::new();
    for direction in [Direction::Upload, Direction::OnDevice, Direction::Download] {
        let mut copy = |queue: &Queue| match direction {
            Direction::Upload => queue.write_async(&mut first, &source),
            Direction::OnDevice => queue.copy(&first, &mut second),
            Direction::Download => queue.read_async(&second, &mut target),
        };
        let timer =
            |calls| wall_time(queue, |queue| (0..calls).try_for_each(|_| copy(queue).map(drop)));
        let bytes = size_of_val(&data[..]);
        let (variant, moved) = match direction {
            Direction::Upload => ("upload", bytes),
            Direction::OnDevice => ("on device", 2 * bytes),
            Direction::Download => ("download", bytes),
        };
        let mut record = Record {
            variant: variant.into(),
            work: Work::Bytes(moved),
            ..Record::new("copy", case.ty, shape, timer.median()?, 0.0)
        };
        match info.backend {
            _ if case.no_peer => {}
            Backend::Cuda => record.add_peer("cuMemcpyAsync", cuda::copy(info, direction, bytes)),
            Backend::OpenCl => {
                record.add_peer("clEnqueue*Buffer", opencl::copy(info, direction, bytes))
            }
            _ => {}
        }
        records.push(record);
    }
    let wrong =
        target.read()?.iter().zip(&data).filter(|(copy, original)| copy != original).count();
    records.iter_mut().for_each(|record| record.error = wrong as f64 / len as f64);
    Ok(records)
}
