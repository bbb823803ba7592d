//! Graphs, and the sessions that run them.
//!
//! Any function may be called on any thread. A null argument gives an error status, or a harmless
//! result where there is no status. Every delete function accepts null.
//!
//! ```c
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_attrtype.h"
//! #include "tensorflow/c/tf_buffer.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//! #include "tensorflow/c/tf_tensor.h"
//! #include "tensorflow/c/tf_tstring.h"
//!
//! /* Bytes that belong to someone else. */
//! typedef struct TF_StringView {
//!   const char *data;
//!   size_t len;
//! } TF_StringView;
//!
//! /* No such options exist. Pass null. */
//! typedef struct TF_FunctionOptions TF_FunctionOptions;
//! ```

pub mod attr_value;
mod build;
mod build_attr;
mod deprecated_session;
pub mod device;
mod edit;
mod export;
mod filesystem;
pub mod function;
mod gradients;
pub mod graph;
pub mod import;
pub(crate) mod library;
mod operation;
pub(crate) mod operation_attr;
mod registry;
mod run;
mod server;
pub(crate) mod session;
mod while_loop;

use std::ffi::c_char;

use weir_core::Tensor;
use weir_graph::decode;
use weir_proto::TensorProto;

use crate::ffi::{Required, barrier, c_string};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// Returns the TensorFlow version that this library stands in for, then Weir's own. Never free it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_Version() -> *const c_char {
    concat!("2.21.0-weir.", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Replaces the type, shape and elements of `to` with those of the encoded TensorProto in `from`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorFromProto(
    from: Option<&TF_Buffer>,
    to: Option<&mut TF_Tensor>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let proto: TensorProto = decode(from.required("from")?.slice()?)?;
        to.required("to")?.assign(Tensor::from_proto(&proto)?)
    });
}

/// From now on, gives `listener` whatever a model prints with `tf.print`, in place of printing it.
/// It is called on the thread that runs the model, and the text lasts until it returns.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterLogListener(listener: Option<unsafe extern "C" fn(*const c_char)>) {
    barrier(None, (), || {
        let listener = listener.required("listener")?;
        weir::add_print_listener(move |text| {
            // SAFETY: The host promises a function that takes a terminated string.
            unsafe { listener(c_string(&String::from_utf8_lossy(text)).as_ptr()) }
        });
        Ok(())
    });
}
