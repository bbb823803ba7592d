//! Checkpoints of both versions, whose checksums are mended after the damage.

use std::path::Path;
use std::{env, fs};

use weir_core::{Bytes, DType, Result};
use weir_fuzz::{Fuzzer, describe, tally};
use weir_io::checkpoint::{Part, Reader};
use weir_proto::wire::{decode_varint, encode_varint};
use weir_proto::{BundleEntryProto, Message};

use super::{ANY_BYTES, checksum, stored};

const FOOTER_BYTES: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const NO_RESTARTS: [u8; 8] = [0, 0, 0, 0, 1, 0, 0, 0];

pub type Entries = Vec<(Bytes, Bytes)>;

/// Those of a table with one plain block of them, which the list of other blocks follows.
fn entries(table: &Bytes) -> Entries {
    let number = |bytes: &mut Bytes| decode_varint(bytes).unwrap() as usize;
    let mut block = table.slice(..number(&mut table.slice(table.len() - FOOTER_BYTES..)) - 5);
    let restarts = u32::from_le_bytes(*block.last_chunk().unwrap()) as usize;
    block.truncate(block.len() - 4 * (restarts + 1));
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !block.is_empty() {
        let [shared, fresh, len] = [(); 3].map(|()| number(&mut block));
        key = [&key[..shared], &block.split_to(fresh)].concat();
        entries.push((key.clone().into(), block.split_to(len)));
    }
    entries
}

fn varints(numbers: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|&number| encode_varint(number as u64, &mut bytes));
    bytes
}

/// `finish` gives what to store of each block, with the byte that names its compression.
pub fn table(entries: &Entries, mut finish: impl FnMut(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let mut file = Vec::new();
    let mut append = |entries: &[(Bytes, Bytes)]| {
        let entry = |(key, value): &(Bytes, Bytes)| {
            [&varints(&[0, key.len(), value.len()])[..], key, value].concat()
        };
        let block = finish(entries.iter().flat_map(entry).chain(NO_RESTARTS).collect());
        let place = varints(&[file.len(), block.len() - 1]);
        file.extend(block.iter().chain(&checksum(&block).to_le_bytes()));
        place
    };
    let first = append(entries);
    let mut footer = [vec![0, 0], append(&[(vec![0xff; 4].into(), first.into())])].concat();
    footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
    [&file[..], &footer, &MAGIC].concat()
}

pub fn plain(block: Vec<u8>) -> Vec<u8> {
    [&block[..], &[0]].concat()
}

/// Damages an entry, a block or the file.
fn damaged_table(fuzzer: &mut Fuzzer, mut entries: Entries) -> Bytes {
    let (level, place) = (fuzzer.below(8), fuzzer.below(entries.len()));
    match (level, &mut entries[place]) {
        (0, (key, _)) => *key = ANY_BYTES(fuzzer, key),
        (1..=5, (_, value)) => *value = fuzzer.damage_message(value),
        _ => {}
    }
    let file = table(&entries, |mut block| {
        let is_compressed = fuzzer.below(2) == 0;
        if is_compressed {
            block = snap::raw::Encoder::new().compress_vec(&block).unwrap();
        }
        if level == 6 && fuzzer.below(2) == 0 {
            block = ANY_BYTES(fuzzer, &block.into()).into();
        }
        [&block[..], &[is_compressed.into()]].concat()
    });
    if level == 7 { ANY_BYTES(fuzzer, &file.into()) } else { file.into() }
}

/// Damages one tensor in its shard, and gives its entry the checksum of what is there then.
fn damage_tensor(fuzzer: &mut Fuzzer, value: &mut Bytes, shards: &mut [Vec<u8>]) {
    let mut entry = BundleEntryProto::decode(value.clone()).unwrap();
    let shard = &mut shards[entry.shard_id as usize];
    let intact = Bytes::copy_from_slice(&shard[entry.offset as usize..][..entry.size as usize]);
    let (bytes, checked) = match DType::from_number(entry.dtype).unwrap() {
        DType::String => damaged_strings(fuzzer, &intact, &entry),
        DType::Variant => damaged_variant(fuzzer, intact),
        _ => {
            let bytes = ANY_BYTES(fuzzer, &intact);
            (bytes.to_vec(), bytes.to_vec())
        }
    };
    (entry.offset, entry.size) = (shard.len() as i64, bytes.len() as i64);
    entry.crc32c = checksum(&checked);
    shard.extend(bytes);
    *value = entry.encode_to_vec().into();
}

/// What to store, and what its checksum covers, in which the lengths have a fixed width.
fn damaged_strings(
    fuzzer: &mut Fuzzer,
    text: &[u8],
    entry: &BundleEntryProto,
) -> (Vec<u8>, Vec<u8>) {
    let count = entry.shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size).product();
    let length =
        |_: i64| if fuzzer.below(4) == 0 { fuzzer.edge() as usize } else { fuzzer.below(3) };
    let lengths = Vec::from_iter((0..count).map(length));
    let fixed = |&len: &usize| len.to_le_bytes()[..if len >> 32 == 0 { 4 } else { 8 }].to_vec();
    let fixed = Vec::from_iter(lengths.iter().flat_map(fixed));
    let total = lengths.iter().fold(0, |total: usize, &len| total.saturating_add(len));
    let rest = [&checksum(&fixed).to_le_bytes(), &text[..total.min(text.len())]].concat();
    ([varints(&lengths), rest.clone()].concat(), [fixed, rest].concat())
}

