//! Goes back through a tape's entries, from the targets to the sources.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{DType, PartialShape, Result, ResultExt, Tensor, bail, ensure, error};
use weir_graph::{Attr, Fact};
use weir_op::gradient::ROWS_MARK;
use weir_runtime::{Give, Need, has_gradient};

use super::Tape;
use super::custom::ask;
use super::derivatives::{Plan, Question, facts_for};
use super::entries::{Entry, Kept, Way};
use crate::value::{Key, check_gradient_fits, fact};
use crate::{Call, Mode, Value};

#[derive(Clone)]
pub enum Gradient {
    Dense(Value),
    /// Zeros but for these `rows`, at the int64 `indices` among `count`. Repeated ones add up.
    Rows {
        rows: Value,
        indices: Value,
        count: Value,
    },
}

type Gradients = Vec<Option<Gradient>>;

impl Tape {
    /// For each source, the gradient of the sum of `targets`, or none if they do not depend on it.
    /// Each target comes with its own gradient, which by default is ones.
    pub fn gradients(
        &self,
        targets: &[(Value, Option<Value>)],
        sources: &[Value],
    ) -> Result<Gradients> {
        let mode = &self.mode;
        if mode.context().is_some_and(|context| Mode::current(context) != *mode) {
            bail!(
                FailedPrecondition,
                "a tape gives gradients only inside the trace where it began, or outside all"
            );
        }
        for (index, (target, seed)) in targets.iter().enumerate() {
            ensure!(
                has_gradient(target.dtype()),
                "target {index} has type {}, and so no gradient",
                target.dtype()
            );
            let check = |seed| {
                check_gradient_fits(seed, &fact(target)).within(|| format!("target {index}"))
            };
            seed.iter().try_for_each(check)?;
        }
        let mut entries = self.borrow()?;
        entries.spends = !self.options.is_persistent;
        let sources = Vec::from_iter(sources.iter().map(|source| entries.key_of(source)));
        let kept: FxHashSet<Key> = sources.iter().flatten().copied().collect();
        let mut sweep = Sweep { mode, reached: kept.clone(), kept, sums: FxHashMap::default() };
        for entry in &entries.list {
            if sweep.wanted(entry).contains(&true) {
                sweep.reached.extend(entry.outputs.iter().flatten());
            }
        }
        for (target, seed) in targets {
            if let Some(key) = entries.key_of(target).filter(|key| sweep.reached.contains(key)) {
                let ones = || mode.one(&Call::new("OnesLike"), std::slice::from_ref(target));
                sweep.add(key, Gradient::Dense(seed.clone().map_or_else(ones, Ok)?))?;
            }
        }
        if entries.spends {
            // Each entry's tensors are freed as soon as it has been visited.
            std::iter::from_fn(|| entries.list.pop()).try_for_each(|entry| sweep.visit(&entry))?;
        } else {
            entries.list.iter().rev().try_for_each(|entry| sweep.visit(entry))?;
        }
        Ok(sources.iter().map(|key| sweep.sums.get(key.as_ref()?).cloned()).collect())
    }

    pub fn dense(&self, gradient: Gradient) -> Result<Value> {
        gradient.dense(&self.mode)
    }

    /// The gradient itself, or its rows with their indices, of which none is repeated.
    pub fn sparse(&self, gradient: Gradient) -> Result<(Value, Option<Value>)> {
        let Gradient::Rows { rows, indices, .. } = gradient else {
            return Ok((self.dense(gradient)?, None));
        };
        let unique = self.mode.apply(&Call::new("Unique"), &[indices], 2)?;
        let count = self.mode.one(&Call::new("Size"), &unique[..1])?;
        let sums =
            self.mode.one(&Call::new("UnsortedSegmentSum"), &[rows, unique[1].clone(), count])?;
        Ok((sums, Some(unique[0].clone())))
    }
}

impl Gradient {
    fn dense(self, mode: &Mode) -> Result<Value> {
        match self {
            Self::Dense(value) => Ok(value),
            Self::Rows { rows, indices, count } => {
                let sum = Call::new("UnsortedSegmentSum").with(ROWS_MARK, Attr::Bool(true));
                mode.one(&sum, &[rows, indices, count])
            }
        }
    }

    fn plus(self, other: Self, mode: &Mode) -> Result<Self> {
        let join =
            |a, b| mode.one(&Call::new("ConcatV2"), &[a, b, mode.constant(Tensor::scalar(0)?)?]);
        Ok(match (self, other) {
            (
                Self::Rows { rows, indices, count },
                Self::Rows { rows: more, indices: others, .. },
            ) => Self::Rows { rows: join(rows, more)?, indices: join(indices, others)?, count },
            (a, b) => Self::Dense(mode.one(&Call::new("AddN"), &[a.dense(mode)?, b.dense(mode)?])?),
        })
    }
}

struct Sweep<'a> {
    mode: &'a Mode,
    /// The values that depend on a source.
    reached: FxHashSet<Key>,
    /// The sources, whose sums are the results.
    kept: FxHashSet<Key>,
    sums: FxHashMap<Key, Gradient>,
}

