//! Which sessions are untrusted, by their options or by the environment.

use std::env;

use weir_core::{Result, bail, error};

const SWITCH: &str = "WEIR_UNTRUSTED";
const BUDGET: &str = "WEIR_MEMORY_BUDGET";
const DEFAULT_BUDGET: usize = 2 << 30;

/// Any spelling but 0 turns it on, since a typo must not take the protection away.
fn nothing_is_trusted() -> bool {
    env::var_os(SWITCH).is_some_and(|value| !value.is_empty() && value != "0")
}

/// The budget of a session that has `asked` for one, or not. To ask for 0 is to ask for the default.
pub fn memory_budget(asked: Option<usize>) -> Result<Option<usize>> {
    match asked.or_else(|| nothing_is_trusted().then_some(0)) {
        Some(0) => default_budget().map(Some),
        budget => Ok(budget),
    }
}

fn default_budget() -> Result<usize> {
    let Some(text) = env::var_os(BUDGET).filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_BUDGET);
    };
    let bytes = text.to_str().and_then(|text| text.trim().parse().ok()).filter(|&bytes| bytes > 0);
    bytes.ok_or_else(|| {
        error!(InvalidArgument, "{BUDGET} must be a positive whole number of bytes, not {text:?}")
    })
}

/// Refuses `what`, which would run a model outside any sandbox, unless models are trusted.
pub fn require_trust(asked: Option<usize>, what: &str) -> Result<()> {
    if asked.is_some() || nothing_is_trusted() {
        bail!(PermissionDenied, "{what} is not allowed for untrusted models");
    }
    Ok(())
}
