//! The settings of a session or an eager context, and of one run.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use weir_core::{Bytes, DeviceName, Result, error};
use weir_kernels::{Pool, available_cores};
use weir_op::compiler::Compiler;
use weir_op::rendezvous::Rendezvous;
use weir_op::{Device, Resources, Task};
use weir_proto::{ConfigProto, Message};

use super::Master;

const MAX_CPUS: i32 = 1 << 12;

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The threads that share one step, the caller's included. 0 means one for each core.
    pub threads: usize,
    /// With this off, every node runs as it is written. That is the reference for the optimizer.
    pub optimize: bool,
    /// How many CPU devices the session lists. They share the threads.
    pub cpu_count: u32,
    /// Whether a node that asks for a device that we lack runs on the first CPU.
    pub places_softly: bool,
    /// Whether an eager context says where each op runs.
    pub logs_placement: bool,
    /// For runs that set none of their own.
    pub timeout: Option<Duration>,
    /// Who runs the graph, if this process does not. Each session needs one of its own.
    pub master: Option<Arc<dyn Master>>,
    /// Whether the compiler is asked to take whatever it can.
    pub compiles_automatically: bool,
    /// The most GPUs of the compiler's to use.
    pub gpu_limit: Option<usize>,
    pub compiler: Option<Arc<dyn Compiler>>,
    /// Makes a session untrusted: it holds at most so many bytes, writes no file, and reads only
    /// those of the model that it was loaded from.
    pub memory_budget: Option<usize>,
    /// The `ConfigProto` that these were read from.
    pub config: Bytes,
}

impl Default for SessionOptions {
    fn default() -> Self {
        let setting = |name| std::env::var(name).ok()?.trim().parse::<usize>().ok();
        Self {
            threads: setting("TF_NUM_INTRAOP_THREADS").unwrap_or(0),
            optimize: setting("WEIR_OPTIMIZE") != Some(0),
            cpu_count: 1,
            places_softly: false,
            logs_placement: false,
            timeout: None,
            master: None,
            compiles_automatically: false,
            gpu_limit: None,
            compiler: None,
            memory_budget: None,
            config: Bytes::new(),
        }
    }
}

impl SessionOptions {
    /// The defaults, with this many threads unless it is 0.
    pub fn with_threads(threads: usize) -> Self {
        let defaults = Self::default();
        Self { threads: if threads > 0 { threads } else { defaults.threads }, ..defaults }
    }

    /// Reads a `ConfigProto`. Steps run one at a time on the caller's thread unless they must wait
    /// for each other, so the inter-op thread count needs no reading.
    pub fn from_config(encoded: &[u8]) -> Result<Self> {
        let config = ConfigProto::decode(encoded)
            .map_err(|cause| error!(InvalidArgument, "Unparseable ConfigProto: {cause}"))?;
        let threads = usize::try_from(config.intra_op_parallelism_threads).unwrap_or(0);
        let optimizer = config.graph_options.and_then(|graph| graph.optimizer_options);
        Ok(Self {
            compiles_automatically: optimizer.is_some_and(|options| options.global_jit_level > 0),
            gpu_limit: config.device_count.get("GPU").map(|&count| count.max(0) as usize),
            cpu_count: config
                .device_count
                .get("CPU")
                .map_or(1, |&count| count.clamp(1, MAX_CPUS) as u32),
            places_softly: config.allow_soft_placement,
            logs_placement: config.log_device_placement,
            timeout: timeout(config.operation_timeout_in_ms),
            config: Bytes::copy_from_slice(encoded),
            ..Self::with_threads(threads)
        })
    }

    /// The threads and devices that these options ask for. `resources` gives each device its own.
    pub fn task(&self, resources: impl Fn() -> Arc<Resources>) -> Task {
        let device = |index| Device::new(DeviceName::local_cpu(index), resources());
        let mut task = Task::new(pool(self.threads), device(0));
        task.config = self.config.clone();
        (1..self.cpu_count).for_each(|index| task.add_device(device(index)));
        for name in self.compiler.iter().flat_map(|compiler| compiler.devices()) {
            task.add_device(Device::new(name.or(&DeviceName::local_cpu(0)), resources()));
        }
        task
    }
}

/// Those that ask for every core share one pool, which ends with the last of them.
fn pool(threads: usize) -> Arc<Pool> {
    static WHOLE_MACHINE: Mutex<Weak<Pool>> = Mutex::new(Weak::new());
    if threads > 0 {
        return Arc::new(Pool::new(threads));
    }
    let mut shared = WHOLE_MACHINE.lock();
    shared.upgrade().unwrap_or_else(|| {
        let pool = Arc::new(Pool::new(available_cores()));
        *shared = Arc::downgrade(&pool);
        pool
    })
}

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Whether the metadata has the time of each step.
    pub traces: bool,
    /// Whether the metadata has the nodes of each device.
    pub outputs_partitions: bool,
    pub timeout: Option<Duration>,
    /// That of the step of a cluster that the run is a part of. It alone can cancel the run.
    pub rendezvous: Option<Arc<dyn Rendezvous>>,
}

impl RunOptions {
    /// Reads a `RunOptions` message.
    pub fn decode(encoded: &[u8]) -> Result<Self> {
        let options = weir_proto::RunOptions::decode(encoded)
            .map_err(|cause| error!(InvalidArgument, "Unparseable RunOptions: {cause}"))?;
        Ok(Self {
            traces: options.trace_level > 0,
            outputs_partitions: options.output_partition_graphs,
            timeout: timeout(options.timeout_in_ms),
            rendezvous: None,
        })
    }
}

fn timeout(milliseconds: i64) -> Option<Duration> {
    u64::try_from(milliseconds).ok().filter(|&count| count > 0).map(Duration::from_millis)
}
