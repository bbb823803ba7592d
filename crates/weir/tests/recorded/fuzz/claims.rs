//! Small input that claims to be huge. An attempt to allocate it would abort, or be refused as
//! RESOURCE_EXHAUSTED, so another outcome shows that none was made.

use std::{env, fs};

use weir::Outline;
use weir_core::{Code, DType, PartialShape, Sandbox};
use weir_fuzz::confine;
use weir_graph::Attr;
use weir_io::checkpoint::{Part, Reader, Writer};
use weir_io::stream::{Compression, Stream};
use weir_proto::{BundleEntryProto, BundleHeaderProto, Message};

use super::checkpoints::{plain, table};
use super::nesting::{FLOAT, assert_refused, function, graph, node, parse, parsed, run};
use super::records::{compressed, framed, read_records};
use super::strings::mend_png;
use super::*;

fn constant(name: &str, dtype: &str, fields: &str) -> String {
    let (dtype, tensor) =
        (format!("type: {dtype}"), format!("tensor {{ dtype: {dtype} {fields} }}"));
    node(name, "Const", &[], &[("dtype", &dtype), ("value", &tensor)])
}

/// Nodes `n1` to `n60`, each of which takes the one before it twice.
fn doubling(op: &str, attrs: &[(&str, &str)]) -> impl Iterator<Item = String> {
    (0..60).map(move |at| node(&format!("n{}", at + 1), op, &[&format!("n{at}")[..]; 2], attrs))
}

#[test]
fn a_huge_constant_is_not_made_for_its_shape() {
    confine(|| {
        let huge = "tensor_shape { dim { size: 0x8000000 } } float_val: 1";
        let nodes = [
            constant("c", "DT_FLOAT", huge),
            node("n", "Neg", &["c"], &[("T", FLOAT)]),
            node("y", "Size", &["n"], &[("T", FLOAT)]),
        ];
        let graph = parsed(&graph(nodes)).unwrap();
        assert!(graph.export().len() < 1000);
        assert_eq!(run(graph), Tensor::scalar(1 << 27));
        // This one would fit under the cap, and filling it would touch every page.
        #[cfg(target_os = "linux")]
        {
            let status = fs::read_to_string("/proc/self/status").unwrap();
            let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
            assert!(peak.parse::<usize>().unwrap() < 256 << 10, "{peak} KB");
        }
    });
}

#[test]
fn facts_do_not_double_with_every_node() {
    confine(|| {
        let text = [constant("n0", "DT_STRING", "string_val: 'ab'")];
        parsed(&graph(text.into_iter().chain(doubling("StringJoin", &[("N", "i: 2")])))).unwrap();

        let (int, matrix) = ("type: DT_INT32", "shape { dim { size: -1 } dim { size: -1 } }");
        let first = [node("n0", "Placeholder", &[], &[("dtype", int), ("shape", matrix)])];
        let types = [("Tparams", int), ("Tindices", int)];
        let graph = parsed(&graph(first.into_iter().chain(doubling("Gather", &types)))).unwrap();
        let rank = |name| graph.fact(graph.find_output(name).unwrap()).unwrap().shape.rank();
        assert_eq!([rank("n7"), rank("n8")], [Some(129), None]);
    });
}

