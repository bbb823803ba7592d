//! Tensors of both kinds, and lists of them.

use std::ffi::c_int;

use weir_core::{Result, ensure, error, try_filled};
use weir_tracing::Value;

use crate::eager::c_api::TFE_TensorHandle;
use crate::ffi::{Counted, Required, Shared, catch, count, nth, shielded};
use crate::tf_status::TF_Status;

/// An eager tensor, or one of a function that is being traced.
pub struct TF_AbstractTensor(pub(crate) Value);

/// The outputs of an op, or the results of a function. The list does not own them.
#[derive(Default)]
pub struct TF_OutputList(Vec<Shared<TF_AbstractTensor>>);

pub(super) fn values_of(tensors: &[Shared<TF_AbstractTensor>]) -> Result<Vec<Value>> {
    tensors.iter().map(|tensor| Ok(tensor.required("a tensor")?.0.clone())).collect()
}

impl TF_OutputList {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn values(&self) -> Result<Vec<Value>> {
        values_of(&self.0)
    }

    /// Hands `values` to the host, in place of the first items.
    pub(super) fn receive(&mut self, values: Vec<Value>) {
        let replaced = ..values.len().min(self.len());
        let boxed =
            values.into_iter().map(|value| Box::into_raw(Box::new(TF_AbstractTensor(value))));
        // SAFETY: Each box lasts until the host deletes it.
        self.0.splice(replaced, boxed.map(|tensor| unsafe { Shared::new(tensor) }));
    }
}

/// Returns a tensor that takes over the handle, or null on failure. Free it, and so the handle, with
/// TF_DeleteAbstractTensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CreateAbstractTensorFromEagerTensor(
    t: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_AbstractTensor>> {
    catch(status, None, || {
        // SAFETY: The host gives up its count.
        let handle = unsafe { t.take() }.required("the handle")?;
        Ok(Some(Box::new(TF_AbstractTensor(handle))))
    })
}

/// Returns the handle inside an eager tensor, which the caller does not free, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AbstractTensorGetEagerTensor(
    tensor: Shared<TF_AbstractTensor>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    catch(status, Counted::NULL, || {
        let value = &tensor.required("the tensor")?.0;
        ensure!(value.symbol().is_none(), "a traced tensor has no value to execute with");
        Ok(Counted::lend(value))
    })
}

/// Frees a tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAbstractTensor(tensor: Option<Box<TF_AbstractTensor>>) {
    shielded(None, (), || tensor.required("the tensor").map(drop));
}

/// Returns an empty list. Free it with TF_DeleteOutputList.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewOutputList() -> Option<Box<TF_OutputList>> {
    Some(Box::default())
}

/// Frees a list, but not its tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteOutputList(list: Option<Box<TF_OutputList>>) {
    drop(list);
}

/// Makes the list this many nulls.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListSetNumOutputs(
    list: Option<&mut TF_OutputList>,
    num_outputs: c_int,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let negative = |_| error!(InvalidArgument, "a list cannot have {num_outputs} outputs");
        list.required("the list")?.0 =
            try_filled(Shared::NULL, num_outputs.try_into().map_err(negative)?)?;
        Ok(())
    });
}

/// Returns the length of the list.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListNumOutputs(list: Shared<TF_OutputList>) -> c_int {
    count(list.get().map_or(0, TF_OutputList::len))
}

/// Returns one item, or null if there is none at `index`. The list does not own its items: free
/// each once, with TF_DeleteAbstractTensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListGet(
    list: Shared<TF_OutputList>,
    index: c_int,
) -> Shared<TF_AbstractTensor> {
    let item = list.get().and_then(|list| nth(&list.0, index));
    item.copied().unwrap_or(Shared::NULL)
}

/// Appends a tensor, which the caller still frees.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListPushBack(
    list: Option<&mut TF_OutputList>,
    tensor: Shared<TF_AbstractTensor>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || list.required("the list").map(|list| list.0.push(tensor)));
}
