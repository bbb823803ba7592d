//! Ops that stand for a formula over others.

use std::sync::Arc;

use weir_core::{Result, ResultExt, ensure};
use weir_graph::{Body, Fact, Library, Node, Sketch};
use weir_op::program::{Action, Program, ValueId};
use weir_op::{Drawing, Effects};

use super::calls::{MAX_EXPANSION, MAX_NESTING};
use super::{Lowering, list, unknown_outputs};
use crate::Shapes;

/// An expansion may call a function with several more, each of which would pay for the next.
const MAX_RAISES: usize = 1 << 10;

/// A body, and the functions that it may call.
type Expansion = (Body, Library);

impl Lowering<'_> {
    /// What `node` stands for, if its op expands and knows enough of `inputs`.
    pub(super) fn expansion(&self, node: &Node, inputs: &[ValueId]) -> Option<Result<Expansion>> {
        // Drawing infers facts in turn, which would never end for a function that it calls.
        let op = self.program.registry.find(node.op()).filter(|_| !self.is_for_facts)?;
        let expand = op.expansion?;
        let facts: Vec<_> = inputs.iter().map(|&input| &self.program[input].fact).collect();
        let shapes = Shapes::new(self.program.registry);
        let draw = || {
            ensure!(self.depth < 2 * MAX_NESTING, "loops and calls nest too deeply");
            let (mut sketch, args) = Sketch::new(&node.name, &facts, &self.library, &shapes)?;
            let Some(results) = expand(node, &mut sketch, &args)? else { return Ok(None) };
            let given = results.iter().map(|&result| Ok(sketch.fact(result)?.dtype));
            let given = given.collect::<Result<Vec<_>>>()?;
            let wanted = Vec::from_iter(node.outputs().iter().map(|port| port.dtype));
            ensure!(given == wanted, "it gives {}, not {}", list(&given), list(&wanted));
            Ok(Some(sketch.finish(results)))
        };
        draw().within(|| node).transpose()
    }

    /// An expansion's error is left for the run that reaches it.
    pub(super) fn expand(
        &mut self,
        node: &Arc<Node>,
        expansion: Result<Expansion>,
        inputs: Vec<ValueId>,
        doubts: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        self.unless_dead(node, doubts, |this| match expansion {
            Ok((body, library)) => this.inline_sketch(&node.name, &body, library, &inputs),
            Err(error) => {
                let facts = unknown_outputs(node);
                Ok(this.step(Action::Fail(error), node, Effects::Writes, vec![], vec![], facts))
            }
        })
    }

    /// A program from arguments like `args` to what `draw` makes of them, with its expansion.
    pub fn sketch(
        mut self,
        name: &str,
        args: &[&Fact],
        draw: Drawing<'_>,
    ) -> Result<(Program, Expansion)> {
        let shapes = Shapes::new(self.program.registry);
        let (mut sketch, edges) = Sketch::new(name, args, &self.library, &shapes)?;
        let results = draw(&mut sketch, &edges)?;
        let (body, library) = sketch.finish(results);
        let args = Vec::from_iter(args.iter().map(|arg| self.declare(arg.without_value(), false)));
        self.program[Program::ROOT].results =
            self.inline_sketch(name, &body, library.clone(), &args)?;
        self.program.inputs = args;
        Ok((self.program, (body, library)))
    }

    fn inline_sketch(
        &mut self,
        name: &str,
        body: &Body,
        library: Library,
        args: &[ValueId],
    ) -> Result<Vec<ValueId>> {
        let added = library.size().saturating_sub(self.library.size());
        self.budget += body.vertices.len();
        if added > 0 && self.raises < MAX_RAISES {
            (self.budget, self.raises) = (self.budget + added * MAX_EXPANSION, self.raises + 1);
        }
        self.inline_with(library, name, body, args)
    }
}
