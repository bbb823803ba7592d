//! The signatures of the ops and functions that a graph can use.

use weir_core::{Result, error};
use weir_graph::{Function, Library};
use weir_proto::{Message, wire};

use crate::ffi::{Required, Shared, Text, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// The functions of a GraphDef.
pub struct TF_FunctionLibraryDefinition(Library);

/// Returns the functions of an encoded GraphDef, or null. Free them with
/// TF_DeleteFunctionLibraryDefinition.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewFunctionLibraryDefinition(
    graph_buf: Option<&TF_Buffer>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_FunctionLibraryDefinition>> {
    barrier(status, None, || {
        let parts = |message, number| -> Result<_> {
            wire::submessages(&message, number)
                .map_err(|cause| error!(InvalidArgument, "Invalid GraphDef: {cause}"))
        };
        let mut library = Library::default();
        for part in parts(graph_buf.required("graph_buf")?.to_bytes()?, 2)? {
            parts(part, 1)?
                .into_iter()
                .try_for_each(|it| library.add(Function::decode(it)?.into()))?;
        }
        Ok(Some(Box::new(TF_FunctionLibraryDefinition(library))))
    })
}

/// Frees them.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteFunctionLibraryDefinition(
    fn_lib: Option<Box<TF_FunctionLibraryDefinition>>,
) {
    drop(fn_lib);
}

/// Gives an empty buffer the encoded OpDef of a function or an op.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LookUpOpDef(
    fn_lib: Shared<TF_FunctionLibraryDefinition>,
    name: Text,
    buf: Option<&mut TF_Buffer>,
    s: Option<&mut TF_Status>,
) {
    barrier(s, (), || {
        let signature = fn_lib.required("fn_lib")?.0.signature(name.required("name")?)?;
        buf.required("buf")?.put(&signature.to_proto().encode_to_vec())
    });
}
