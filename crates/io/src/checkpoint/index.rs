//! What an index file says: how many shards there are, and where each tensor lies in them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use weir_core::{Bytes, DType, Dims, Error, PartialShape, Result, bail, element_count, error};
use weir_proto::{BundleEntryProto, BundleHeaderProto, Message, VersionDef};

use super::table;
use crate::files;

pub const FORMAT_VERSION: i32 = 1;

pub fn index_path(prefix: &Path) -> PathBuf {
    files::with_suffix(prefix, ".index")
}

pub fn shard_path(prefix: &Path, shard: i32, shards: i32) -> PathBuf {
    files::with_suffix(prefix, &format!(".data-{shard:05}-of-{shards:05}"))
}

pub fn corrupt(path: &Path, cause: impl Display) -> Error {
    error!(
        DataLoss,
        "a checkpoint file is truncated or corrupt: {cause}. Copy or download '{}' again",
        path.display()
    )
}

#[derive(Debug, Default)]
pub struct Index {
    pub shards: i32,
    pub entries: BTreeMap<Vec<u8>, BundleEntryProto>,
}

impl Index {
    pub fn read(prefix: &Path) -> Result<Self> {
        let path = index_path(prefix);
        Self::decode(&files::read(&path)?, &path)
    }

    /// `path` is for messages.
    pub fn decode(encoded: &Bytes, path: &Path) -> Result<Self> {
        let table = table::decode(encoded).map_err(|cause| corrupt(path, cause))?;
        let mut table = table.into_iter();
        let header = table.next().filter(|(key, _)| key.is_empty());
        let header = header.and_then(|(_, value)| BundleHeaderProto::decode(value).ok());
        let header = header.ok_or_else(|| corrupt(path, "it has no header"))?;
        if header.endianness != 0 {
            bail!(Unimplemented, "big-endian checkpoints are not supported: '{}'", path.display());
        }
        if header.version.is_some_and(|version| version.min_consumer > FORMAT_VERSION) {
            bail!(InvalidArgument, "the checkpoint's format is too new: '{}'", path.display());
        }
        let parse = |(key, value)| match BundleEntryProto::decode(value) {
            Ok(entry) => Ok((key, entry)),
            Err(_) => Err(corrupt(path, "an entry is unreadable")),
        };
        let entries = table.map(parse).collect::<Result<_>>()?;
        let index = Self { shards: header.num_shards, entries };
        if index.shares_bytes() { Err(corrupt(path, "two tensors overlap")) } else { Ok(index) }
    }

    /// If entries could, a small shard would stand for any amount of memory.
    fn shares_bytes(&self) -> bool {
        let stored = self.entries.values().filter(|entry| entry.size > 0);
        let mut places = Vec::from_iter(stored.map(|it| (it.shard_id, it.offset, it.size)));
        places.sort_unstable();
        places.array_windows().any(|&[(shard, offset, size), (next_shard, next_offset, _)]| {
            shard == next_shard && offset.saturating_add(size) > next_offset
        })
    }

    /// The file's contents, were there `shards` shards.
    pub fn encode(&self, shards: i32) -> Vec<u8> {
        let version = Some(VersionDef { producer: FORMAT_VERSION, ..Default::default() });
        let header = BundleHeaderProto { num_shards: shards, endianness: 0, version };
        let entries = self.entries.iter().map(|(key, entry)| (&key[..], entry.encode_to_vec()));
        table::encode([(&[][..], header.encode_to_vec())].into_iter().chain(entries))
    }

    /// Adds an entry, or more parts to that of a partitioned tensor.
    pub fn add(&mut self, key: Vec<u8>, entry: BundleEntryProto) -> Result<()> {
        let Some(known) = self.entries.get_mut(&key) else {
            self.entries.insert(key, entry);
            return Ok(());
        };
        let name = key.escape_ascii();
        if known.slices.is_empty() || entry.slices.is_empty() {
            bail!(InvalidArgument, "tensor '{name}' is saved twice");
        }
        if (known.dtype, &known.shape) != (entry.dtype, &entry.shape) {
            bail!(InvalidArgument, "the parts of tensor '{name}' disagree on its type or shape");
        }
        known.slices.extend(entry.slices);
        Ok(())
    }
}

/// The type and shape in `entry`, if a tensor can have them.
pub fn layout(entry: &BundleEntryProto) -> Option<(DType, Dims)> {
    let dtype = DType::from_number(entry.dtype).ok().filter(|&dtype| dtype != DType::Invalid)?;
    let dims = match &entry.shape {
        Some(shape) => PartialShape::from_proto(shape).ok()?.to_known()?,
        None => Dims::new(),
    };
    element_count(&dims).ok().map(|_| (dtype, dims))
}
