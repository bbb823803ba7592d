//! An op or function, apart from its inputs.

use std::sync::Arc;

use weir_core::Result;
use weir_eager::{Cancellation, Context, Operation, implied_attrs};
use weir_graph::signature::catalog;
use weir_graph::{Attr, Attrs, Node, Signature};

use crate::Value;

#[derive(Clone, Default)]
pub struct Call {
    pub op: String,
    /// What a traced node's name starts with. By default, the op.
    pub name: String,
    /// Those that the inputs imply may be left out.
    pub attrs: Attrs,
    pub device: String,
    pub cancellation: Option<Arc<Cancellation>>,
}

impl Call {
    pub fn new(op: &str) -> Self {
        Self { op: op.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, attr: Attr) -> Self {
        self.attrs.set(name, attr);
        self
    }

    pub(crate) fn of(op: &Operation) -> Self {
        let (device, cancellation) = (op.device().to_string_lossy().into(), op.cancellation());
        Self {
            attrs: op.attrs(),
            device,
            cancellation: cancellation.cloned(),
            ..Self::new(op.name())
        }
    }

    /// It still lacks its inputs.
    pub(crate) fn operation(&self, context: &Arc<Context>) -> Result<Operation> {
        let mut operation = Operation::new(context.clone(), &self.op)?;
        operation.add_attrs(&self.attrs);
        operation.set_device(&self.device)?;
        operation.set_cancellation(self.cancellation.clone());
        Ok(operation)
    }

    /// With the attributes that `inputs` imply. Lists among them are spread out.
    pub(crate) fn completed(&self, signature: &Signature, inputs: &[Value]) -> Result<Self> {
        let mut call = self.clone();
        for (arg, share) in signature.deal(inputs, &self.attrs)? {
            for (name, attr) in implied_attrs(arg, share).into_iter().flatten() {
                if call.attrs.find(name).is_none() {
                    call.attrs.set(name, attr);
                }
            }
        }
        Ok(call)
    }

    pub(crate) fn node(&self, signature: Arc<Signature>) -> Result<Node> {
        Node::new("call".into(), signature, self.attrs.clone())
    }

    /// The functions that it calls directly.
    pub(crate) fn callees(&self) -> Vec<String> {
        let mut names = self.attrs.function_names();
        names.extend(catalog::find(&self.op).is_none().then(|| self.op.clone()));
        names
    }
}
