//! TensorFlow's internal forms of ordinary ops.

use weir_core::{Bytes, DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Attr, Edge, Node, Sketch};
use weir_op::Op;

use crate::formula::{Expanded, like, only, row};

pub const OPS: &[Op] = &[
    row("_ArrayToList", unchanged),
    row("_HostCast", |node, sketch, inputs| like(sketch, "Cast", node, inputs).map(Some)),
    row("_ListToArray", unchanged),
    row("_ReadVariablesOp", read_variables),
    row("_Retval", |_, _, _| Ok(Some(Vec::new()))),
    row("_SwitchN", switch),
    row("_TensorToHashBucketFast", |node, sketch, inputs| {
        let text = sketch.apply("AsString", inputs)?;
        like(sketch, "StringToHashBucketFast", node, &[text]).map(Some)
    }),
    row("_UnaryOpsComposition", |node, sketch, inputs| {
        let mut ops = node.attr::<Vec<&str>>("op_names")?.into_iter();
        ops.try_fold(inputs[0], |x, op| sketch.apply(op, &[x])).and_then(only)
    }),
    row("_VarHandlesOp", variable_handles),
];

fn unchanged(_: &Node, _: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    Ok(Some(inputs.to_vec()))
}

/// One output is alive. An index that is out of range picks the last.
fn switch(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let (mut rest, mut outputs) = (inputs[0], Vec::new());
    for index in 0..node.outputs().len() as i32 - 1 {
        let index = sketch.constant(&Tensor::scalar(index)?)?;
        let is_picked = sketch.apply("Equal", &[inputs[1], index])?;
        let ways = sketch.node("Switch", &[rest, is_picked], Default::default())?;
        rest = ways[0];
        outputs.push(ways[1]);
    }
    outputs.push(rest);
    Ok(Some(outputs))
}

fn read_variables(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let read = |(&handle, dtype): (&Edge, DType)| {
        sketch.apply_with("ReadVariableOp", &[handle], [("dtype", Attr::Type(dtype))])
    };
    inputs.iter().zip(node.attr::<Vec<_>>("dtypes")?).map(read).collect::<Result<_>>().map(Some)
}

fn variable_handles(node: &Node, sketch: &mut Sketch<'_>, _: &[Edge]) -> Expanded {
    let (containers, names): (Vec<Bytes>, Vec<Bytes>) =
        (node.attr("containers")?, node.attr("shared_names")?);
    let (dtypes, shapes): (Vec<DType>, Vec<PartialShape>) =
        (node.attr("dtypes")?, node.attr("shapes")?);
    let count = node.outputs().len();
    let lens = [containers.len(), names.len(), dtypes.len(), shapes.len()];
    ensure!(lens == [count; 4], "each of the {count} variables needs one value of each attribute");
    let handle = |index: usize| {
        let attrs = [
            ("container", Attr::String(containers[index].clone())),
            ("shared_name", Attr::String(names[index].clone())),
            ("dtype", Attr::Type(dtypes[index])),
            ("shape", Attr::Shape(shapes[index].clone())),
        ];
        sketch.apply_with("VarHandleOp", &[], attrs)
    };
    (0..count).map(handle).collect::<Result<_>>().map(Some)
}
