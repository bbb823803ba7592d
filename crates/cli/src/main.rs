//! The `weir` command. Each subcommand has a file of its own, and gives a [`Report`].

#![forbid(unsafe_code)]

mod arguments;
mod bench;
mod check;
mod failure;
mod formats;
mod inputs;
mod outputs;
mod progress;
mod report;
mod run;
mod show;
mod worker;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use serde_json::json;
use weir_kernels::heap::Allocator;

use crate::arguments::{Arguments, Command};
use crate::failure::{Exit, Failure};
use crate::progress::Progress;
use crate::report::Report;

/// It counts what an untrusted model holds.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> ExitCode {
    let Arguments { command, json, quiet } = Arguments::parse();
    let progress = Progress::start(!quiet && !matches!(command, Command::Worker(_)));
    let outcome = match &command {
        Command::Show(options) => show::show(options, &progress),
        Command::Check(options) => check::check(options, &progress),
        Command::Run(options) => run::run(options, json, &progress),
        Command::Bench(options) => bench::bench(options, &progress),
        Command::Worker(options) => worker::serve(options, json),
    };
    drop(progress);
    let report = outcome.unwrap_or_else(|Failure { exit, error }| {
        _ = writeln!(io::stderr(), "weir: {error}");
        let details =
            json!({ "code": report::code_name(error.code()), "message": error.message() });
        Report { text: String::new(), json: json!({ "error": details }), exit }
    });
    let printed = if json { format!("{}\n", report.json) } else { report.text };
    match io::stdout().write_all(printed.as_bytes()).and_then(|()| io::stdout().flush()) {
        // Whoever reads only the start has what they wanted.
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            _ = writeln!(io::stderr(), "weir: cannot write the results: {cause}");
            ExitCode::from(Exit::Output as u8)
        }
        _ => ExitCode::from(report.exit as u8),
    }
}
