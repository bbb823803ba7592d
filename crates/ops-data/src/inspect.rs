//! What a dataset says of itself, and the ops that only carry settings for TensorFlow's optimizer.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Bytes, Element, Opaque, Result, Tensor, ensure, try_joined};
use weir_graph::Node;
use weir_op::state::variant;
use weir_op::{Kernel, Op, shape};

use crate::args::{Args, dataset};
use crate::dataset::{Dataset, Origin, Recipe};

pub const OPS: &[Op] = &[
    Op::new("DatasetCardinality", shape::scalars, |_| {
        describe(|it| Ok(it.recipe.cardinality.number()))
    }),
    Op::new("ComputeBatchSize", shape::scalars, |_| {
        describe(|it| Ok(fold(it, batch_size).unwrap_or(-1)))
    }),
    Op::new("GetOptions", shape::scalars, |_| describe(|it| fold(it, options))),
    Op::new("WrapDatasetVariant", shape::scalars, wrap),
    Op::new("UnwrapDatasetVariant", shape::scalars, unwrap),
    dataset!("FinalizeDataset", |args| args.input()),
    dataset!("ModelDataset", |args| args.input()),
    dataset!("OptimizeDataset", |args| args.input()),
    dataset!("OptimizeDatasetV2", |args| args.input()),
    dataset!("RewriteDataset", |args| args.input()),
    dataset!("OptionsDataset", |args| args.input()),
    dataset!("MaxIntraOpParallelismDataset", |args| with_threads(args, "max_intra_op_parallelism")),
    dataset!("PrivateThreadPoolDataset", |args| with_threads(args, "num_threads")),
];

fn with_threads(args: &Args, name: &str) -> Result<Recipe> {
    ensure!(args.scalar::<i64>(name)? >= 0, "{name} cannot be negative");
    args.input()
}

fn describe<T: Element>(answer: fn(&Arc<Dataset>) -> Result<T>) -> Result<Kernel> {
    Ok(Kernel::new(move |context, inputs| context.scalar(answer(&Dataset::of(&inputs[0])?)?)))
}

/// What `answer` makes of a dataset, given what it made of each input. Each is asked once.
fn fold<T: Clone>(dataset: &Arc<Dataset>, answer: fn(&Dataset, Vec<T>) -> T) -> T {
    fn visit<T: Clone>(
        dataset: &Arc<Dataset>,
        answer: fn(&Dataset, Vec<T>) -> T,
        known: &mut BTreeMap<usize, T>,
    ) -> T {
        let key = Arc::as_ptr(dataset).addr();
        if !known.contains_key(&key) {
            let inputs = dataset.inputs().map(|input| visit(&input, answer, known)).collect();
            known.insert(key, answer(dataset, inputs));
        }
        known[&key].clone()
    }
    visit(dataset, answer, &mut BTreeMap::new())
}

/// Encoded messages are merged by joining them.
fn options(dataset: &Dataset, inputs: Vec<Result<Bytes>>) -> Result<Bytes> {
    let mut all = inputs.into_iter().collect::<Result<Vec<_>>>()?;
    all.dedup();
    if let Origin::Op { node, .. } = &dataset.origin {
        all.extend(node.attr::<Bytes>("serialized_options"));
    }
    try_joined(&all, b"")
}

fn batch_size(dataset: &Dataset, inputs: Vec<Option<i64>>) -> Option<i64> {
    let Origin::Op { node, inputs: tensors, .. } = &dataset.origin else { return None };
    match node.op().split("Dataset").next()? {
        "Batch" | "PaddedBatch" | "MapAndBatch" | "ParallelBatch" => {
            let shares = node.signature().deal(tensors, node.attrs()).ok()?;
            shares.iter().find(|(arg, _)| arg.name == "batch_size")?.1[0].to_int().ok()
        }
        "Concatenate" | "Zip" => inputs[0].filter(|_| inputs.iter().all(|&size| size == inputs[0])),
        "AssertCardinality" | "Cache" | "Filter" | "Finalize" | "Model" | "Optimize"
        | "Options" | "ParseExample" | "Prefetch" | "Repeat" | "Shard" | "Shuffle"
        | "ShuffleAndRepeat" | "Skip" | "Take" => inputs[0],
        _ => None,
    }
}

#[derive(Debug)]
struct WrappedDataset(Tensor);

impl Opaque for WrappedDataset {}

fn wrap(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        Dataset::of(&inputs[0]).and_then(|_| variant(WrappedDataset(inputs.take(0))))
    }))
}

fn unwrap(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| Ok(inputs[0].object::<WrappedDataset>()?.0.clone())))
}
