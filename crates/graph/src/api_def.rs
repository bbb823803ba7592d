//! How ops are presented in a language binding: their names, order of arguments and documentation.

use std::collections::BTreeMap;

use weir_core::{DType, Result, ResultExt, bail, ensure, error};
use weir_proto::op_def::{ArgDef, AttrDef};
use weir_proto::{AttrValue, Message, OpDef, OpList};

use crate::text::{self, Fields, Value};
use crate::{Attr, decode};

const VISIBILITIES: [&str; 4] = ["DEFAULT_VISIBILITY", "VISIBLE", "SKIP", "HIDDEN"];

#[derive(Clone, Message)]
struct ApiDef {
    #[prost(string, tag = "1")]
    graph_op_name: String,
    #[prost(int32, tag = "2")]
    visibility: i32,
    #[prost(message, repeated, tag = "3")]
    endpoints: Vec<Endpoint>,
    #[prost(message, repeated, tag = "4")]
    inputs: Vec<ApiArg>,
    #[prost(message, repeated, tag = "5")]
    outputs: Vec<ApiArg>,
    #[prost(message, repeated, tag = "6")]
    attrs: Vec<ApiAttr>,
    #[prost(string, tag = "7")]
    summary: String,
    #[prost(string, tag = "8")]
    description: String,
    #[prost(string, repeated, tag = "11")]
    arg_order: Vec<String>,
}

#[derive(Clone, Message)]
struct Endpoint {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bool, tag = "3")]
    deprecated: bool,
    #[prost(int32, tag = "4")]
    deprecation_version: i32,
}

#[derive(Clone, Message)]
struct ApiArg {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    rename_to: String,
    #[prost(string, tag = "3")]
    description: String,
}

#[derive(Clone, Message)]
struct ApiAttr {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    rename_to: String,
    #[prost(message, optional, tag = "3")]
    default_value: Option<AttrValue>,
    #[prost(string, tag = "4")]
    description: String,
}

/// An ApiDef for each op of a list. They can be amended until the first is read.
pub struct ApiDefs {
    by_op: BTreeMap<String, ApiDef>,
    was_read: bool,
}

impl ApiDefs {
    pub fn new(op_list: &[u8]) -> Result<Self> {
        let ops = decode::<OpList>(op_list)?.op.into_iter();
        Ok(Self {
            by_op: ops.map(|op| (op.name.clone(), ApiDef::of(op))).collect(),
            was_read: false,
        })
    }

    /// Applies ApiDefs in text form. Those for ops outside the list are ignored.
    pub fn amend(&mut self, text: &str) -> Result<()> {
        if self.was_read {
            bail!(FailedPrecondition, "ApiDefs cannot be added once one has been read");
        }
        for (name, value) in text::parse(text)? {
            ensure!(name == "op", "ApiDefs has no field '{name}'");
            let op = string(value.fields()?, "graph_op_name")?;
            if let Some(def) = self.by_op.get_mut(&op) {
                *def = def
                    .clone()
                    .amended(value.fields()?)
                    .within(|| format!("the ApiDef of '{op}'"))?;
            }
        }
        Ok(())
    }

    /// The encoded ApiDef.
    pub fn get(&mut self, op: &str) -> Option<Vec<u8>> {
        self.was_read = true;
        let mut def = self.by_op.get(op)?.clone();
        def.follow_renames();
        Some(def.encode_to_vec())
    }
}

impl ApiDef {
    fn of(op: OpDef) -> Self {
        let arg = |ArgDef { name, description, .. }| ApiArg {
            rename_to: name.clone(),
            name,
            description,
        };
        let attr = |AttrDef { name, description, default_value, .. }| ApiAttr {
            rename_to: name.clone(),
            name,
            default_value,
            description,
        };
        Self {
            endpoints: vec![Endpoint { name: op.name.clone(), ..Endpoint::default() }],
            graph_op_name: op.name,
            visibility: 1,
            arg_order: op.input_arg.iter().map(|arg| arg.name.clone()).collect(),
            inputs: op.input_arg.into_iter().map(arg).collect(),
            outputs: op.output_arg.into_iter().map(arg).collect(),
            attrs: op.attr.into_iter().map(attr).collect(),
            summary: op.summary,
            description: op.description,
        }
    }

