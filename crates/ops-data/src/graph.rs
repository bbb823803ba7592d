//! A dataset as a GraphDef that makes it, whose `_Retval` node names the dataset.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Bytes, DType, Result, Tensor, bail, ensure, error, try_encoded};
use weir_graph::{Attr, Attrs, Function, GRAPH_VERSION, Node};
use weir_op::state::scalar;
use weir_op::{Context, Descent, Effects, Functions, Kernel, Op, shape};
use weir_proto::{GraphDef, Message, NodeDef, VersionDef, wire};

use crate::dataset::{Dataset, Origin};

pub const OPS: &[Op] = &[
    Op::new("DatasetToGraph", shape::scalars, to_graph),
    Op::new("DatasetToGraphV2", shape::scalars, to_graph),
    Op::functional("DatasetFromGraph", shape::scalars, from_graph).with_effects(Effects::Volatile),
];

const NODE_FIELD: u32 = 1;
const LIBRARY_FIELD: u32 = 2;
const FUNCTION_FIELD: u32 = 1;

fn to_graph(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| context.scalar(encode(&Dataset::of(&inputs[0])?)?)))
}

fn from_graph(_: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let functions = functions.clone();
    Ok(Kernel::new(move |context, inputs| decode(context, &functions, scalar(&inputs[0])?)))
}

pub fn encode(dataset: &Arc<Dataset>) -> Result<Bytes> {
    let mut writer = Writer::default();
    let last = writer.dataset(dataset, 0)?;
    let attrs = Attrs::from_iter([("T", Attr::Type(DType::Variant)), ("index", Attr::Int(0))]);
    writer.add("_Retval", vec![last], &attrs);
    writer.nodes.last_mut().into_iter().for_each(|node| node.name = "dataset".into());
    let versions = Some(VersionDef { producer: GRAPH_VERSION, ..Default::default() });
    let mut encoded =
        Vec::from(try_encoded(&GraphDef { node: writer.nodes, versions, ..Default::default() })?);
    let mut library = Vec::new();
    for function in writer.functions.values() {
        wire::append_submessage(&mut library, FUNCTION_FIELD, function.encoded());
    }
    wire::append_submessage(&mut encoded, LIBRARY_FIELD, &library);
    Ok(encoded.into())
}

pub fn decode(
    context: &Context,
    functions: &Arc<dyn Functions>,
    encoded: &Bytes,
) -> Result<Tensor> {
    let corrupt = |cause| error!(InvalidArgument, "cannot read the dataset's GraphDef: {cause}");
    let (mut others, mut fetch) = (Vec::new(), None);
    for field in wire::fields(encoded).map_err(corrupt)? {
        let node = field.payload.filter(|_| field.number == NODE_FIELD).map(NodeDef::decode);
        match node.transpose().map_err(corrupt)? {
            Some(node) if node.op == "_Retval" => fetch = node.input.into_iter().next(),
            _ => others.extend_from_slice(&field.encoded),
        }
    }
    let Some(fetch) = fetch else {
        bail!(InvalidArgument, "the dataset's GraphDef has no _Retval node")
    };
    // That graph may make its dataset from a graph in turn.
    let _descent = Descent::begin()?;
    let dataset = functions.graph_kernel(&others.into(), &fetch)?.call(context, [])?.remove(0);
    Dataset::of(&dataset).map(|_| dataset)
}

#[derive(Default)]
struct Writer {
    nodes: Vec<NodeDef>,
    functions: BTreeMap<String, Arc<Function>>,
    /// The node of each dataset by its address, since many may use one.
    written: BTreeMap<usize, String>,
}

impl Writer {
    fn dataset(&mut self, dataset: &Arc<Dataset>, depth: usize) -> Result<String> {
        const MAX_DEPTH: usize = 256;
        ensure!(
            depth < MAX_DEPTH,
            "a dataset of over {MAX_DEPTH} stages cannot be written as a graph"
        );
        if let Some(name) = self.written.get(&Arc::as_ptr(dataset).addr()) {
            return Ok(name.clone());
        }
        let (mut inputs, list) =
            (Vec::new(), |items: &mut dyn Iterator<Item = Attr>| Attr::List(items.collect()));
        let attrs = match &dataset.origin {
            Origin::Op { node, inputs: tensors, functions } => {
                for (arg, share) in node.signature().deal(tensors, node.attrs())? {
                    for tensor in share {
                        inputs.push(self.tensor(tensor, &arg.name, depth)?);
                    }
                }
                let reached = functions.library().reachable(node.attrs().function_names())?;
                self.functions.extend(reached.into_iter().map(|it| (it.name().into(), it)));
                node.attrs()
                    .iter()
                    .filter(|(name, _)| !name.starts_with('_'))
                    .map(|(name, it)| (name, it.clone()))
                    .collect()
            }
            Origin::Elements(elements) => {
                for tensor in elements.iter().flatten() {
                    inputs.push(self.tensor(tensor, "", depth)?);
                }
                Attrs::from_iter([
                    (
                        "Tinput_types",
                        list(&mut elements.iter().flatten().map(|it| Attr::Type(it.dtype()))),
                    ),
                    (
                        "output_types",
                        list(&mut dataset.form.dtypes.iter().copied().map(Attr::Type)),
                    ),
                    (
                        "output_shapes",
                        list(&mut dataset.form.shapes.iter().cloned().map(Attr::Shape)),
                    ),
                ])
            }
        };
        let name = self.add(dataset.op(), inputs, &attrs);
        self.written.insert(Arc::as_ptr(dataset).addr(), name.clone());
        Ok(name)
    }

    fn tensor(&mut self, tensor: &Tensor, arg: &str, depth: usize) -> Result<String> {
        let (op, attrs) = match (tensor.dtype(), arg) {
            (DType::Resource, "seed_generator") => ("DummySeedGenerator", Attrs::default()),
            (DType::Resource, "cache") => ("DummyMemoryCache", Attrs::default()),
            (DType::Variant, _) if let Ok(dataset) = Dataset::of(tensor) => {
                return self.dataset(&dataset, depth + 1);
            }
            (dtype @ (DType::Resource | DType::Variant), _) => {
                bail!(
                    FailedPrecondition,
                    "a dataset that holds a {dtype} cannot be written as a graph"
                )
            }
            (dtype, _) => (
                "Const",
                Attrs::from_iter([("dtype", Attr::Type(dtype)), ("value", Attr::tensor(tensor)?)]),
            ),
        };
        Ok(self.add(op, Vec::new(), &attrs))
    }

    fn add(&mut self, op: &str, input: Vec<String>, attrs: &Attrs) -> String {
        let name = format!("{op}/_{}", self.nodes.len());
        self.nodes.push(NodeDef {
            name: name.clone(),
            op: op.into(),
            input,
            attr: attrs.to_proto(),
            ..Default::default()
        });
        name
    }
}
