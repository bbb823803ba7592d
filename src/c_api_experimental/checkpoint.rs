//! Reading the tensors of a checkpoint.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use weir_core::{DType, Dims, Result, ensure};
use weir_io::checkpoint::Reader;

use crate::ffi::{Required, Shared, Text, barrier, count, fill, nth};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// An open checkpoint.
pub struct TF_CheckpointReader {
    reader: Reader,
    names: Vec<CString>,
}

fn describe(reader: &Shared<TF_CheckpointReader>, name: &Text) -> Result<(DType, Dims)> {
    reader.required("reader")?.reader.describe(name.get().required("name")?.to_bytes())
}

/// Opens the checkpoint whose files start with `filename`, or returns null. Free it with
/// TF_DeleteCheckpointReader.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewCheckpointReader(
    filename: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_CheckpointReader>> {
    barrier(status, None, || {
        let reader = Reader::open(filename.path("filename")?)?;
        let mut names: Vec<_> = reader.names().filter_map(|name| CString::new(name).ok()).collect();
        names.sort_unstable();
        Ok(Some(Box::new(TF_CheckpointReader { reader, names })))
    })
}

/// Frees a reader. Tensors that it returned stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteCheckpointReader(reader: Option<Box<TF_CheckpointReader>>) {
    drop(reader);
}

/// Returns 1 if the checkpoint has a tensor of this name, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderHasTensor(
    reader: Shared<TF_CheckpointReader>,
    name: Text,
) -> c_int {
    barrier(None, 0, || describe(&reader, &name).map(|_| 1))
}

/// Returns the number of tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderSize(reader: Shared<TF_CheckpointReader>) -> c_int {
    reader.get().map_or(0, |reader| count(reader.names.len()))
}

/// Returns one of the tensors' sorted names, which the reader owns, or null if there are fewer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderGetVariable(
    reader: Shared<TF_CheckpointReader>,
    index: c_int,
) -> *const c_char {
    let name = reader.get().and_then(|reader| nth(&reader.names, index));
    name.map_or(ptr::null(), |name| name.as_ptr())
}

/// Returns a tensor's type, or 0 if there is no such tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderGetVariableDataType(
    reader: Shared<TF_CheckpointReader>,
    name: Text,
) -> TF_DataType {
    barrier(None, 0, || Ok(describe(&reader, &name)?.0 as TF_DataType))
}

/// Returns a tensor's rank, or -1 if there is no such tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderGetVariableNumDims(
    reader: Shared<TF_CheckpointReader>,
    name: Text,
) -> c_int {
    barrier(None, -1, || Ok(count(describe(&reader, &name)?.1.len())))
}

/// Writes a tensor's sizes to `dims`. `num_dims` must be its rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetVariableShape(
    reader: Shared<TF_CheckpointReader>,
    name: Text,
    dims: *mut i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let (_, sizes) = describe(&reader, &name)?;
        ensure!(
            count(sizes.len()) == num_dims,
            "num_dims is {num_dims}, but the shape is {sizes:?}"
        );
        // SAFETY: The host promises room for `num_dims` sizes.
        unsafe { fill(dims, num_dims, sizes.iter().map(|&size| size as i64)) }.map(drop)
    });
}

/// Reads a tensor and checks its checksum. Returns it, for the caller to free, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CheckpointReaderGetTensor(
    reader: Shared<TF_CheckpointReader>,
    name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    barrier(status, None, || {
        let tensor =
            reader.required("reader")?.reader.read(name.get().required("name")?.to_bytes());
        TF_Tensor::expose(tensor?).map(Some)
    })
}