/// Likewise, for a tensor of one element.
fn damaged_variant(fuzzer: &mut Fuzzer, mut intact: Bytes) -> (Vec<u8>, Vec<u8>) {
    let len = decode_varint(&mut intact).unwrap() as usize;
    let message = fuzzer.damage_message(&intact.split_to(len));
    let checked = [&message.len().to_le_bytes()[..], &message].concat();
    let sum = checksum(&checked).to_le_bytes();
    ([&varints(&[message.len()])[..], &message, &sum].concat(), [&checked[..], &sum].concat())
}

/// Reads every tensor whole, and its first row.
fn read_all(prefix: &Path) -> Result<()> {
    let reader = Reader::open(prefix)?;
    let read = |name| {
        let dims = reader.describe(name)?.1;
        let sizes = String::from_iter(dims.iter().map(|size| format!("{size} ")));
        let row = format!("{sizes}0,1{}", ":-".repeat(dims.len().saturating_sub(1)));
        _ = Part::parse(row.as_bytes()).and_then(|row| reader.read_part(name, &row));
        reader.read(name).map(drop)
    };
    Vec::from_iter(reader.names().map(read)).into_iter().collect()
}

#[test]
fn damaged_checkpoints() {
    let sources = [
        ("crates/io/tests/fixtures/whole", 1),
        ("crates/io/tests/fixtures/parts", 2),
        ("fixtures/iterator/version_1", 1),
        ("fixtures/models/vocabulary/variables/variables", 1),
    ];
    weir_fuzz::run(300, || {
        move |fuzzer| {
            let (source, count) = *fuzzer.pick(&sources);
            describe(source);
            let suffix = |shard: usize| format!(".data-{shard:05}-of-{count:05}");
            let shard = |shard| stored(&format!("{source}{}", suffix(shard))).to_vec();
            let mut shards = Vec::from_iter((0..count).map(shard));
            let mut entries = entries(&stored(&format!("{source}.index")));
            let index = if fuzzer.below(3) == 0 {
                let place = 1 + fuzzer.below(entries.len() - 1);
                damage_tensor(fuzzer, &mut entries[place].1, &mut shards);
                table(&entries, plain).into()
            } else {
                damaged_table(fuzzer, entries)
            };
            let path = |suffix: &str| env::temp_dir().join(format!("checkpoint{suffix}"));
            fs::write(path(".index"), index).unwrap();
            (0..count).for_each(|at| fs::write(path(&suffix(at)), &shards[at]).unwrap());
            tally(read_all(&path("")).is_ok());
        }
    });
}

#[test]
fn damaged_checkpoints_of_version_1() {
    weir_fuzz::run(300, || {
        let shards = [0, 1].map(|at| stored(&format!("crates/io/tests/fixtures/old-{at}")));
        move |fuzzer| {
            let (mut shards, place) = (shards.clone(), fuzzer.below(2));
            shards[place] = damaged_table(fuzzer, entries(&shards[place]));
            for (at, shard) in shards.iter().enumerate() {
                fs::write(env::temp_dir().join(format!("old-{at}")), shard).unwrap();
            }
            tally(read_all(&env::temp_dir().join("old-?")).is_ok());
        }
    });
}
