//! What right answers do not show of `XlaCallModule`: its fusions and its messages.

use std::sync::Arc;

use parking_lot::RwLock;
use prost::Message;
use weir::{Request, RunOptions, SessionOptions};
use weir_core::{Bytes, Code, Error, Result, Tensor};
use weir_graph::Graph;
use weir_proto::attr_value::Value;
use weir_proto::{GraphDef, NodeDef};
use weir_stablehlo::Module;

use crate::fixture::{self, Case};
use crate::replay::{self, Call};

fn case(name: &str) -> Case {
    fixture::load(name).into_iter().find(|case| case.name == name).unwrap()
}

fn module_of(node: &mut NodeDef) -> Option<&mut Bytes> {
    if let Some(Value::S(module)) = &mut node.attr.get_mut("module")?.value {
        Some(module)
    } else {
        None
    }
}

/// Makes the case's runs, with its module as `edit` leaves it.
fn run_edited(case: &Case, edit: impl FnOnce(&mut Vec<u8>)) -> Result<Vec<Vec<Tensor>>> {
    let mut def = GraphDef::decode(case.graph_def.clone()).unwrap();
    let module = def.node.iter_mut().find_map(module_of).unwrap();
    let mut bytes = module.to_vec();
    edit(&mut bytes);
    *module = bytes.into();

    let mut graph = Graph::default();
    graph.import(&def.encode_to_vec().into(), weir::shapes())?;
    let prepare = |run| replay::prepare(&graph, case, &case.forms[0], run).unwrap();
    let calls = Vec::from_iter(case.runs.iter().map(prepare));
    let options = SessionOptions { threads: 1, optimize: true, ..Default::default() };
    let session = weir::new_session(Arc::new(RwLock::new(graph)), &options);
    let run = |Call { feeds, values, fetches, targets, .. }: &Call| {
        session.run(&Request { feeds, fetches, targets }, values, &RunOptions::default())
    };
    calls.iter().map(run).collect()
}

fn error_with(name: &str, old: &[u8], new: &[u8]) -> Error {
    let replace = |bytes: &mut Vec<u8>| {
        let at = bytes.windows(old.len()).position(|found| found == old).unwrap();
        bytes[at..][..new.len()].copy_from_slice(new);
    };
    run_edited(&case(name), replace).unwrap_err()
}

#[track_caller]
fn assert_names(error: Error, code: Code, cause: &str) {
    assert!(error.code() == code && error.message().contains(cause), "{error:?}");
}

fn modules() -> impl Iterator<Item = Bytes> {
    fixture::load("jax_models/,jax_modules/written").into_iter().map(|case| {
        let mut def = GraphDef::decode(case.graph_def).unwrap();
        def.node.iter_mut().find_map(module_of).unwrap().clone()
    })
}

#[test]
fn models_are_fused_and_nothing_is_left_of_their_broadcasts() {
    let wanted = [
        ("mlp", "Dense Softmax"),
        ("stacked", "Dense"),
        ("convolutional", "Convolution Dense Depthwise MaxPool Mean"),
        ("transformer", "Attention Dense LayerNorm"),
        ("lstm", "Dense DenseAhead DenseItem LstmCell"),
    ];
    let absent =
        "Activation Conv2D Einsum Elementwise Erfc Exp MatMul PackWeights Relu Rsqrt Sum Tanh";
    for (model, wanted) in wanted {
        let steps = replay::steps(&case(&format!("jax_models/{model}"))).unwrap();
        let is_fused = wanted.split(' ').all(|step| steps.contains(step))
            && !absent.split(' ').any(|step| steps.contains(step))
            && (model == "lstm" || !steps.contains("BroadcastTo"));
        assert!(is_fused, "{model} runs {steps:?}");
    }
}

#[test]
fn constant_weights_are_packed_ahead() {
    let steps = replay::steps(&case("jax_modules/constant weights")).unwrap();
    let unpacked = ["MatMul", "PackWeights", "Transpose"].iter().any(|&step| steps.contains(step));
    assert!(steps.contains("Dense") && !unpacked, "{steps:?}");
}

#[test]
fn errors_name_their_causes() {
    use Code::{InvalidArgument, NotFound, Unimplemented};
    let plain = "jax_modules/version 9";
    assert_names(error_with(plain, b"negate_v1", b"nugate_v1"), Unimplemented, "'vhlo.nugate_v1'");
    assert_names(error_with(plain, b"negate_v1", b"negate_v7"), Unimplemented, "'vhlo.negate_v7'");
    assert_names(error_with(plain, b"R\x0D", b"R\x0F"), InvalidArgument, "version 7 is newer");
    assert_names(error_with(plain, b"ML", b"XL"), InvalidArgument, "not MLIR bytecode");
    assert_names(
        error_with("jax_modules/sharding", b"Sharding", b"Shedding"),
        Unimplemented,
        "'Shedding'",
    );
    for (name, code, cause) in [
        ("version 11", InvalidArgument, "version 11 is not among 4..=10"),
        ("another platform", NotFound, "exported for TPU"),
        ("truncated", InvalidArgument, "StableHLO bytecode: it is truncated"),
        ("shape assertions", InvalidArgument, "polymorphic shapes specification"),
    ] {
        let error = run_edited(&case(&format!("jax_modules/{name}")), |_| {}).unwrap_err();
        assert_names(error, code, cause);
    }
}

#[test]
fn every_truncation_is_called_one() {
    for module in modules() {
        assert!(Module::read(module.clone()).is_ok());
        for len in 0..module.len() {
            let error = Module::read(module.slice(..len)).unwrap_err();
            assert_names(error, Code::InvalidArgument, "truncated");
        }
    }
}

/// With two functions of one name, the later calls itself.
#[test]
fn endless_calls_are_refused_on_a_small_stack() {
    let run = || error_with("jax_modules/deep calls", b"link00", b"link01");
    let error = std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join();
    assert_names(error.unwrap(), Code::InvalidArgument, "nest more than");
}
