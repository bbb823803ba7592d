//! The gradients of calls, `If` and `Case`. A call is a choice among one function.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, ensure};
use weir_graph::{Attr, Attrs, Edge, Fact, FunctionRef, Graph, Node, NodeId, Opened, Vertex};
use weir_op::gradient::Emitter;

use super::builder::{Builder, GradientFunction, Source};
use super::frames::has_switches;
use super::pass::{close, outputs};
use super::paths::Paths;
use super::sweep::{Gradients, Sweep};
use crate::lower::{Role, Schedule};

/// One function that the node may call, and its gradient.
struct Branch {
    name: String,
    forward: Opened,
    backward: GradientFunction,
    /// The gradients of the arguments that have one in any branch.
    results: Vec<Edge>,
}

/// A function that is ready to be swept.
struct Body {
    opened: Opened,
    paths: Paths,
    schedule: Schedule,
}

/// The sweep of a function, and that function's arguments.
type Swept<'a> = (Box<Sweep<'a>>, &'a [Edge]);

impl<'a> Sweep<'a> {
    pub(super) fn call(
        &mut self,
        id: NodeId,
        vertex: &Vertex,
        upstream: &Gradients,
    ) -> Result<Gradients> {
        let (node, role) = (&vertex.node, Role::of(&vertex.node));
        let functions = callees(node)?;
        let is_choice = matches!(role, Some(Role::If | Role::Case));
        let (selector, args) = vertex.inputs.split_at(usize::from(is_choice));
        let custom = self.builder.forward.library().gradients().get(&functions[0].name);
        if let Some(name) = custom.filter(|_| !is_choice).cloned() {
            return self.custom(&FunctionRef { name, ..functions[0].clone() }, id, args, upstream);
        }

        let (branches, types) = self.branches(&functions, args, upstream)?;
        self.call_backward(id, node, selector, branches, &types)
    }

    /// Kept out of line, like the other steps around the recursion, to spare the stack.
    #[inline(never)]
    fn call_backward(
        &mut self,
        id: NodeId,
        node: &Node,
        selector: &[Edge],
        mut branches: Vec<Branch>,
        types: &[Vec<DType>],
    ) -> Result<Gradients> {
        let role = Role::of(node);
        if types.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let saved = self.save(id, node, &mut branches)?;
        let parameters: Vec<_> =
            branches.iter().flat_map(|branch| branch.backward.parameters.clone()).collect();
        let mut inputs = self.tensors(selector);
        inputs.extend(self.builder.arguments(&parameters, saved)?);
        let functions = close_gradients(branches, self.builder.forward)?;

        let op = match role {
            Some(Role::If) => ["StatelessIf", "If"],
            Some(Role::Case) => ["StatelessCase", "Case"],
            _ => ["PartitionedCall", "StatefulPartitionedCall"],
        }[usize::from(any_stateful(&functions, self.builder.forward))];
        let mut attrs = Attrs::default();
        attrs.set("Tout", Attr::List(types.iter().flatten().copied().map(Attr::Type).collect()));
        set_callees(role, functions, &mut attrs);
        let mut results = self.builder.emit(op, &inputs, attrs)?.into_iter();
        let gradients =
            types.iter().map(
                |types| match Vec::from_iter(results.by_ref().take(types.len()))[..] {
                    [] => Ok(None),
                    [dense] => Ok(Some(dense)),
                    ref rows => self.builder.spread(rows).map(Some),
                },
            );
        selector.iter().map(|_| Ok(None)).chain(gradients).collect()
    }

    /// Calls a function that maps the arguments and the results' gradients to the arguments'.
    #[inline(never)]
    fn custom(
        &mut self,
        gradient: &FunctionRef,
        id: NodeId,
        args: &[Edge],
        upstream: &Gradients,
    ) -> Result<Gradients> {
        let mut inputs = self.tensors(args);
        for (&given, output) in upstream.iter().zip(outputs(self.builder.forward, id)) {
            inputs.push(self.or_zeros(given, output)?);
        }
        let results = self.builder.emit(&gradient.name, &inputs, gradient.attrs.clone())?;
        let mut fits = results.len() == args.len();
        for (&result, &arg) in
            results.iter().zip(args).filter(|(_, arg)| self.paths.contains(**arg))
        {
            let wanted = self.builder.gradient_type(arg)?;
            fits &= wanted == DType::Resource || wanted == self.builder.fact(result)?.dtype;
        }
        ensure!(fits, "function '{}' must return a gradient for each argument", gradient.name);
        Ok(results.into_iter().map(Some).collect())
    }

