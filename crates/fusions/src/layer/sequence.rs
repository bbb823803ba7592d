//! Multiplies a loop's whole input sequence at once.
//!
//! A recurrent net multiplies one item by the same weights in each iteration. For a small batch
//! that only streams the weights from memory, again and again. One product before the loop does not.

use weir_core::{DType, PartialShape, Result, Tensor};
use weir_graph::Fact;
use weir_kernels::Epilogue;
use weir_op::program::{Action, Fused, Program, ValueId};
use weir_op::{Context, Inputs, Kernel};

use super::start::{dense, pack};
use super::weights::{Packing, Weights};

/// With more rows in an item, its own product is efficient, and the whole would only cost memory.
const MAX_ROWS: usize = 16;

/// From the sequence, the weights and perhaps a bias to all the products, or to nothing if that would not pay.
struct Ahead;

/// From those, the index, the item, the weights and perhaps the bias to the item's product.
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

/// Adds a steady bias ahead of the loop too.
pub fn absorb_bias_ahead(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value)?;
    step.op().filter(|op| matches!(*op, "BiasAdd" | "Add" | "AddV2"))?;
    let [product, bias] = step.inputs[..].try_into().ok()?;
    let pick = program.sole_source(product).filter(|step| step.fused::<Pick>().is_some())?;
    let [all, index, item, weights] = pick.inputs[..].try_into().ok()?;
    let columns = program[product].fact.shape.dim(1)?;
    let is_bias = program[bias].is_steady && program[bias].fact.shape.to_known()?[..] == [columns];
    let ahead = program[all].producer.filter(|_| is_bias)?;
    let sequence = program[ahead].inputs[0];
    let all = program
        .emit_after(ahead, |program| program.emit_like(all, Ahead, &[sequence, weights, bias]));
    Some(program.emit_like(value, Pick, &[all, index, item, weights, bias]))
}

/// Multiplies `rows` by the weights at `position` of `inputs`, and adds the bias if one follows.
fn project(context: &Context, rows: &Tensor, inputs: &Inputs, position: usize) -> Result<Tensor> {
    let bias = inputs.iter().nth(position + 1).map(Tensor::elements).transpose()?;
    let epilogue = Epilogue { bias, ..Epilogue::default() };
    inputs[position].object::<Weights>()?.apply(context, rows, &epilogue)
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
            project(context, &inputs[0].clone().reshaped(&[steps * rows, depth])?, inputs, 1)
        }))
    }
}

impl Fused for Pick {
    fn name(&self) -> &'static str {
        "DenseItem"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::new(|context, inputs| {
            let [all, index, item] = inputs.first();
            if all.is_empty() {
                return project(context, item, inputs, 3);
            }
            // Reading the item has checked the index.
            let ([_, columns], [rows, _]) = (all.with_rank()?, item.with_rank()?);
            all.view(index.to_int()? as usize * rows * columns, &[rows, columns])
        }))
    }
}
