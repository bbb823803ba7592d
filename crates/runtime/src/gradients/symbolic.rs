//! `SymbolicGradient`, which maps the arguments of a function or op, and the gradients of its
//! results, to the gradients of its arguments.

use weir_core::{Result, ensure};
use weir_graph::{Body, Fact, FunctionRef, Graph, Library, Node};
use weir_op::Registry;

use super::builder::Builder;
use super::pass::Pass;
use super::{GradientRequest, differentiate};

/// The nodes that `node` stands for, given its `inputs`, and the functions that they call.
pub fn expand_symbolic_gradient(
    node: &Node,
    inputs: &[Fact],
    library: &Library,
    registry: &'static Registry,
) -> Result<(Body, Library)> {
    let (function, pass) =
        (node.attr::<&FunctionRef>("f")?, Pass::new(registry, node.name.clone()));
    let mut graph = Graph::with_library(library);
    let args = inputs.iter().map(|fact| graph.add_argument(fact)).collect::<Result<Vec<_>>>()?;
    let (xs, dys) = args.split_at(node.outputs().len().min(args.len()));
    let ys = pass.add(&mut graph, &function.name, xs, &function.attrs, &[])?;
    let fits = xs.len() == node.outputs().len() && dys.len() == ys.len();
    ensure!(fits, "expected the arguments of '{}', then a gradient for each result", function.name);

    let request = GradientRequest { ys: &ys, xs, dys: Some(dys), prefix: None };
    let gradients = differentiate(&mut graph, &pass, &request)?;
    let mut builder = Builder::new(&pass, &mut graph, None);
    let mut results = Vec::new();
    for ((&x, found), port) in xs.iter().zip(gradients).zip(node.outputs()) {
        let zeros = || builder.zeros(x, port.dtype).and_then(|zeros| builder.edge(zeros));
        let result = found.map_or_else(zeros, Ok)?;
        let (given, wanted) = (builder.forward.port(result)?.dtype, port.dtype);
        ensure!(given == wanted, "a gradient has type {given}, not {wanted}");
        results.push(result);
    }
    let vertices = graph.vertices().to_vec();
    let body = Body { vertices, arg_count: args.len(), results, control_results: Vec::new() };
    Ok((body, graph.library().clone()))
}
