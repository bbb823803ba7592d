//! The process that gathers the findings, and starts another child whenever one dies.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::{env, io, thread};

use crate::{MARK, SEEDS, setting};

#[derive(Default)]
struct Campaign {
    next_seed: u64,
    end_seed: u64,
    /// CPU seconds, spent and allowed.
    seconds: u64,
    limit: Option<u64>,
    /// The first of each kind, with how many there were.
    findings: BTreeMap<String, (usize, String)>,
}

pub(crate) fn supervise(rounds: u64) {
    let (first, limit) = (setting("WEIR_FUZZ_SEED").unwrap_or(0), setting("WEIR_FUZZ_SECONDS"));
    let rounds = setting("WEIR_FUZZ_ROUNDS").or(limit.map(|_| u64::MAX)).unwrap_or(rounds);
    let end_seed = first.saturating_add(rounds);
    let mut campaign = Campaign { next_seed: first, end_seed, limit, ..Campaign::default() };
    while !campaign.follow_child().unwrap() {}

    println!("{} seeds in {} s of CPU time", campaign.next_seed - first, campaign.seconds);
    let line = |(count, example): &(usize, String)| format!("\n{example} ({count} of this kind)");
    let findings: String = campaign.findings.values().map(line).collect();
    assert!(findings.is_empty(), "{findings}");
}

impl Campaign {
    /// Says whether the child got to the end.
    fn follow_child(&mut self) -> io::Result<bool> {
        let (output, writer) = io::pipe()?;
        let mut child = self.command()?.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let (first, earlier) = (self.next_seed, self.seconds);
        let (mut input, mut last_words) = (String::new(), String::new());
        let (mut is_done, mut has_finding) = (false, false);
        for line in BufReader::new(output).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            match line.strip_prefix(MARK).and_then(|news| news.split_once(' ')) {
                Some(("seed", text)) => {
                    let (seed, seconds) = text.split_once(' ').unwrap();
                    self.next_seed = seed.parse::<u64>().unwrap() + 1;
                    self.seconds = earlier + seconds.parse::<u64>().unwrap();
                    (input, last_words, has_finding) = Default::default();
                }
                Some(("input", text)) => input = text.into(),
                Some(("done", seconds)) => {
                    (self.seconds, is_done) = (earlier + seconds.parse::<u64>().unwrap(), true);
                }
                Some((_, finding)) => {
                    assert!(self.next_seed > first, "the preparation failed: {finding}");
                    self.note(finding, &input);
                    has_finding = true;
                }
                None if line.is_empty() => {}
                None if env::var_os("RUST_BACKTRACE").is_some() => eprintln!("{line}"),
                None if last_words.len() < 200 => last_words += &format!("{line} "),
                None => {}
            }
        }
        let status = child.wait()?;
        assert!(is_done || self.next_seed > first, "no attempt was made ({status}): {last_words}");
        if !is_done && !has_finding {
            self.note(&format!("{last_words}({status})"), &input);
        }
        Ok(is_done)
    }

    fn command(&self) -> io::Result<Command> {
        // The test harness names each thread after its test.
        let test = thread::current().name().expect("a test calls this").to_owned();
        let mut command = Command::new(env::current_exe()?);
        command.args(["--exact", &test, "--include-ignored", "--nocapture"]);
        command.env(SEEDS, format!("{}..{}", self.next_seed, self.end_seed));
        if let Some(limit) = self.limit {
            command.env("WEIR_FUZZ_SECONDS", limit.saturating_sub(self.seconds).to_string());
        }
        Ok(command)
    }

    /// Panics are of one kind if they come from one line, and deaths if their inputs start alike.
    fn note(&mut self, finding: &str, input: &str) {
        let kind = match finding.strip_prefix("panicked at ") {
            Some(place) if !place.starts_with('/') => place.split(' ').next(),
            _ => input.split(' ').next(),
        };
        let example = format!("seed {}: {finding}: {input}", self.next_seed - 1);
        self.findings.entry(kind.unwrap_or_default().into()).or_insert((0, example)).0 += 1;
    }
}
