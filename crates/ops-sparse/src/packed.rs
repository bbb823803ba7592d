//! Sparse tensors packed into strings, variants or handles, so that they can be batched as dense
//! ones are.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{
    Bytes, DType, Object, Opaque, Result, Tensor, ensure, error, try_encoded, try_filled,
    try_joined,
};
use weir_graph::{Fact, Node};
use weir_op::{Context, Inputs, Kernel, Op, Outputs};
use weir_proto::{Message, TensorProto, wire};

use crate::layout::{Entries, Sparse, joined, size, unravel};
use crate::shape::{check_ranks, facts, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new("SerializeSparse", packed_shape, serialize),
    Op::new("SerializeManySparse", packed_shape, serialize),
    Op::new("DeserializeSparse", deserialized_shape, deserialize),
    Op::new("DeserializeManySparse", deserialized_shape, deserialize),
    Op::new("AddSparseToTensorsMap", packed_shape, store),
    Op::new("AddManySparseToTensorsMap", packed_shape, store),
    Op::new(
        "TakeManySparseFromTensorsMap",
        |_, inputs| check_ranks(inputs, &[1]).and_then(|()| sparse_facts(None)),
        take,
    ),
];

/// Indices, values and a dense shape.
type Parts = [Tensor; 3];

/// One part, as the element of a variant tensor.
#[derive(Debug)]
struct SparsePart(Tensor);

impl Opaque for SparsePart {}

#[derive(Debug, Default)]
struct SparseTensorsMap(Mutex<Stored>);

#[derive(Debug, Default)]
struct Stored {
    by_handle: FxHashMap<i64, Parts>,
    next_handle: i64,
}

impl Opaque for SparseTensorsMap {}

fn is_batched(node: &Node) -> bool {
    node.op().contains("Many")
}

fn packed_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_ranks(inputs, &[2, 1, 1])?;
    let rows = inputs[2].as_shape().ok().and_then(|shape| shape.dim(0));
    let (rows, parts) = (is_batched(node).then_some(rows), node.op().starts_with("Serialize"));
    facts([&rows.into_iter().chain(parts.then_some(Some(3))).collect::<Vec<_>>()])
}

fn deserialized_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = &inputs[0].shape;
    if is_batched(node) {
        shape.with_rank::<2>()?;
    }
    let fits = shape.rank() != Some(0) && shape.dim(-1).is_none_or(|parts| parts == 3);
    ensure!(fits, "the last axis of shape {shape} must have size 3");
    sparse_facts(None)
}

/// The sparse tensor that the inputs make, or each of its rows.
fn unstack(context: &Context, inputs: &Inputs, is_batched: bool) -> Result<Vec<Parts>> {
    if !is_batched {
        let ([_, _], [_]) = (inputs[0].with_rank()?, inputs[1].with_rank()?);
        inputs[2].with_rank::<1>()?;
        let [indices, values, shape] = inputs.first().map(|part| part.clone().into_private());
        return Ok(vec![[indices?, values?, shape?]]);
    }
    let sparse = Sparse::new(inputs.first())?;
    ensure!(sparse.rank() > 1, "a batch of shape {:?} must have two axes or more", sparse.shape);
    sparse.check_canonical()?;
    let parts = |entries: &Entries| -> Result<Parts> {
        let parts = entries.finish(context, sparse.values, &sparse.shape[1..])?;
        Ok(std::array::from_fn(|at| parts[at].clone()))
    };
    let mut batch = try_filled(parts(&Entries::default())?, sparse.row_count()?)?;
    let mut origins = 0..;
    for row in sparse.rows()?.chunk_by(|a, b| a == b) {
        let mut entries = Entries::default();
        for origin in origins.by_ref().take(row.len()) {
            entries.push(sparse.indices.get(origin)[1..].iter().copied(), origin)?;
        }
        batch[row[0]] = parts(&entries)?;
    }
    Ok(batch)
}

/// One tensor whose leading axes are `batch`. The others are as long as the longest member's.
fn stack(context: &Context, members: &[Parts], batch: &[usize], dtype: DType) -> Result<Outputs> {
    ensure!(!members.is_empty(), "there must be at least one sparse tensor");
    let mut inner = try_filled(0, members[0][2].len())?;
    let (mut entries, mut place) = (Entries::default(), vec![0; batch.len()]);
    for (position, member) in members.iter().enumerate() {
        let (sparse, rank) = (Sparse::new(member.each_ref())?, inner.len());
        ensure!(sparse.rank() == rank, "cannot batch ranks {rank} and {}", sparse.rank());
        for (longest, &dim) in inner.iter_mut().zip(sparse.shape) {
            *longest = if batch.is_empty() { dim } else { size(dim).map(|_| dim.max(*longest))? };
        }
        unravel(position, batch, &mut place);
        for index in sparse.indices.iter() {
            entries.push(place.iter().chain(index).copied(), entries.count())?;
        }
    }
    let shape: Vec<i64> = batch.iter().map(|&dim| dim as i64).chain(inner).collect();
    let values = joined(context, dtype, members.iter().map(|member| &member[1]))?;
    entries.finish(context, &values, &shape)
}

