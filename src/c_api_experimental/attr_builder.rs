//! Asking whether an op can run with some types.

use std::ffi::c_int;

use weir_core::Result;
use weir_graph::{Attr, Attrs};

use crate::c_api::attr_value;
use crate::ffi::{Required, Text, barrier, catch};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// An op's name and type attributes. TF_AttrBuilderCheckCanRunOnDevice reports the first mistake.
pub struct TF_AttrBuilder {
    op: String,
    attrs: Result<Attrs>,
}

fn set_type_attr(
    builder: Option<&mut TF_AttrBuilder>,
    name: Text,
    attr: impl FnOnce() -> Result<Attr>,
) {
    catch(None, (), || {
        let builder = builder.required("builder")?;
        builder.attrs = builder.attrs.clone().and_then(|mut attrs| {
            attrs.set(name.required("attr_name")?, attr()?);
            Ok(attrs)
        });
        Ok(())
    });
}

/// Returns a builder with no attributes. Free it with TF_DeleteAttrBuilder.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewAttrBuilder(op_name: Text) -> Option<Box<TF_AttrBuilder>> {
    catch(None, None, || {
        let op = op_name.required("op_name")?.into();
        Ok(Some(Box::new(TF_AttrBuilder { op, attrs: Ok(Attrs::default()) })))
    })
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAttrBuilder(builder: Option<Box<TF_AttrBuilder>>) {
    drop(builder);
}

/// Sets a type.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AttrBuilderSetType(
    builder: Option<&mut TF_AttrBuilder>,
    attr_name: Text,
    value: TF_DataType,
) {
    set_type_attr(builder, attr_name, || Attr::numbered_type(value));
}

/// Sets a list of types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AttrBuilderSetTypeList(
    builder: Option<&mut TF_AttrBuilder>,
    attr_name: Text,
    values: *const TF_DataType,
    num_values: c_int,
) {
    // SAFETY: The host promises `num_values` elements.
    set_type_attr(builder, attr_name, || unsafe { attr_value::types(values, num_values) });
}

/// Sets the status to TF_NOT_FOUND unless the op has a kernel for a device of this type, such as
/// "CPU", and admits the types that were set.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AttrBuilderCheckCanRunOnDevice(
    builder: Option<&mut TF_AttrBuilder>,
    device_type: Text,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let TF_AttrBuilder { op, attrs } = builder.required("builder")?;
        weir::check_kernel(op, &attrs.clone()?, device_type.required("device_type")?)
    });
}
