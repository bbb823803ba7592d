//! The shifted QR iteration, which makes a real matrix of two diagonals diagonal by plane rotations.

use std::ops::RangeInclusive;

use weir_core::{Result, ensure, try_order};
use weir_kernels::dispatch;

use crate::matrix::{Matrix, Scalar};

/// Two or three are usual.
const MAX_SWEEPS_PER_VALUE: usize = 100;

/// Basis vectors as rows, if they are wanted.
pub type Basis<T> = Option<Matrix<T>>;

/// A bidiagonal matrix, or a symmetric tridiagonal one. Its elements are finite and not far above 1.
pub struct Band {
    pub main: Vec<f64>,
    side: Vec<f64>,
    /// What is lost in rounding, beside the largest element.
    negligible: f64,
}

impl Band {
    pub fn new<T: Scalar>(
        len: usize,
        main: impl Fn(usize) -> T,
        side: impl Fn(usize) -> T,
    ) -> Result<Self> {
        let main = Matrix::vector(len, |index| main(index).widen().re)?.values;
        let side = Matrix::vector(len.saturating_sub(1), |index| side(index).widen().re)?.values;
        let largest = main.iter().chain(&side).fold(0.0, |most, value| value.abs().max(most));
        Ok(Self { main, side, negligible: f64::EPSILON * largest })
    }

    /// Leaves the eigenvalues of the symmetric matrix on the diagonal.
    pub fn find_eigenvalues<T: Scalar>(&mut self, basis: &mut Basis<T>) -> Result<()> {
        self.converge(|band, first, last| band.symmetric_sweep(first, last, basis))
    }

    /// Leaves the singular values of the upper bidiagonal matrix on the diagonal, but for their signs.
    pub fn find_singular_values<T: Scalar>(
        &mut self,
        left: &mut Basis<T>,
        right: &mut Basis<T>,
    ) -> Result<()> {
        self.converge(|band, first, last| {
            match (first..last).find(|&index| band.main[index].abs() <= band.negligible) {
                Some(row) => band.clear_row(row, row + 1..=last, left),
                None => band.bidiagonal_sweep(first, last, left, right),
            }
        })
    }

    /// The positions on the diagonal, from the least `key` to the greatest.
    pub fn order(&self, key: impl Fn(f64) -> f64) -> Result<Vec<usize>> {
        order_by(self.main.len(), |index| key(self.main[index]))
    }

    /// Calls `sweep` with the ends of the last block that is not diagonal, until there is none.
    fn converge(&mut self, mut sweep: impl FnMut(&mut Self, usize, usize)) -> Result<()> {
        for last in (1..self.main.len()).rev() {
            for count in 0.. {
                let gap =
                    self.side[..last].iter().rposition(|value| value.abs() <= self.negligible);
                let first = gap.map_or(0, |gap| gap + 1);
                if first == last {
                    break;
                }
                ensure!(count < MAX_SWEEPS_PER_VALUE + last, "the decomposition does not converge");
                sweep(self, first, last);
            }
        }
        Ok(())
    }

    fn symmetric_sweep<T: Scalar>(&mut self, first: usize, last: usize, basis: &mut Basis<T>) {
        let Self { main, side, .. } = self;
        let shift = nearest_eigenvalue(main[last - 1], side[last - 1], main[last]);
        let (mut lead, mut bulge) = (main[first] - shift, side[first]);
        for at in first..last {
            let (turn @ Rotation { cos, sin }, length) = Rotation::clearing(lead, bulge);
            if at > first {
                side[at - 1] = length;
            }
            let gap = main[at + 1] - main[at];
            let moved = sin * (sin * gap + 2.0 * cos * side[at]);
            (main[at], main[at + 1]) = (main[at] + moved, main[at + 1] - moved);
            side[at] = cos * sin * gap + (cos * cos - sin * sin) * side[at];
            if at + 1 < last {
                lead = side[at];
                (bulge, side[at + 1]) = turn.of(0.0, side[at + 1]);
            }
            turn.rotate(basis, at, at + 1);
        }
    }

