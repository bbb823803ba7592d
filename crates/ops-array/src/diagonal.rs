//! Ops that read or write a band of diagonals in each of a batch of matrices.
//!
//! Diagonal 0 is the main one, and those above it count up. A band is stored from its highest
//! diagonal down, each padded to the length of the longest. A single diagonal has no axis for that.

use weir_core::{Dim, PartialShape, Result, Tensor, bail, ensure, with_cell};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::broadcast_to;
use weir_op::gradient::{Backward, Call, Term};
use weir_op::{Context, Inputs, Kernel, Op};

use crate::facts::{check_rank, only, shape_of, sizes};
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("MatrixDiag", build_shape, build).with_gradient(build_gradient),
    Op::new("MatrixDiagV2", build_shape, build).with_gradient(build_gradient),
    Op::new("MatrixDiagV3", build_shape, build).with_gradient(build_gradient),
    Op::new("MatrixDiagPart", part_shape, part).with_gradient(part_gradient),
    Op::new("MatrixDiagPartV2", part_shape, part).with_gradient(part_gradient),
    Op::new("MatrixDiagPartV3", part_shape, part).with_gradient(part_gradient),
    Op::new("MatrixSetDiag", set_shape, set).with_gradient(set_gradient),
    Op::new("MatrixSetDiagV2", set_shape, set).with_gradient(set_gradient),
    Op::new("MatrixSetDiagV3", set_shape, set).with_gradient(set_gradient),
];

#[derive(Clone, Copy, Default)]
struct Band {
    low: i64,
    high: i64,
}

impl Band {
    /// The first versions of the ops have no `k`, and take the main diagonal.
    fn new(k: Option<&Tensor>) -> Result<Self> {
        let Some(k) = k else { return Ok(Self::default()) };
        match k.to_ints()?[..] {
            [low] if k.rank() < 2 => Ok(Self { low, high: low }),
            [low, high] if k.rank() < 2 && low <= high => Ok(Self { low, high }),
            ref k => bail!(InvalidArgument, "k must be one diagonal or two in order, not {k:?}"),
        }
    }

    fn known(k: Option<&&Fact>) -> Result<Option<Self>> {
        k.map_or(Ok(()), |k| check_rank(&k.shape, ..=1))?;
        k.map_or(Some(None), |k| k.value().map(Some)).map(Self::new).transpose()
    }

    fn count(self) -> usize {
        (self.high - self.low + 1) as usize
    }

    /// The rows above the band, and the columns left of it.
    fn margins(self) -> [usize; 2] {
        [-self.high.min(0), self.low.max(0)].map(|margin| margin as usize)
    }

    /// The shape that this band of `matrices` has.
    fn shape_in(self, matrices: &PartialShape) -> Result<PartialShape> {
        check_rank(matrices, 2..)?;
        let Some([batch @ .., rows, columns]) = matrices.dims() else {
            return Ok(PartialShape::UNKNOWN);
        };
        let lies_inside = |k: i64| {
            let across = if k < 0 { rows } else { columns };
            k == 0 || across.is_none_or(|size| k.unsigned_abs() < size as u64)
        };
        let (Self { low, high }, [above, left]) = (self, self.margins());
        ensure!(
            lies_inside(low) && lies_inside(high),
            "{matrices} lacks diagonals {low} to {high}"
        );
        let len = rows.zip(*columns).map(|(rows, columns)| (rows - above).min(columns - left));
        let count = (self.count() > 1).then_some(Some(self.count()));
        Ok(PartialShape::new(batch.iter().copied().chain(count).chain([len])))
    }

    /// The shape of the matrices that hold `band`. A size of -1 is the least that will do.
    fn shape_around(self, band: &PartialShape, wanted: [Option<i64>; 2]) -> Result<PartialShape> {
        let axes = self.count().min(2);
        check_rank(band, axes..)?;
        let Some(dims) = band.dims() else { return Ok(PartialShape::UNKNOWN) };
        let least = self.margins().map(|margin| band.dim(-1).map(|len| len + margin));
        let [rows, columns]: [Dim; 2] =
            std::array::from_fn(|axis| match (wanted[axis], wanted[1 - axis]) {
                (Some(-1), Some(-1)) => least[0].max(least[1]),
                (Some(-1), Some(_)) => least[axis],
                (size, _) => size.and_then(|size| size.try_into().ok()),
            });
        let matrices = PartialShape::new([&dims[..dims.len() - axes], &[rows, columns]].concat());
        self.shape_in(&matrices)?.merge(band)?;
        Ok(matrices)
    }

    /// Copies the band out of the matrices, or into them.
    fn copy(
        self,
        ends: Ends,
        matrices: &mut Tensor,
        band: &mut Tensor,
        is_read: bool,
    ) -> Result<()> {
        let (&[.., rows, columns], &[.., longest @ 1..=usize::MAX]) =
            (matrices.dims(), band.dims())
        else {
            return Ok(());
        };
        let places = (0..band.len() / longest).flat_map(|index| {
            let k = self.high - (index % self.count()) as i64;
            let [row, column] = Self { low: k, high: k }.margins();
            let len = (rows - row).min(columns - column);
            let is_right = (k >= 0 && ends.above) || (k <= 0 && ends.below);
            let start = index * longest + if is_right { longest - len } else { 0 };
            let corner = (index / self.count() * rows + row) * columns + column;
            (0..len).map(move |at| (corner + at * (columns + 1), start + at))
        });
        let (target, source) = if is_read { (band, matrices) } else { (matrices, band) };
        with_cell!(target.dtype(), T => {
            let (target, source) = (target.cells_mut::<T>()?, source.cells::<T>()?);
            for (to, from) in places.map(|(a, b)| if is_read { (b, a) } else { (a, b) }) {
                target[to].clone_from(&source[from]);
            }
        });
        Ok(())
    }
}

