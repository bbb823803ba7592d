//! The gates of an LSTM cell.

use smallvec::smallvec;
use weir_core::{DType, Result};
use weir_kernels::lstm_cell;
use weir_op::Kernel;
use weir_op::program::{Fused, Program, ValueId};

use super::{fits, gate, with_equal_rows};
use crate::formula::Formula;

static CELL: Formula = Formula::new("Add(Mul(Sigmoid(f), old), Mul(Sigmoid(i), Tanh(g)))");
static HIDDEN: Formula = Formula::new("Mul(Sigmoid(o), Tanh(cell))");

/// From the gates, side by side, and the old cell state to the new cell and hidden states.
struct Cell;

pub fn fuse_lstm(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = CELL.find(program, value)?;
    let (gates, _) = gate(program, found["i"], 4)?;
    let places = ["i", "f", "g"].map(|name| gate(program, found[name], 4));
    let suits =
        places == [0, 1, 2].map(|at| Some((gates, at))) && fits(program, found["old"], found["i"]);
    let node = program.source(value).filter(|_| suits)?.node.clone();
    let facts = vec![program[value].fact.clone(); 2];
    Some(program.emit_fused(&node, Cell, &[gates, found["old"]], facts)[0])
}

pub fn reuse_hidden_state(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = HIDDEN.find(program, value)?;
    let step = program.source(found["cell"]).filter(|step| step.fused::<Cell>().is_some())?;
    let suits =
        gate(program, found["o"], 4)? == (step.inputs[0], 3) && found["cell"] == step.outputs[0];
    suits.then_some(step.outputs[1])
}

impl Fused for Cell {
    fn name(&self) -> &'static str {
        "LstmCell"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::multiple(|context, inputs| {
            with_equal_rows(context, inputs.first(), 4, |[gates, old], dims| {
                let mut cell = context.allocate(DType::F32, &dims)?;
                let mut hidden = context.allocate(DType::F32, &dims)?;
                let states = [cell.elements_mut()?, hidden.elements_mut()?];
                lstm_cell(context.pool, gates, old, dims[1], states);
                Ok(smallvec![cell, hidden])
            })
        }))
    }
}
