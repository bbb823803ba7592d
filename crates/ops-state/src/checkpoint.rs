//! Saves tensors to files and restores them.

use std::path::Path;
use std::sync::OnceLock;

use weir_core::{
    Bytes, Code, DType, Dim, Error, PartialShape, Result, Tensor, bail, ensure, merge_dims,
};
use weir_graph::{Fact, Node};
use weir_io::checkpoint::{self, Part, Reader, Writer};
use weir_io::files::{self, Draft};
use weir_op::{Effects, Kernel, Op};

use crate::common::{only_scalars, require_scalars, scalar};

pub const OPS: &[Op] = &[
    Op::new("RestoreV2", restore_shape, restore),
    Op::new("SaveV2", save_shape, save),
    Op::new("MergeV2Checkpoints", merge_shape, merge),
    Op::new("ShardedFilename", only_scalars, sharded_filename),
    Op::new("ReadFile", only_scalars, read_file).with_effects(Effects::Volatile),
    Op::new("WriteFile", only_scalars, write_file),
];

/// The name of each of `count` tensors, and which part of it is meant.
fn requests<'a>(
    names: &'a Tensor,
    slices: &Tensor,
    count: usize,
) -> Result<Vec<(&'a Bytes, Option<Part>)>> {
    let ([named], [sliced]) = (names.with_rank()?, slices.with_rank()?);
    let agree = named == count && sliced == count;
    ensure!(agree, "got {named} names and {sliced} slices for {count} tensors");
    let pairs = names.elements()?.iter().zip(slices.elements()?);
    pairs.map(|(name, slice)| Ok((name, part_of(slice)?))).collect()
}

fn part_of(slice: &Bytes) -> Result<Option<Part>> {
    (!slice.is_empty()).then(|| Part::parse(slice)).transpose()
}

fn path_in(tensor: &Tensor) -> Result<&Path> {
    files::path_of(tensor.item::<Bytes>()?)
}

/// Returns how many tensors are named, if that is known.
fn check_requests(inputs: &[&Fact]) -> Result<Dim> {
    require_scalars(&inputs[..1])?;
    let ([names], [slices]) = (inputs[1].shape.with_rank()?, inputs[2].shape.with_rank()?);
    merge_dims(names, slices)
}

fn restore_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (count, named) = (node.outputs().len(), check_requests(inputs)?);
    let Some(slices) = inputs[2].value() else { return Ok(vec![Fact::default(); count]) };
    merge_dims(named, Some(count))?;
    let shape = |part: Part| PartialShape::known(&part.dims());
    let fact = |slice| Ok(part_of(slice)?.map(shape).unwrap_or_default().into());
    let facts: Result<_> = slices.elements()?.iter().map(fact).collect();
    facts.map_err(|cause| Error::new(Code::InvalidArgument, cause))
}

fn restore(node: &Node) -> Result<Kernel> {
    let dtypes: Vec<DType> = node.attr("dtypes")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let requests = requests(&inputs[1], &inputs[2], dtypes.len())?;
        let reader = Reader::open(path_in(&inputs[0])?)?;
        for ((name, _), &wanted) in requests.iter().zip(&dtypes) {
            let (stored, name) = (reader.describe(name)?.0, name.escape_ascii());
            ensure!(stored == wanted, "the checkpoint holds {stored}, not {wanted}, for '{name}'");
        }
        let tensors = vec![OnceLock::new(); requests.len()];
        context.pool.run(requests.len(), |index| {
            tensors[index].get_or_init(|| match &requests[index] {
                (name, Some(part)) => reader.read_part(name, part),
                (name, None) => reader.read(name),
            });
        });
        tensors.into_iter().filter_map(OnceLock::into_inner).collect()
    }))
}

fn save_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    merge_dims(check_requests(inputs)?, Some(inputs.len() - 3)).map(|_| Vec::new())
}

fn save(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        let requests = requests(&inputs[1], &inputs[2], inputs.len() - 3)?;
        let mut writer = Writer::create(path_in(&inputs[0])?)?;
        for ((name, part), tensor) in requests.iter().zip(inputs.iter().skip(3)) {
            match part {
                Some(part) => writer.add_part(name, part, tensor)?,
                None => writer.add(name, tensor)?,
            }
        }
        writer.finish()
    }))
}

fn merge_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.with_rank::<1>()?;
    require_scalars(&inputs[1..]).map(|()| Vec::new())
}

fn merge(node: &Node) -> Result<Kernel> {
    let removes_folders: bool = node.attr("delete_old_dirs")?;
    let may_be_missing: bool = node.attr("allow_missing_files")?;
    Ok(Kernel::action(move |_, inputs| {
        inputs[0].with_rank::<1>()?;
        let destination = files::path_of(scalar::<Bytes>(&inputs[1])?)?;
        let mut sources = Vec::new();
        for name in inputs[0].elements::<Bytes>()? {
            let source = files::path_of(name)?;
            if files::exists(&checkpoint::index_path(source)) {
                sources.push(source);
            } else if !may_be_missing {
                bail!(InvalidArgument, "there is no checkpoint to merge at '{}'", source.display());
            }
        }
        ensure!(!sources.is_empty(), "there is no checkpoint to merge");
        checkpoint::merge(&sources, destination)?;
        if removes_folders {
            sources.iter().for_each(|source| files::discard(files::folder_of(source)));
        }
        Ok(())
    }))
}

fn sharded_filename(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let (shard, shards) = (scalar::<i32>(&inputs[1])?, scalar::<i32>(&inputs[2])?);
        let suffix = format!("-{shard:05}-of-{shards:05}");
        context.scalar(Bytes::from([scalar::<Bytes>(&inputs[0])?, suffix.as_bytes()].concat()))
    }))
}

fn read_file(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        context.scalar(files::read(files::path_of(scalar::<Bytes>(&inputs[0])?)?)?)
    }))
}

fn write_file(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        let (path, contents) = (scalar::<Bytes>(&inputs[0])?, scalar::<Bytes>(&inputs[1])?);
        let path = files::path_of(path)?;
        files::make_folder_of(path)?;
        let mut draft = Draft::beside(path)?;
        draft.append(contents)?;
        files::rename(draft.settle()?, path)
    }))
}
