//! One node, as its gradient function sees it.

use std::cell::RefCell;

use weir_core::{DType, Error, Result, ResultExt};
use weir_graph::{FromAttr, Node};

use super::term::Latch;
use super::{Call, Emitter, GradientFn, TensorId, Term};

/// A node that has run, or will have.
pub struct Forward<'a> {
    pub node: &'a Node,
    pub inputs: &'a [TensorId],
    pub outputs: &'a [TensorId],
}

impl Forward<'_> {
    /// From the gradients that reach the outputs, those of the `wanted` inputs.
    pub fn differentiate(
        &self,
        formula: GradientFn,
        upstream: &[Option<TensorId>],
        wanted: &[bool],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Option<TensorId>>> {
        let (latch, given) = (Latch::new(emitter), RefCell::new(vec![None; wanted.len()]));
        let op = Backward { latch: &latch, forward: self, upstream, wanted, given };
        formula(&op);
        latch.finish(op.given.take()).within(|| format!("the gradient of {}", self.node))
    }
}

/// See [`Term::zeros_of`].
pub fn zeros(like: TensorId, dtype: DType, emitter: &mut dyn Emitter) -> Result<TensorId> {
    let latch = Latch::new(emitter);
    latch.finish(latch.term(like).zeros_of(dtype).id)
}

/// The inputs are called x, the outputs y, and the gradients of the outputs dy.
pub struct Backward<'a> {
    latch: &'a Latch<'a>,
    forward: &'a Forward<'a>,
    upstream: &'a [Option<TensorId>],
    wanted: &'a [bool],
    given: RefCell<Vec<Option<TensorId>>>,
}

impl<'a> Backward<'a> {
    pub fn node(&self) -> &'a Node {
        self.forward.node
    }

    pub fn attr<T: FromAttr<'a> + Default>(&self, name: &str) -> T {
        self.latch.keep(self.node().attr(name)).unwrap_or_default()
    }

    pub fn x(&self, index: usize) -> Term<'a> {
        self.latch.term(self.forward.inputs[index])
    }

    /// The first `N` inputs.
    pub fn xs<const N: usize>(&self) -> [Term<'a>; N] {
        std::array::from_fn(|index| self.x(index))
    }

    pub fn inputs(&self) -> Vec<Term<'a>> {
        self.forward.inputs.iter().map(|&id| self.latch.term(id)).collect()
    }

    pub fn y(&self) -> Term<'a> {
        self.output(0)
    }

    pub fn output(&self, index: usize) -> Term<'a> {
        self.latch.term(self.forward.outputs[index])
    }

    pub fn dy(&self) -> Term<'a> {
        self.upstream_or_zeros(0)
    }

    /// The gradient of every output.
    pub fn dys(&self) -> Vec<Term<'a>> {
        (0..self.upstream.len()).map(|index| self.upstream_or_zeros(index)).collect()
    }

    /// The gradient of an output, if one reaches it.
    pub fn upstream(&self, index: usize) -> Option<Term<'a>> {
        self.upstream[index].map(|id| self.latch.term(id))
    }

    pub fn wants(&self, input: usize) -> bool {
        self.wanted[input]
    }

    /// Sets the gradient of an input. It is built only if it is wanted.
    pub fn give(&self, input: usize, gradient: impl FnOnce() -> Term<'a>) {
        if self.wants(input) {
            let gradient = gradient().id;
            self.given.borrow_mut()[input] = Some(gradient);
        }
    }

    /// Like [`Self::give`], for an op that broadcasts all its inputs to the gradient's shape.
    pub fn give_broadcast(&self, input: usize, gradient: impl FnOnce() -> Term<'a>) {
        let x = self.x(input);
        let others = self.inputs().into_iter().filter(|other| other.id != x.id);
        let shapes: Vec<_> = others.map(Term::static_shape).collect();
        self.give(input, || gradient().unbroadcast(x, &shapes));
    }

    /// The whole gradient of an elementwise function of one input, from its derivative at (x, y).
    pub fn chain(&self, derivative: impl FnOnce(Term<'a>, Term<'a>) -> Term<'a>) {
        self.give(0, || self.dy() * derivative(self.x(0), self.y()).conj());
    }

    /// A call of `op` with those of this node's attributes that it shares.
    pub fn sibling(&self, op: &'a str, inputs: impl AsRef<[Term<'a>]>) -> Call<'a> {
        Call::new(op, inputs).inheriting(self.node())
    }

    pub fn pass_name(&self) -> String {
        self.latch.emitter.borrow().pass_name().into()
    }

    pub fn fail(&self, error: Error) {
        self.latch.keep::<()>(Err(error));
    }

    fn upstream_or_zeros(&self, index: usize) -> Term<'a> {
        self.upstream(index).unwrap_or_else(|| self.output(index).zeros())
    }
}
