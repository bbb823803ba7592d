//! Input that nests deeply, or that expands out of proportion: at each limit it works on a small
//! stack, and past it the refusal comes at once.

use weir::GradientRequest;
use weir_core::Code;
use weir_fuzz::confine;
use weir_graph::{Attr, Edge};
use weir_proto::wire::append_submessage;
use weir_proto::{GraphDef, Message, text};

use super::*;

pub const FLOAT: &str = "type: DT_FLOAT";
const FLOATS: &str = "list { type: DT_FLOAT }";

/// The fields of a NodeDef, in text form.
pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &[(&str, &str)]) -> String {
    let attrs =
        attrs.iter().map(|(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }}"));
    format!("name: '{name}' op: '{op}' input: {inputs:?} {}", String::from_iter(attrs))
}

/// Those of a GraphDef with a placeholder `x`, and then `nodes`.
pub fn graph(nodes: impl IntoIterator<Item = String>) -> String {
    let nodes = [node("x", "Placeholder", &[], &[("dtype", FLOAT)])].into_iter().chain(nodes);
    nodes.map(|node| format!("node {{ {node} }}\n")).collect()
}

/// Those of a GraphDef with a function from the float `x` to the float `result`.
pub fn function(name: &str, attrs: &str, nodes: &[String], result: &str) -> String {
    let nodes = String::from_iter(nodes.iter().map(|node| format!("node_def {{ {node} }}")));
    let args = format!("input_arg {{ name: 'x' {FLOAT} }} output_arg {{ name: 'y' {FLOAT} }}");
    format!(
        "library {{ function {{ signature {{ name: '{name}' {args} {attrs} }} {nodes}
            ret {{ key: 'y' value: '{result}' }} }} }}"
    )
}

pub fn parsed(graph: &str) -> Result<Graph> {
    imported(&text::to_binary_strictly("GraphDef", graph.as_bytes()).unwrap().into())
}

/// Fetches `y`, where `x` is 1.
pub fn run(graph: Graph) -> Result<Tensor> {
    let y = graph.find_output("y")?;
    fetch(graph, y)
}

fn fetch(graph: Graph, y: Edge) -> Result<Tensor> {
    let request = Request { feeds: &[graph.find_output("x")?], fetches: &[y], targets: &[] };
    let session = session(graph, &SessionOptions { threads: 1, ..Default::default() });
    Ok(session.run(&request, &[Tensor::scalar(1f32)?], &RunOptions::default())?.remove(0))
}

fn slope(mut graph: Graph) -> Result<Tensor> {
    let (ys, xs) = (&[graph.find_output("y")?], &[graph.find_output("x")?]);
    let slopes =
        weir::add_gradients(&mut graph, &GradientRequest { ys, xs, ..Default::default() })?;
    fetch(graph, slopes[0].unwrap())
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, code: Code, cause: &str) {
    let error = outcome.err().expect("it is accepted");
    assert!(error.code() == code && error.message().contains(cause), "{error:?}");
}

/// The result of `op` on one string.
pub fn parse(op: &str, attrs: &[(&str, Attr)], string: impl Into<Bytes>) -> Result<Tensor> {
    let kernel = weir::registry().kernel_of(op, attrs.iter().cloned().collect())?;
    let (mut arena, input) = (Default::default(), Tensor::scalar(string.into())?);
    Ok(kernel.call(&weir_op::Context::detached(&mut arena), [input])?.remove(0))
}

/// A node that applies a function, in one of the ways to do so.
fn applying(op: &str, name: &str, input: &str, callee: &str) -> String {
    let (callee, base) = (&format!("func {{ name: '{callee}' }}"), "func { name: 'f0' }");
    let types = [("Tin", FLOATS), ("Tout", FLOATS)];
    match op {
        "If" => {
            let own = [("Tcond", FLOAT), ("then_branch", callee), ("else_branch", base)];
            node(name, op, &[input, input], &[&types[..], &own].concat())
        }
        "SymbolicGradient" => {
            let pair = ("Tin", "list { type: [DT_FLOAT, DT_FLOAT] }");
            node(name, op, &[input, input], &[pair, types[1], ("f", callee)])
        }
        _ => node(name, op, &[input], &[types[0], types[1], ("f", callee)]),
    }
}

