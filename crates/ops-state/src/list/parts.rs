//! A list on its way to another task.
//!
//! The tensors are the items that are set. The metadata is varints: how many items are not set, the
//! index of each, the type, and the limit or -1. The items' shape follows as a message.

use std::sync::Arc;

use weir_core::{DType, Object, PartialShape, Result, VariantParts, ensure, error};
use weir_op::engine::rows::check_item;
use weir_op::state::same_type;
use weir_proto::wire::{decode_varint, encode_varint};
use weir_proto::{Message, TensorShapeProto};

use super::List;

pub const TYPE_NAME: &str = "tensorflow::TensorList";

pub(super) fn of(list: &List) -> VariantParts {
    let unset = (0..list.items.len()).filter(|&index| list.items[index].is_none());
    let mut numbers = vec![unset.clone().count() as u64];
    numbers.extend(unset.map(|index| index as u64));
    numbers.extend([list.dtype as u64, list.limit.map_or(u64::MAX, |limit| limit as u64)]);
    let mut metadata = Vec::new();
    numbers.into_iter().for_each(|number| encode_varint(number, &mut metadata));
    metadata.extend(list.item_shape.to_proto().encode_to_vec());
    let tensors = list.items.iter().flatten().cloned().collect();
    VariantParts { type_name: TYPE_NAME.into(), metadata: metadata.into(), tensors }
}

pub fn assemble(VariantParts { mut metadata, tensors, .. }: VariantParts) -> Result<Object> {
    let corrupt = |cause| error!(InvalidArgument, "a tensor list's metadata is corrupt: {cause}");
    let mut number = || decode_varint(&mut metadata).map_err(corrupt);
    let unset = (0..number()?).map(|_| number()).collect::<Result<Vec<_>>>()?;
    let (dtype, limit) = (DType::from_number(number()? as i32)?, usize::try_from(number()? as i32));
    let item_shape = TensorShapeProto::decode(metadata).map_err(corrupt)?;
    let item_shape = PartialShape::from_proto(&item_shape)?;
    for tensor in &tensors {
        same_type(dtype, tensor.dtype()).and_then(|()| check_item(&item_shape, tensor.dims()))?;
    }
    let len = (unset.len() + tensors.len()) as u64;
    let fit = unset.is_sorted_by(|a, b| a < b) && unset.last().is_none_or(|&last| last < len);
    ensure!(fit, "the unset items of a tensor list are not among its {len}");
    let mut tensors = tensors.into_iter();
    let items =
        (0..len).map(|index| unset.binary_search(&index).err().and_then(|_| tensors.next()));
    Ok(Object::new(Arc::new(List { dtype, item_shape, items: items.collect(), limit: limit.ok() })))
}
