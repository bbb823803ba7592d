//! Reads and changes tables.

use smallvec::smallvec;
use weir_core::{PartialShape, Result, Tensor, bail};
use weir_graph::{Fact, Node};
use weir_op::Effects::Volatile;
use weir_op::engine::rows::prepend;
use weir_op::state::same_type;
use weir_op::{Context, Kernel, Op, shape};

use super::{Kind, Table};

pub const OPS: &[Op] = &[
    Op::new("LookupTableFind", shape::unknown, find).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableFindV2", find_shape, find).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableSize", shape::scalars, size).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableSizeV2", shape::scalars, size).with_effects(Volatile).stopping_gradients(),
    Op::new("LookupTableExport", old_export_shape, export).with_effects(Volatile),
    Op::new("LookupTableExportV2", shape::unknown, export).with_effects(Volatile),
    Op::new("InitializeTable", initialize_shape, initialize).stopping_gradients(),
    Op::new("InitializeTableV2", initialize_shape, initialize).stopping_gradients(),
    Op::new("LookupTableImport", shape::unknown, import),
    Op::new("LookupTableImportV2", shape::unknown, import),
    Op::new("LookupTableInsert", shape::unknown, insert).stopping_gradients(),
    Op::new("LookupTableInsertV2", shape::unknown, insert).stopping_gradients(),
    Op::new("LookupTableRemoveV2", shape::unknown, remove),
];

fn find_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let Some((key, [(dtype, value)])) = inputs[0].handle.as_ref().map(|key| (key, &key.others[..]))
    else {
        return Ok(vec![Fact::default()]);
    };
    same_type(*dtype, node.attr("Tout")?)?;
    let shape = || {
        let keys = inputs[1].shape.dims()?;
        let outer = &keys[..keys.len().checked_sub(key.shape.rank()?)?];
        Some(PartialShape::new([outer, value.dims()?].concat()))
    };
    Ok(vec![shape().unwrap_or_default().into()])
}

fn find(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        Table::read(&inputs[0], |table| table.find(context, &inputs[1], &inputs[2]))
    }))
}

fn size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        Table::read(&inputs[0], |table| context.scalar(table.store.len() as i64))
    }))
}

/// An old handle's fact says what it holds unless its table is dense, whose keys are a matrix.
fn old_export_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let keys = inputs[0].handle.as_ref().map(|_| PartialShape::of_rank(1));
    Ok(vec![keys.unwrap_or_default().into(), Fact::default()])
}

fn export(node: &Node) -> Result<Kernel> {
    let (key_type, value_type) = (node.attr("Tkeys")?, node.attr("Tvalues")?);
    Ok(Kernel::multiple(move |context, inputs| {
        Table::read(&inputs[0], |table| {
            table.check_types(key_type, value_type)?;
            if table.is_unfilled() {
                bail!(Aborted, "the table is not initialized");
            }
            let [keys, mut values] = table.store.export(context)?;
            if table.form.kind != Kind::Dense {
                values = values.reshaped(&prepend(keys.len(), &table.form.value_dims))?;
            }
            Ok(smallvec![keys, values])
        })
    }))
}

fn initialize_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.merge(&PartialShape::of_rank(1))?.merge(&inputs[2].shape).map(|_| Vec::new())
}

/// A kernel that changes a table, given keys and values.
fn change(apply: fn(&Context<'_>, &mut Table, &Tensor, &Tensor) -> Result<()>) -> Result<Kernel> {
    Ok(Kernel::action(move |context, inputs| {
        Table::write(&inputs[0], |table| apply(context, table, &inputs[1], &inputs[2]))
    }))
}

fn initialize(_: &Node) -> Result<Kernel> {
    change(|context, table, keys, values| {
        keys.with_rank::<1>()?;
        table.initialize(context, keys, values)
    })
}

fn import(_: &Node) -> Result<Kernel> {
    change(|context, table, keys, values| {
        match table.form.kind {
            Kind::Fixed => return table.initialize(context, keys, values),
            Kind::Mutable => table.check_pairs(keys, values)?,
            Kind::Dense => table.check_types(keys.dtype(), values.dtype())?,
        }
        table.store.import(keys, values)
    })
}

fn insert(_: &Node) -> Result<Kernel> {
    change(|_, table, keys, values| {
        table.check_pairs(keys, values)?;
        table.mutable_store()?.insert(keys, values)
    })
}

fn remove(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        Table::write(&inputs[0], |table| {
            same_type(inputs[1].dtype(), table.form.key_type).and(table.dims_for(&inputs[1]))?;
            table.mutable_store()?.remove(&inputs[1])
        })
    }))
}
