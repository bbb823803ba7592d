//! `fuzz`: has the tests that try seeds go on for a long time, in an optimized build.

use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;

use crate::Result;
use crate::project::cargo;

const USAGE: &str = "Usage: cargo xtask fuzz [NAME...] [--seconds N] [--seed N]";
const TARGETS: &str = "-p weir -p weir-cli --test recorded --test cluster --bin weir";
/// A test tries seeds if its module or its own name begins with one of these.
const PREFIXES: [&str; 2] = ["damaged", "hostile"];
const AT_ONCE: usize = 2;
/// The line in which `crates/fuzz` sums up has this, and then pairs of a word and a number.
const SUMMARY: &str = "fuzzed: ";

struct Options<'a> {
    /// A test runs if its name contains one. With none, all do.
    names: Vec<&'a str>,
    /// Of CPU time, for each test.
    seconds: u64,
    first_seed: u64,
}

struct Outcome {
    test: String,
    has_passed: bool,
    /// Seeds, accepted mutants, seconds and kinds of finding.
    figures: Vec<String>,
}

pub fn fuzz(arguments: &[&str]) -> Result {
    let options = parse(arguments).ok_or(USAGE)?;
    let (waiting, outcomes) = (Mutex::new(tests(&options)?.into_iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(test) = next() {
                    let outcome = run(test, &options);
                    outcomes.lock().expect("no thread panics").push(outcome);
                }
            });
        }
    });
    let mut outcomes = outcomes.into_inner()?.into_iter().collect::<std::io::Result<Vec<_>>>()?;
    outcomes.sort_by(|a, b| a.test.cmp(&b.test));
    println!(
        "\n| Test | Seeds | Accepted | CPU seconds | Findings |\n| --- | --: | --: | --: | --: |"
    );
    for Outcome { test, has_passed, figures } in &outcomes {
        let verdict = if *has_passed { "" } else { " (failed)" };
        println!("| `{test}`{verdict} | {} |", figures.join(" | "));
    }
    match outcomes.iter().filter(|outcome| !outcome.has_passed).count() {
        0 => Ok(()),
        count => Err(format!("{count} of {} tests failed", outcomes.len()).into()),
    }
}

fn parse<'a>(arguments: &[&'a str]) -> Option<Options<'a>> {
    let mut options = Options { names: Vec::new(), seconds: 600, first_seed: 0 };
    let mut arguments = arguments.iter();
    while let Some(&argument) = arguments.next() {
        match argument {
            "--seconds" => options.seconds = arguments.next()?.parse().ok()?,
            "--seed" => options.first_seed = arguments.next()?.parse().ok()?,
            _ if argument.starts_with('-') => return None,
            name => options.names.push(name),
        }
    }
    Some(options)
}

fn cargo_test() -> Command {
    let mut command = cargo();
    command.args(["test", "--profile", "fuzz"]).args(TARGETS.split(' ')).arg("--");
    command
}

/// Builds them too.
fn tests(options: &Options) -> Result<Vec<String>> {
    let listing = cargo_test().arg("--list").stderr(Stdio::inherit()).output()?;
    if !listing.status.success() {
        return Err("cannot build the tests".into());
    }
    let listing = String::from_utf8(listing.stdout)?;
    let tries_seeds =
        |test: &&str| test.split("::").any(|part| PREFIXES.iter().any(|it| part.starts_with(it)));
    let is_wanted =
        |test: &&str| options.names.is_empty() || options.names.iter().any(|it| test.contains(it));
    let all = listing.lines().filter_map(|line| line.strip_suffix(": test")).filter(tries_seeds);
    match Vec::from_iter(all.filter(is_wanted).map(String::from)) {
        none if none.is_empty() => Err(format!("no test is named {:?}", options.names).into()),
        tests => Ok(tests),
    }
}

fn run(test: String, options: &Options) -> std::io::Result<Outcome> {
    eprintln!("{test}");
    let output = (cargo_test().args(["--exact", &test, "--show-output"]))
        .env("WEIR_FUZZ_SECONDS", options.seconds.to_string())
        .env("WEIR_FUZZ_SEED", options.first_seed.to_string())
        .output()?;
    let (report, has_passed) = (String::from_utf8_lossy(&output.stdout), output.status.success());
    if !has_passed {
        eprintln!("{report}{}", String::from_utf8_lossy(&output.stderr));
    }
    let summary = report.lines().find_map(|line| line.strip_prefix(SUMMARY)).unwrap_or_default();
    let figures = summary.split(", ").filter_map(|pair| Some(pair.split_once(' ')?.1.into()));
    Ok(Outcome { figures: figures.collect(), test, has_passed })
}
