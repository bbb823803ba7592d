//! Opens a SavedModel in an eager context, where a tape can differentiate it, and saves it again.
//!
//! A session loads the model as ever and owns its variables. Their handles go to the context, and
//! each signature becomes a function of them. To save, the session runs the model's own saver, so
//! the checkpoint is the one that TensorFlow would write.

#![forbid(unsafe_code)]

mod rename;
mod save;
mod signature;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use signature::Signature;
pub use variables::Variable;
use weir_core::{DType, Result, bail};
use weir_eager::{Context, Handle};
use weir_graph::{Edge, decode};
use weir_proto::MetaGraphDef;
use weir_runtime::{Request, RunOptions, Session, SessionOptions, SharedGraph};
use weir_tracing::{Registration, Value};

use crate::rename::Renaming;
use crate::save::Files;

pub struct TrainableModel {
    context: Arc<Context>,
    session: Session,
    def: MetaGraphDef,
    files: Files,
    renaming: Renaming,
    /// The handle of each variable and table.
    resources: BTreeMap<Edge, Value>,
    variables: Vec<Variable>,
}

impl TrainableModel {
    pub fn load(context: &Arc<Context>, folder: &Path, tags: &[&str]) -> Result<Self> {
        let (graph, options) = (SharedGraph::default(), SessionOptions::default());
        let loaded = weir_saved_model::load(
            folder,
            tags,
            &graph,
            context.registry(),
            &options,
            &RunOptions::default(),
        )?;
        let (session, def) = (
            loaded.session,
            MetaGraphDef { graph_def: None, ..decode(loaded.meta_graph.clone())? },
        );
        let mut fetches = Vec::new();
        for (id, vertex) in graph.read().vertices().iter().enumerate() {
            match vertex.node.outputs() {
                [port] if port.is_ref && vertex.inputs.is_empty() => bail!(
                    Unimplemented,
                    "{} is a reference of TensorFlow 1, which only a session can train",
                    vertex.node
                ),
                [port]
                    if port.dtype == DType::Resource
                        && vertex.node.attrs().find("shared_name").is_some() =>
                {
                    fetches.push(Edge { node: id, index: 0 });
                }
                _ => {}
            }
        }
        let handles = match fetches.is_empty() {
            true => Vec::new(),
            false => session.run_once(
                &Request { fetches: &fetches, ..Request::default() },
                &[],
                &RunOptions::default(),
            )?,
        };
        let resources = fetches.into_iter().zip(handles.into_iter().map(Handle::new)).collect();
        let graph = graph.read();
        Ok(Self {
            variables: variables::list(&graph, &loaded.meta_graph, &def, &resources)?,
            renaming: Renaming::new(graph.library()),
            files: Files::read(folder)?,
            context: context.clone(),
            session,
            def,
            resources,
        })
    }

    /// Those that a signature uses, in the order of use.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn signature(&self, key: &str) -> Result<Signature> {
        let signature = weir_saved_model::stored_signature(&self.def, key)?;
        let graph = self.session.graph().read();
        let outline = signature::Outline::new(&graph, signature, &self.resources)?;
        let functions = self.renaming.apply(outline.function(&graph, key)?, graph.library())?;
        outline.into_signature(functions[0].name(), Registration::new(&self.context, &functions)?)
    }
}