/// A negation within these ops, the innermost first.
fn within(ops: &[&str]) -> Graph {
    let mut text = function("f0", "", &[node("y", "Neg", &["x"], &[("T", FLOAT)])], "y:y:0");
    for (level, op) in ops.iter().enumerate() {
        let call = [applying(op, "y", "x", &format!("f{level}"))];
        text += &match level + 1 {
            next if next < ops.len() => function(&format!("f{next}"), "", &call, "y:output:0"),
            _ => graph(call),
        };
    }
    parsed(&text).unwrap()
}

/// `body` within `depth` messages, which lie in the fields of these numbers in turn.
fn wrapped(body: &[u8], numbers: &[u32], depth: usize) -> Vec<u8> {
    numbers.iter().rev().cycle().take(depth * numbers.len()).fold(body.into(), |inner, &number| {
        let mut outer = Vec::new();
        append_submessage(&mut outer, number, &inner);
        outer
    })
}

#[test]
fn messages_nest_100_deep() {
    confine(|| {
        let in_functions = |depth| wrapped(&[], &[10, 2, 2], depth);
        let in_variants = |depth| wrapped(&wrapped(&[], &[15, 3], depth), &[8], 1);
        for (value, is_shallow) in [
            (in_functions(33), true),
            (in_functions(1000), false),
            (in_variants(49), true),
            (in_variants(1000), false),
        ] {
            let mut def = text::to_binary("NodeDef", b"name: 'x' op: 'NoOp'").unwrap();
            def.extend(wrapped(&value, &[5, 2], 1));
            match imported(&wrapped(&def, &[1], 1).into()) {
                Ok(graph) if is_shallow => assert!(graph.to_string().len() < graph.export().len()),
                outcome => assert_refused(outcome, Code::InvalidArgument, "recursion limit"),
            }
        }
        let groups = Bytes::from(vec![0x7b; 1 << 20]);
        assert_refused(imported(&groups), Code::InvalidArgument, "recursion limit");

        let nested = |depth| format!("{}{}", "a {".repeat(depth), "}".repeat(depth));
        assert!(text::to_binary("GraphDef", nested(100).as_bytes()).is_ok());
        assert!(text::to_binary("GraphDef", nested(1 << 16).as_bytes()).is_err());

        let json = |depth| {
            let list = format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
            let feature = format!(r#"{{"a": {{"int64List": {{"value": {list}}}}}}}"#);
            parse("DecodeJSONExample", &[], format!(r#"{{"features": {{"feature": {feature}}}}}"#))
        };
        assert!(json(120).is_ok());
        assert_refused(json(1 << 16), Code::InvalidArgument, "recursion limit");
    });
}

#[test]
fn messages_of_any_schema_nest_32_deep_in_text() {
    confine(|| {
        let case = sound_cases("parse_messages/one").remove(0);
        let graph = imported(&case.graph_def).unwrap();
        let node =
            &graph.vertices().iter().find(|it| it.node.op() == "DecodeProtoV2").unwrap().node;
        let decode = |changed: &[(&str, Attr)], message: Vec<u8>| {
            let attrs = node.attrs().iter().map(|(name, attr)| (name, attr.clone()));
            parse(node.op(), &Vec::from_iter(attrs.chain(changed.iter().cloned())), message)
        };
        // The brackets in strings and comments close nothing.
        let opening = "inner { one_string: '}\\'}' # }\n";
        let nested = |depth| [opening.repeat(depth), "}".repeat(depth)].concat().into_bytes();
        let as_text = [("message_format", Attr::String("text".into()))];
        decode(&as_text, nested(32)).unwrap();
        assert_refused(decode(&as_text, nested(1 << 14)), Code::DataLoss, "more than 32 deep");

        let binary = [("sanitize", Attr::Bool(true))];
        assert!(decode(&binary, wrapped(&[], &[300], 99)).is_ok());
        assert_refused(decode(&binary, wrapped(&[], &[300], 1000)), Code::DataLoss, "recursion");

        let source = |set: Vec<u8>| {
            [("descriptor_source", Attr::String([b"bytes://", &set[..]].concat().into()))]
        };
        let option = source(wrapped(&nested(1 << 14), &[1, 8, 999, 8], 1));
        assert_refused(decode(&option, Vec::new()), Code::DataLoss, "more than 32 deep");
        let types = source(wrapped(&wrapped(&[], &[3], 90), &[1, 4], 1));
        assert_refused(decode(&types, Vec::new()), Code::InvalidArgument, "more than 32 deep");
    });
}

#[test]
fn a_long_chain_of_nodes_or_calls_takes_no_stack() {
    confine(|| {
        const LEN: usize = 3000;
        let name = |at| match at {
            0 => "x".into(),
            LEN => "y".into(),
            _ => format!("n{at}"),
        };
        let link = |at| node(&name(at + 1), "Neg", &[&name(at)], &[("T", FLOAT)]);
        assert_eq!(slope(parsed(&graph((0..LEN).rev().map(link))).unwrap()), Tensor::scalar(1f32));
        for op in ["PartitionedCall", "If"] {
            assert_eq!(run(within(&[op; 200])), Tensor::scalar(-1f32));
        }
    });
}

#[test]
fn many_calls_of_a_huge_function_share_the_work_of_inference() {
    confine(|| {
        const LEN: usize = 2000;
        let tensor = |at: usize| if at == 0 { "x".into() } else { format!("n{at}:y:0") };
        let link = |at| node(&format!("n{}", at + 1), "Neg", &[&tensor(at)], &[("T", FLOAT)]);
        // Nodes that the result does not need count too, and are quick to pass over.
        let library = function("f", "", &Vec::from_iter((0..LEN).map(link)), &tensor(1));
        let one = "tensor { dtype: DT_FLOAT float_val: 1 }";
        let constant = node("one", "Const", &[], &[("dtype", FLOAT), ("value", one)]);
        let call = |at: usize| node(&format!("call{at}"), "f", &["one"], &[]);
        let nodes = [constant].into_iter().chain((0..=LEN).map(call));
        let calls = parsed(&(library + &graph(nodes))).unwrap();

        let result = |at: usize| calls.find_output(&format!("call{at}")).unwrap();
        let rank = |at| calls.fact(result(at)).unwrap().shape.rank();
        let followed = (0..=LEN).take_while(|&at| rank(at) == Some(0)).count();
        assert!((512..600).contains(&followed), "{followed} calls have a shape");
        let y = result(followed);
        assert_eq!(fetch(calls, y), Tensor::scalar(-1f32));
    });
}

/// Each sum follows one more wait than the last, and each received value outlives its strand.
#[test]
fn thousands_of_steps_may_wait_side_by_side() {
    confine(|| {
        const LEN: usize = 3000;
        let sum = |at: usize| match at {
            0 => "x".to_owned(),
            LEN => "y".to_owned(),
            _ => format!("sum{at}"),
        };
        let link = |at: usize| {
            let (send, receive) = (format!("send{at}"), format!("receive{at}"));
            let (name, after_send) = (format!("s: 't{at}'"), format!("^{send}"));
            let ends = |type_attr: &'static str| {
                [
                    (type_attr, FLOAT),
                    ("tensor_name", name.as_str()),
                    ("send_device", "s: 'here'"),
                    ("send_device_incarnation", "i: 1"),
                    ("recv_device", "s: 'here'"),
                ]
            };
            [
                node(&send, "Send", &["x"], &ends("T")),
                node(&receive, "Recv", &[&after_send], &ends("tensor_type")),
                node(&sum(at + 1), "AddV2", &[&sum(at), &receive], &[("T", FLOAT)]),
            ]
        };
        let total = run(parsed(&graph((0..LEN).flat_map(link))).unwrap());
        assert_eq!(total, Tensor::scalar(1.0 + LEN as f32));
    });
}

#[test]
fn gradients_go_through_48_functions() {
    confine(|| {
        for op in ["PartitionedCall", "If"] {
            assert_eq!(slope(within(&[op; 48])), Tensor::scalar(-1f32));
            assert_refused(slope(within(&[op; 60])), Code::ResourceExhausted, "than 48 deep");
        }
    });
}

/// Each function has loops around its call, all within their own limits.
#[test]
fn limits_do_not_add_up_on_the_stack() {
    confine(|| {
        let entered = |at: usize| if at == 0 { "x".into() } else { format!("in{at}:output:0") };
        let mut text = function("f0", "", &[], "x");
        for level in 0..24 {
            let frame = [("T", FLOAT), ("frame_name", "s: 'loop'")];
            let enter = |at| node(&format!("in{}", at + 1), "Enter", &[&entered(at)], &frame);
            let exit = |at| {
                node(
                    &format!("out{}", at + 1),
                    "Exit",
                    &[&format!("out{at}:output:0")],
                    &frame[..1],
                )
            };
            let call = applying("PartitionedCall", "out0", &entered(24), &format!("f{level}"));
            let nodes = Vec::from_iter((0..24).map(enter).chain([call]).chain((0..24).map(exit)));
            text += &function(&format!("f{}", level + 1), "", &nodes, "out24:output:0");
        }
        text += &graph([applying("PartitionedCall", "y", "x", "f24")]);
        assert_refused(run(parsed(&text).unwrap()), Code::ResourceExhausted, "in one another");

        let mut ops = ["PartitionedCall"; 54];
        ops[30] = "SymbolicGradient";
        assert_refused(run(within(&ops)), Code::ResourceExhausted, "nest too deeply");
    });
}

#[test]
fn a_library_that_doubles_at_every_level_has_no_gradient() {
    confine(|| {
        let mut text = function("f0", "", &[], "x");
        for level in 0..12 {
            let call = |name, input| applying("PartitionedCall", name, input, &format!("f{level}"));
            let nodes = [call("a", "x"), call("b", "a:output:0")];
            text += &function(&format!("f{}", level + 1), "", &nodes, "b:output:0");
        }
        text += &graph([applying("PartitionedCall", "y", "x", "f12")]);
        assert_refused(slope(parsed(&text).unwrap()), Code::ResourceExhausted, "calls a node");
    });
}

#[test]
fn a_gradient_fills_in_only_so_many_idle_outputs() {
    confine(|| {
        for (op, count) in [("Unpack", "num"), ("Split", "num_split")] {
            let zero = [("dtype", "type: DT_INT32"), ("value", "tensor { dtype: DT_INT32 }")];
            let inputs = &["axis:output:0", "x"][usize::from(op == "Unpack")..];
            let parts = node("parts", op, inputs, &[("T", FLOAT), (count, "i: 65536")]);
            let nodes = [node("axis", "Const", &[], &zero), parts];
            let text = function("f", "", &nodes, "parts:output:0")
                + &graph([applying("PartitionedCall", "y", "x", "f")]);
            assert_refused(slope(parsed(&text).unwrap()), Code::ResourceExhausted, "need zeros");
        }
    });
}

#[test]
fn an_attribute_cannot_grow_with_every_call() {
    confine(|| {
        let handed = |key| format!("attr {{ key: '{key}' value {{ placeholder: 'a' }} }}");
        for inner in [handed("left"), handed("left") + &handed("right")] {
            let grown = format!("func {{ name: 'g' {inner} }}");
            let again = [node("y", "f", &["x"], &[("a", &grown)])];
            let text = function("f", "attr { name: 'a' type: 'func' }", &again, "y:y:0")
                + &graph([node("y", "f", &["x"], &[("a", "func { name: 'g' }")])]);
            assert_refused(run(parsed(&text).unwrap()), Code::InvalidArgument, "1024 functions");
        }
    });
}

#[test]
fn a_jax_export_may_call_the_function_that_holds_it() {
    confine(|| {
        let case = sound_cases("jax_modules/function_list").remove(0);
        let mut def = GraphDef::decode(case.graph_def.clone()).unwrap();
        let mut module = def.node.iter().find(|it| it.op == "XlaCallModule").unwrap().clone();
        for function in &mut def.library.as_mut().unwrap().function {
            module.input = vec![function.signature.as_ref().unwrap().input_arg[0].name.clone()];
            function.ret.values_mut().for_each(|it| *it = format!("{}:output:0", module.name));
            (function.node_def, function.control_ret) = (vec![module.clone()], Default::default());
        }
        let graph = imported(&def.encode_to_vec().into()).unwrap();
        let call = sound_calls(&graph, &case).next().unwrap();
        let session = session(graph, &SessionOptions { timeout: None, ..untrusted() });
        assert_refused(make(&session, &call), Code::ResourceExhausted, "20000");
    });
}

#[test]
fn a_small_jax_export_cannot_double_at_every_call() {
    confine(|| {
        let case = fixture::load("jax_modules/doubling calls").remove(0);
        let mut def = GraphDef::decode(case.graph_def.clone()).unwrap();
        let version = def.node.iter_mut().find_map(|node| node.attr.get_mut("version"));
        *version.unwrap() = Attr::Int(9).to_proto();
        let graph = imported(&def.encode_to_vec().into()).unwrap();
        let call = replay::prepare(&graph, &case, &case.forms[0], &case.runs[0]).unwrap();
        let session = session(graph, &SessionOptions::default());
        assert_refused(make(&session, &call), Code::ResourceExhausted, "calls are inlined");
    });
}

/// The nodes of a dataset of one zero, with so many shuffles, whose frames are among the largest.
/// `output` says how a node names another's output.
fn shuffles(count: usize, mapping: Option<&str>, output: fn(&str, &str) -> String) -> Vec<String> {
    let form =
        [("output_types", "list { type: DT_INT64 }"), ("output_shapes", "list { shape {} }")];
    let constant = |name, value: u8| {
        let tensor = format!("tensor {{ dtype: DT_INT64 int64_val: {value} }}");
        node(name, "Const", &[], &[("dtype", "type: DT_INT64"), ("value", &tensor)])
    };
    let (zero, one) = (&output("zero", "output"), &output("one", "output"));
    let stage = |at: usize| output(&format!("d{at}"), "handle");
    let mut nodes = vec![constant("zero", 0), constant("one", 1)];
    nodes.push(node("d0", "RangeDataset", &[zero, one, one], &form));
    let callee = format!("func {{ name: '{}' }}", mapping.unwrap_or_default());
    nodes.extend((0..count).map(|at| match (&format!("d{}", at + 1), mapping) {
        (name, Some(_)) if at == 0 => {
            let attrs = [form[0], form[1], ("f", &callee), ("Targuments", "list {}")];
            node(name, "MapDataset", &[&stage(at)], &attrs)
        }
        (name, _) => node(name, "ShuffleDataset", &[&stage(at), one, one, one], &form),
    }));
    nodes.push(node("y", "DatasetToSingleElement", &[&stage(count)], &form));
    nodes
}

#[test]
fn long_pipelines_do_not_add_up_on_the_stack() {
    confine(|| {
        let top = |count, mapping| graph(shuffles(count, mapping, |name, _| name.into()));
        assert_eq!(run(parsed(&top(450, None)).unwrap()), Tensor::scalar(0i64));

        let nodes = shuffles(450, Some("f"), |name, arg| format!("{name}:{arg}:0"));
        let library = function("f", "", &nodes, "y:components:0").replace("DT_FLOAT", "DT_INT64");
        let endless = parsed(&(library + &top(1, Some("f")))).unwrap();
        assert_refused(run(endless), Code::ResourceExhausted, "in one another");
    });
}

#[test]
fn a_dataset_cannot_come_from_graphs_within_graphs_for_ever() {
    confine(|| {
        let level = |inner: &[u8]| {
            let mut def = text::to_binary("GraphDef", DATASET.as_bytes()).unwrap();
            let mut constant = text::to_binary("NodeDef", CONSTANT.as_bytes()).unwrap();
            let tensor = [&b"\x08\x07"[..], &wrapped(inner, &[8], 1)].concat();
            let entry = [&b"\x0a\x05value"[..], &wrapped(&tensor, &[2, 8], 1)].concat();
            append_submessage(&mut constant, 5, &entry);
            append_submessage(&mut def, 1, &constant);
            def
        };
        const CONSTANT: &str =
            "name: 'c' op: 'Const' attr { key: 'dtype' value { type: DT_STRING } }";
        const DATASET: &str = "node { name: 'd' op: 'DatasetFromGraph' input: 'c' }
            node { op: '_Retval' input: 'd' }";
        let inner = (0..500).fold(Vec::new(), |inner, _| level(&inner));
        let literal =
            format!("tensor {{ dtype: DT_STRING string_val: '{}' }}", inner.escape_ascii());
        let nodes = [
            node("c", "Const", &[], &[("dtype", "type: DT_STRING"), ("value", &literal)]),
            node("y", "DatasetFromGraph", &["c"], &[]),
        ];
        assert_refused(run(parsed(&graph(nodes)).unwrap()), Code::ResourceExhausted, "too deeply");
    });
}
