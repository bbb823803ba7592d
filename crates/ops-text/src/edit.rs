//! Changes case, strips white space and measures strings.

use weir_core::{Bytes, Result, bail, try_copied};
use weir_graph::Node;
use weir_op::shape::like_first_input;
use weir_op::text::trim;
use weir_op::{Kernel, Op};

use crate::each::each;

pub const OPS: &[Op] = &[
    Op::new("StringLower", like_first_input, |node| {
        recase(node, <[u8]>::make_ascii_lowercase, str::to_lowercase)
    }),
    Op::new("StringUpper", like_first_input, |node| {
        recase(node, <[u8]>::make_ascii_uppercase, str::to_uppercase)
    }),
    Op::new("StringStrip", like_first_input, |_| each(|s: &Bytes| Ok(s.slice_ref(trim(s))))),
    Op::new("StringLength", like_first_input, length),
];

fn recase(node: &Node, ascii: fn(&mut [u8]), unicode: fn(&str) -> String) -> Result<Kernel> {
    match node.attr("encoding")? {
        "" => each(move |string: &Bytes| {
            let mut text = try_copied(string)?;
            ascii(&mut text);
            Ok(Bytes::from(text))
        }),
        "utf-8" => each(move |string: &Bytes| {
            // TensorFlow reads this form as a C string.
            let text = string.split(|&byte| byte == 0).next().unwrap_or_default();
            Ok(Bytes::from(unicode(&String::from_utf8_lossy(text))))
        }),
        other => bail!(InvalidArgument, "the encoding must be '' or 'utf-8', not '{other}'"),
    }
}

fn length(node: &Node) -> Result<Kernel> {
    let counts_bytes = node.attr::<&str>("unit")? == "BYTE";
    each(move |string: &Bytes| {
        let starts = string.iter().filter(|&&byte| byte & 0xc0 != 0x80);
        Ok(if counts_bytes { string.len() } else { starts.count() } as i32)
    })
}
