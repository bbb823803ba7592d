//! Functions outside a graph: their plans, and kernels that run them.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Bytes, DeviceName, Result, ensure};
use weir_graph::{Fact, FunctionRef, Graph, Library, Node};
use weir_op::compiler::{Compiler, Planner};
use weir_op::program::Program;
use weir_op::{Drawing, Functions, Kernel, Op, Registry, Value};

use crate::executor::{Executor, collected, fetched};
use crate::lower::{Lowering, list};
use crate::optimize::optimize;
use crate::plan::Plan;
use crate::{Request, Shapes};

/// The kernel of any node. That of a call, a branch or a loop runs a plan for inputs of any shape, and
/// so does that of a node on one of the compiler's devices.
pub fn kernel_for(
    node: &Arc<Node>,
    registry: &'static Registry,
    library: &Library,
    optimizes: bool,
    compiler: Option<&Arc<dyn Compiler>>,
) -> Result<Kernel> {
    let callees = Callees::new(registry, library.clone(), optimizes).for_compiler(compiler);
    let is_compiled =
        compiler.zip(node.device.parse::<DeviceName>().ok()).is_some_and(|(compiler, device)| {
            compiler.devices().iter().any(|own| own.matches(&device))
        });
    if let Some(op) = registry.find(node.op()).filter(|op| op.expansion.is_none() && !is_compiled) {
        return callees.op_kernel(op, node);
    }
    let program = callees.lowering().node(node)?;
    callees.into_kernel(program, vec![node.clone(); node.outputs().len()])
}

/// The functions that a plan may call. Those that were not inlined are planned on first use.
pub struct Callees {
    registry: &'static Registry,
    library: Library,
    optimizes: bool,
    compiler: Option<Arc<dyn Compiler>>,
    /// By the function and the device that its call asks for.
    plans: Mutex<Vec<(FunctionRef, String, Arc<Plan>)>>,
}

impl Callees {
    pub fn new(registry: &'static Registry, library: Library, optimizes: bool) -> Self {
        Self { registry, library, optimizes, compiler: None, plans: Mutex::default() }
    }

    pub fn for_compiler(self, compiler: Option<&Arc<dyn Compiler>>) -> Self {
        Self { compiler: compiler.cloned(), ..self }
    }

    pub fn lowering(&self) -> Lowering<'_> {
        Lowering::new(self.registry, &self.library, self.optimizes)
            .for_compiler(self.compiler.as_ref())
    }

    pub fn finish(&self, mut program: Program) -> Result<Plan> {
        if let Some(compiler) = &self.compiler {
            compiler.cluster(&mut program, &self.planner())?;
        }
        if self.optimizes {
            optimize(&mut program);
        }
        Plan::new(&program, self)
    }

    pub fn op_kernel(&self, op: &Op, node: &Node) -> Result<Kernel> {
        match op.functional_kernel {
            Some(kernel) => kernel(node, &(Arc::new(self.without_plans()) as _)),
            None => (op.kernel)(node),
        }
    }

    /// What the compiler hands back has no calls, and no dead results.
    fn planner(&self) -> Planner {
        let (registry, optimizes) = (self.registry, self.optimizes);
        Arc::new(move |program| {
            let results = program[Program::ROOT].results.iter();
            let producers = results.map(|&result| program.producer(result).node.clone()).collect();
            Self::new(registry, Library::default(), optimizes).into_kernel(program, producers)
        })
    }

    /// It has no compiler: a kernel's functions, such as a dataset's, run on the host.
    fn without_plans(&self) -> Self {
        Self::new(self.registry, self.library.clone(), self.optimizes)
    }

    /// A kernel that runs `program`, whose first results come from `producers`.
    fn into_kernel(self, program: Program, producers: Vec<Arc<Node>>) -> Result<Kernel> {
        let plan = self.finish(program)?;
        Ok(Kernel::multiple(move |context, inputs| {
            let mut slots = Vec::with_capacity(plan.slot_count);
            slots.extend((0..inputs.len()).map(|index| Value::Host(inputs.take(index))));
            Executor { context, callees: &self, trace: None }.run(&plan, &mut slots, |results| {
                collected(|receive| fetched(results, &producers, receive))
            })
        }))
    }

    pub fn plan(&self, function: &FunctionRef, device: &str) -> Result<Arc<Plan>> {
        let mut plans = self.plans.lock();
        if let Some((.., plan)) =
            plans.iter().find(|(known, on, _)| known == function && on == device)
        {
            return Ok(plan.clone());
        }
        let plan = Arc::new(self.finish(self.lowering().function(function, device)?)?);
        plans.push((function.clone(), device.into(), plan.clone()));
        Ok(plan)
    }
}

impl Functions for Callees {
    fn kernel(&self, function: &FunctionRef) -> Result<Kernel> {
        let (name, callees) = (function.name.clone(), self.without_plans());
        let body = self.library.get(&name)?.instantiate(&function.attrs, &self.library)?;
        let producers = body.results.iter().map(|edge| body.vertices[edge.node].node.clone());
        let program = callees.lowering().function(function, "")?;
        let wanted = Vec::from_iter(program.inputs.iter().map(|&arg| program[arg].fact.dtype));
        Ok(callees.into_kernel(program, producers.collect())?.checking(move |inputs| {
            let given = || inputs.iter().map(|input| input.dtype());
            let fits = given().eq(wanted.iter().copied());
            ensure!(
                fits,
                "function '{name}' takes {}, not {}",
                list(&wanted),
                list(&Vec::from_iter(given()))
            );
            Ok(())
        }))
    }

    fn graph_kernel(&self, graph_def: &Bytes, fetch: &str) -> Result<Kernel> {
        let mut graph = Graph::default();
        graph.import(graph_def, &Shapes::new(self.registry))?;
        let (edge, library) = (graph.find_output(fetch)?, graph.library().clone());
        let callees = Self::new(self.registry, library, false);
        let request = Request { fetches: &[edge], ..Request::default() };
        let program = callees.lowering().request(graph.vertices(), &request, Vec::new())?;
        let producer = graph.vertex(edge.node)?.node.clone();
        Self { optimizes: self.optimizes, ..callees }.into_kernel(program, vec![producer])
    }

    fn sketch_kernel(&self, name: &str, args: &[&Fact], draw: Drawing<'_>) -> Result<Kernel> {
        let (program, (body, library)) = self.lowering().sketch(name, args, draw)?;
        let producers = body.results.iter().map(|edge| body.vertices[edge.node].node.clone());
        Self::new(self.registry, library, self.optimizes).into_kernel(program, producers.collect())
    }

    fn library(&self) -> &Library {
        &self.library
    }

    fn registry(&self) -> &'static Registry {
        self.registry
    }
}
