//! Turns the part of a graph that a request needs into a program.

mod calls;
mod expansions;
mod frames;
mod loops;
mod partial;
mod pieces;
mod role;
mod schedule;
mod strands;
mod transfers;
mod versions;
mod wishes;

use std::borrow::Cow;
use std::sync::Arc;

pub use calls::{MAX_EXPANSION, list};
pub use partial::Progress;
pub use pieces::mapped_facts;
pub use role::{BUILT_IN, Role};
use rustc_hash::FxHashMap;
pub use schedule::{Item, Schedule, needed_nodes};
pub use transfers::ALWAYS_LIVE;
pub use versions::cpu_version;
use weir_core::{DType, PartialShape, Result, ResultExt, ensure, error};
use weir_graph::{Attr, Attrs, Edge, Fact, FunctionRef, Library, Node, NodeId, Port, Vertex};
use weir_op::program::{Action, BlockId, Program, Route, ValueId};
use weir_op::{Effects, Op, Registry};

use crate::Request;

/// Ops whose outputs are their inputs.
const PASS_THROUGH: &[&str] = &[
    "Identity",
    "IdentityN",
    "NoOp",
    "PlaceholderWithDefault",
    "PreventGradient",
    "Snapshot",
    "StopGradient",
];

pub struct Lowering<'a> {
    program: Program,
    library: Cow<'a, Library>,
    /// The part of that which a run can call: not the functions that expansions have brought.
    callable: &'a Library,
    /// Whether to infer facts and act on them. Without, every node becomes a step.
    optimize: bool,
    /// The functions being inlined, outermost first.
    inlining: Vec<String>,
    /// How many blocks and functions enclose the node being lowered.
    depth: usize,
    /// How many more nodes may be lowered before inlining stops.
    budget: usize,
    /// How many nodes have been lowered, or passed over in an inlined function.
    spent: usize,
    /// How many expansions have raised the budget, for the functions that they brought.
    raises: usize,
    /// That of the innermost enclosing call that asks for one. Its nodes run there by default.
    device: String,
    /// Whether a function may reach a blocking op, as far as that has been asked.
    is_blocking: FxHashMap<String, bool>,
    /// Whether the program is only asked for its facts, and will not run.
    is_for_facts: bool,
    /// The frame and the iteration of the enclosing TensorFlow 1 loop, if that sends or receives.
    iteration: Option<ValueId>,
    /// Present if a compiler will see the program.
    wishes: Option<wishes::Wishes>,
    /// Whether a small result of known inputs becomes a constant.
    folds_constants: bool,
}

/// One graph or function body on its way into the program.
struct Scope<'a> {
    vertices: &'a [Vertex],
    /// Outputs that are supplied, not computed.
    fed: FxHashMap<Edge, ValueId>,
    lowered: FxHashMap<NodeId, Lowered>,
    is_function: bool,
}

#[derive(Default)]
struct Lowered {
    outputs: Vec<ValueId>,
    /// The node did not run if any of these is dead.
    guards: Vec<ValueId>,
}

impl<'a> Lowering<'a> {
    pub fn new(registry: &'static Registry, library: &'a Library, optimize: bool) -> Self {
        Self {
            program: Program::new(registry),
            library: Cow::Borrowed(library),
            callable: library,
            optimize,
            inlining: Vec::new(),
            depth: 0,
            budget: library.size() * MAX_EXPANSION,
            spent: 0,
            raises: 0,
            device: String::new(),
            is_blocking: FxHashMap::default(),
            is_for_facts: false,
            iteration: None,
            wishes: None,
            folds_constants: true,
        }
    }

    /// A program from the feeds to the fetches. The outputs of the targets follow as further
    /// results, which keeps them from being pruned.
    pub fn request(
        mut self,
        vertices: &[Vertex],
        request: &Request<'_>,
        feeds: Vec<Fact>,
    ) -> Result<Program> {
        self.budget += vertices.len() * MAX_EXPANSION;
        self.program.inputs = feeds.into_iter().map(|fact| self.program.declare(fact)).collect();
        let fed = request.feeds.iter().copied().zip(self.program.inputs.iter().copied());
        let mut scope = Scope::new(vertices, fed.collect());
        let mut results = self.scope(&mut scope, request.fetches, request.targets)?;
        let targets = request.targets.iter().filter_map(|target| scope.lowered.get(target));
        results.extend(targets.flat_map(|target| &target.outputs));
        self.program[Program::ROOT].results = results;
        Ok(self.program)
    }

