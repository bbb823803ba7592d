//! The safe API that assembles Weir: it hands the ops and fusions to the runtime.

#![forbid(unsafe_code)]

mod kernel_check;
mod op_shapes;
mod trust;

use std::path::Path;
use std::sync::Arc;

use once_cell::sync::Lazy;
pub use weir_cluster::Server;
use weir_core::{Bytes, Inside, Result};
use weir_eager::{Context, ContextOptions};
use weir_graph::{Edge, Graph, Infer};
pub use weir_op::Device;
use weir_op::{Op, Registry};
pub use weir_ops_collective::abort as abort_collectives;
pub use weir_ops_text::add_print_listener;
use weir_runtime::Shapes;
pub use weir_runtime::{
    GradientRequest, Obstacle, Prepared, Request, RunOptions, Session, SessionOptions, SharedGraph,
    Trace, TracedStep, built_in_ops,
};
pub use weir_saved_model::{Call, Loaded, Model, Outline, Parameter, Signature, listed};

pub use crate::kernel_check::check_kernel;
pub use crate::op_shapes::infer_outputs;
pub use crate::trust::{memory_budget, require_trust};

/// The rows of every op family.
pub fn ops() -> impl Iterator<Item = Op> {
    let families = [
        weir_ops_array::OPS,
        weir_ops_cluster::OPS,
        weir_ops_codec::OPS,
        weir_ops_collective::OPS,
        weir_ops_data::OPS,
        weir_ops_image::OPS,
        weir_ops_linalg::OPS,
        weir_ops_math::OPS,
        weir_ops_nn::OPS,
        weir_ops_parse::OPS,
        weir_ops_quantize::OPS,
        weir_ops_queue::OPS,
        weir_ops_random::OPS,
        weir_ops_signal::OPS,
        weir_ops_sparse::OPS,
        weir_ops_state::OPS,
        weir_ops_summary::OPS,
        weir_ops_text::OPS,
        weir_ops_xla::OPS,
    ];
    families.into_iter().flatten().flat_map(|rows| rows.iter().copied())
}

pub fn registry() -> &'static Registry {
    static REGISTRY: Lazy<Registry> = Lazy::new(|| Registry::new(ops(), weir_fusions::passes()));
    &REGISTRY
}

/// The shape inference that graphs are built with.
pub fn shapes() -> &'static (dyn Infer + Sync) {
    static SHAPES: Lazy<Shapes> = Lazy::new(|| Shapes::new(registry()));
    &*SHAPES
}

/// See [`weir_runtime::add_gradients`].
pub fn add_gradients(
    graph: &mut Graph,
    request: &GradientRequest<'_>,
) -> Result<Vec<Option<Edge>>> {
    weir_runtime::add_gradients(graph, registry(), request)
}

/// `options`, with the devices of the PJRT plugins that are loaded or that the environment names.
pub fn with_plugins(options: &SessionOptions) -> Result<SessionOptions> {
    let compiler = weir_xla::compiler(options.compiles_automatically, options.gpu_limit)?;
    Ok(SessionOptions { compiler, ..options.clone() })
}

/// `options` for a session in this process. What a plugin compiles would be outside any sandbox, so
/// an untrusted session gets none.
pub fn for_local_session(options: &SessionOptions) -> Result<SessionOptions> {
    match memory_budget(options.memory_budget)? {
        None => with_plugins(options),
        budget => Ok(SessionOptions { memory_budget: budget, compiler: None, ..options.clone() }),
    }
}

pub fn new_session(graph: SharedGraph, options: &SessionOptions) -> Session {
    Session::new(graph, registry(), options)
}

pub fn new_context(options: &ContextOptions) -> Arc<Context> {
    Context::new(registry(), options)
}

/// See [`Server::new`].
pub fn new_server(def: Bytes) -> Result<Server> {
    require_trust(None, "a server")?;
    Server::new(def, registry())
}

/// For reading a model without loading it. If the model is untrusted, by the budget `asked` for or by
/// the environment, the result keeps this thread in a sandbox.
pub fn confine(folder: &Path, asked: Option<usize>) -> Result<Option<Inside>> {
    weir_saved_model::confine(folder, memory_budget(asked)?)
}

/// See [`Model::load`].
pub fn load_model(folder: &Path, tags: Option<&[&str]>, options: &SessionOptions) -> Result<Model> {
    Model::load(folder, tags, registry(), &for_local_session(options)?)
}

/// See [`weir_saved_model::load`].
pub fn load_saved_model(
    folder: &Path,
    tags: &[&str],
    graph: &SharedGraph,
    options: &SessionOptions,
    run_options: &RunOptions,
) -> Result<Loaded> {
    weir_saved_model::load(folder, tags, graph, registry(), options, run_options)
}
