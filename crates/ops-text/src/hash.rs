//! Hashes strings into buckets, and rows into fingerprints. Trained embeddings depend on every bit of these hashes.

use farmhash2::fingerprint64;
use siphasher::sip::SipHasher24;
use weir_core::{Bytes, DType, PartialShape, Result, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::shape::like_first_input;
use weir_op::text::murmur;
use weir_op::{Kernel, Op};

use crate::each::{each, map};

pub const OPS: &[Op] = &[
    Op::new("StringToHashBucket", like_first_input, |node| bucket(node, murmur))
        .stopping_gradients(),
    Op::new("StringToHashBucketFast", like_first_input, |node| bucket(node, fingerprint64))
        .stopping_gradients(),
    Op::new("StringToHashBucketStrong", like_first_input, strong).stopping_gradients(),
    Op::new("Fingerprint", fingerprint_shape, fingerprint),
];

fn bucket(node: &Node, hash: impl Fn(&[u8]) -> u64 + Send + Sync + 'static) -> Result<Kernel> {
    let buckets = node.attr::<usize>("num_buckets")? as u64;
    each(move |string: &Bytes| Ok((hash(string) % buckets) as i64))
}

fn strong(node: &Node) -> Result<Kernel> {
    let [first, second] = node.attr::<Vec<i64>>("key")?[..] else {
        bail!(InvalidArgument, "the key must have two numbers");
    };
    let hasher = SipHasher24::new_with_keys(first as u64, second as u64);
    bucket(node, move |string| hasher.hash(string))
}

fn fingerprint_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    ensure!(inputs[0].shape.rank() != Some(0), "the data must not be a scalar");
    inputs[1].shape.with_rank::<0>()?;
    inputs[1].value().map(|method| check_method(method.item()?)).transpose()?;
    Ok(vec![PartialShape::new([inputs[0].shape.dim(0), Some(size_of::<u64>())]).into()])
}

fn check_method(method: &Bytes) -> Result<()> {
    ensure!(method == "farmhash64", "the method '{}' is not farmhash64", method.escape_ascii());
    Ok(())
}

fn fingerprint(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("T")?;
    ensure!(dtype.is_plain() || dtype == DType::String, "type {dtype} has no fingerprint");
    Ok(Kernel::new(move |context, inputs| {
        let (data, []) = (&inputs[0], inputs[1].with_rank()?);
        check_method(inputs[1].item()?)?;
        let Some(&rows) = data.dims().first() else {
            bail!(InvalidArgument, "the data must not be a scalar");
        };
        let mut prints = context.allocate(DType::U8, &[rows, size_of::<u64>()])?;
        let hash = |bytes: &[u8]| fingerprint64(bytes).to_le_bytes();
        let of_strings;
        let bytes = if dtype == DType::String {
            of_strings = map(context, data, |string: &Bytes| Ok(u64::from_ne_bytes(hash(string))))?;
            // A row of one string is not hashed a second time.
            if data.len() == rows {
                prints.bytes_mut()?.copy_from_slice(of_strings.bytes()?);
                return Ok(prints);
            }
            of_strings.bytes()?
        } else {
            data.bytes()?
        };
        let len = bytes.len().checked_div(rows).unwrap_or(0);
        context.pool.for_rows(prints.bytes_mut()?.as_chunks_mut().0, 1, len, |first, prints| {
            (first..)
                .zip(prints)
                .for_each(|(row, print)| *print = hash(&bytes[row * len..][..len]));
        });
        Ok(prints)
    }))
}
