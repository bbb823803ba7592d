//! A session's devices. A compiler finds its own nodes, so placement only checks and reports.

use std::sync::Arc;

use weir_core::{DeviceName, Result, ResultExt, bail};
use weir_graph::Node;
use weir_op::Device;

/// The index of the device that `node` asks for. Soft placement falls back on the first.
pub fn place(devices: &[Arc<Device>], node: &Node, is_soft: bool) -> Result<usize> {
    if node.device.is_empty() {
        return Ok(0);
    }
    let wanted: DeviceName = node.device.parse().within(|| node)?;
    match devices.iter().position(|device| wanted.matches(&device.name)) {
        Some(index) => Ok(index),
        None if is_soft => Ok(0),
        None => bail!(
            InvalidArgument,
            "Cannot assign a device for {node}: there is no '{}', only {}. Set \
             allow_soft_placement in the ConfigProto to run it there",
            node.device,
            Vec::from_iter(devices.iter().map(|device| device.name.to_string())).join(", ")
        ),
    }
}
