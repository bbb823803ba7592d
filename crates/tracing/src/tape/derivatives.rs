//! Asks the runtime for derivatives, and remembers those of a context.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use weir_core::{Error, Object, Opaque, PartialShape, Result};
use weir_eager::Context;
use weir_graph::signature::catalog;
use weir_graph::{Attrs, Fact, Function};
use weir_runtime::{Derivative, DerivativeRequest, derive};

use super::custom::{Rule, in_functions};
use super::entries::Kept;
use crate::value::fact;
use crate::{Call, Mode, Registration};

/// With more than this many, a context forgets all its derivatives.
const CAPACITY: usize = 2048;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub inputs: Vec<Fact>,
    /// Which inputs' gradients are wanted, and which outputs' will be given.
    pub wanted: Vec<bool>,
    pub upstream: Vec<bool>,
}

pub struct Plan {
    pub question: Question,
    pub derivative: Derivative,
    /// What the derivative leaves out of the question.
    pub refusal: Option<Refusal>,
    _registration: Option<Registration>,
}

pub struct Refusal {
    /// The inputs and the outputs that it does serve.
    pub wanted: Vec<bool>,
    pub upstream: Vec<bool>,
    pub cause: Error,
}

/// What a context knows of gradients.
#[derive(Default)]
pub struct Knowledge {
    pub rules: RwLock<FxHashMap<String, Arc<dyn Rule>>>,
    plans: Mutex<FxHashMap<u64, Vec<Remembered>>>,
}

struct Remembered {
    op: String,
    attrs: Attrs,
    /// Another function may take the name of one of these.
    callees: Vec<Arc<Function>>,
    plan: Arc<Plan>,
}

impl Knowledge {
    pub fn of(context: &Context) -> Result<Arc<Self>> {
        context.task().resources.handle("", "", || Ok(Self::default()))?.cells::<Object>()?[0]
            .share()
    }

    pub fn forget_plans(&self) {
        // They are dropped after the lock is released.
        let _plans = std::mem::take(&mut *self.plans.lock());
    }
}

impl Opaque for Knowledge {}

impl fmt::Debug for Knowledge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Knowledge")
    }
}

/// What a derivative may assume of these inputs. One that is executed serves every size, so it
/// knows only ranks, and the axis that decides whether a gathered tensor's gradient is sparse.
pub fn facts_for(mode: &Mode, call: &Call, inputs: impl Iterator<Item = Kept>) -> Vec<Fact> {
    let is_op = mode.registry().find(&call.op).is_some();
    let ends_with_axis = catalog::find(&call.op).and_then(|op| op.inputs.last());
    let ends_with_axis = is_op && ends_with_axis.is_some_and(|arg| arg.name == "axis");
    let rank_of =
        |shape: &PartialShape| shape.rank().map(PartialShape::of_rank).unwrap_or_default();
    let (mut facts, mut inputs) = (Vec::new(), inputs.peekable());
    while let Some(input) = inputs.next() {
        let value = match input {
            Kept::Outline(dtype, dims) => {
                facts.push(Fact::new(dtype, PartialShape::of_rank(dims.len())));
                continue;
            }
            Kept::Value(value) => value,
        };
        let is_traced = matches!(mode, Mode::Tracing(_));
        let may_be_constant = is_op
            && value.dtype().is_index()
            && (is_traced || ends_with_axis && inputs.peek().is_none());
        let mut fact = match value.ready_value().filter(|_| may_be_constant) {
            Some(tensor) => Fact::of(&tensor.copy().unwrap_or_else(|_| tensor.clone())),
            None if may_be_constant => fact(&value),
            None => fact(&value).without_value(),
        };
        if !is_traced && fact.value().is_none() {
            fact.shape = rank_of(&fact.shape);
            if let Some(held) = fact.handle.as_mut().map(Arc::make_mut) {
                held.shape = rank_of(&held.shape);
            }
        }
        facts.push(fact);
    }
    facts
}

