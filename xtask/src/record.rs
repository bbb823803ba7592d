//! `record`: runs the scripts that write down facts and test cases from real TensorFlow.

use std::fs;

use crate::Result;
use crate::project::{Run, root};
use crate::python::Environment;

pub fn record(only: Option<&str>) -> Result {
    let mut names = recorders()?;
    if let Some(only) = only {
        if !names.iter().any(|name| name == only) {
            return Err(format!("nothing records `{only}`; try {}", names.join(", ")).into());
        }
        names.retain(|name| name == only);
    }
    let reference = Environment::reference()?;
    for name in names {
        reference.command("python").arg(format!("tools/record_{name}.py")).run()?;
    }
    Ok(())
}

/// The NAME of each tools/record_NAME.py, in order.
fn recorders() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root().join("tools"))? {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let name = file.strip_prefix("record_").and_then(|rest| rest.strip_suffix(".py"));
        names.extend(name.map(String::from));
    }
    names.sort();
    Ok(names)
}
