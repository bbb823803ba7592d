//! The random bits of datasets, which are TensorFlow's for the same seeds.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::smallvec;
use weir_core::{Bool, Object, Opaque, Result, Tensor};
use weir_graph::Node;
use weir_op::engine::philox::{Words, seeds_or_random};
use weir_op::state::{resource, scalar, variant};
use weir_op::{Kernel, Op, Outputs, shape};

use crate::args::Args;
use crate::state::{Saved, State};

pub const OPS: &[Op] = &[
    Op::new("AnonymousRandomSeedGenerator", shape::scalars, generator),
    Op::new("AnonymousSeedGenerator", shape::scalars, generator),
    Op::new("DeleteRandomSeedGenerator", shape::unknown, delete),
    Op::new("DeleteSeedGenerator", shape::unknown, delete),
    Op::new("DummySeedGenerator", shape::scalars, dummy),
    Op::new("DummyIterationCounter", shape::scalars, dummy),
];

/// A resource that asks a dataset to make its own, or a deleter. Resources end with their handles.
#[derive(Debug)]
pub struct Nothing;

impl Opaque for Nothing {}

pub fn dummy(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, _| resource(Nothing)))
}

pub fn delete(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, _| Ok(())))
}

pub fn with_deleter(handle: Tensor) -> Result<Outputs> {
    Ok(smallvec![handle, variant(Nothing)?])
}

/// Gives each pass through a dataset its seeds.
#[derive(Debug)]
pub struct Generator {
    seeds: Mutex<(u64, u64)>,
    /// Whether each pass gets other seeds, and if so how many words have been spent on them.
    spent: Option<AtomicU64>,
}

impl Opaque for Generator {}

impl Generator {
    pub fn new(seeds: [i64; 2], varies: bool) -> Self {
        Self {
            seeds: Mutex::new(seeds_or_random(seeds).into()),
            spent: varies.then(AtomicU64::default),
        }
    }

    /// The one that a dataset is given, or else one of its own.
    pub fn of(args: &Args, varies: bool) -> Result<Arc<Self>> {
        let given = args
            .list("seed_generator")
            .iter()
            .flat_map(|it| it.cells::<Object>().unwrap_or_default());
        let own = Self::new([args.scalar("seed")?, args.scalar("seed2")?], varies);
        Ok(given.into_iter().find_map(|object| object.share().ok()).unwrap_or_else(|| own.into()))
    }

    pub fn start(self: &Arc<Self>) -> Bits {
        let mut seeds = *self.seeds.lock();
        if let Some(spent) = &self.spent {
            let mut words = Words::at(seeds.into(), spent.fetch_add(2, Relaxed));
            seeds = (words.word().into(), words.word().into());
        }
        Bits { generator: self.clone(), seeds, position: 0, words: Words::at(seeds.into(), 0) }
    }
}

fn generator(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|_, inputs| {
        let varies =
            inputs.iter().nth(2).map_or(Ok(true), |it| scalar::<Bool>(it).map(|it| it.get()))?;
        with_deleter(resource(Generator::new(
            [*scalar(&inputs[0])?, *scalar(&inputs[1])?],
            varies,
        ))?)
    }))
}

/// Those of one pass.
pub struct Bits {
    generator: Arc<Generator>,
    seeds: (u64, u64),
    position: u64,
    words: Words,
}

impl Bits {
    pub fn word(&mut self) -> u32 {
        self.position = self.position.wrapping_add(1);
        self.words.word()
    }
}

/// The generator is saved too, so that later passes come out the same.
impl Saved for Bits {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        let Generator { seeds, spent } = &*self.generator;
        let mut generator = (*seeds.lock(), spent.as_ref().map_or(0, |spent| spent.load(Relaxed)));
        generator.sync(state)?;
        self.seeds.sync(state).and_then(|()| self.position.sync(state))?;
        if !state.is_saving {
            *seeds.lock() = generator.0;
            spent.iter().for_each(|spent| spent.store(generator.1, Relaxed));
            self.words = Words::at(self.seeds.into(), self.position);
        }
        Ok(())
    }
}
