//! Takes a GraphDef apart, keeping the bytes of each node and function.

use std::sync::Arc;

use weir_core::{Bytes, Result, bail, ensure, error};
use weir_proto::{AttrValue, GradientDef, Message, VersionDef, wire};

use crate::{Attr, Attrs, Function, GRAPH_VERSION, Graph, decode};

/// A NodeDef whose attributes are still encoded. Parsed, they would take kilobytes for each node.
#[derive(Message)]
pub struct Outline {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub op: String,
    #[prost(string, repeated, tag = "3")]
    pub input: Vec<String>,
    #[prost(string, tag = "4")]
    pub device: String,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    attr: Vec<Bytes>,
}

#[derive(Message)]
struct AttrEntry {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    value: AttrValue,
}

impl Outline {
    pub fn attrs(&self) -> Result<Attrs> {
        let mut attrs = Vec::with_capacity(self.attr.len());
        for entry in &self.attr {
            let AttrEntry { name, value } = decode(entry.clone())?;
            let attr = Attr::named(&name, &value)?;
            attrs.push((name, attr));
        }
        Ok(Attrs::from_unsorted(attrs))
    }
}

#[derive(Default)]
pub struct Parsed {
    pub nodes: Vec<Outline>,
    pub encoded_nodes: Vec<Bytes>,
    pub versions: VersionDef,
    functions: Vec<Arc<Function>>,
    gradients: Vec<GradientDef>,
    unread: Vec<Bytes>,
}

impl Parsed {
    pub fn new(encoded: &Bytes) -> Result<Self> {
        let parsed = match Self::split(encoded) {
            Err(_) if is_text(encoded) => bail!(
                InvalidArgument,
                "the GraphDef is in text form, but must be binary: write it with as_text=False"
            ),
            parsed => parsed?,
        };
        if let Some(node) = parsed.nodes.iter().find(|node| node.op.is_empty()) {
            bail!(InvalidArgument, "node '{}' names no op", node.name);
        }
        let VersionDef { producer, min_consumer, bad_consumers } = &parsed.versions;
        ensure!(*producer >= 0, "the GraphDef has the negative version {producer}");
        ensure!(
            *min_consumer <= GRAPH_VERSION && !bad_consumers.contains(&GRAPH_VERSION),
            "the GraphDef rules out readers of version {GRAPH_VERSION}: its minimum is {min_consumer}"
        );
        Ok(parsed)
    }

    pub fn add_all_but_nodes(&self, graph: &mut Graph) -> Result<()> {
        self.functions.iter().try_for_each(|function| graph.library.add(function.clone()))?;
        for GradientDef { function_name, gradient_func } in &self.gradients {
            graph.library.set_gradient(function_name, gradient_func)?;
        }
        let in_functions = self.functions.iter().flat_map(|function| &function.def().node_def);
        let ops = self.nodes.iter().map(|node| &*node.op).chain(in_functions.map(|node| &*node.op));
        graph.library.check_ops(ops)?;

        let versions = &mut graph.versions;
        versions.producer = versions.producer.min(self.versions.producer);
        versions.min_consumer = versions.min_consumer.max(self.versions.min_consumer);
        versions.bad_consumers.extend(&self.versions.bad_consumers);
        versions.bad_consumers.sort_unstable();
        versions.bad_consumers.dedup();
        graph.unread.extend_from_slice(&self.unread);
        Ok(())
    }

    fn split(encoded: &Bytes) -> Result<Self> {
        let corrupt = |cause| error!(InvalidArgument, "the GraphDef is corrupt: {cause}");
        let mut parsed = Self::default();
        for field in wire::fields(encoded).map_err(corrupt)? {
            match (field.number, field.payload) {
                (1, Some(node)) => {
                    parsed.nodes.push(Outline::decode(node.clone()).map_err(corrupt)?);
                    parsed.encoded_nodes.push(node);
                }
                (2, Some(library)) => {
                    for function in wire::submessages(&library, 1).map_err(corrupt)? {
                        parsed.functions.push(Arc::new(Function::decode(function)?));
                    }
                    for gradient in wire::submessages(&library, 2).map_err(corrupt)? {
                        parsed.gradients.push(decode(gradient)?);
                    }
                }
                (4, Some(versions)) => parsed.versions.merge(versions).map_err(corrupt)?,
                _ => parsed.unread.push(field.encoded),
            }
        }
        Ok(parsed)
    }
}

fn is_text(encoded: &[u8]) -> bool {
    let lines = encoded.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let first = lines.into_iter().find(|line| !line.is_empty() && !line.starts_with(b"#"));
    let fields = ["node", "library", "versions"];
    fields
        .iter()
        .filter_map(|field| first?.strip_prefix(field.as_bytes()))
        .any(|rest| matches!(rest.trim_ascii_start().first(), Some(b'{' | b':' | b'<')))
}
