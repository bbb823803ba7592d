//! Describes a node piece by piece, and works out the attributes that its inputs imply.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{Bytes, DType, Error, Result, bail, ensure, error};

use crate::infer::TypesOnly;
use crate::signature::{Arg, ArgType};
use crate::verbatim::Verbatim;
use crate::{Attr, Attrs, Edge, Graph, Infer, Node, NodeId, Signature, Vertex, decode};

/// The attribute that lists the nodes whose device a node shares, each after [`COLOCATION_PREFIX`].
pub(crate) const COLOCATION: &str = "_class";
pub(crate) const COLOCATION_PREFIX: &str = "loc:@";

/// Mistakes are kept for [`NodeBuilder::finish`], since C gives most steps no status.
#[derive(Default)]
pub struct NodeBuilder {
    op: String,
    name: String,
    pub device: String,
    inputs: Vec<Edge>,
    /// For each argument, the length of the list that was given, or nothing for a single tensor.
    lengths: SmallVec<[Option<usize>; 4]>,
    controls: Vec<NodeId>,
    attrs: Attrs,
    colocation: BTreeSet<Bytes>,
    verbatim: Verbatim,
    mistake: Option<Error>,
}

impl NodeBuilder {
    pub fn new(op: &str, name: &str) -> Self {
        Self { op: op.into(), name: name.into(), ..Self::default() }
    }

    /// With these `attrs`, and with `inputs` in which list arguments are spread out, as
    /// [`Signature::deal`] reads them.
    pub fn with_inputs(
        signature: &Signature,
        name: &str,
        inputs: &[Edge],
        attrs: &Attrs,
    ) -> Result<Self> {
        let mut builder = Self::new(&signature.name, name);
        for (arg, edges) in signature.deal(inputs, attrs)? {
            _ = if arg.is_list() { builder.input_list(edges) } else { builder.input(edges[0]) };
        }
        attrs.iter().for_each(|(name, attr)| _ = builder.attr(name, attr.clone()));
        Ok(builder)
    }

    pub fn input(&mut self, edge: Edge) -> &mut Self {
        self.inputs.push(edge);
        self.lengths.push(None);
        self
    }

    pub fn input_list(&mut self, edges: &[Edge]) -> &mut Self {
        self.inputs.extend(edges);
        self.lengths.push(Some(edges.len()));
        self
    }

    pub fn control(&mut self, node: NodeId) -> &mut Self {
        self.controls.push(node);
        self
    }

    pub fn colocate_with(&mut self, node: &Node) {
        self.colocation.insert(format!("{COLOCATION_PREFIX}{}", node.name).into());
    }

    /// An attribute may be set again only to the same value. Colocation is replaced.
    pub fn attr(&mut self, name: &str, attr: Attr) -> &mut Self {
        let result = match name {
            COLOCATION => colocation(&attr).map(|nodes| self.colocation = nodes),
            _ => agree(&mut self.attrs, name, attr),
        };
        result.unwrap_or_else(|mistake| self.fail(mistake));
        self
    }

    /// Like [`Self::attr`] with an encoded AttrValue, whose bytes are kept for export.
    pub fn encoded_attr(&mut self, name: &str, encoded: &Bytes) -> Result<()> {
        let attr = Attr::from_proto(&decode(encoded.clone())?)?;
        match name {
            COLOCATION => drop(colocation(&attr)?),
            _ => self.verbatim.set_attr(name, Some(encoded)),
        }
        self.attr(name, attr);
        Ok(())
    }

    /// Makes [`Self::finish`] fail, with the first such mistake.
    pub fn fail(&mut self, mistake: Error) {
        self.mistake.get_or_insert(mistake);
    }

    /// Adds the node. A refused one changes nothing.
    pub fn finish(mut self, graph: &mut Graph, shapes: &dyn Infer) -> Result<NodeId> {
        // Whatever is wrong with it, the description as a whole is an invalid argument.
        let signature = self.imply_attrs(graph).map_err(|cause| {
            error!(InvalidArgument, "{cause} while building NodeDef '{}' ({})", self.name, self.op)
        })?;
        let is_open = self.attrs.iter().any(|(_, attr)| matches!(attr, Attr::Placeholder(_)));
        let shapes = if is_open { &TypesOnly } else { shapes };
        let mut node = Node::new(self.name, signature, self.attrs)?;
        node.device = self.device;
        let vertex = Vertex { node: Arc::new(node), inputs: self.inputs, controls: self.controls };
        let id = graph.add(vertex, shapes)?;
        graph.records[id].verbatim = self.verbatim;
        Ok(id)
    }

    fn imply_attrs(&mut self, graph: &Graph) -> Result<Arc<Signature>> {
        self.mistake.take().map_or(Ok(()), Err)?;
        let signature = graph.library.signature(&self.op)?;
        let (wanted, given) = (signature.inputs.len(), self.lengths.len());
        ensure!(wanted == given, "expected {wanted} inputs, but got {given}");
        let mut rest = &self.inputs[..];
        for (arg, length) in signature.inputs.iter().zip(&self.lengths) {
            let edges;
            (edges, rest) = rest.split_at(length.unwrap_or(1));
            imply(arg, length.is_some(), edges, graph, &mut self.attrs)?;
        }
        if !self.colocation.is_empty() {
            let nodes = self.colocation.iter().cloned().map(Attr::String);
            self.attrs.set(COLOCATION, Attr::List(nodes.collect()));
        }
        Ok(signature)
    }
}

/// Sets the attributes that follow from passing `edges` as `arg`.
fn imply(arg: &Arg, is_list: bool, edges: &[Edge], graph: &Graph, attrs: &mut Attrs) -> Result<()> {
    let wanted = if arg.is_list() { "a list" } else { "a single tensor" };
    ensure!(is_list == arg.is_list(), "input '{}' must be {wanted}", arg.name);
    if let Some(name) = &arg.count_attr {
        agree(attrs, name, Attr::Int(edges.len() as i64))?;
    }
    let mut types = edges.iter().map(|&edge| Ok(graph.port(edge)?.dtype));
    let expect = |given: DType, wanted: DType| {
        ensure!(given == wanted, "Input '{}' passed {given} expected {wanted}", arg.name);
        Ok(())
    };
    match &arg.dtype {
        ArgType::Fixed(wanted) => types.try_for_each(|given| expect(given?, *wanted)),
        ArgType::Attr(name) => types.try_for_each(|given| match attrs.find(name) {
            Some(&Attr::Type(wanted)) => expect(given?, wanted),
            _ => agree(attrs, name, Attr::Type(given?)),
        }),
        ArgType::ListAttr(name) => {
            let types = types.map(|given| given.map(Attr::Type));
            agree(attrs, name, Attr::List(types.collect::<Result<_>>()?))
        }
    }
}

fn agree(attrs: &mut Attrs, name: &str, attr: Attr) -> Result<()> {
    match attrs.find(name) {
        None => attrs.set(name, attr),
        Some(known) if *known == attr => {}
        Some(known) => {
            bail!(InvalidArgument, "attribute '{name}' cannot be both {known} and {attr}")
        }
    }
    Ok(())
}

fn colocation(attr: &Attr) -> Result<BTreeSet<Bytes>> {
    let nodes = <Vec<Bytes> as crate::FromAttr>::from_attr(attr).map(BTreeSet::from_iter);
    nodes.ok_or_else(|| {
        error!(InvalidArgument, "attribute '{COLOCATION}' must be a list of strings")
    })
}
