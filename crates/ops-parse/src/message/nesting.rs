//! The library's parsers recurse without a bound, so what they get is measured first.

use weir_core::{Bytes, Result, bail, ensure};
use weir_proto::wire;

const MAX_DEPTH: usize = 32;

/// Checks the brackets of a message in text form, but for those in strings and comments.
pub fn check_text(text: &[u8]) -> Result<()> {
    let (mut bytes, mut depth) = (text.iter(), 0usize);
    while let Some(&byte) = bytes.next() {
        match byte {
            b'{' | b'<' | b'[' => depth += 1,
            b'}' | b'>' | b']' => depth = depth.saturating_sub(1),
            b'#' => _ = bytes.find(|&&next| next == b'\n'),
            b'"' | b'\'' => {
                while let Some(&next) = bytes.next().filter(|&&next| next != byte) {
                    if next == b'\\' {
                        bytes.next();
                    }
                }
            }
            _ => {}
        }
        if depth > MAX_DEPTH {
            bail!(DataLoss, "a message is nested more than {MAX_DEPTH} deep");
        }
    }
    Ok(())
}

/// Checks a FileDescriptorSet. An option that protoc has not interpreted would be parsed as text.
pub fn check_descriptors(set: &Bytes) -> Result<()> {
    const UNINTERPRETED_OPTION: u32 = 999;
    const AGGREGATE_VALUE: u32 = 8;
    let mut pending = vec![(set.clone(), 0, 0)];
    while let Some((message, number, depth)) = pending.pop() {
        ensure!(depth <= MAX_DEPTH, "the descriptors are nested more than {MAX_DEPTH} deep");
        for field in wire::fields(&message).unwrap_or_default() {
            match field.payload {
                Some(text) if (number, field.number) == (UNINTERPRETED_OPTION, AGGREGATE_VALUE) => {
                    check_text(&text)?;
                }
                inner => pending.extend(inner.map(|inner| (inner, field.number, depth + 1))),
            }
        }
    }
    Ok(())
}
