//! Reads tensors from a checkpoint of either version.

use std::fmt::Debug;
use std::path::Path;

use weir_core::{DType, Dims, Error, Result, ResultExt, Tensor, ensure, error};

use super::bundle::Bundle;
use super::version1::Shards;
use super::{Part, index_path};
use crate::{files, glob};

/// Each part of a tensor is compared with every other.
const MAX_PARTS: usize = 1 << 14;

/// An open checkpoint, which many threads can read at once. Tensors are copied out of the files,
/// which may therefore be overwritten afterwards.
#[derive(Debug)]
pub struct Reader(Box<dyn Format>);

/// Reads a part that is known to exist.
pub(super) type Load = Box<dyn FnOnce() -> Result<Tensor>>;

/// What the versions do differently.
pub(super) trait Format: Debug + Send + Sync {
    fn names(&self) -> Vec<&[u8]>;
    fn describe(&self, name: &[u8]) -> Result<(DType, Dims)>;
    /// The parts in which a tensor was saved.
    fn parts(&self, name: &[u8], whole: &[usize]) -> Result<Vec<Part>>;
    fn locate(&self, name: &[u8], dtype: DType, part: &Part) -> Result<Load>;
    /// The error for parts that overlap.
    fn overlapping(&self) -> Error;
}

impl Reader {
    /// Opens the version 2 checkpoint at a prefix, or else version 1 files that match it.
    pub fn open(prefix: &Path) -> Result<Self> {
        if files::exists(&index_path(prefix)) || glob::matching(prefix).is_empty() {
            return Self::open_version2(prefix);
        }
        Self::open_version1(prefix)
    }

    pub fn open_version1(pattern: &Path) -> Result<Self> {
        Ok(Self(Box::new(Shards::open(pattern)?)))
    }

    pub fn open_version2(prefix: &Path) -> Result<Self> {
        Ok(Self(Box::new(Bundle::open(prefix)?)))
    }

    /// The names of the tensors, in order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.names().into_iter()
    }

    /// The type and the whole shape of a tensor.
    pub fn describe(&self, name: &[u8]) -> Result<(DType, Dims)> {
        self.0.describe(name)
    }

    pub fn read(&self, name: &[u8]) -> Result<Tensor> {
        self.read_part(name, &Part::all(&self.describe(name)?.1))
    }

    /// Reads any part of a tensor, however the tensor was cut when it was saved.
    pub fn read_part(&self, name: &[u8], wanted: &Part) -> Result<Tensor> {
        let (dtype, whole) = self.describe(name)?;
        self.assemble(name, dtype, &whole, wanted)
            .within(|| format!("tensor '{}'", name.escape_ascii()))
    }

    fn assemble(&self, name: &[u8], dtype: DType, whole: &Dims, wanted: &Part) -> Result<Tensor> {
        let expected = wanted.whole();
        ensure!(expected == &whole[..], "the checkpoint has shape {whole:?}, not {expected:?}");
        let mut sources: Vec<(Part, Part, Load)> = Vec::new();
        let parts = self.0.parts(name, whole)?;
        ensure!(parts.len() <= MAX_PARTS, "it has {} parts, more than {MAX_PARTS}", parts.len());
        for part in parts {
            let Some(overlap) = part.overlap(wanted) else { continue };
            if sources.iter().any(|(other, ..)| other.meets(&overlap)) {
                return Err(self.0.overlapping());
            }
            let load = self.0.locate(name, dtype, &part)?;
            sources.push((overlap, part, load));
        }
        let covered: usize = sources.iter().map(|(overlap, ..)| overlap.len()).sum();
        ensure!(covered == wanted.len(), "the checkpoint lacks some parts of a partitioned tensor");
        if matches!(&sources[..], [(_, part, _)] if part.len() == covered) {
            return sources.remove(0).2();
        }
        let mut tensor = Tensor::zeros(dtype, &wanted.dims())?;
        for (overlap, part, load) in sources {
            overlap.copy((&part, &load()?), (wanted, &mut tensor))?;
        }
        Ok(tensor)
    }
}

pub(super) fn no_tensor(name: &[u8], checkpoint: &Path) -> Error {
    let (name, checkpoint) = (name.escape_ascii(), checkpoint.display());
    error!(NotFound, "the checkpoint has no tensor '{name}': is '{checkpoint}' the right one?")
}
