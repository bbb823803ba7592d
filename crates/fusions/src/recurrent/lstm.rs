//! The gates of an LSTM cell.

use smallvec::smallvec;
use weir_core::{DType, Result, ensure};
use weir_kernels::lstm_cell;
use weir_op::Kernel;
use weir_op::engine::{broadcast, strided};
use weir_op::program::{Fused, Program, ValueId};

use crate::formula::Formula;

static CELL: Formula = Formula::new("Add(Mul(Sigmoid(f), old), Mul(Sigmoid(i), Tanh(g)))");
static HIDDEN: Formula = Formula::new("Mul(Sigmoid(o), Tanh(cell))");

/// From the gates, side by side, and the old cell state to the new cell and hidden states.
struct Cell;

pub fn fuse_cell(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = CELL.find(program, value)?;
    let (gates, parts) = split_gates(program, found["i"])?;
    let (old, fact) = (found["old"], program[value].fact.clone());
    let [_, units] = program[found["i"]].fact.shape.dims()?[..] else { return None };
    let suits = parts[..3] == [found["i"], found["f"], found["g"]]
        && matches!(program[old].fact.shape.dims(), Some(&[_, width]) if width == units)
        && units.is_some_and(|units| units > 0);
    let node = program.source(value).filter(|_| suits)?.node.clone();
    Some(program.emit_fused(&node, Cell, &[gates, old], vec![fact; 2])[0])
}

pub fn reuse_hidden_state(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = HIDDEN.find(program, value)?;
    let step = program.source(found["cell"]).filter(|step| step.fused::<Cell>().is_some())?;
    let (gates, parts) = split_gates(program, found["o"])?;
    let suits = [gates, parts[3], found["cell"]] == [step.inputs[0], found["o"], step.outputs[0]];
    suits.then_some(step.outputs[1])
}

/// The matrix whose columns were split in four to give `part`, and all four parts.
fn split_gates(program: &Program, part: ValueId) -> Option<(ValueId, [ValueId; 4])> {
    let step = program.source(part).filter(|step| step.op() == Some("Split"))?;
    let is_columns = matches!(program[step.inputs[0]].fact.int()?, 1 | -1);
    is_columns.then_some((step.inputs[1], step.outputs[..].try_into().ok()?))
}

impl Fused for Cell {
    fn name(&self) -> &'static str {
        "LstmCell"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::multiple(|context, inputs| {
            let [gates, old] = inputs.first();
            let ([gate_rows, width], [_, units]) = (gates.with_rank()?, old.with_rank()?);
            ensure!(units > 0 && width == 4 * units, "{width} gates do not fit {units} units");
            let dims = broadcast::dims(&[gate_rows, units], old.dims())?;
            let gates = strided::broadcast_to(context, gates, &[dims[0], width])?;
            let old = strided::broadcast_to(context, old, &dims)?;
            let mut cell = context.allocate(DType::F32, &dims)?;
            let mut hidden = context.allocate(DType::F32, &dims)?;
            lstm_cell(
                gates.elements()?,
                old.elements()?,
                units,
                cell.elements_mut()?,
                hidden.elements_mut()?,
            );
            Ok(smallvec![cell, hidden])
        }))
    }
}
