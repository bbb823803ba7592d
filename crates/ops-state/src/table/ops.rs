//! Makes, reads and changes tables.

use std::borrow::Cow;

use smallvec::smallvec;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::Effects::{self, Volatile};
use weir_op::{Kernel, Op, shape};

use super::{Table, each_key};
use crate::common::{held_shape, identity, same_type};
use crate::rows::stack;

pub const OPS: &[Op] = &[
    maker("HashTable").stopping_gradients(),
    maker("HashTableV2").stopping_gradients(),
    maker("MutableHashTable").stopping_gradients(),
    maker("MutableHashTableV2").stopping_gradients(),
    maker("MutableHashTableOfTensors").stopping_gradients(),
    maker("MutableHashTableOfTensorsV2").stopping_gradients(),
    Op::new("LookupTableFind", shape::unknown, find).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableFindV2", find_shape, find).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableSize", shape::scalars, size).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableSizeV2", shape::scalars, size).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableExport", export_shape, export).with_effects(Volatile),
    Op::new("LookupTableExportV2", export_shape, export).with_effects(Volatile),
    Op::new("InitializeTable", initialize_shape, initialize).stopping_gradients(),
    Op::new("InitializeTableV2", initialize_shape, initialize).stopping_gradients(),
    Op::new("LookupTableImport", shape::unknown, import),
    Op::new("LookupTableImportV2", shape::unknown, import),
    Op::new("LookupTableInsert", shape::unknown, insert).stopping_gradients(),
    Op::new("LookupTableInsertV2", shape::unknown, insert).stopping_gradients(),
    Op::new("LookupTableRemoveV2", shape::unknown, remove),
];

const fn maker(name: &'static str) -> Op {
    Op::new(name, table_shape, table).with_effects(Effects::None)
}

fn value_shape(node: &Node) -> PartialShape {
    node.attr("value_shape").unwrap_or_else(|_| PartialShape::scalar())
}

fn table_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    if node.outputs()[0].is_ref {
        // In TensorFlow it refers to a container and a name.
        return Ok(vec![PartialShape::known(&[2]).into()]);
    }
    Ok(vec![Fact::holding(node.attr("value_dtype")?, value_shape(node))])
}

fn table(node: &Node) -> Result<Kernel> {
    let (container, name) = identity(node)?;
    let (key_type, value_type): (DType, DType) =
        (node.attr("key_dtype")?, node.attr("value_dtype")?);
    let is_data = value_type.is_plain() || value_type == DType::String;
    if !(is_data && (key_type.is_index() || key_type == DType::String)) {
        bail!(Unimplemented, "tables from {key_type} to {value_type} are not supported");
    }
    let (is_mutable, rank) = (node.op().starts_with("Mutable"), node.op().contains("Of").into());
    let Some(dims) = value_shape(node).to_known().filter(|dims| dims.len() == rank) else {
        bail!(InvalidArgument, "a table's values must be vectors, not {}", value_shape(node));
    };
    Ok(Kernel::new(move |context, _| {
        let handle = context.resources.handle(&container, &name, || {
            let (value_dims, entries) = (dims.clone(), Default::default());
            Ok(Table { key_type, value_type, value_dims, is_mutable, entries })
        })?;
        let table = handle.object::<Table>()?;
        ensure!(table.value_dims == dims, "table '{name}' exists with values of another shape");
        table.check_types(key_type, value_type).map(|()| handle.clone())
    }))
}

fn find_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let value = held_shape(inputs[0], node.attr("Tout")?)?;
    let dims = inputs[1].shape.dims().zip(value.dims()).map(|(keys, value)| [keys, value].concat());
    Ok(vec![dims.map(PartialShape::new).unwrap_or_default().into()])
}

fn find(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let [handle, keys, default] = inputs.first();
        let table = handle.object::<Table>()?;
        table.check_types(keys.dtype(), default.dtype())?;
        let (dims, value_dims, given) =
            (table.dims_for(keys), &table.value_dims[..], default.dims());
        let fits = given == value_dims || given == &dims[..];
        ensure!(fits, "the default must have shape {value_dims:?} or {dims:?}, not {given:?}");
        // Only mutable tables take a default for each key.
        let has_many = table.is_mutable && given != value_dims;
        let step = if has_many { value_dims.iter().product() } else { 0 };

        let entries = table.entries.read();
        if entries.is_empty() && !table.is_mutable {
            bail!(FailedPrecondition, "the table is not initialized");
        }
        let value = |(index, key)| match entries.get(key) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => default.view(index * step, value_dims).map(Cow::Owned),
        };
        let values = each_key(keys)?.enumerate().map(value).collect::<Result<Vec<_>>>()?;
        let values = values.iter().map(|value| Some(&**value));
        stack(context, table.value_type, &PartialShape::known(value_dims), values)?.reshaped(&dims)
    }))
}

fn size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        context.scalar(inputs[0].object::<Table>()?.entries.read().len() as i64)
    }))
}

fn export_shape(_: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![PartialShape::of_rank(1).into(), Fact::default()])
}

fn export(node: &Node) -> Result<Kernel> {
    let (key_type, value_type) = (node.attr("Tkeys")?, node.attr("Tvalues")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let table = inputs[0].object::<Table>()?;
        table.check_types(key_type, value_type)?;
        let entries = table.entries.read();
        if entries.is_empty() && !table.is_mutable {
            bail!(Aborted, "the table is not initialized");
        }
        let mut keys = context.allocate(key_type, &[entries.len()])?;
        if key_type == DType::String {
            let slots = keys.elements_mut::<Bytes>()?.iter_mut();
            slots.zip(entries.keys()).for_each(|(slot, key)| slot.clone_from(key));
        } else {
            let slots = keys.bytes_mut()?.chunks_mut(key_type.width());
            slots.zip(entries.keys()).for_each(|(slot, key)| slot.copy_from_slice(key));
        }
        let shape = PartialShape::known(&table.value_dims);
        Ok(smallvec![keys, stack(context, value_type, &shape, entries.values().map(Some))?])
    }))
}

fn initialize_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.merge(&PartialShape::of_rank(1))?.merge(&inputs[2].shape).map(|_| Vec::new())
}

/// A kernel that changes a table, given keys and values.
fn change(apply: fn(&Table, &Tensor, &Tensor) -> Result<()>) -> Result<Kernel> {
    Ok(Kernel::action(move |_, inputs| apply(inputs[0].object()?, &inputs[1], &inputs[2])))
}

fn initialize(_: &Node) -> Result<Kernel> {
    change(|table, keys, values| keys.with_rank::<1>().and_then(|_| table.initialize(keys, values)))
}

fn import(_: &Node) -> Result<Kernel> {
    change(|table, keys, values| {
        if !table.is_mutable {
            return table.initialize(keys, values);
        }
        let entries = table.pairs(keys, values)?.into_iter().collect();
        *table.entries.write() = entries;
        Ok(())
    })
}

fn insert(_: &Node) -> Result<Kernel> {
    change(|table, keys, values| {
        let pairs = table.pairs(keys, values)?;
        table.require_mutable().map(|()| table.entries.write().extend(pairs))
    })
}

fn remove(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        let table = inputs[0].object::<Table>()?;
        same_type(inputs[1].dtype(), table.key_type)?;
        table.require_mutable()?;
        let mut entries = table.entries.write();
        each_key(&inputs[1])?.for_each(|key| drop(entries.remove(key)));
        Ok(())
    }))
}
