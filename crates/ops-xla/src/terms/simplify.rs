//! Arithmetic whose result is known without doing it. Only scalars are ever dropped, so that no
//! result loses its shape.

use weir_core::DType;
use weir_graph::Edge;

use super::{Size, Terms};

impl Terms<'_> {
    pub(super) fn simplify(&self, op: &str, inputs: &[Edge]) -> Option<Edge> {
        let [a, b] = inputs.try_into().ok()?;
        let identity = match op {
            "AddV2" | "Sub" | "LogicalOr" => 0.0,
            "Mul" | "RealDiv" | "LogicalAnd" => 1.0,
            "Maximum" => f64::NEG_INFINITY,
            "Minimum" => f64::INFINITY,
            _ => f64::NAN,
        };
        if self.dtype(a) != self.dtype(b) {
            None
        } else if self.is(b, identity) {
            Some(a)
        } else if self.dtype(a).is_index() && self.is_scalar(a) && self.is_scalar(b) {
            self.simplify_sizes(op, a, b)
        } else {
            None
        }
    }

    /// Slices in a loop wrap and clamp a counter that needs neither.
    fn simplify_sizes(&self, op: &str, a: Edge, b: Edge) -> Option<Edge> {
        let limit = self.counters.borrow().get(&a).copied();
        let other = self.size(b);
        match (op, limit) {
            ("Sub", _) => self.int(self.dtype(a), self.size(a).excess(other)?).ok(),
            ("Maximum", Some(_)) if other == Size::ZERO => Some(a),
            ("Minimum", Some(limit)) if other.excess(limit)? >= -1 => Some(a),
            ("Less", Some(_)) if other == Size::ZERO => self.int(DType::Bool, 0).ok(),
            _ => None,
        }
    }

    /// Notes that `0 <= counter < limit` in the terms that are still to come.
    pub fn bound_counter(&self, counter: Edge, limit: Size) {
        self.counters.borrow_mut().insert(counter, limit);
    }

    pub fn is_counter(&self, x: Edge) -> bool {
        self.counters.borrow().contains_key(&x)
    }
}
