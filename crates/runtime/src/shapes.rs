//! The static shapes that a graph reports.

use weir_core::{DType, PartialShape, Result};
use weir_graph::{CallAllowance, Fact, Infer, Library, Node};
use weir_op::Registry;

use crate::lower::{Lowering, Role, mapped_facts};

/// Infers shapes from a registry's ops and from those that the runtime carries out itself.
pub struct Shapes(&'static Registry);

impl Shapes {
    pub fn new(registry: &'static Registry) -> Self {
        Self(registry)
    }
}

impl Infer for Shapes {
    fn infer(&self, node: &Node, inputs: &[&Fact], library: &Library) -> Result<Vec<Fact>> {
        self.infer_within(node, inputs, library, &mut CallAllowance::default())
    }

    fn infer_within(
        &self,
        node: &Node,
        inputs: &[&Fact],
        library: &Library,
        allowance: &mut CallAllowance,
    ) -> Result<Vec<Fact>> {
        let passed = |index: usize| inputs[index].without_value();
        let declared = || node.attr::<Vec<PartialShape>>("output_shapes").unwrap_or_default();
        // The importer applies recorded shapes, which spares a walk through the whole model.
        let mut called = || {
            if node.attrs().find("_output_shapes").is_some() || allowance.is_spent() {
                return Vec::new();
            }
            let lowering = Lowering::new(self.0, library, true);
            lowering.call_facts(node, inputs, allowance).unwrap_or_default()
        };
        let mut facts = match Role::of(node) {
            // A feed may replace the default, so its value is no fact.
            None if node.op() == "PlaceholderWithDefault" => {
                return Ok(self.0.infer(node, inputs)?.iter().map(Fact::without_value).collect());
            }
            None if library.find(node.op()).is_some() => called(),
            None => return self.0.infer(node, inputs),
            Some(Role::Placeholder) => {
                vec![node.attr::<PartialShape>("shape").unwrap_or_default().into()]
            }
            Some(Role::Call) => called(),
            Some(Role::Gradient) => {
                let shape = |x: &Fact| match x.dtype {
                    DType::Resource => x.handle.as_ref().map(|held| held.shape.clone()),
                    _ => Some(x.shape.clone()),
                };
                inputs.iter().map(|x| shape(x).unwrap_or_default().into()).collect()
            }
            Some(Role::Trigger | Role::For | Role::Batch | Role::Send | Role::Receive) => {
                Vec::new()
            }
            Some(Role::Map) => mapped_facts(node, inputs)?,
            Some(Role::While) if declared().is_empty() => (0..inputs.len()).map(passed).collect(),
            Some(Role::If | Role::Case | Role::While) => {
                declared().into_iter().map(Fact::from).collect()
            }
            Some(Role::Switch) => {
                inputs[1].shape.with_rank::<0>()?;
                vec![passed(0); 2]
            }
            Some(Role::Merge) => {
                let merged = (0..inputs.len()).map(passed).reduce(|all, next| all.relax(&next));
                vec![merged.unwrap_or_default(), Fact::scalar()]
            }
            // A loop variable may change its shape from one iteration to the next.
            Some(Role::Enter) if !node.attr::<bool>("is_constant")? => {
                let mut fact = Fact::default();
                fact.handle.clone_from(&inputs[0].handle);
                vec![fact]
            }
            Some(
                Role::Enter | Role::Exit | Role::NextIteration | Role::LoopCond | Role::RefIdentity,
            ) => {
                vec![passed(0)]
            }
        };
        facts.resize(node.outputs().len(), Fact::default());
        facts.iter_mut().zip(node.outputs()).for_each(|(fact, port)| fact.dtype = port.dtype);
        Ok(facts)
    }
}