/// Whether short diagonals above and below the main one are stored at the end of their rows.
#[derive(Clone, Copy)]
struct Ends {
    above: bool,
    below: bool,
}

impl Ends {
    fn of(node: &Node) -> Self {
        let align = alignment(node);
        Self { above: align.starts_with("RIGHT"), below: align.ends_with("RIGHT") }
    }
}

fn alignment(node: &Node) -> &str {
    node.attr("align").unwrap_or("LEFT_LEFT")
}

/// A tensor full of input `index`, or of zeros for an op without it.
fn padded(
    context: &Context,
    inputs: &Inputs,
    index: usize,
    shape: &PartialShape,
) -> Result<Tensor> {
    let dims = sizes(shape)?;
    match inputs.iter().nth(index) {
        Some(padding) => broadcast_to(context, &padding.clone().reshaped(&[])?, &dims),
        None => context.zeros(inputs[0].dtype(), &dims),
    }
}

fn build_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_rank(&inputs[0].shape, 1..)?;
    let Some(band) = Band::known(inputs.get(1))? else { return only(PartialShape::UNKNOWN) };
    let wanted = [2, 3].map(|at| inputs.get(at).map_or(Some(-1), |size| size.int()));
    only(band.shape_around(&inputs[0].shape, wanted)?)
}

fn build(node: &Node) -> Result<Kernel> {
    let ends = Ends::of(node);
    Ok(Kernel::new(move |context, inputs| {
        let band = Band::new(inputs.iter().nth(1))?;
        let [rows, columns] = [2, 3]
            .map(|at| inputs.iter().nth(at).map_or(Ok(-1), |size| ints::scalar(size, "a size")));
        let (rows, columns) = (rows?, columns?);
        ensure!(rows.min(columns) >= -1, "a matrix cannot be {rows} by {columns}");
        let shape = band.shape_around(&shape_of(&inputs[0]), [Some(rows), Some(columns)])?;
        let mut matrices = padded(context, inputs, 4, &shape)?;
        band.copy(ends, &mut matrices, &mut inputs.take(0), false)?;
        Ok(matrices)
    }))
}

fn part_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_rank(&inputs[0].shape, 2..)?;
    let shape = Band::known(inputs.get(1))?.map(|band| band.shape_in(&inputs[0].shape));
    // Until both sizes are known, TensorFlow leaves a band that does not fit to the kernel.
    let is_sized = inputs[0].shape.dim(-1).and(inputs[0].shape.dim(-2)).is_some();
    only(shape.filter(|shape| is_sized || shape.is_ok()).transpose()?.unwrap_or_default())
}

fn part(node: &Node) -> Result<Kernel> {
    let ends = Ends::of(node);
    Ok(Kernel::new(move |context, inputs| {
        let band = Band::new(inputs.iter().nth(1))?;
        let mut diagonals = padded(context, inputs, 2, &band.shape_in(&shape_of(&inputs[0]))?)?;
        band.copy(ends, &mut inputs.take(0), &mut diagonals, true)?;
        Ok(diagonals)
    }))
}

fn set_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (matrices, diagonals) = (&inputs[0].shape, &inputs[1].shape);
    check_rank(matrices, 2..).and(check_rank(diagonals, 1..))?;
    let (Some(band), Some([.., rows, columns])) = (Band::known(inputs.get(2))?, matrices.dims())
    else {
        return only(matrices.clone());
    };
    let Ok(diagonals) = band.shape_in(matrices).and_then(|shape| shape.merge(diagonals)) else {
        return only(matrices.clone());
    };
    let batch = diagonals.dims().map_or(&[][..], |dims| &dims[..dims.len() - band.count().min(2)]);
    only(PartialShape::new([batch, &[*rows, *columns]].concat()))
}

fn set(node: &Node) -> Result<Kernel> {
    let ends = Ends::of(node);
    Ok(Kernel::new(move |context, inputs| {
        let band = Band::new(inputs.iter().nth(2))?;
        band.shape_in(&shape_of(&inputs[0]))?.merge(&shape_of(&inputs[1]))?;
        let mut matrices = context.writable(inputs.take(0))?;
        band.copy(ends, &mut matrices, &mut inputs.take(1), false)?;
        Ok(matrices)
    }))
}

/// The band of `matrices` that this op's input `k` names.
fn read<'a>(op: &Backward<'a>, matrices: Term<'a>, k: usize) -> Term<'a> {
    newest(op, "MatrixDiagPartV3", [matrices, band_of(op, k), matrices.scalar(0.0)])
}

fn written<'a>(op: &Backward<'a>, matrices: Term<'a>, band: Term<'a>, k: usize) -> Term<'a> {
    newest(op, "MatrixSetDiagV3", [matrices, band, band_of(op, k)])
}

fn band_of<'a>(op: &Backward<'a>, k: usize) -> Term<'a> {
    op.inputs().get(k).copied().unwrap_or_else(|| op.y().scalar(0))
}

fn newest<'a>(op: &Backward<'a>, name: &'static str, inputs: [Term<'a>; 3]) -> Term<'a> {
    Call::new(name, inputs).with_text("align", alignment(op.node())).output()
}

fn build_gradient(op: &Backward<'_>) {
    op.give(0, || read(op, op.dy(), 1));
}

fn part_gradient(op: &Backward<'_>) {
    op.give(0, || written(op, op.x(0).zeros(), op.dy(), 1));
}

fn set_gradient(op: &Backward<'_>) {
    let band = read(op, op.dy(), 2);
    op.give(0, || written(op, op.dy(), band.zeros(), 2));
    op.give(1, || band);
}
