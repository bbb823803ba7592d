//! Resolves a GraphDef's inputs, and orders its nodes so that each comes after them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use weir_core::{Result, bail, ensure};

use super::parse::Outline;
use super::{Replacements, Source};
use crate::TensorName;

/// Where one input comes from. Nodes of the GraphDef are given by their position in it.
#[derive(Clone, Copy)]
pub enum Link {
    /// Something that the graph has already.
    Outer(Source),
    /// A node and its output, or none for waiting on it.
    Inner(usize, Option<usize>),
    /// A `NextIteration` and its output, into a `Merge`.
    Back(usize, usize),
}

#[derive(Default)]
pub struct Plan<'a> {
    pub by_name: FxHashMap<&'a str, usize>,
    /// Nodes stay in place unless an input comes later.
    pub order: Vec<usize>,
    /// The replacements that some input used.
    pub replaced: FxHashSet<(&'a str, Option<usize>)>,
    links: Vec<Link>,
    /// Where each node's links begin, then where the last one's end.
    starts: Vec<usize>,
}

impl<'a> Plan<'a> {
    pub fn new(nodes: &'a [Outline], replacements: &Replacements<'_>) -> Result<Self> {
        let mut plan = Self { starts: vec![0], ..Self::default() };
        plan.by_name.reserve(nodes.len());
        for (position, node) in nodes.iter().enumerate() {
            let earlier = plan.by_name.insert(&node.name, position);
            ensure!(earlier.is_none(), "two nodes are named '{}'", node.name);
        }
        nodes.iter().try_for_each(|node| plan.resolve(node, nodes, replacements))?;
        plan.sort(nodes)?;
        Ok(plan)
    }

    pub fn links(&self, position: usize) -> &[Link] {
        &self.links[self.starts[position]..self.starts[position + 1]]
    }

    fn resolve(
        &mut self,
        node: &'a Outline,
        nodes: &[Outline],
        replacements: &Replacements<'_>,
    ) -> Result<()> {
        let is = |node: &Outline, op| node.op.strip_prefix("Ref").unwrap_or(&node.op) == op;
        let mut has_controls = false;
        for input in &node.input {
            let key @ (name, index) = match TensorName::parse(input) {
                TensorName::Output(name, index) => (name, Some(index)),
                TensorName::Control(name) => (name, None),
            };
            let is_late = has_controls && index.is_some();
            ensure!(!is_late, "node '{}' has the input '{input}' after a control input", node.name);
            has_controls = index.is_none();
            let link = match (replacements.get(&key), self.by_name.get(name), index) {
                (Some(&source), ..) => {
                    self.replaced.insert(key);
                    Link::Outer(source)
                }
                (_, Some(&source), Some(index))
                    if is(node, "Merge") && is(&nodes[source], "NextIteration") =>
                {
                    Link::Back(source, index)
                }
                (_, Some(&source), _) => Link::Inner(source, index),
                _ => bail!(InvalidArgument, "node '{}' has the unknown input '{input}'", node.name),
            };
            self.links.push(link);
        }
        self.starts.push(self.links.len());
        Ok(())
    }

    fn sort(&mut self, nodes: &[Outline]) -> Result<()> {
        let mut consumers = vec![SmallVec::<[usize; 2]>::new(); nodes.len()];
        let mut waiting = vec![0usize; nodes.len()];
        for (position, count) in waiting.iter_mut().enumerate() {
            for link in self.links(position) {
                if let Link::Inner(source, _) = *link {
                    consumers[source].push(position);
                    *count += 1;
                }
            }
        }
        // Only nodes that the scan has passed enter the heap, so a sorted GraphDef never uses it.
        let mut passed = BinaryHeap::new();
        for scanned in 0..nodes.len() {
            let mut next = (waiting[scanned] == 0).then_some(scanned);
            while let Some(position) = next {
                self.order.push(position);
                for &consumer in &consumers[position] {
                    waiting[consumer] -= 1;
                    if waiting[consumer] == 0 && consumer < scanned {
                        passed.push(Reverse(consumer));
                    }
                }
                next = passed.pop().map(|Reverse(position)| position);
            }
        }
        match waiting.iter().position(|&count| count > 0) {
            Some(stuck) => {
                bail!(InvalidArgument, "node '{}' depends on a cycle", nodes[stuck].name)
            }
            None => Ok(()),
        }
    }
}
