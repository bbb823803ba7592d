//! An op's interface: its arguments and attributes.

pub mod catalog;
mod encode;

use weir_core::{DType, Result, ResultExt, bail, ensure};
use weir_proto::{OpDef, OpDeprecation, op_def};

pub use self::encode::encode_op_list;
use crate::{Attr, Attrs, Port};

/// The most tensors that one list argument may hold, and all of a node's inputs or outputs.
pub(crate) const MAX_LIST_LENGTH: usize = 1 << 22;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    pub name: String,
    pub inputs: Vec<Arg>,
    pub outputs: Vec<Arg>,
    pub attrs: Vec<AttrSpec>,
    pub is_stateful: bool,
    pub is_commutative: bool,
    pub is_aggregate: bool,
    pub allows_uninitialized_input: bool,
    /// Only the ops of plugins have one.
    pub deprecation: Option<OpDeprecation>,
}

/// One tensor, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub name: String,
    pub dtype: ArgType,
    /// The attribute that says how often the tensor repeats.
    pub count_attr: Option<String>,
    pub is_ref: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ArgType {
    Fixed(DType),
    /// Given by the attribute of this name.
    Attr(String),
    /// One tensor for each type in the attribute of this name.
    ListAttr(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttrSpec {
    pub name: String,
    /// The [`Attr::kind`] of the value, or of each item if `is_list`.
    pub kind: String,
    pub is_list: bool,
    pub default: Option<Attr>,
    /// Anything is allowed if this is empty.
    pub allowed: Vec<Attr>,
    /// The least value of an integer, or length of a list.
    pub minimum: Option<i64>,
}

impl Signature {
    /// Adds the defaults that `attrs` lacks and checks the rest. As in TensorFlow, attributes
    /// that the signature does not know are kept: a newer writer may have added them.
    pub fn complete(&self, attrs: &mut Attrs) -> Result<()> {
        for spec in &self.attrs {
            match (attrs.find(&spec.name), &spec.default) {
                (Some(Attr::Placeholder(_)), _) => {}
                (Some(attr), _) => spec.check(attr)?,
                (None, Some(default)) => attrs.set(&spec.name, default.clone()),
                (None, None) => bail!(InvalidArgument, "attribute '{}' is missing", spec.name),
            }
        }
        Ok(())
    }

    pub fn attr(&self, name: &str) -> Option<&AttrSpec> {
        self.attrs.iter().find(|spec| spec.name == name)
    }

    /// Gives each input argument its share of `tensors`. The lists whose length `attrs` does not
    /// tell take equal parts of what the others leave.
    pub fn deal<'a, T>(&self, mut tensors: &'a [T], attrs: &Attrs) -> Result<Vec<(&Arg, &'a [T])>> {
        let lens: Vec<_> = self.inputs.iter().map(|arg| arg.len(attrs).ok()).collect();
        let taken: usize = lens.iter().flatten().sum();
        let open = lens.iter().filter(|len| len.is_none()).count();
        let (given, part) = (tensors.len(), tensors.len().saturating_sub(taken) / open.max(1));
        let wanted = taken + open * part;
        ensure!(wanted == given, "{} expected {wanted} inputs, got {given}", self.name);
        let shares = lens.iter().filter_map(|len| tensors.split_off(..len.unwrap_or(part)));
        Ok(self.inputs.iter().zip(shares).collect())
    }

    pub fn from_proto(proto: &OpDef) -> Result<Self> {
        let args =
            |args: &[op_def::ArgDef]| args.iter().map(Arg::from_proto).collect::<Result<_>>();
        let parse = || {
            Ok(Self {
                name: proto.name.clone(),
                inputs: args(&proto.input_arg)?,
                outputs: args(&proto.output_arg)?,
                attrs: proto.attr.iter().map(AttrSpec::from_proto).collect::<Result<_>>()?,
                is_stateful: proto.is_stateful,
                is_commutative: proto.is_commutative,
                is_aggregate: proto.is_aggregate,
                allows_uninitialized_input: proto.allows_uninitialized_input,
                deprecation: proto.deprecation.clone(),
            })
        };
        parse().within(|| format!("the signature of '{}'", proto.name))
    }
}

impl Arg {
    #[inline]
    pub fn is_list(&self) -> bool {
        self.count_attr.is_some() || matches!(self.dtype, ArgType::ListAttr(_))
    }

    /// How many tensors this argument stands for, given `attrs`.
    pub fn len(&self, attrs: &Attrs) -> Result<usize> {
        let len = match (&self.dtype, &self.count_attr) {
            (ArgType::ListAttr(name), _) => attrs.get::<&[Attr]>(name)?.len(),
            (_, Some(name)) => attrs.get(name)?,
            (_, None) => 1,
        };
        ensure!(len <= MAX_LIST_LENGTH, "'{}' cannot hold {len} tensors", self.name);
        Ok(len)
    }

    /// Appends a port for each tensor that this argument stands for.
    pub(crate) fn expand(&self, attrs: &Attrs, ports: &mut impl Extend<Port>) -> Result<()> {
        let port = |dtype| Port { dtype, is_ref: self.is_ref };
        let len = self.len(attrs)?;
        match &self.dtype {
            ArgType::Fixed(dtype) => ports.extend(std::iter::repeat_n(port(*dtype), len)),
            ArgType::Attr(name) => {
                let dtype = match attrs.find(name) {
                    // Only a function's caller will tell.
                    Some(Attr::Placeholder(_)) => DType::Invalid,
                    _ => attrs.get(name)?,
                };
                ports.extend(std::iter::repeat_n(port(dtype), len));
            }
            ArgType::ListAttr(name) => {
                ports.extend(attrs.get::<Vec<DType>>(name)?.into_iter().map(port));
            }
        }
        Ok(())
    }

    fn from_proto(proto: &op_def::ArgDef) -> Result<Self> {
        let named = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
        let dtype = match (named(&proto.type_list_attr), named(&proto.type_attr)) {
            (Some(name), _) => ArgType::ListAttr(name),
            (None, Some(name)) => ArgType::Attr(name),
            (None, None) => ArgType::Fixed(DType::from_number(proto.r#type)?),
        };
        let count_attr = named(&proto.number_attr);
        Ok(Self { name: proto.name.clone(), dtype, count_attr, is_ref: proto.is_ref })
    }
}

impl AttrSpec {
    /// A spec with no constraints, for a type written as `int` or `list(int)`.
    fn new(name: &str, written_type: &str) -> Self {
        let item = written_type.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
        let kind = item.unwrap_or(written_type).into();
        Self { name: name.into(), kind, is_list: item.is_some(), ..Self::default() }
    }

    fn from_proto(proto: &op_def::AttrDef) -> Result<Self> {
        let allowed = match proto.allowed_values.as_ref().map(Attr::from_proto).transpose()? {
            Some(Attr::List(values)) => values,
            _ => Vec::new(),
        };
        Ok(Self {
            default: proto.default_value.as_ref().map(Attr::from_proto).transpose()?,
            allowed,
            minimum: proto.has_minimum.then_some(proto.minimum),
            ..Self::new(&proto.name, &proto.r#type)
        })
    }

    pub fn check(&self, attr: &Attr) -> Result<()> {
        let Self { name, kind, .. } = self;
        let (items, size) = match (attr, self.is_list) {
            (Attr::List(items), true) => (&items[..], Some(items.len() as i64)),
            (_, true) => bail!(InvalidArgument, "attribute '{name}' must be a list of {kind}"),
            (Attr::Int(int), false) => (std::slice::from_ref(attr), Some(*int)),
            (_, false) => (std::slice::from_ref(attr), None),
        };
        if let (Some(size), Some(minimum)) = (size, self.minimum) {
            let what = if self.is_list { "the length of attribute" } else { "attribute" };
            ensure!(size >= minimum, "{what} '{name}' is {size}, but must be at least {minimum}");
        }
        for item in items {
            ensure!(item.kind() == kind, "attribute '{name}' must be {kind}, not {}", item.kind());
            ensure!(*item != Attr::Type(DType::Invalid), "attribute '{name}' is not a data type");
            ensure!(
                self.allowed.is_empty() || self.allowed.contains(item),
                "attribute '{name}' is {item}, but must be one of {}",
                Attr::List(self.allowed.clone())
            );
        }
        Ok(())
    }
}
