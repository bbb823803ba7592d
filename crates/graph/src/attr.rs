//! The attributes that configure a node.

use std::collections::BTreeMap;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use weir_core::{Bytes, DType, PartialShape, Result, ResultExt, Tensor, bail, ensure, error};
use weir_proto::attr_value::{ListValue, Value};
use weir_proto::{AttrValue, NameAttrList, TensorProto};

/// The functions in one function attribute: how deep they may lie, and how many there may be. A
/// function that hands its own attribute on inside another would grow it with every call.
const MAX_FUNCTION_DEPTH: usize = 64;
const MAX_FUNCTIONS: usize = 1 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    String(Bytes),
    Int(i64),
    Float(f32),
    Bool(bool),
    Type(DType),
    Shape(PartialShape),
    Tensor(Arc<Literal>),
    Function(Arc<FunctionRef>),
    /// Values of one kind, which is not a list.
    List(Vec<Attr>),
    /// In a function's body, stands for the caller's attribute of this name.
    Placeholder(String),
}

/// A function's name, with the attributes to call it with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionRef {
    pub name: String,
    pub attrs: Attrs,
}

/// A tensor in an attribute. It is decoded on first use: a few bytes can describe a huge one.
#[derive(Debug)]
pub struct Literal {
    pub dtype: DType,
    pub shape: PartialShape,
    proto: TensorProto,
    tensor: OnceCell<Tensor>,
}

impl Literal {
    pub fn new(proto: TensorProto) -> Result<Self> {
        let shape = proto.tensor_shape.as_ref().map(PartialShape::from_proto).transpose()?;
        let shape = shape.unwrap_or_else(PartialShape::scalar);
        Ok(Self { dtype: DType::from_number(proto.dtype)?, shape, proto, tensor: OnceCell::new() })
    }

    pub fn tensor(&self) -> Result<&Tensor> {
        self.tensor.get_or_try_init(|| Tensor::from_proto(&self.proto))
    }
}

/// TensorFlow puts a tensor's only element in the field for its type, and programs look there.
fn spell_lone_element(tensor: &Tensor) -> Result<TensorProto> {
    if tensor.len() == 1 { tensor.to_spelled_proto() } else { tensor.to_proto() }
}

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.proto == other.proto
    }
}

