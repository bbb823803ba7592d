//! Maps from tensors to tensors. Like a list, a map is a value, changed in place when nothing
//! else holds it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{
    Bool, Bytes, DType, Error, Object, Opaque, PartialShape, Result, Tensor, bail, ensure, error,
};
use weir_graph::Node;
use weir_op::engine::rows::stack;
use weir_op::state::{same_type, sum, variant};
use weir_op::{Kernel, Op, shape};

pub const OPS: &[Op] = &[
    Op::new("EmptyTensorMap", shape::scalars, |_| Ok(Kernel::new(|_, _| variant(Map::default())))),
    Op::new("TensorMapSize", shape::scalars, size),
    Op::new("TensorMapHasKey", shape::scalars, has_key),
    Op::new("TensorMapLookup", shape::unknown, lookup),
    Op::new("TensorMapInsert", shape::scalars, insert),
    Op::new("TensorMapErase", shape::scalars, erase),
    Op::new("TensorMapStackKeys", shape::unknown, stack_keys),
];

#[derive(Clone, Debug, Default)]
struct Map(FxHashMap<Key, Tensor>);

impl Opaque for Map {
    fn zeros_like(&self) -> Result<Object> {
        Ok(Object::new(Arc::new(Self::default())))
    }

    fn plus(&self, other: &Object) -> Result<Object> {
        let mut sums = self.clone();
        for (key, value) in &other.get::<Self>()?.0 {
            let total = self.0.get(key).map_or(Ok(value.clone()), |own| sum(own, value))?;
            sums.0.insert(key.clone(), total);
        }
        Ok(Object::new(Arc::new(sums)))
    }
}

impl Map {
    fn of(handle: &Tensor) -> Result<&Self> {
        handle.with_rank::<0>()?;
        handle.object()
    }
}

/// Keys are equal if their types, shapes and bits are.
#[derive(Clone, Debug, PartialEq)]
struct Key(Tensor);

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.bytes().ok(), self.0.cells::<Bytes>().ok()).hash(state);
    }
}

impl Key {
    fn new(tensor: &Tensor) -> Result<Self> {
        if let dtype @ (DType::Resource | DType::Variant) = tensor.dtype() {
            bail!(Unimplemented, "a map's keys cannot have type {dtype}");
        }
        tensor.clone().into_private().map(Self)
    }
}

fn missing(key: &Tensor) -> Error {
    error!(InvalidArgument, "the map has no key {key:?}")
}

fn size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| context.scalar(Map::of(&inputs[0])?.0.len() as i32)))
}

fn has_key(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        context.scalar(Bool::from(Map::of(&inputs[0])?.0.contains_key(&Key::new(&inputs[1])?)))
    }))
}

fn lookup(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("value_dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        let [handle, key] = inputs.first();
        let value = Map::of(handle)?.0.get(&Key::new(key)?).ok_or_else(|| missing(key))?;
        same_type(value.dtype(), dtype).map(|()| value.clone())
    }))
}

fn insert(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        Map::of(&inputs[0])?;
        let (mut handle, value) = (inputs.take(0), inputs.take(2).into_private()?);
        handle.object_mut::<Map>()?.0.insert(Key::new(&inputs[1])?, value);
        Ok(handle)
    }))
}

fn erase(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        Map::of(&inputs[0])?;
        let (mut handle, key) = (inputs.take(0), &inputs[1]);
        handle.object_mut::<Map>()?.0.remove(&Key::new(key)?).ok_or_else(|| missing(key))?;
        Ok(handle)
    }))
}

fn stack_keys(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("key_dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        let keys = Map::of(&inputs[0])?.0.keys();
        ensure!(keys.len() > 0, "cannot stack the keys of an empty map");
        keys.clone().try_for_each(|key| same_type(key.0.dtype(), dtype))?;
        stack(context, dtype, &PartialShape::UNKNOWN, keys.map(|key| Some(&key.0)))
    }))
}
