//! Function calls, and the branches that are made of functions.

use std::borrow::Cow;
use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, ResultExt, ensure, error};
use weir_graph::{
    Attrs, Body, CallAllowance, Edge, Fact, Function, FunctionRef, Library, Node, Port,
};
use weir_op::program::{Action, BlockId, Choice, Route, ValueId};
use weir_op::{Descent, Effects};

use super::versions::cpu_version;
use super::{Lowering, Role, Scope, unknown};
use crate::gradients::expand_symbolic_gradient;

/// Lowering recurses this deep at most, which fits a small stack. Deeper calls are made at run time.
pub const MAX_NESTING: usize = 24;
/// Inlining stops when it has lowered the library this many times over, since a small library can
/// expand exponentially.
pub const MAX_EXPANSION: usize = 64;
/// So many inputs and outputs count as one more node.
pub const TENSORS_PER_NODE: usize = 1 << 10;
/// How many nodes may be lowered for the shapes of each call that is added to a graph.
const MAX_WORK_FOR_FACTS: usize = 1 << 13;

impl Lowering<'_> {
    /// What a call's results are known to be, by following its inputs through the function.
    pub fn call_facts(
        mut self,
        node: &Node,
        inputs: &[&Fact],
        allowance: &mut CallAllowance,
    ) -> Result<Vec<Fact>> {
        self.budget = self.budget.min(MAX_WORK_FOR_FACTS);
        self.is_for_facts = true;
        let args = inputs.iter().map(|&fact| self.declare(fact.clone(), false)).collect();
        let results = self.live_call(&Arc::new(node.clone()), Role::of(node), args);
        allowance.spend(self.spent);
        Ok(results?.into_iter().map(|result| self.program[result].fact.without_value()).collect())
    }

    /// Lowers a node that calls functions. It is skipped if any of `doubts` is dead.
    pub(super) fn call(
        &mut self,
        node: &Arc<Node>,
        role: Option<Role>,
        inputs: Vec<ValueId>,
        doubts: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        self.unless_dead(node, doubts, |this| this.live_call(node, role, inputs))
    }

    /// Lowers `node` with `lower`, and skips it if any of `doubts` is dead.
    pub(super) fn unless_dead(
        &mut self,
        node: &Arc<Node>,
        doubts: &[ValueId],
        lower: impl FnOnce(&mut Self) -> Result<Vec<ValueId>>,
    ) -> Result<Vec<ValueId>> {
        if doubts.is_empty() {
            return lower(self);
        }
        let is_live = self.route(Route::AllLive, node, doubts.to_vec(), vec![]);
        let dead = |this: &mut Self| {
            Ok(node.outputs().iter().map(|port| this.dead(node, port.dtype)).collect())
        };
        let branches = vec![self.block(dead)?, self.block(lower)?];
        Ok(self.choice(node, Choice::Truth, is_live[0], branches))
    }

    fn live_call(
        &mut self,
        node: &Arc<Node>,
        role: Option<Role>,
        inputs: Vec<ValueId>,
    ) -> Result<Vec<ValueId>> {
        let outer = self.device.clone();
        if !node.device.is_empty() {
            self.device.clone_from(&node.device);
        }
        let outputs = match role {
            Some(Role::If) => {
                let functions = [node.attr("else_branch")?, node.attr("then_branch")?];
                self.branches(node, Choice::Truth, &functions, &inputs)
            }
            Some(Role::Case) => {
                self.branches(node, Choice::Index, &node.attr::<Vec<_>>("branches")?, &inputs)
            }
            Some(Role::While) => self.while_loop(node, &inputs),
            Some(Role::For) => self.for_loop(node, &inputs),
            Some(Role::Map | Role::Batch) => self.piecewise(node, &inputs),
            Some(Role::Gradient) => self.symbolic_gradient(node, &inputs),
            Some(_) => self.apply_for_outputs(node, node.attr("f")?, &inputs),
            None => {
                let function = FunctionRef { name: node.op().into(), attrs: node.attrs().clone() };
                self.apply_for_outputs(node, &function, &inputs)
            }
        };
        self.device = outer;
        Ok(if self.is_for_facts { self.as_declared(node, outputs?) } else { outputs? })
    }

    /// Adds the shapes that a branch or a loop declares. A graph reports those, but no run relies
    /// on them.
    fn as_declared(&mut self, node: &Node, mut outputs: Vec<ValueId>) -> Vec<ValueId> {
        let is_declared = matches!(Role::of(node), Some(Role::If | Role::Case | Role::While));
        let shapes = node.attr::<Vec<PartialShape>>("output_shapes").ok().filter(|_| is_declared);
        for (output, declared) in outputs.iter_mut().zip(shapes.unwrap_or_default()) {
            let mut fact = self.program[*output].fact.clone();
            if let Some(shape) = fact.shape.merge(&declared).ok().filter(|new| *new != fact.shape) {
                fact.shape = shape;
                *output = self.declare(fact, self.program[*output].may_be_dead);
            }
        }
        outputs
    }

    fn symbolic_gradient(&mut self, node: &Node, inputs: &[ValueId]) -> Result<Vec<ValueId>> {
        // Expanding it infers facts in turn, which would never end for a function's own gradient.
        if self.is_for_facts {
            let facts = node.outputs().iter().map(|port| unknown(port.dtype));
            return Ok(facts.map(|fact| self.declare(fact, false)).collect());
        }
        ensure!(self.depth < MAX_NESTING, "gradients nest more than {MAX_NESTING} deep");
        let _descent = Descent::begin()?;
        let facts: Vec<_> = inputs.iter().map(|&input| self.program[input].fact.clone()).collect();
        let (body, library) =
            expand_symbolic_gradient(node, &facts, &self.library, self.program.registry)?;
        self.inline_with(library, &node.name, &body, inputs)
    }

    /// Inlines a body that was made for one node, and calls the functions of `library`.
    pub(super) fn inline_with(
        &mut self,
        library: Library,
        name: &str,
        body: &Body,
        args: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let outer = std::mem::replace(&mut self.library, Cow::Owned(library));
        let results = self.inline(name, body, args);
        self.library = outer;
        results
    }

    fn branches(
        &mut self,
        node: &Arc<Node>,
        by: Choice,
        functions: &[&FunctionRef],
        inputs: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let (selector, args) = (inputs[0], &inputs[1..]);
        let known = self.program[selector].fact.value();
        if let Some(Ok(taken)) = known.map(|selector| by.pick(selector, functions.len())) {
            return self.apply_for_outputs(node, functions[taken], args);
        }
        let branch = |function: &&FunctionRef| {
            self.block(|this| this.apply_for_outputs(node, function, args))
        };
        let branches = functions.iter().map(branch).collect::<Result<_>>()?;
        Ok(self.choice(node, by, selector, branches))
    }

    fn choice(
        &mut self,
        node: &Arc<Node>,
        by: Choice,
        selector: ValueId,
        branches: Vec<BlockId>,
    ) -> Vec<ValueId> {
        let mut outputs = Vec::new();
        for index in 0..node.outputs().len() {
            let results =
                branches.iter().map(|&branch| &self.program[self.program[branch].results[index]]);
            let may_be_dead = results.clone().any(|result| result.may_be_dead);
            let fact = results.map(|result| result.fact.without_value()).reduce(|a, b| a.relax(&b));
            outputs.push(self.declare(fact.unwrap_or_default(), may_be_dead));
        }
        let action = Action::Choose { by, branches };
        self.program.push(action, node.clone(), Effects::None, vec![selector], outputs.clone());
        outputs
    }

    /// Applies a function whose results must be those of `node`.
    pub(super) fn apply_for_outputs(
        &mut self,
        node: &Arc<Node>,
        function: &FunctionRef,
        args: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let results = self.apply(node, function, args)?;
        let wanted: Vec<_> = node.outputs().iter().map(|port| port.dtype).collect();
        let (name, given) = (&function.name, self.dtypes(&results));
        ensure!(
            given == wanted,
            "function '{name}' returns {}, not {}",
            list(&given),
            list(&wanted)
        );
        Ok(results)
    }

    pub(super) fn apply(
        &mut self,
        node: &Arc<Node>,
        function: &FunctionRef,
        args: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let substitute = cpu_version(function, &self.library);
        let function = substitute.as_ref().unwrap_or(function);
        let name = &function.name;
        let definition = self.library.get(name)?.clone();
        let result_types = self.result_types(&definition, &function.attrs, args)?;
        if self.depth < MAX_NESTING
            && self.budget > 0
            && !self.inlining.contains(name)
            && let Ok(_descent) = Descent::begin()
        {
            self.spend(1);
            let body = definition.instantiate(&function.attrs, &self.library);
            let body = body.inspect_err(|_| self.spend(definition.size()))?;
            let wishes = self.wishes.as_ref().map(|wishes| wishes.within(&definition));
            let outer = std::mem::replace(&mut self.wishes, wishes);
            let results = self.inline(name, &body, args);
            self.wishes = outer;
            return results;
        }
        let facts = result_types.into_iter().map(unknown).collect();
        let action = match self.callable.find(name) {
            Some(_) => Action::Call(function.clone()),
            None => Action::Fail(error!(
                ResourceExhausted,
                "calls nest too deeply or too widely around a gradient or a JAX export (in {node})"
            )),
        };
        Ok(self.step(action, &self.placed(node), Effects::Writes, args.to_vec(), vec![], facts))
    }

    /// Checks that `function` takes `args`.
    fn result_types(
        &self,
        function: &Function,
        attrs: &Attrs,
        args: &[ValueId],
    ) -> Result<Vec<DType>> {
        let (name, call) = (function.name(), function.call(attrs)?);
        let dtypes = |ports: &[Port]| Vec::from_iter(ports.iter().map(|port| port.dtype));
        let (wanted, given) = (dtypes(call.inputs()), self.dtypes(args));
        ensure!(given == wanted, "function '{name}' takes {}, not {}", list(&wanted), list(&given));
        Ok(dtypes(call.outputs()))
    }

    pub(super) fn inline(
        &mut self,
        name: &str,
        body: &Body,
        args: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let fed = args.iter().enumerate().map(|(node, &arg)| (Edge { node, index: 0 }, arg));
        let mut scope = Scope { is_function: true, ..Scope::new(&body.vertices, fed.collect()) };
        // Old functions list no control results, and rely on every effect taking place.
        let writes =
            |&id: &usize| self.program.registry.effects(&body.vertices[id].node) == Effects::Writes;
        let mut targets: Vec<_> = (body.arg_count..body.vertices.len()).filter(writes).collect();
        targets.extend(&body.control_results);
        self.inlining.push(name.into());
        self.depth += 1;
        let outer = self.iteration.take();
        let results = self.scope(&mut scope, &body.results, &targets);
        self.iteration = outer;
        self.depth -= 1;
        self.inlining.pop();
        self.spend(body.vertices.len().saturating_sub(body.arg_count + scope.lowered.len()));
        results.within(|| format!("function '{name}'"))
    }

    fn dtypes(&self, values: &[ValueId]) -> Vec<DType> {
        values.iter().map(|&value| self.program[value].fact.dtype).collect()
    }
}

pub fn list(dtypes: &[DType]) -> String {
    format!("({})", dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(", "))
}