#[test]
fn a_count_cannot_claim_millions_of_tensors() {
    confine(|| {
        let unpack =
            |at| node(&format!("n{at}"), "Unpack", &["x"], &[("T", FLOAT), ("num", "i: 4000000")]);
        let nodes = Vec::from_iter((0..4).map(unpack));
        assert_refused(parsed(&graph(nodes.clone())), Code::InvalidArgument, "too many");

        let call = |attrs| graph([node("y", "f", &["x"], attrs)]);
        let text = function("f", "", &nodes, "n0:output:0") + &call(&[]);
        assert_refused(run(parsed(&text).unwrap()), Code::InvalidArgument, "too many");

        let list = node("n", "Unpack", &["x"], &[("T", FLOAT), ("num", "i: 100000")]);
        let sum = node("y", "AddN", &["n:output"; 2000], &[("T", FLOAT), ("N", "i: 1")]);
        let text = function("f", "", &[list, sum], "y:sum:0") + &call(&[]);
        assert_refused(run(parsed(&text).unwrap()), Code::InvalidArgument, "expected 1 tensors");

        let lists = "output_arg { name: 'z' type: DT_FLOAT number_attr: 'N' }".repeat(1000);
        let text = function("f", &lists, &[], "x") + &call(&[("N", "i: 2200000")]);
        assert_refused(parsed(&text), Code::InvalidArgument, "tensors or more");
    });
}

#[test]
fn a_signatures_default_must_have_its_elements() {
    confine(|| {
        let model = "meta_graphs { meta_info_def { tags: 'serve' } signature_def { key: 's' value {
            inputs { key: 'x' value { name: 'x:0' dtype: DT_FLOAT } }
            defaults { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: 0x80000000 } } } }
        } } }";
        fs::write(env::temp_dir().join("saved_model.pbtxt"), model).unwrap();
        assert_refused(Outline::all(&env::temp_dir()), Code::InvalidArgument, "lacks most");
    });
}

#[test]
fn a_checkpoint_holds_no_more_than_its_shards() {
    confine(|| {
        let path = |suffix: &str| env::temp_dir().join(format!("checkpoint{suffix}"));
        let entry = |dtype: DType, count: usize, size: i64| {
            let (dtype, shape) = (dtype as i32, Some(PartialShape::known(&[count]).to_proto()));
            BundleEntryProto { dtype, shape, size, ..Default::default() }.encode_to_vec()
        };
        let read = |a: Vec<u8>, b: Vec<u8>| {
            let header = BundleHeaderProto { num_shards: 1, ..Default::default() }.encode_to_vec();
            let entries = [("", header), ("a", a), ("b", b)].map(|(k, v)| (k.into(), v.into()));
            fs::write(path(".index"), table(&entries.into(), plain)).unwrap();
            Reader::open(&path(""))?.read(b"a")
        };
        fs::write(path(".data-00000-of-00001"), [0; 8]).unwrap();
        let huge = entry(DType::U8, 1 << 32, 1 << 32);
        assert_refused(read(huge, Vec::new()), Code::OutOfRange, "truncated");
        let strings = entry(DType::String, 1 << 32, 8);
        assert_refused(read(strings, Vec::new()), Code::DataLoss, "contradicts");
        let small = entry(DType::U8, 8, 8);
        assert_refused(read(small.clone(), small), Code::DataLoss, "two tensors overlap");

        let mut writer = Writer::create(&path("")).unwrap();
        let (count, cell) = ((1 << 14) + 1, Tensor::new(&[1], &[0u8]).unwrap());
        for at in 0..count {
            let part = Part::parse(format!("{count} {at},1").as_bytes()).unwrap();
            writer.add_part(b"a", &part, &cell).unwrap();
        }
        writer.finish().unwrap();
        let read = Reader::open(&path("")).unwrap().read(b"a");
        assert_refused(read, Code::InvalidArgument, "more than 16384");
    });
}

#[test]
fn a_record_or_a_sound_is_no_longer_than_its_file() {
    confine(|| {
        let path = env::temp_dir().join("records");
        for compression in [Compression::None, Compression::Gzip] {
            fs::write(&path, compressed(&framed(1 << 40, b"short"), compression)).unwrap();
            assert_refused(read_records(&path, compression), Code::DataLoss, "truncated");
        }
        let mut wav = weir_io::media::wav(&[0.0], 1, 8000).unwrap().to_vec();
        wav[40..44].copy_from_slice(&i32::MAX.to_le_bytes());
        assert_refused(parse("DecodeWav", &[], wav), Code::InvalidArgument, "cut short");
    });
}

