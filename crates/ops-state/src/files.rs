//! Names, finds, reads and writes whole files.

use weir_core::{Bytes, DType, PartialShape, Result, Tensor, bail, element_count, ensure, error};
use weir_graph::{Fact, Node};
use weir_io::files::{self, InputFile};
use weir_io::glob;
use weir_op::state::{only_scalars, scalar};
use weir_op::{Effects, Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("ShardedFilename", only_scalars, sharded_filename),
    Op::new("ShardedFilespec", only_scalars, sharded_filespec),
    Op::new("MatchingFiles", matching_shape, matching).with_effects(Effects::Volatile),
    Op::new("ReadFile", only_scalars, read_file).with_effects(Effects::Volatile),
    Op::new("WriteFile", only_scalars, write_file),
    Op::new("ImmutableConst", constant_shape, constant),
];

fn with_suffix(name: &Tensor, suffix: &str) -> Result<Tensor> {
    Tensor::scalar(Bytes::from([scalar::<Bytes>(name)?, suffix.as_bytes()].concat()))
}

fn sharded_filename(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let (shard, shards) = (scalar::<i32>(&inputs[1])?, scalar::<i32>(&inputs[2])?);
        with_suffix(&inputs[0], &format!("-{shard:05}-of-{shards:05}"))
    }))
}

fn sharded_filespec(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        with_suffix(&inputs[0], &format!("-?????-of-{:05}", scalar::<i32>(&inputs[1])?))
    }))
}

fn matching_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = &inputs[0].shape;
    ensure!(shape.rank() <= Some(1), "the patterns must be a scalar or a vector, not {shape}");
    Ok(vec![PartialShape::of_rank(1).into()])
}

fn matching(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let dims = inputs[0].dims();
        ensure!(dims.len() <= 1, "the patterns must be a scalar or a vector, not {dims:?}");
        let mut names = Vec::new();
        for pattern in inputs[0].elements::<Bytes>()? {
            context.interruptions.check()?;
            let local = files::path_of(pattern)?;
            let scheme = &pattern[..pattern.len() - local.as_os_str().len()];
            let found = glob::matching(local).into_iter().map(|path| files::name_of(&path));
            names.extend(found.map(|name| Bytes::from([scheme, &name].concat())));
        }
        names.sort();
        Tensor::new(&[names.len()], &names)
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
        files::replace(files::path_of(path)?, contents)
    }))
}

fn constant_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![node.attr::<PartialShape>("shape")?.into()])
}

/// The elements are the first bytes of a file. Like a checkpoint, it is read and not mapped.
fn constant(node: &Node) -> Result<Kernel> {
    let (dtype, shape): (DType, PartialShape) = (node.attr("dtype")?, node.attr("shape")?);
    let name: Bytes = node.attr("memory_region_name")?;
    let unknown = || error!(InvalidArgument, "a constant cannot have the unknown shape {shape}");
    let dims = shape.to_known().ok_or_else(unknown)?;
    if dtype == DType::String {
        bail!(Unimplemented, "a constant in a file cannot have type {dtype}");
    }
    ensure!(dtype.is_plain(), "a constant in a file cannot have type {dtype}");
    let size = element_count(&dims)?.saturating_mul(dtype.width()) as u64;
    Ok(Kernel::new(move |context, _| {
        let file = InputFile::open(files::path_of(&name)?)?;
        if file.size() < size {
            let (path, found) = (file.path().display(), file.size());
            bail!(Internal, "the constant needs {size} bytes, but '{path}' has {found}");
        }
        let mut constant = context.allocate(dtype, &dims)?;
        file.read_into(0, constant.bytes_mut()?).map(|()| constant)
    }))
}
