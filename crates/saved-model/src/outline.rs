//! What a model's file says of it, read without loading it. So it needs none of the model's ops.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use weir_core::{DType, PartialShape, Result};
use weir_graph::Attr;
use weir_io::files;
use weir_proto::NodeDef;

use crate::meta_graph::MetaGraph;
use crate::signature::Signature;

/// One meta graph.
pub struct Outline {
    pub tags: Vec<String>,
    /// Of the TensorFlow that wrote it.
    pub version: String,
    pub signatures: Vec<Signature>,
    pub variables: Vec<(String, DType, PartialShape)>,
    /// How many nodes of the graph and its functions have each op.
    pub ops: BTreeMap<String, usize>,
    /// The assets that it names and its folder lacks.
    pub missing_assets: Vec<PathBuf>,
}

impl Outline {
    /// That of each meta graph in the model.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        MetaGraph::all(folder)?.iter().map(|meta_graph| Self::of(folder, meta_graph)).collect()
    }

    /// That of the meta graph which [`crate::Model::load`] would load.
    pub fn read(folder: &Path, tags: Option<&[&str]>) -> Result<Self> {
        Self::of(folder, &MetaGraph::read(folder, tags)?)
    }

    fn of(folder: &Path, meta_graph: &MetaGraph) -> Result<Self> {
        let (graph, mut ops) = (meta_graph.graph_def()?, BTreeMap::<_, usize>::new());
        let functions = graph.library.as_ref().map_or(&[][..], |library| &library.function);
        let names =
            functions.iter().filter_map(|function| Some(&function.signature.as_ref()?.name));
        let names = BTreeSet::from_iter(names);
        let nodes = graph.node.iter().chain(functions.iter().flat_map(|it| &it.node_def));
        for node in nodes.filter(|node| !names.contains(&node.op)) {
            *ops.entry(node.op.clone()).or_default() += 1;
        }
        let info = meta_graph.def.meta_info_def.clone().unwrap_or_default();
        let assets = meta_graph.assets()?.into_iter().map(|it| crate::asset_path(folder, &it));
        Ok(Self {
            tags: info.tags,
            version: info.tensorflow_version,
            signatures: Signature::all_of(&meta_graph.def)?,
            variables: graph.node.iter().filter_map(variable).collect(),
            ops,
            missing_assets: assets.filter(|path| !files::exists(path)).collect(),
        })
    }
}

fn variable(node: &NodeDef) -> Option<(String, DType, PartialShape)> {
    let is_variable = matches!(&*node.op, "VarHandleOp" | "Variable" | "VariableV2");
    let attr = |name| Attr::from_proto(node.attr.get(name).filter(|_| is_variable)?).ok();
    match (attr("dtype")?, attr("shape")?) {
        (Attr::Type(dtype), Attr::Shape(shape)) => Some((node.name.clone(), dtype, shape)),
        _ => None,
    }
}
