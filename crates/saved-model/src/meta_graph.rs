//! Finds a meta graph in a model's file, and reads what it says about starting the model.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use weir_core::{Bytes, Code, Result, bail, error};
use weir_graph::{Edge, Graph, Infer};
use weir_io::files;
use weir_proto::collection_def::Kind;
use weir_proto::{AssetFileDef, DecodeError, GraphDef, Message, MetaGraphDef, text, wire};

use crate::diagnose;
use crate::file_kind::FileKind;

pub const FILE_NAMES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

const META_GRAPHS_FIELD: u32 = 2;
const GRAPH_DEF_FIELD: u32 = 2;
const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// Where TensorFlow 1 names the init op, the newer convention first.
const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];
const ASSETS_COLLECTION: &str = "saved_model_assets";

pub struct MetaGraph {
    path: PathBuf,
    pub encoded: Bytes,
    /// All but the graph, which is decoded as it is imported.
    pub def: MetaGraphDef,
    graph_def: Bytes,
}

/// The file that makes `folder` a SavedModel.
pub fn model_file(folder: &Path) -> Result<Option<PathBuf>> {
    for path in FILE_NAMES.map(|name| folder.join(name)) {
        if files::try_exists(&path)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// The stored bytes of each meta graph in the model's file.
fn split(path: &Path) -> Result<Vec<Bytes>> {
    // TensorFlow has one code for a file that ends too early, and another for other damage.
    let code = |is_cut_short| if is_cut_short { Code::OutOfRange } else { Code::DataLoss };
    let mut content = files::read(path)?;
    if path.ends_with(FILE_NAMES[1]) {
        let binary = text::to_binary("SavedModel", &content);
        content = binary
            .map_err(|cause| diagnose::unreadable(path, code(cause.is_at_end), cause))?
            .into();
    }
    wire::submessages(&content, META_GRAPHS_FIELD).map_err(|cause| {
        diagnose::unreadable(path, code(FileKind::of(path) == Some(FileKind::SavedModel)), cause)
    })
}

impl MetaGraph {
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let path = model_file(folder)?.ok_or_else(|| diagnose::no_model(folder))?;
        let all = split(&path)?.into_iter().map(|encoded| Self::decode(&path, encoded));
        let all = all.collect::<Result<Vec<_>, _>>();
        let all = all.map_err(|cause| diagnose::unreadable(&path, Code::DataLoss, cause))?;
        if all.iter().all(|it| it.graph_def.is_empty() && it.tags().is_empty()) {
            return Err(diagnose::unreadable(&path, Code::NotFound, "it holds no graph"));
        }
        Ok(all)
    }

    /// The one with exactly these `tags`. Without, the one that is tagged "serve", or the only one.
    pub fn read(folder: &Path, tags: Option<&[&str]>) -> Result<Self> {
        let mut all = Self::all(folder)?;
        let wanted: BTreeSet<&str> = tags.unwrap_or(&["serve"]).iter().copied().collect();
        let only = (tags.is_none() && all.len() == 1).then_some(0);
        if let Some(index) = all.iter().position(|it| it.tags() == wanted).or(only) {
            return Ok(all.swap_remove(index));
        }
        let offered: Vec<_> = all.iter().map(|one| format!("{:?}", one.tags())).collect();
        bail!(
            NotFound,
            "the model has no meta graph with the tags {wanted:?}. Pass one of its tag sets: {} \
             (in '{}')",
            offered.join(" or "),
            folder.display()
        )
    }

    pub fn import(&self, graph: &mut Graph, shapes: &dyn Infer) -> Result<()> {
        let imported = graph.import(&self.graph_def, shapes);
        imported.map(drop).map_err(|refusal| self.graph_def().err().unwrap_or(refusal))
    }

    pub fn graph_def(&self) -> Result<GraphDef> {
        GraphDef::decode(self.graph_def.clone())
            .map_err(|cause| diagnose::unreadable(&self.path, Code::DataLoss, cause))
    }

    pub fn assets(&self) -> Result<Vec<AssetFileDef>> {
        match self.collection(ASSETS_COLLECTION) {
            Some(Kind::AnyList(list)) if self.def.asset_file_def.is_empty() => {
                let assets = list.value.iter().map(|any| AssetFileDef::decode(any.value.clone()));
                assets.collect::<Result<_, _>>().map_err(|cause| {
                    error!(FailedPrecondition, "the model's list of assets is corrupt: {cause}")
                })
            }
            _ => Ok(self.def.asset_file_def.clone()),
        }
    }

    /// The node that fills tables and does whatever else must precede the first run.
    pub fn init_op(&self) -> Result<Option<&str>> {
        let name = if let Some(signature) = self.def.signature_def.get(INIT_SIGNATURE) {
            signature.outputs.get(INIT_SIGNATURE).map(|output| &output.name)
        } else {
            match INIT_COLLECTIONS.iter().find_map(|name| self.collection(name)) {
                None => return Ok(None),
                Some(Kind::NodeList(list)) if list.value.len() == 1 => list.value.first(),
                Some(_) => None,
            }
        };
        match name {
            Some(name) => Ok(Some(name.as_str()).filter(|name| !name.is_empty())),
            None => bail!(FailedPrecondition, "the model must name exactly one init op"),
        }
    }

    /// The dense inputs of every signature.
    pub fn signature_inputs(&self, graph: &Graph) -> Vec<Edge> {
        let inputs =
            self.def.signature_def.values().flat_map(|signature| signature.inputs.values());
        inputs.filter_map(|input| graph.find_output(&input.name).ok()).collect()
    }

    fn decode(path: &Path, encoded: Bytes) -> Result<Self, DecodeError> {
        let (mut def, mut parts) = (MetaGraphDef::default(), Vec::new());
        for field in wire::fields(&encoded)? {
            match (field.number, field.payload) {
                (GRAPH_DEF_FIELD, Some(part)) => parts.push(part),
                _ => def.merge(field.encoded)?,
            }
        }
        let graph_def = if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() };
        Ok(Self { path: path.into(), encoded, def, graph_def })
    }

    fn tags(&self) -> BTreeSet<&str> {
        self.def.meta_info_def.iter().flat_map(|info| &info.tags).map(String::as_str).collect()
    }

    fn collection(&self, name: &str) -> Option<&Kind> {
        self.def.collection_def.get(name)?.kind.as_ref()
    }
}
