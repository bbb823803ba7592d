//! Writes checkpoints, and joins several into one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crc32c::crc32c;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_proto::BundleEntryProto;

use super::index::{Index, index_path, shard_path};
use super::publish::publish;
use super::{Part, masked, strings, variants};
use crate::files::{self, Draft, InputFile};

/// A checkpoint of one shard. Whatever was at its prefix stays until [`Writer::finish`].
pub struct Writer {
    prefix: PathBuf,
    data: Draft,
    size: i64,
    index: Index,
}

impl Writer {
    pub fn create(prefix: &Path) -> Result<Self> {
        let shard = shard_path(prefix, 0, 1);
        files::make_folder_of(&shard)?;
        let data = Draft::beside(&shard)?;
        Ok(Self { prefix: prefix.into(), data, size: 0, index: Index::default() })
    }

    pub fn add(&mut self, name: &[u8], tensor: &Tensor) -> Result<()> {
        ensure!(!name.is_empty(), "a tensor in a checkpoint needs a name");
        let offset = self.size;
        let mut write = |bytes: &[u8]| {
            self.size += bytes.len() as i64;
            self.data.append(bytes)
        };
        let crc = match tensor.dtype() {
            DType::String => strings::encode(tensor.elements()?, write)?,
            DType::Variant => variants::encode(tensor.cells()?, write)?,
            dtype if dtype.is_plain() => {
                write(tensor.bytes()?)?;
                crc32c(tensor.bytes()?)
            }
            dtype => bail!(Unimplemented, "{dtype} tensors cannot be saved in a checkpoint"),
        };
        let (size, crc32c) = (self.size - offset, masked(crc));
        let entry = entry_of(tensor.dtype(), tensor.dims());
        self.index.add(name.into(), BundleEntryProto { offset, size, crc32c, ..entry })
    }

    /// Saves `tensor` as one part of the tensor `name`.
    pub fn add_part(&mut self, name: &[u8], part: &Part, tensor: &Tensor) -> Result<()> {
        part.check_holds(tensor)?;
        if part.whole() == tensor.dims() || name.is_empty() {
            return self.add(name, tensor);
        }
        let whole = entry_of(tensor.dtype(), part.whole());
        self.index.add(name.into(), BundleEntryProto { slices: vec![part.to_proto()], ..whole })?;
        self.add(&part.key(name), tensor)
    }

    pub fn finish(mut self) -> Result<()> {
        publish(&self.prefix, &[self.data.settle()?.into()], &self.index)
    }
}

/// Moves the checkpoints at `sources` into one at `destination`. No tensor is copied.
pub fn merge(sources: &[&Path], destination: &Path) -> Result<()> {
    let (mut merged, mut shards) = (Index::default(), Vec::new());
    for source in sources {
        let index = Index::read(source)?;
        let mut renumbered = BTreeMap::new();
        for (key, mut entry) in index.entries {
            if entry.slices.is_empty() {
                entry.shard_id = *renumbered.entry(entry.shard_id).or_insert_with(|| {
                    shards.push(shard_path(source, entry.shard_id, index.shards));
                    shards.len() as i32 - 1
                });
            }
            merged.add(key, entry)?;
        }
        if renumbered.is_empty() {
            shards.push(shard_path(source, 0, index.shards));
        }
    }
    shards.iter().try_for_each(|shard| InputFile::open(shard).map(drop))?;
    // From here on the destination's files change, so none of them may be a source.
    ensure!(!sources.contains(&destination), "a checkpoint cannot be merged into itself");
    files::make_folder_of(&index_path(destination))?;
    publish(destination, &shards, &merged)?;
    sources.iter().for_each(|source| files::discard(&index_path(source)));
    Ok(())
}

fn entry_of(dtype: DType, dims: &[usize]) -> BundleEntryProto {
    let shape = Some(PartialShape::known(dims).to_proto());
    BundleEntryProto { dtype: dtype as i32, shape, ..Default::default() }
}
