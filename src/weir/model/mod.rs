//! Calling a SavedModel by the keys of its signatures, with no tensor names to find.
//!
//! ```c
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api.h"
//! ```

mod keys;
mod prepared;
mod run;
mod signature;

use std::ffi::c_int;

use weir::{Model, SessionOptions};
use weir_core::{Result, ensure};

use self::signature::WEIR_Signature;
use crate::c_api::session::{TF_SessionOptions, session_options};
use crate::ffi::{Required, Text, barrier, shielded, texts};
use crate::tf_status::TF_Status;

/// A loaded SavedModel. Any number of threads may run one model at once.
pub struct WEIR_Model {
    model: Model,
    signatures: Vec<WEIR_Signature>,
}

fn load(export_dir: &Text, tags: &[&str], options: &SessionOptions) -> Result<Box<WEIR_Model>> {
    let tags = Some(tags).filter(|tags| !tags.is_empty());
    let model = weir::load_model(export_dir.path("export_dir")?, tags, options)?;
    let signatures = model.signatures().iter().map(WEIR_Signature::new).collect();
    Ok(Box::new(WEIR_Model { model, signatures }))
}

/// Loads the SavedModel in `export_dir`: its graph with the tag "serve", or its only one. Each run
/// uses up to `num_threads` threads, the caller's included, and 0 means one for each core. Returns
/// null on failure. Free the model with WEIR_DeleteModel.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_LoadModel(
    export_dir: Text,
    num_threads: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Model>> {
    barrier(status, None, || {
        ensure!(num_threads >= 0, "num_threads cannot be {num_threads}");
        load(&export_dir, &[], &SessionOptions::with_threads(num_threads as usize)).map(Some)
    })
}

/// Like WEIR_LoadModel, for the graph that has exactly these tags if there are any, and with the
/// settings in `options` unless that is null. The caller keeps `options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_LoadModelWithOptions(
    export_dir: Text,
    tags: *const Text,
    num_tags: c_int,
    options: Option<&TF_SessionOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Model>> {
    barrier(status, None, || {
        // SAFETY: The host promises `num_tags` tags.
        let tags = unsafe { texts(tags, num_tags, "tags") }?;
        let options = session_options(options.or(Some(&TF_SessionOptions::default())))?;
        load(&export_dir, &tags, &options).map(Some)
    })
}

/// Frees a model and its signatures. Its outputs and its prepared calls stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeleteModel(model: Option<Box<WEIR_Model>>) {
    shielded(None, (), || model.required("the model").map(drop));
}
