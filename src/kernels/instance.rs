//! Calls a plugin's three functions.

use std::ffi::c_void;
use std::ptr;

use weir_core::Result;
use weir_op::{Context, Inputs, Outputs};
use weir_plugins::{Call, Code, Instance, Site};

use super::context::TF_AsyncOpKernelDoneCallback;
use super::{TF_OpKernelConstruction, TF_OpKernelContext};
use crate::ffi::OwnedData;

pub struct Functions {
    pub create: Option<unsafe extern "C" fn(*mut TF_OpKernelConstruction) -> *mut c_void>,
    pub compute: Compute,
    pub delete: Option<unsafe extern "C" fn(*mut c_void)>,
}

pub enum Compute {
    Sync(unsafe extern "C" fn(*mut c_void, *mut TF_OpKernelContext)),
    Async(
        unsafe extern "C" fn(
            *mut c_void,
            *mut TF_OpKernelContext,
            *mut TF_AsyncOpKernelDoneCallback,
        ),
    ),
}

struct State(OwnedData, &'static Functions);

impl Code for Functions {
    fn instantiate(&'static self, site: &Site) -> Result<Box<dyn Instance>> {
        let mut construction = TF_OpKernelConstruction::new(site);
        // SAFETY: The plugin gets the argument that its function takes.
        let data =
            self.create.map_or(ptr::null_mut(), |create| unsafe { create(&mut construction) });
        // After a failure too, the plugin gets its state back to delete.
        let state = Box::new(State(OwnedData::of_kernel(data, self.delete), self));
        construction.finish().map(|()| state as _)
    }

    fn is_async(&self) -> bool {
        matches!(self.compute, Compute::Async(_))
    }
}

impl Instance for State {
    fn compute(
        &self,
        site: &Site,
        context: &Context<'_>,
        inputs: &mut Inputs<'_>,
    ) -> Result<Outputs> {
        let variables = Call::variables(inputs);
        let (mut only, mut several) = ([None], Vec::new());
        let outputs = match site.node.outputs().len() {
            1 => &mut only[..],
            len => {
                several.resize(len, None);
                &mut several
            }
        };
        let call = Call::new(site, context, inputs, outputs, &variables);
        let ctx = TF_OpKernelContext::new(call, self.1.is_async());
        let pointer = ptr::from_ref(&ctx).cast_mut();
        // SAFETY: The plugin gets its own state, and a context that `finish` keeps alive for as
        // long as the plugin may use it.
        unsafe {
            match self.1.compute {
                Compute::Sync(compute) => compute(self.0.get(), pointer),
                Compute::Async(compute) => compute(self.0.get(), pointer, pointer.cast()),
            }
        }
        ctx.finish(!variables.is_empty())
    }
}
