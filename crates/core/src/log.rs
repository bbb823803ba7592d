//! Messages for whoever has asked for them. Failures are statuses, so nobody needs to.

use std::fmt;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weir_kernels::fork::Shield;

/// The numbers are those of `TF_CPP_MIN_LOG_LEVEL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Info = 0,
    Warning = 1,
    Error = 2,
}

pub type Sink = Arc<dyn Fn(Level, &str) + Send + Sync>;

#[derive(Clone)]
struct Settings {
    sink: Option<Sink>,
    least: Option<i32>,
}

static SETTINGS: Mutex<Settings> = Mutex::new(Settings { sink: None, least: None });

/// Sends messages to `sink`, or without one to the standard error.
pub fn set_sink(sink: Option<Sink>) {
    let _shield = Shield::enter();
    SETTINGS.lock().sink = sink;
}

/// Drops the messages whose level has a lower number, whatever the environment says.
pub fn set_least_level(number: i32) {
    let _shield = Shield::enter();
    SETTINGS.lock().least = Some(number);
}

/// See [`log!`](crate::log!).
#[cold]
pub fn write(level: Level, message: fmt::Arguments<'_>) {
    let Settings { sink, least } = settings();
    // Setting a sink is asking for messages.
    let least = least.or(sink.as_ref().map(|_| Level::Info as i32));
    if least.is_some_and(|least| level as i32 >= least) {
        deliver(
            sink,
            level,
            &message.to_string(),
            ["I weir: ", "W weir: ", "E weir: "][level as usize],
        );
    }
}

/// Writes a line that the program has asked for by another setting, whatever the level.
#[cold]
pub fn write_requested(message: fmt::Arguments<'_>) {
    deliver(settings().sink, Level::Info, &message.to_string(), "");
}

fn deliver(sink: Option<Sink>, level: Level, message: &str, label: &str) {
    match sink {
        Some(sink) => sink(level, message),
        // A host without a standard error loses only the line.
        None => _ = io::stderr().write_all(format!("{label}{message}\n").as_bytes()),
    }
}

fn settings() -> Settings {
    static IN_ENVIRONMENT: OnceLock<Option<i32>> = OnceLock::new();
    let read = || std::env::var("TF_CPP_MIN_LOG_LEVEL").ok()?.trim().parse().ok();
    let _shield = Shield::enter();
    let Settings { sink, least } = SETTINGS.lock().clone();
    Settings { sink, least: least.or(*IN_ENVIRONMENT.get_or_init(read)) }
}

/// Logs a message: `log!(Info, "loaded '{path}'")`. It may call the host, so hold no lock.
#[macro_export]
macro_rules! log {
    ($level:ident, $($message:tt)+) => {
        $crate::log::write($crate::log::Level::$level, format_args!($($message)+))
    };
}
