//! Saves tensors to files and restores them.

use std::path::Path;
use std::sync::OnceLock;

use weir_core::{
    Bytes, Code, DType, Dim, Error, PartialShape, Result, Tensor, bail, ensure, error, merge_dims,
};
use weir_graph::{Fact, Node};
use weir_io::checkpoint::{self, Part, Reader, Writer};
use weir_io::files;
use weir_op::shape::require_scalars;
use weir_op::state::scalar;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("RestoreV2", restore_shape, restore),
    Op::new("SaveV2", save_shape, save),
    Op::new("MergeV2Checkpoints", merge_shape, merge),
    Op::new("Restore", old_restore_shape, old_restore),
    Op::new("RestoreSlice", old_restore_shape, old_restore),
    Op::new("Save", old_save_shape, old_save),
    Op::new("SaveSlices", old_save_shape, old_save),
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
    slices.elements()?.iter().map(part_fact).collect()
}

fn part_fact(slice: &Bytes) -> Result<Fact> {
    let part = part_of(slice).map_err(|cause| Error::new(Code::InvalidArgument, cause))?;
    Ok(part.map(|part| PartialShape::known(&part.dims())).unwrap_or_default().into())
}

fn check_type(reader: &Reader, name: &[u8], wanted: DType) -> Result<()> {
    let (stored, name) = (reader.describe(name)?.0, name.escape_ascii());
    ensure!(stored == wanted, "the checkpoint holds {stored}, not {wanted}, for '{name}'");
    Ok(())
}

fn read(reader: &Reader, name: &[u8], part: Option<&Part>) -> Result<Tensor> {
    part.map_or_else(|| reader.read(name), |part| reader.read_part(name, part))
}

fn restore(node: &Node) -> Result<Kernel> {
    let dtypes: Vec<DType> = node.attr("dtypes")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let requests = requests(&inputs[1], &inputs[2], dtypes.len())?;
        let reader = Reader::open(path_in(&inputs[0])?)?;
        for ((name, _), &wanted) in requests.iter().zip(&dtypes) {
            check_type(&reader, name, wanted)?;
        }
        let tensors = vec![OnceLock::new(); requests.len()];
        context.pool.run(requests.len(), |index| {
            let (name, part) = &requests[index];
            tensors[index].get_or_init(|| read(&reader, name, part.as_ref()));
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
            if files::try_exists(&checkpoint::index_path(source))? {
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

fn old_restore_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(inputs)?;
    let slice = inputs.get(2).and_then(|slice| slice.value());
    Ok(vec![slice.map_or(Ok(Fact::default()), |slice| part_fact(slice.item()?))?])
}

fn old_restore(node: &Node) -> Result<Kernel> {
    let (dtype, shard) = (node.attr("dt")?, node.attr::<i64>("preferred_shard")?);
    ensure!(shard >= -1, "preferred_shard cannot be {shard}");
    Ok(Kernel::new(move |_, inputs| {
        let first = |at: usize| {
            let strings = inputs[at].elements::<Bytes>()?;
            strings.first().ok_or_else(|| error!(InvalidArgument, "input {at} is empty"))
        };
        let (name, reader) = (first(1)?, Reader::open_version1(path_in(&inputs[0])?)?);
        check_type(&reader, name, dtype)?;
        let part = if inputs.len() > 2 { part_of(first(2)?)? } else { None };
        read(&reader, name, part.as_ref())
    }))
}

/// The first input that is a tensor to save. After the file's name come the tensors' names, and
/// perhaps their slices.
fn first_saved(node: &Node) -> usize {
    node.signature().inputs.len() - 1
}

fn old_save_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (described, saved) = inputs.split_at(first_saved(node));
    require_scalars(&described[..1])?;
    for strings in &described[1..] {
        strings.shape.merge(&PartialShape::known(&[saved.len()]))?;
    }
    Ok(Vec::new())
}

fn old_save(node: &Node) -> Result<Kernel> {
    let first = first_saved(node);
    Ok(Kernel::action(move |_, inputs| {
        let flat = |at: usize| inputs[at].clone().reshaped(&[inputs[at].len()]);
        let names = flat(1)?;
        let slices = if first > 2 { flat(2) } else { Tensor::zeros(DType::String, names.dims()) };
        let requests = requests(&names, &slices?, inputs.len() - first)?;
        let tensors = requests.into_iter().zip(inputs.iter().skip(first));
        let tensors = tensors.map(|((name, part), tensor)| (name, part, tensor));
        checkpoint::save_version1(path_in(&inputs[0])?, tensors)
    }))
}
