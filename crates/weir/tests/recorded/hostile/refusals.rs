//! The statuses of jobs that are far larger than their inputs.
//!
//! Each is small enough to succeed if its guard is lost, so that the test fails and does not abort.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use weir::{Request, RunOptions};
use weir_core::{Arena, Bool, Bytes, Code, DType, Dims, PartialShape, Result, Sandbox, Tensor};
use weir_graph::signature::catalog;
use weir_graph::{Attr, Edge, Graph, Node, NodeBuilder};
use weir_op::engine::convolution::Filter;
use weir_op::engine::window::{Geometry, Padding};
use weir_op::{Context, Interruptions, Outputs};

use super::BUDGET;
use super::specimen::session;

/// An op, the tensors of each of its arguments, and the attributes that those do not imply.
pub struct Job(pub &'static str, pub Vec<Vec<Tensor>>, pub Vec<(&'static str, Attr)>);

macro_rules! job {
    ($op:literal $(, [$($tensor:expr),*])* $(; $($name:ident = $attr:expr),+)?) => {
        Job($op, vec![$(vec![$($tensor.clone()),*]),*], vec![$($((stringify!($name), $attr)),+)?])
    };
}
pub(super) use job;

#[test]
fn results_that_outgrow_their_inputs_keep_to_the_budget() {
    // Copies of a string or a list share it, so these take little memory until an op spells them out.
    let long = |dims: &[usize]| filled(dims, Bytes::from(b"a ".repeat(1 << 12)));
    let (texts, empty, nothing) =
        (long(&[2048]), text(""), Tensor::zeros(DType::I64, &[0]).unwrap());
    let reserve = |len| job!("TensorListReserve", [int(-1)], [int(len)]; element_dtype = Attr::Type(DType::F32));
    let lists = one(job!("Fill", [ints(&[512])], [one(reserve(1024))]));
    let rows = Tensor::zeros(DType::F32, &[1 << 20, 0]).unwrap();
    let indices = Tensor::zeros(DType::I64, &[2048, 1]).unwrap();
    let sparse = job!("SerializeSparse", [indices], [filled(&[2048], 0u8)], [longs(&[1])]; out_type = Attr::Type(DType::Variant));
    let many_sparse = one(job!("BroadcastTo", [one(sparse)], [ints(&[1024, 3])]));
    let places =
        Tensor::new(&[1024, 2], &Vec::from_iter((0..1024).flat_map(|row| [row, 0i64]))).unwrap();
    let column = one(job!(
        "SparseTensorToCSRSparseMatrix",
        [places],
        [filled(&[1024], 1f32)],
        [longs(&[1024, 1])]
    ));
    let deep = filled(&[&[4096], &[1; 250][..]].concat(), 1i8);
    let jobs = [
        job!("Add", [texts], [empty]),
        job!("TensorScatterAdd", [long(&[1])], [filled(&[2048, 1], 0)], [texts]),
        job!("StringJoin", [texts, texts]),
        job!("ReduceJoin", [texts], [int(0)]),
        job!("StringLower", [texts]),
        job!("StringUpper", [texts]; encoding = string("utf-8")),
        job!("StaticRegexReplace", [texts]; pattern = string("b"), rewrite = string("")),
        job!("StringSplitV2", [long(&[128])], [text(" ")]),
        job!("UnicodeDecode", [long(&[128])]; input_encoding = string("UTF-8")),
        job!("StringFormat", [texts]; summarize = Attr::Int(-1)),
        job!("AsString", [filled(&[16], 1)]; width = Attr::Int(1 << 20)),
        job!("StringNGrams", [long(&[64])], [longs(&[0, 64])]; separator = string(""),
            ngram_widths = Attr::List(vec![Attr::Int(32)]), left_pad = string(""),
            right_pad = string(""), pad_width = Attr::Int(-1), preserve_short_sequences = Attr::Bool(false)),
        job!("SparseCrossV2", [], [], [], [long(&[1, 32]), long(&[1, 32])], [empty]),
        job!("SerializeTensor", [texts]),
        job!("SerializeSparse", [indices], [texts], [longs(&[1])]),
        job!("ScalarSummary", [texts], [filled(&[2048], 0f32)]),
        reserve(1 << 20),
        job!("TensorListFromTensor", [rows], [int(-1)]),
        job!("TensorListPushBackBatch", [lists], [filled(&[512], 0f32)]),
        job!("ZerosLike", [lists]),
        job!("AddN", [lists, lists]),
        job!("Batch", [rows]; num_batch_threads = Attr::Int(1), max_batch_size = Attr::Int(1 << 20),
            batch_timeout_micros = Attr::Int(0), grad_timeout_micros = Attr::Int(0)),
        job!("DeserializeSparse", [many_sparse]; dtype = Attr::Type(DType::U8)),
        job!("DenseToDenseSetOperation", [deep], [deep]; set_operation = string("union")),
        // One table of its rows fits, and the second that it is built with does not.
        job!(
            "SparseTensorToCSRSparseMatrix",
            [nothing.view(0, &[0, 2]).unwrap()],
            [filled(&[0], 0f32)],
            [longs(&[400_000, 1])]
        ),
        job!("SparseMatrixSparseMatMul", [column], [column]; r#type = Attr::Type(DType::F32), transpose_b = Attr::Bool(true)),
        job!("CTCBeamSearchDecoder", [filled(&[5, 1, 12], 0f32)], [ints(&[5])]; beam_width = Attr::Int(1 << 30), top_paths = Attr::Int(1)),
    ];
    assert_all(jobs, Code::ResourceExhausted, |job| {
        let _inside = Sandbox::new(BUDGET, None).enter();
        job.run(Interruptions::default())
    });
}

#[test]
fn tables_and_plans_keep_to_the_budget() {
    let distinct = longs(&Vec::from_iter(0..1i64 << 18));
    let jobs = [
        job!("ComputeAccidentalHits", [filled(&[1, 1], 0i64)], [distinct]; num_true = Attr::Int(1)),
        job!("RFFT", [filled(&[1 << 17], 0f32)], [ints(&[1 << 17])]),
    ];
    assert_all(jobs, Code::ResourceExhausted, |job| {
        let _inside = Sandbox::new(BUDGET, None).enter();
        job.run(Interruptions::default())
    });
}

#[test]
fn loops_that_outlast_their_inputs_can_be_cancelled() {
    let texts = filled(&[64], Bytes::from(vec![b'a'; 1 << 12]));
    let places =
        Tensor::new(&[512, 2], &Vec::from_iter((0..512).flat_map(|at| [0i64, at]))).unwrap();
    let (letters, shape) = (filled(&[512], 1), longs(&[1, 512]));
    let jobs = [
        job!("StringToHashBucketFast", [texts]; num_buckets = Attr::Int(2)),
        job!("Fingerprint", [texts], [text("farmhash64")]),
        job!("Substr", [texts], [int(-1)], [int(1)]; unit = string("UTF8_CHAR")),
        job!("StringSplit", [texts], [text(",")]),
        job!("EditDistance", [places], [letters], [shape], [places], [letters], [shape]),
        job!("NonMaxSuppression", [filled(&[512, 4], 0f32)], [filled(&[512], 1f32)], [int(512)]),
        job!("SampleDistortedBoundingBox", [ints(&[0, 0, 3])], [filled(&[1, 1, 4], 0f32)]; max_attempts = Attr::Int(1 << 16)),
        job!("RandomIndexShuffle", [filled(&[64], 0)], [ints(&[1, 2, 3])], [int(0)]),
        job!("CTCBeamSearchDecoder", [filled(&[400, 1, 32], 0f32)], [ints(&[400])]; beam_width = Attr::Int(8), top_paths = Attr::Int(1)),
        job!("MatrixDeterminant", [filled(&[256, 2, 2], 0f32)]),
    ];
    let is_cancelled = AtomicBool::new(true);
    let cancelled = Interruptions { is_cancelled: Some(&is_cancelled), deadline: None };
    assert_all(jobs, Code::Cancelled, |job| job.run(cancelled));
}

#[test]
fn building_a_graph_leaves_long_loops_to_the_run() {
    let is_folded = |attempts| {
        let mut graph = Graph::default();
        let inputs = [ints(&[0, 0, 3]), filled(&[1, 1, 4], 0f32), filled(&[], 0f32), ints(&[1, 2])]
            .map(|value| {
                let attrs = [
                    ("dtype", Attr::Type(value.dtype())),
                    ("value", Attr::tensor(&value).unwrap()),
                ];
                vec![add(&mut graph, "Const", &[], &attrs).unwrap()]
            });
        let attrs = [("max_attempts", Attr::Int(attempts))];
        let begin =
            add(&mut graph, "StatelessSampleDistortedBoundingBox", &inputs, &attrs).unwrap();
        graph.fact(begin).unwrap().value().is_some()
    };
    assert_eq!([100, 1 << 16].map(is_folded), [true, false]);
}

#[test]
fn sizes_beside_a_zero_do_not_overflow() {
    let empty = |dtype, dims: &[usize]| Tensor::zeros(dtype, dims).unwrap();
    let (values, splits) = (empty(DType::F32, &[1 << 62, 0]), longs(&[0, 1 << 62]));
    let ragged =
        one(job!("RaggedTensorToVariant", [splits], [values]; batched_input = Attr::Bool(false)));
    let twice = one(job!("Pack", [ragged, ragged]));
    let (part, end) = (empty(DType::QU8, &[1 << 62, 0]), filled(&[], 0f32));
    let jobs = [
        job!("RaggedTensorFromVariant", [twice]; input_ragged_rank = Attr::Int(1),
        output_ragged_rank = Attr::Int(2), Tvalues = Attr::Type(DType::F32)),
        job!(
            "QuantizedConcat",
            [int(0)],
            [part, part, part, part],
            [end, end, end, end],
            [end, end, end, end]
        ),
    ];
    assert_all(jobs, Code::InvalidArgument, |job| job.run(Interruptions::default()));

    let labels = empty(DType::I32, &[0]);
    let loss = job!(
        "CTCLoss",
        [empty(DType::F32, &[1 << 31, 0, 1 << 31])],
        [empty(DType::I64, &[0, 2])],
        [labels],
        [labels]
    );
    assert_eq!(one(loss).dims(), [0]);

    let (rows, margins) =
        (empty(DType::F32, &[1 << 60, 0]), Tensor::new(&[2, 2], &[1, 1, 0, 0]).unwrap());
    let jobs = [
        job!("MirrorPad", [rows], [margins]; mode = string("SYMMETRIC")),
        job!("MirrorPadGrad", [rows], [margins]; mode = string("SYMMETRIC")),
        job!("NthElement", [empty(DType::I32, &[0, 1 << 62])], [int(1)]),
        job!("SparseSegmentMeanGrad", [rows], [ints(&[0])], [ints(&[0])], [int(1)]),
    ];
    jobs.into_iter().for_each(|job| assert!(one(job).is_empty()));
}

#[test]
fn absurd_windows_do_not_overflow() {
    let most = i64::from(i32::MAX);
    let list = |all: &[i64]| Attr::List(all.iter().copied().map(Attr::Int).collect());
    let spatial = |step: i64| list(&[1, step, step, 1]);
    let (images, filter) = (filled(&[1, 2, 2, 8], 1f32), filled(&[3, 3, 8, 1], 1f32));

    // One window, of which only the middle tap, or for pooling only the image, is not padding.
    let convolution = job!("Conv2D", [filled(&[1, 1, 1, 8], 1f32)], [filter];
        strides = spatial(most), dilations = spatial(most), padding = string("SAME"));
    assert_eq!(one(convolution), filled(&[1, 1, 1, 1], 8f32));
    let pooling = job!("MaxPool", [images];
        ksize = spatial(most), strides = spatial(most), padding = string("SAME"));
    assert_eq!(one(pooling), filled(&[1, 1, 1, 8], 1f32));

    let padded = job!("Conv2D", [images], [filter]; strides = spatial(1),
        padding = string("EXPLICIT"), explicit_paddings = list(&[0, 0, i64::MAX, 1, 0, 0, 0, 0]));
    assert_all([padded], Code::InvalidArgument, |job| job.run(Interruptions::default()));

    // Padding makes these images huge, and a later stride could make them small again.
    let is_stacked = |margin: usize| {
        let padding = Padding::Explicit([[margin; 2]; 2]);
        let geometry =
            Geometry { strides: [1; 2], dilations: [1; 2], padding, channels_first: false };
        let layer = Filter::depthwise(&filter, geometry).unwrap();
        let mut dims = Dims::from_slice(images.dims());
        layer.stage(&mut dims, Default::default()).is_some()
    };
    assert_eq!([1, 1 << 28].map(is_stacked), [true, false]);
}

#[test]
fn a_claimed_rank_is_refused_without_room_for_it() {
    let mut graph = Graph::default();
    let claims =
        [(DType::I64, vec![0, 1 << 40]), (DType::F32, vec![0]), (DType::I64, vec![1 << 40])];
    let inputs = claims
        .map(|(dtype, dims)| vec![placeholder(&mut graph, dtype, PartialShape::known(&dims))]);
    let refusal = add(&mut graph, "SparseTensorToCSRSparseMatrix", &inputs, &[]);
    assert_eq!(refusal.map_err(|error| error.code()), Err(Code::InvalidArgument));
}

#[test]
fn a_claimed_shape_that_its_slope_belies_is_refused_without_room_for_it() {
    let (claim, slope) = (longs(&[1 << 20, 1, 1, 1]), filled(&[1, 1, 1, 1], 1f32));
    let cuts = longs(&[0, 1]);
    let job = job!("FractionalAvgPoolGrad", [claim], [slope], [cuts], [cuts]);
    let _inside = Sandbox::new(BUDGET, None).enter();
    assert_all([job], Code::InvalidArgument, |job| job.run(Interruptions::default()));
}

#[test]
fn variants_nest_only_as_deep_as_the_stack_allows() {
    let wrap = job!("OptionalFromValue", [one(job!("OptionalNone"))]);
    let (kernel, mut arena) = (weir::registry().kernel(&wrap.node()).unwrap(), Arena::default());
    let context = Context::detached(&mut arena);
    let wrapped = |inner| kernel.call(&context, [inner]).unwrap().remove(0);
    let nested = |depth| (0..depth).fold(wrap.1[0][0].clone(), |inner, _| wrapped(inner));
    let jobs = |nested: Tensor| [job!("ZerosLike", [nested]), job!("AddN", [nested, nested])];
    jobs(nested(24)).into_iter().for_each(|job| drop(one(job)));
    assert_all(jobs(nested(20_000)), Code::ResourceExhausted, |job| {
        job.run(Interruptions::default())
    });
}

#[test]
fn a_pipeline_cannot_double_without_end() {
    let mut graph = Graph::default();
    let form = [
        ("output_types", Attr::List(vec![Attr::Type(DType::I64)])),
        ("output_shapes", Attr::List(vec![Attr::Shape(PartialShape::scalar())])),
    ];
    let one = placeholder(&mut graph, DType::I64, PartialShape::scalar());
    let mut datasets = vec![add(&mut graph, "RangeDataset", &vec![vec![one]; 3], &form).unwrap()];
    for last in 0..18 {
        datasets.push(add(&mut graph, "ZipDataset", &[vec![datasets[last]; 2]], &form).unwrap());
    }
    let session = session(&graph, true, Duration::from_secs(600));
    let make = |zips: usize| {
        let request = Request { feeds: &[one], fetches: &[datasets[zips]], targets: &[] };
        let made = session.run(&request, &[Tensor::scalar(1i64).unwrap()], &RunOptions::default());
        made.map(drop).map_err(|error| error.code())
    };
    assert_eq!([make(17), make(18)], [Ok(()), Err(Code::ResourceExhausted)]);
}

#[test]
fn a_failed_assertion_shows_only_the_start_of_long_data() {
    let data = filled(&[2048], Bytes::from(vec![b'a'; 1 << 12]));
    let assertion =
        job!("Assert", [filled(&[], Bool::from(false))], [data]; summarize = Attr::Int(-1));
    let message = assertion.run(Interruptions::default()).unwrap_err().to_string();
    assert!(message.len() < 1 << 17 && message.ends_with("a...]"), "{message:.80}");
}

pub fn assert_all<const N: usize>(
    jobs: [Job; N],
    wanted: Code,
    run: impl Fn(&Job) -> Result<Outputs>,
) {
    let outcomes = jobs.iter().map(|job| (job.0, run(job).map(drop)));
    let wrong =
        outcomes.filter(|(_, outcome)| outcome.as_ref().map_err(|it| it.code()) != Err(wanted));
    assert_eq!(Vec::from_iter(wrong), []);
}

impl Job {
    fn node(&self) -> Node {
        let mut graph = Graph::default();
        let mut feed = |it: &Tensor| placeholder(&mut graph, it.dtype(), PartialShape::UNKNOWN);
        let inputs = Vec::from_iter(self.1.iter().map(|all| all.iter().map(&mut feed).collect()));
        let id = add(&mut graph, self.0, &inputs, &self.2).unwrap().node;
        Node::clone(&graph.vertices()[id].node)
    }

    /// Outside a session, which would look for interruptions itself.
    pub fn run(&self, interruptions: Interruptions) -> Result<Outputs> {
        let (kernel, mut arena) = (weir::registry().kernel(&self.node())?, Arena::default());
        let mut context = Context::detached(&mut arena);
        context.interruptions = interruptions;
        kernel.call(&context, self.1.iter().flatten().cloned())
    }
}

fn add(graph: &mut Graph, op: &str, inputs: &[Vec<Edge>], attrs: &[(&str, Attr)]) -> Result<Edge> {
    let mut node = NodeBuilder::new(op, &format!("n{}", graph.vertices().len()));
    for (arg, edges) in catalog::find(op).expect(op).inputs.iter().zip(inputs) {
        _ = if arg.is_list() { node.input_list(edges) } else { node.input(edges[0]) };
    }
    for (name, attr) in attrs {
        node.attr(name.trim_start_matches("r#"), attr.clone());
    }
    Ok(Edge { node: node.finish(graph, weir::shapes())?, index: 0 })
}

fn placeholder(graph: &mut Graph, dtype: DType, shape: PartialShape) -> Edge {
    add(graph, "Placeholder", &[], &[("dtype", Attr::Type(dtype)), ("shape", Attr::Shape(shape))])
        .unwrap()
}

/// The first output of a job that succeeds.
fn one(job: Job) -> Tensor {
    job.run(Interruptions::default()).expect(job.0).remove(0)
}

pub fn filled<T: weir_core::Element>(dims: &[usize], element: T) -> Tensor {
    Tensor::new(dims, &vec![element; dims.iter().product()]).unwrap()
}

fn int(int: i32) -> Tensor {
    filled(&[], int)
}

fn ints(ints: &[i32]) -> Tensor {
    Tensor::new(&[ints.len()], ints).unwrap()
}

fn longs(ints: &[i64]) -> Tensor {
    Tensor::new(&[ints.len()], ints).unwrap()
}

fn text(text: &'static str) -> Tensor {
    filled(&[], Bytes::from(text))
}

fn string(text: &'static str) -> Attr {
    Attr::String(text.into())
}
