//! Adds to a graph the nodes that compute its gradients.
//!
//! `paths` finds the tensors between the xs and the ys, and `sweep` visits their nodes backward and
//! applies each op's formula through a `builder`. The gradient of a function is another function
//! (`calls`), and that of a loop another loop (`loops`, `frames`). A tape asks for the gradient of
//! one node at a time (`derivative`).
//!
//! Nothing is computed twice, so random numbers and variables have the values that they had. A call,
//! branch or loop is given more outputs instead, for the values inside it that its gradient reads.

mod builder;
mod calls;
mod custom;
mod derivative;
mod frames;
mod loops;
mod pass;
mod paths;
mod sweep;
mod switches;
mod symbolic;

use rustc_hash::FxHashSet;
use weir_core::{Result, bail, ensure};
use weir_graph::{Attrs, Edge, Graph};
use weir_op::Registry;
use weir_op::gradient::Emitter;

use self::builder::Builder;
pub use self::custom::{CustomGradient, CustomGradients, has_gradient};
pub use self::derivative::{Derivative, DerivativeRequest, Give, Need, derive};
use self::pass::Pass;
use self::paths::Paths;
use self::sweep::Sweep;
pub(crate) use self::symbolic::expand_symbolic_gradient;
use crate::lower::Schedule;

/// Asks for the gradient of the sum of all `ys` with respect to each of `xs`.
#[derive(Clone, Copy, Default)]
pub struct GradientRequest<'a> {
    pub ys: &'a [Edge],
    pub xs: &'a [Edge],
    /// The gradient of each of `ys`. By default, ones.
    pub dys: Option<&'a [Edge]>,
    /// What the new nodes' names begin with, which no other's may. By default, the first of
    /// `gradients`, `gradients_1` and so on that is free.
    pub prefix: Option<&'a str>,
}

/// An x has no gradient if every path from it is stopped. A refused request changes nothing.
pub fn add_gradients(
    graph: &mut Graph,
    registry: &'static Registry,
    request: &GradientRequest<'_>,
) -> Result<Vec<Option<Edge>>> {
    check(graph, request)?;
    let pass = Pass::new(registry, scope(graph, request.prefix)?);
    let gradients = graph.atomically(|graph| differentiate(graph, &pass, request));
    gradients.inspect_err(|_| pass.undo(graph))
}

fn differentiate(
    graph: &mut Graph,
    pass: &Pass,
    &GradientRequest { ys, xs, dys, .. }: &GradientRequest<'_>,
) -> Result<Vec<Option<Edge>>> {
    let first_new = graph.vertices().len();
    let paths = Paths::new(graph, pass, xs, ys, &[])?;
    let schedule = Schedule::of(graph.vertices(), ys)?;
    let mut sweep = Sweep::new(Builder::new(pass, graph, None), &paths, &schedule);
    for (index, &y) in ys.iter().enumerate().filter(|&(_, &y)| paths.contains(y)) {
        let given = sweep.builder.forward_tensor(dys.map_or(y, |dys| dys[index]));
        let seed = match dys {
            Some(_) => given,
            None => sweep.builder.emit("OnesLike", &[given], Attrs::default())?[0],
        };
        sweep.add(y, seed);
    }
    sweep.run(Schedule::OUTERMOST)?;
    let gradient = |&x: &Edge| {
        let Some(total) = sweep.total(x)? else { return Ok(None) };
        let edge = sweep.builder.edge(total)?;
        // The caller may feed a tensor of its own, and then could not fetch it.
        let is_new = edge.node >= first_new;
        Ok(Some(if is_new {
            edge
        } else {
            pass.apply(sweep.builder.forward, "Identity", &[edge])?
        }))
    };
    xs.iter().map(gradient).collect()
}

fn check(graph: &Graph, &GradientRequest { ys, xs, dys, .. }: &GradientRequest<'_>) -> Result<()> {
    ys.iter().chain(xs).try_for_each(|&edge| graph.port(edge).map(drop))?;
    let dys = dys.unwrap_or(ys);
    ensure!(dys.len() == ys.len(), "got {} gradients for {} outputs", dys.len(), ys.len());
    for (&y, &dy) in ys.iter().zip(dys) {
        let (wanted, given) = (graph.port(y)?.dtype, graph.port(dy)?.dtype);
        let node = &graph.vertex(y.node)?.node;
        ensure!(given == wanted, "the gradient of {node} must have type {wanted}, not {given}");
    }

    let mut pending: Vec<_> = ys.iter().map(|y| y.node).collect();
    let mut reached = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(graph.vertex(id)?.inputs.iter().map(|input| input.node));
        }
    }
    for x in xs {
        let node = &graph.vertex(x.node)?.node;
        ensure!(reached.contains(&x.node), "{node} is unreachable: no output depends on it");
    }
    Ok(())
}

fn scope(graph: &Graph, prefix: Option<&str>) -> Result<String> {
    let mut names = graph.vertices().iter().map(|vertex| vertex.node.name.as_str());
    let Some(prefix) = prefix else {
        let taken: FxHashSet<_> = names.filter_map(|name| name.split('/').next()).collect();
        let numbered = (1..).map(|count| format!("gradients_{count}"));
        let mut scopes = std::iter::once("gradients".to_owned()).chain(numbered);
        return Ok(scopes.find(|scope| !taken.contains(scope.as_str())).unwrap_or_default());
    };
    ensure!(!prefix.is_empty(), "the prefix is empty");
    let rest_is_inside = |rest: &str| rest.is_empty() || rest.starts_with('/');
    match names.find(|name| name.strip_prefix(prefix).is_some_and(rest_is_inside)) {
        Some(name) => bail!(InvalidArgument, "prefix '{prefix}' conflicts with the node '{name}'"),
        None => Ok(prefix.into()),
    }
}
