//! Finds tensors in a version 2 checkpoint.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crc32c::crc32c_append;
use parking_lot::Mutex;
use weir_core::{DType, Dims, Error, Result, Tensor, bail};
use weir_proto::BundleEntryProto;

use super::index::{Index, corrupt, index_path, layout, shard_path};
use super::reader::{Format, Load, no_tensor};
use super::{Part, masked, strings, variants};
use crate::files::{self, InputFile};

/// A piece of this size is still in cache when its checksum is computed.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Bundle {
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

impl Format for Bundle {
    fn names(&self) -> Vec<&[u8]> {
        // The key of a part starts with a zero.
        self.index.entries.keys().map(Vec::as_slice).filter(|key| !key.starts_with(&[0])).collect()
    }

    fn describe(&self, name: &[u8]) -> Result<(DType, Dims)> {
        layout(self.entry(name)?).ok_or_else(|| self.bad_entry())
    }

    fn parts(&self, name: &[u8], whole: &[usize]) -> Result<Vec<Part>> {
        let slices = &self.entry(name)?.slices;
        if slices.is_empty() {
            return Ok(vec![Part::all(whole)]);
        }
        let parts = slices.iter().map(|slice| Part::from_proto(whole, slice));
        parts.collect::<Option<_>>().ok_or_else(|| self.bad_entry())
    }

    fn locate(&self, name: &[u8], dtype: DType, part: &Part) -> Result<Load> {
        let (entry, is_all) = (self.entry(name)?, part.dims()[..] == *part.whole());
        let own = self.index.entries.get(&part.key(name)).filter(|_| !entry.slices.is_empty());
        let entry = own.or(is_all.then_some(entry)).ok_or_else(|| self.bad_entry())?;
        let stored = self.stored(entry, dtype, part.dims())?;
        Ok(Box::new(move || stored.read()))
    }

    fn overlapping(&self) -> Error {
        self.bad_entry()
    }
}

impl Bundle {
    pub fn open(prefix: &Path) -> Result<Self> {
        Ok(Self { prefix: prefix.into(), index: Index::read(prefix)?, shards: Mutex::default() })
    }

    fn stored(&self, entry: &BundleEntryProto, dtype: DType, dims: Dims) -> Result<Stored> {
        if !dtype.is_plain() && !matches!(dtype, DType::String | DType::Variant) {
            bail!(Unimplemented, "{dtype} tensors cannot be read from a checkpoint");
        }
        let (Ok(offset), Ok(size)) = (u64::try_from(entry.offset), u64::try_from(entry.size))
        else {
            return Err(self.bad_entry());
        };
        let count = dims.iter().product::<usize>() as u64;
        let fits = match dtype {
            DType::String | DType::Variant => count <= size,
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
        self.index.entries.get(name).ok_or_else(|| no_tensor(name, &self.prefix))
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
        } else if self.dtype == DType::Variant {
            variants::decode(&self.file.read_range(self.offset, self.size)?, tensor.cells_mut()?)
        } else {
            let (bytes, mut crc) = (tensor.bytes_mut()?, 0);
            weir_kernels::prefault(bytes);
            // A request to a remote file costs far more than a miss of the cache.
            let step = if files::is_remote(self.file.path()) { usize::MAX } else { PIECE_BYTES };
            for (index, piece) in bytes.chunks_mut(step).enumerate() {
                self.file.read_into(self.offset + (index * step) as u64, piece)?;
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
