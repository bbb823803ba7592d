//! A session's devices. They are all this process's CPU, so placement only checks and reports.

use std::hash::{BuildHasher, RandomState};

use weir_core::{DeviceName, Result, ResultExt, bail};
use weir_graph::Node;

use super::SessionOptions;

#[derive(Clone, Debug)]
pub struct Device {
    pub name: DeviceName,
    /// Tells this device from others that have had its name.
    pub incarnation: u64,
}

impl Device {
    /// What TensorFlow reports for a CPU. It limits nothing, there or here.
    pub const MEMORY_BYTES: i64 = 256 << 20;

    pub(super) fn all(options: &SessionOptions) -> Vec<Self> {
        let device = |index| Self {
            name: DeviceName::local_cpu(index),
            incarnation: RandomState::new().hash_one(index).max(1),
        };
        (0..options.cpu_count.max(1)).map(device).collect()
    }
}

/// The index of the device that `node` asks for. Soft placement falls back on the first.
pub fn place(devices: &[Device], node: &Node, is_soft: bool) -> Result<usize> {
    if node.device.is_empty() {
        return Ok(0);
    }
    let wanted: DeviceName = node.device.parse().within(|| node)?;
    match devices.iter().position(|device| wanted.matches(&device.name)) {
        Some(index) => Ok(index),
        None if is_soft => Ok(0),
        None => bail!(
            InvalidArgument,
            "Cannot assign a device for {node}: there is no '{}', only {} CPU. Set \
             allow_soft_placement in the ConfigProto to run it there",
            node.device,
            devices.len()
        ),
    }
}
