//! Writes a model's files with the variables as they are now.

use std::path::{Path, PathBuf};

use weir_core::{Bytes, Result, ResultExt, Tensor, bail};
use weir_io::files;
use weir_runtime::{Request, RunOptions};

use crate::TrainableModel;

/// The last makes a folder a SavedModel. `fingerprint.pb` is left out, since it vouches for the
/// old weights.
const COPIED: [&str; 5] =
    ["assets", "assets.extra", "keras_metadata.pb", "saved_model.pbtxt", "saved_model.pb"];

/// All but the variables, by their paths in the model. The folder may change after it was loaded.
pub struct Files(Vec<(PathBuf, Bytes)>);

impl Files {
    pub fn read(folder: &Path) -> Result<Self> {
        /// Links can make folders nest for ever.
        const MAX_DEPTH: usize = 16;
        let mut pending = Vec::from_iter(COPIED.iter().rev().map(PathBuf::from));
        let mut found = Vec::new();
        while let Some(inner) = pending.pop() {
            let path = folder.join(&inner);
            if !files::try_exists(&path)? {
                continue;
            }
            if !files::is_folder(&path) {
                found.push((inner, files::read(&path)?));
            } else if inner.components().count() < MAX_DEPTH {
                pending.extend(
                    files::list(&path)?.iter().filter_map(|it| Some(inner.join(it.file_name()?))),
                );
            }
        }
        Ok(Self(found))
    }
}

impl TrainableModel {
    /// Makes `folder` a SavedModel. It may be the one that the model came from.
    pub fn save(&self, folder: &Path) -> Result<()> {
        self.context.executor().wait()?;
        match &self.def.saver_def {
            Some(saver) => {
                let graph = self.session.graph().read();
                let feeds = &[graph.find_output(&saver.filename_tensor_name)?];
                let targets = &[graph.find_output(&saver.save_tensor_name)?.node];
                drop(graph);
                let prefix = Tensor::scalar(files::name_of(&folder.join("variables/variables")))?;
                let request = Request { feeds, fetches: &[], targets };
                self.session
                    .run_once(&request, &[prefix], &RunOptions::default())
                    .within(|| "saving the model")?;
            }
            None if self.variables.is_empty() => {}
            None => bail!(FailedPrecondition, "the model has variables, but no saver"),
        }
        files::discard(&folder.join("fingerprint.pb"));
        self.files
            .0
            .iter()
            .try_for_each(|(inner, contents)| files::replace(&folder.join(inner), contents))
    }
}
