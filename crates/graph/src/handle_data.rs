//! What a resource or variant holds, as TensorFlow's HandleData message.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Result};
use weir_proto::{Message, TensorShapeProto};

use crate::{Edge, Graph, Handle, decode};

#[derive(Message)]
struct HandleData {
    #[prost(bool, tag = "1")]
    is_set: bool,
    #[prost(message, repeated, tag = "2")]
    items: Vec<ShapeAndType>,
}

#[derive(Message)]
struct ShapeAndType {
    #[prost(message, optional, tag = "1")]
    shape: Option<TensorShapeProto>,
    #[prost(int32, tag = "2")]
    dtype: i32,
}

impl Graph {
    /// The encoded HandleData of `edge`, if anything is known.
    pub fn export_handle(&self, edge: Edge) -> Result<Option<Vec<u8>>> {
        Ok(self.fact(edge)?.handle.as_ref().map(|handle| {
            let first = (handle.dtype, handle.shape.clone());
            let items = [&first].into_iter().chain(&handle.others).map(|(dtype, shape)| {
                ShapeAndType { shape: Some(shape.to_proto()), dtype: *dtype as i32 }
            });
            HandleData { is_set: true, items: items.collect() }.encode_to_vec()
        }))
    }

    /// Replaces what is known of the tensors inside `edge` with an encoded HandleData.
    pub fn set_handle(&mut self, edge: Edge, encoded: &[u8]) -> Result<()> {
        self.port(edge)?;
        let mut items = decode::<HandleData>(encoded)?.items.into_iter().map(|item| {
            let shape = PartialShape::from_proto(&item.shape.unwrap_or_default())?;
            Ok((DType::from_number(item.dtype)?, shape))
        });
        let (first, others) = (items.next().transpose()?, items.collect::<Result<_>>()?);
        let handle = first.map(|(dtype, shape)| Arc::new(Handle { dtype, shape, others }));
        self.records[edge.node].facts[edge.index].handle = handle;
        Ok(())
    }
}
