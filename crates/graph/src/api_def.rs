//! How ops are presented in a language binding: their names, order of arguments and documentation.

use std::collections::BTreeMap;

use weir_core::{Result, ResultExt, bail, error};
use weir_proto::api_def::{Arg, Attr, Endpoint};
use weir_proto::op_def::{ArgDef, AttrDef};
use weir_proto::{ApiDef, Message, OpDef, OpList, Visibility, text};

use crate::decode;

/// An ApiDef for each op of a list. They can be amended until the first is read.
pub struct ApiDefs {
    by_op: BTreeMap<String, ApiDef>,
    was_read: bool,
}

impl ApiDefs {
    pub fn new(op_list: &[u8]) -> Result<Self> {
        let ops = decode::<OpList>(op_list)?.op.into_iter();
        let by_op = ops.map(|op| (op.name.clone(), default_def(op))).collect();
        Ok(Self { by_op, was_read: false })
    }

    /// Applies ApiDefs in text form. Those for ops outside the list are ignored.
    pub fn amend(&mut self, text: &str) -> Result<()> {
        if self.was_read {
            bail!(FailedPrecondition, "ApiDefs cannot be added once one has been read");
        }
        let encoded = text::to_binary_strictly("ApiDefs", text.as_bytes())
            .map_err(|cause| error!(InvalidArgument, "the ApiDefs are not valid: {cause}"))?;
        for changes in decode::<weir_proto::ApiDefs>(&encoded[..])?.op {
            if let Some(def) = self.by_op.get_mut(&changes.graph_op_name) {
                *def = amended(def.clone(), changes)
                    .within(|| format!("the ApiDef of '{}'", def.graph_op_name))?;
            }
        }
        Ok(())
    }

    /// The encoded ApiDef.
    pub fn get(&mut self, op: &str) -> Option<Vec<u8>> {
        self.was_read = true;
        let mut def = self.by_op.get(op)?.clone();
        follow_renames(&mut def);
        Some(def.encode_to_vec())
    }
}

fn default_def(op: OpDef) -> ApiDef {
    let arg = |ArgDef { name, description, .. }| Arg { rename_to: name.clone(), name, description };
    let attr = |AttrDef { name, description, default_value, .. }| Attr {
        rename_to: name.clone(),
        name,
        default_value,
        description,
    };
    ApiDef {
        endpoint: vec![Endpoint { name: op.name.clone(), ..Endpoint::default() }],
        graph_op_name: op.name,
        visibility: Visibility::Visible.into(),
        arg_order: op.input_arg.iter().map(|arg| arg.name.clone()).collect(),
        in_arg: op.input_arg.into_iter().map(arg).collect(),
        out_arg: op.output_arg.into_iter().map(arg).collect(),
        attr: op.attr.into_iter().map(attr).collect(),
        summary: op.summary,
        description: op.description,
        ..ApiDef::default()
    }
}

fn amended(mut def: ApiDef, changes: ApiDef) -> Result<ApiDef> {
    for (args, changes) in [(&mut def.in_arg, changes.in_arg), (&mut def.out_arg, changes.out_arg)]
    {
        for change in changes {
            let arg = named(args, &change.name, |arg| &arg.name)?;
            replace(&mut arg.rename_to, change.rename_to);
            replace(&mut arg.description, change.description);
        }
    }
    for change in changes.attr {
        let attr = named(&mut def.attr, &change.name, |attr| &attr.name)?;
        replace(&mut attr.rename_to, change.rename_to);
        replace(&mut attr.description, change.description);
        replace(&mut attr.default_value, change.default_value);
    }
    let (old, new) = (&def.arg_order, &changes.arg_order);
    if !new.is_empty() && (new.len() != old.len() || !old.iter().all(|arg| new.contains(arg))) {
        bail!(FailedPrecondition, "arg_order must list exactly {old:?}");
    }
    replace(&mut def.arg_order, changes.arg_order);
    replace(&mut def.visibility, changes.visibility);
    replace(&mut def.endpoint, changes.endpoint);
    replace(&mut def.summary, changes.summary);
    replace(&mut def.description, changes.description);
    if !changes.description_prefix.is_empty() {
        def.description = format!("{}\n{}", changes.description_prefix, def.description);
    }
    if !changes.description_suffix.is_empty() {
        def.description = format!("{}\n{}", def.description, changes.description_suffix);
    }
    Ok(def)
}

/// Makes the documentation call arguments and attributes by their new names.
fn follow_renames(def: &mut ApiDef) {
    let args = def.in_arg.iter().chain(&def.out_arg).map(|arg| (&arg.name, &arg.rename_to));
    let names = args.chain(def.attr.iter().map(|attr| (&attr.name, &attr.rename_to)));
    let renames: Vec<_> =
        names.map(|(old, new)| (format!("`{old}`"), format!("`{new}`"))).collect();
    let args = def.in_arg.iter_mut().chain(&mut def.out_arg).map(|arg| &mut arg.description);
    let attrs = def.attr.iter_mut().map(|attr| &mut attr.description);
    for text in args.chain(attrs).chain([&mut def.summary, &mut def.description]) {
        renames.iter().for_each(|(old, new)| *text = text.replace(old, new));
    }
}

/// A field that is not set leaves the old value in place.
fn replace<T: Default + PartialEq>(old: &mut T, new: T) {
    if new != T::default() {
        *old = new;
    }
}

fn named<'a, T>(items: &'a mut [T], name: &str, name_of: fn(&T) -> &str) -> Result<&'a mut T> {
    let item = items.iter_mut().find(|item| name_of(item) == name);
    item.ok_or_else(|| error!(FailedPrecondition, "the op has no argument or attribute '{name}'"))
}
