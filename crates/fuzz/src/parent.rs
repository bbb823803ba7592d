//! The process that gathers the findings, and starts another child whenever one dies.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::Command;
use std::{env, io, thread};

use crate::{MARK, SECONDS, SEEDS};

/// At least one mutant in so many must be accepted, and one refused.
const FAIR_SHARE: usize = 25;

#[derive(Default)]
struct Campaign {
    next_seed: u64,
    end_seed: u64,
    /// CPU seconds, spent and allowed.
    seconds: u64,
    limit: Option<u64>,
    /// How many mutants were refused, and how many accepted.
    verdicts: [usize; 2],
    /// The first of each kind, with how many there were.
    findings: BTreeMap<String, (usize, String)>,
}

pub(crate) fn supervise(seeds: Range<u64>, limit: Option<u64>) {
    let (next_seed, end_seed) = (seeds.start, seeds.end);
    let mut campaign = Campaign { next_seed, end_seed, limit, ..Campaign::default() };
    while !campaign.follow_child().unwrap() {}

    let [refused, accepted] = campaign.verdicts;
    let (count, kinds) = (campaign.next_seed - seeds.start, campaign.findings.len());
    // `cargo xtask fuzz` reads this line.
    println!(
        "\nfuzzed: seeds {count}, accepted {accepted}, seconds {}, findings {kinds}",
        campaign.seconds
    );
    let line = |(count, example): &(usize, String)| format!("\n{example} ({count} of this kind)");
    let findings: String = campaign.findings.values().map(line).collect();
    assert!(findings.is_empty(), "{findings}");
    let is_fair = accepted.min(refused) >= (accepted + refused) / FAIR_SHARE;
    assert!(is_fair, "{accepted} mutants were accepted, and {refused} refused");
}

impl Campaign {
    /// Says whether the child got to the end.
    fn follow_child(&mut self) -> io::Result<bool> {
        let (output, writer) = io::pipe()?;
        // A child that dies removes no files.
        let folder = tempfile::tempdir()?;
        let mut child = (self.command()?.env("TMPDIR", folder.path()))
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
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
                Some(("accepted", text)) => self.verdicts[usize::from(text == "true")] += 1,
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
        let left = self.limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.seconds));
        command.env(SECONDS, left.to_string());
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
