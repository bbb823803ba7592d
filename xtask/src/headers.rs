//! `headers`: has the test that finds stale headers write fresh ones.

use crate::Result;
use crate::project::{Run, cargo};

pub fn headers() -> Result {
    cargo().args(["test", "--test", "headers"]).env("WEIR_UPDATE_HEADERS", "1").run()
}
