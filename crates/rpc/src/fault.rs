//! Errors on the wire. TensorFlow's codes are gRPC's.

use std::collections::BTreeMap;
use std::error::Error as _;

use bytes::Bytes;
use prost::Message;
use tonic::Status;
use weir_core::{Code, Error, error};

use crate::wire::Payloads;

/// gRPC's C library refuses much longer headers.
const MAX_MESSAGE_BYTES: usize = 2048;
const TYPE_PREFIX: &str = "type.googleapis.com/tensorflow.";

pub type Reply<T> = Result<T, Fault>;

/// An error, with the messages that TensorFlow attaches to some.
#[derive(Clone, Debug)]
pub struct Fault {
    pub error: Error,
    /// Whether the network failed, so that it is unknown what became of the request.
    pub is_lost: bool,
    payloads: BTreeMap<String, Bytes>,
}

impl Fault {
    /// Attaches `payload`, whose type TensorFlow calls `name`.
    pub fn with(mut self, name: &str, payload: &impl Message) -> Self {
        self.payloads.insert(format!("{TYPE_PREFIX}{name}"), payload.encode_to_vec().into());
        self
    }

    pub fn payload<M: Message + Default>(&self, name: &str) -> Option<M> {
        M::decode(self.payloads.get(&format!("{TYPE_PREFIX}{name}"))?.clone()).ok()
    }

    pub fn lost(address: &str, cause: impl std::fmt::Display) -> Self {
        let error = error!(Unavailable, "the task at {address} cannot be reached: {cause}");
        Self { is_lost: true, ..error.into() }
    }

    /// Only a status that the network caused has a source.
    pub(crate) fn from_status(status: &Status, address: &str) -> Self {
        if let Some(cause) = std::iter::successors(status.source(), |it| (*it).source()).last() {
            return Self::lost(address, cause);
        }
        let error = Error::new(Code::from_number(status.code() as i32), status.message());
        let payloads = Payloads::decode(status.details()).unwrap_or_default().payloads;
        Self { error, is_lost: false, payloads }
    }

    pub(crate) fn into_status(self) -> Status {
        let (code, message) = ((self.error.code() as i32).into(), self.error.message());
        let details = Payloads { payloads: self.payloads }.encode_to_vec().into();
        Status::with_details(
            code,
            &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
            details,
        )
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, is_lost: false, payloads: BTreeMap::new() }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}
