//! Compiling StableHLO for one device, and running the result.

use std::{ptr, thread};

use smallvec::{SmallVec, smallvec};
use weir_core::{Result, ensure, error};

use crate::table::{
    Compile, DestroyExecutable, DestroyProgram, Execute, ExecuteOptions, Object, OutputCount,
    Program, ProgramOf,
};
use crate::{Buffer, Device};

/// A CompileOptionsProto for one replica and one partition, which asks for an executable that any
/// of the client's devices can run.
const OPTIONS: [u8; 8] = [0x1a, 4, 0x20, 1, 0x28, 1, 0x20, 1];
/// An option of the CPU's that is on by default, and has `max` and `min` lose a NaN.
const FAST_MIN_MAX: &str = "xla_cpu_enable_fast_min_max";
/// Another, with which some versions give wrong answers for complex constants. Others lack it.
const FUSION_EMITTERS: &str = "xla_cpu_use_fusion_emitters";
/// A compiler recurses deeper than the host's threads may allow.
const COMPILER_STACK_BYTES: usize = 64 << 20;

pub struct Executable {
    device: Device,
    object: Object,
    output_count: usize,
}

// SAFETY: PJRT's executables may be used from any thread, and by several at once.
unsafe impl Send for Executable {}
// SAFETY: As above.
unsafe impl Sync for Executable {}

impl Device {
    /// Compiles the `main` function of a module in MLIR's text form.
    pub fn compile(self, module: &str) -> Result<Executable> {
        let builder = thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
        thread::scope(|scope| {
            let compiler = builder
                .spawn_scoped(scope, || self.compile_here(module))
                .map_err(|cause| error!(ResourceExhausted, "no thread to compile on: {cause}"))?;
            compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn compile_here(self, module: &str) -> Result<Executable> {
        if self.client.platform() != "cpu" {
            return self.compile_without(module, &[]);
        }
        let careful = || self.compile_without(module, &[FAST_MIN_MAX, FUSION_EMITTERS]).ok();
        let compiled = module.contains("complex<").then(careful).flatten();
        compiled.map_or_else(|| self.compile_without(module, &[FAST_MIN_MAX]), Ok)
    }

    fn compile_without(self, module: &str, turned_off: &[&str]) -> Result<Executable> {
        let (plugin, format) = (self.client.plugin, "mlir");
        let program = Program {
            code: module.as_ptr(),
            code_len: module.len(),
            format: format.as_ptr(),
            format_len: format.len(),
            ..Program::new()
        };
        let mut options = OPTIONS.to_vec();
        for name in turned_off {
            // An entry of `env_option_overrides`, whose value is false.
            let len = name.len() as u8;
            options.extend(
                [&[0x3a, len + 6, 0x0a, len], name.as_bytes(), &[0x12, 2, 0x10, 0]].concat(),
            );
        }
        let arguments = Compile {
            client: self.client.object,
            program: &raw const program,
            options: options.as_ptr(),
            options_len: options.len(),
            ..Compile::new()
        };
        // SAFETY: The texts outlive the call, and each object is used only until it is destroyed.
        unsafe {
            let executable = plugin.call(arguments)?.executable;
            let mut compiled = Executable { device: self, object: executable, output_count: 0 };
            let program = plugin.call(ProgramOf { executable, ..ProgramOf::new() })?.program;
            let outputs = plugin.call(OutputCount { program, ..OutputCount::new() });
            plugin.call(DestroyProgram { program, ..DestroyProgram::new() })?;
            compiled.output_count = outputs?.count;
            Ok(compiled)
        }
    }
}

impl Executable {
    /// Runs to the end, so that a failure is this call's.
    pub fn run<'a>(
        &self,
        arguments: impl Iterator<Item = &'a Buffer>,
    ) -> Result<SmallVec<[Buffer; 4]>> {
        let (device, plugin) = (self.device, self.device.client.plugin);
        let mut inputs = SmallVec::<[Object; 8]>::new();
        for buffer in arguments {
            ensure!(buffer.device == device, "an argument is on another device");
            inputs.push(buffer.object);
        }
        let mut outputs: SmallVec<[Object; 8]> = smallvec![ptr::null_mut(); self.output_count];
        let (mut options, mut done) = (ExecuteOptions::new(), ptr::null_mut());
        let (input_list, output_list) = (inputs.as_ptr(), outputs.as_mut_ptr());
        let call = Execute {
            executable: self.object,
            options: &raw mut options,
            arguments: &raw const input_list,
            device_count: 1,
            argument_count: inputs.len(),
            outputs: &raw const output_list,
            done: &raw mut done,
            device: device.object(),
            ..Execute::new()
        };
        // SAFETY: The arguments are this device's and stay borrowed, the plugin checks their sizes,
        // and there is room for as many outputs as it has said.
        unsafe {
            plugin.call(call)?;
            let buffers = outputs.into_iter().map(|object| Buffer { device, object }).collect();
            plugin.finish(done).map(|()| buffers)
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let arguments = DestroyExecutable { executable: self.object, ..DestroyExecutable::new() };
        // SAFETY: The executable is ours, and is not used again.
        _ = unsafe { self.device.client.plugin.call(arguments) };
    }
}
