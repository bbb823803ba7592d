//! The gates of a GRU cell that resets its state after the product.

use weir_core::{DType, Result};
use weir_kernels::gru_cell;
use weir_op::Kernel;
use weir_op::program::{Fused, Program, ValueId};

use super::{fits, gate, with_equal_rows};
use crate::formula::Formula;

static CELL: Formula = Formula::new(
    "Add(Mul(z=Sigmoid(Add(z1, z2)), old),
         Mul(Sub(1, z), Tanh(Add(x, Mul(Sigmoid(Add(r1, r2)), h)))))",
);

/// From the input's gates, the state's gates and the old state to the new state.
struct Cell;

pub fn fuse_gru(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = CELL.find(program, value)?;
    let place = |name| gate(program, found[name], 3);
    let ((input, 2), (state, 2)) = (place("x")?, place("h")?) else { return None };
    let adds = |names: [_; 2], at| {
        let (a, b) = (Some((input, at)), Some((state, at)));
        [[a, b], [b, a]].contains(&names.map(place))
    };
    let suits = adds(["z1", "z2"], 0)
        && adds(["r1", "r2"], 1)
        && ["x", "h"].iter().all(|gate| fits(program, found["old"], found[gate]));
    suits.then(|| program.emit_like(value, Cell, &[input, state, found["old"]]))
}

impl Fused for Cell {
    fn name(&self) -> &'static str {
        "GruCell"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::new(|context, inputs| {
            with_equal_rows(context, inputs.first(), 3, |[input, state, old], dims| {
                let mut new = context.allocate(DType::F32, &dims)?;
                gru_cell(context.pool, [input, state], old, dims[1], new.elements_mut()?);
                Ok(new)
            })
        }))
    }
}
