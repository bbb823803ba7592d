//! The code that computes one node.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use weir_core::{Result, Tensor};

use crate::{Context, Inputs, Source, Value};

pub type Outputs = SmallVec<[Tensor; 1]>;

type Run = dyn Fn(&Context<'_>, &mut Inputs<'_>) -> Result<Outputs> + Send + Sync;

/// Many runs may call one kernel at once. It gets as many inputs as its node has, but must check
/// their shapes itself: shape inference may have known nothing.
#[derive(Clone)]
pub struct Kernel(Arc<Run>);

impl Kernel {
    /// A kernel with one output.
    pub fn new(
        run: impl Fn(&Context<'_>, &mut Inputs<'_>) -> Result<Tensor> + Send + Sync + 'static,
    ) -> Self {
        Self::multiple(move |context, inputs| Ok(SmallVec::from_buf([run(context, inputs)?])))
    }

    /// A kernel with no output.
    pub fn action(
        run: impl Fn(&Context<'_>, &mut Inputs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::multiple(move |context, inputs| run(context, inputs).map(|()| smallvec![]))
    }

    pub fn multiple(
        run: impl Fn(&Context<'_>, &mut Inputs<'_>) -> Result<Outputs> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(run))
    }

    /// This kernel, for inputs that pass `check`.
    pub fn checking(
        self,
        check: impl Fn(&Inputs<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::multiple(move |context, inputs| {
            check(inputs).and_then(|()| self.run(context, inputs))
        })
    }

    #[inline]
    pub fn run(&self, context: &Context<'_>, inputs: &mut Inputs<'_>) -> Result<Outputs> {
        (self.0)(context, inputs)
    }

    /// Runs outside a plan, on tensors that the kernel may overwrite if nothing shares them.
    pub fn call(
        &self,
        context: &Context<'_>,
        inputs: impl IntoIterator<Item = Tensor>,
    ) -> Result<Outputs> {
        let mut slots: SmallVec<[Value; 4]> = inputs.into_iter().map(Value::Host).collect();
        let sources: SmallVec<[Source; 4]> = (0..slots.len()).map(Source::LastUse).collect();
        self.run(context, &mut Inputs::new(&sources, &mut slots, &[]))
    }
}