impl Attr {
    /// The name that signatures give this kind of value.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Bool(_) => "bool",
            Self::Type(_) => "type",
            Self::Shape(_) => "shape",
            Self::Tensor(_) => "tensor",
            Self::Function(_) => "func",
            Self::List(_) => "list",
            Self::Placeholder(_) => "placeholder",
        }
    }

    pub fn tensor(tensor: &Tensor) -> Result<Self> {
        Ok(Self::Tensor(Arc::new(Literal::new(spell_lone_element(tensor)?)?)))
    }

    /// The type with this number. That of a reference stands for its element type.
    pub fn numbered_type(number: i32) -> Result<Self> {
        let is_reference = number > DType::REFERENCE_OFFSET;
        let offset = if is_reference { DType::REFERENCE_OFFSET } else { 0 };
        DType::from_number(number - offset).map(Self::Type)
    }

    pub fn from_proto(proto: &AttrValue) -> Result<Self> {
        // Old writers left an empty list unset.
        let Some(value) = &proto.value else { return Ok(Self::List(Vec::new())) };
        Ok(match value {
            Value::S(string) => Self::String(string.clone()),
            Value::I(int) => Self::Int(*int),
            Value::F(float) => Self::Float(*float),
            Value::B(flag) => Self::Bool(*flag),
            Value::Type(number) => Self::numbered_type(*number)?,
            Value::Shape(shape) => Self::Shape(PartialShape::from_proto(shape)?),
            Value::Tensor(tensor) => Self::from_tensor(tensor)?,
            Value::Func(function) => Self::from_function(function)?,
            Value::Placeholder(name) => Self::Placeholder(name.clone()),
            Value::List(list) => {
                let plain = (list.s.iter().cloned().map(Self::String))
                    .chain(list.i.iter().copied().map(Self::Int))
                    .chain(list.f.iter().copied().map(Self::Float))
                    .chain(list.b.iter().copied().map(Self::Bool));
                let items = (plain.map(Ok))
                    .chain(list.r#type.iter().copied().map(Self::numbered_type))
                    .chain(list.shape.iter().map(|s| PartialShape::from_proto(s).map(Self::Shape)))
                    .chain(list.tensor.iter().map(Self::from_tensor))
                    .chain(list.func.iter().map(Self::from_function));
                Self::List(items.collect::<Result<_>>()?)
            }
        })
    }

    /// Like [`Self::from_proto`], for the attribute of a node that has this name.
    pub(crate) fn named(name: &str, proto: &AttrValue) -> Result<Self> {
        let attr = Self::from_proto(proto).or_else(|cause| match name.starts_with('_') {
            true => Self::from_proto(&without_symbolic_sizes(proto.clone())),
            false => Err(cause),
        });
        attr.within(|| format!("attribute '{name}'"))
    }

    pub fn to_proto(&self) -> AttrValue {
        let value = match self {
            Self::String(string) => Value::S(string.clone()),
            Self::Int(int) => Value::I(*int),
            Self::Float(float) => Value::F(*float),
            Self::Bool(flag) => Value::B(*flag),
            Self::Type(dtype) => Value::Type(*dtype as i32),
            Self::Shape(shape) => Value::Shape(shape.to_proto()),
            Self::Tensor(literal) => Value::Tensor(literal.proto.clone().into()),
            Self::Function(function) => Value::Func(NameAttrList {
                name: function.name.clone(),
                attr: function.attrs.to_proto(),
            }),
            Self::Placeholder(name) => Value::Placeholder(name.clone()),
            Self::List(items) => {
                let mut list = ListValue::default();
                for item in items.iter().filter_map(|item| item.to_proto().value) {
                    match item {
                        Value::S(string) => list.s.push(string),
                        Value::I(int) => list.i.push(int),
                        Value::F(float) => list.f.push(float),
                        Value::B(flag) => list.b.push(flag),
                        Value::Type(number) => list.r#type.push(number),
                        Value::Shape(shape) => list.shape.push(shape),
                        Value::Tensor(tensor) => list.tensor.push(*tensor),
                        Value::Func(function) => list.func.push(function),
                        Value::List(_) | Value::Placeholder(_) => {}
                    }
                }
                Value::List(list.into())
            }
        };
        AttrValue { value: Some(value) }
    }

    /// This value, with every placeholder replaced by the attribute of `caller` that it names.
    pub fn substituted(&self, caller: &Attrs) -> Result<Self> {
        Ok(match self {
            Self::Placeholder(name) => caller.get::<&Self>(name)?.clone(),
            Self::Function(function) => {
                let (name, attrs) = (function.name.clone(), function.attrs.substituted(caller)?);
                let substituted = Self::Function(Arc::new(FunctionRef { name, attrs }));
                substituted.count_functions(0, &mut 0).map(|()| substituted)?
            }
            Self::List(items) => Self::List(
                items.iter().map(|item| item.substituted(caller)).collect::<Result<_>>()?,
            ),
            other => other.clone(),
        })
    }

    fn count_functions(&self, depth: usize, count: &mut usize) -> Result<()> {
        match self {
            Self::Function(function) => {
                *count += 1;
                ensure!(
                    depth < MAX_FUNCTION_DEPTH && *count <= MAX_FUNCTIONS,
                    "an attribute holds more than {MAX_FUNCTIONS} functions, or nests them more \
                     than {MAX_FUNCTION_DEPTH} deep"
                );
                let mut attrs = function.attrs.iter();
                attrs.try_for_each(|(_, attr)| attr.count_functions(depth + 1, count))
            }
            Self::List(items) => items.iter().try_for_each(|it| it.count_functions(depth, count)),
            _ => Ok(()),
        }
    }

    /// Tells without decoding, which for a tensor is a copy.
    pub fn holds_functions(proto: &AttrValue) -> bool {
        match &proto.value {
            Some(Value::List(list)) => !list.func.is_empty(),
            value => matches!(value, Some(Value::Func(_))),
        }
    }

    pub(crate) fn add_function_names(&self, names: &mut Vec<String>) {
        match self {
            Self::Function(function) => {
                names.push(function.name.clone());
                names.extend(function.attrs.function_names());
            }
            Self::List(items) => items.iter().for_each(|item| item.add_function_names(names)),
            _ => {}
        }
    }

    fn from_tensor(proto: &TensorProto) -> Result<Self> {
        Ok(Self::Tensor(Arc::new(Literal::new(proto.clone())?)))
    }

    fn from_function(proto: &NameAttrList) -> Result<Self> {
        let attrs = Attrs::from_proto(&proto.attr)?;
        Ok(Self::Function(Arc::new(FunctionRef { name: proto.name.clone(), attrs })))
    }
}

/// Attributes by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attrs(Vec<(String, Attr)>);

