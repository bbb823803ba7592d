//! The gates of recurrent cells, which the graph cuts from the columns of one product.

mod gru;
mod lstm;

pub use gru::fuse_gru;
pub use lstm::{fuse_lstm, reuse_hidden_state};
use weir_core::{Result, Tensor, ensure};
use weir_op::Context;
use weir_op::engine::{broadcast, strided};
use weir_op::program::{Program, Step, ValueId};

/// The matrix of `count` gates, side by side, of which `part` is one, and which one.
fn gate(program: &Program, part: ValueId, count: usize) -> Option<(ValueId, usize)> {
    let step = program.source(part)?;
    let width = |value: ValueId| program[value].fact.shape.with_rank::<2>().ok()?[1];
    let (matrix, start) = match step.op()? {
        op @ ("Split" | "SplitV") => {
            let [matrix, axis] = if op == "Split" { [1, 0] } else { [0, 2] };
            program[step.inputs[axis]].fact.int().filter(|axis| matches!(axis, 1 | -1))?;
            let before = step.outputs.iter().take_while(|&&output| output != part);
            let mut widths = before.map(|&output| width(output));
            (step.inputs[matrix], widths.try_fold(0usize, |sum, next| sum.checked_add(next?))?)
        }
        "StridedSlice" => (step.inputs[0], first_column(program, step)?),
        _ => return None,
    };
    let units = width(part).filter(|&units| units > 0)?;
    let is_gate = width(matrix)? == count.checked_mul(units)? && start % units == 0;
    is_gate.then_some((matrix, start / units))
}

/// Where a slice of the form `[:, start:end]` starts.
fn first_column(program: &Program, step: &Step) -> Option<usize> {
    let mask = |name| step.node.attr::<i64>(name).ok();
    let [begin, strides] = [1, 3].map(|at| program[step.inputs[at]].fact.ints());
    let is_plain = ["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"].map(mask) == [Some(0); 3];
    let has_all_rows = mask("begin_mask")? & mask("end_mask")? & 1 == 1;
    let start = if mask("begin_mask")? & 2 == 0 { *begin?.get(1)? } else { 0 };
    usize::try_from(start).ok().filter(|_| is_plain && has_all_rows && strides == Some(vec![1, 1]))
}

/// Whether `state` is a matrix as wide as `gate`.
fn fits(program: &Program, state: ValueId, gate: ValueId) -> bool {
    let shape = |value: ValueId| &program[value].fact.shape;
    shape(state).rank() == Some(2) && shape(state).dim(1) == shape(gate).dim(1)
}

/// Gives `work` the elements of `matrices`, each stretched to the rows that they broadcast to, and
/// the shape of the state. That is the last of them, and the others have `count` gates.
fn with_equal_rows<const N: usize, R>(
    context: &Context,
    matrices: [&Tensor; N],
    count: usize,
    work: impl FnOnce([&[f32]; N], [usize; 2]) -> Result<R>,
) -> Result<R> {
    let [mut rows, units] = matrices[N - 1].with_rank()?;
    for gates in &matrices[..N - 1] {
        let [given, width] = gates.with_rank()?;
        let has_gates = units > 0 && count.checked_mul(units) == Some(width);
        ensure!(has_gates, "{width} gates do not fit {units} units");
        if given != rows {
            rows = broadcast::dims(&[given, units], &[rows, units])?[0];
        }
    }
    let mut stretched = [const { None }; N];
    let mut elements = [&[][..]; N];
    for ((matrix, copy), elements) in matrices.into_iter().zip(&mut stretched).zip(&mut elements) {
        *elements = match *matrix.dims() {
            [given, width] if given != rows => {
                copy.insert(strided::broadcast_to(context, matrix, &[rows, width])?).elements()?
            }
            _ => matrix.elements()?,
        };
    }
    work(elements, [rows, units])
}
