//! Replaces a call with its function's nodes, and a branch or a loop with TensorFlow 1's control
//! flow around calls, which is the only form that the tasks of a cluster can run together.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{DType, DeviceName, Result, ResultExt, ensure};
use weir_graph::{Attr, Body, Edge, FunctionRef, Library, Node, NodeId, Vertex};
use weir_op::Effects;
use weir_runtime::{Role, cpu_version};

use super::flat::{Flat, first};

/// Opening functions can grow a graph exponentially.
const MAX_NODES: usize = 1 << 22;

/// The outputs of a node that has been opened, and the nodes that mark its end.
type Opened = (Vec<Edge>, Vec<NodeId>);

/// The functions that `node` runs in its own place. It can be opened if there are any.
pub fn callees(node: &Node, library: &Library) -> Vec<FunctionRef> {
    let named = |names: &[&str]| {
        names.iter().filter_map(|name| node.attr::<&FunctionRef>(name).ok()).cloned().collect()
    };
    match Role::of(node) {
        Some(Role::Call) => named(&["f"]),
        Some(Role::If) => named(&["else_branch", "then_branch"]),
        Some(Role::While) if !node.inputs().is_empty() => named(&["cond", "body"]),
        Some(Role::Case) => {
            node.attr::<Vec<&FunctionRef>>("branches").into_iter().flatten().cloned().collect()
        }
        None if library.find(node.op()).is_some() => {
            vec![FunctionRef { name: node.op().into(), attrs: node.attrs().clone() }]
        }
        _ => Vec::new(),
    }
}

pub fn body_of(function: &FunctionRef, library: &Library) -> Result<Arc<Body>> {
    let substitute = cpu_version(function, library);
    let function = substitute.as_ref().unwrap_or(function);
    library.get(&function.name)?.instantiate(&function.attrs, library)
}

fn steers(vertex: &Vertex) -> bool {
    matches!(Role::of(&vertex.node), Some(Role::Switch | Role::Enter))
        || vertex.node.op() == "_SwitchN"
}

