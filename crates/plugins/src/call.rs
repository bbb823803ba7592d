//! One run of a plugin's kernel. The plugin asks for its inputs and sets its outputs piece by piece.

use std::ops::Range;
use std::sync::Arc;

use weir_core::{
    DType, Error, Ledger, Result, Tensor, bail, element_count, ensure, error, is_aligned,
};
use weir_graph::Port;
use weir_graph::signature::Arg;
use weir_op::{Context, Inputs, Outputs, Variable};

use crate::Site;
use crate::variables::Locks;

/// [`Inputs`], without its lifetime.
pub(crate) trait Given {
    fn get(&self, index: usize) -> &Tensor;
    fn take_writable(&mut self, index: usize) -> Option<Tensor>;
}

impl Given for Inputs<'_> {
    fn get(&self, index: usize) -> &Tensor {
        &self[index]
    }

    fn take_writable(&mut self, index: usize) -> Option<Tensor> {
        Inputs::take_writable(self, index)
    }
}

pub struct Call<'a, 'run> {
    pub site: &'a Site,
    pub context: &'a Context<'run>,
    inputs: &'a mut dyn Given,
    /// Those that have left `inputs` to become outputs.
    taken: Vec<(usize, Tensor)>,
    /// One for each of the node's. They lie outside, so that a call is cheap to move.
    pub(crate) outputs: &'a mut [Option<Tensor>],
    pub(crate) locks: Locks<'a>,
    /// The variables whose memory the plugin has been given.
    pub(crate) lent: Vec<*const Variable>,
    failure: Option<Error>,
}

impl<'a, 'run> Call<'a, 'run> {
    /// The variable that each input stands for, if any. They must outlive the call, which may lock them.
    #[inline]
    pub fn variables(inputs: &Inputs<'_>) -> Vec<Option<Arc<Variable>>> {
        if inputs.iter().all(|input| input.dtype() != DType::Resource) {
            return Vec::new();
        }
        let variable =
            |input: &Tensor| input.cells::<weir_core::Object>().ok()?.first()?.share().ok();
        inputs.iter().map(variable).collect()
    }

    #[inline]
    pub fn new(
        site: &'a Site,
        context: &'a Context<'run>,
        inputs: &'a mut Inputs<'_>,
        outputs: &'a mut [Option<Tensor>],
        variables: &'a [Option<Arc<Variable>>],
    ) -> Self {
        let (locks, (taken, lent, failure)) = (Locks::new(variables), Default::default());
        Self { site, context, inputs, taken, outputs, locks, lent, failure }
    }

    /// A reference is the handle of its variable.
    #[inline]
    pub(crate) fn given(&self, place: usize) -> &Tensor {
        let taken = self.taken.iter().find(|(taken, _)| *taken == place);
        taken.map_or_else(|| self.inputs.get(place), |(_, tensor)| tensor)
    }

    #[inline]
    pub fn input_port(&self, index: i32) -> Result<(usize, Port)> {
        port(self.site.node.inputs(), index, "input")
    }

    #[inline]
    pub fn output_port(&self, index: i32) -> Result<(usize, Port)> {
        port(self.site.node.outputs(), index, "output")
    }

    /// The places of the input argument with this name.
    pub fn input_range(&self, name: &str) -> Result<Range<usize>> {
        let found =
            self.ranges(&self.site.node.signature().inputs).find(|(arg, _)| arg.name == name);
        found
            .map(|(_, range)| range)
            .ok_or_else(|| error!(InvalidArgument, "Unknown input name: {name}"))
    }

    /// Whether a tensor among `args`, the node's inputs or outputs, would stay with the host on any device.
    pub fn is_on_host(&self, args: &[Arg], (index, port): (usize, Port)) -> bool {
        let named = &self.site.def.host_memory_arg;
        let is_named =
            |(arg, range): (&Arg, Range<_>)| range.contains(&index) && named.contains(&arg.name);
        matches!(port.dtype, DType::String | DType::Resource) || self.ranges(args).any(is_named)
    }

    fn ranges<'b>(&self, args: &'b [Arg]) -> impl Iterator<Item = (&'b Arg, Range<usize>)> {
        args.iter().scan(0, |end, arg| {
            let start = *end;
            *end += arg.len(self.site.node.attrs()).ok()?;
            Some((arg, start..*end))
        })
    }

    /// Of a reference, the value.
    #[inline]
    pub fn input(&mut self, index: i32) -> Result<&Tensor> {
        match self.input_port(index)? {
            (_, Port { is_ref: true, .. }) => self.variable_value(index).map(|value| &*value),
            (place, _) => Ok(self.given(place)),
        }
    }

    pub fn output(&self, index: i32) -> Result<&Tensor> {
        let output = self.outputs[self.output_port(index)?.0].as_ref();
        output.ok_or_else(|| error!(FailedPrecondition, "output {index} has not been set"))
    }

    #[inline]
    pub fn set_output(&mut self, index: i32, tensor: Tensor) -> Result<()> {
        let ((place, port), given) = (self.output_port(index)?, tensor.dtype());
        ensure!(!port.is_ref && given == port.dtype, "output {index} must be {port}, not {given}");
        self.outputs[place] = Some(tensor);
        Ok(())
    }

    /// Makes the memory of the first of `candidates` that nothing else can see the output's, and
    /// says which that was.
    pub fn forward(
        &mut self,
        candidates: &[i32],
        index: i32,
        dims: &[usize],
    ) -> Result<Option<i32>> {
        let (dtype, len) = (self.output_port(index)?.1.dtype, element_count(dims)?);
        for &candidate in candidates {
            let place = self.input_port(candidate)?.0;
            let input = self.given(place);
            let fits = dtype.is_plain() && input.dtype() == dtype && input.len() == len;
            if !fits || !input.is_writable() || !is_aligned(input.bytes()?) {
                continue;
            }
            let is_there = self.taken.iter().all(|(taken, _)| *taken != place);
            if let Some(mut input) = is_there.then(|| self.inputs.take_writable(place)).flatten() {
                // This forgets what has been derived from the elements.
                input.bytes_mut()?;
                self.set_output(index, input.view(0, dims)?)?;
                self.taken.push((place, input));
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// The text lasts as long as the process.
    pub fn device_name(&self) -> &'static str {
        static NAMES: Ledger<String> = Ledger::new();
        let name = self.context.device.name.to_string();
        NAMES.all(&name).next().unwrap_or_else(|| NAMES.add(&name, name.clone()))
    }

    /// The first failure is the one that counts.
    pub fn fail(&mut self, cause: Error) {
        self.failure.get_or_insert(cause);
    }

    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    #[inline]
    pub fn finish(&mut self) -> Result<Outputs> {
        self.check()?;
        let mut outputs = Outputs::new();
        for (index, output) in self.outputs.iter_mut().enumerate() {
            let Some(mut output) = output.take() else {
                bail!(Internal, "the plugin's kernel did not set output {index}");
            };
            output.reclaim();
            outputs.push(output);
        }
        Ok(outputs)
    }
}

#[inline]
fn port(ports: &[Port], index: i32, what: &str) -> Result<(usize, Port)> {
    let found = usize::try_from(index).ok().and_then(|index| Some((index, *ports.get(index)?)));
    found.ok_or_else(|| error!(OutOfRange, "{what} index {index} is not among the {}", ports.len()))
}
