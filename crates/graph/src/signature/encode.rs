//! Signatures as OpDef, and the lists of ops and kernels that bindings generate code from.

use weir_proto::{Message, OpDef, OpList, op_def, wire};

use super::{Arg, ArgType, AttrSpec, Signature, catalog};
use crate::Attr;

/// The OpList of every op.
pub fn encode_op_list() -> Vec<u8> {
    let ops = catalog::names().filter_map(catalog::find).map(|signature| signature.to_proto());
    OpList { op: ops.collect() }.encode_to_vec()
}

/// A KernelList with one CPU kernel for each of `ops`, in order of name.
pub fn encode_kernel_list<'a>(ops: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut ops: Vec<_> = ops.collect();
    ops.sort_unstable();
    let mut list = Vec::new();
    for op in ops {
        let mut kernel = Vec::new();
        wire::append_submessage(&mut kernel, 1, op.as_bytes());
        wire::append_submessage(&mut kernel, 2, b"CPU");
        wire::append_submessage(&mut list, 1, &kernel);
    }
    list
}

impl Signature {
    pub fn to_proto(&self) -> OpDef {
        OpDef {
            name: self.name.clone(),
            input_arg: self.inputs.iter().map(Arg::to_proto).collect(),
            output_arg: self.outputs.iter().map(Arg::to_proto).collect(),
            attr: self.attrs.iter().map(AttrSpec::to_proto).collect(),
            is_stateful: self.is_stateful,
            is_commutative: self.is_commutative,
            is_aggregate: self.is_aggregate,
            allows_uninitialized_input: self.allows_uninitialized_input,
            ..OpDef::default()
        }
    }
}

impl Arg {
    fn to_proto(&self) -> op_def::ArgDef {
        let mut def = op_def::ArgDef {
            name: self.name.clone(),
            number_attr: self.count_attr.clone().unwrap_or_default(),
            is_ref: self.is_ref,
            ..Default::default()
        };
        match &self.dtype {
            ArgType::Fixed(dtype) => def.r#type = *dtype as i32,
            ArgType::Attr(name) => def.type_attr.clone_from(name),
            ArgType::ListAttr(name) => def.type_list_attr.clone_from(name),
        }
        def
    }
}

impl AttrSpec {
    /// `int` or `list(int)`.
    pub(crate) fn written_type(&self) -> String {
        if self.is_list { format!("list({})", self.kind) } else { self.kind.clone() }
    }

    fn to_proto(&self) -> op_def::AttrDef {
        let allowed = (!self.allowed.is_empty()).then(|| Attr::List(self.allowed.clone()));
        op_def::AttrDef {
            name: self.name.clone(),
            r#type: self.written_type(),
            default_value: self.default.as_ref().map(Attr::to_proto),
            has_minimum: self.minimum.is_some(),
            minimum: self.minimum.unwrap_or(0),
            allowed_values: allowed.as_ref().map(Attr::to_proto),
            ..Default::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signature_survives_encoding() {
        for signature in catalog::names().filter_map(catalog::find) {
            assert_eq!(Signature::from_proto(&signature.to_proto()).as_ref(), Ok(&**signature));
        }
    }
}
