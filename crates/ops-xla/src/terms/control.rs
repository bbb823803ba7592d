//! Loops, branches and effects, and the functions that the needed terms end up in.
//!
//! A term's level is the innermost scope that it depends on. So what a loop does not change is
//! computed ahead of it. Nothing leaves a branch, which might not be taken.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{DType, PartialShape, Result, ensure, error};
use weir_graph::{Attr, Attrs, Edge, Extraction, FunctionRef, NodeId, Sketch};

use super::Terms;

/// The runtime inlines no deeper, counting the calls around the module.
const MAX_NESTING: usize = 8;

#[derive(Default)]
pub struct Scope {
    /// The least level of a new term.
    floor: usize,
    /// The terms that must run even if no result needs them.
    effects: Vec<NodeId>,
}

/// The terms of a scope that has ended.
pub struct Block {
    /// In order.
    terms: BTreeSet<NodeId>,
    /// Those of outer scopes that they read.
    captures: BTreeSet<Edge>,
    has_effects: bool,
    results: Vec<Edge>,
}

impl Terms<'_> {
    /// How many loops and branches are open.
    pub fn depth(&self) -> usize {
        self.scopes.borrow().len() - 1
    }

    pub(super) fn level_for(&self, inputs: &[Edge]) -> usize {
        let floor = self.scopes.borrow()[self.depth()].floor;
        inputs.iter().map(|&input| self.level(input)).fold(floor, usize::max)
    }

    /// A term like no other, for a variable of the loop that comes next, or to try a region on.
    pub fn unknown(&self, dtype: DType, shape: PartialShape) -> Result<Edge> {
        let attrs = [("dtype", Attr::Type(dtype)), ("shape", Attr::Shape(shape))];
        Ok(self.add("Placeholder", &[], Attrs::from_iter(attrs), self.depth() + 1)?.1[0])
    }

    /// Adds an op that runs whenever the open scope does.
    pub fn effect(&self, op: &str, inputs: &[Edge], attrs: Attrs) -> Result<Vec<Edge>> {
        let depth = self.depth();
        let (id, outputs) = self.add(op, inputs, attrs, depth)?;
        self.scopes.borrow_mut()[depth].effects.push(id);
        Ok(outputs)
    }

    /// A loop's test or body, with the results that `fill` gives.
    pub fn loop_block(&self, fill: impl FnOnce() -> Result<Vec<Edge>>) -> Result<Block> {
        self.block(self.level_for(&[]), fill)
    }

    /// What `look` finds out. The effects of the terms that it makes are dropped.
    pub fn trial<T>(&self, look: impl FnOnce() -> Result<T>) -> Result<T> {
        let floor = self.level_for(&[]);
        self.scopes.borrow_mut().push(Scope { floor, effects: Vec::new() });
        let found = look();
        self.scopes.borrow_mut().pop();
        found
    }

    pub fn branch(&self, fill: impl FnOnce() -> Result<Vec<Edge>>) -> Result<Block> {
        self.block(self.depth() + 1, fill)
    }

    /// The last values of `variables`, which are [`Self::unknown`] and begin as `firsts`.
    pub fn close_loop(
        &self,
        variables: &[Edge],
        firsts: &[Edge],
        mut blocks: [Block; 2],
    ) -> Result<Vec<Edge>> {
        let captures = captures(&blocks);
        blocks[1].results.extend(&captures);
        let arguments = [variables, &captures].concat();
        let attrs = [
            ("cond", self.function(&blocks[0], &arguments)?),
            ("body", self.function(&blocks[1], &arguments)?),
            ("output_shapes", self.shapes(&arguments)),
        ];
        let mut lasts = self.control("While", &[firsts, &captures].concat(), attrs, &blocks)?;
        lasts.truncate(variables.len());
        Ok(lasts)
    }

    /// The results of the branch at `index`, or of the last if there is none. They have `shapes`.
    pub fn choose(&self, index: Edge, branches: &[Block], shapes: Vec<Attr>) -> Result<Vec<Edge>> {
        let captures = captures(branches);
        let functions = branches.iter().map(|branch| self.function(branch, &captures));
        let dtypes = branches[0].results.iter().map(|&result| Attr::Type(self.dtype(result)));
        let attrs = [
            ("branches", Attr::List(functions.collect::<Result<_>>()?)),
            ("Tout", Attr::List(dtypes.collect())),
            ("output_shapes", Attr::List(shapes)),
        ];
        self.control("Case", &[&[index], &captures[..]].concat(), attrs, branches)
    }

    /// Adds what `results` and the effects need to `sketch`, whose `inputs` are our arguments.
    pub fn finish(
        self,
        sketch: &mut Sketch,
        inputs: &[Edge],
        results: &[Edge],
    ) -> Result<Vec<Edge>> {
        *sketch.library_mut() = self.pool.borrow().library().clone();
        let block = self.end_scope(results.to_vec());
        self.copy(
            &block,
            self.arguments.iter().copied().zip(inputs.iter().copied()).collect(),
            sketch,
        )
    }

    fn block(&self, floor: usize, fill: impl FnOnce() -> Result<Vec<Edge>>) -> Result<Block> {
        ensure!(self.depth() < MAX_NESTING, "loops and branches nest more than {MAX_NESTING} deep");
        self.scopes.borrow_mut().push(Scope { floor, effects: Vec::new() });
        Ok(self.end_scope(fill()?))
    }

    fn end_scope(&self, results: Vec<Edge>) -> Block {
        let (depth, pool) = (self.depth(), self.pool.borrow());
        let effects = self.scopes.borrow_mut().pop().unwrap_or_default().effects;
        let vertices = pool.graph().vertices();
        let (mut terms, mut captures) = (BTreeSet::from_iter(effects.clone()), BTreeSet::new());
        let mut pending = results.clone();
        pending.extend(effects.iter().flat_map(|&id| &vertices[id].inputs));
        while let Some(edge) = pending.pop() {
            let vertex = &vertices[edge.node];
            // An argument's value is no fact in a function, and shapes would be lost with it.
            let is_copied = match vertex.node.op() {
                "Const" => self.value(edge).is_some(),
                op => op == "Pack",
            };
            if self.level(edge) < depth && !is_copied {
                captures.insert(edge);
            } else if vertex.node.op() != "Placeholder" && terms.insert(edge.node) {
                pending.extend(&vertex.inputs);
            }
        }
        Block { terms, captures, has_effects: !effects.is_empty(), results }
    }

    /// `copies` begins with the edges of `sketch` that stand for the block's arguments.
    fn copy(
        &self,
        block: &Block,
        mut copies: FxHashMap<Edge, Edge>,
        sketch: &mut Sketch,
    ) -> Result<Vec<Edge>> {
        let find = |copies: &FxHashMap<Edge, Edge>, edges: &[Edge]| {
            let found: Option<Vec<_>> =
                edges.iter().map(|edge| copies.get(edge).copied()).collect();
            found.ok_or_else(|| error!(InvalidArgument, "a tuple is used as a tensor"))
        };
        let pool = self.pool.borrow();
        for &node in &block.terms {
            let vertex = &pool.graph().vertices()[node];
            let inputs = find(&copies, &vertex.inputs)?;
            let outputs = sketch.node(vertex.node.op(), &inputs, vertex.node.attrs().clone())?;
            copies.extend((0..).map(|index| Edge { node, index }).zip(outputs));
        }
        find(&copies, &block.results)
    }

    fn function(&self, block: &Block, arguments: &[Edge]) -> Result<Attr> {
        let pool = self.pool.borrow();
        let facts = arguments.iter().map(|&edge| pool.fact(edge)).collect::<Result<Vec<_>>>()?;
        let (mut sketch, inputs) = Sketch::new(self.name, &facts, pool.library(), pool.shapes())?;
        let copies = arguments.iter().copied().zip(inputs.iter().copied()).collect();
        let outputs = self.copy(block, copies, &mut sketch)?;
        let name = format!("stablehlo_region_{}", pool.library().size());
        let extraction = Extraction { name: &name, inputs, outputs, ..Extraction::default() };
        let function = sketch.graph().extract(&extraction)?;
        drop((sketch, pool));
        self.pool.borrow_mut().library_mut().add(Arc::new(function))?;
        Ok(Attr::Function(Arc::new(FunctionRef { name, attrs: Attrs::default() })))
    }

    fn shapes(&self, edges: &[Edge]) -> Attr {
        Attr::List(edges.iter().map(|&edge| Attr::Shape(self.shape(edge))).collect())
    }

    /// It stays in the open scope, since a loop that is never reached need not end.
    fn control(
        &self,
        op: &str,
        inputs: &[Edge],
        attrs: [(&str, Attr); 3],
        blocks: &[Block],
    ) -> Result<Vec<Edge>> {
        match blocks.iter().any(|block| block.has_effects) {
            true => self.effect(op, inputs, Attrs::from_iter(attrs)),
            false => Ok(self.add(op, inputs, Attrs::from_iter(attrs), self.depth())?.1),
        }
    }
}

fn captures(blocks: &[Block]) -> Vec<Edge> {
    Vec::from_iter(BTreeSet::from_iter(blocks.iter().flat_map(|block| block.captures.clone())))
}
