//! The files of timed events that TensorBoard follows while they grow.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

use weir_core::{Result, try_encoded};
use weir_io::files;
use weir_io::records::RecordWriter;
use weir_proto::event::SourceMetadata;
use weir_proto::{Event, Message};

/// How many events may wait in memory, and for how long. Both are checked at each write.
#[derive(Debug)]
pub struct Patience {
    pub events: i32,
    pub milliseconds: i32,
}

#[derive(Debug)]
pub struct EventFile {
    records: RecordWriter,
    patience: Patience,
    waiting: u64,
    last_flush: Instant,
}

impl EventFile {
    /// Starts a file in `folder`, with a name that no other writer has.
    pub fn create(folder: &Path, suffix: &[u8], patience: Patience) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (seconds, host, process) = (now().floor(), files::host_name(), std::process::id());
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        let stem = format!("events.out.tfevents.{seconds:010}.{host}.{process}.{count}.");
        let name = [stem.as_bytes(), suffix.strip_prefix(b".").unwrap_or(suffix)].concat();
        let path = folder.join(files::verbatim_path(&name)?);
        files::make_folder_of(&folder.join(stem))?;
        let mut records = RecordWriter::create(&path)?;
        let writer = "tensorflow.core.util.events_writer".into();
        let first = Event {
            wall_time: seconds,
            file_version: "brain.Event:2".into(),
            source_metadata: Some(SourceMetadata { writer }),
            ..Event::default()
        };
        records.append(&first.encode_to_vec());
        records.flush()?;
        Ok(Self { records, patience, waiting: 0, last_flush: Instant::now() })
    }

    /// Adds `event`, with the present time.
    pub fn write(&mut self, event: Event) -> Result<()> {
        self.records.append(&try_encoded(&Event { wall_time: now(), ..event })?);
        self.waiting += 1;
        // A negative limit is none.
        let exceeds = |amount: u64, limit: i32| u64::try_from(limit).is_ok_and(|it| amount > it);
        let waited = self.last_flush.elapsed().as_micros().div_ceil(1000) as u64;
        let Patience { events, milliseconds } = self.patience;
        let is_due = exceeds(self.waiting, events) || exceeds(waited, milliseconds);
        if is_due { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        (self.waiting, self.last_flush) = (0, Instant::now());
        self.records.flush()
    }
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
