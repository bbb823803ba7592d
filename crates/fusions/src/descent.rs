//! Gradient descent on an embedding, which need only touch the rows that were looked up.

use std::sync::Arc;

use weir_core::DType;
use weir_graph::signature::catalog;
use weir_graph::{Attr, Attrs, Node};
use weir_op::gradient::ROWS_MARK;
use weir_op::program::{Pass, Program, StepId};

/// Turns a dense step along a gradient that was made of some rows into a scatter of those.
pub struct DescendByRows;

impl Pass for DescendByRows {
    fn run(&self, program: &mut Program) {
        let changed = program.order().into_iter().filter_map(|id| scatter(program, id)).count();
        if changed > 0 {
            program.prune();
        }
    }
}

fn scatter(program: &mut Program, id: StepId) -> Option<()> {
    let (op, type_attr) = match program[id].op()? {
        "ApplyGradientDescent" => ("ScatterSub", "T"),
        "ResourceApplyGradientDescent" => ("ResourceScatterSub", "dtype"),
        _ => return None,
    };
    let &[variable, rate, gradient] = &program[id].inputs[..] else { return None };
    let sum = &program[program[gradient].producer?];
    sum.op().and(sum.node.attrs().find(ROWS_MARK))?;
    let &[rows, indices, _] = &sum.inputs[..] else { return None };
    let is_plain = [rows, indices, rate].iter().all(|&value| !program[value].may_be_dead);
    if !is_plain || program[rate].fact.shape.rank() != Some(0) {
        return None;
    }
    let types = [(type_attr, program[rows].fact.dtype), ("Tindices", DType::I64)];
    let attrs = types.into_iter().map(|(name, dtype)| (name, Attr::Type(dtype))).collect();
    let node = Node::new(program[id].node.name.clone(), catalog::find(op)?.clone(), attrs).ok()?;
    let scale =
        |program: &mut Program| program.emit(&node.name, "Mul", Attrs::default(), &[rows, rate]);
    let steps = program.emit_before(id, scale).ok()?;
    (program[id].node, program[id].inputs) = (Arc::new(node), vec![variable, indices, steps]);
    Some(())
}
