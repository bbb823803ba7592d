//! Where a node's random bits come from.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weir_core::{Dims, Element, Opaque, PartialShape, Result, Tensor};
use weir_graph::{Fact, Node};
use weir_op::engine::philox::Philox;
use weir_op::state::full_name;
use weir_op::{Context, Inputs};

use crate::{stateful, stateless};

/// Most ops move their stream on by this many blocks for each element.
pub const BLOCKS_PER_ELEMENT: u64 = 256;
const BLOCK_CYCLES: usize = 60;

/// How many blocks of a stream are spent.
#[derive(Debug, Default)]
pub struct Spent(AtomicU64);

impl Opaque for Spent {}

pub enum Stream {
    /// Each run continues where the last one ended.
    Running {
        start: Philox,
        /// The name and seeds of a seeded node. All the plans of a session continue its one sequence.
        name: Option<String>,
        spent: Spent,
    },
    /// The input with this number.
    FromSeed(usize),
    FromKey {
        knows_threefry: bool,
    },
    FromVariable {
        knows_threefry: bool,
    },
}

/// The number of the input that has this name.
pub fn input_named(node: &Node, name: &str) -> Option<usize> {
    node.signature().inputs.iter().position(|arg| arg.name == name)
}

/// The shape that the input named `shape` spells. The inputs that say where in a stream to start
/// are checked too.
pub fn requested_shape(node: &Node, inputs: &[&Fact]) -> Result<PartialShape> {
    let wanted: [(&str, &[_]); 8] = [
        ("shape", &[None]),
        ("seed", &[Some(2)]),
        ("key", &[Some(1)]),
        ("counter", &[None]),
        ("alg", &[]),
        ("algorithm", &[]),
        ("minval", &[]),
        ("maxval", &[]),
    ];
    for (name, dims) in wanted {
        if let Some(at) = input_named(node, name) {
            inputs[at].shape.merge(&PartialShape::new(dims.iter().copied()))?;
        }
    }
    input_named(node, "shape").map_or(Ok(PartialShape::UNKNOWN), |at| inputs[at].as_shape())
}

pub fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![requested_shape(node, inputs)?.into()])
}

impl Stream {
    pub fn new(node: &Node) -> Result<Self> {
        let knows_threefry = ["Uniform", "Normal"].iter().any(|kind| node.op().contains(kind));
        match ["seed", "key", "resource"].map(|name| input_named(node, name)) {
            [Some(seed), ..] => return Ok(Self::FromSeed(seed)),
            [_, Some(_), _] => return Ok(Self::FromKey { knows_threefry }),
            [.., Some(_)] => return Ok(Self::FromVariable { knows_threefry }),
            _ => {}
        }
        let seeds = ["seed", "seed2"].map(|name| node.attr(name).unwrap_or(0i64) as u64);
        let name = (seeds != [0; 2]).then(|| format!("{} {seeds:?}", full_name(node)));
        let start = if name.is_some() { Philox::new(seeds) } else { Philox::unpredictable() };
        Ok(Self::Running { start, name, spent: Spent::default() })
    }

    /// The shape that the run asks for.
    pub fn dims(&self, inputs: &Inputs) -> Result<Dims> {
        let shape = &inputs[if matches!(self, Self::FromVariable { .. }) { 2 } else { 0 }];
        shape.with_rank::<1>().and_then(|_| shape.to_dims())
    }

    /// A tensor of the shape that the run asks for. `draw` makes each group of `N` elements, from
    /// a place in the stream that is `blocks` past that of the group before.
    pub fn fill<T: Element + Copy, const N: usize>(
        &self,
        context: &Context,
        inputs: &Inputs,
        blocks: u64,
        draw: impl Fn(Philox) -> [T; N] + Sync,
    ) -> Result<Tensor> {
        let mut output = context.allocate(T::DTYPE, &self.dims(inputs)?)?;
        // TensorFlow minds the type of a seed only if it draws from it.
        if output.is_empty() && matches!(*self, Self::FromSeed(at) if inputs[at].dims() == [2]) {
            return Ok(output);
        }
        let start = self.reserve(context, inputs, output.len() as u64 * BLOCKS_PER_ELEMENT)?;
        context.pool.for_rows(output.elements_mut::<T>()?, N, BLOCK_CYCLES, |first, out| {
            for (group, out) in (first as u64..).zip(out.chunks_mut(N)) {
                out.copy_from_slice(&draw(start.skip(group * blocks))[..out.len()]);
            }
        });
        Ok(output)
    }

    /// Where this run starts. A stream with a state moves on by `blocks`.
    pub fn reserve(&self, context: &Context, inputs: &Inputs, blocks: u64) -> Result<Philox> {
        let (start, name, spent) = match self {
            Self::Running { start, name, spent } => (start, name, spent),
            &Self::FromSeed(at) => {
                return stateless::scrambled(context, &inputs[at]).map(Philox::new);
            }
            &Self::FromKey { knows_threefry } => return stateless::keyed(inputs, knows_threefry),
            &Self::FromVariable { knows_threefry } => {
                let [low, high, key] =
                    stateful::advance(inputs, blocks, knows_threefry)?.map(i64::cast_unsigned);
                return Ok(Philox::new([key, high]).skip(low));
            }
        };
        let shared = |name: &String| context.resources.handle("", name, || Ok(Spent::default()));
        let shared = name.as_ref().filter(|_| context.has_many_plans).map(shared).transpose()?;
        let spent = shared.as_ref().map_or(Ok(spent), Tensor::object)?;
        Ok(start.skip(spent.0.fetch_add(blocks, Relaxed)))
    }
}
