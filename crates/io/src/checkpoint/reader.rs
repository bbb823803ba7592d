//! Reads tensors from a checkpoint.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crc32c::crc32c_append;
use parking_lot::Mutex;
use weir_core::{DType, Dims, Error, Result, ResultExt, Tensor, bail, ensure, error};
use weir_proto::BundleEntryProto;

use super::index::{Index, corrupt, index_path, layout, shard_path};
use super::{Part, masked, strings};
use crate::files::InputFile;

/// A piece of this size is still in cache when its checksum is computed.
const PIECE_BYTES: usize = 256 << 10;

/// An open checkpoint, which many threads can read at once. Tensors are copied out of the files,
/// which may therefore be overwritten afterwards.
#[derive(Debug)]
pub struct Reader {
    prefix: PathBuf,
    index: Index,
    /// Each is opened on first use.
    shards: Mutex<BTreeMap<i32, Arc<InputFile>>>,
}

/// A tensor or a part whose bytes are known to exist.
struct Stored {
    file: Arc<InputFile>,
    offset: u64,
    size: u64,
    checksum: u32,
    dtype: DType,
    dims: Dims,
}

impl Reader {
    pub fn open(prefix: &Path) -> Result<Self> {
        Ok(Self { prefix: prefix.into(), index: Index::read(prefix)?, shards: Mutex::default() })
    }

    /// The names of the tensors, in order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        // The key of a part starts with a zero.
        self.index.entries.keys().map(Vec::as_slice).filter(|key| !key.starts_with(&[0]))
    }

    /// The type and the whole shape of a tensor.
    pub fn describe(&self, name: &[u8]) -> Result<(DType, Dims)> {
        layout(self.entry(name)?).ok_or_else(|| self.bad_entry())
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
        let mut sources: Vec<(Part, Part, Stored)> = Vec::new();
        for (part, entry) in self.parts(name, whole)? {
            let Some(overlap) = part.overlap(wanted) else { continue };
            if sources.iter().any(|(other, ..)| other.overlap(&overlap).is_some()) {
                return Err(self.bad_entry());
            }
            let stored = self.locate(entry, dtype, part.dims())?;
            sources.push((overlap, part, stored));
        }
        let covered: usize = sources.iter().map(|(overlap, ..)| overlap.len()).sum();
        ensure!(covered == wanted.len(), "the checkpoint lacks some parts of a partitioned tensor");
        if let [(_, part, stored)] = &sources[..]
            && part.len() == covered
        {
            return stored.read();
        }
        let mut tensor = Tensor::zeros(dtype, &wanted.dims())?;
        for (overlap, part, stored) in &sources {
            overlap.copy((part, &stored.read()?), (wanted, &mut tensor))?;
        }
        Ok(tensor)
    }

    /// The parts in which a tensor was saved.
    fn parts(&self, name: &[u8], whole: &[usize]) -> Result<Vec<(Part, &BundleEntryProto)>> {
        let entry = self.entry(name)?;
        if entry.slices.is_empty() {
            return Ok(vec![(Part::all(whole), entry)]);
        }
        let parts = entry.slices.iter().map(|slice| {
            let part = Part::from_proto(whole, slice)?;
            let is_all = part.len() == Part::all(whole).len();
            let own = self.index.entries.get(&part.key(name));
            Some((part, own.or(is_all.then_some(entry))?))
        });
        parts.collect::<Option<_>>().ok_or_else(|| self.bad_entry())
    }

    fn locate(&self, entry: &BundleEntryProto, dtype: DType, dims: Dims) -> Result<Stored> {
        if !dtype.is_plain() && dtype != DType::String {
            bail!(Unimplemented, "{dtype} tensors cannot be read from a checkpoint");
        }
        let (Ok(offset), Ok(size)) = (u64::try_from(entry.offset), u64::try_from(entry.size))
        else {
            return Err(self.bad_entry());
        };
        let count = dims.iter().product::<usize>() as u64;
        let fits = match dtype {
            DType::String => count <= size,
            _ => count.checked_mul(dtype.width() as u64) == Some(size),
        };
        if !fits || layout(entry) != Some((dtype, dims.clone())) {
            return Err(self.bad_entry());
        }
        let file = self.shard(entry.shard_id)?;
        file.check_range(offset, size)?;
        Ok(Stored { file, offset, size, checksum: entry.crc32c, dtype, dims })
    }

    fn shard(&self, shard: i32) -> Result<Arc<InputFile>> {
        let mut shards = self.shards.lock();
        if let Some(file) = shards.get(&shard) {
            return Ok(file.clone());
        }
        let file = Arc::new(InputFile::open(&shard_path(&self.prefix, shard, self.index.shards))?);
        shards.insert(shard, file.clone());
        Ok(file)
    }

    fn entry(&self, name: &[u8]) -> Result<&BundleEntryProto> {
        self.index.entries.get(name).ok_or_else(|| {
            let (name, prefix) = (name.escape_ascii(), self.prefix.display());
            error!(NotFound, "the checkpoint has no tensor '{name}': is '{prefix}' the right one?")
        })
    }

    fn bad_entry(&self) -> Error {
        corrupt(&index_path(&self.prefix), "an entry contradicts itself")
    }
}

impl Stored {
    fn read(&self) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(self.dtype, &self.dims)?;
        let crc = if self.dtype == DType::String {
            strings::decode(&self.file.read_range(self.offset, self.size)?, tensor.elements_mut()?)
        } else {
            let mut crc = 0;
            for (index, piece) in tensor.bytes_mut()?.chunks_mut(PIECE_BYTES).enumerate() {
                self.file.read_into(self.offset + (index * PIECE_BYTES) as u64, piece)?;
                crc = crc32c_append(crc, piece);
            }
            Some(crc)
        };
        if crc.map(masked) != Some(self.checksum) {
            return Err(corrupt(self.file.path(), "a tensor's checksum does not match"));
        }
        Ok(tensor)
    }
}