    fn amended(mut self, fields: &Fields<'_>) -> Result<Self> {
        let (mut endpoints, mut order) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            match *name {
                "visibility" => {
                    match VISIBILITIES.iter().position(|known| Ok(*known) == value.word()) {
                        Some(0) => {}
                        Some(number) => self.visibility = number as i32,
                        None => {
                            bail!(InvalidArgument, "the visibility must be one of {VISIBILITIES:?}")
                        }
                    }
                }
                "endpoint" => endpoints.push(Endpoint::parse(value.fields()?)?),
                "in_arg" => amend_arg(&mut self.inputs, value.fields()?)?,
                "out_arg" => amend_arg(&mut self.outputs, value.fields()?)?,
                "attr" => amend_attr(&mut self.attrs, value.fields()?)?,
                "arg_order" => order.push(value.string()?),
                "graph_op_name" | "summary" | "description" | "description_prefix" => {}
                "description_suffix" | "deprecation_message" | "deprecation_version" => {}
                _ => bail!(InvalidArgument, "ApiDef has no field '{name}'"),
            }
        }
        if !endpoints.is_empty() {
            self.endpoints = endpoints;
        }
        if !order.is_empty() {
            if order.len() != self.arg_order.len()
                || !self.arg_order.iter().all(|arg| order.contains(arg))
            {
                bail!(FailedPrecondition, "arg_order must list exactly {:?}", self.arg_order);
            }
            self.arg_order = order;
        }
        replace(&mut self.summary, fields, "summary")?;
        replace(&mut self.description, fields, "description")?;
        let [prefix, suffix] =
            ["description_prefix", "description_suffix"].map(|name| string(fields, name));
        let (prefix, suffix) = (prefix?, suffix?);
        if !prefix.is_empty() {
            self.description = format!("{prefix}\n{}", self.description);
        }
        if !suffix.is_empty() {
            self.description = format!("{}\n{suffix}", self.description);
        }
        Ok(self)
    }

    /// Makes the documentation call arguments and attributes by their new names.
    fn follow_renames(&mut self) {
        let args = self.inputs.iter().chain(&self.outputs).map(|arg| (&arg.name, &arg.rename_to));
        let names = args.chain(self.attrs.iter().map(|attr| (&attr.name, &attr.rename_to)));
        let renames: Vec<_> =
            names.map(|(old, new)| (format!("`{old}`"), format!("`{new}`"))).collect();
        let args = self.inputs.iter_mut().chain(&mut self.outputs).map(|arg| &mut arg.description);
        let attrs = self.attrs.iter_mut().map(|attr| &mut attr.description);
        for text in args.chain(attrs).chain([&mut self.summary, &mut self.description]) {
            renames.iter().for_each(|(old, new)| *text = text.replace(old, new));
        }
    }
}

impl Endpoint {
    fn parse(fields: &Fields<'_>) -> Result<Self> {
        Ok(Self {
            name: string(fields, "name")?,
            deprecated: find(fields, "deprecated").map_or(Ok(false), Value::parse)?,
            deprecation_version: find(fields, "deprecation_version").map_or(Ok(0), Value::parse)?,
        })
    }
}

fn find<'a>(fields: &'a Fields<'_>, name: &str) -> Option<&'a Value<'a>> {
    fields.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
}

fn string(fields: &Fields<'_>, name: &str) -> Result<String> {
    find(fields, name).map_or(Ok(String::new()), Value::string)
}

/// An empty string leaves the old one in place.
fn replace(old: &mut String, fields: &Fields<'_>, name: &str) -> Result<()> {
    let new = string(fields, name)?;
    if !new.is_empty() {
        *old = new;
    }
    Ok(())
}

fn named<'a, T>(
    items: &'a mut [T],
    fields: &Fields<'_>,
    name_of: fn(&T) -> &str,
) -> Result<&'a mut T> {
    let name = string(fields, "name")?;
    let item = items.iter_mut().find(|item| name_of(item) == name);
    item.ok_or_else(|| error!(FailedPrecondition, "the op has no argument or attribute '{name}'"))
}

fn amend_arg(args: &mut [ApiArg], fields: &Fields<'_>) -> Result<()> {
    let arg = named(args, fields, |arg| &arg.name)?;
    replace(&mut arg.rename_to, fields, "rename_to")?;
    replace(&mut arg.description, fields, "description")
}

fn amend_attr(attrs: &mut [ApiAttr], fields: &Fields<'_>) -> Result<()> {
    let attr = named(attrs, fields, |attr| &attr.name)?;
    if let Some(field) = find(fields, "default_value")
        .map(Value::fields)
        .transpose()?
        .and_then(|fields| fields.first())
    {
        attr.default_value = Some(default_value(field)?.to_proto());
    }
    replace(&mut attr.rename_to, fields, "rename_to")?;
    replace(&mut attr.description, fields, "description")
}

fn default_value((kind, value): &(&str, Value<'_>)) -> Result<Attr> {
    Ok(match *kind {
        "s" => Attr::String(value.string()?.into()),
        "i" => Attr::Int(value.parse()?),
        "f" => Attr::Float(value.parse()?),
        "b" => Attr::Bool(value.parse()?),
        "type" => {
            let name = value.word()?;
            let dtype = DType::from_name(&name.trim_start_matches("DT_").to_lowercase());
            Attr::Type(dtype.ok_or_else(|| error!(InvalidArgument, "{name} is not a data type"))?)
        }
        "list" => Attr::List(value.fields()?.iter().map(default_value).collect::<Result<_>>()?),
        _ => bail!(Unimplemented, "a default value of kind '{kind}' is not supported"),
    })
}
