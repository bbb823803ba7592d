//! One codec for every method, so that tonic's code is compiled once and not for each.

use bytes::{Buf, Bytes};
use tonic::Status;
use tonic::codec::{self, DecodeBuf, EncodeBuf};
use weir_core::{Result, error};

/// The most that a protobuf message can hold.
pub const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// Flow control never holds a tensor back on a fast network, and one frame is one large write.
pub const WINDOW_BYTES: u32 = 1 << 28;
pub const FRAME_BYTES: u32 = 1 << 20;

pub type Outgoing = Box<dyn Encodable>;

pub trait Encodable: Send + Sync {
    fn append_to(&self, buffer: &mut EncodeBuf<'_>) -> Result<(), Status>;
}

impl<M: prost::Message> Encodable for M {
    fn append_to(&self, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        let len = self.encoded_len();
        if len > MAX_MESSAGE_BYTES {
            return Err(Status::resource_exhausted(format!(
                "a message of {len} bytes is over 2 GB"
            )));
        }
        buffer.reserve(len);
        self.encode_raw(buffer);
        Ok(())
    }
}

pub fn decode<M: prost::Message + Default>(encoded: Bytes) -> Result<M> {
    M::decode(encoded).map_err(|cause| error!(InvalidArgument, "a message is corrupt: {cause}"))
}

pub struct Codec;

impl codec::Codec for Codec {
    type Encode = Outgoing;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl codec::Encoder for Codec {
    type Item = Outgoing;
    type Error = Status;

    fn encode(&mut self, message: Outgoing, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.append_to(buffer)
    }
}

impl codec::Decoder for Codec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
