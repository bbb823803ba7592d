//! What a run did, and how long each step took.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_graph::Node;

pub struct Trace {
    pub start: Instant,
    pub steps: Vec<TracedStep>,
}

pub struct TracedStep {
    pub node: Arc<Node>,
    /// The fusion's name, if the step did the work of more nodes than this one.
    pub fusion: Option<&'static str>,
    /// Since the start of the run.
    pub offset: Duration,
    pub duration: Duration,
    /// The multiplications and additions of its products and convolutions, by the direct method.
    pub flops: usize,
}

impl Default for Trace {
    fn default() -> Self {
        Self { start: Instant::now(), steps: Vec::new() }
    }
}
