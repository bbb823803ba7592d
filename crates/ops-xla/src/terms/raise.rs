//! JAX spells in primitives what TensorFlow has ops for. These rules find the ops again, since they
//! are faster, and fusions look for them. Constants are already second among commuting inputs.

use weir_core::DType;
use weir_graph::{Attr, Edge};

use super::Terms;

impl Terms<'_> {
    pub(super) fn raise(&self, op: &str, inputs: &[Edge]) -> Option<Edge> {
        inputs.last().filter(|&&last| self.dtype(last) == DType::F32)?;
        let unary = |op, x| self.apply(op, &[x]).ok();
        match (op, inputs) {
            ("Maximum", &[x, floor]) if self.is(floor, 0.0) => unary("Relu", x),
            ("Minimum", &[x, ceiling]) if self.is(ceiling, 6.0) => {
                unary("Relu6", self.argument(x, "Relu")?)
            }
            ("Mul", &[a, b]) if a == b => unary("Square", a),
            ("Pow", &[x, power]) if self.is(power, 2.0) => unary("Square", x),
            ("RealDiv", &[a, b]) => {
                self.mean(a, b).or_else(|| self.softmax(a, b)).or_else(|| self.sigmoid(a, b))
            }
            ("Sub", &[a, b]) => self.log_softmax(a, b),
            ("SelectV2", &[flag, yes, no]) => {
                self.leaky_relu(flag, yes, no).or_else(|| self.erfc(flag, yes, no))
            }
            _ => None,
        }
    }

    pub(super) fn argument(&self, x: Edge, op: &str) -> Option<Edge> {
        self.parts(x, op).map(|[argument]| argument)
    }

    /// What `x` is the `op` of, with `number` as the other input.
    pub(super) fn beside(&self, x: Edge, op: &str, number: f64) -> Option<Edge> {
        self.parts(x, op).filter(|&[_, other]| self.is(other, number)).map(|[first, _]| first)
    }

    /// What `x` is a reduction of, along the last axis.
    fn rows_of(&self, x: Edge, op: &str) -> Option<Edge> {
        let [rows, axes] = self.parts(x, op)?;
        let last = self.shape(rows).rank()?.checked_sub(1)?;
        (self.axis_list(&[last]) == Ok(axes)).then_some(rows)
    }

    fn mean(&self, sum: Edge, count: Edge) -> Option<Edge> {
        let [x, axes] = self.parts(sum, "Sum")?;
        let (shape, summed) = (self.shape(x), self.value(axes)?.to_ints().ok()?);
        let terms = summed.iter().map(|&axis| Some(shape.dim(axis)? as f64));
        terms.product::<Option<f64>>().filter(|&terms| self.is(count, terms))?;
        self.apply_with("Mean", &[x, axes], [("keep_dims", Attr::Bool(true))]).ok()
    }

    /// The logits, if `total` sums their exponentials once each row's largest is taken off, and
    /// those exponentials.
    fn softmax_total(&self, total: Edge) -> Option<(Edge, Edge)> {
        let powers = self.rows_of(total, "Sum")?;
        let [x, largest] = self.parts(self.argument(powers, "Exp")?, "Sub")?;
        (self.rows_of(largest, "Max")? == x).then_some((x, powers))
    }

    fn softmax(&self, powers: Edge, total: Edge) -> Option<Edge> {
        let (x, _) = self.softmax_total(total).filter(|&(_, summed)| summed == powers)?;
        self.apply("Softmax", &[x]).ok()
    }

    fn log_softmax(&self, shifted: Edge, logarithm: Edge) -> Option<Edge> {
        let (x, powers) = self.softmax_total(self.argument(logarithm, "Log")?)?;
        self.argument(powers, "Exp").filter(|&exponent| exponent == shifted)?;
        self.apply("LogSoftmax", &[x]).ok()
    }

    fn sigmoid(&self, one: Edge, sum: Edge) -> Option<Edge> {
        let power = self.beside(sum, "AddV2", 1.0).filter(|_| self.is(one, 1.0))?;
        self.apply("Sigmoid", &[self.argument(self.argument(power, "Exp")?, "Neg")?]).ok()
    }

    fn leaky_relu(&self, flag: Edge, x: Edge, scaled: Edge) -> Option<Edge> {
        let [same, slope] = self.parts(scaled, "Mul")?;
        self.beside(flag, "GreaterEqual", 0.0).filter(|&tested| [tested, same] == [x; 2])?;
        let alpha = Attr::Float(self.number(slope)? as f32);
        self.apply_with("LeakyRelu", &[x], [("alpha", alpha)]).ok()
    }
}
