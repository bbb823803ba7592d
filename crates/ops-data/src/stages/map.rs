//! The stages that turn each element into another, at once or ahead on threads.

use std::sync::Arc;

use weir_core::{Bytes, Code, DType, Error, Result, Tensor, ensure};
use weir_graph::{Attr, Attrs};
use weir_op::Op;

use crate::ahead::{Ahead, MAX_THREADS, Settings, Work};
use crate::args::{AUTOTUNE, Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next};
use crate::dataset::{Cardinality, Recipe};
use crate::function::Function;
use crate::state::saved;

pub const OPS: &[Op] = &[
    dataset!("MapDataset", map),
    dataset!("ParallelMapDataset", map),
    dataset!("ParallelMapDatasetV2", map),
    dataset!("ParseExampleDataset", parse_examples),
    dataset!("ParseExampleDatasetV2", parse_examples),
    dataset!("PrefetchDataset", prefetch),
    dataset!("ScanDataset", scan),
];

struct Map {
    input: Input,
    work: Work,
}

saved!(Map: input);

impl Cursor for Map {
    fn next(&mut self, env: &Env) -> Next {
        self.input.next(env)?.map_or(Ok(None), |element| (self.work)(env, element))
    }
}

/// Applies `work`, on threads if the op has `num_parallel_calls`.
pub fn applying(
    args: &Args,
    input: Recipe,
    cardinality: Cardinality,
    work: Work,
) -> Result<Recipe> {
    if args.list("num_parallel_calls").is_empty() {
        return Ok(input.then(cardinality, move |input| Map { input, work: work.clone() }));
    }
    let threads = args.parallelism("num_parallel_calls")?.min(MAX_THREADS);
    let order = args.attr("deterministic").unwrap_or("default");
    ensure!(["default", "true", "false"].contains(&order), "deterministic cannot be '{order}'");
    let is_ordered = order != "false" && args.attr("sloppy") != Ok(true);
    let settings =
        Settings { work: Some(work), threads, capacity: threads, is_elastic: true, is_ordered };
    Ok(input.then(cardinality, move |input| Ahead::new(input, &settings)))
}

/// A function ends the dataset by failing with `OutOfRange`, unless the op promises not to.
fn may_end(result: Result<Element>, keeps_count: bool) -> Next {
    match result {
        Err(error) if error.code() == Code::OutOfRange && keeps_count => Err(Error::new(
            Code::InvalidArgument,
            format_args!("a function ran out of range: {error}"),
        )),
        Err(error) if error.code() == Code::OutOfRange => Ok(None),
        result => result.map(Some),
    }
}

fn cardinality(input: &Recipe, keeps_count: bool) -> Cardinality {
    if keeps_count { input.cardinality } else { Cardinality::Unknown }
}

pub fn map(args: &Args) -> Result<Recipe> {
    let (input, function, keeps_count) =
        (args.input()?, args.function("f")?, args.attr("preserve_cardinality")?);
    let work =
        Arc::new(move |env: &Env, element| may_end(function.call(env, element), keeps_count));
    applying(args, input.clone(), cardinality(&input, keeps_count), work)
}

fn prefetch(args: &Args) -> Result<Recipe> {
    let (input, size) = (args.input()?, args.scalar::<i64>("buffer_size")?);
    ensure!(size >= AUTOTUNE, "buffer_size cannot be {size}");
    let settings = match size {
        0 => return Ok(input),
        AUTOTUNE => Settings::prefetching(args.attr::<usize>("buffer_size_min")?.max(2), true),
        size => Settings::prefetching(size as usize, false),
    };
    Ok(input.clone().then(input.cardinality, move |input| Ahead::new(input, &settings)))
}

struct Scan {
    input: Input,
    function: Function,
    keeps_count: bool,
    state: Element,
}

saved!(Scan: input, state);

impl Cursor for Scan {
    fn next(&mut self, env: &Env) -> Next {
        let Some(element) = self.input.next(env)? else { return Ok(None) };
        let results = self.function.call(env, [self.state.clone(), element].concat());
        let Some(mut state) = may_end(results, self.keeps_count)? else { return Ok(None) };
        ensure!(
            state.len() > self.state.len(),
            "the function must return the state and an element"
        );
        let element = state.split_off(self.state.len());
        self.state = state;
        Ok(Some(element))
    }
}

