//! Tells from a file's first bytes what people have passed in place of a SavedModel.

use std::path::Path;

use weir_io::files::InputFile;
use weir_proto::wire::decode_varint;

const HEAD_BYTES: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    SavedModel,
    SavedModelText,
    FrozenGraph,
    Keras,
    Hdf5,
    TfLite,
    Onnx,
    PyTorch,
    Safetensors,
    Archive,
    WebPage,
    LfsPointer,
}

impl FileKind {
    pub fn of(path: &Path) -> Option<Self> {
        let file = InputFile::open(path).ok()?;
        let head = file.read_range(0, file.size().min(HEAD_BYTES)).ok()?;
        Self::of_content(&head).or_else(|| Self::of_extension(path.extension()?.to_str()?))
    }

    /// What the file is, and what to do about it.
    pub fn explain(self) -> (&'static str, &'static str) {
        const EXPORT: &str = "Export it in Python with keras.saving.load_model(PATH).export(FOLDER), and load FOLDER";
        const ORIGINAL: &str =
            "Load the SavedModel that it was converted from, or convert it to one";
        match self {
            Self::SavedModel => ("a SavedModel's binary graph", "Name it saved_model.pb"),
            Self::SavedModelText => ("a SavedModel's graph as text", "Name it saved_model.pbtxt"),
            Self::FrozenGraph => ("a frozen GraphDef", "Load it with TF_GraphImportGraphDef"),
            Self::Keras => ("a Keras .keras file", EXPORT),
            Self::Hdf5 => ("a Keras HDF5 (.h5) file", EXPORT),
            Self::TfLite => ("a TensorFlow Lite model", ORIGINAL),
            Self::Onnx => ("an ONNX model", ORIGINAL),
            Self::PyTorch => ("a PyTorch file", "Convert the model to a SavedModel"),
            Self::Safetensors => ("a safetensors file", "Export the whole model as a SavedModel"),
            Self::Archive => ("an archive", "Unpack it, and load the folder with saved_model.pb"),
            Self::WebPage => ("a web page", "Download the file itself, not the page about it"),
            Self::LfsPointer => ("a Git LFS pointer", "Run `git lfs pull` to fetch the real file"),
        }
    }

    fn of_content(head: &[u8]) -> Option<Self> {
        const ARCHIVES: [&[u8]; 6] =
            [b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"];
        let at = |offset, magic: &[u8]| head.get(offset..).is_some_and(|s| s.starts_with(magic));
        let has = |part: &[u8]| head.windows(part.len()).any(|window| window == part);
        let text = head.trim_ascii_start().to_ascii_lowercase();
        let opens = |words: &[&str]| words.iter().any(|word| text.starts_with(word.as_bytes()));
        // A zip file's first member is named at byte 30.
        let is_zip = at(0, ARCHIVES[0]);
        Some(match head {
            _ if at(0, b"version https://git-lfs") => Self::LfsPointer,
            _ if at(0, b"\x89HDF\r\n") => Self::Hdf5,
            _ if at(4, b"TFL3") => Self::TfLite,
            _ if is_zip && (at(30, b"metadata.json") || at(30, b"config.json")) => Self::Keras,
            _ if is_zip && has(b"/data.pkl") => Self::PyTorch,
            _ if ARCHIVES.iter().any(|magic| at(0, magic)) || at(257, b"ustar") => Self::Archive,
            _ if at(4, b"\0\0\0\0{\"") => Self::Safetensors,
            _ if opens(&["<!doctype html", "<html"]) => Self::WebPage,
            _ if opens(&["saved_model_schema_version", "meta_graphs"]) => Self::SavedModelText,
            _ if opens(&["node {", "node{"]) => Self::FrozenGraph,
            // Both open with a version in field 1. ONNX's has been above 2 since 2017.
            [0x08, 1, 0x12, ..] => Self::SavedModel,
            [0x08, 3..=32, 0x12 | 0x1a | 0x22 | 0x28 | 0x3a | 0x42, ..] => Self::Onnx,
            [0x0a, node @ ..] if starts_with_node(node) => Self::FrozenGraph,
            _ => return None,
        })
    }

    fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "keras" => Self::Keras,
            "h5" | "hdf5" => Self::Hdf5,
            "tflite" => Self::TfLite,
            "onnx" => Self::Onnx,
            "pt" | "pth" => Self::PyTorch,
            _ => return None,
        })
    }
}

/// A `NodeDef` after its length: a name in field 1, then an op in field 2.
fn starts_with_node(mut bytes: &[u8]) -> bool {
    let op_key = decode_varint(&mut bytes).ok().and_then(|_| {
        let mut name = bytes.strip_prefix(&[0x0a])?;
        let len = usize::try_from(decode_varint(&mut name).ok()?).ok()?;
        name.get(len).copied()
    });
    op_key == Some(0x12)
}
