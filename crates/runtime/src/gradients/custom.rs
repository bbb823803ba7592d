//! Gradients that a user supplies in place of an op's formula, as functions.

use std::sync::Arc;

use weir_core::{DType, Result, ensure};
use weir_graph::{Attr, Attrs, Fact, Function, FunctionRef, Node, NodeId, Vertex};
use weir_op::gradient::Emitter;

use super::calls::function_attr;
use super::pass::outputs;
use super::sweep::{Gradients, Sweep};

const FUNCTION: &str = "_weir_gradient";
const GIVES: &str = "_weir_gradient_gives";

/// The gradients that are registered for some types of op.
pub trait CustomGradients {
    fn has(&self, op: &str) -> bool;

    /// That of a node whose op it [has](Self::has).
    fn of(&self, node: &Node, inputs: &[Fact], outputs: &[Fact]) -> Result<CustomGradient>;
}

/// A function of some inputs, some outputs, and the gradients of those outputs that
/// [can have one](has_gradient).
pub struct CustomGradient {
    pub name: String,
    /// For each input, whether the function has a result for it.
    pub gives: Vec<bool>,
    /// The function, and all that it calls.
    pub functions: Vec<Arc<Function>>,
}

/// Whether a tensor of this type can have a gradient of the same.
pub fn has_gradient(dtype: DType) -> bool {
    use DType::*;
    matches!(dtype, F16 | BF16 | F32 | F64 | Complex64 | Complex128 | Variant)
}

impl CustomGradient {
    /// The attributes that attach it to an `IdentityN` of its inputs and then its outputs.
    pub fn attrs(&self) -> Attrs {
        let function = function_attr(FunctionRef { name: self.name.clone(), ..Default::default() });
        let gives = Attr::List(self.gives.iter().copied().map(Attr::Bool).collect());
        Attrs::from_iter([(FUNCTION, function), (GIVES, gives)])
    }
}

impl Sweep<'_> {
    /// `None` if the node has no such gradient.
    #[inline(never)]
    pub(super) fn supplied(
        &mut self,
        id: NodeId,
        Vertex { node, inputs, .. }: &Vertex,
        upstream: &Gradients,
    ) -> Result<Option<Gradients>> {
        let (graph, outputs) = (&*self.builder.forward, outputs(self.builder.forward, id));
        let (gradient, skipped) = if let Ok(function) = node.attr::<&FunctionRef>(FUNCTION) {
            let (name, gives) = (function.name.clone(), node.attr::<Vec<bool>>(GIVES)?);
            let count = gives.len();
            ensure!(count <= inputs.len().min(outputs.len()), "{GIVES} is too long");
            (CustomGradient { name, gives, functions: Vec::new() }, count)
        } else if let Some(custom) =
            self.builder.pass.custom.as_ref().filter(|it| it.has(node.op()))
        {
            let facts = |edges: &[_]| -> Result<Vec<_>> {
                edges.iter().map(|&edge| graph.fact(edge).cloned()).collect()
            };
            (custom.of(node, &facts(inputs)?, &facts(&outputs)?)?, 0)
        } else {
            return Ok(None);
        };
        let library = self.builder.forward.library_mut();
        gradient.functions.into_iter().try_for_each(|function| library.add(function))?;
        let mut args =
            self.tensors(&[&inputs[..gradient.gives.len()], &outputs[skipped..]].concat());
        for (&output, &given) in outputs.iter().zip(upstream).skip(skipped) {
            if has_gradient(self.builder.forward.port(output)?.dtype) {
                args.push(self.or_zeros(given, output)?);
            }
        }
        let mut results = self.builder.emit(&gradient.name, &args, Attrs::default())?.into_iter();
        Ok(Some(
            gradient.gives.iter().map(|gives| gives.then(|| results.next()).flatten()).collect(),
        ))
    }
}