#[test]
fn an_image_is_no_larger_than_its_file_can_fill() {
    confine(|| {
        let refuses = |file: Vec<u8>, cause| {
            assert_refused(parse("DecodeImage", &[], file), Code::InvalidArgument, cause);
        };
        let with = |file: &[u8], at: usize, new: &[u8]| {
            [&file[..at], new, &file[at + new.len()..]].concat()
        };
        let find =
            |file: &[u8], mark: &[u8]| file.windows(mark.len()).position(|it| it == mark).unwrap();
        // Each side becomes 16,191, whichever byte comes first.
        const SIDES: &[u8] = &[0x3f; 4];

        let bmp = with(&with(&[b"BM", &[0; 52][..]].concat(), 18, &[0x3f; 8]), 28, &[24]);
        refuses(bmp, "are not");
        let png =
            weir_io::media::png(&Tensor::zeros(DType::U8, &[1, 1, 4]).unwrap(), None).unwrap();
        let mut png = with(&png, 16, &[0, 0, 16, 0, 0, 0, 16, 0]);
        mend_png(&mut png);
        refuses(png, "4096 x 4096 pixels is too large");

        let (head, dot) =
            (b"GIF89a\x01\0\x01\0\x80\0\0abcdef", b",\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0");
        refuses([&head[..], &with(dot, 5, SIDES), b";"].concat(), "16191 x 16191 pixels");
        let canvas = with(dot, 5, &[0, 16, 0, 16]);
        refuses([&head[..], &canvas, &dot.repeat(99), b";"].concat(), "100 frames");

        let jpeg = stored("tools/cases/images/422.jpg");
        refuses(with(&jpeg, find(&jpeg, b"\xff\xc0") + 5, SIDES), "16191 x 16191 pixels");
        let (start, scan) = jpeg[..jpeg.len() - 2].split_at(find(&jpeg, b"\xff\xda"));
        refuses([start, &scan.repeat(501)].concat(), "more than 500 scans");

        for name in ["lossy", "lossy_alpha"] {
            let webp = stored(&format!("tools/cases/images/{name}.webp"));
            refuses(with(&webp, find(&webp, b"VP8 ") + 14, SIDES), "16191 x 16191 pixels");
        }
        let movie = stored("tools/cases/images/animated.webp");
        let frames = movie[find(&movie, b"ANMF")..].repeat(10);
        let movie = [&with(&movie, 24, &[255, 15, 0, 255, 15, 0])[..], &frames].concat();
        refuses(with(&movie, 4, &(movie.len() as u32 - 8).to_le_bytes()), "frames of");
    });
}

/// These do hold what they claim, so only a budget can refuse them.
#[test]
fn decompression_stops_at_the_budget() {
    confine(|| {
        let gzip = compressed(&[b'a'; 1 << 16], Compression::Gzip).repeat(1 << 15);
        let path = env::temp_dir().join("bomb");
        fs::write(&path, &gzip).unwrap();
        let mut streams = [(); 3].map(|()| Stream::open(&path, Compression::Gzip).unwrap());
        // A frame of 2 GB, in blocks that each repeat one byte 128 K times.
        let header = [&b"\x28\xb5\x2f\xfd\x80\x38"[..], &(1u32 << 31).to_le_bytes()].concat();
        let zstd = [header, b"\x02\x00\x10a".repeat(1 << 14)].concat();

        let _inside = Sandbox::new(1 << 20, None).enter();
        let budget = Code::ResourceExhausted;
        assert_refused(streams[0].line(), budget, "memory");
        assert_refused(streams[1].read(1 << 31), budget, "memory");
        assert_refused(streams[2].has(1 << 31), budget, "memory");
        for (kind, bomb) in [("GZIP", gzip), ("ZSTD", zstd)] {
            let attrs = [("compression_type", Attr::String(kind.into()))];
            assert_refused(parse("DecodeCompressed", &attrs, bomb), budget, "memory");
        }
    });
}
