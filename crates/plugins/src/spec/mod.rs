//! The strings with which a plugin describes an op.
//!
//! ```text
//! attribute  name: KIND [>= minimum] [= default]
//! KIND       ITEM | list(ITEM)
//! ITEM       string, int, float, bool, type, shape, tensor, func, numbertype, {int32, float}, {'a', 'b'}
//! argument   name: TENSORS | Ref(TENSORS)
//! TENSORS    [count_attribute *] (data_type | type_attribute)
//! ```

mod arg;
mod attr;
mod scanner;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use weir_core::{DType, Result, ResultExt, ensure};
use weir_graph::Signature;
use weir_graph::signature::{Arg, ArgType};

/// An op's definition as a plugin gives it. Nothing is checked until [`Self::signature`].
#[derive(Default)]
pub struct OpSpec {
    /// The name and the flags.
    pub outline: Signature,
    pub attrs: Vec<String>,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

impl OpSpec {
    pub fn signature(&self) -> Result<Signature> {
        self.parse().within(|| format!("the definition of op '{}'", self.outline.name))
    }

    fn parse(&self) -> Result<Signature> {
        let mut op = self.outline.clone();
        let is_tail = |letter: char| letter.is_ascii_alphanumeric() || "_>".contains(letter);
        let is_head = |letter: char| letter.is_ascii_uppercase() || letter == '_';
        ensure!(
            op.name.starts_with(is_head) && op.name.chars().all(is_tail),
            "its name must be in CamelCase"
        );
        for text in &self.attrs {
            op.attrs.push(attr::parse(text).within(|| format!("attribute \"{text}\""))?);
        }
        for (texts, args, what) in
            [(&self.inputs, &mut op.inputs, "input"), (&self.outputs, &mut op.outputs, "output")]
        {
            for text in texts {
                args.push(arg::parse(text, &mut op.attrs).within(|| format!("{what} \"{text}\""))?);
            }
        }
        let args = || op.inputs.iter().chain(&op.outputs);
        let mut names = HashSet::new();
        for name in op.attrs.iter().map(|attr| &attr.name).chain(args().map(|arg| &arg.name)) {
            ensure!(names.insert(name), "Duplicate name: {name}");
        }
        op.is_stateful |= args().any(|arg: &Arg| arg.dtype == ArgType::Fixed(DType::Resource));
        Ok(op)
    }
}

fn data_type(name: &str) -> Option<DType> {
    match name {
        "float16" => Some(DType::F16),
        "float32" => Some(DType::F32),
        "float64" => Some(DType::F64),
        _ => DType::from_name(name),
    }
}
