//! One executable, and the way of tensors and variables into and out of it.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{Bool, Result, Tensor, ensure, error};
use weir_op::Variable;
use weir_pjrt::{Device, Executable};

use super::cache::Key;
use super::residence::resident;
use super::{Attempt, Call};
use crate::hlo::Source;
use crate::trace::{Outlet, Traced};

pub struct Compiled {
    /// There is none if tensors are only handed on.
    executable: Option<Executable>,
    device: Device,
    key: Key,
    traced: Traced,
}

impl Compiled {
    pub fn new(mut traced: Traced, key: Key, device: Device) -> Result<Self> {
        let text = std::mem::take(&mut traced.text);
        let executable = (!traced.results.is_empty()).then(|| device.compile(&text)).transpose()?;
        Ok(Self { executable, device, key, traced })
    }

    pub fn has_executable(&self) -> bool {
        self.executable.is_some()
    }

    /// The variables that it changes stay locked from when they are read until they are written.
    pub(super) fn run(&self, call: &mut Call<'_>) -> Result<Attempt> {
        let writes = &self.traced.writes;
        let variables = writes.iter().map(|(index, _)| call.inputs[*index].object::<Variable>());
        let variables = variables.collect::<Result<SmallVec<[_; 4]>>>()?;
        let (held, fresh): (SmallVec<[usize; 4]>, SmallVec<[usize; 4]>) =
            (0..writes.len()).partition(|&write| variables[write].is_initialized());
        let locked: SmallVec<[_; 4]> = held.iter().map(|&write| variables[write]).collect();
        let mut news = SmallVec::<[Tensor; 4]>::new();
        let attempt = Variable::update_all(&locked, |contents| {
            for (&write, content) in held.iter().zip(&*contents) {
                call.arguments[writes[write].0].value = Some(Tensor::clone(content));
            }
            if !held.is_empty() && !self.key.admits(&call.arguments) {
                return Ok(Attempt::Overtaken);
            }
            let results = self.execute(call)?;
            let find = |outlet: &Outlet| match outlet {
                Outlet::Result(index) => Ok(results[*index].clone()),
                Outlet::Given(source) => given(source, call).cloned(),
                Outlet::Handle(index) => Ok(call.inputs[*index].clone()),
            };
            if !find(&self.traced.verdict)?.item::<Bool>()?.get() {
                return Ok(Attempt::Unsound);
            }
            news = writes
                .iter()
                .map(|(_, outlet)| find(outlet)?.into_private())
                .collect::<Result<_>>()?;
            held.iter().zip(contents).for_each(|(&write, content)| **content = news[write].clone());
            self.traced.outputs.iter().map(find).collect::<Result<_>>().map(Attempt::Done)
        })?;
        if let Attempt::Done(_) = attempt {
            fresh.iter().try_for_each(|&write| variables[write].assign(news[write].clone()))?;
        }
        Ok(attempt)
    }

    fn execute(&self, call: &Call<'_>) -> Result<SmallVec<[Tensor; 4]>> {
        let Some(executable) = &self.executable else { return Ok(SmallVec::new()) };
        let buffer = |source| resident(given(source, call)?, self.device);
        let buffers =
            self.traced.parameters.iter().map(buffer).collect::<Result<SmallVec<[_; 8]>>>()?;
        let results = executable.run(buffers.iter().map(|buffer| &**buffer))?;
        ensure!(
            results.len() == self.traced.results.len(),
            "the plugin gave {} results",
            results.len()
        );
        let results = results.into_iter().zip(&self.traced.results);
        results
            .map(|(buffer, of)| Tensor::on_device(of.dtype, &of.dims, Arc::new(buffer)))
            .collect()
    }
}

fn given<'a>(source: &'a Source, call: &'a Call<'_>) -> Result<&'a Tensor> {
    match source {
        Source::Constant(tensor) => Ok(tensor),
        Source::Input(index) => call.arguments[*index]
            .value
            .as_ref()
            .ok_or_else(|| error!(Internal, "an argument has no value")),
    }
}
