//! Fine-tuning: a SavedModel whose variables and signatures are open to eager ops and tapes.
//!
//! ```c
//! #include <stdbool.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//! #include "tensorflow/c/tf_status.h"
//! #include "weir/function.h"
//! ```

use std::ffi::{CString, c_char, c_int};

use weir_fine_tuning::{TrainableModel, Variable};

use super::function::WEIR_Function;
use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, Required, Text, barrier, c_string, count, nth, shielded, texts};
use crate::tf_status::TF_Status;

/// Its functions, and copies of its variables' handles, may outlive it.
pub struct WEIR_TrainableModel {
    model: TrainableModel,
    /// Those of the variables.
    names: Vec<CString>,
}

fn variable(model: Option<&WEIR_TrainableModel>, index: c_int) -> Option<(&Variable, &CString)> {
    let WEIR_TrainableModel { model, names } = model?;
    nth(model.variables(), index).zip(nth(names, index))
}

/// Loads the meta graph that has exactly these tags, or with none the one tagged "serve". Returns
/// null on failure. Free the model with WEIR_DeleteTrainableModel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_LoadTrainableModel(
    ctx: Counted<TFE_Context>,
    export_dir: Text,
    tags: *const Text,
    num_tags: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_TrainableModel>> {
    barrier(status, None, || {
        weir::require_trust(None, "fine-tuning")?;
        // SAFETY: The host promises `num_tags` tags.
        let tags = Some(unsafe { texts(tags, num_tags, "tags") }?).filter(|tags| !tags.is_empty());
        let (context, tags) = (ctx.required("the context")?, tags.unwrap_or(vec!["serve"]));
        let model = TrainableModel::load(&context, export_dir.path("export_dir")?, &tags)?;
        let names = model.variables().iter().map(|variable| c_string(&variable.name)).collect();
        Ok(Some(Box::new(WEIR_TrainableModel { model, names })))
    })
}

/// Frees a model.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeleteTrainableModel(model: Option<Box<WEIR_TrainableModel>>) {
    shielded(None, (), || model.required("the model").map(drop));
}

/// Returns how many variables the model's signatures use.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TrainableModelNumVariables(model: Option<&WEIR_TrainableModel>) -> c_int {
    count(model.map_or(0, |model| model.names.len()))
}

/// Returns a variable's handle, which the caller does not free, or null if there is none at `index`.
/// They come in the order in which the signatures use them.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TrainableModelVariable(
    model: Option<&WEIR_TrainableModel>,
    index: c_int,
) -> Counted<TFE_TensorHandle> {
    variable(model, index).map_or(Counted::NULL, |(variable, _)| Counted::lend(&variable.handle))
}

/// Returns a variable's name, such as "dense/kernel", or null. The model owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TrainableModelVariableName(
    model: Option<&WEIR_TrainableModel>,
    index: c_int,
) -> *const c_char {
    variable(model, index).map_or(std::ptr::null(), |(_, name)| name.as_ptr())
}

/// Returns whether the model's author meant a variable to be trained, as a weight is and a moving
/// average is not.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TrainableModelVariableIsTrainable(
    model: Option<&WEIR_TrainableModel>,
    index: c_int,
) -> bool {
    variable(model, index).is_some_and(|(variable, _)| variable.is_trainable)
}

/// Returns a signature, such as "serving_default", or null on failure. Its inputs and its outputs
/// come in the order of their keys. Free it with WEIR_DeleteFunction.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_TrainableModelSignature(
    model: Option<&WEIR_TrainableModel>,
    key: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Function>> {
    barrier(status, None, || {
        let signature = model.required("the model")?.model.signature(key.required("key")?)?;
        Ok(Some(WEIR_Function::new(signature.function, signature.keys)))
    })
}

/// Writes the model, with its variables as they are now, as a SavedModel that TensorFlow loads.
/// `export_dir` may be the folder that it came from.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SaveTrainableModel(
    model: Option<&WEIR_TrainableModel>,
    export_dir: Text,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || model.required("the model")?.model.save(export_dir.path("export_dir")?));
}
