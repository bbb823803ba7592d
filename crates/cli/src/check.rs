//! `weir check`: all that stands between a model and a run.

use std::collections::BTreeMap;

use serde_json::json;
use weir::{Model, Outline};
use weir_core::Result;
use weir_graph::package_of;

use crate::arguments::{Source, is_known};
use crate::failure::{Exit, Failure, Outcome};
use crate::progress::Progress;
use crate::report::{Report, counted};

/// What is missing, and why.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Problem {
    /// Whether only some runs may meet it.
    is_conditional: bool,
    op: Option<String>,
    reason: String,
}

#[derive(Default)]
struct Findings {
    /// With the signatures that each is known to stop.
    problems: BTreeMap<Problem, Vec<String>>,
    signatures: Vec<String>,
    is_damaged: bool,
}

pub fn check(source: &Source, progress: &Progress) -> Outcome<Report> {
    let (outline, mut findings) = (source.outline(progress)?, Findings::default());
    findings.signatures = outline.signatures.iter().map(|it| it.key.clone()).collect();
    for path in &outline.missing_assets {
        findings.is_damaged = true;
        findings.add(None, format!("the asset '{}' is missing", path.display()), false, None);
    }
    match source.load(1, progress) {
        Ok(model) => {
            progress.say("Checking each signature");
            model.signatures().iter().for_each(|it| findings.inspect(&model, &it.key));
        }
        Err(failure) => findings.survey(&outline, failure),
    }
    Ok(findings.report())
}

impl Findings {
    fn add(&mut self, op: Option<&str>, reason: String, is_conditional: bool, key: Option<&str>) {
        let problem = Problem { is_conditional, op: op.map(Into::into), reason };
        let keys = self.problems.entry(problem).or_default();
        keys.extend(key.filter(|key| keys.iter().all(|known| known != key)).map(Into::into));
    }

    fn inspect(&mut self, model: &Model, key: &str) {
        let obstacles: Result<_> = model.call(Some(key)).and_then(|call| call.obstacles());
        match obstacles {
            Ok(all) => all.into_iter().for_each(|it| {
                self.add(Some(&it.op), it.error.to_string(), it.is_conditional, Some(key));
            }),
            Err(error) => self.add(None, error.to_string(), false, Some(key)),
        }
    }

    /// Without a loaded model, nothing tells which nodes a run would reach.
    fn survey(&mut self, outline: &Outline, Failure { exit, error }: Failure) {
        self.is_damaged |= exit == Exit::Model;
        for op in outline.ops.keys() {
            if !is_known(op) {
                let owner = package_of(op).unwrap_or("a custom library or a newer TensorFlow");
                self.add(Some(op), format!("it comes from {owner}"), false, None);
            } else if weir::check_kernel(op, &Default::default(), "CPU").is_err() {
                self.add(Some(op), "Weir has no kernel for it".into(), true, None);
            }
        }
        if outline.ops.keys().all(|op| is_known(op)) {
            self.add(None, error.to_string(), false, None);
        }
    }

    fn report(self) -> Report {
        let is_stopped = self.problems.keys().any(|problem| !problem.is_conditional);
        let mut text = match (is_stopped, self.problems.is_empty()) {
            (true, _) => "Weir cannot run all of this model.\n".into(),
            (_, false) => "Weir can run this model, unless a run enters the parts below.\n".into(),
            _ => format!(
                "Weir can run this model: {}.\n",
                counted(self.signatures.len(), "signature")
            ),
        };
        let (mut problems, mut heading) = (Vec::new(), None);
        for (Problem { is_conditional, op, reason }, keys) in self.problems {
            if heading.replace(is_conditional) != Some(is_conditional) {
                text += if is_conditional {
                    "\nMissing, if a run reaches it:\n"
                } else {
                    "\nMissing:\n"
                };
            }
            let subject = op.as_ref().map_or(String::new(), |op| format!("{op}: "));
            let place =
                if keys.is_empty() { String::new() } else { format!(" (for {})", keys.join(", ")) };
            text += &format!("  {subject}{reason}{place}\n");
            problems.push(json!({
                "op": op,
                "reason": reason,
                "conditional": is_conditional,
                "signatures": keys,
            }));
        }
        let exit = match (is_stopped, self.is_damaged) {
            (false, _) => Exit::Success,
            (_, true) => Exit::Model,
            _ => Exit::Unsupported,
        };
        let json =
            json!({ "runnable": !is_stopped, "signatures": self.signatures, "missing": problems });
        Report { text, json, exit }
    }
}
