//! Makes tables, or finds them by name.

use std::sync::Arc;

use weir_core::{Bytes, DType, PartialShape, Result, bail, ensure, with_element};
use weir_graph::{Fact, Handle, Node};
use weir_op::state::{ANONYMOUS, identity, resource};
use weir_op::{Effects, Inputs, Kernel, Op};

use super::dense::{Dense, Sizing};
use super::map::Map;
use super::{Form, Kind, Slot, Store, Table};

pub const OPS: &[Op] = &[
    maker("HashTable").stopping_gradients(),
    maker("HashTableV2").stopping_gradients(),
    maker("MutableHashTable").stopping_gradients(),
    maker("MutableHashTableV2").stopping_gradients(),
    maker("MutableHashTableOfTensors").stopping_gradients(),
    maker("MutableHashTableOfTensorsV2").stopping_gradients(),
    maker("MutableDenseHashTable").stopping_gradients(),
    maker("MutableDenseHashTableV2").stopping_gradients(),
    maker("AnonymousHashTable"),
    maker("AnonymousMutableHashTable"),
    maker("AnonymousMutableHashTableOfTensors"),
    maker("AnonymousMutableDenseHashTable"),
];

/// It runs every time, because it makes anew a table that was destroyed.
const fn maker(name: &'static str) -> Op {
    Op::new(name, shape, table).with_effects(Effects::Volatile)
}

fn kind(node: &Node) -> Kind {
    match node.op() {
        op if op.contains("Dense") => Kind::Dense,
        op if op.contains("Mutable") => Kind::Mutable,
        _ => Kind::Fixed,
    }
}

fn value_shape(node: &Node) -> PartialShape {
    node.attr("value_shape").unwrap_or_else(|_| PartialShape::scalar())
}

/// The handle's fact describes a key and then a value.
fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    // In TensorFlow the old handle refers to a container and a name.
    let is_old = node.outputs()[0].is_ref;
    let mut fact = if is_old { PartialShape::known(&[2]).into() } else { Fact::scalar() };
    if !(is_old && kind(node) == Kind::Dense) {
        fact.handle = Some(Arc::new(Handle {
            dtype: node.attr("key_dtype")?,
            shape: inputs.first().map_or_else(PartialShape::scalar, |key| key.shape.clone()),
            others: vec![(node.attr("value_dtype")?, value_shape(node))],
        }));
    }
    Ok(vec![fact])
}

fn form(node: &Node) -> Result<Form> {
    let (kind, shape) = (kind(node), value_shape(node));
    let least = usize::from(node.op().contains("OfTensors"));
    let Some(value_dims) = shape.to_known().filter(|dims| (least..=1).contains(&dims.len())) else {
        bail!(InvalidArgument, "this table's values cannot have shape {shape}");
    };
    let (key_type, value_type): (DType, DType) =
        (node.attr("key_dtype")?, node.attr("value_dtype")?);
    Ok(Form { kind, key_type, value_type, value_dims })
}

fn new_table(form: &Form, sizing: Option<Sizing>, inputs: &Inputs<'_>) -> Result<Table> {
    let (value_type, width) = (form.value_type, form.value_dims.iter().product());
    let store = with_element!(form.key_type, K in [i32, i64, Bytes] => Ok(match sizing {
        Some(sizing) => {
            let (empty, deleted) = (&inputs[0], inputs.iter().nth(1));
            let dense = Dense::<K>::new(empty, deleted, (value_type, width), sizing);
            Box::new(dense?) as Box<dyn Store>
        }
        None => Box::new(Map::<K>::new(value_type, width)?),
    }))?;
    Ok(Table { form: form.clone(), store })
}

fn table(node: &Node) -> Result<Kernel> {
    let (form, sizing) = (form(node)?, Sizing::of(node).ok());
    let shared_name = node.attr("shared_name").unwrap_or(ANONYMOUS);
    if shared_name == ANONYMOUS {
        return Ok(Kernel::new(move |_, inputs| {
            resource(Slot { name: None, table: Some(new_table(&form, sizing, inputs)?).into() })
        }));
    }
    let (container, name) = identity(node)?;
    // A table that is not shared is its node's alone, and eager nodes of one op have one name.
    let is_private = shared_name.is_empty() && !node.attr::<bool>("use_node_name_sharing")?;
    let key = if is_private { format!("{name}\0{form:?}") } else { name.clone() };
    Ok(Kernel::new(move |context, inputs| {
        let empty = || Ok(Slot { name: Some(name.clone()), table: None.into() });
        let handle = context.resources.handle(&container, &key, empty)?;
        let slot = &handle.object::<Slot>()?.table;
        if slot.read().is_none() {
            let table = new_table(&form, sizing, inputs)?;
            slot.write().get_or_insert(table);
        }
        Table::read(&handle, |table| {
            let fits = table.form.value_dims == form.value_dims;
            ensure!(fits, "table '{name}' exists with values of another shape");
            table.check_types(form.key_type, form.value_type)
        })?;
        Ok(handle)
    }))
}
