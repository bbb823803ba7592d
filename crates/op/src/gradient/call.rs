//! Applies any op to terms.

use weir_core::{Bytes, error};
use weir_graph::signature::{Arg, ArgType, catalog};
use weir_graph::{Attr, Attrs, Node};

use super::Term;
use super::term::Latch;

/// The first output of `op`, with default attributes.
pub fn apply<'a>(op: &'a str, inputs: impl AsRef<[Term<'a>]>) -> Term<'a> {
    Call::new(op, inputs).output()
}

/// An op, its inputs and its attributes. There is at least one input.
pub struct Call<'a> {
    op: &'a str,
    inputs: Vec<Term<'a>>,
    attrs: Attrs,
}

impl<'a> Call<'a> {
    pub fn new(op: &'a str, inputs: impl AsRef<[Term<'a>]>) -> Self {
        Self { op, inputs: inputs.as_ref().to_vec(), attrs: Attrs::default() }
    }

    pub fn with(mut self, name: &str, attr: Attr) -> Self {
        self.attrs.set(name, attr);
        self
    }

    pub fn with_text(self, name: &str, text: &str) -> Self {
        self.with(name, Attr::String(Bytes::copy_from_slice(text.as_bytes())))
    }

    pub fn output(self) -> Term<'a> {
        self.outputs::<1>()[0]
    }

    /// The first `N` outputs.
    pub fn outputs<const N: usize>(self) -> [Term<'a>; N] {
        let outputs = self.list(N);
        std::array::from_fn(|index| outputs[index])
    }

    /// The first `count` outputs.
    pub fn list(self, count: usize) -> Vec<Term<'a>> {
        let Self { op, inputs, attrs } = self;
        let ids: Vec<_> = inputs.iter().map(|input| input.id).collect();
        let latch = inputs[0].latch;
        let outputs = latch.attempt(|emitter| {
            let outputs = emitter.emit(op, &ids, attrs)?;
            let enough = outputs.get(..count).map(<[_]>::to_vec);
            enough.ok_or_else(|| error!(Internal, "{op} has fewer than {count} outputs"))
        });
        let outputs = outputs.unwrap_or_else(|| vec![Latch::FAILED; count]);
        outputs.into_iter().map(|id| latch.term(id)).collect()
    }

    /// Takes from `node` each attribute that this op declares and that its inputs do not imply.
    pub(super) fn inheriting(mut self, node: &Node) -> Self {
        let Some(signature) = catalog::find(self.op) else { return self };
        for spec in &signature.attrs {
            let implies = |arg: &Arg| {
                arg.count_attr.as_ref() == Some(&spec.name)
                    || matches!(&arg.dtype, ArgType::Attr(name) | ArgType::ListAttr(name) if *name == spec.name)
            };
            if let Some(attr) = node.attrs().find(&spec.name)
                && !signature.inputs.iter().any(implies)
            {
                self.attrs.set(&spec.name, attr.clone());
            }
        }
        self
    }
}