    /// A program from the inputs of one node, of any shapes, to its outputs.
    pub fn node(self, node: &Arc<Node>) -> Result<Program> {
        let mut vertices = Vec::new();
        for (index, port) in node.inputs().iter().enumerate() {
            let attrs = [("T", Attr::Type(port.dtype)), ("index", Attr::Int(index as i64))];
            let arg = Node::new(
                String::new(),
                self.library.signature("_Arg")?,
                attrs.into_iter().collect(),
            )?;
            vertices.push(Vertex { node: Arc::new(arg), inputs: Vec::new(), controls: Vec::new() });
        }
        let id = vertices.len();
        let feeds: Vec<_> = (0..id).map(|node| Edge { node, index: 0 }).collect();
        let fetches: Vec<_> =
            (0..node.outputs().len()).map(|index| Edge { node: id, index }).collect();
        vertices.push(Vertex { node: node.clone(), inputs: feeds.clone(), controls: Vec::new() });
        let facts = node.inputs().iter().map(|port| unknown(port.dtype)).collect();
        self.request(
            &vertices,
            &Request { feeds: &feeds, fetches: &fetches, targets: &[id] },
            facts,
        )
    }

    /// A program from a function's arguments to its results.
    pub fn function(mut self, function: &FunctionRef, device: &str) -> Result<Program> {
        self.device = device.into();
        let body = self.library.get(&function.name)?.instantiate(&function.attrs, &self.library)?;
        let dtypes = body.vertices[..body.arg_count].iter().map(|arg| arg.node.outputs()[0].dtype);
        let args: Vec<_> = dtypes.map(|dtype| self.program.declare(unknown(dtype))).collect();
        self.program[Program::ROOT].results = self.inline(&function.name, &body, &args)?;
        self.program.inputs = args;
        Ok(self.program)
    }

    /// Lowers what `fetches` and `targets` need, and gives the values of `fetches`.
    fn scope(
        &mut self,
        scope: &mut Scope<'_>,
        fetches: &[Edge],
        targets: &[NodeId],
    ) -> Result<Vec<ValueId>> {
        let schedule = Schedule::new(scope, fetches, targets)?;
        self.items(scope, &schedule, schedule.items(Schedule::OUTERMOST))?;
        fetches.iter().map(|&edge| self.read(scope, edge)).collect()
    }

    /// Lowers `items` so that they run one after another.
    fn sequence(
        &mut self,
        scope: &mut Scope<'_>,
        schedule: &Schedule,
        items: &[Item],
    ) -> Result<()> {
        items.iter().try_for_each(|&item| match item {
            Item::Node(id) => self.vertex(scope, id),
            Item::Frame(frame) => self.frame(scope, schedule, frame),
        })
    }

    fn vertex(&mut self, scope: &mut Scope<'_>, id: NodeId) -> Result<()> {
        weir_core::check_budget()?;
        let Vertex { node, inputs, controls } = &scope.vertices[id];
        self.spend(1 + (inputs.len() + node.outputs().len()) / calls::TENSORS_PER_NODE);
        let inputs = inputs.iter().zip(node.inputs());
        let inputs = inputs.map(|(&edge, &port)| self.input(scope, edge, port));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let controls = controls.iter().filter_map(|control| scope.lowered.get(control));
        let mut guards: Vec<_> = controls.flat_map(|control| control.guards.clone()).collect();
        let role = Role::of(node);
        if matches!(role, Some(Role::Merge | Role::Trigger)) {
            guards.clear();
        }
        guards.sort_unstable();
        guards.dedup();

        let mut doubts = guards.clone();
        doubts.extend(inputs.iter().filter(|&&input| self.program[input].may_be_dead));
        let outer = self.wishes.clone();
        let node = &self.wishing(node)?;
        let outputs = match role {
            Some(Role::Placeholder) => self.unfed(node),
            Some(known) if known.calls_functions() => {
                self.call(node, role, inputs, &doubts).within(|| node)?
            }
            Some(Role::Switch) => self.route(Route::Switch, node, inputs, guards),
            Some(Role::Merge) => self.route(Route::Merge, node, inputs, guards),
            Some(Role::Send) => self.send(node, inputs, guards)?,
            Some(Role::Receive) => self.receive(node)?,
            Some(_) => self.forward(node, inputs, guards),
            None if self.library.find(node.op()).is_some() => {
                self.call(node, role, inputs, &doubts).within(|| node)?
            }
            None if self.optimize && PASS_THROUGH.contains(&node.op()) => {
                self.forward(node, inputs, guards)
            }
            None => match self.expansion(node, &inputs) {
                Some(expansion) => self.expand(node, expansion, inputs, &doubts)?,
                None => self.op(&self.naming_inputs(node, scope.vertices, id)?, inputs, guards),
            },
        };
        self.wishes = outer;
        // An output tells whether its node ran, except that a `Switch` runs with one dead.
        let guards = match outputs.first().filter(|_| role != Some(Role::Switch)) {
            Some(&first) => Vec::from_iter(self.program[first].may_be_dead.then_some(first)),
            None => doubts,
        };
        scope.lowered.insert(id, Lowered { outputs, guards });
        Ok(())
    }

