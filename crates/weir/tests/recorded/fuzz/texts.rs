//! The small languages.

use std::{env, fs};

use weir_core::{Bytes, DeviceName};
use weir_fuzz::{describe, tally};
use weir_graph::Signature;
use weir_io::checkpoint::Part;
use weir_plugins::OpSpec;
use weir_proto::{Message, NodeDef, text};

use super::{TEXT, stored};

/// `parse` says whether it accepts a text.
fn fuzz<P: Fn(&[u8]) -> bool>(seeds: &[&str], prepare: impl FnOnce() -> P + Send) {
    weir_fuzz::run(500, || {
        let parse = prepare();
        assert!(seeds.iter().all(|seed| parse(seed.as_bytes())));
        move |fuzzer| {
            let seed = Bytes::from(fuzzer.pick(seeds).to_string());
            let text = TEXT(fuzzer, &seed);
            describe(format_args!("text {}", text.escape_ascii()));
            tally(parse(&text));
        }
    });
}

#[test]
fn damaged_text_protos() {
    const RARE: &str = r#"name: 'a\x41\101\u00e9\U0001F600' "\n" # A comment.
        op: <<END
Neg
END
        input: ["a", "b"]; newer < [type.googleapis.com/tensorflow.AssetFileDef] { filename: "f" } >
        attr { key: "k" value { list { f: [1.5f, -inf] i: [-0x10, 017] b: t type: DT_BOOL_REF } } }"#;
    let model = String::from_utf8(stored("fixtures/models/legacy_text/saved_model.pbtxt").into());
    let model = model.unwrap();
    let nodes = model.split("\n    node {").skip(1).filter_map(|it| it.split("\n    }").next());
    fuzz(&Vec::from_iter(nodes.chain([RARE; 20])), || {
        |node| {
            _ = text::to_binary_strictly("NodeDef", node);
            text::to_binary("NodeDef", node).is_ok_and(|binary| NodeDef::decode(&*binary).is_ok())
        }
    });
}

#[test]
fn damaged_op_specs() {
    let specs = [
        "N: int >= 2 = 3;T: {int32, realnumbertype} = DT_INT32|values: N * T|output: Ref(T)",
        "T: list(type) >= 0 = [DT_FLOAT];s: {'a', \"b\\\"\"} = 'a'|input: T|handle: resource",
        "s: list(shape) = [{ dim { size: -1 } }, { unknown_rank: true }]|x: float|y: half",
        "t: tensor = { dtype: DT_INT32 int_val: 1 };f: func;b: bool = true|x: string|y: bool",
        "padding: {'SAME', 'VALID', 'or any other words'}|x: float|y: float",
        "note: string = 'some words, and \\n signs'|x: float|y: float",
    ];
    fuzz(&specs, || {
        |text| {
            let text = String::from_utf8_lossy(text);
            let mut lists = text.split('|').map(|list| list.split(';').map(Into::into).collect());
            let [attrs, inputs, outputs] = [(); 3].map(|()| lists.next().unwrap_or_default());
            let outline = Signature { name: "Op".into(), ..Default::default() };
            OpSpec { outline, attrs, inputs, outputs }.signature().map(|it| it.to_proto()).is_ok()
        }
    });
}

#[test]
fn damaged_device_names() {
    fuzz(&["/job:worker/replica:0/task:12/device:CPU:0", "/gpu:*", "/device:TPU/job:*"], || {
        |text| String::from_utf8_lossy(text).parse::<DeviceName>().map(|it| it.to_string()).is_ok()
    });
}

#[test]
fn damaged_slices_of_tensors() {
    fuzz(&["10 4 2,3:-", "7 0,7", "2 3 4 -:1,2:-"], || {
        |text| Part::parse(text).map(|part| part.dims()).is_ok()
    });
}

/// A pattern counts as accepted if it matches a file.
#[test]
fn damaged_globs() {
    fuzz(&["*/a?[0-9].t*t", "[!x]ata/[[:alpha:]]*[]1].\\txt", "d*a*/*b*"], || {
        let folder = env::temp_dir().join("data");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("ab1.txt"), "").unwrap();
        |pattern| {
            // A wildcard first keeps the search inside the folder, since none matches `..`.
            let pattern = env::temp_dir().join(format!("*{}", String::from_utf8_lossy(pattern)));
            !weir_io::glob::matching(&pattern).is_empty()
        }
    });
}
