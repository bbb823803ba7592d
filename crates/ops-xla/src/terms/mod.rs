//! Ordinary ops in the making. Equal formulas are one term, so a pattern can compare its parts by
//! identity, and small results of constants are constants.

mod constants;
mod control;
mod erfc;
mod raise;
mod simplify;
mod sizes;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
pub use sizes::Size;
use weir_core::{DType, PartialShape, Result, Tensor, bail, check_budget};
use weir_graph::{Attr, Attrs, Edge, Fact, NodeId, Sketch};

use control::Scope;

/// A module that needs more is refused before it exhausts the memory.
const MAX_TERMS: usize = 1 << 20;

/// An op, its inputs, and its attributes as text.
type Formula = (&'static str, Vec<Edge>, String);

/// Its methods take `&self`, so that a formula can be one nested expression.
pub struct Terms<'t> {
    name: &'t str,
    /// Every term of every scope, needed or not.
    pool: RefCell<Sketch<'t>>,
    arguments: Vec<Edge>,
    /// For each term, how many loops and branches it must be computed within.
    levels: RefCell<Vec<usize>>,
    formulas: RefCell<FxHashMap<Formula, Vec<Edge>>>,
    /// By the address of the attribute that each was read from.
    large_constants: RefCell<FxHashMap<usize, Edge>>,
    /// The open ones, outermost first.
    scopes: RefCell<Vec<Scope>>,
    /// For each loop counter, a size that it stays below. None is negative.
    counters: RefCell<FxHashMap<Edge, Size>>,
}

impl<'t> Terms<'t> {
    /// Also gives a term for each of `inputs`, which are edges of `sketch`.
    pub fn new<'s: 't>(
        name: &'t str,
        sketch: &Sketch<'s>,
        inputs: &[Edge],
    ) -> Result<(Self, Vec<Edge>)> {
        let facts = inputs.iter().map(|&input| sketch.fact(input)).collect::<Result<Vec<_>>>()?;
        let (pool, arguments) = Sketch::new(name, &facts, sketch.library(), sketch.shapes())?;
        let (formulas, large_constants, counters) = Default::default();
        let terms = Self {
            name,
            levels: vec![0; pool.graph().vertices().len()].into(),
            pool: pool.into(),
            arguments: arguments.clone(),
            formulas,
            large_constants,
            scopes: vec![Scope::default()].into(),
            counters,
        };
        Ok((terms, arguments))
    }

    /// `op` with default attributes, or something cheaper that is equal to it.
    pub fn apply(&self, op: &'static str, inputs: &[Edge]) -> Result<Edge> {
        let mut inputs = inputs.to_vec();
        let commutes =
            matches!(op, "AddV2" | "Mul" | "Maximum" | "Minimum" | "LogicalAnd" | "LogicalOr");
        if commutes && self.number(inputs[0]).is_some() {
            inputs.reverse();
        }
        let rewritten = self.simplify(op, &inputs).or_else(|| self.raise(op, &inputs));
        rewritten.map_or_else(|| self.apply_with(op, &inputs, []), Ok)
    }

    pub fn apply_with<const N: usize>(
        &self,
        op: &'static str,
        inputs: &[Edge],
        attrs: [(&str, Attr); N],
    ) -> Result<Edge> {
        Ok(self.outputs(op, inputs, attrs.into_iter().collect())?[0])
    }

    /// All the outputs of an op that has no effects.
    pub fn outputs(&self, op: &'static str, inputs: &[Edge], attrs: Attrs) -> Result<Vec<Edge>> {
        let (level, key) = (self.level_for(inputs), (op, inputs.to_vec(), format!("{attrs:?}")));
        let earlier = self.formulas.borrow().get(&key).cloned();
        if let Some(outputs) = earlier.filter(|outputs| self.level(outputs[0]) <= level) {
            return Ok(outputs);
        }
        let (_, outputs) = self.add(op, inputs, attrs, level)?;
        let folded = |output| self.value(output).map_or(Ok(output), |known| self.constant(&known));
        let outputs = outputs.into_iter().map(folded).collect::<Result<Vec<_>>>()?;
        self.formulas.borrow_mut().insert(key, outputs.clone());
        Ok(outputs)
    }

    pub fn cast(&self, x: Edge, dtype: DType) -> Result<Edge> {
        match self.dtype(x) == dtype {
            true => Ok(x),
            false => self.apply_with("Cast", &[x], [("DstT", Attr::Type(dtype))]),
        }
    }

    pub fn select(&self, flag: Edge, yes: Edge, no: Edge) -> Result<Edge> {
        self.apply("SelectV2", &[flag, yes, no])
    }

    /// `op` of `x` and this number.
    pub fn with_number(&self, op: &'static str, x: Edge, number: f64) -> Result<Edge> {
        self.apply(op, &[x, self.float(self.dtype(x), number)?])
    }

    /// `op` of `x` and this integer.
    pub fn with_int(&self, op: &'static str, x: Edge, int: i64) -> Result<Edge> {
        self.apply(op, &[x, self.int(self.dtype(x), int)?])
    }

    fn add(
        &self,
        op: &str,
        inputs: &[Edge],
        attrs: Attrs,
        level: usize,
    ) -> Result<(NodeId, Vec<Edge>)> {
        let id = self.levels.borrow().len();
        if id >= MAX_TERMS {
            bail!(ResourceExhausted, "the StableHLO module needs more than {MAX_TERMS} ops");
        }
        check_budget()?;
        let outputs = self.pool.borrow_mut().node(op, inputs, attrs)?;
        self.levels.borrow_mut().push(level);
        Ok((id, outputs))
    }
}

/// What is known of a term.
impl Terms<'_> {
    fn fact<T: Default>(&self, x: Edge, read: impl FnOnce(&Fact) -> T) -> T {
        self.pool.borrow().fact(x).map(read).unwrap_or_default()
    }

    pub fn dtype(&self, x: Edge) -> DType {
        self.fact(x, |fact| fact.dtype)
    }

    pub fn shape(&self, x: Edge) -> PartialShape {
        self.fact(x, |fact| fact.shape.clone())
    }

    pub fn is_scalar(&self, x: Edge) -> bool {
        self.fact(x, |fact| fact.shape.rank() == Some(0))
    }

    /// That of a small constant.
    pub fn value(&self, x: Edge) -> Option<Tensor> {
        self.fact(x, |fact| fact.value().cloned())
    }

    /// The inputs of `x`, if it is an output of `op`.
    pub fn inputs_of(&self, x: Edge, op: &str) -> Option<Vec<Edge>> {
        let pool = self.pool.borrow();
        let vertex = &pool.graph().vertices()[x.node];
        (vertex.node.op() == op).then(|| vertex.inputs.clone())
    }

    /// Like [`Self::inputs_of`], for an op with `N` inputs.
    pub fn parts<const N: usize>(&self, x: Edge, op: &str) -> Option<[Edge; N]> {
        self.inputs_of(x, op)?.try_into().ok()
    }

    /// Whether `x` is an argument or a constant of a fixed shape, as weights are.
    pub fn may_be_weights(&self, x: Edge) -> bool {
        let is_given = |op| self.inputs_of(x, op).is_some();
        self.shape(x).to_known().is_some()
            && (self.arguments.contains(&x) || is_given("EnsureShape") || is_given("Const"))
    }

    pub fn level(&self, x: Edge) -> usize {
        self.levels.borrow()[x.node]
    }
}