impl Question {
    pub fn answer(self, mode: &Mode, call: &Call) -> Result<Arc<Plan>> {
        let Mode::Executing(context) = mode else { return self.work_out(mode, call) };
        let (knowledge, key) = (Knowledge::of(context)?, FxBuildHasher.hash_one((&call.op, &self)));
        let callees = call.callees().into_iter().filter_map(|name| context.function(&name).ok());
        let callees = Vec::from_iter(callees);
        let fits = |known: &&Remembered| {
            (&known.op, &known.attrs, &known.plan.question) == (&call.op, &call.attrs, &self)
                && known.callees.iter().map(Arc::as_ptr).eq(callees.iter().map(Arc::as_ptr))
        };
        let count = {
            let plans = knowledge.plans.lock();
            if let Some(known) = plans.get(&key).into_iter().flatten().find(fits) {
                return Ok(known.plan.clone());
            }
            plans.values().map(Vec::len).sum::<usize>()
        };
        if count >= CAPACITY {
            knowledge.forget_plans();
        }
        let plan = self.work_out(mode, call)?;
        let (op, attrs) = (call.op.clone(), call.attrs.clone());
        let known = Remembered { op, attrs, callees, plan: plan.clone() };
        knowledge.plans.lock().entry(key).or_default().push(known);
        Ok(plan)
    }

    fn work_out(self, mode: &Mode, call: &Call) -> Result<Arc<Plan>> {
        let (node, library) =
            (&Arc::new(call.node(mode.signature(call)?)?), &mode.library_for(call)?);
        let custom = in_functions(mode)?;
        let attempt = |wanted: &[bool], upstream: &[bool]| {
            let (inputs, custom) = (&self.inputs, custom.as_ref());
            derive(
                mode.registry(),
                &DerivativeRequest { node, inputs, wanted, upstream, library, custom },
            )
        };
        let (derivative, refusal) = match attempt(&self.wanted, &self.upstream) {
            Ok(derivative) => (derivative, None),
            Err(cause) => {
                let mut wanted = self.wanted.clone();
                let mut upstream = passing(&self.upstream, &|mask| attempt(&wanted, mask).is_ok());
                if !upstream.contains(&true) {
                    upstream.clone_from(&self.upstream);
                    wanted = passing(&wanted, &|mask| attempt(mask, &upstream).is_ok());
                }
                (
                    attempt(&wanted, &upstream).unwrap_or_default(),
                    Some(Refusal { wanted, upstream, cause }),
                )
            }
        };
        let _registration = match mode {
            Mode::Executing(context) => Some(Registration::new(context, &derivative.functions)?),
            Mode::Tracing(tracer) => {
                derivative.functions.iter().try_for_each(|it| tracer.add_function(it.clone()))?;
                None
            }
        };
        Ok(Arc::new(Plan { question: self, derivative, refusal, _registration }))
    }
}

/// Those of `failing` that pass `test`, found by halving.
fn passing(failing: &[bool], test: &dyn Fn(&[bool]) -> bool) -> Vec<bool> {
    let positions = Vec::from_iter((0..failing.len()).filter(|&at| failing[at]));
    let (mut passed, mut open) = (vec![false; failing.len()], vec![&positions[..]]);
    while let Some(group) = open.pop() {
        let (first, second) = group.split_at(group.len() / 2);
        for half in [first, second].into_iter().filter(|_| group.len() > 1) {
            let mut mask = vec![false; failing.len()];
            half.iter().for_each(|&at| mask[at] = true);
            match test(&mask) {
                true => half.iter().for_each(|&at| passed[at] = true),
                false => open.push(half),
            }
        }
    }
    passed
}

impl Hash for Question {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.wanted, &self.upstream).hash(state);
        self.inputs.iter().for_each(|input| (input.dtype as u8, input.shape.rank()).hash(state));
    }
}