    fn spend(&mut self, nodes: usize) {
        self.budget = self.budget.saturating_sub(nodes);
        self.spent += nodes;
    }

    /// See [`Op::reads_input_names`].
    fn naming_inputs(
        &self,
        node: &Arc<Node>,
        vertices: &[Vertex],
        id: NodeId,
    ) -> Result<Arc<Node>> {
        if !self.program.registry.find(node.op()).is_some_and(|op| op.reads_input_names) {
            return Ok(node.clone());
        }
        let name = |edge: &Edge| match (&vertices[edge.node].node.name, edge.index) {
            (name, 0) => Attr::String(name.clone().into()),
            (name, index) => Attr::String(format!("{name}:{index}").into()),
        };
        let mut attrs = node.attrs().clone();
        attrs.set(Op::INPUT_NAMES, Attr::List(vertices[id].inputs.iter().map(name).collect()));
        node.with_attrs(attrs).map(Arc::new)
    }

    /// What `edge` brings to an input of type `port`.
    fn input(&mut self, scope: &Scope<'_>, edge: Edge, port: Port) -> Result<ValueId> {
        if !port.is_ref {
            return self.read(scope, edge);
        }
        let source = &scope.vertices[edge.node].node;
        ensure!(!scope.fed.contains_key(&edge), "{source} is fed, but is needed as a variable");
        scope.value(edge)
    }

    /// The value of `edge`. A reference variable is read now, as late as possible.
    fn read(&mut self, scope: &Scope<'_>, edge: Edge) -> Result<ValueId> {
        let (value, source) = (scope.value(edge)?, &scope.vertices[edge.node].node);
        let port = source.outputs()[edge.index];
        if !port.is_ref || scope.fed.contains_key(&edge) {
            return Ok(value);
        }
        let signature = self.library.signature("ReadVariableOp")?;
        let attrs = Attrs::from_iter([("dtype", Attr::Type(port.dtype))]);
        let mut node = Node::new(source.name.clone(), signature, attrs)?;
        if self.wishes.is_some() {
            node.device.clone_from(&source.device);
        }
        let node = Arc::new(node);
        let facts = vec![self.program[value].fact.without_value()];
        Ok(self.step(Action::Op, &node, Effects::ReadsVariables, vec![value], vec![], facts)[0])
    }

    fn op(&mut self, node: &Arc<Node>, inputs: Vec<ValueId>, guards: Vec<ValueId>) -> Vec<ValueId> {
        let node = self.inlining.last().map_or_else(|| node.clone(), |it| signed(node, it));
        let node = &if minds_device(&node) { self.placed(&node) } else { node };
        let effects = self.program.registry.effects(node);
        let known: Vec<_> = inputs.iter().map(|&input| &self.program[input].fact).collect();
        // Inputs that inference refuses are left for the kernel, should the run reach it.
        let inferred = self.optimize.then(|| self.program.registry.infer(node, &known).ok());
        let facts = inferred.flatten().unwrap_or_else(|| unknown_outputs(node));
        let folds = effects == Effects::None
            && (self.folds_constants || inputs.is_empty())
            && !facts.is_empty()
            && facts.iter().all(|fact| fact.value().is_some())
            && !self.any_may_be_dead(&inputs, &guards);
        if folds {
            let values = facts.iter().filter_map(Fact::value);
            return values.map(|value| self.program.constant(node, value.clone())).collect();
        }
        self.step(Action::Op, node, effects, inputs, guards, facts)
    }

    /// `node`, on the device of its call unless it asks for its own.
    fn placed(&self, node: &Arc<Node>) -> Arc<Node> {
        let mut node = node.clone();
        if node.device.is_empty() && !self.device.is_empty() {
            Arc::make_mut(&mut node).device.clone_from(&self.device);
        }
        node
    }