impl Sweep<'_> {
    fn wanted(&self, entry: &Entry) -> Vec<bool> {
        entry.inputs.iter().map(|key| key.is_some_and(|key| self.reached.contains(&key))).collect()
    }

    fn add(&mut self, key: Key, part: Gradient) -> Result<()> {
        let sum = match self.sums.remove(&key) {
            Some(sum) => sum.plus(part, self.mode)?,
            None => part,
        };
        self.sums.insert(key, sum);
        Ok(())
    }

    fn visit(&mut self, entry: &Entry) -> Result<()> {
        let mut sum_of = |key: &Key| match self.kept.contains(key) {
            true => self.sums.get(key).cloned(),
            false => self.sums.remove(key),
        };
        let upstream = Vec::from_iter(entry.outputs.iter().map(|key| sum_of(key.as_ref()?)));
        let wanted = self.wanted(entry);
        if !wanted.contains(&true) || upstream.iter().all(Option::is_none) {
            return Ok(());
        }
        let (mode, (inputs, outputs)) =
            (self.mode, entry.kept.split_at(wanted.len().min(entry.kept.len())));
        let gradients = match &entry.way {
            Way::Copy => upstream,
            Way::Op(call) => {
                let ask = |inputs| {
                    let upstream = upstream.iter().map(Option::is_some).collect();
                    Question { inputs, wanted: wanted.clone(), upstream }.answer(mode, call)
                };
                let mut plan = ask(facts_for(mode, call, inputs.iter().cloned()))?;
                if plan.refusal.is_some() {
                    // A few ops cannot be in a graph that knows only the ranks of their inputs.
                    plan = ask(inputs.iter().map(Kept::fact).collect())?;
                }
                self.follow(&plan, entry, &wanted, upstream)?
            }
            Way::Call(plan) => self.follow(plan, entry, &wanted, upstream)?,
            Way::Custom(rule, call) => {
                let values =
                    |kept: &[Kept]| kept.iter().map(Kept::value).collect::<Result<Vec<_>>>();
                let given = upstream.into_iter().zip(outputs).map(|(given, output)| {
                    let is_due = has_gradient(output.value()?.dtype());
                    is_due.then(|| self.or_zeros(given, output)).transpose()
                });
                let given = given.collect::<Result<Vec<_>>>()?;
                let gradients =
                    ask(mode, &**rule, call, &values(inputs)?, &values(outputs)?, &given)?;
                gradients.into_iter().map(|gradient| gradient.map(Gradient::Dense)).collect()
            }
        };
        for ((&key, gradient), is_wanted) in entry.inputs.iter().zip(gradients).zip(wanted) {
            if is_wanted && let (Some(key), Some(gradient)) = (key, gradient) {
                self.add(key, gradient)?;
            }
        }
        Ok(())
    }

    fn follow(
        &self,
        plan: &Plan,
        entry: &Entry,
        wanted: &[bool],
        upstream: Gradients,
    ) -> Result<Gradients> {
        let Plan { derivative, question, refusal, .. } = plan;
        if upstream.iter().skip(question.upstream.len()).any(Option::is_some) {
            bail!(
                FailedPrecondition,
                "to differentiate a function's gradient, a tape must begin before the tape that gave it"
            );
        }
        if let Some(refusal) = refusal {
            let given = Vec::from_iter(upstream.iter().map(Option::is_some));
            if exceeds(wanted, &refusal.wanted) || exceeds(&given, &refusal.upstream) {
                return Err(refusal.cause.clone());
            }
        }
        let argument = |need: &Need| match *need {
            Need::Tensor(position) => entry.kept[position].value(),
            Need::Measure(op, position) => self.measure(op, &entry.kept[position]),
            Need::Upstream(at) => {
                self.or_zeros(upstream[at].clone(), &entry.kept[wanted.len() + at])
            }
        };
        let mut results = match &derivative.backward {
            Some(function) => {
                let arguments =
                    derivative.needs.iter().map(argument).collect::<Result<Vec<_>>>()?;
                self.mode.apply(&Call::new(function), &arguments, usize::MAX)?.into_iter()
            }
            None => Default::default(),
        };
        let gradient = |give: &Give| match *give {
            Give::Nothing => None,
            Give::Upstream(at) => upstream[at].clone(),
            Give::Dense => results.next().map(Gradient::Dense),
            Give::Rows => {
                let (rows, indices, count) = (results.next()?, results.next()?, results.next()?);
                Some(Gradient::Rows { rows, indices, count })
            }
        };
        Ok(derivative.gives.iter().map(gradient).collect())
    }

    fn measure(&self, op: &str, kept: &Kept) -> Result<Value> {
        let Kept::Outline(_, dims) = kept else {
            return self.mode.one(&Call::new(op), &[kept.value()?]);
        };
        let sizes = Vec::from_iter(dims.iter().map(|&size| size as i64));
        self.mode.constant(match op {
            "Rank" => Tensor::scalar(dims.len() as i32),
            "Size" => Tensor::from_ints(DType::I32, &[], &[sizes.iter().product()]),
            _ => Tensor::from_ints(DType::I32, &[sizes.len()], &sizes),
        }?)
    }

    fn or_zeros(&self, gradient: Option<Gradient>, output: &Kept) -> Result<Value> {
        match (gradient, output) {
            (Some(gradient), _) => gradient.dense(self.mode),
            (None, Kept::Outline(dtype, dims)) => self.mode.constant(Tensor::zeros(*dtype, dims)?),
            (None, Kept::Value(value)) => Ok(self
                .mode
                .run(&Call::new("ZerosLike"), std::slice::from_ref(value), 1)?
                .remove(0)),
        }
    }
}

/// Whether any position is `asked` for that is not `served`.
fn exceeds(asked: &[bool], served: &[bool]) -> bool {
    asked.iter().zip(served).any(|(&is_asked, &is_served)| is_asked && !is_served)
}

impl Kept {
    fn fact(&self) -> Fact {
        match self {
            Self::Value(value) => fact(value),
            Self::Outline(dtype, dims) => Fact::new(*dtype, PartialShape::known(dims)),
        }
    }

    fn value(&self) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            Self::Outline(..) => {
                Err(error!(Internal, "a gradient reads a tensor that the tape let go"))
            }
        }
    }
}
