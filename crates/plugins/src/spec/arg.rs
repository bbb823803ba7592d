//! The spec of an input or an output.

use weir_core::{Result, bail, ensure};
use weir_graph::signature::{Arg, ArgType, AttrSpec};

use super::data_type;
use super::scanner::Scanner;

/// An attribute that gives the length of a list gets the minimum 1, unless it has another.
pub fn parse(text: &str, attrs: &mut [AttrSpec]) -> Result<Arg> {
    let mut scanner = Scanner::new(text);
    let name = scanner.word("a name")?;
    ensure!(!name.contains(|it: char| it.is_ascii_uppercase()), "its name must be in lower case");
    scanner.expect(":")?;
    let is_ref = scanner.eat_opening("Ref");
    let (mut count, mut written) = (None, scanner.word("a data type or an attribute")?);
    if scanner.eat("*") {
        (count, written) = (Some(written), scanner.word("a data type or an attribute")?);
    }
    if is_ref {
        scanner.expect(")")?;
    }
    scanner.end()?;

    if let Some(count) = count {
        let attr = find(attrs, count, "int")?;
        ensure!(!attr.is_list, "'{count}' is a list, not a count");
        ensure!(*attr.minimum.get_or_insert(1) >= 0, "the count '{count}' may be negative");
    }
    let dtype = match data_type(written) {
        Some(dtype) => ArgType::Fixed(dtype),
        None => match find(attrs, written, "type")? {
            AttrSpec { is_list: false, .. } => ArgType::Attr(written.into()),
            AttrSpec { minimum, .. } => {
                ensure!(count.is_none(), "the list '{written}' cannot be repeated");
                minimum.get_or_insert(1);
                ArgType::ListAttr(written.into())
            }
        },
    };
    Ok(Arg { name: name.into(), dtype, count_attr: count.map(Into::into), is_ref })
}

fn find<'a>(attrs: &'a mut [AttrSpec], name: &str, kind: &str) -> Result<&'a mut AttrSpec> {
    match attrs.iter_mut().find(|attr| attr.name == name) {
        Some(attr) if attr.kind == kind => Ok(attr),
        Some(attr) => bail!(InvalidArgument, "attribute '{name}' is {}, not {kind}", attr.kind),
        None => bail!(InvalidArgument, "the op has no attribute '{name}'"),
    }
}
