//! TFRecord files.

use std::io::{Read, Write};
use std::path::Path;
use std::{env, fs};

use flate2::read::GzDecoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use weir_core::Result;
use weir_fuzz::{Fuzzer, tally};
use weir_io::records;
use weir_io::stream::{Compression, Stream};

use super::{ANY_BYTES, checksum, stored};

pub fn compressed(bytes: &[u8], compression: Compression) -> Vec<u8> {
    let (mut file, level) = (Vec::new(), flate2::Compression::fast());
    match compression {
        Compression::None => file.write_all(bytes),
        Compression::Zlib => ZlibEncoder::new(&mut file, level).write_all(bytes),
        Compression::Gzip => GzEncoder::new(&mut file, level).write_all(bytes),
    }
    .unwrap();
    file
}

/// With right checksums, whatever length it states.
pub fn framed(len: u64, record: &[u8]) -> Vec<u8> {
    let parts = [&len.to_le_bytes()[..], record];
    parts.map(|part| [part, &checksum(part).to_le_bytes()].concat()).concat()
}

pub fn read_records(path: &Path, compression: Compression) -> Result<()> {
    let mut stream = Stream::open(path, compression)?;
    while records::read(&mut stream)?.is_some() {}
    Ok(())
}

fn damaged_record(fuzzer: &mut Fuzzer, text: &[u8]) -> Vec<u8> {
    let record = &text[..fuzzer.below(text.len())];
    let len = match fuzzer.below(10) {
        0 => fuzzer.edge() as u64,
        1 => fuzzer.below(text.len()) as u64,
        _ => record.len() as u64,
    };
    framed(len, record)
}

#[test]
fn damaged_tfrecord_files() {
    weir_fuzz::run(150, || {
        let (path, mut text) = (env::temp_dir().join("records"), [0; 300]);
        let file = stored("examples/learn/held_out.tfrecord.gz");
        GzDecoder::new(&file[..]).read_exact(&mut text).unwrap();
        move |fuzzer| {
            let kinds = [Compression::None, Compression::Zlib, Compression::Gzip];
            let (compression, mut file) = (*fuzzer.pick(&kinds), Vec::new());
            // Gzip may have several streams.
            for _ in 0..=fuzzer.below(2) {
                let records = (0..=fuzzer.below(3)).map(|_| damaged_record(fuzzer, &text));
                file.extend(compressed(&Vec::from_iter(records).concat(), compression));
            }
            let file =
                if fuzzer.below(2) == 0 { ANY_BYTES(fuzzer, &file.into()) } else { file.into() };
            fs::write(&path, file).unwrap();
            tally(read_records(&path, compression).is_ok());
        }
    });
}
