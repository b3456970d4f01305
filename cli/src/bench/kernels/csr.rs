//! A sparse matrix in compressed rows times a vector, a row for each work-item. The matrix has the
//! pattern of the 27-point stencil on a cube.

use compat::prelude::*;
use rayon::prelude::*;

use super::{Launch, Workload, cube, cube_side, sampled_error};
use crate::bench::{Shape, Type, random};
use crate::peers::cuda_c::{Parameter, Twin};

const MAX_ROW_LEN: usize = 27;

#[kernel(fast_math)]
fn csr_product(
    starts: &Global<u32>,
    columns: &Global<u32>,
    values: &Global<f64>,
    x: &Global<f64>,
    y: &mut Global<f64>,
) {
    let row = global_id();
    if row < y.len() {
        let (start, end) = (starts[row] as usize, starts[row + 1] as usize);
        let mut sum = 0.0;
        for k in start..end {
            sum += values[k] * x[columns[k] as usize];
        }
        y[row] = sum;
    }
}

const CUDA_C: &str = r#"
extern "C" __global__ void twin(int rows, const int *__restrict__ starts,
                                const int *__restrict__ columns, const double *__restrict__ values,
                                const double *__restrict__ x, double *__restrict__ y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) {
        int start = starts[row], end = starts[row + 1];
        double sum = 0.0;
        for (int k = start; k < end; k++) sum += values[k] * x[columns[k]];
        y[row] = sum;
    }
}"#;

pub struct Csr {
    side: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    x: Vec<f64>,
}

impl Csr {
    #[inline]
    fn row_times_x(&self, row: usize) -> f64 {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        entries.map(|k| self.values[k] * self.x[self.columns[k] as usize]).sum()
    }
}

impl Workload for Csr {
    type Output = f64;

    const NAME: &str = "csr";
    const TYPE: Type = Type::F64;
    const ITEMS_ON_A_GPU: usize = 160usize.pow(3);
    const ITEMS_ON_A_CPU: usize = 80usize.pow(3);
    const BYTES_PER_ITEM: usize = MAX_ROW_LEN * size_of::<f64>();
    const TOLERANCE: f64 = 8.0 * f64::EPSILON;

    fn new(items: usize) -> Self {
        // The twin counts the entries in an `int`.
        let side = cube_side(items.min(i32::MAX as usize / MAX_ROW_LEN));
        let rows = side.pow(3);
        let around = |at: usize| at.saturating_sub(1)..side.min(at + 2);
        let (mut starts, mut columns) = (vec![0], Vec::with_capacity(MAX_ROW_LEN * rows));
        for row in 0..rows {
            let along_x = around(row % side);
            for z in around(row / side / side) {
                for y in around(row / side % side) {
                    columns.extend(along_x.clone().map(|x| ((z * side + y) * side + x) as u32));
                }
            }
            starts.push(columns.len() as u32);
        }
        Self { side, starts, values: random(columns.len(), 1), columns, x: random(rows, 2) }
    }

    fn shape(&self) -> Shape {
        cube(self.side)
    }

    fn upload(&self, queue: &Queue) -> compat::Result<impl Launch<f64, 1>> {
        let (starts, columns) = (queue.upload(&self.starts)?, queue.upload(&self.columns)?);
        let (values, x) = (queue.upload(&self.values)?, queue.upload(&self.x)?);
        Ok(move |queue: &Queue, [y]: &mut [Buffer<f64>; 1]| {
            csr_product(queue, y.len(), &starts, &columns, &values, &x, y)
        })
    }

    fn twin(&self) -> Twin<'_> {
        let rows = self.x.len();
        let inputs = vec![
            Parameter::Int(rows),
            Parameter::array(&self.starts),
            Parameter::array(&self.columns),
            Parameter::array(&self.values),
            Parameter::array(&self.x),
        ];
        Twin { source: CUDA_C, threads: vec![rows], inputs }
    }

    fn with_rayon(&self, [y]: &mut [Vec<f64>; 1]) {
        y.par_iter_mut().enumerate().for_each(|(row, y)| *y = self.row_times_x(row));
    }

    fn error(&self, [y]: &[Vec<f64>; 1]) -> f64 {
        sampled_error(y, |row| self.row_times_x(row))
    }
}