    /// Also gives the types of the results for each argument: none, its gradient, or that as
    /// [rows](Builder::rows).
    fn branches(
        &mut self,
        functions: &[FunctionRef],
        args: &[Edge],
        upstream: &Gradients,
    ) -> Result<(Vec<Branch>, Vec<Vec<DType>>)> {
        let mut bodies = self.open(functions, args, upstream)?;
        let (mut sweeps, mut types) = (Vec::new(), vec![Vec::new(); args.len()]);
        for (body, function) in bodies.iter_mut().zip(functions) {
            let (mut sweep, args) = self.seeded(body, args, upstream)?;
            self.builder.pass.inside(&function.name, || sweep.run(Schedule::OUTERMOST))?;
            sweep.note_types(args, &mut types, functions.len() == 1)?;
            sweeps.push((sweep, args));
        }
        let gradients = gradient_functions(sweeps, &types)?;
        Ok((branches_of(functions, bodies, gradients), types))
    }

    #[inline(never)]
    fn open(
        &self,
        functions: &[FunctionRef],
        args: &[Edge],
        upstream: &Gradients,
    ) -> Result<Vec<Body>> {
        let (pass, caller) = (self.builder.pass, &*self.builder.forward);
        let facts =
            args.iter().map(|&arg| caller.fact(arg).cloned()).collect::<Result<Vec<_>>>()?;
        let mut bodies = Vec::new();
        for function in functions {
            let opened = pass.open(caller, function, &facts)?;
            let (name, count) = (&function.name, upstream.len());
            ensure!(opened.results.len() == count, "function '{name}' must have {count} results");
            let xs = opened.args.iter().zip(args).filter(|(_, arg)| self.paths.contains(**arg));
            let ys = opened.results.iter().zip(upstream).filter(|(_, dy)| dy.is_some());
            let (xs, ys): (Vec<_>, Vec<_>) =
                (xs.map(|x| *x.0).collect(), ys.map(|y| *y.0).collect());
            let paths = Paths::new(&opened.graph, pass, &xs, &ys, &[])?;
            let schedule = Schedule::of(opened.graph.vertices(), &ys)?;
            bodies.push(Body { opened, paths, schedule });
        }
        Ok(bodies)
    }

