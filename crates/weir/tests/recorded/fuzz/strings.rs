//! The ops that parse a string, and those that parse a file which a recorded case writes.

use std::{env, fs};

use flate2::Crc;
use weir_core::{DType, Object};
use weir_fuzz::{describe, tally};
use weir_graph::{Edge, Vertex};
use weir_proto::{Message, VariantTensorDataProto};

use super::*;

/// A case, and the tensor in it that is to be parsed.
struct Seed {
    case: Case,
    graph: Graph,
    parsed: Edge,
}

/// `input_of` gives a node's input that is to be damaged, if it has one.
fn seeds(selection: &str, input_of: impl Fn(&Vertex) -> Option<Edge>) -> Vec<Seed> {
    let seed = |case: Case| {
        let graph = imported(&case.graph_def).unwrap();
        let parsed = graph.vertices().iter().find_map(&input_of)?;
        Some(Seed { case, graph, parsed })
    };
    let seeds = Vec::from_iter(sound_cases(selection).into_iter().filter_map(seed));
    assert!(!seeds.is_empty());
    seeds
}

impl Seed {
    /// Has `call` feed the parsed tensor, with one string damaged. That needs a feed or a constant.
    fn damage(&self, fuzzer: &mut Fuzzer, call: &mut Call, damage: Damage) -> Option<()> {
        if !call.feeds.contains(&self.parsed) {
            call.values.push(self.graph.fact(self.parsed).ok()?.value()?.clone());
            call.feeds.push(self.parsed);
        }
        let place = call.feeds.iter().position(|&edge| edge == self.parsed)?;
        let strings = call.values[place].elements_mut::<Bytes>().ok()?;
        let string = strings.get_mut(fuzzer.below(strings.len()))?;
        *string = damage(fuzzer, string);
        Some(())
    }
}

/// Damages the first input of the ops that have one of these `words` in their names.
fn fuzz_ops(selection: &str, words: &[&str], damage: Damage) {
    weir_fuzz::run(150, || {
        let seeds = seeds(selection, |Vertex { node, inputs, .. }| {
            words.iter().any(|word| node.op().contains(word)).then(|| inputs[0])
        });
        move |fuzzer| {
            let seed = fuzzer.pick(&seeds);
            describe(&seed.case.name);
            let mut calls = Vec::from_iter(sound_calls(&seed.graph, &seed.case).take(20));
            let mut call = calls.swap_remove(fuzzer.below(calls.len()));
            if seed.damage(fuzzer, &mut call, damage).is_some() {
                tally(make(&session(seed.graph.clone(), &untrusted()), &call).is_ok());
            }
        }
    });
}

#[test]
fn damaged_examples() {
    fuzz_ops("parse_examples", &["ParseExample", "ParseSingleExample"], MESSAGE);
}

#[test]
fn damaged_sequence_examples() {
    fuzz_ops("parse_examples", &["SequenceExample"], MESSAGE);
}

#[test]
fn damaged_json_examples() {
    fuzz_ops("parse_", &["DecodeJSONExample"], TEXT);
}

#[test]
fn damaged_csv_lines() {
    fuzz_ops("parse_files", &["DecodeCSV"], TEXT);
}

#[test]
fn damaged_tensors() {
    fuzz_ops("parse_bytes", &["ParseTensor"], MESSAGE);
}

#[test]
fn damaged_messages_of_any_schema() {
    fuzz_ops("parse_messages", &["DecodeProtoV2"], |fuzzer, message| match message.is_ascii() {
        true => TEXT(fuzzer, message),
        false => MESSAGE(fuzzer, message),
    });
}

#[test]
fn damaged_compressed_strings() {
    fuzz_ops("parse_bytes", &["DecodeCompressed", "DecodeBase64"], ANY_BYTES);
}

#[test]
fn damaged_wav_files() {
    fuzz_ops("signal_audio", &["DecodeWav"], ANY_BYTES);
}

#[test]
fn damaged_images() {
    fuzz_ops("codec_", &["Decode", "ExtractJpegShape"], |fuzzer, file| {
        let mut file = ANY_BYTES(fuzzer, file).to_vec();
        mend_png(&mut file);
        file.into()
    });
}

