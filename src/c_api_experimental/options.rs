//! Encoded options, for callers without a protobuf library.

use std::ffi::{c_uchar, c_uint};

use weir_proto::{ConfigProto, GpuOptions, Message, RunOptions};

use super::xla::jit_config;
use crate::ffi::{barrier, catch};
use crate::tf_buffer::TF_Buffer;

/// Returns a ConfigProto with this many CPU devices, for TF_SetConfig. Its first setting is that of
/// TF_EnableXLACompilation. A GPU's memory always grows as it is needed. Free the buffer with
/// TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateConfig(
    enable_xla_compilation: c_uchar,
    gpu_memory_allow_growth: c_uchar,
    num_cpu_devices: c_uint,
) -> Option<Box<TF_Buffer>> {
    let config = || ConfigProto {
        device_count: [("CPU".into(), num_cpu_devices as i32)].into(),
        inter_op_parallelism_threads: 1,
        gpu_options: Some(GpuOptions { allow_growth: gpu_memory_allow_growth != 0 }),
        ..jit_config(enable_xla_compilation != 0)
    };
    barrier(None, None, || TF_Buffer::holding(&config().encode_to_vec()).map(Some))
}

/// Returns a RunOptions that asks for a full trace or for none. Free it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateRunOptions(enable_full_trace: c_uchar) -> Option<Box<TF_Buffer>> {
    const FULL_TRACE: i32 = 3;
    let trace_level = if enable_full_trace != 0 { FULL_TRACE } else { 0 };
    let options = RunOptions { trace_level, ..RunOptions::default() };
    catch(None, None, || TF_Buffer::holding(&options.encode_to_vec()).map(Some))
}
