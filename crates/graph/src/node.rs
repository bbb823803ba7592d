//! One configured use of an op, apart from where its inputs come from.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{DType, Result, ResultExt, check_budget, ensure, error};

use crate::signature::{Arg, MAX_LIST_LENGTH};
use crate::{Attr, Attrs, FromAttr, Signature};

/// The type of one input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub dtype: DType,
    /// Whether it carries a reference variable itself, not that variable's value.
    pub is_ref: bool,
}

/// An op with attributes that satisfy its signature.
#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub device: String,
    signature: Arc<Signature>,
    attrs: Attrs,
    inputs: SmallVec<[Port; 8]>,
    outputs: SmallVec<[Port; 8]>,
}

impl Node {
    pub fn new(name: String, signature: Arc<Signature>, attrs: Attrs) -> Result<Self> {
        let (inputs, outputs) = Default::default();
        let mut node = Self { name, device: String::new(), signature, attrs, inputs, outputs };
        node.resolve().within(|| &node)?;
        Ok(node)
    }

    /// The same node with other attributes.
    pub fn with_attrs(&self, attrs: Attrs) -> Result<Self> {
        let node = Self::new(self.name.clone(), self.signature.clone(), attrs)?;
        Ok(Self { device: self.device.clone(), ..node })
    }

    pub fn op(&self) -> &str {
        &self.signature.name
    }

    pub fn signature(&self) -> &Arc<Signature> {
        &self.signature
    }

    pub fn attrs(&self) -> &Attrs {
        &self.attrs
    }

    /// See [`Attrs::get`]. Defaults are filled in.
    pub fn attr<'a, T: FromAttr<'a>>(&'a self, name: &str) -> Result<T> {
        self.attrs.get(name)
    }

    /// The attribute of this name, of whatever kind.
    pub fn any_attr(&self, name: &str) -> Result<&Attr> {
        self.attrs.find(name).ok_or_else(|| {
            error!(InvalidArgument, "Operation '{}' has no attr named '{name}'.", self.name)
        })
    }

    /// One port for each tensor, with list arguments spread out.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Checks that tensors of the `given` types can be this node's inputs.
    pub fn check_inputs(&self, given: impl ExactSizeIterator<Item = Port>) -> Result<()> {
        let (wanted, count) = (self.inputs.len(), given.len());
        ensure!(count == wanted, "expected {wanted} inputs, but got {count}");
        given.enumerate().try_for_each(|(index, given)| self.check_input(index, given))
    }

    pub fn check_input(&self, index: usize, given: Port) -> Result<()> {
        let wanted = self.inputs[index];
        let fits = given.dtype == wanted.dtype && (given.is_ref || !wanted.is_ref);
        ensure!(fits, "input {index} must have type {wanted}, but has type {given}");
        Ok(())
    }

    fn resolve(&mut self) -> Result<()> {
        self.signature.complete(&mut self.attrs)?;
        let expand = |args: &[Arg], ports: &mut SmallVec<_>| {
            args.iter().try_for_each(|arg| {
                arg.expand(&self.attrs, ports)?;
                ensure!(ports.len() <= MAX_LIST_LENGTH, "it has {} tensors or more", ports.len());
                Ok(())
            })
        };
        expand(&self.signature.inputs, &mut self.inputs)?;
        expand(&self.signature.outputs, &mut self.outputs)
    }
}

/// How many more inputs and outputs the nodes of one GraphDef or FunctionDef may have. Each takes
/// memory, and a single attribute can claim millions.
pub(crate) struct PortAllowance(usize);

impl PortAllowance {
    const FREE: usize = 1 << 18;
    const PER_NAME: usize = 8;

    /// For a definition that spells out the names of so many nodes, inputs and arguments.
    pub fn new(names: usize) -> Self {
        Self(Self::FREE + Self::PER_NAME * names)
    }

    pub fn take(&mut self, node: &Node) -> Result<()> {
        let count = node.inputs.len() + node.outputs.len();
        ensure!(count <= self.0, "{node} has {count} tensors, too many for so small a graph");
        self.0 -= count;
        check_budget()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} node '{}'", self.op(), self.name)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.dtype, if self.is_ref { "_ref" } else { "" })
    }
}
