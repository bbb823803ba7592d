//! Calls a function on a device that is named when the op runs.

use std::sync::Arc;

use weir_core::{Bytes, DType, DeviceName, Result, bail, ensure};
use weir_graph::{FunctionRef, Node};
use weir_op::state::scalar;
use weir_op::{Functions, Kernel, Op, Outputs, RemoteCall, shape};

pub const OPS: &[Op] = &[Op::functional("RemoteCall", shape::unknown, remote_call).blocking()];

fn remote_call(node: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    let (function, functions) = (node.attr::<&FunctionRef>("f")?.clone(), functions.clone());
    let result_types: Vec<DType> = node.attr("Tout")?;
    // Only a call in this task needs our kernels.
    let here = functions.kernel(&function);
    Ok(Kernel::multiple(move |context, inputs| {
        let wanted: DeviceName = String::from_utf8_lossy(scalar::<Bytes>(&inputs[0])?).parse()?;
        let device = wanted.or(&context.device.name);
        let args = (1..inputs.len()).map(|index| inputs.take(index));
        let results: Outputs = match (context.task.find(&device), context.task.link()) {
            (Some(local), _) => context.on(&local, |context| here.clone()?.call(context, args))?,
            (None, Some(link)) => {
                let (function, library) = (&function, functions.library());
                let (args, result_types) = (args.collect(), &result_types[..]);
                let call = RemoteCall { device: &device, function, library, args, result_types };
                link.call(context, call)?.into()
            }
            (None, None) => bail!(InvalidArgument, "there is no device {device}"),
        };
        let fit = results.iter().map(|result| result.dtype()).eq(result_types.iter().copied());
        ensure!(fit, "function '{}' does not return {result_types:?}", function.name);
        Ok(results)
    }))
}
