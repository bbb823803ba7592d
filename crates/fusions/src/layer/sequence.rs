//! Multiplies a loop's whole input sequence at once.
//!
//! A recurrent net multiplies one item by the same weights in each iteration. For a small batch
//! that only streams the weights from memory, again and again. One product before the loop does not.

use weir_core::{DType, PartialShape, Result, Tensor};
use weir_graph::Fact;
use weir_kernels::Epilogue;
use weir_op::Kernel;
use weir_op::program::{Action, Fused, Program, ValueId};

use super::start::{dense, pack};
use super::weights::{Packing, Weights};

/// With more rows in an item, its own product is efficient, and the whole would only cost memory.
const MAX_ROWS: usize = 16;

/// From the sequence and the weights to all the products, or to nothing if that would not pay.
struct Ahead;

/// From those, the index, the item and the weights to the item's product.
struct Pick;

pub fn project_sequence(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value).filter(|step| step.op() == Some("MatMul"))?;
    let (contraction, node, [item, plain]) =
        (dense(program, step)?, step.node.clone(), step.inputs[..].try_into().ok()?);
    let read = program.source(item).filter(|step| step.op() == Some("TensorListGetItem"))?;
    let (list, index) = (read.inputs[0], read.inputs[1]);
    let (split, counter) = (program[list].producer?, program[index].producer?);
    let sequence = *program[split].inputs.first()?;
    let suits = program[split].op() == Some("TensorListFromTensor")
        && matches!(program[counter].action, Action::Loop { .. })
        && program.source(list).is_none()
        && !program[list].is_steady
        && matches!(program[sequence].fact.shape.dims(), Some(&[_, _, Some(depth)]) if [depth] == contraction.consumed[..]);
    if !suits {
        return None;
    }
    let (weights, all) = program.emit_after(split, |program| {
        let weights = pack(program, &node, Packing::Dense(contraction), plain);
        let fact = Fact::new(DType::F32, PartialShape::UNKNOWN);
        (weights, program.emit_fused(&node, Ahead, &[sequence, weights], vec![fact])[0])
    });
    Some(program.emit_like(value, Pick, &[all, index, item, weights]))
}

impl Fused for Ahead {
    fn name(&self) -> &'static str {
        "DenseAhead"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::new(|context, inputs| {
            let [steps, rows, depth] = inputs[0].with_rank()?;
            if rows > MAX_ROWS {
                return context.allocate(DType::F32, &[0, 0]);
            }
            let matrix = inputs[0].clone().reshaped(&[steps * rows, depth])?;
            inputs[1].object::<Weights>()?.apply(context, &matrix, &Epilogue::default())
        }))
    }
}

impl Fused for Pick {
    fn name(&self) -> &'static str {
        "DenseItem"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::new(|context, inputs| {
            let [all, index, item, weights]: [&Tensor; 4] = inputs.first();
            if all.is_empty() {
                return weights.object::<Weights>()?.apply(context, item, &Epilogue::default());
            }
            // Reading the item has checked the index.
            let ([_, columns], [rows, _]) = (all.with_rank()?, item.with_rank()?);
            all.view(index.to_int()? as usize * rows * columns, &[rows, columns])
        }))
    }
}
