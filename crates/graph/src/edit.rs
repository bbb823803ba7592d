//! Changes to nodes that are in the graph already. A refused edit changes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Result, ResultExt, bail, ensure};
use weir_proto::wire;

use crate::infer::TypesOnly;
use crate::{Attr, Attrs, Edge, Graph, Infer, Input, Node, NodeId, decode};

/// NodeDef's `experimental_type`.
const FULL_TYPE_FIELD: u32 = 7;
/// Around a cycle facts may never settle, so a node that is reached more often gives up its own.
const MAX_INFERENCES: usize = 8;

impl Graph {
    /// Makes `source` feed `input`, in place of a tensor of the same type and a compatible shape.
    pub fn update_edge(&mut self, source: Edge, input: Input, shapes: &dyn Infer) -> Result<()> {
        let (port, vertex) = (self.port(source)?, self.vertex(input.node)?);
        let Some(&old) = vertex.inputs.get(input.index) else {
            bail!(OutOfRange, "{} has no input {}", vertex.node, input.index);
        };
        vertex.node.check_input(input.index, port).within(|| &vertex.node)?;
        self.fact(old)?.shape.merge(&self.fact(source)?.shape).within(|| &vertex.node)?;
        self.connect(source, input);
        self.edited(input.node, shapes);
        Ok(())
    }

    pub fn add_control(&mut self, id: NodeId, control: NodeId) -> Result<()> {
        let (controls, followers) = (&self.vertex(id)?.controls, self.followers(control)?);
        let is_known = match controls.len() < followers.len() {
            true => controls.contains(&control),
            false => followers.contains(&id),
        };
        if !is_known {
            self.vertices[id].controls.push(control);
            self.records[control].followers.push(id);
            self.note_edit();
        }
        Ok(())
    }

    pub fn remove_controls(&mut self, id: NodeId) -> Result<()> {
        self.vertex(id)?;
        for control in std::mem::take(&mut self.vertices[id].controls) {
            self.records[control].followers.retain(|&follower| follower != id);
        }
        self.note_edit();
        Ok(())
    }

    pub fn set_device(&mut self, id: NodeId, device: &str) -> Result<()> {
        self.vertex(id)?;
        Arc::make_mut(&mut self.vertices[id].node).device = device.into();
        self.note_edit();
        Ok(())
    }

    /// Records an encoded FullTypeDef for export.
    pub fn set_full_type(&mut self, id: NodeId, encoded: &Bytes) -> Result<()> {
        self.vertex(id)?;
        ensure!(wire::fields(encoded).is_ok(), "the FullTypeDef is corrupt");
        self.records[id].verbatim.set_submessage(FULL_TYPE_FIELD, encoded);
        self.note_edit();
        Ok(())
    }

    /// Sets an attribute to an encoded AttrValue, or clears it. The node's inputs, and those of its
    /// outputs that are used, must keep their types.
    pub fn set_attr(
        &mut self,
        id: NodeId,
        name: &str,
        encoded: Option<&Bytes>,
        shapes: &dyn Infer,
    ) -> Result<()> {
        let old = self.vertex(id)?.node.clone();
        let mut attrs = old.attrs().clone();
        match encoded {
            Some(encoded) => attrs.set(name, Attr::from_proto(&decode(encoded.clone())?)?),
            None => drop(attrs.remove(name)),
        }
        let node = old.with_attrs(attrs)?;
        if let Some(more) = node.inputs().strip_prefix(old.inputs()).filter(|_| is_while(&old))
            && !more.is_empty()
        {
            self.records[id].awaited = more.iter().map(|port| port.dtype).collect();
            return Ok(());
        }
        ensure!(
            node.inputs() == old.inputs(),
            "attribute '{name}' would change the inputs of {old}"
        );
        for (index, consumers) in self.records[id].consumers.iter().enumerate() {
            let fits =
                consumers.is_empty() || node.outputs().get(index) == old.outputs().get(index);
            ensure!(
                fits,
                "attribute '{name}' would change output {index} of {old}, which is in use"
            );
        }
        self.records[id].verbatim.set_attr(name, encoded);
        self.replace_node(id, node, shapes);
        Ok(())
    }

    /// Gives a `While` the next of the inputs that a longer attribute `T` announced.
    pub fn add_while_input(&mut self, source: Edge, id: NodeId, shapes: &dyn Infer) -> Result<()> {
        let (dtype, old) = (self.port(source)?.dtype, &self.vertex(id)?.node);
        if !is_while(old) {
            bail!(Internal, "only a While can be given another input, not {old}");
        }
        let Some(&awaited) = self.records[id].awaited.first() else {
            bail!(OutOfRange, "{old} has all the inputs that its attribute 'T' lists");
        };
        ensure!(dtype == awaited, "the next input of {old} must have type {awaited}, not {dtype}");
        let types = old.attr::<Vec<DType>>("T")?.into_iter().chain([dtype]).map(Attr::Type);
        let mut attrs: Attrs = old.attrs().clone();
        attrs.set("T", Attr::List(types.collect()));
        let node = old.with_attrs(attrs)?;

        let input = Input { node: id, index: self.vertices[id].inputs.len() };
        self.vertices[id].inputs.push(source);
        self.records[source.node].consumers[source.index].push(input);
        self.records[id].awaited.remove(0);
        self.records[id].verbatim.set_attr("T", None);
        self.replace_node(id, node, shapes);
        Ok(())
    }

    pub fn remove_function(&mut self, name: &str) -> Result<()> {
        self.library.remove(name)?;
        self.note_edit();
        Ok(())
    }

    fn replace_node(&mut self, id: NodeId, node: Node, shapes: &dyn Infer) {
        self.records[id].consumers.resize(node.outputs().len(), Default::default());
        self.vertices[id].node = Arc::new(node);
        self.edited(id, shapes);
    }

    /// Infers anew what depended on the node, so that no stale constant or shape is trusted.
    fn edited(&mut self, id: NodeId, shapes: &dyn Infer) {
        self.note_edit();
        let mut stale = BTreeSet::from([id]);
        let mut inferences = FxHashMap::<NodeId, usize>::default();
        while let Some(id) = stale.pop_first() {
            let count = inferences.entry(id).or_default();
            *count += 1;
            let vertex = self.vertices[id].clone();
            let inferred = (*count <= MAX_INFERENCES).then(|| self.infer(&vertex, shapes).ok());
            let types = || TypesOnly.infer(&vertex.node, &[], &self.library).unwrap_or_default();
            let mut facts = inferred.flatten().unwrap_or_else(types);
            let record = &mut self.records[id];
            for (index, declared) in &record.declared {
                if let Some(fact) = facts.get_mut(*index)
                    && let Ok(merged) = fact.shape.merge(declared)
                {
                    fact.shape = merged;
                }
            }
            for (index, consumers) in record.consumers.iter().enumerate() {
                if facts.get(index) != record.facts.get(index) {
                    stale.extend(consumers.iter().map(|input| input.node));
                }
            }
            record.facts = facts;
        }
    }
}

fn is_while(node: &Node) -> bool {
    matches!(node.op(), "While" | "StatelessWhile")
}
