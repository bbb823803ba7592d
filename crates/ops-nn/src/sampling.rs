//! Finds the true classes among the candidates that a sampled loss drew.

use std::collections::HashMap;

use weir_core::{DType, PartialShape, Result, Tensor, ensure, merge_dims, try_grow_map};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op, Outputs};

pub const OPS: &[Op] = &[Op::new("ComputeAccidentalHits", shape, kernel)];

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([_, each], [_]) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank()?);
    merge_dims(each, node.attr("num_true").ok())?;
    Ok(vec![PartialShape::of_rank(1).into(); 3])
}

/// Each hit has a row, the last place of its class among the candidates, and a weight that
/// silences its logit.
fn kernel(node: &Node) -> Result<Kernel> {
    let wanted: i64 = node.attr("num_true")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let ([_, each], [count]) = (inputs[0].with_rank()?, inputs[1].with_rank()?);
        ensure!(each as i64 == wanted, "rows have {each} true classes, but num_true is {wanted}");
        let mut places = HashMap::<&i64, i64>::new();
        try_grow_map(&mut places, count)?;
        places.extend(inputs[1].elements::<i64>()?.iter().zip(0i64..));
        let classes = inputs[0].elements::<i64>()?.iter().enumerate();
        let hits =
            classes.filter_map(|(at, class)| Some(((at / each) as i32, *places.get(class)?)));
        let dims = [hits.clone().count()];
        let vector = |dtype| -> Result<Tensor> { context.allocate(dtype, &dims) };
        let (mut rows, mut ids, mut weights) =
            (vector(DType::I32)?, vector(DType::I64)?, vector(DType::F32)?);
        let slots = rows.elements_mut()?.iter_mut().zip(ids.elements_mut()?);
        slots.zip(hits).for_each(|((row, id), hit)| (*row, *id) = hit);
        weights.elements_mut()?.fill(f32::MIN);
        Ok(Outputs::from_iter([rows, ids, weights]))
    }))
}
