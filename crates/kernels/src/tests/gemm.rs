//! Matrix products.

use super::{Finish, Random, check};
use crate::gemm::{Matrix, Offsets, PackedMatrix, gemm, gemm_batched, gemm_unpacked};
use crate::{Activation, Epilogue, Pool};

/// A matrix with gaps between its rows or its columns, and none after its last value.
struct Operand {
    values: Vec<f32>,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl Operand {
    fn new(random: &mut Random, rows: usize, columns: usize) -> Operand {
        let strides =
            random.pick(&[[columns, 1], [columns + 3, 1], [1, rows + 1], [2 * columns, 2]]);
        let len = if rows * columns == 0 {
            0
        } else {
            (rows - 1) * strides[0] + (columns - 1) * strides[1] + 1
        };
        Operand { values: random.values(len), shape: [rows, columns], strides }
    }

    fn matrix(&self) -> Matrix<'_> {
        Matrix::strided(
            &self.values,
            self.shape[0],
            self.shape[1],
            self.strides[0],
            self.strides[1],
        )
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.strides[0] + column * self.strides[1]].into()
    }
}

fn check_product(random: &mut Random, [m, k, n]: [usize; 3]) {
    let (a, b, stride) =
        (Operand::new(random, m, k), Operand::new(random, k, n), n + random.pick(&[0, 5]));
    let len = if m == 0 { 0 } else { (m - 1) * stride + n };
    let finish = Finish::new(random, n, len);
    let mut expected = vec![f64::NAN; len];
    for (i, j) in (0..m * n).map(|index| (index / n, index % n)) {
        let sum = (0..k).map(|step| a.at(i, step) * b.at(step, j)).sum();
        expected[i * stride + j] = finish.apply(sum, j, i * stride + j);
    }
    let (tolerance, epilogue) = (2e-6 + 1e-7 * k as f64, finish.epilogue());
    check(&expected, tolerance, &format!("packed {m}x{k}x{n}"), |pool, out| {
        let packed = PackedMatrix::new(b.matrix()).unwrap();
        // Products with a vector change direction from one call to the next.
        for _ in 0..pool.threads().min(2) {
            out.fill(f32::NAN);
            gemm(pool, a.matrix(), &packed, out, stride, &epilogue).unwrap();
        }
    });
    check(&expected, tolerance, &format!("unpacked {m}x{k}x{n}"), |pool, out| {
        gemm_unpacked(pool, a.matrix(), b.matrix(), out, stride, &epilogue).unwrap();
    });
}

#[test]
fn products_of_every_tile_shape() {
    let random = &mut Random(1);
    for m in [0, 1, 2, 3, 4, 5, 6, 7, 13, 49] {
        for n in [0, 1, 3, 4, 5, 8, 16, 17, 31, 40, 48, 63, 64, 65, 150, 257] {
            for k in [0, 1, 7, 70] {
                check_product(random, [m, k, n]);
            }
        }
    }
}

#[test]
fn products_larger_than_a_block() {
    let random = &mut Random(2);
    for shape in [
        [1, 300, 1001],
        [2, 900, 333],
        [7, 1700, 530],
        [400, 801, 70],
        [900, 333, 2],
        [50, 9, 2100],
    ] {
        (0..3).for_each(|_| check_product(random, shape));
    }
}

#[test]
fn batches_read_and_write_interleaved_heads() {
    let random = &mut Random(3);
    for [images, heads, tokens, size] in [[2, 3, 37, 20], [1, 2, 130, 33], [3, 5, 1, 8]] {
        let width = heads * size;
        let (weights, values) = (
            random.values(images * heads * tokens * tokens),
            random.values(images * tokens * width),
        );
        let offsets = |index: usize| {
            let head = index / heads * tokens * width + index % heads * size;
            Offsets { a: index * tokens * tokens, b: head, out: head }
        };
        let batch: Vec<_> = (0..images * heads).map(offsets).collect();
        let finish = Finish::new(random, size, values.len());
        let mut expected = vec![f64::NAN; values.len()];
        for at in &batch {
            for (i, j) in (0..tokens * size).map(|index| (index / size, index % size)) {
                let term = |k| {
                    f64::from(weights[at.a + i * tokens + k])
                        * f64::from(values[at.b + k * width + j])
                };
                let index = at.out + i * width + j;
                expected[index] = finish.apply((0..tokens).map(term).sum(), j, index);
            }
        }
        let (a, b) = (
            Matrix::new(&weights, tokens, tokens),
            Matrix::strided(&values, tokens, size, width, 1),
        );
        check(&expected, 2e-5, "heads", |pool, out| {
            gemm_batched(pool, a, b, &batch, out, width, &finish.epilogue()).unwrap();
        });
    }
}

#[test]
fn a_fused_clamp_keeps_nan() {
    let epilogue = Epilogue { activation: Activation::RELU6, ..Epilogue::default() };
    let (a, b) = (Matrix::new(&[f32::NAN, 9.0, -1.0], 3, 1), Matrix::new(&[1.0], 1, 1));
    check(&[f64::NAN, 6.0, 0.0], 0.0, "clamp", |pool, out| {
        out.fill(1.0);
        gemm_unpacked(pool, a, b, out, 1, &epilogue).unwrap();
    });
}

#[test]
#[should_panic(expected = "the outputs of a batch overlap")]
fn overlapping_outputs_are_refused() {
    let (square, batch) =
        (Matrix::new(&[0.0; 4], 2, 2), [0, 3].map(|out| Offsets { out, a: 0, b: 0 }));
    gemm_batched(&Pool::single(), square, square, &batch, &mut [0.0; 16], 4, &Epilogue::default())
        .unwrap();
}

#[test]
#[should_panic(expected = "too short")]
fn a_short_output_is_refused() {
    let square = Matrix::new(&[0.0; 4], 2, 2);
    gemm_unpacked(&Pool::single(), square, square, &mut [0.0; 3], 2, &Epilogue::default()).unwrap();
}

#[test]
fn packing_too_much_is_an_error() {
    assert!(PackedMatrix::new(Matrix::strided(&[0.0], 1 << 31, 1 << 31, 0, 0)).is_err());
}
