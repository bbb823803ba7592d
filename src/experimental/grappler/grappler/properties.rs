//! The types and shapes of the graph's tensors.

use std::ffi::c_int;

use weir_core::{Bytes, Result, error};
use weir_plugins::Properties;
use weir_proto::{Message, TensorProperties};

use super::item::TF_GrapplerItem;
use crate::ffi::{Out, Required, Shared, Text, array, barrier, catch, count};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
type TF_Bool = u8;

/// What is known of the tensors of an item's graph, once TF_InferStatically has been called.
pub struct TF_GraphProperties {
    graph_def: Bytes,
    inferred: Option<Properties>,
}

type Side = fn(&Properties, &str) -> Result<Vec<TensorProperties>>;

fn list(
    graph: Shared<TF_GraphProperties>,
    name: Text,
    side: Side,
) -> Result<Vec<TensorProperties>> {
    let inferred = graph.required("graph_properties")?.inferred.as_ref();
    side(
        inferred.ok_or_else(|| error!(FailedPrecondition, "call TF_InferStatically first"))?,
        name.required("name")?,
    )
}

/// # Safety
/// `buffers` is null or has `len` buffers.
unsafe fn write(
    list: Result<Vec<TensorProperties>>,
    buffers: *mut *mut TF_Buffer,
    len: c_int,
) -> Result<()> {
    // SAFETY: The caller promises the array.
    for (properties, buffer) in list?.iter().zip(unsafe { array(buffers, len, "properties") }?) {
        // SAFETY: The caller promises each buffer.
        unsafe { buffer.as_mut() }.required("a buffer")?.put(&properties.encode_to_vec())?;
    }
    Ok(())
}

/// Returns properties that have yet to be inferred. Free them with TF_DeleteGraphProperties.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewGraphProperties(
    item: Option<&TF_GrapplerItem>,
) -> Option<Box<TF_GraphProperties>> {
    Some(Box::new(TF_GraphProperties { graph_def: item?.graph_def.clone(), inferred: None }))
}

/// Frees them.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteGraphProperties(graph_properties: Option<Box<TF_GraphProperties>>) {
    drop(graph_properties);
}

/// Infers shapes from those that the graph declares, and the values of small tensors if they are asked
/// for. The first two flags change nothing.
#[unsafe(no_mangle)]
pub extern "C" fn TF_InferStatically(
    graph_properties: Option<&mut TF_GraphProperties>,
    _assume_valid_feeds: TF_Bool,
    _aggressive_shape_inference: TF_Bool,
    include_input_tensor_values: TF_Bool,
    include_output_tensor_values: TF_Bool,
    s: Option<&mut TF_Status>,
) {
    barrier(s, (), || {
        let TF_GraphProperties { graph_def, inferred } =
            graph_properties.required("graph_properties")?;
        let (inputs, outputs) =
            (include_input_tensor_values != 0, include_output_tensor_values != 0);
        Properties::infer(graph_def, weir::shapes(), inputs, outputs).map(|it| *inferred = Some(it))
    });
}

/// Writes the number of a node's inputs.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetInputPropertiesListSize(
    graph_properties: Shared<TF_GraphProperties>,
    name: Text,
    num_values: Out<c_int>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        num_values.set(count(list(graph_properties, name, Properties::inputs)?.len()))
    });
}

/// Writes the number of a node's outputs.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOutputPropertiesListSize(
    graph_properties: Shared<TF_GraphProperties>,
    name: Text,
    num_values: Out<c_int>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        num_values.set(count(list(graph_properties, name, Properties::outputs)?.len()))
    });
}

/// Gives each of up to `num_values` empty buffers the encoded OpInfo.TensorProperties of an input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetInputPropertiesList(
    graph_properties: Shared<TF_GraphProperties>,
    name: Text,
    properties: *mut *mut TF_Buffer,
    num_values: c_int,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The plugin promises `num_values` buffers.
    catch(status, (), || unsafe {
        write(list(graph_properties, name, Properties::inputs), properties, num_values)
    });
}

/// Like TF_GetInputPropertiesList, for the outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetOutputPropertiesList(
    graph_properties: Shared<TF_GraphProperties>,
    name: Text,
    properties: *mut *mut TF_Buffer,
    num_values: c_int,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The plugin promises `num_values` buffers.
    catch(status, (), || unsafe {
        write(list(graph_properties, name, Properties::outputs), properties, num_values)
    });
}
