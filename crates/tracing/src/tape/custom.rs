//! Gradients that a user supplies as code, for a type of op or for one call.
//!
//! A tape runs such a rule as it goes back. Inside a function the rule is traced instead, once.

use std::sync::Arc;

use weir_core::{Result, ResultExt, bail, ensure, error};
use weir_eager::{Context, Operation};
use weir_graph::signature::catalog;
use weir_graph::{Fact, Node};
use weir_runtime::{CustomGradient, CustomGradients, has_gradient};

use super::derivatives::Knowledge;
use super::entries::Way;
use super::following;
use super::record::keep_all;
use crate::value::{check_gradient_fits, fact};
use crate::{Call, Mode, Tracer, Value};

pub trait Rule: Send + Sync {
    /// The gradient of each input, where it has one. `op` has the attributes and the context.
    /// There is a gradient in `upstream` for every output whose type can have one.
    fn gradients(
        &self,
        op: &Operation,
        inputs: &[Value],
        outputs: &[Value],
        upstream: &[Option<Value>],
    ) -> Result<Vec<Option<Value>>>;
}

/// Replaces the gradient of a type of op on the tapes of `context`, or with `None` restores it.
pub fn register_gradient(context: &Context, op: &str, rule: Option<Arc<dyn Rule>>) -> Result<()> {
    if catalog::find(op).is_none() {
        bail!(NotFound, "there is no op '{op}' to give a gradient");
    }
    let knowledge = Knowledge::of(context)?;
    // The host's rule is dropped after the lock is released.
    let _replaced = match rule {
        Some(rule) => knowledge.rules.write().insert(op.into(), rule),
        None => knowledge.rules.write().remove(op),
    };
    knowledge.forget_plans();
    Ok(())
}

/// Gives values like `outputs`, whose gradients go through `rule` to `inputs` and nowhere else.
pub fn attach_gradient(
    context: &Arc<Context>,
    inputs: &[Value],
    outputs: &[Value],
    rule: Arc<dyn Rule>,
) -> Result<Vec<Value>> {
    ensure!(!outputs.is_empty(), "a custom gradient needs at least one output");
    let (mode, call) = (Mode::current(context), Call::new("IdentityN"));
    if let Mode::Tracing(tracer) = &mode {
        let [xs, ys] = [inputs, outputs].map(|values| Vec::from_iter(values.iter().map(fact)));
        let gradient = trace(context, &*rule, &call, &xs, &ys)?;
        gradient.functions.iter().try_for_each(|it| tracer.add_function(it.clone()))?;
        let call = Call { attrs: gradient.attrs(), ..call };
        return Ok(mode
            .apply(&call, &[inputs, outputs].concat(), usize::MAX)?
            .split_off(inputs.len()));
    }
    let (results, call) = (mode.run(&call, outputs, usize::MAX)?, Arc::new(call));
    for mut entries in following(&mode, inputs).iter().filter_map(|tape| tape.borrow().ok()) {
        let way = Way::Custom(rule.clone(), call.clone());
        entries.push(inputs, &results, keep_all(inputs.iter().chain(&results)), way);
    }
    Ok(results)
}

pub(super) fn registered(mode: &Mode, op: &str) -> Option<Arc<dyn Rule>> {
    Knowledge::of(mode.context()?).ok()?.rules.read().get(op).cloned()
}

/// Runs `rule`, and checks what it gives.
pub(super) fn ask(
    mode: &Mode,
    rule: &dyn Rule,
    call: &Call,
    inputs: &[Value],
    outputs: &[Value],
    upstream: &[Option<Value>],
) -> Result<Vec<Option<Value>>> {
    let context = mode.context().ok_or_else(|| error!(Internal, "a rule needs a context"))?;
    let place = || format!("the custom gradient of {}", call.op);
    let gradients =
        rule.gradients(&call.operation(context)?, inputs, outputs, upstream).within(place)?;
    for (index, (gradient, input)) in gradients.iter().zip(inputs).enumerate() {
        let check = |gradient| check_gradient_fits(gradient, &fact(input));
        gradient.iter().try_for_each(check).within(|| format!("input {index} of {}", place()))?;
    }
    Ok(gradients)
}

fn trace(
    context: &Arc<Context>,
    rule: &dyn Rule,
    call: &Call,
    inputs: &[Fact],
    outputs: &[Fact],
) -> Result<CustomGradient> {
    let tracer = Tracer::begin("custom_gradient", context);
    let gradient = || {
        tracer.seal()?;
        let parameters = |facts: &[Fact]| -> Result<Vec<_>> {
            facts.iter().map(|fact| tracer.add_parameter_like(fact)).collect()
        };
        let (xs, ys) = (parameters(inputs)?, parameters(outputs)?);
        let upstream =
            |y: &Fact| has_gradient(y.dtype).then(|| tracer.add_parameter_like(y)).transpose();
        let upstream = outputs.iter().map(upstream).collect::<Result<Vec<_>>>()?;
        let gradients = ask(&Mode::Tracing(tracer.clone()), rule, call, &xs, &ys, &upstream)?;
        let traced = tracer.finish(&Vec::from_iter(gradients.iter().flatten().cloned()))?;
        let gives = gradients.iter().map(Option::is_some).collect();
        Ok(CustomGradient { name: traced.name, gives, functions: traced.functions })
    };
    gradient().inspect_err(|_| tracer.abandon())
}

/// The registered rules, for the ops inside functions.
pub(super) fn in_functions(mode: &Mode) -> Result<Option<Arc<dyn CustomGradients>>> {
    let Some(context) = mode.context().cloned() else { return Ok(None) };
    Ok(Some(Arc::new(Registered { knowledge: Knowledge::of(&context)?, context })))
}

struct Registered {
    context: Arc<Context>,
    knowledge: Arc<Knowledge>,
}

impl CustomGradients for Registered {
    fn has(&self, op: &str) -> bool {
        self.knowledge.rules.read().contains_key(op)
    }

    fn of(&self, node: &Node, inputs: &[Fact], outputs: &[Fact]) -> Result<CustomGradient> {
        let rule = self.knowledge.rules.read().get(node.op()).cloned();
        let rule =
            rule.ok_or_else(|| error!(Aborted, "the gradient of {node} was just removed"))?;
        let call = Call { attrs: node.attrs().clone(), ..Call::new(node.op()) };
        trace(&self.context, &*rule, &call, inputs, outputs)
    }
}
