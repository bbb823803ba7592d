//! Takes a GraphDef apart, keeping the bytes of each node and function.

use std::sync::Arc;

use weir_core::{Bytes, Result, bail, ensure, error};
use weir_proto::{GradientDef, Message, NodeDef, VersionDef, wire};

use crate::{Function, GRAPH_VERSION, Graph, decode};

#[derive(Default)]
pub struct Parsed {
    pub nodes: Vec<NodeDef>,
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
        let VersionDef { min_consumer, bad_consumers, .. } = &parsed.versions;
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
        graph.library.check_ops(self.nodes.iter().chain(in_functions))?;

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
                    parsed.nodes.push(NodeDef::decode(node.clone()).map_err(corrupt)?);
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
