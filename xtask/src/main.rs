//! Project chores, run as `cargo xtask COMMAND`. Each family of commands has a file.

#![forbid(unsafe_code)]

mod bench;
mod clients;
mod clusters;
mod compare;
mod conformance;
mod ctests;
mod demo;
mod dist;
mod fuzz;
mod gcs;
mod headers;
mod install;
mod lint;
mod loom;
mod models;
mod neon;
mod project;
mod python;
mod races;
mod record;
mod targets;
mod test;
mod xla;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const HELP: &str = "\
Usage: cargo xtask COMMAND

With Rust and a C compiler:
  demo                  Classify handwritten digits from a C program
  install --prefix DIR  Build the library and the command, and put bin/, lib/ and include/ in DIR
  headers               Regenerate include/ from the Rust source
  loom                  Try the interleavings of the thread pool and the fork shield
  fuzz [NAME...]        Give each parser damaged input for 10 minutes (--seconds N, --seed N)

With rustup too:
  check-targets [NAME]  Type-check for macOS, Windows, musl and 64-bit Arm

With a C compiler for 64-bit Arm and qemu-user too:
  test-neon [FILTER...] Run the kernels' tests on an emulated Arm CPU

With Python too (the tools are installed under target/venv):
  test                  Run the Rust, C and Python tests
  test-xla              Replay the recorded cases through a PJRT plugin, and test its C API
  test-gcs              Run the plugin for gs:// against an emulator, with no network (needs unshare)
  valgrind              Run the C tests under Memcheck (needs valgrind)
  races [ARG...]        Run them under ThreadSanitizer (needs rustup); ARGs go to CTest
  soak [MINUTES]        Load, run, cancel and reload models on 16 threads, for 20 minutes
  lint                  Check formatting, lints and Python types
  dist [CPU...]         Make tarballs and wheels for x86_64 and aarch64 in target/dist
  test-packages [ARG]   Install those and the repository as users would; ARGs go to pytest

With real TensorFlow too (about 2 GB, installed under target/venv):
  bench [MODEL...]      Time models and fixed costs beside TensorFlow, ONNX Runtime and OpenVINO,
                        and show each ratio beside its target (see bench --help)
  bench-clusters [N...] Time remote ops, transfers and all-reduces beside a cluster of TensorFlow
  bench-custom-ops      Time a kernel written in C beside a built-in one
  bench-eager           Time starting a context and one eager op beside TensorFlow
  bench-files [MODEL..] Count the reads of a filesystem plugin as a model loads, beside TensorFlow
  bench-graphs          Time building, importing and planning large graphs beside TensorFlow
  bench-jax [MODEL...]  Time four JAX exports beside TensorFlow, at three batch sizes
  bench-ops [OP...]     Time the 100 most used ops beside TensorFlow, at two sizes
  bench-scale [JOB...]  Show how time and memory grow when a job is ten times as large
  bench-training        Time a training step of three networks beside TensorFlow's tf.function
  bench-xla [PART...]   Check and time models through a PJRT plugin (see bench-xla --help)
  clients [rust|tfjs]   Run the test suites of the Rust crate and of tfjs-node (needs Node.js 20)
  clusters [ARG...]     Test clusters that mix Weir and TensorFlow; ARGs go to pytest
  compare [ARG...]      Run whole models and the C tests on both libraries; ARGs go to pytest
  conformance [NAME...] Compare ops with TensorFlow on random cases (see conformance --help)
  models [NAME...]      Export varied models with TensorFlow, and check that Weir gives its answers
  record [NAME]         Record facts from TensorFlow with tools/record_NAME.py, or with them all";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match dispatch(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[&str]) -> Result {
    match arguments {
        ["demo"] => demo::demo(),
        ["install", "--prefix", prefix] => install::install(&std::path::absolute(prefix)?),
        ["headers"] => headers::headers(),
        ["fuzz", options @ ..] => fuzz::fuzz(options),
        ["test"] => test::test(),
        ["valgrind"] => ctests::valgrind(),
        ["races", options @ ..] => races::races(options),
        ["soak"] => ctests::soak("20"),
        ["soak", minutes] => ctests::soak(minutes),
        ["loom"] => loom::loom(),
        ["test-gcs"] => gcs::test_gcs(),
        ["test-xla"] => xla::test_xla(),
        ["test-neon", filters @ ..] => neon::test_neon(filters),
        ["test-packages", options @ ..] => test::test_packages(options),
        ["check-targets", names @ ..] => targets::check_targets(names),
        ["dist", cpus @ ..] => dist::dist(cpus),
        ["lint"] => lint::lint(),
        ["bench", options @ ..] => bench::bench(options),
        ["bench-clusters", options @ ..] => clusters::bench_clusters(options),
        ["bench-custom-ops"] => bench::bench_part("custom_ops", &[]),
        ["bench-eager"] => bench::bench_part("eager", &[]),
        ["bench-files", models @ ..] => bench::bench_part("files", models),
        ["bench-graphs"] => bench::bench_part("graphs", &[]),
        ["bench-jax", models @ ..] => bench::bench_part("jax_exports", models),
        ["bench-ops", options @ ..] => bench::bench_part("ops", options),
        ["bench-scale", jobs @ ..] => bench::bench_part("scale", jobs),
        ["bench-training", models @ ..] => bench::bench_part("training", models),
        ["bench-xla", options @ ..] => xla::bench_xla(options),
        ["clients"] => clients::clients(None),
        ["clients", name] => clients::clients(Some(name)),
        ["clusters", options @ ..] => clusters::clusters(options),
        ["compare", options @ ..] => compare::compare(options),
        ["conformance", options @ ..] => conformance::conformance(options),
        ["models", names @ ..] => models::models(names),
        ["record"] => record::record(None),
        ["record", name] => record::record(Some(name)),
        [] | ["help" | "--help" | "-h"] => {
            println!("{HELP}");
            Ok(())
        }
        _ => Err(format!("`{}` is not a command\n\n{HELP}", arguments.join(" ")).into()),
    }
}
