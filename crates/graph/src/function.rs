//! Functions, and their bodies for given attributes.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, Result, ResultExt, bail, ensure, error};
use weir_proto::FunctionDef;

use crate::node::PortAllowance;
use crate::signature::Arg;
use crate::verbatim::Verbatim;
use crate::{Attr, Attrs, Edge, Library, Node, NodeId, Signature, Vertex, decode};

pub struct Function {
    def: FunctionDef,
    encoded: Bytes,
    signature: Arc<Signature>,
    /// How many nodes, inputs and arguments it spells out.
    name_count: usize,
    /// The body, if it is the same for every caller.
    body: OnceCell<Arc<Body>>,
}

/// A function's nodes, in no particular order, after one `_Arg` node for each input tensor.
pub struct Body {
    pub vertices: Vec<Vertex>,
    pub arg_count: usize,
    pub results: Vec<Edge>,
    /// The nodes that run even if no result needs them.
    pub control_results: Vec<NodeId>,
}

impl Function {
    pub fn decode(encoded: Bytes) -> Result<Self> {
        let def: FunctionDef = decode(encoded.clone())?;
        let Some(signature) = &def.signature else {
            bail!(InvalidArgument, "the FunctionDef has no signature");
        };
        let signature = Arc::new(Signature::from_proto(signature)?);
        let names: usize = def.node_def.iter().map(|def| 1 + def.input.len()).sum();
        let name_count = names + signature.inputs.len() + signature.outputs.len();
        Ok(Self { def, encoded, signature, name_count, body: OnceCell::new() })
    }

    pub fn name(&self) -> &str {
        &self.signature.name
    }

    pub fn signature(&self) -> &Arc<Signature> {
        &self.signature
    }

    pub fn def(&self) -> &FunctionDef {
        &self.def
    }

    /// The function and its nodes, counted together.
    pub fn size(&self) -> usize {
        self.def.node_def.len() + 1
    }

    /// The FunctionDef as it came, with the fields that we do not read.
    pub fn encoded(&self) -> &Bytes {
        &self.encoded
    }

    /// One of the function's own attributes, as an encoded AttrValue.
    pub fn encoded_attr(&self, name: &str) -> Result<Bytes> {
        let missing =
            || error!(InvalidArgument, "Function '{}' has no attr named '{name}'.", self.name());
        Verbatim::new(self.encoded.clone()).attr(name).ok_or_else(missing)
    }

    /// A copy in which one of its own attributes is the encoded AttrValue `value`.
    pub fn with_attr(&self, name: &str, value: &Bytes) -> Result<Self> {
        let mut stored = Verbatim::new(self.encoded.clone());
        stored.set_attr(name, Some(value));
        Self::decode(stored.into_bytes())
    }

    /// A call with these `attrs`, which tells the types of the arguments and results without the
    /// cost of a body.
    pub fn call(&self, attrs: &Attrs) -> Result<Node> {
        let call = self.call_within(attrs.clone(), &mut PortAllowance::new(self.name_count));
        call.within(|| format!("function '{}'", self.name()))
    }

    /// The body that a caller with these `attrs` runs.
    pub fn instantiate(&self, attrs: &Attrs, library: &Library) -> Result<Arc<Body>> {
        let build = || {
            let body = self.build_body(attrs.clone(), library).map(Arc::new);
            body.within(|| format!("function '{}'", self.name()))
        };
        if self.signature.attrs.is_empty() {
            self.body.get_or_try_init(build).cloned()
        } else {
            build()
        }
    }

    fn call_within(&self, attrs: Attrs, ports: &mut PortAllowance) -> Result<Node> {
        let call = Node::new(self.name().into(), self.signature.clone(), attrs)?;
        ports.take(&call).map(|()| call)
    }

