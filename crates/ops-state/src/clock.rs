//! Tells the time.

use std::time::UNIX_EPOCH;

use weir_core::Result;
use weir_graph::Node;
use weir_op::{Effects, Kernel, Op, shape};

pub const OPS: &[Op] = &[Op::new("Timestamp", shape::scalars, timestamp)
    .with_effects(Effects::Volatile)
    .stopping_gradients()];

fn timestamp(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, _| {
        context.scalar(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64())
    }))
}
