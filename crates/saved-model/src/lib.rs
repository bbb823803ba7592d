//! Loads a SavedModel: picks a meta graph, imports it, restores its variables and initializes it.

#![forbid(unsafe_code)]

mod diagnose;
mod file_kind;
mod meta_graph;
mod model;
mod outline;
mod signature;

use std::path::{Path, PathBuf};
use std::time::Instant;

use weir_core::{Bytes, Inside, Result, ResultExt, Tensor, bail, error, log};
use weir_graph::{Edge, Graph, TensorName};
use weir_io::{checkpoint, files};
use weir_op::Registry;
use weir_proto::AssetFileDef;
use weir_runtime::{Request, RunOptions, Session, SessionOptions, Shapes, SharedGraph};

use crate::meta_graph::MetaGraph;
pub use crate::model::{Call, Model};
pub use crate::outline::Outline;
pub use crate::signature::{Parameter, Signature, listed, stored_signature};

pub struct Loaded {
    pub session: Session,
    /// The `MetaGraphDef` as it was stored. It holds the signatures.
    pub meta_graph: Bytes,
}

/// Adds the meta graph that has exactly these `tags` to `graph`, and returns a session that is
/// ready to run it. A failed load leaves `graph` as it was.
pub fn load(
    folder: &Path,
    tags: &[&str],
    graph: &SharedGraph,
    registry: &'static Registry,
    options: &SessionOptions,
    run_options: &RunOptions,
) -> Result<Loaded> {
    let _inside = confine(folder, options.memory_budget)?;
    let meta_graph = MetaGraph::read(folder, Some(tags))?;
    let session = start(folder, &meta_graph, graph, registry, options, run_options)?;
    Ok(Loaded { session, meta_graph: meta_graph.encoded })
}

/// An untrusted model is in its sandbox before the first byte of it is read.
pub fn confine(folder: &Path, memory_budget: Option<usize>) -> Result<Option<Inside>> {
    memory_budget.map(|budget| Ok(files::sandbox(budget, folder)?.enter())).transpose()
}

fn start(
    folder: &Path,
    meta_graph: &MetaGraph,
    graph: &SharedGraph,
    registry: &'static Registry,
    options: &SessionOptions,
    run_options: &RunOptions,
) -> Result<Session> {
    let (began, before) = (Instant::now(), graph.read().clone());
    meta_graph.import(&mut graph.write(), &Shapes::new(registry))?;
    let start = || -> Result<_> {
        // Whoever loads a model cannot change where its author pinned it.
        let options = SessionOptions { places_softly: true, ..options.clone() };
        let mut session = Session::new(graph.clone(), registry, &options);
        let steps = startup(folder, meta_graph, &graph.read())?;
        for step in steps {
            step.run(&session, graph, run_options)
                .map_err(|e| diagnose::failed_start(folder, e))?;
        }
        let inputs = meta_graph.signature_inputs(&graph.read());
        session.enforce_shapes(inputs);
        Ok(session)
    };
    let session = start().inspect_err(|_| *graph.write() = before)?;
    log!(Info, "loaded the model in {:.1?}: '{}'", began.elapsed(), folder.display());
    Ok(session)
}

fn asset_path(folder: &Path, asset: &AssetFileDef) -> PathBuf {
    folder.join("assets").join(asset.filename.trim_start_matches('/'))
}

/// A node to run once, and the file names to feed it.
struct Step<'a> {
    target: &'a str,
    feeds: Vec<(Edge, Tensor)>,
}

/// Restoring the variables and running the init op, where the model has them.
fn startup<'a>(folder: &Path, meta_graph: &'a MetaGraph, graph: &Graph) -> Result<Vec<Step<'a>>> {
    let feed = |tensor: &str, path: &Path| -> Result<_> {
        let edge = graph.find_output(tensor).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        Ok((edge, Tensor::scalar(files::name_of(path))?))
    };
    let mut assets = Vec::new();
    for asset in meta_graph.assets()? {
        let path = asset_path(folder, &asset);
        diagnose::check_asset(&path)?;
        assets.push(feed(&asset.tensor_info.unwrap_or_default().name, &path)?);
    }

    let mut steps = Vec::new();
    if let Some(saver) = &meta_graph.def.saver_def {
        let prefix = folder.join("variables/variables");
        if files::try_exists(&checkpoint::index_path(&prefix))? {
            let feeds = [&assets[..], &[feed(&saver.filename_tensor_name, &prefix)?]].concat();
            steps.push(Step { target: &saver.restore_op_name, feeds });
        } else if has_saved_state(graph) {
            // TensorFlow loads such a model, and then fails every run.
            bail!(
                NotFound,
                "the model's weights are missing: there is no variables/variables.index. \
                 Copy the whole model folder to '{}', with variables/ in it",
                folder.display()
            );
        }
    }
    steps.extend(meta_graph.init_op()?.map(|target| Step { target, feeds: assets }));
    Ok(steps)
}

fn has_saved_state(graph: &Graph) -> bool {
    let mut ops = graph.vertices().iter().map(|vertex| vertex.node.op());
    ops.any(|op| {
        matches!(op, "VarHandleOp" | "Variable" | "VariableV2") || op.starts_with("Mutable")
    })
}

impl Step<'_> {
    fn run(self, session: &Session, graph: &SharedGraph, options: &RunOptions) -> Result<()> {
        let Some(target) = graph.read().find(TensorName::parse(self.target).node()) else {
            bail!(NotFound, "the model starts with node '{}', which its graph lacks", self.target);
        };
        let (feeds, values): (Vec<_>, Vec<_>) = self.feeds.into_iter().unzip();
        let request = Request { feeds: &feeds, fetches: &[], targets: &[target] };
        session.run_once(&request, &values, options).map(drop).within(|| "loading the model")
    }
}
