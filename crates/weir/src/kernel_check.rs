//! Whether an op can run, asked before there is a node.

use weir_core::{Code, Result, bail};
use weir_graph::{Attr, Attrs, Library, Node};

use crate::{built_in_ops, registry};

/// Gives `NotFound` unless `op` has a kernel for this type of device and the types in `attrs`.
/// Attributes that are not given count as suitable.
pub fn check_kernel(op: &str, attrs: &Attrs, device_type: &str) -> Result<()> {
    let signature = Library::default().signature(op)?;
    let row = registry().find(op);
    if device_type != "CPU" || (row.is_none() && !built_in_ops().any(|name| name == op)) {
        bail!(NotFound, "op '{op}' has no kernel for {device_type} devices");
    }
    for (name, attr) in attrs.iter() {
        let allowed = signature.attr(name).map_or(&[][..], |spec| &spec.allowed);
        let types = if let Attr::List(types) = attr { types } else { std::slice::from_ref(attr) };
        if !allowed.is_empty() && !types.iter().all(|dtype| allowed.contains(dtype)) {
            bail!(NotFound, "op '{op}' has no kernel for {name} = {attr}");
        }
    }
    let node = Node::new(op.into(), signature, attrs.clone());
    match row.zip(node.ok()).map(|(row, node)| (row.kernel)(&node)) {
        Some(Err(cause)) if [Code::Unimplemented, Code::NotFound].contains(&cause.code()) => {
            bail!(NotFound, "op '{op}' has no such kernel: {cause}")
        }
        _ => Ok(()),
    }
}