impl Flat<'_> {
    /// The results of `root` do not wait for its effects, since the whole step does.
    pub(super) fn open(&mut self, ids: &[NodeId], root: Option<NodeId>) -> Result<()> {
        let (mut moves, is_steered) = (FxHashMap::default(), self.is_steered());
        let mut ends = Vec::new();
        for &id in ids {
            ensure!(self.vertices.len() < MAX_NODES, "the graph grows past {MAX_NODES} nodes");
            let vertex = self.vertices[id].clone();
            let functions = callees(&vertex.node, self.library);
            let opened = match (Role::of(&vertex.node), &functions[..]) {
                (Some(Role::If | Role::Case), _) => self.branch(&vertex, &functions),
                (Some(Role::While), [test, body]) => self.repeat(&vertex, test, body),
                (_, [function]) => self.inline(&vertex, function, is_steered, Some(id) != root),
                _ => continue,
            };
            let (outputs, end) = opened.within(|| &vertex.node)?;
            moves.extend((0..).map(|index| Edge { node: id, index }).zip(outputs));
            ends.push((id, end));
        }
        for (id, end) in ends {
            // A target that only waits would gather word from every task, for nothing.
            if Some(id) == root {
                self.targets.clone_from(&end);
            }
            self.retire(id, end)?;
        }
        self.redirect(&moves);
        Ok(())
    }

    /// Whether any tensor may be dead, or inside a loop.
    pub(super) fn is_steered(&self) -> bool {
        self.vertices.iter().any(steers)
    }

    /// Adds an op that is named after `owner`, and on its device.
    fn beside(
        &mut self,
        owner: &Node,
        op: &str,
        inputs: &[Edge],
        after: &[NodeId],
    ) -> Result<Edge> {
        self.beside_with(owner, op, inputs, after, [])
    }

    fn beside_with<const N: usize>(
        &mut self,
        owner: &Node,
        op: &str,
        inputs: &[Edge],
        after: &[NodeId],
        attrs: [(&str, Attr); N],
    ) -> Result<Edge> {
        let name = format!("{}/{}", owner.name, op.trim_start_matches('_'));
        let id = self.add(&name, op, &owner.device, inputs, attrs)?;
        self.vertices[id].controls.extend(after);
        Ok(first(id))
    }

    /// The position of the input that best tells that a call runs. A resource may be far away.
    fn witness(&self, inputs: &[Edge]) -> Option<usize> {
        (0..inputs.len()).min_by_key(|&at| self.dtype(inputs[at]) == DType::Resource)
    }

    fn inline(
        &mut self,
        Vertex { node: call, inputs, controls }: &Vertex,
        function: &FunctionRef,
        is_steered: bool,
        holds_results: bool,
    ) -> Result<Opened> {
        let body = body_of(function, self.library)?;
        let dtype = |edge: Edge| body.vertices[edge.node].node.outputs()[edge.index].dtype;
        let fits = (0..body.arg_count)
            .map(first)
            .map(dtype)
            .eq(call.inputs().iter().map(|it| it.dtype))
            && body.results.iter().copied().map(dtype).eq(call.outputs().iter().map(|it| it.dtype));
        ensure!(fits, "function '{}' does not have the types of its call", function.name);

        // Only what waits for an argument needs these.
        let args =
            inputs.iter().map(|&input| Ok(self.beside(call, "Identity", &[input], &[])?.node));
        let mut ids = args.collect::<Result<Vec<_>>>()?;
        // Nodes that read nothing must still be in the call's loop, and on its branch.
        let mut gate = controls.clone();
        gate.extend(
            self.witness(inputs).filter(|_| is_steered && controls.is_empty()).map(|at| ids[at]),
        );
        ids.extend((self.vertices.len()..).take(body.vertices.len() - body.arg_count));
        let moved = |edge: &Edge| match inputs.get(edge.node) {
            Some(&input) => input,
            None => Edge { node: ids[edge.node], ..*edge },
        };
        for vertex in &body.vertices[body.arg_count..] {
            let mut node = Node::clone(&vertex.node);
            node.name = format!("{}/{}", call.name, node.name);
            node.device = inherited(&node.device, &call.device)?;
            let mut sources =
                vertex.inputs.iter().map(|edge| edge.node).chain(vertex.controls.clone());
            let is_first = sources.all(|source| source < body.arg_count);
            let mut controls = Vec::from_iter(vertex.controls.iter().map(|&id| ids[id]));
            controls.extend(gate.iter().filter(|_| is_first));
            self.push(node, vertex.inputs.iter().map(moved).collect(), controls);
        }

        // Old functions list no control results, and rely on every effect taking place.
        let writes =
            |&id: &NodeId| self.registry.effects(&body.vertices[id].node) == Effects::Writes;
        let mut effects = body.control_results.clone();
        if effects.is_empty() && !body.vertices.iter().any(steers) {
            effects.extend((body.arg_count..body.vertices.len()).filter(writes));
        }
        let end = Vec::from_iter(effects.iter().map(|&id| ids[id]).chain(gate));
        if !holds_results || end.is_empty() {
            return Ok((body.results.iter().map(moved).collect(), end));
        }
        let done = self.beside(call, "NoOp", &[], &end)?.node;
        let result = |edge: &Edge| match !effects.is_empty() || edge.node < body.arg_count {
            true => self.beside(call, "Identity", &[moved(edge)], &[done]),
            false => Ok(moved(edge)),
        };
        Ok((body.results.iter().map(result).collect::<Result<_>>()?, vec![done]))
    }

    fn call(
        &mut self,
        owner: &Node,
        function: &FunctionRef,
        inputs: &[Edge],
        after: NodeId,
    ) -> Result<NodeId> {
        let body = body_of(function, self.library)?;
        let results =
            body.results.iter().map(|it| body.vertices[it.node].node.outputs()[it.index].dtype);
        let attrs = [
            ("f", Attr::Function(Arc::new(function.clone()))),
            ("Tin", Attr::List(inputs.iter().map(|&edge| Attr::Type(self.dtype(edge))).collect())),
            ("Tout", Attr::List(results.map(Attr::Type).collect())),
        ];
        Ok(self.beside_with(owner, "StatefulPartitionedCall", inputs, &[after], attrs)?.node)
    }

    fn check_results(&self, call: NodeId, owner: &Node) -> Result<()> {
        let fit = self.node(call).outputs() == owner.outputs();
        ensure!(fit, "a function does not return the types that the node gives");
        Ok(())
    }

    fn merge(&mut self, owner: &Node, inputs: &[Edge]) -> Result<Edge> {
        self.beside_with(owner, "Merge", inputs, &[], [("N", Attr::Int(inputs.len() as i64))])
    }

    fn branch(&mut self, vertex: &Vertex, functions: &[FunctionRef]) -> Result<Opened> {
        let Vertex { node, inputs, controls } = vertex;
        let is_if = Role::of(node) == Some(Role::If);
        let selector =
            self.beside(node, if is_if { "ToBool" } else { "Identity" }, &inputs[..1], controls)?;
        let mut switches = Vec::new();
        for &input in [selector].iter().chain(&inputs[1..]) {
            let count = [("num_outs", Attr::Int(functions.len() as i64))];
            switches.push(match is_if {
                true => self.beside(node, "Switch", &[input, selector], &[])?,
                false => self.beside_with(node, "_SwitchN", &[input, selector], &[], count)?,
            });
        }
        let (mut calls, mut ends) = (Vec::new(), Vec::new());
        for (index, function) in functions.iter().enumerate() {
            let taken = Vec::from_iter(switches.iter().map(|&switch| Edge { index, ..switch }));
            let pivot = self.beside(node, "Identity", &taken[..1], &[])?;
            let call = self.call(node, function, &taken[1..], pivot.node)?;
            self.check_results(call, node)?;
            calls.push(call);
            ends.push(self.beside(node, "Identity", &[pivot], &[call])?);
        }
        let output = |index| {
            self.merge(node, &Vec::from_iter(calls.iter().map(|&node| Edge { node, index })))
        };
        let outputs = (0..node.outputs().len()).map(output).collect::<Result<_>>()?;
        Ok((outputs, vec![self.merge(node, &ends)?.node]))
    }

    fn repeat(
        &mut self,
        vertex: &Vertex,
        test: &FunctionRef,
        body: &FunctionRef,
    ) -> Result<Opened> {
        let Vertex { node, inputs, controls } = vertex;
        let mut current = Vec::new();
        for &input in inputs {
            let frame = [("frame_name", Attr::String(node.name.clone().into()))];
            let enter = self.beside_with(node, "Enter", &[input], controls, frame)?;
            // The second input comes round from the body, once that is there.
            current.push(self.merge(node, &[enter, enter])?);
        }
        let lead = self.witness(inputs).unwrap_or_default();
        let test = self.call(node, test, &current, current[lead].node)?;
        ensure!(self.node(test).outputs().len() == 1, "a loop's condition must give one tensor");
        let goes_on = self.beside(node, "ToBool", &[first(test)], &[])?;
        let goes_on = self.beside(node, "LoopCond", &[goes_on], &[])?;
        let (mut exits, mut args) = (Vec::new(), Vec::new());
        for &variable in &current {
            let switch = self.beside(node, "Switch", &[variable, goes_on], &[])?;
            exits.push(self.beside(node, "Exit", &[switch], &[])?);
            args.push(self.beside(node, "Identity", &[Edge { index: 1, ..switch }], &[])?);
        }
        let body = self.call(node, body, &args, args[lead].node)?;
        self.check_results(body, node)?;
        for (index, variable) in current.into_iter().enumerate() {
            let next = self.beside(node, "NextIteration", &[Edge { node: body, index }], &[])?;
            self.vertices[variable.node].inputs[1] = next;
        }
        let end = vec![exits[lead].node];
        Ok((exits, end))
    }
}

/// The device that a function's node asks for, when its call asks for `outer`.
pub fn inherited(own: &str, outer: &str) -> Result<String> {
    let (own, outer): (DeviceName, DeviceName) = (own.parse()?, outer.parse()?);
    let is_near = own.job.is_none() || own.job == outer.job;
    Ok(if is_near { own.or(&outer) } else { own }.to_string())
}
