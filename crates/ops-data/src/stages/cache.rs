//! Keeps the elements of the first whole pass for later ones, in memory or in a checkpoint's files.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Bytes, Object, Opaque, Result};
use weir_io::checkpoint::{Reader, Writer, index_path};
use weir_io::files;
use weir_op::state::resource;
use weir_op::{Kernel, Op, shape};

use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next};
use crate::dataset::{Cardinality, Recipe};
use crate::seeds::{delete, dummy, with_deleter};
use crate::state::{Saved, State};

pub const OPS: &[Op] = &[
    dataset!("CacheDataset", cache),
    dataset!("CacheDatasetV2", cache),
    Op::new("AnonymousMemoryCache", shape::scalars, |_| {
        Ok(Kernel::multiple(|_, _| with_deleter(resource(Memory::default())?)))
    }),
    Op::new("DeleteMemoryCache", shape::unknown, delete),
    Op::new("DummyMemoryCache", shape::scalars, dummy),
];

#[derive(Debug, Default)]
struct Memory(Mutex<Option<Arc<[Element]>>>);

impl Opaque for Memory {}

fn cache(args: &Args) -> Result<Recipe> {
    let (source, name) = (args.input()?, args.scalar::<Bytes>("filename")?);
    let count = source.cardinality;
    if !name.is_empty() {
        let (prefix, width) = (files::path_of(&name)?.to_owned(), args.site.form.dtypes.len());
        return Ok(Recipe::new(count, move || {
            let input = (!files::exists(&index_path(&prefix))).then(|| source.open());
            InFiles {
                source: source.clone(),
                input,
                prefix: prefix.clone(),
                width,
                position: 0,
                writer: None,
                reader: None,
            }
        }));
    }
    let mut given =
        args.list("cache").iter().flat_map(|it| it.cells::<Object>().unwrap_or_default());
    let memory: Arc<Memory> = given.find_map(|object| object.share().ok()).unwrap_or_default();
    Ok(Recipe::new(count, move || {
        let whole = memory.0.lock().clone();
        let input = whole.is_none().then(|| source.open());
        InMemory {
            source: source.clone(),
            input,
            memory: memory.clone(),
            whole,
            position: 0,
            seen: Vec::new(),
        }
    }))
}

struct InMemory {
    source: Recipe,
    memory: Arc<Memory>,
    /// A pass reads these, or else the input.
    whole: Option<Arc<[Element]>>,
    position: usize,
    input: Option<Input>,
    seen: Vec<Element>,
}

impl Cursor for InMemory {
    fn next(&mut self, env: &Env) -> Next {
        let Some(input) = &mut self.input else {
            self.position = self.position.saturating_add(1);
            return Ok(self.whole.as_ref().and_then(|whole| whole.get(self.position - 1)).cloned());
        };
        let next = input.next(env)?;
        self.seen.extend(next.clone());
        // A consumer that takes just all the elements never asks for the end.
        if next.is_none() || self.source.cardinality == Cardinality::Known(self.seen.len() as u64) {
            self.memory.0.lock().get_or_insert_with(|| self.seen[..].into());
        }
        Ok(next)
    }
}

impl Saved for InMemory {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.whole
            .sync(state)
            .and_then(|()| self.position.sync(state))
            .and_then(|()| self.seen.sync(state))?;
        if !state.is_saving {
            self.memory.0.lock().clone_from(&self.whole);
        }
        state.child(&mut self.input, |_| Ok(self.source.open()))
    }
}

struct InFiles {
    source: Recipe,
    prefix: PathBuf,
    /// The components of an element.
    width: usize,
    position: u64,
    /// Only a pass that has seen every element has a writer. It leaves no file until its end.
    input: Option<Input>,
    writer: Option<Writer>,
    reader: Option<Reader>,
}

impl InFiles {
    fn key(&self, component: usize) -> String {
        format!(
            "{:7}_{component:digits$}",
            self.position,
            digits = (self.width - 1).to_string().len()
        )
    }

    fn read(&mut self) -> Next {
        let keys = Vec::from_iter((0..self.width).map(|at| self.key(at)));
        let reader = match &self.reader {
            Some(reader) => reader,
            None => self.reader.insert(Reader::open_version2(&self.prefix)?),
        };
        if reader.describe(keys[0].as_bytes()).is_err() {
            return Ok(None);
        }
        self.position = self.position.saturating_add(1);
        keys.iter().map(|key| reader.read(key.as_bytes())).collect::<Result<_>>().map(Some)
    }
}

impl Cursor for InFiles {
    fn next(&mut self, env: &Env) -> Next {
        let Some(input) = &mut self.input else { return self.read() };
        if self.position == 0 && self.writer.is_none() {
            self.writer = Some(Writer::create(&self.prefix)?);
        }
        let next = input.next(env)?;
        let mut writer = self.writer.take();
        let written = next.iter().flatten().enumerate().try_for_each(|(at, tensor)| {
            writer.iter_mut().try_for_each(|writer| writer.add(self.key(at).as_bytes(), tensor))
        });
        self.position = self.position.saturating_add(1);
        written?;
        match writer {
            Some(writer) if next.is_none() => writer.finish()?,
            writer => self.writer = writer,
        }
        Ok(next)
    }
}

impl Saved for InFiles {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.position.sync(state)?;
        state.child(&mut self.input, |_| Ok(self.source.open()))
    }
}