impl Attrs {
    /// Of those with one name, the last counts.
    pub(crate) fn from_unsorted(mut pairs: Vec<(String, Attr)>) -> Self {
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs.reverse();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            pairs.dedup_by(|a, b| a.0 == b.0);
        }
        Self(pairs)
    }

    pub fn find(&self, name: &str) -> Option<&Attr> {
        self.position(name).ok().map(|index| &self.0[index].1)
    }

    /// The attribute as a `T`: an integer, `&str`, `DType`, `Vec<i64>` and so on.
    pub fn get<'a, T: FromAttr<'a>>(&'a self, name: &str) -> Result<T> {
        let Some(attr) = self.find(name) else {
            bail!(InvalidArgument, "attribute '{name}' is missing");
        };
        T::from_attr(attr)
            .ok_or_else(|| error!(InvalidArgument, "attribute '{name}' cannot be {attr}"))
    }

    pub fn set(&mut self, name: &str, attr: Attr) {
        match self.position(name) {
            Ok(index) => self.0[index].1 = attr,
            Err(index) => self.0.insert(index, (name.into(), attr)),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        self.position(name).ok().map(|index| self.0.remove(index).1)
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Attr)> {
        self.0.iter().map(|(name, attr)| (name.as_str(), attr))
    }

    pub fn from_proto(protos: &BTreeMap<String, AttrValue>) -> Result<Self> {
        let parse = |(name, proto): (&String, _)| Ok((name.clone(), Attr::named(name, proto)?));
        protos.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn to_proto(&self) -> BTreeMap<String, AttrValue> {
        self.iter().map(|(name, attr)| (name.into(), attr.to_proto())).collect()
    }

    /// Those of the functions that they hold.
    pub fn function_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.iter().for_each(|(_, attr)| attr.add_function_names(&mut names));
        names
    }

    /// See [`Attr::substituted`].
    pub fn substituted(&self, caller: &Self) -> Result<Self> {
        let attrs = self.iter().map(|(name, attr)| Ok((name.into(), attr.substituted(caller)?)));
        attrs.collect::<Result<_>>().map(Self)
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.as_str().cmp(name))
    }
}

/// In the notes that TensorFlow's optimizer leaves on a node, sizes below -1 are unknown ones that it
/// tells apart.
fn without_symbolic_sizes(mut proto: AttrValue) -> AttrValue {
    let shapes = match &mut proto.value {
        Some(Value::Shape(shape)) => std::slice::from_mut(shape),
        Some(Value::List(list)) => &mut list.shape[..],
        _ => &mut [],
    };
    shapes.iter_mut().flat_map(|shape| &mut shape.dim).for_each(|dim| dim.size = dim.size.max(-1));
    proto
}

impl<'a> FromIterator<(&'a str, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (&'a str, Attr)>>(pairs: I) -> Self {
        let mut attrs = Self::default();
        pairs.into_iter().for_each(|(name, attr)| attrs.set(name, attr));
        attrs
    }
}

/// A Rust type that an attribute can be read as.
pub trait FromAttr<'a>: Sized {
    fn from_attr(attr: &'a Attr) -> Option<Self>;
}

macro_rules! from_attr {
    ($($type:ty: $pattern:pat => $value:expr;)*) => {$(
        impl<'a> FromAttr<'a> for $type {
            fn from_attr(attr: &'a Attr) -> Option<Self> {
                if let $pattern = attr { $value } else { None }
            }
        }
    )*};
}

from_attr! {
    &'a str: Attr::String(string) => std::str::from_utf8(string).ok();
    Bytes: Attr::String(string) => Some(string.clone());
    i64: Attr::Int(int) => Some(*int);
    usize: Attr::Int(int) => usize::try_from(*int).ok();
    f32: Attr::Float(float) => Some(*float);
    bool: Attr::Bool(flag) => Some(*flag);
    DType: Attr::Type(dtype) => Some(*dtype);
    PartialShape: Attr::Shape(shape) => Some(shape.clone());
    &'a [Attr]: Attr::List(items) => Some(items.as_slice());
    &'a Literal: Attr::Tensor(literal) => Some(literal);
    &'a FunctionRef: Attr::Function(function) => Some(function);
}

impl<'a> FromAttr<'a> for &'a Attr {
    fn from_attr(attr: &'a Attr) -> Option<Self> {
        Some(attr)
    }
}

impl<'a, T: FromAttr<'a>> FromAttr<'a> for Vec<T> {
    fn from_attr(attr: &'a Attr) -> Option<Self> {
        let Attr::List(items) = attr else { return None };
        items.iter().map(T::from_attr).collect()
    }
}