    /// A sweep over `body` that starts from the gradients of its results, and the body's arguments.
    #[inline(never)]
    fn seeded<'b>(
        &self,
        Body { opened, paths, schedule }: &'b mut Body,
        args: &[Edge],
        upstream: &Gradients,
    ) -> Result<Swept<'b>>
    where
        'a: 'b,
    {
        let outer = opened.args.iter().copied().zip(args.iter().copied()).collect();
        let may_be_dead = has_switches(&opened.graph, schedule, Schedule::OUTERMOST);
        let backward = GradientFunction::new(outer, false, may_be_dead);
        let builder = Builder::new(self.builder.pass, &mut opened.graph, Some(backward));
        let mut sweep = Box::new(Sweep::new(builder, paths, schedule));
        for (&result, &dy) in opened.results.iter().zip(upstream) {
            if let Some(dy) = dy.filter(|_| paths.contains(result)) {
                let dtype = self.builder.fact(dy)?.dtype;
                let (seed, _) = sweep.builder.parameter(Source::Given(dy), result, dtype)?;
                sweep.add(result, seed);
            }
        }
        Ok((sweep, &opened.args))
    }

    #[inline(never)]
    fn note_types(
        &mut self,
        args: &[Edge],
        types: &mut [Vec<DType>],
        keeps_rows: bool,
    ) -> Result<()> {
        for (&arg, types) in args.iter().zip(types) {
            if let Some(total) = self.total(arg)? {
                let rows = self.builder.rows(total).filter(|_| keeps_rows);
                let parts = rows.map_or(vec![total], Vec::from).into_iter();
                *types = parts.map(|it| Ok(self.builder.fact(it)?.dtype)).collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// Makes the node output what the branches' gradients read. Each branch fills in for the others.
    fn save(&mut self, id: NodeId, node: &Node, branches: &mut [Branch]) -> Result<Vec<Edge>> {
        let (pass, caller) = (self.builder.pass, &mut *self.builder.forward);
        let (mut saved, mut facts) = (Vec::new(), Vec::new());
        for (owner, branch) in branches.iter().enumerate() {
            for edge in branch.backward.saved() {
                let fact = branch.forward.graph.fact(edge)?;
                saved.push((owner, edge, fact.dtype));
                facts.push(match branches.len() {
                    1 => fact.without_value(),
                    _ => Fact::new(fact.dtype, PartialShape::UNKNOWN),
                });
            }
        }
        if saved.is_empty() {
            return Ok(Vec::new());
        }
        let mut functions = Vec::new();
        for (index, Branch { name, forward, .. }) in branches.iter_mut().enumerate() {
            for &(owner, edge, dtype) in &saved {
                let is_own = owner == index;
                let result =
                    if is_own { edge } else { pass.filler(&mut forward.graph, dtype, &[])? };
                forward.results.push(result);
            }
            functions.push(close(std::mem::take(forward), &format!("{name}_forward"), caller)?);
        }
        let (mut op, mut attrs) = (node.op().to_owned(), node.attrs().clone());
        match Role::of(node) {
            None => (op, attrs) = (functions.remove(0).name, Attrs::default()),
            role => set_callees(role, functions, &mut attrs),
        }
        pass.widen(caller, id, &op, attrs, &[], facts)
    }
}

/// Each with its results, which have these `types` in every branch.
#[inline(never)]
fn gradient_functions(
    sweeps: Vec<Swept<'_>>,
    types: &[Vec<DType>],
) -> Result<Vec<(GradientFunction, Vec<Edge>)>> {
    let mut gradients = Vec::new();
    for (mut sweep, args) in sweeps {
        let mut results = Vec::new();
        for (&arg, types) in args.iter().zip(types) {
            let Some(&dtype) = types.first() else { continue };
            let total = sweep.total(arg)?.map_or_else(|| sweep.builder.zeros(arg, dtype), Ok)?;
            let rows = sweep.builder.rows(total).filter(|_| types.len() > 1);
            for part in rows.map_or(vec![total], Vec::from) {
                results.push(sweep.builder.edge(part)?);
            }
        }
        gradients.push((sweep.builder.into_function(), results));
    }
    Ok(gradients)
}

#[inline(never)]
fn branches_of(
    functions: &[FunctionRef],
    bodies: Vec<Body>,
    gradients: Vec<(GradientFunction, Vec<Edge>)>,
) -> Vec<Branch> {
    let branch = |((function, body), (backward, results)): ((&FunctionRef, Body), _)| Branch {
        name: function.name.clone(),
        forward: body.opened,
        backward,
        results,
    };
    functions.iter().zip(bodies).zip(gradients).map(branch).collect()
}

/// Every branch takes the parameters of all.
fn close_gradients(branches: Vec<Branch>, caller: &mut Graph) -> Result<Vec<FunctionRef>> {
    let mut facts = Vec::new();
    for (owner, Branch { backward, .. }) in branches.iter().enumerate() {
        for parameter in &backward.parameters {
            let dtype = backward.graph.port(parameter.arg)?.dtype;
            facts.push((owner, parameter.arg, Fact::new(dtype, PartialShape::UNKNOWN)));
        }
    }
    let close_branch = |(index, branch): (usize, Branch)| {
        let mut opened = branch.backward.into_opened(branch.results);
        let arg = |(owner, arg, fact): &(usize, Edge, Fact)| match *owner == index {
            true => Ok(*arg),
            false => opened.graph.add_argument(fact),
        };
        opened.args = facts.iter().map(arg).collect::<Result<_>>()?;
        close(opened, &format!("{}_gradient", branch.name), caller)
    };
    branches.into_iter().enumerate().map(close_branch).collect()
}

#[inline(never)]
fn callees(node: &Node) -> Result<Vec<FunctionRef>> {
    let functions: Vec<&FunctionRef> = match Role::of(node) {
        None => {
            return Ok(vec![FunctionRef { name: node.op().into(), attrs: node.attrs().clone() }]);
        }
        Some(Role::If) => vec![node.attr("else_branch")?, node.attr("then_branch")?],
        Some(Role::Case) => node.attr("branches")?,
        Some(_) => vec![node.attr("f")?],
    };
    Ok(functions.into_iter().cloned().collect())
}

fn set_callees(role: Option<Role>, functions: Vec<FunctionRef>, attrs: &mut Attrs) {
    let functions = functions.into_iter().map(function_attr);
    let names: &[&str] = match role {
        Some(Role::Case) => return attrs.set("branches", Attr::List(functions.collect())),
        Some(Role::If) => &["else_branch", "then_branch"],
        _ => &["f"],
    };
    names.iter().zip(functions).for_each(|(name, function)| attrs.set(name, function));
}

pub fn function_attr(function: FunctionRef) -> Attr {
    Attr::Function(Arc::new(function))
}

pub fn any_stateful(functions: &[FunctionRef], graph: &Graph) -> bool {
    let mut found = functions.iter().filter_map(|function| graph.library().find(&function.name));
    found.any(|function| function.signature().is_stateful)
}
