//! Signatures as OpDef, and the list of ops that bindings generate code from.

use weir_proto::{Message, OpDef, OpList, op_def};

use super::{Arg, ArgType, AttrSpec, Signature};
use crate::Attr;

pub fn encode_op_list<'a>(ops: impl IntoIterator<Item = &'a Signature>) -> Vec<u8> {
    OpList { op: ops.into_iter().map(Signature::to_proto).collect() }.encode_to_vec()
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
            deprecation: self.deprecation.clone(),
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
    use crate::signature::catalog;

    #[test]
    fn every_signature_survives_encoding() {
        for signature in catalog::names().filter_map(catalog::find) {
            assert_eq!(Signature::from_proto(&signature.to_proto()).as_ref(), Ok(&**signature));
        }
    }
}