    fn build_body(&self, attrs: Attrs, library: &Library) -> Result<Body> {
        let (mut scope, mut ports) = (Scope::default(), PortAllowance::new(self.name_count));
        let call = self.call_within(attrs, &mut ports)?;
        let arg_signature = library.signature("_Arg")?;
        for arg in &self.signature.inputs {
            let (start, len) = (scope.nodes.len(), arg.len(call.attrs())?);
            for index in start..start + len {
                let dtype = Attr::Type(call.inputs()[index].dtype);
                let attrs = Attrs::from_iter([("T", dtype), ("index", Attr::Int(index as i64))]);
                scope.nodes.push(Node::new(arg.name.clone(), arg_signature.clone(), attrs)?);
            }
            scope.args.insert(&arg.name, start..start + len);
        }
        let arg_count = scope.nodes.len();
        for def in &self.def.node_def {
            let attrs = Attrs::from_proto(&def.attr)?.substituted(call.attrs())?;
            let mut node = Node::new(def.name.clone(), library.signature(&def.op)?, attrs)?;
            node.device.clone_from(&def.device);
            ports.take(&node)?;
            let earlier = scope.by_name.insert(&def.name, scope.nodes.len());
            ensure!(earlier.is_none(), "two nodes are named '{}'", def.name);
            scope.nodes.push(node);
        }

        let mut wiring = vec![Default::default(); arg_count];
        for (def, node) in self.def.node_def.iter().zip(&scope.nodes[arg_count..]) {
            wiring.push(scope.wire(node, &def.input).within(|| node)?);
        }
        let results = self.results(&call, &scope)?;
        let control_results = self.def.control_ret.values().map(|name| scope.node(name));
        let control_results = control_results.collect::<Result<_>>()?;
        let vertex = |(node, (inputs, controls))| Vertex { node: Arc::new(node), inputs, controls };
        let vertices = scope.nodes.into_iter().zip(wiring).map(vertex).collect();
        Ok(Body { vertices, arg_count, results, control_results })
    }

    fn results(&self, call: &Node, scope: &Scope<'_>) -> Result<Vec<Edge>> {
        let mut results = Vec::new();
        for Arg { name, .. } in &self.signature.outputs {
            let Some(source) = self.def.ret.get(name) else {
                bail!(InvalidArgument, "result '{name}' is never set");
            };
            scope.resolve(source, &mut results)?;
            check_count(&results, call.outputs().len())?;
        }
        let given = results.iter().map(|edge| scope.nodes[edge.node].outputs()[edge.index].dtype);
        let fits = given.eq(call.outputs().iter().map(|port| port.dtype));
        ensure!(fits, "the results do not have the types that the signature gives");
        Ok(results)
    }
}

/// One name can stand for a long list, so a surplus is refused before all are spread out.
fn check_count(edges: &[Edge], wanted: usize) -> Result<()> {
    ensure!(edges.len() <= wanted, "expected {wanted} tensors, but got {} or more", edges.len());
    Ok(())
}

/// The names that a body's nodes refer to.
#[derive(Default)]
struct Scope<'a> {
    nodes: Vec<Node>,
    args: FxHashMap<&'a str, std::ops::Range<NodeId>>,
    by_name: FxHashMap<&'a str, NodeId>,
}

impl Scope<'_> {
    fn node(&self, name: &str) -> Result<NodeId> {
        let arg = || self.args.get(name)?.clone().next();
        let id = self.by_name.get(name).copied().or_else(arg);
        id.ok_or_else(|| error!(InvalidArgument, "there is no node '{name}'"))
    }

    fn wire(&self, node: &Node, sources: &[String]) -> Result<(Vec<Edge>, Vec<NodeId>)> {
        let (mut inputs, mut controls) = (Vec::new(), Vec::new());
        for source in sources {
            match source.strip_prefix('^') {
                Some(name) => controls.push(self.node(name)?),
                None => self.resolve(source, &mut inputs)?,
            }
            check_count(&inputs, node.inputs().len())?;
        }
        node.check_inputs(inputs.iter().map(|edge| self.nodes[edge.node].outputs()[edge.index]))?;
        Ok((inputs, controls))
    }

    /// Appends the tensors that `source` names: `arg` or `node:output`, either with an
    /// optional `:index` that picks one tensor of a list.
    fn resolve(&self, source: &str, edges: &mut Vec<Edge>) -> Result<()> {
        let missing = || error!(InvalidArgument, "there is no tensor '{source}'");
        let indexed =
            source.rsplit_once(':').and_then(|(list, pick)| Some((list, pick.parse().ok()?)));
        let (list, pick) = indexed.map_or((source, None), |(list, pick)| (list, Some(pick)));
        let narrow = |mut all: std::ops::Range<usize>| match pick {
            Some(pick) => all.nth(pick).map(|one| one..one + 1).ok_or_else(missing),
            None => Ok(all),
        };
        let Some((name, output)) = list.split_once(':') else {
            let nodes = narrow(self.args.get(list).ok_or_else(missing)?.clone())?;
            edges.extend(nodes.map(|node| Edge { node, index: 0 }));
            return Ok(());
        };
        let id = self.node(name)?;
        let (node, mut start) = (&self.nodes[id], 0);
        for arg in &node.signature().outputs {
            let len = arg.len(node.attrs())?;
            if arg.name == output {
                edges.extend(narrow(start..start + len)?.map(|index| Edge { node: id, index }));
                return Ok(());
            }
            start += len;
        }
        Err(missing())
    }
}
