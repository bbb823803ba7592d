//! What a model takes and gives.

use std::ffi::{CString, c_char, c_int};

use weir::{Parameter, Signature};
use weir_core::PartialShape;

use super::WEIR_Model;
use crate::ffi::{Required, Text, c_string, catch, count, nth};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// One input or output. Whatever gave it owns it and all that it points to. Later versions may add
/// members at the end.
#[repr(C)]
pub struct WEIR_TensorInfo {
    /// The parts of a sparse tensor "x" are "x/dense_shape", "x/indices" and "x/values". Those of a
    /// ragged one are "x/0", "x/1" and so on.
    pub key: *const c_char,
    /// The tensor's name in the graph, such as "serving_default_image:0".
    pub name: *const c_char,
    /// The type of its elements.
    pub dtype: TF_DataType,
    /// The rank, or -1 if it may be any.
    pub num_dims: c_int,
    /// The size of each dimension, or -1 where it may be any.
    pub dims: *const i64,
}

/// An info, with what it points to.
pub(super) struct Described {
    pub info: WEIR_TensorInfo,
    _parts: (CString, CString, Vec<i64>),
}

impl Described {
    pub fn new(parameter: &Parameter, shape: &PartialShape) -> Self {
        let (key, name) = (c_string(&parameter.key), c_string(&parameter.name));
        let dims = Vec::from_iter(shape.signed());
        let info = WEIR_TensorInfo {
            key: key.as_ptr(),
            name: name.as_ptr(),
            dtype: parameter.dtype as TF_DataType,
            num_dims: shape.rank().map_or(-1, count),
            dims: dims.as_ptr(),
        };
        Self { info, _parts: (key, name, dims) }
    }

    pub fn at(all: &[Self], index: c_int) -> Option<&WEIR_TensorInfo> {
        Some(&nth(all, index)?.info)
    }
}

/// An entry point of a model. The model owns it.
pub struct WEIR_Signature {
    key: CString,
    inputs: Vec<Described>,
    outputs: Vec<Described>,
}

impl WEIR_Signature {
    pub(super) fn new(signature: &Signature) -> Self {
        let [inputs, outputs] = [&signature.inputs, &signature.outputs]
            .map(|all| all.iter().map(|one| Described::new(one, &one.shape)).collect());
        Self { key: c_string(&signature.key), inputs, outputs }
    }
}

/// Returns how many signatures the model has.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_ModelNumSignatures(model: Option<&WEIR_Model>) -> c_int {
    count(model.map_or(0, |model| model.signatures.len()))
}

/// Returns a signature, which the model owns, or null if there is none at `index`. They come in the
/// order of their keys.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_ModelSignatureAt(
    model: Option<&WEIR_Model>,
    index: c_int,
) -> Option<&WEIR_Signature> {
    nth(&model?.signatures, index)
}

/// Returns the signature that has this key, which the model owns. A null key means
/// "serving_default", or the only signature. A wrong one gives null and a list of the right ones.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_ModelSignature<'a>(
    model: Option<&'a WEIR_Model>,
    key: Text,
    status: Option<&mut TF_Status>,
) -> Option<&'a WEIR_Signature> {
    catch(status, None, || {
        let WEIR_Model { model, signatures } = model.required("the model")?;
        Ok(signatures.get(model.find(key.nullable("key")?)?))
    })
}

/// Returns the signature's key, which the model owns.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SignatureKey(signature: Option<&WEIR_Signature>) -> *const c_char {
    signature.map_or(std::ptr::null(), |signature| signature.key.as_ptr())
}

/// Returns how many inputs the signature has.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SignatureNumInputs(signature: Option<&WEIR_Signature>) -> c_int {
    count(signature.map_or(0, |signature| signature.inputs.len()))
}

/// Returns an input, which the model owns, or null if there is none at `index`. They come in the
/// order of their keys, byte by byte.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SignatureInput(
    signature: Option<&WEIR_Signature>,
    index: c_int,
) -> Option<&WEIR_TensorInfo> {
    Described::at(&signature?.inputs, index)
}

/// Returns how many outputs the signature has.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SignatureNumOutputs(signature: Option<&WEIR_Signature>) -> c_int {
    count(signature.map_or(0, |signature| signature.outputs.len()))
}

/// Like WEIR_SignatureInput, for an output.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SignatureOutput(
    signature: Option<&WEIR_Signature>,
    index: c_int,
) -> Option<&WEIR_TensorInfo> {
    Described::at(&signature?.outputs, index)
}
