//! Says on the standard error what is taking long. Quick work shows nothing.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// A terminal's one line is rewritten often, and a log gets a new line seldom.
const TERMINAL_PERIOD: Duration = Duration::from_millis(500);
const LOG_PERIOD: Duration = Duration::from_secs(5);

pub struct Progress(Option<(Sender<String>, JoinHandle<()>)>);

impl Progress {
    pub fn start(is_shown: bool) -> Self {
        let (sender, receiver) = mpsc::channel();
        let start = || thread::Builder::new().spawn(move || display(&receiver)).ok();
        Self(is_shown.then(start).flatten().map(|thread| (sender, thread)))
    }

    /// Names the work that goes on from now.
    pub fn say(&self, work: impl Into<String>) {
        if let Some((sender, _)) = &self.0 {
            _ = sender.send(work.into());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn display(news: &Receiver<String>) {
    let (start, mut stderr) = (Instant::now(), io::stderr());
    let is_terminal = stderr.is_terminal();
    let period = if is_terminal { TERMINAL_PERIOD } else { LOG_PERIOD };
    let (mut work, mut due, mut width) = (String::new(), period, 0);
    loop {
        match news.recv_timeout(due.saturating_sub(start.elapsed())) {
            Ok(next) => work = next,
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                let line = format!("{work} ({} s)", start.elapsed().as_secs());
                (due, width) = (start.elapsed() + period, width.max(line.len()));
                let line = if is_terminal { format!("\r{line:width$}") } else { line + "\n" };
                _ = stderr.write_all(line.as_bytes());
            }
        }
    }
    if is_terminal && width > 0 {
        _ = write!(stderr, "\r{:width$}\r", "");
    }
}
