//! Builds a TensorFlow 1 loop from a graph for its condition and one for its body.

use weir_core::{DType, Result, ResultExt, ensure};

use crate::infer::TypesOnly;
use crate::{Attr, Edge, Graph, ImportOptions, Infer, Input, NodeBuilder, NodeId, Source};

/// Both graphs come from [`Graph::loop_part`], so their first nodes stand for the loop's variables.
pub struct WhileLoop<'a> {
    pub name: &'a str,
    /// In the enclosing graph, each variable's first value.
    pub inputs: &'a [Edge],
    pub condition: &'a Graph,
    pub keeps_going: Edge,
    pub body: &'a Graph,
    pub next_values: &'a [Edge],
}

impl Graph {
    /// A graph with one placeholder for each of `inputs`, named `prefix` and a number.
    pub fn loop_part(&self, prefix: &str, inputs: &[Edge], shapes: &dyn Infer) -> Result<Self> {
        ensure!(!inputs.is_empty(), "a loop needs at least one input");
        let mut part = Self::default();
        part.library = self.library.clone();
        for (index, &input) in inputs.iter().enumerate() {
            let mut placeholder = NodeBuilder::new("Placeholder", &format!("{prefix}{index}"));
            placeholder.attr("dtype", Attr::Type(self.port(input)?.dtype));
            placeholder.finish(&mut part, shapes)?;
        }
        Ok(part)
    }

    /// Returns each variable's last value. A refused loop changes nothing.
    pub fn add_while(&mut self, parts: &WhileLoop<'_>, shapes: &dyn Infer) -> Result<Vec<Edge>> {
        let numbered = (1..).map(|count| format!("{}_{count}", parts.name));
        let mut scopes = std::iter::once(parts.name.to_owned()).chain(numbered);
        let is_free = |name: &str| self.find(name).is_none();
        let scope = scopes
            .find(|scope| is_free(scope) && is_free(&scoped(scope, "Enter")))
            .unwrap_or_default();
        self.atomically(|graph| Frame { graph, scope: &scope, shapes }.build(parts))
            .within(|| format!("loop '{}'", parts.name))
    }
}

fn scoped(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.into() } else { format!("{scope}/{name}") }
}

struct Frame<'a> {
    graph: &'a mut Graph,
    scope: &'a str,
    shapes: &'a dyn Infer,
}

impl Frame<'_> {
    fn build(&mut self, parts: &WhileLoop<'_>) -> Result<Vec<Edge>> {
        let test = parts.condition.fact(parts.keeps_going)?;
        let is_flag = test.dtype == DType::Bool && test.shape.admits(&[]);
        ensure!(is_flag, "the condition must be a bool scalar, not {} {}", test.dtype, test.shape);

        let frame_name = Attr::String(self.scope.to_owned().into());
        let entered = self.each("Enter", parts.inputs, self.shapes, |enter, value| {
            enter.input(value).attr("frame_name", frame_name.clone());
        })?;
        // The second input becomes the back edge. What comes round it may have any shape.
        let merged = self.each("Merge", &entered, &TypesOnly, |merge, value| {
            merge.input_list(&[value, value]);
        })?;
        let test = self.copy("cond", parts.condition, &merged, &[parts.keeps_going])?;
        let test = self.pass("LoopCond", &test)?[0];
        let finished = self.each("Switch", &merged, self.shapes, |switch, value| {
            switch.input(value).input(test);
        })?;
        let going: Vec<_> = finished.iter().map(|&edge| Edge { index: 1, ..edge }).collect();
        // Unlike the switches, these are dead once the loop ends, and so are the body's constants.
        let going = self.pass("Identity", &going)?;
        let next = self.copy("body", parts.body, &going, parts.next_values)?;
        for (next, merge) in self.pass("NextIteration", &next)?.into_iter().zip(&merged) {
            self.graph.close_loop(next, Input { node: merge.node, index: 1 })?;
        }
        self.pass("Exit", &finished)
    }

    /// One node of `op` for each of `values`. Returns their first outputs.
    fn each(
        &mut self,
        op: &str,
        values: &[Edge],
        shapes: &dyn Infer,
        wire: impl Fn(&mut NodeBuilder, Edge),
    ) -> Result<Vec<Edge>> {
        let add = |(index, &value): (usize, &Edge)| {
            let suffix = if index == 0 { String::new() } else { format!("_{index}") };
            let mut builder = NodeBuilder::new(op, &(scoped(self.scope, op) + &suffix));
            wire(&mut builder, value);
            Ok(Edge { node: builder.finish(self.graph, shapes)?, index: 0 })
        };
        values.iter().enumerate().map(add).collect()
    }

    fn pass(&mut self, op: &str, values: &[Edge]) -> Result<Vec<Edge>> {
        self.each(op, values, self.shapes, |builder, value| {
            builder.input(value);
        })
    }

    /// Copies `part` into the frame, with `values` for its placeholders. Returns its `results`.
    fn copy(
        &mut self,
        name: &str,
        part: &Graph,
        values: &[Edge],
        results: &[Edge],
    ) -> Result<Vec<Edge>> {
        let named = |id: NodeId| part.vertex(id).map(|it| it.node.name.clone());
        let mut options = ImportOptions {
            prefix: scoped(self.scope, name),
            // Nodes without inputs would otherwise run outside the frame.
            controls: vec![values[0].node],
            skips_replaced_nodes: true,
            ..ImportOptions::default()
        };
        for (id, &value) in values.iter().enumerate() {
            options.replacements.insert((named(id)?, Some(0)), Source::Output(value));
            options.replacements.insert((named(id)?, None), Source::Control(value.node));
        }
        for result in results {
            options.wanted_outputs.push((named(result.node)?, Some(result.index)));
        }
        let imported = self.graph.import_with(&part.export().into(), &options, self.shapes)?;
        Ok(imported.outputs.into_iter().filter_map(Source::edge).collect())
    }
}