    fn forward(
        &mut self,
        node: &Arc<Node>,
        inputs: Vec<ValueId>,
        guards: Vec<ValueId>,
    ) -> Vec<ValueId> {
        let needs_step =
            !guards.is_empty() || inputs.len() > 1 && self.any_may_be_dead(&inputs, &[]);
        if needs_step { self.route(Route::Forward, node, inputs, guards) } else { inputs }
    }

    fn unfed(&mut self, node: &Arc<Node>) -> Vec<ValueId> {
        let (name, dtype) = (&node.name, node.outputs()[0].dtype);
        let shape = node.attr::<PartialShape>("shape").unwrap_or_default();
        let error = error!(
            InvalidArgument,
            "You must feed a value for placeholder tensor '{name}' with dtype {dtype} and shape {shape}"
        );
        self.step(Action::Fail(error), node, Effects::Writes, vec![], vec![], unknown_outputs(node))
    }

    /// A new block, with the steps that `fill` adds and the results that it gives.
    fn block(&mut self, fill: impl FnOnce(&mut Self) -> Result<Vec<ValueId>>) -> Result<BlockId> {
        let block = self.program.add_block();
        let outer = std::mem::replace(&mut self.program.cursor, block);
        self.depth += 1;
        self.program[block].results = fill(self)?;
        self.depth -= 1;
        self.program.cursor = outer;
        Ok(block)
    }

    /// Adds a step, and gives its outputs.
    fn step(
        &mut self,
        action: Action,
        node: &Arc<Node>,
        effects: Effects,
        inputs: Vec<ValueId>,
        guards: Vec<ValueId>,
        facts: Vec<Fact>,
    ) -> Vec<ValueId> {
        let may_be_dead = match action {
            Action::Route(Route::Switch) => true,
            Action::Receive(_) => node.attr(transfers::ALWAYS_LIVE) != Ok(true),
            Action::Route(Route::AnyLive | Route::AllLive) => false,
            _ => self.any_may_be_dead(&inputs, &guards),
        };
        let outputs: Vec<_> =
            facts.into_iter().map(|fact| self.declare(fact, may_be_dead)).collect();
        let id = self.program.push(action, node.clone(), effects, inputs, outputs.clone());
        self.program[id].guards = guards;
        outputs
    }

    fn declare(&mut self, fact: Fact, may_be_dead: bool) -> ValueId {
        let value = self.program.declare(fact);
        self.program[value].may_be_dead = may_be_dead;
        value
    }

    fn any_may_be_dead(&self, inputs: &[ValueId], guards: &[ValueId]) -> bool {
        !guards.is_empty() || inputs.iter().any(|&input| self.program[input].may_be_dead)
    }
}

impl<'a> Scope<'a> {
    fn new(vertices: &'a [Vertex], fed: FxHashMap<Edge, ValueId>) -> Self {
        Self { vertices, fed, lowered: FxHashMap::default(), is_function: false }
    }

    /// A scope that knows what is fed but has no values, which is enough for scheduling.
    fn outline(vertices: &'a [Vertex], request: &Request<'_>) -> Self {
        Self::new(vertices, request.feeds.iter().map(|&edge| (edge, ValueId(0))).collect())
    }

    fn value(&self, edge: Edge) -> Result<ValueId> {
        let computed = || self.lowered.get(&edge.node)?.outputs.get(edge.index);
        self.fed.get(&edge).or_else(computed).copied().ok_or_else(|| {
            error!(InvalidArgument, "{} is used before it runs", self.vertices[edge.node].node)
        })
    }
}

/// Whether it matters which CPU runs `node`: each has its own state, and its own place in a group.
pub fn minds_device(node: &Node) -> bool {
    let takes_state = node.inputs().first().is_some_and(|port| port.dtype == DType::Resource);
    node.signature().is_stateful && !takes_state
}

/// `node`, with [`Op::FULL_NAME`] if it may keep a state under its name and has none yet.
pub fn signed(node: &Arc<Node>, function: &str) -> Arc<Node> {
    if !minds_device(node) || node.attrs().find(Op::FULL_NAME).is_some() {
        return node.clone();
    }
    let mut attrs = node.attrs().clone();
    attrs.set(Op::FULL_NAME, Attr::String(format!("{function}:{}", node.name).into()));
    node.with_attrs(attrs).map_or_else(|_| node.clone(), Arc::new)
}

fn unknown(dtype: DType) -> Fact {
    Fact::new(dtype, PartialShape::UNKNOWN)
}

fn unknown_outputs(node: &Node) -> Vec<Fact> {
    node.outputs().iter().map(|port| unknown(port.dtype)).collect()
}
