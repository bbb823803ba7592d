//! Loads the models that `tools/record_saved_models.py` had TensorFlow write.

mod mistakes;

use std::path::{Path, PathBuf};

use weir::{Loaded, Request, RunOptions, SessionOptions, SharedGraph};
use weir_core::{Code, Result, Tensor};
use weir_io::checkpoint::Reader;
use weir_proto::{Message, MetaGraphDef, TensorInfo, wire};

fn model(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/models").join(name)
}

/// An input by its name, or an output that TensorFlow gave as `MODEL/TAGS/NAME`.
fn recorded(name: &str) -> Tensor {
    let answers = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved_model/answers");
    Reader::open(&answers).unwrap().read(name.as_bytes()).unwrap()
}

fn load_into(graph: &SharedGraph, folder: &Path, tags: &[&str]) -> Result<Loaded> {
    weir::load_saved_model(folder, tags, graph, &SessionOptions::default(), &RunOptions::default())
}

fn load(name: &str, tags: &[&str]) -> Loaded {
    load_into(&SharedGraph::default(), &model(name), tags).unwrap()
}

/// Runs a signature on the inputs that `input` gives by name, and names its outputs.
fn run(
    model: &Loaded,
    signature: &str,
    input: impl Fn(&str) -> Tensor,
) -> Result<Vec<(String, Tensor)>> {
    let meta_graph = MetaGraphDef::decode(model.meta_graph.clone()).unwrap();
    let signature = &meta_graph.signature_def[signature];
    let edge = |info: &TensorInfo| model.session.graph().read().find_output(&info.name).unwrap();
    let feeds: Vec<_> = signature.inputs.values().map(edge).collect();
    let fetches: Vec<_> = signature.outputs.values().map(edge).collect();
    let values: Vec<_> = signature.inputs.keys().map(|name| input(name)).collect();
    let request = Request { feeds: &feeds, fetches: &fetches, targets: &[] };
    let outputs = model.session.run(&request, &values, &RunOptions::default())?;
    Ok(signature.outputs.keys().cloned().zip(outputs).collect())
}

/// The weights and inputs are such that floats come out exact.
fn check_answers(loaded: &Loaded, recorded_as: &str) {
    let outputs = run(loaded, "serving_default", recorded).unwrap();
    assert!(!outputs.is_empty());
    for (name, output) in outputs {
        assert_eq!(output, recorded(&format!("{recorded_as}/{name}")), "{recorded_as}/{name}");
    }
}

#[test]
fn every_model_gives_tensorflows_answers() {
    let names =
        ["linear", "linear_text", "vocabulary", "legacy", "legacy_text", "sharded", "stateless"];
    for name in names {
        check_answers(&load(name, &["serve"]), &format!("{name}/serve"));
    }
}

#[test]
fn tags_are_a_set_that_picks_the_meta_graph() {
    check_answers(&load("legacy", &["gpu", "serve", "gpu"]), "legacy/serve,gpu");
    check_answers(&load("legacy", &["train"]), "legacy/train");
}

#[test]
fn the_meta_graph_comes_back_as_it_was_stored() {
    let file = std::fs::read(model("legacy/saved_model.pb")).unwrap().into();
    assert_eq!(load("legacy", &["train"]).meta_graph, wire::submessages(&file, 2).unwrap()[2]);
}

#[test]
fn each_load_has_its_own_variables() {
    let (changed, untouched) = (load("linear", &["serve"]), load("linear", &["serve"]));
    check_answers(&changed, "linear/serve");
    run(&changed, "set_bias", |_| Tensor::new(&[2], &[1f32, 2.0]).unwrap()).unwrap();
    let zeros = |_: &str| Tensor::new(&[1, 3], &[0f32; 3]).unwrap();
    let outputs = run(&changed, "serving_default", zeros).unwrap();
    assert_eq!(outputs[0].1.elements(), Ok(&[1f32, 2.0][..]));
    check_answers(&untouched, "linear/serve");
}

#[test]
fn a_feed_of_the_wrong_shape_is_refused_by_name() {
    let wide = |_: &str| Tensor::new(&[1, 4], &[0f32; 4]).unwrap();
    let error = run(&load("linear", &["serve"]), "serving_default", wide).unwrap_err();
    assert_eq!(error.code(), Code::InvalidArgument);
    assert!(error.message().contains("serving_default_x"), "{error}");
}