    fn bidiagonal_sweep<T: Scalar>(
        &mut self,
        first: usize,
        last: usize,
        left: &mut Basis<T>,
        right: &mut Basis<T>,
    ) {
        let Self { main, side, .. } = self;
        let above = |column: usize| if column > first { side[column - 1] } else { 0.0 };
        let square = |column: usize| main[column].powi(2) + above(column).powi(2);
        let shift =
            nearest_eigenvalue(square(last - 1), main[last - 1] * side[last - 1], square(last));
        let (mut lead, mut bulge) = (square(first) - shift, main[first] * side[first]);
        for at in first..last {
            let (turn, length) = Rotation::clearing(lead, bulge);
            if at > first {
                side[at - 1] = length;
            }
            (lead, side[at]) = turn.of(main[at], side[at]);
            (bulge, main[at + 1]) = turn.of(0.0, main[at + 1]);
            turn.rotate(right, at, at + 1);

            let (turn, length) = Rotation::clearing(lead, bulge);
            main[at] = length;
            (side[at], main[at + 1]) = turn.of(side[at], main[at + 1]);
            if at + 1 < last {
                lead = side[at];
                (bulge, side[at + 1]) = turn.of(0.0, side[at + 1]);
            }
            turn.rotate(left, at, at + 1);
        }
    }

    /// A sweep cannot pass a zero on the diagonal, but the rows `below` can absorb its whole row.
    fn clear_row<T: Scalar>(
        &mut self,
        row: usize,
        below: RangeInclusive<usize>,
        left: &mut Basis<T>,
    ) {
        self.main[row] = 0.0;
        let (mut bulge, last) = (std::mem::take(&mut self.side[row]), *below.end());
        for at in below {
            let (turn, length) = Rotation::clearing(self.main[at], bulge);
            self.main[at] = length;
            if at < last {
                (self.side[at], bulge) = turn.of(self.side[at], 0.0);
            }
            turn.rotate(left, at, row);
        }
    }
}

/// `0..len`, from the least `key` to the greatest.
pub fn order_by(len: usize, key: impl Fn(usize) -> f64) -> Result<Vec<usize>> {
    try_order(len, |a, b| key(a).total_cmp(&key(b)))
}

/// The eigenvalue of the symmetric matrix `[[first, side], [side, last]]` that is nearer `last`.
fn nearest_eigenvalue(first: f64, side: f64, last: f64) -> f64 {
    let half_gap = (first - last) / 2.0;
    last - side * (side / (half_gap + half_gap.hypot(side).copysign(half_gap)))
}

#[derive(Clone, Copy)]
struct Rotation {
    cos: f64,
    sin: f64,
}

impl Rotation {
    /// The rotation that takes `(x, y)` to `(length, 0)`, and that length.
    fn clearing(x: f64, y: f64) -> (Self, f64) {
        // `hypot` is slow, and only squares that vanish need it.
        let square = x * x + y * y;
        let length = if square > 1e-280 { square.sqrt() } else { x.hypot(y) };
        let (cos, sin) = if length == 0.0 { (1.0, 0.0) } else { (x / length, y / length) };
        (Self { cos, sin }, length)
    }

    #[inline(always)]
    fn of<T: Scalar>(self, x: T, y: T) -> (T, T) {
        (x.scaled(self.cos) + y.scaled(self.sin), y.scaled(self.cos) - x.scaled(self.sin))
    }

    fn rotate<T: Scalar>(self, basis: &mut Basis<T>, first: usize, second: usize) {
        let Some([xs, ys]) = basis.as_mut().map(|rows| rows.row_pair(first, second)) else {
            return;
        };
        dispatch(
            #[inline(always)]
            move || xs.iter_mut().zip(ys).for_each(|(x, y)| (*x, *y) = self.of(*x, *y)),
        )
    }
}
