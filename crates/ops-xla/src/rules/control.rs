//! Calls, branches, loops and tuples.

use weir_core::{DType, PartialShape, Result, ensure, error};
use weir_graph::{Attr, Edge};
use weir_stablehlo::{Region, ValueId};

use crate::call::Call;
use crate::terms::Size;
use crate::value::Value;

/// A loop over stacked layers is unrolled if it has at most this many.
const MAX_LAYERS: i64 = 64;

pub fn pass(call: &Call) -> Result<Vec<Value>> {
    Ok(call.operands.clone())
}

/// Applies the function that this attribute names.
pub fn inline(call: &Call, name: &str) -> Result<Vec<Value>> {
    let function = call.interpreter.module.function(call.op.string(name)?)?;
    call.interpreter.run(function, call.operands.clone())
}

pub fn tuple(call: &Call) -> Result<Value> {
    let name = call.t.unknown(DType::Variant, PartialShape::scalar())?;
    call.interpreter.tuples.borrow_mut().insert(name, call.operands.clone());
    Ok(Value::scalar(name))
}

pub fn tuple_element(call: &Call) -> Result<Value> {
    let ([tuple], index, tuples) =
        (call.operands()?, call.op.int("index")?, call.interpreter.tuples.borrow());
    let element = tuples.get(&tuple.core).and_then(|elements| elements.get(index as usize));
    element
        .cloned()
        .ok_or_else(|| error!(InvalidArgument, "there is no tuple with an element {index}"))
}

pub fn if_else(call: &Call) -> Result<Vec<Value>> {
    let (t, [flag]) = (call.t, call.operands()?);
    choose(call, t.cast(t.apply("LogicalNot", &[t.dense(flag)?])?, DType::I32)?)
}

pub fn case(call: &Call) -> Result<Vec<Value>> {
    choose(call, call.t.dense(&call.operands::<1>()?[0])?)
}

/// The code for other platforms lies in branches that are known not to be taken.
fn choose(call: &Call, index: Edge) -> Result<Vec<Value>> {
    let (t, regions) = (call.t, &call.op.regions);
    ensure!(!regions.is_empty(), "it has no branch");
    if let Some(known) = t.size(index).known() {
        return call.interpreter.run(&regions[(known as usize).min(regions.len() - 1)], Vec::new());
    }
    let mut outcomes = Vec::new();
    let branch = |region| {
        t.branch(|| {
            let results = call.interpreter.run(region, Vec::new())?;
            outcomes.push(results.clone());
            t.all_dense(&results)
        })
    };
    let branches = regions.iter().map(branch).collect::<Result<Vec<_>>>()?;
    ensure!(
        outcomes.iter().all(|it| it.len() == outcomes[0].len()),
        "the branches' results differ"
    );
    let is_outer = |dim: &Size| dim.open.is_none_or(|open| t.level(open) <= t.depth());
    let shapes = outcomes[0].iter().map(|first| Attr::Shape(Size::shape(&first.dims)));
    let results = t.choose(index, &branches, shapes.collect())?;
    let view = |(at, core): (usize, Edge)| {
        let dims = outcomes.iter().map(|all| &all[at].dims).find(|dims| dims.iter().all(is_outer));
        dims.map_or_else(|| t.measured(core), |dims| Ok(Value::whole(core, dims.clone())))
    };
    results.into_iter().enumerate().map(view).collect()
}

/// What the body hands back unchanged stays outside the loop, with all that is known of it.
pub fn while_loop(call: &Call) -> Result<Vec<Value>> {
    let (t, test, body, firsts) = (call.t, call.region(0)?, call.region(1)?, &call.operands);
    let returned = body.operations.last().map_or(&[][..], |last| &last.operands);
    let fits = [returned.len(), body.arguments.len()] == [firsts.len(); 2];
    ensure!(fits, "the body must take and return {} values", firsts.len());
    let varying =
        Vec::from_iter((0..firsts.len()).filter(|&at| returned[at] != body.arguments[at].0));
    let all = |now: &[Value]| {
        let mut all = firsts.clone();
        varying.iter().zip(now).for_each(|(&at, value)| all[at] = value.clone());
        all
    };
    let only_varying = |all: &[Value]| Vec::from_iter(varying.iter().map(|&at| all[at].clone()));
    let goes_on = |now: &[Value]| match &call.interpreter.run(test, all(now))?[..] {
        [flag] if flag.rank() == 0 => t.dense(flag),
        _ => Err(error!(InvalidArgument, "the condition must return one scalar")),
    };
    let advance = |now: &[Value]| Ok(only_varying(&call.interpreter.run(body, all(now))?));

    let mut now = only_varying(firsts);
    let counter = (0..now.len()).find(|&at| {
        t.number(now[at].core) >= Some(0.0)
            && t.dtype(now[at].core).is_index()
            && counts_up(call, body, body.arguments[varying[at]].0, returned[varying[at]])
    });
    let limit = |now: &[Value]| {
        let Some(counter) = counter.map(|at| now[at].core) else { return Ok(None) };
        let sides = goes_on(now).map(|flag| t.parts(flag, "Less"));
        sides.map(|sides| sides.filter(|&[a, _]| a == counter).map(|[_, b]| (counter, t.size(b))))
    };
    let unknowns = now.iter().map(|first| t.unknown_like(first)).collect::<Result<Vec<_>>>()?;
    let turns =
        t.trial(|| limit(&unknowns))?.and_then(|(_, end)| end.excess(t.size(now[counter?].core)));
    if let Some(turns) = turns.filter(|&turns| is_over_layers(call, &varying, turns)) {
        for _ in 0..turns {
            now = advance(&now)?;
        }
        return Ok(all(&now));
    }
    let lasts = t.repeat(&now, goes_on, |now| {
        if let Some((counter, limit)) = limit(now)? {
            t.bound_counter(counter, limit);
        }
        advance(now)
    })?;
    Ok(all(&lasts))
}

/// Whether a loop is given a stack of weights with a layer for each of its turns. It is then
/// unrolled, so that each layer's weights are steady and are packed once.
fn is_over_layers(call: &Call, varying: &[usize], turns: i64) -> bool {
    let is_stack = |(at, x): (usize, &Value)| {
        !varying.contains(&at)
            && x.rank() >= 3
            && x.dims[0] == Size::of(turns)
            && x.held().is_sorted()
            && call.t.may_be_weights(x.core)
    };
    turns <= MAX_LAYERS && call.operands.iter().enumerate().any(is_stack)
}

/// Whether `body` defines `next` as `counter + 1`.
fn counts_up(call: &Call, body: &Region, counter: ValueId, next: ValueId) -> bool {
    let source =
        |id| body.operations.iter().find(|op| op.results.iter().any(|(own, _)| *own == id));
    let is_one = |id| match source(id) {
        Some(op) => op.name == Some("constant") && op.ints("value") == Ok(vec![1]),
        None => {
            let is_outer = body.arguments.iter().all(|(own, _)| *own != id);
            is_outer && call.interpreter.find(id).is_some_and(|step| call.t.is(step.core, 1.0))
        }
    };
    let sum = source(next).filter(|op| op.name == Some("add"));
    sum.is_some_and(
        |sum| matches!(sum.operands[..], [first, step] if first == counter && is_one(step)),
    )
}
