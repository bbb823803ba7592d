//! TensorFlow's settings for XLA, which hold for the whole process.

use once_cell::sync::Lazy;
use parking_lot::Mutex;

static CURRENT: Lazy<Mutex<Flags>> =
    Lazy::new(|| Mutex::new(Flags::parse(&std::env::var("TF_XLA_FLAGS").unwrap_or_default())));

/// A plan keeps those that held when it was made.
#[derive(Clone, Copy, Debug)]
pub struct Flags {
    /// Whether a cluster that need not be compiled waits for new shapes to come again.
    pub is_lazy: bool,
    /// Whether automatic clustering may use a plugin that runs on the CPU.
    pub clusters_on_cpu: bool,
    pub folds_constants: bool,
    /// The fewest ops that are worth clustering automatically.
    pub min_cluster_size: usize,
    /// Of automatic clustering for a GPU: 0 leaves it to the ConfigProto, and -1 is off.
    gpu_level: i32,
    /// The same for other devices.
    level: i32,
    /// Whether automatic clustering leaves out products and convolutions.
    pub(crate) is_only_fusible: bool,
}

impl Flags {
    /// The defaults, changed by options such as `--tf_xla_auto_jit=2`. Others are passed over.
    fn parse(options: &str) -> Self {
        let mut flags = Self {
            is_lazy: true,
            clusters_on_cpu: false,
            folds_constants: true,
            min_cluster_size: 4,
            gpu_level: 0,
            level: 0,
            is_only_fusible: false,
        };
        for option in options.split_whitespace().filter_map(|word| word.strip_prefix("--tf_xla_")) {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            let is_on = matches!(value, "true" | "1");
            match name {
                "auto_jit" => flags.set_mode(value),
                "cpu_global_jit" => flags.clusters_on_cpu = is_on,
                "disable_constant_folding" => flags.folds_constants = !is_on,
                "enable_lazy_compilation" => flags.is_lazy = is_on,
                "min_cluster_size" => {
                    flags.min_cluster_size = value.parse().unwrap_or(flags.min_cluster_size)
                }
                _ => {}
            }
        }
        flags
    }

    pub fn current() -> Self {
        *CURRENT.lock()
    }

    pub fn change<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        change(&mut CURRENT.lock())
    }

    /// Takes a level, `single-gpu(LEVEL)` or `fusible`. Anything else changes nothing.
    pub fn set_mode(&mut self, mode: &str) {
        let for_gpu = mode.strip_prefix("single-gpu(").and_then(|rest| rest.strip_suffix(')'));
        (self.gpu_level, self.level) = match (mode.parse(), for_gpu.map(str::parse)) {
            (Ok(level), _) => (level, level),
            (_, Some(Ok(level))) => (level, self.level),
            _ if mode == "fusible" => (1, 1),
            _ => return,
        };
        self.is_only_fusible = mode == "fusible";
    }

    /// Whether the mode turns automatic clustering on for any device.
    pub fn has_mode_on(&self) -> bool {
        self.gpu_level > 0 || self.level > 0
    }

    /// Whether automatic clustering is on, given whether the ConfigProto asks for it.
    pub(crate) fn clusters(&self, is_gpu: bool, is_configured: bool) -> bool {
        let level = if is_gpu { self.gpu_level } else { self.level };
        level > 0 || level == 0 && is_configured
    }
}
