//! Settings for XLA. They take effect once a PJRT plugin is loaded.

use std::ffi::{c_int, c_uchar};

use weir_proto::{ConfigProto, GraphOptions, Message, OptimizerOptions};
use weir_xla::Flags;

use crate::c_api::session::TF_SessionOptions;
use crate::ffi::{Required, Text, barrier};

/// A config that turns automatic clustering on or off. Turning it on also changes two flags.
pub(super) fn jit_config(is_enabled: bool) -> ConfigProto {
    if is_enabled {
        Flags::change(|flags| (flags.clusters_on_cpu, flags.min_cluster_size) = (true, 1));
    }
    let optimizer_options =
        Some(OptimizerOptions { global_jit_level: if is_enabled { 1 } else { -1 } });
    ConfigProto {
        graph_options: Some(GraphOptions { optimizer_options }),
        ..ConfigProto::default()
    }
}

fn with_flags(work: impl FnOnce(&mut Flags) -> bool) -> c_uchar {
    barrier(None, 0, || Ok(Flags::change(work).into()))
}

/// Has sessions with these options compile whatever they can, or not. Enabling it also does what
/// TF_SetTfXlaCpuGlobalJit(1) and TF_SetXlaMinClusterSize(1) do, and disabling does not undo that.
#[unsafe(no_mangle)]
pub extern "C" fn TF_EnableXLACompilation(
    options: Option<&mut TF_SessionOptions>,
    enable: c_uchar,
) {
    barrier(None, (), || {
        let config = &mut options.required("options")?.config;
        // Messages that follow each other are merged.
        *config = [&config[..], &jit_config(enable != 0).encode_to_vec()].concat().into();
        Ok(())
    });
}

/// Says whether an automatic cluster, once compiled, runs other shapes on Weir's own kernels until
/// they come again. Returns the previous setting, which starts as 1.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetXlaEnableLazyCompilation(enable: c_uchar) -> c_uchar {
    with_flags(|flags| std::mem::replace(&mut flags.is_lazy, enable != 0))
}

/// Says whether automatic clustering may use a plugin that runs on the CPU. Returns the previous
/// setting, which starts as 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetTfXlaCpuGlobalJit(enable: c_uchar) -> c_uchar {
    with_flags(|flags| std::mem::replace(&mut flags.clusters_on_cpu, enable != 0))
}

/// Overrides every config: "1" and "2" turn automatic clustering on, "-1" turns it off, and "0"
/// leaves it to the config again. "single-gpu(N)" does so for GPUs alone, and "fusible" clusters
/// all but products and convolutions. Any other text changes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetXlaAutoJitMode(mode: Text) {
    barrier(None, (), || {
        mode.required("mode").map(|mode| Flags::change(|flags| flags.set_mode(mode)))
    });
}

/// Returns whether TF_SetXlaAutoJitMode has turned automatic clustering on for any device.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetXlaAutoJitEnabled() -> c_uchar {
    with_flags(|flags| flags.has_mode_on())
}

/// Sets the fewest ops that are clustered automatically. It starts as 4.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetXlaMinClusterSize(size: c_int) {
    barrier(None, (), || {
        Flags::change(|flags| flags.min_cluster_size = size.max(0) as usize);
        Ok(())
    });
}

/// Returns what TF_SetXlaConstantFoldingDisabled has set. It starts as 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetXlaConstantFoldingDisabled() -> c_uchar {
    with_flags(|flags| !flags.folds_constants)
}

/// Says whether ops on constants alone are left for XLA, and not computed ahead. This is for tests.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetXlaConstantFoldingDisabled(should_enable: c_uchar) {
    with_flags(|flags| std::mem::replace(&mut flags.folds_constants, should_enable == 0));
}
