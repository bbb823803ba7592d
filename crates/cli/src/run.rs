//! `weir run`: from files, through a signature, to the terminal or a file.

use serde_json::json;
use weir_core::Result;
use weir_io::files;

use crate::arguments::Run;
use crate::failure::{Blame, Exit, Outcome};
use crate::inputs;
use crate::outputs::{self, Destination};
use crate::progress::Progress;
use crate::report::Report;

pub fn run(
    Run { calling, fetch, output }: &Run,
    is_json: bool,
    progress: &Progress,
) -> Outcome<Report> {
    let model = calling.source.load(calling.threads, progress)?;
    let call = model.call(calling.signature.as_deref()).blame(Exit::Usage)?;
    let wanted: Vec<_> = match fetch.is_empty() {
        true => (0..call.signature.outputs.len()).collect(),
        false => {
            let positions = fetch.iter().map(|key| call.signature.output(key));
            positions.collect::<Result<_>>().blame(Exit::Usage)?
        }
    };
    let keys = Vec::from_iter(wanted.iter().map(|&at| call.signature.outputs[at].key.clone()));
    let destination = output.as_deref().map(|path| Destination::new(path, &keys));
    let destination = destination.transpose().blame(Exit::Usage)?;

    let given = inputs::read(calling, call.signature, progress).blame(Exit::Input)?;
    let arguments = call.arguments(given).blame(Exit::Input)?;
    progress.say("Running the model");
    let results = call.run(&arguments, &wanted).blame(Exit::Run)?;
    let results = Vec::from_iter(keys.into_iter().zip(results));

    let Some(destination) = destination else {
        return match is_json {
            true => outputs::json(&results, true)
                .map(|it| Report::success(String::new(), json!({ "outputs": it }))),
            false => outputs::text(&results, true).map(|it| Report::success(it, json!(null))),
        }
        .blame(Exit::Output);
    };
    progress.say("Writing the outputs");
    let write = || {
        files::replace(destination.path, &destination.encode(&results)?)?;
        let (text, outputs) = (outputs::text(&results, false)?, outputs::json(&results, false)?);
        let file = destination.path.display().to_string();
        Ok(Report::success(
            format!("{text}Wrote {file}\n"),
            json!({ "outputs": outputs, "file": file }),
        ))
    };
    write().blame(Exit::Output)
}
