//! What a resource or variant holds, as TensorFlow's HandleData message.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, bail};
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
            let item =
                ShapeAndType { shape: Some(handle.shape.to_proto()), dtype: handle.dtype as i32 };
            HandleData { is_set: true, items: vec![item] }.encode_to_vec()
        }))
    }

    /// Replaces what is known of the tensors inside `edge` with an encoded HandleData.
    pub fn set_handle(&mut self, edge: Edge, encoded: &[u8]) -> Result<()> {
        self.port(edge)?;
        let handle = match &decode::<HandleData>(encoded)?.items[..] {
            [] => None,
            [ShapeAndType { shape, dtype }] => Some(Arc::new(Handle {
                dtype: DType::from_number(*dtype)?,
                shape: PartialShape::from_proto(&shape.clone().unwrap_or_default())?,
            })),
            _ => bail!(Unimplemented, "handle data with more than one shape is not supported"),
        };
        self.records[edge.node].facts[edge.index].handle = handle;
        Ok(())
    }
}
