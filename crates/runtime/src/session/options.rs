//! The settings of a session and of one run.

use std::time::Duration;

use weir_core::{Result, error};
use weir_proto::{ConfigProto, Message};

#[derive(Clone, Debug)]
pub struct SessionOptions {
    /// The threads that share one step, the caller's included. 0 means one for each core.
    pub threads: usize,
    /// With this off, every node runs as it is written. That is the reference for the optimizer.
    pub optimize: bool,
    /// For runs that set none of their own.
    pub timeout: Option<Duration>,
}

impl Default for SessionOptions {
    fn default() -> Self {
        let setting = |name| std::env::var(name).ok()?.trim().parse::<usize>().ok();
        Self {
            threads: setting("TF_NUM_INTRAOP_THREADS").unwrap_or(0),
            optimize: setting("WEIR_OPTIMIZE") != Some(0),
            timeout: None,
        }
    }
}

impl SessionOptions {
    /// Reads a `ConfigProto`. Steps run one at a time on the caller's thread, which is within any
    /// inter-op thread count, so that setting needs no reading.
    pub fn from_config(encoded: &[u8]) -> Result<Self> {
        let config = ConfigProto::decode(encoded)
            .map_err(|cause| error!(InvalidArgument, "Unparseable ConfigProto: {cause}"))?;
        let defaults = Self::default();
        let threads = usize::try_from(config.intra_op_parallelism_threads).unwrap_or(0);
        Ok(Self {
            threads: if threads > 0 { threads } else { defaults.threads },
            timeout: timeout(config.operation_timeout_in_ms),
            ..defaults
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub timeout: Option<Duration>,
}

impl RunOptions {
    /// Reads a `RunOptions` message.
    pub fn decode(encoded: &[u8]) -> Result<Self> {
        let options = weir_proto::RunOptions::decode(encoded)
            .map_err(|cause| error!(InvalidArgument, "Unparseable RunOptions: {cause}"))?;
        Ok(Self { timeout: timeout(options.timeout_in_ms) })
    }
}

fn timeout(milliseconds: i64) -> Option<Duration> {
    u64::try_from(milliseconds).ok().filter(|&count| count > 0).map(Duration::from_millis)
}
