//! Replaces a checkpoint so that its prefix holds the old one or the new one at every moment.
//!
//! Renaming replaces only one file at a time, and a new shard under an old index is garbage. But
//! a shard's name holds the shard count, and that comes from the index. So when the old and new
//! names would clash, the new checkpoint first appears with one more shard, which no tensor uses.

use std::path::{Path, PathBuf};

use weir_core::Result;

use super::index::{Index, index_path, shard_path};
use crate::files;

enum Step {
    Duplicate { from: PathBuf, to: PathBuf },
    Rename { from: PathBuf, to: PathBuf },
    WriteIndex { shards: i32 },
    Discard(PathBuf),
}

/// Makes the finished files `shards` and `index` the checkpoint at `prefix`.
pub fn publish(prefix: &Path, shards: &[PathBuf], index: &Index) -> Result<()> {
    steps(prefix, shards)?.iter().try_for_each(|step| step.take(prefix, index))
}

/// That of the checkpoint at `prefix`, if there is one. A failure to read its index does not show
/// that there is none.
fn shard_count(prefix: &Path) -> Result<Option<i32>> {
    let path = index_path(prefix);
    if !files::try_exists(&path)? {
        return Ok(None);
    }
    Ok(Index::decode(&files::read(&path)?, &path).ok().map(|old| old.shards))
}

fn steps(prefix: &Path, shards: &[PathBuf]) -> Result<Vec<Step>> {
    let count = shards.len() as i32;
    let moves = |total| {
        (0..).zip(shards).map(move |(shard, from)| (from.clone(), shard_path(prefix, shard, total)))
    };
    let clashes = shard_count(prefix)? == Some(count);
    let mut steps = Vec::new();
    if clashes {
        steps.extend(moves(count + 1).map(|(from, to)| Step::Duplicate { from, to }));
        steps.push(Step::WriteIndex { shards: count + 1 });
    }
    steps.extend(moves(count).map(|(from, to)| Step::Rename { from, to }));
    steps.push(Step::WriteIndex { shards: count });
    if clashes {
        steps.extend(moves(count + 1).map(|(_, detour)| Step::Discard(detour)));
    }
    Ok(steps)
}

impl Step {
    fn take(&self, prefix: &Path, index: &Index) -> Result<()> {
        match self {
            Self::Duplicate { from, to } => files::duplicate(from, to),
            Self::Rename { from, to } => files::rename(from, to),
            Self::WriteIndex { shards } => {
                files::replace(&index_path(prefix), &index.encode(*shards))
            }
            Self::Discard(path) => {
                files::discard(path);
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use weir_core::Tensor;

    use super::*;
    use crate::checkpoint::{Reader, Writer};

    fn save(prefix: &Path, values: &[i32]) {
        let mut writer = Writer::create(prefix).unwrap();
        writer.add(b"x", &Tensor::new(&[values.len()], values).unwrap()).unwrap();
        writer.finish().unwrap();
    }

    #[test]
    fn a_save_that_stops_after_any_step_leaves_a_whole_checkpoint() {
        let folder = tempfile::tempdir().unwrap();
        let (prefix, source) = (folder.path().join("model"), folder.path().join("source"));
        save(&prefix, &[1, 2]);
        save(&source, &[3, 4, 5]);
        let index = Index::read(&source).unwrap();
        let seen = steps(&prefix, &[shard_path(&source, 0, 1)]).unwrap().into_iter().map(|step| {
            step.take(&prefix, &index).unwrap();
            Reader::open(&prefix).unwrap().read(b"x").unwrap().len()
        });
        assert_eq!(seen.collect::<Vec<_>>(), [2, 3, 3, 3, 3]);
        let left = [shard_path(&prefix, 0, 1), index_path(&prefix), index_path(&source)];
        assert_eq!(files::list(folder.path()).unwrap(), left);
    }
}
