//! The ops that go through a whole dataset at once.

use std::sync::Arc;

use weir_core::{Bytes, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Attr, Attrs, Node};
use weir_io::stream::Compression;
use weir_io::{files, records};
use weir_op::engine::rows::stack;
use weir_op::state::scalar;
use weir_op::{Functions, Kernel, Op, shape};

use crate::args::{Args, Site};
use crate::cursor::{Element, Env};
use crate::dataset::Dataset;
use crate::iterator::element_shape;

pub const OPS: &[Op] = &[
    Op::functional("DatasetToSingleElement", element_shape, |node, functions| {
        sink(node, functions, only)
    })
    .opaque(),
    Op::functional("ReduceDataset", element_shape, |node, functions| sink(node, functions, reduce))
        .opaque()
        .stopping_gradients(),
    Op::functional("DatasetToTFRecord", shape::unknown, |node, functions| {
        sink(node, functions, write)
    })
    .opaque(),
    Op::functional("InitializeTableFromDataset", shape::unknown, |node, functions| {
        sink(node, functions, fill_table)
    })
    .opaque(),
];

fn sink(
    node: &Node,
    functions: &Arc<dyn Functions>,
    consume: fn(&Env, &Args) -> Result<Element>,
) -> Result<Kernel> {
    let site = Site::new(node, functions)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (args, kernels) = (site.args(inputs)?, &Arc::default());
        let results = context.for_one_plan(|context| consume(&Env { context, kernels }, &args))?;
        if !site.node.outputs().is_empty() {
            site.form.check(&results)?;
        }
        Ok(results.into())
    }))
}

fn only(env: &Env, args: &Args) -> Result<Element> {
    let mut input = args.input()?.open();
    let Some(element) = input.next(env)? else { bail!(InvalidArgument, "Dataset was empty") };
    ensure!(input.next(env)?.is_none(), "Dataset had more than one element");
    Ok(element)
}

fn reduce(env: &Env, args: &Args) -> Result<Element> {
    let (mut input, function) = (args.input()?.open(), args.function("f")?);
    let mut state = args.list("initial_state").to_vec();
    while let Some(element) = input.next(env)? {
        state.extend(element);
        state = function.call(env, state)?;
    }
    Ok(state)
}

fn write(env: &Env, args: &Args) -> Result<Element> {
    let (name, mut input) = (args.scalar::<Bytes>("filename")?, args.input()?.open());
    let compression = Compression::named(&args.scalar::<Bytes>("compression_type")?)?;
    let record = |element: Element| {
        ensure!(element.len() == 1, "a record is one string, not {} tensors", element.len());
        scalar::<Bytes>(&element[0]).cloned()
    };
    records::write_all(files::path_of(&name)?, compression, || {
        input.next(env)?.map(record).transpose()
    })?;
    Ok(Vec::new())
}

fn fill_table(env: &Env, args: &Args) -> Result<Element> {
    let dataset = Dataset::of(args.tensor("dataset")?)?;
    let [key, value] = dataset.form.dtypes[..] else {
        bail!(InvalidArgument, "an element must be a key and a value")
    };
    let (mut input, mut pairs) = (dataset.recipe.open(), Vec::new());
    while let Some(pair) = input.next(env)? {
        pairs.push(dataset.form.check(&pair).map(|()| pair)?);
    }
    let column = |at: usize, dtype| -> Result<Tensor> {
        stack(env.context, dtype, &PartialShape::scalar(), pairs.iter().map(|pair| Some(&pair[at])))
    };
    let attrs = Attrs::from_iter([("Tkey", Attr::Type(key)), ("Tval", Attr::Type(value))]);
    let inputs = [args.tensor("table_handle")?.clone(), column(0, key)?, column(1, value)?];
    args.site
        .functions
        .registry()
        .kernel_of("InitializeTableV2", attrs)?
        .call(env.context, inputs)?;
    Ok(Vec::new())
}
