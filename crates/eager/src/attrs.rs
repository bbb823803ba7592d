//! The attributes of an operation, kept so that setting and looking up the usual few is cheap.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use weir_core::{DType, Result, bail, ensure};
use weir_graph::signature::{Arg, ArgType};
use weir_graph::{Attr, Attrs, Signature};

use crate::Handle;

#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// The position in the signature, which spares a string.
    Declared(usize),
    Other(Box<str>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GivenAttrs {
    /// The types among the signature's first attributes, which is all that most ops are given.
    types: [DType; 8],
    /// In order of [`Name`], so that equal sets are equal lists.
    others: Vec<(Name, Attr)>,
}

impl GivenAttrs {
    /// As in TensorFlow, an attribute keeps the first value that it is given.
    pub fn offer(&mut self, signature: &Signature, name: &str, attr: Attr) {
        let declared = position(signature, name);
        let name = declared.map_or_else(|| Name::Other(name.into()), Name::Declared);
        let Err(index) = self.others.binary_search_by(|(known, _)| known.cmp(&name)) else {
            return;
        };
        match (declared.and_then(|at| self.types.get_mut(at)), attr) {
            (Some(known), _) if *known != DType::Invalid => {}
            (Some(unset), Attr::Type(dtype)) if dtype != DType::Invalid => *unset = dtype,
            (_, attr) => self.others.insert(index, (name, attr)),
        }
    }

    /// Like [`Self::offer`], for the type of a tensor.
    #[inline]
    pub fn offer_type(&mut self, signature: &Signature, name: &str, dtype: DType) {
        match position(signature, name).and_then(|at| self.types.get_mut(at)) {
            Some(known) if *known != DType::Invalid => {}
            Some(unset) if self.others.is_empty() => *unset = dtype,
            _ => self.offer(signature, name, Attr::Type(dtype)),
        }
    }

    pub fn named(&self, signature: &Signature) -> Attrs {
        let types =
            signature.attrs.iter().zip(self.types).filter(|&(_, dtype)| dtype != DType::Invalid);
        let others = self.others.iter().map(|(name, attr)| match name {
            Name::Declared(index) => (&*signature.attrs[*index].name, attr.clone()),
            Name::Other(name) => (&**name, attr.clone()),
        });
        types.map(|(spec, dtype)| (&*spec.name, Attr::Type(dtype))).chain(others).collect()
    }

    pub fn has_tensor(&self) -> bool {
        self.others.iter().any(|(_, attr)| matches!(attr, Attr::Tensor(_)))
    }

    pub fn has_function(&self) -> bool {
        let is_function = |attr: &Attr| matches!(attr, Attr::Function(_));
        self.others.iter().any(|(_, attr)| match attr {
            Attr::List(items) => items.first().is_some_and(is_function),
            attr => is_function(attr),
        })
    }

    #[inline]
    pub fn clear(&mut self) {
        self.types = Default::default();
        self.others.clear();
    }
}

impl Hash for GivenAttrs {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from_le_bytes(self.types.map(|dtype| dtype as u8)));
        for (name, attr) in &self.others {
            name.hash(state);
            hash_attr(attr, state);
        }
    }
}

#[inline]
fn position(signature: &Signature, name: &str) -> Option<usize> {
    // Names are so short that calling `memcmp` would cost more than comparing them.
    signature
        .attrs
        .iter()
        .position(|spec| spec.name.len() == name.len() && spec.name.bytes().eq(name.bytes()))
}

/// The attributes for the length and the types of `arg`, when it is given `inputs`.
pub fn implied_attrs<'a>(arg: &'a Arg, inputs: &[Arc<Handle>]) -> [Option<(&'a String, Attr)>; 2] {
    let count = arg.count_attr.as_ref().map(|name| (name, Attr::Int(inputs.len() as i64)));
    let mut types = inputs.iter().map(|input| Attr::Type(input.dtype()));
    let types = match &arg.dtype {
        ArgType::Fixed(_) => None,
        ArgType::Attr(name) => types.next().map(|dtype| (name, dtype)),
        ArgType::ListAttr(name) => Some((name, Attr::List(types.collect()))),
    };
    [count, types]
}

/// An attribute that the types or the length of `arg` depend on, and that has no value.
pub fn lacking_attr<'a>(arg: &'a Arg, signature: &Signature, attrs: &Attrs) -> Option<&'a String> {
    let types = match &arg.dtype {
        ArgType::Fixed(_) => None,
        ArgType::Attr(name) | ArgType::ListAttr(name) => Some(name),
    };
    let has_default = |name| signature.attr(name).is_some_and(|spec| spec.default.is_some());
    arg.count_attr.iter().chain(types).find(|name| attrs.find(name).is_none() && !has_default(name))
}

/// TensorFlow has another status code for this than for other missing attributes.
pub fn check_described(arg: &Arg, signature: &Signature, attrs: &Attrs) -> Result<()> {
    match lacking_attr(arg, signature, attrs) {
        Some(name) => bail!(NotFound, "No attr named '{name}' in {}", signature.name),
        None => Ok(()),
    }
}

/// Whatever walks or drops a function's attributes recurses, and meets a shared one at each use.
pub fn check_nesting(attr: &Attr) -> Result<()> {
    const MAX_DEPTH: usize = 64;
    const MAX_FUNCTIONS: usize = 1 << 16;
    let (mut open, mut functions) = (vec![(attr, 1)], 0);
    while let Some((attr, depth)) = open.pop() {
        match attr {
            Attr::List(items) => open.extend(items.iter().map(|item| (item, depth))),
            Attr::Function(function) => {
                functions += 1;
                ensure!(
                    depth <= MAX_DEPTH,
                    "function attributes cannot nest over {MAX_DEPTH} deep"
                );
                ensure!(
                    functions <= MAX_FUNCTIONS,
                    "an attribute cannot hold over {MAX_FUNCTIONS} functions"
                );
                open.extend(function.attrs.iter().map(|(_, attr)| (attr, depth + 1)));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Floats count by their bits, so that zeros of two signs are told apart.
fn hash_attr(attr: &Attr, state: &mut impl Hasher) {
    match attr {
        Attr::Type(dtype) => state.write_u32(*dtype as u32),
        Attr::Int(int) => int.hash(state),
        Attr::Bool(flag) => flag.hash(state),
        Attr::Float(float) => float.to_bits().hash(state),
        Attr::String(string) => string.hash(state),
        Attr::Shape(shape) => shape.hash(state),
        Attr::Function(function) => function.name.hash(state),
        Attr::List(items) => items.iter().for_each(|item| hash_attr(item, state)),
        Attr::Tensor(_) | Attr::Placeholder(_) => {}
    }
}
