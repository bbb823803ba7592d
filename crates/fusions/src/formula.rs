//! Finds formulas in a program. They are written as they would be read:
//!
//! ```text
//! Mul(x, Sigmoid(x))    ops in capitals, with either order of a commutative op's inputs
//! x                     any value, and the same one wherever the name appears
//! 0.5                   a float scalar that is known to be about this
//! mean=RowMean(x)       names an inner value; RowMean is a Mean of the last axis, which it keeps
//! Neg(x) | Sub(0, x)    either form
//! ```

use std::ops::Index;

use once_cell::sync::OnceCell;
use smallvec::SmallVec;
use weir_core::DType;
use weir_op::program::{Program, Step, ValueId};

/// Exporters round constants such as 1/sqrt(2) in their own ways.
const TOLERANCE: f32 = 1e-6;

pub struct Formula {
    text: &'static str,
    term: OnceCell<Term>,
}

enum Term {
    Name(&'static str),
    Number(f32),
    Op(&'static str, Vec<Term>),
    /// All of these describe the value.
    All(Vec<Term>),
    Any(Vec<Term>),
}

/// The values that a formula's names stand for.
#[derive(Default)]
pub struct Bindings(SmallVec<[(&'static str, ValueId); 8]>);

impl Formula {
    pub const fn new(text: &'static str) -> Self {
        Self { text, term: OnceCell::new() }
    }

    /// Matches the f32 `value`. Inner values that others read stay in the program for them.
    pub fn find(&'static self, program: &Program, value: ValueId) -> Option<Bindings> {
        let term = self.term.get_or_init(|| Parser(self.text).alternatives());
        let mut bindings = Bindings::default();
        let is_f32 = program[value].fact.dtype == DType::F32;
        (is_f32 && bindings.solve(program, &[(term, value)])).then_some(bindings)
    }
}

impl Bindings {
    fn get(&self, name: &str) -> Option<&ValueId> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// Whether all `goals` hold at once. If not, the bindings are left as they were.
    fn solve(&mut self, program: &Program, goals: &[(&'static Term, ValueId)]) -> bool {
        let Some((&(term, value), rest)) = goals.split_first() else { return true };
        let mut solve_with = |first: &mut dyn Iterator<Item = (&'static Term, ValueId)>| {
            self.solve(program, &first.chain(rest.iter().copied()).collect::<SmallVec<[_; 16]>>())
        };
        match term {
            Term::Number(number) => {
                let is_near = |known: f32| (known - number).abs() <= TOLERANCE * number.abs();
                scalar(program, value).is_some_and(is_near) && self.solve(program, rest)
            }
            Term::Name(name) => match self.get(name) {
                Some(&bound) => bound == value && self.solve(program, rest),
                None => {
                    self.0.push((name, value));
                    let holds = self.solve(program, rest);
                    if !holds {
                        self.0.pop();
                    }
                    holds
                }
            },
            Term::All(terms) => solve_with(&mut terms.iter().map(|term| (term, value))),
            Term::Any(terms) => {
                terms.iter().any(|term| solve_with(&mut [(term, value)].into_iter()))
            }
            Term::Op(op, terms) => program.source(value).is_some_and(|step| {
                let inputs = step.inputs.iter().copied();
                is_op(program, step, op)
                    && (solve_with(&mut terms.iter().zip(inputs.clone()))
                        || matches!(*op, "Add" | "AddN" | "Mul" | "Maximum" | "SquaredDifference")
                            && solve_with(&mut terms.iter().zip(inputs.rev())))
            }),
        }
    }
}

impl Index<&str> for Bindings {
    type Output = ValueId;

    fn index(&self, name: &str) -> &ValueId {
        self.get(name).unwrap_or_else(|| panic!("the formula has no '{name}'"))
    }
}

/// The number that `value` is known to be, if it is an f32 scalar.
pub fn scalar(program: &Program, value: ValueId) -> Option<f32> {
    program[value].fact.value().filter(|tensor| tensor.rank() == 0)?.item().ok().copied()
}

fn is_op(program: &Program, step: &Step, wanted: &str) -> bool {
    match (wanted, step.op()) {
        ("Add", Some("AddV2")) => true,
        ("AddN", Some("AddN")) => step.inputs.len() == 2,
        ("RowMean", Some("Mean")) => {
            let last = program[step.inputs[0]].fact.shape.rank().map(|rank| rank as i64 - 1);
            let is_last = |axes: Vec<i64>| axes == [-1] || last.is_some_and(|last| axes == [last]);
            step.node.attr("keep_dims") == Ok(true)
                && program[step.inputs[1]].fact.ints().is_some_and(is_last)
        }
        (wanted, op) => op == Some(wanted),
    }
}

/// The text that is still to be read. Formulas are ours, so it trusts their syntax.
struct Parser(&'static str);

impl Parser {
    fn alternatives(&mut self) -> Term {
        Term::Any(self.separated('|', Self::term))
    }

    fn term(&mut self) -> Term {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let word;
        (word, self.0) = text.split_at(end.unwrap_or(text.len()));
        if self.skip('(') {
            let inputs = self.separated(',', Self::alternatives);
            assert!(self.skip(')'), "the formula lacks a bracket before '{}'", self.0);
            Term::Op(word, inputs)
        } else if self.skip('=') {
            Term::All(vec![Term::Name(word), self.term()])
        } else {
            word.parse().map_or(Term::Name(word), Term::Number)
        }
    }

    fn separated(&mut self, separator: char, item: fn(&mut Self) -> Term) -> Vec<Term> {
        let mut items = vec![item(self)];
        while self.skip(separator) {
            items.push(item(self));
        }
        items
    }

    fn skip(&mut self, symbol: char) -> bool {
        self.0.trim_start().strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }
}
