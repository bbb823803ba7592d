//! Tensors that stay in a session between runs, under a handle.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Opaque, Result, Tensor, error};
use weir_graph::Node;
use weir_op::shape::{require_scalars, scalars, unknown};
use weir_op::state::{KeptTensor, only_scalars, resource, same_type, scalar};
use weir_op::{Context, Effects, Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("GetSessionHandle", scalars, keep).with_effects(Effects::Volatile).stopping_gradients(),
    Op::new("GetSessionHandleV2", scalars, |_| {
        Ok(Kernel::new(|_, inputs| resource(KeptTensor(inputs.take(0).into_private()?))))
    })
    .with_effects(Effects::Volatile)
    .stopping_gradients(),
    Op::new(
        "GetSessionTensor",
        |node, inputs| require_scalars(inputs).and(unknown(node, inputs)),
        get,
    )
    .stopping_gradients(),
    Op::new("DeleteSessionTensor", only_scalars, delete).stopping_gradients(),
];

/// With the number of handles that have been given out.
#[derive(Debug, Default)]
struct Store(Mutex<(FxHashMap<Bytes, Tensor>, u64)>);

impl Opaque for Store {}

fn store(context: &Context) -> Result<Tensor> {
    context.task.resources.handle("", "", || Ok(Store::default()))
}

fn keep(node: &Node) -> Result<Kernel> {
    let name = node.name.clone();
    Ok(Kernel::new(move |context, inputs| {
        let (store, value) = (store(context)?, inputs.take(0).into_private()?);
        let (tensors, count) = &mut *store.object::<Store>()?.0.lock();
        let handle = Bytes::from(format!("{name};{count};{}", context.device.name));
        *count += 1;
        tensors.insert(handle.clone(), value);
        Tensor::scalar(handle)
    }))
}

fn find(context: &Context, handle: &Tensor, removes: bool) -> Result<Tensor> {
    let (store, handle) = (store(context)?, scalar::<Bytes>(handle)?);
    let tensors = &mut store.object::<Store>()?.0.lock().0;
    let found = if removes { tensors.remove(handle) } else { tensors.get(handle).cloned() };
    found.ok_or_else(|| {
        error!(InvalidArgument, "no tensor has the handle '{}'", handle.escape_ascii())
    })
}

fn get(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        let value = find(context, &inputs[0], false)?;
        same_type(value.dtype(), dtype).map(|()| value)
    }))
}

fn delete(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|context, inputs| find(context, &inputs[0], true).map(drop)))
}