fn scan(args: &Args) -> Result<Recipe> {
    let (input, function, keeps_count) =
        (args.input()?, args.function("f")?, args.attr("preserve_cardinality")?);
    let (state, count) = (args.list("initial_state").to_vec(), cardinality(&input, keeps_count));
    Ok(input.then(count, move |input| Scan {
        input,
        function: function.clone(),
        keeps_count,
        state: state.clone(),
    }))
}

/// An element has a component for each key, in the order of the keys.
fn parse_examples(args: &Args) -> Result<Recipe> {
    let (input, registry, defaults) =
        (args.input()?, args.site.functions.registry(), args.list("dense_defaults").to_vec());
    let keys =
        ["sparse_keys", "dense_keys", "ragged_keys"].map(|name| args.attr::<Vec<Bytes>>(name));
    let keys = keys.into_iter().collect::<Result<Vec<_>>>()?;
    let copied =
        ["Tdense", "sparse_types", "ragged_value_types", "ragged_split_types", "dense_shapes"];
    let copied = copied.into_iter().map(|name| Ok((name, args.attr::<&Attr>(name)?.clone())));
    let mut attrs: Attrs = copied.collect::<Result<_>>()?;
    attrs.set("num_sparse", Attr::Int(keys[0].len() as i64));
    let parse = registry.kernel_of("ParseExampleV2", attrs)?;

    // Which outputs of that op make each component, and the op that packs them.
    let ([sparse, dense, ragged], mut parts) = ([0, 1, 2].map(|kind| keys[kind].len()), Vec::new());
    let types = |name| args.attr::<Vec<DType>>(name).map(|types| types.into_iter().map(Attr::Type));
    for ((at, key), dtype) in keys[0].iter().enumerate().zip(types("sparse_types")?) {
        let attrs = Attrs::from_iter([("T", dtype), ("out_type", Attr::Type(DType::Variant))]);
        parts.push((
            key.clone(),
            vec![at, sparse + at, 2 * sparse + at],
            Some(registry.kernel_of("SerializeSparse", attrs)?),
        ));
    }
    parts.extend((3 * sparse..).zip(&keys[1]).map(|(at, key)| (key.clone(), vec![at], None)));
    let ragged_types = types("ragged_value_types")?.zip(types("ragged_split_types")?);
    for ((at, key), (values, splits)) in (3 * sparse + dense..).zip(&keys[2]).zip(ragged_types) {
        let attrs = [
            ("RAGGED_RANK", Attr::Int(1)),
            ("Tvalues", values),
            ("Tsplits", splits),
            ("batched_input", Attr::Bool(false)),
        ];
        let pack = registry.kernel_of("RaggedTensorToVariant", attrs.into_iter().collect())?;
        parts.push((key.clone(), vec![at + ragged, at], Some(pack)));
    }
    parts.sort_by(|a, b| a.0.cmp(&b.0));

    let names =
        keys.iter().map(|keys| Tensor::new(&[keys.len()], keys)).collect::<Result<Vec<_>>>()?;
    let fixed = [vec![Tensor::zeros(DType::String, &[0])?], names, defaults].concat();
    let work = move |env: &Env, element: Element| {
        ensure!(element.len() == 1, "an element must be one tensor of records");
        let records = element[0].clone().reshaped(&[element[0].len()])?;
        let parsed = parse.call(env.context, [records].into_iter().chain(fixed.iter().cloned()))?;
        let component = |(_, positions, pack): &(_, Vec<usize>, Option<weir_op::Kernel>)| match pack
        {
            Some(pack) => Ok(pack
                .call(env.context, positions.iter().map(|&at| parsed[at].clone()))?
                .remove(0)),
            None => Ok(parsed[positions[0]].clone()),
        };
        parts.iter().map(component).collect::<Result<_>>().map(Some)
    };
    applying(args, input.clone(), input.cardinality, Arc::new(work))
}