/// Makes the checksums of a PNG file's chunks right. It leaves another file alone.
pub fn mend_png(file: &mut [u8]) -> Option<()> {
    let mut rest = file.starts_with(b"\x89PNG").then_some(file)?.get_mut(8..)?;
    loop {
        let len = u32::from_be_bytes(rest.split_off_mut(..4)?.try_into().ok()?) as usize;
        let mut crc = Crc::new();
        crc.update(rest.split_off_mut(..4 + len)?);
        rest.split_off_mut(..4)?.copy_from_slice(&crc.sum().to_be_bytes());
    }
}

/// Damages what the cases with one of these ops write to a file. Their graphs stay as they are, and
/// the paths in those lead into a temporary folder.
fn fuzz_files(selection: &str, ops: &[&str], damage: Damage) {
    weir_fuzz::run(100, || {
        let mut seeds = seeds(selection, |it| (it.node.op() == "WriteFile").then(|| it.inputs[1]));
        seeds.retain(|seed| seed.case.ops().any(|own| ops.iter().any(|op| own.starts_with(op))));
        for folder in ["target/tmp/recorded", "crates/weir"] {
            fs::create_dir_all(env::temp_dir().join(folder)).unwrap();
        }
        env::set_current_dir(env::temp_dir().join("crates/weir")).unwrap();
        let trusted = SessionOptions { memory_budget: None, ..untrusted() };
        move |fuzzer| {
            let seed = fuzzer.pick(&seeds);
            describe(&seed.case.name);
            let mut calls = Vec::from_iter(sound_calls(&seed.graph, &seed.case));
            calls.iter_mut().for_each(|call| _ = seed.damage(fuzzer, call, damage));
            tally(make_all(&session(seed.graph.clone(), &trusted), &calls));
        }
    });
}

#[test]
fn damaged_csv_files() {
    fuzz_files("data_sources", &["CSVDataset"], TEXT);
}

#[test]
fn damaged_files_of_lines_and_fixed_records() {
    fuzz_files("data_sources,queues", &["TextLine", "FixedLength"], ANY_BYTES);
}

#[test]
fn damaged_vocabularies() {
    fuzz_files("parse_files,state_files", &["InitializeTableFromTextFile"], TEXT);
}

/// One tensor of an iterator's state gets another value, or the list of them is damaged.
fn damage_state(fuzzer: &mut Fuzzer, state: &Tensor) -> Option<Tensor> {
    let mut state = state.cells::<Object>().ok()?[0].get::<VariantTensorDataProto>().ok()?.clone();
    let place = fuzzer.below(state.tensors.len());
    let content = &mut state.tensors[place].tensor_content;
    match (fuzzer.below(4), content.len()) {
        (0, len @ 1..=8) => *content = fuzzer.edge().to_le_bytes()[..len].to_vec().into(),
        (1, len @ 1..=8) => *content = fuzzer.below(12).to_le_bytes()[..len].to_vec().into(),
        _ => state = Message::decode(fuzzer.damage_message(&state.encode_to_vec().into())).ok()?,
    }
    Tensor::from_object(DType::Variant, Arc::new(state)).and_then(|it| it.reshaped(&[1])).ok()
}

#[test]
fn damaged_iterator_states() {
    weir_fuzz::run(100, || {
        let seeds =
            seeds("data_", |it| (it.node.op() == "DeserializeIterator").then(|| it.inputs[1]));
        move |fuzzer| {
            let Seed { case, graph, parsed } = fuzzer.pick(&seeds);
            describe(&case.name);
            let session = session(graph.clone(), &untrusted());
            let restorer = graph.consumers(*parsed).unwrap()[0].node;
            let mut is_accepted = true;
            for mut call in sound_calls(graph, case) {
                // A target waits for the op that it stands for.
                let waits = |&id: &usize| graph.vertices()[id].controls.contains(&restorer);
                if call.targets.contains(&restorer) || call.targets.iter().any(waits) {
                    let request = Request { fetches: &[*parsed], ..Request::default() };
                    let saved = session.run(&request, &[], &RunOptions::default());
                    let damaged = saved.ok().and_then(|saved| damage_state(fuzzer, &saved[0]));
                    call.feeds.extend(damaged.is_some().then_some(*parsed));
                    call.values.extend(damaged);
                }
                is_accepted &= make(&session, &call).is_ok();
            }
            tally(is_accepted);
        }
    });
}
