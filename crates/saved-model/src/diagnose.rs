//! Says why a path is not a model that loads, and what to do. Codes are TensorFlow's. Some callers
//! keep only a message's start, so paths, which may be long, come last.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use weir_core::{Code, Error, Result, error};
use weir_io::files;

use crate::file_kind::FileKind;
use crate::meta_graph::{FILE_NAMES, model_file};

/// How many entries of a folder are looked at, and how many are named.
const MAX_SEARCHED: usize = 200;
const MAX_NAMED: usize = 8;

/// `path` holds no `saved_model.pb`.
pub fn no_model(path: &Path) -> Error {
    let (shown, parent) = (path.display(), files::folder_of(path));
    if let Err(remote) = files::path_of(&files::name_of(path)) {
        return remote;
    }
    if let Err(refusal) = files::stat(path) {
        if files::is_remote(path) && refusal.code() != Code::NotFound {
            return refusal;
        }
        return error!(NotFound, "the model's folder does not exist. Check the path '{shown}'");
    }
    if files::is_folder(path) {
        return no_model_in_folder(path);
    }
    match FileKind::of(path) {
        Some(FileKind::SavedModel | FileKind::SavedModelText)
            if FILE_NAMES.iter().any(|name| path.ends_with(name)) =>
        {
            let parent = parent.display();
            error!(NotFound, "the path is the model's file, not its folder. Pass '{parent}'")
        }
        Some(kind) => wrong_kind(Code::NotFound, "the path is", kind, path),
        None => error!(NotFound, "the path is a file, but a SavedModel is a folder: '{shown}'"),
    }
}

fn no_model_in_folder(folder: &Path) -> Error {
    let entries = match files::list(folder) {
        Ok(entries) => entries,
        Err(refusal) => return refusal,
    };
    let entries = &entries[..entries.len().min(MAX_SEARCHED)];
    let is_model = |folder: &Path| matches!(model_file(folder), Ok(Some(_)));
    let models: Vec<_> = entries.iter().filter(|entry| is_model(entry)).collect();
    let quoted = |path: &&PathBuf| format!("'{}'", path.display());
    let named = models.iter().take(MAX_NAMED).map(quoted).collect::<Vec<_>>().join(", ");
    let (shown, parent) = (folder.display(), files::folder_of(folder));
    let has_ending = |end| entries.iter().any(|entry| entry.extension().is_some_and(|e| e == end));
    let other_kind = || entries.iter().find_map(|entry| Some((FileKind::of(entry)?, entry)));
    match models.len() {
        1 => error!(NotFound, "the SavedModel is one folder further down. Pass {named}"),
        count @ 2.. => {
            error!(NotFound, "the folder holds {count} SavedModels or versions. Pass one: {named}")
        }
        _ if is_model(parent) => {
            error!(NotFound, "the SavedModel is one folder further up. Pass '{}'", parent.display())
        }
        _ if let Some((kind, path)) = other_kind() => {
            wrong_kind(Code::NotFound, "the folder holds", kind, path)
        }
        _ if has_ending("index") => error!(
            NotFound,
            "the folder holds a checkpoint, not a SavedModel. Restore it in Python and export the \
             model with tf.saved_model.save: '{shown}'"
        ),
        _ => error!(
            NotFound,
            "the folder has no saved_model.pb or saved_model.pbtxt. Pass the folder that the model \
             was exported to, not '{shown}'"
        ),
    }
}

/// The model's file at `path` is not what its name says.
pub fn unreadable(path: &Path, code: Code, cause: impl Display) -> Error {
    let (name, shown) = (file_name(path), path.display());
    let is_text = path.ends_with(FILE_NAMES[1]);
    let own = if is_text { FileKind::SavedModelText } else { FileKind::SavedModel };
    if let Some(kind) = FileKind::of(path).filter(|&kind| kind != own) {
        return wrong_kind(code, format_args!("{name} is"), kind, path);
    }
    let advice = "Copy or download it again";
    Error::new(code, format_args!("{name} is truncated or corrupt. {advice}: '{shown}' ({cause})"))
}

/// A pointer is a valid vocabulary, so it would load and then give wrong answers.
pub fn check_asset(path: &Path) -> Result<()> {
    lfs_pointer(Code::DataLoss, path).map_or(Ok(()), Err)
}

/// Restoring or initializing the model in `folder` gave `failure`.
pub fn failed_start(folder: &Path, failure: Error) -> Error {
    let weights = files::list(&folder.join("variables")).unwrap_or_default();
    weights.iter().find_map(|path| lfs_pointer(failure.code(), path)).unwrap_or(failure)
}

fn lfs_pointer(code: Code, path: &Path) -> Option<Error> {
    let kind = FileKind::of(path).filter(|&kind| kind == FileKind::LfsPointer)?;
    Some(wrong_kind(code, format_args!("{} is", file_name(path)), kind, path))
}

fn wrong_kind(code: Code, subject: impl Display, kind: FileKind, path: &Path) -> Error {
    let ((what, advice), path) = (kind.explain(), path.display());
    let contrast = match kind {
        FileKind::LfsPointer | FileKind::SavedModel | FileKind::SavedModelText => "",
        _ => ", not a SavedModel",
    };
    Error::new(code, format_args!("{subject} {what}{contrast}. {advice}: '{path}'"))
}

fn file_name(path: &Path) -> impl Display {
    path.file_name().unwrap_or_default().display()
}
