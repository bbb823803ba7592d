//! Starts an optimizer, and calls it. The structs are those that the header spells.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::offset_of;
use std::ptr;

use parking_lot::Mutex;
use weir_core::{Bytes, Result, bail};
use weir_op::Rewriter;

use super::item::TF_GrapplerItem;
use crate::tf_buffer::{TF_Buffer, TF_DeleteBuffer};
use crate::tf_status::TF_Status;

/// How many members of `TP_OptimizerConfigs` are wishes.
const WISH_COUNT: usize = 19;

type Optimize = unsafe extern "C" fn(
    *mut c_void,
    *const TF_Buffer,
    *const TF_GrapplerItem,
    *mut TF_Buffer,
    *mut TF_Status,
);
pub(crate) type Init = unsafe extern "C" fn(*mut Params, *mut TF_Status);

#[repr(C)]
struct Configs {
    struct_size: usize,
    ext: usize,
    /// With room for those that a later header may add.
    wishes: [c_int; 64],
}

#[repr(C)]
#[derive(Default)]
struct Optimizer {
    struct_size: usize,
    ext: usize,
    create: Option<unsafe extern "C" fn() -> *mut c_void>,
    optimize: Option<Optimize>,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
pub(crate) struct Params {
    struct_size: usize,
    ext: usize,
    version: [i32; 3],
    device_type: *const c_char,
    configs: *mut Configs,
    optimizer: *mut Optimizer,
}

/// # Safety
/// `init` is a plugin's `TF_InitGraph`.
pub(crate) unsafe fn start(init: Init) -> Result<()> {
    /// The address of the `init` that has taken each type of device.
    static TAKEN: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
    let struct_size = offset_of!(Configs, wishes) + WISH_COUNT * size_of::<c_int>();
    let mut configs = Configs { struct_size, ext: 0, wishes: [0; 64] };
    let mut optimizer = Optimizer { struct_size: size_of::<Optimizer>(), ..Default::default() };
    let mut params = Params {
        struct_size: size_of::<Params>(),
        ext: 0,
        version: [0, 0, 1],
        device_type: ptr::null(),
        configs: &mut configs,
        optimizer: &mut optimizer,
    };
    // SAFETY: The plugin gets the structs that it is to fill.
    crate::ffi::call_host(|status| unsafe { init(&mut params, status) })?;
    let faults = [
        (
            [params.struct_size, optimizer.struct_size, configs.struct_size].contains(&0),
            "a struct_size",
        ),
        (params.device_type.is_null(), "device_type"),
        (optimizer.optimize.is_none(), "optimize_func"),
        (optimizer.create.is_some() && optimizer.destroy.is_none(), "destroy_func"),
    ];
    if let Some((_, field)) = faults.iter().find(|(is_unset, _)| *is_unset) {
        bail!(FailedPrecondition, "the graph optimizer has not set {field}");
    }
    // SAFETY: The plugin promises a string.
    let kind = unsafe { CStr::from_ptr(params.device_type) }.to_string_lossy();
    let _shield = weir_kernels::fork::Shield::enter();
    let mut taken = TAKEN.lock();
    match taken.get(&*kind) {
        Some(&owner) if owner == init as usize => return Ok(()),
        Some(_) => bail!(AlreadyExists, "{kind} devices have a graph optimizer already"),
        None => taken.insert(kind.to_string(), init as usize),
    };
    if kind == "CPU" {
        weir::registry().add_rewriter(Box::new(optimizer));
    }
    Ok(())
}

impl Rewriter for Optimizer {
    fn rewrite(&self, graph_def: &Bytes, fetched: &[String], kept: &[String]) -> Result<Bytes> {
        let item = TF_GrapplerItem {
            graph_def: graph_def.clone(),
            fetched: fetched.into(),
            kept: kept.into(),
        };
        let given = TF_Buffer {
            data: graph_def.as_ptr().cast(),
            length: graph_def.len(),
            data_deallocator: None,
        };
        let (mut result, mut status) = (Box::<TF_Buffer>::default(), TF_Status::default());
        // SAFETY: The plugin gets its own state, and arguments that outlast the call. It has set the
        // function that frees the result, if one is needed.
        unsafe {
            let state = self.create.map_or(ptr::null_mut(), |create| create());
            if let Some(optimize) = self.optimize {
                optimize(state, &given, &item, &mut *result, &mut status);
            }
            let rewritten = status.to_result().and_then(|()| result.to_bytes());
            TF_DeleteBuffer(Some(result));
            if let Some(destroy) = self.destroy {
                destroy(state);
            }
            rewritten
        }
    }
}