fn serialize(node: &Node) -> Result<Kernel> {
    let (dtype, is_batched) = (node.outputs()[0].dtype, is_batched(node));
    Ok(Kernel::new(move |context, inputs| {
        let members = unstack(context, inputs, is_batched)?;
        let mut packed =
            context.allocate(dtype, &[members.len(), 3][usize::from(!is_batched)..])?;
        for (at, part) in members.into_iter().flatten().enumerate() {
            match dtype {
                DType::String => packed.elements_mut()?[at] = encode(&part)?,
                _ => packed.cells_mut()?[at] = Object::new(Arc::new(SparsePart(part))),
            }
        }
        Ok(packed)
    }))
}

/// A `TensorProto` with TensorFlow's very bytes, which packs strings too: lengths, then contents.
fn encode(part: &Tensor) -> Result<Bytes> {
    let mut proto = part.to_proto()?;
    if part.dtype() == DType::String {
        let (mut pieces, mut lengths) = (std::mem::take(&mut proto.string_val), Vec::new());
        pieces.iter().for_each(|string| wire::encode_varint(string.len() as u64, &mut lengths));
        pieces.insert(0, lengths.into());
        proto.tensor_content = try_joined(&pieces, b"")?;
    }
    try_encoded(&proto)
}

fn deserialize(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[1].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let packed = &inputs[0];
        let batch = packed.dims().strip_suffix(&[3]).ok_or_else(|| {
            error!(InvalidArgument, "the last axis of shape {:?} must have size 3", packed.dims())
        })?;
        let part = |at: usize| match packed.dtype() {
            DType::String => match TensorProto::decode(packed.elements::<Bytes>()?[at].clone()) {
                Ok(proto) => Tensor::from_proto(&proto),
                Err(cause) => Err(error!(InvalidArgument, "string {at} is no tensor: {cause}")),
            },
            _ => Ok(packed.cells::<Object>()?[at].get::<SparsePart>()?.0.clone()),
        };
        let member = |at: usize| Ok([part(at)?, part(at + 1)?, part(at + 2)?]);
        let members = (0..packed.len()).step_by(3).map(member).collect::<Result<Vec<_>>>()?;
        stack(context, &members, batch, dtype)
    }))
}

/// Finds the node's map. Without a shared name, it has the node's.
fn map_of(node: &Node) -> Result<impl Fn(&Context) -> Result<Tensor> + use<>> {
    let container = node.attr::<&str>("container")?.to_owned();
    let name = Some(node.attr::<&str>("shared_name")?).filter(|name| !name.is_empty());
    let name = name.unwrap_or(&node.name).to_owned();
    Ok(move |context: &Context| {
        context.resources.handle(&container, &name, || Ok(SparseTensorsMap::default()))
    })
}

fn store(node: &Node) -> Result<Kernel> {
    let (map, is_batched) = (map_of(node)?, is_batched(node));
    Ok(Kernel::new(move |context, inputs| {
        Sparse::new(inputs.first())?.dims()?;
        let (members, map) = (unstack(context, inputs, is_batched)?, map(context)?);
        let mut handles = context.allocate(DType::I64, &[members.len()][..is_batched.into()])?;
        let mut pairs: Vec<_> = members.into_iter().zip(handles.elements_mut::<i64>()?).collect();
        // TensorFlow numbers the empty rows last.
        pairs.sort_by_key(|(member, _)| member[1].is_empty());
        let mut stored = map.object::<SparseTensorsMap>()?.0.lock();
        for (member, handle) in pairs {
            *handle = stored.next_handle;
            stored.next_handle += 1;
            stored.by_handle.insert(*handle, member);
        }
        Ok(handles)
    }))
}

fn take(node: &Node) -> Result<Kernel> {
    let (map, dtype) = (map_of(node)?, node.outputs()[1].dtype);
    Ok(Kernel::multiple(move |context, inputs| {
        let (batch, map) = (inputs[0].with_rank::<1>()?, map(context)?);
        let map = map.object::<SparseTensorsMap>()?;
        let remove = |handle: &i64| {
            let member = map.0.lock().by_handle.remove(handle);
            member.ok_or_else(|| error!(InvalidArgument, "no sparse tensor has handle {handle}"))
        };
        let members = inputs[0].elements()?.iter().map(remove).collect::<Result<Vec<_>>>()?;
        stack(context, &members, &batch, dtype)
    }))
}
