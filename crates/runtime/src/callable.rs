//! Functions outside a graph: their plans, and kernels that run them.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::Result;
use weir_graph::{FunctionRef, Library, Node};
use weir_op::program::Program;
use weir_op::{Kernel, Registry, Value};

use crate::executor::{Executor, collected, fetched};
use crate::lower::Lowering;
use crate::optimize::optimize;
use crate::plan::Plan;

/// The kernel of any node. That of a call, a branch or a loop runs a plan for inputs of any shape.
pub fn kernel_for(
    node: &Arc<Node>,
    registry: &'static Registry,
    library: &Library,
    optimizes: bool,
) -> Result<Kernel> {
    if let Some(op) = registry.find(node.op()) {
        return (op.kernel)(node);
    }
    let callees = Callees::new(registry, library.clone(), optimizes);
    let plan = callees.finish(callees.lowering().node(node)?)?;
    let producers = vec![node.clone(); node.outputs().len()];
    Ok(Kernel::multiple(move |context, inputs| {
        let mut slots = Vec::with_capacity(plan.slot_count);
        slots.extend((0..inputs.len()).map(|index| Value::Host(inputs.take(index))));
        Executor { context, callees: &callees, trace: None }.run(&plan, &mut slots, |results| {
            collected(|receive| fetched(results, &producers, receive))
        })
    }))
}

/// The functions that a plan may call. Those that were not inlined are planned on first use.
pub struct Callees {
    registry: &'static Registry,
    library: Library,
    optimizes: bool,
    /// By the function and the device that its call asks for.
    plans: Mutex<Vec<(FunctionRef, String, Arc<Plan>)>>,
}

impl Callees {
    pub fn new(registry: &'static Registry, library: Library, optimizes: bool) -> Self {
        Self { registry, library, optimizes, plans: Mutex::default() }
    }

    pub fn lowering(&self) -> Lowering<'_> {
        Lowering::new(self.registry, &self.library, self.optimizes)
    }

    pub fn finish(&self, mut program: Program) -> Result<Plan> {
        if self.optimizes {
            optimize(&mut program);
        }
        Plan::new(&program)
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
