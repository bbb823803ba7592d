//! `lint`: formatting, lints and types. Every check runs, so that one pass shows all there is to fix.

use crate::Result;
use crate::project::{Run, cargo};
use crate::python::Environment;

pub fn lint() -> Result {
    let tools = Environment::tools()?;
    let results = [
        cargo().args(["fmt", "--all", "--check"]).run(),
        cargo().args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]).run(),
        tools.command("ruff").arg("check").run(),
        tools.command("ruff").args(["format", "--check"]).run(),
        tools.command("mypy").run(),
    ];
    let failures: Vec<_> =
        results.iter().filter_map(|r| Some(r.as_ref().err()?.to_string())).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\nerror: ").into()) }
}
