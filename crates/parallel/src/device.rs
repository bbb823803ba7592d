//! What a parallel device does with each op.

use std::sync::Arc;

use weir_core::{DeviceName, Result, bail, ensure};
use weir_eager::{Context, CustomDevice, Handle, Handles, Operation, check_room};

use crate::crew::Crew;
use crate::parts::Parts;

const PACK: &str = "TPUReplicatedInput";
const UNPACK: &str = "TPUReplicatedOutput";
/// Gives its ordinary input to every component.
const BROADCAST: &str = "_EagerConst";

pub struct Parallel {
    name: DeviceName,
    /// The name, written out.
    text: String,
    components: Vec<String>,
    crew: Crew,
}

impl Parallel {
    pub fn new(name: DeviceName, components: Vec<String>) -> Self {
        Self { text: name.to_string(), name, components, crew: Crew::default() }
    }

    /// Those of `handle`, if it is on this device.
    fn parts<'a>(&self, handle: &'a Handle) -> Option<&'a [Arc<Handle>]> {
        Some(&Parts::of(handle).filter(|_| handle.location().name == self.name)?.handles)
    }

    fn tensor(&self, context: &Arc<Context>, parts: Vec<Arc<Handle>>) -> Result<Arc<Handle>> {
        context.custom_handle(&self.text, parts[0].dtype(), Box::new(Parts::new(parts)?))
    }

    fn pack_inputs(&self, op: &Operation) -> Result<Handles> {
        let (name, size, given) = (&self.name, self.components.len(), op.inputs().len());
        ensure!(given == size, "{PACK} needs {size} inputs on {name}, but has {given}");
        if let Some(index) = op.inputs().iter().position(|input| self.parts(input).is_some()) {
            bail!(InvalidArgument, "input {index} of {PACK} is already on {name}");
        }
        Ok([self.tensor(op.context(), op.inputs().to_vec())?].into_iter().collect())
    }

    fn unpack_input(&self, op: &Operation) -> Result<Handles> {
        let (name, size) = (&self.name, self.components.len());
        let wanted = op.arg_len(&op.signature().outputs, "outputs")?;
        ensure!(wanted == size, "{UNPACK} has {size} outputs on {name}, not {wanted}");
        if let [input] = op.inputs()
            && let Some(parts) = self.parts(input)
        {
            return Ok(parts.into());
        }
        bail!(InvalidArgument, "{UNPACK} needs one input, which is on {name}")
    }

    /// The share of `op` that falls to component `index`.
    fn share(&self, op: &Operation, index: usize) -> Result<Operation> {
        let mut share = Operation::new(op.context().clone(), op.name())?;
        share.set_device(&self.components[index])?;
        share.add_attrs(&op.attrs());
        for (position, input) in op.inputs().iter().enumerate() {
            share.add_input(match self.parts(input) {
                Some(parts) => parts[index].clone(),
                None if op.name() == BROADCAST => input.clone(),
                None => bail!(
                    InvalidArgument,
                    "input {position} of {} is not on {}. Pack it with {PACK}, or give it to every \
                     component with {BROADCAST}",
                    op.name(),
                    self.name
                ),
            });
        }
        Ok(share)
    }

    fn replicate(&self, op: &Operation, room: usize) -> Result<Handles> {
        let shares = (0..self.components.len()).map(|index| self.share(op, index));
        let shares = shares.collect::<Result<_>>()?;
        // The components bypass this thread's executor, whose ops may use the same variables.
        op.context().executor().wait()?;
        let results = self.crew.run(shares, room, op.cancellation())?;
        let count = results[0].len();
        if results.iter().any(|outputs| outputs.len() != count) {
            bail!(Internal, "the components gave different numbers of outputs for {}", op.name());
        }
        let parts = |index: usize| results.iter().map(|outputs| outputs[index].clone()).collect();
        (0..count).map(|index| self.tensor(op.context(), parts(index))).collect()
    }
}

impl CustomDevice for Parallel {
    fn copy_to(&self, _: &Arc<Context>, _: &Arc<Handle>) -> Result<Arc<Handle>> {
        bail!(Unimplemented, "a tensor cannot be copied to {}: pack it with {PACK}", self.name)
    }

    fn copy_from(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        target: &str,
    ) -> Result<Arc<Handle>> {
        let Some([only]) = self.parts(handle) else {
            bail!(
                Unimplemented,
                "a tensor cannot be copied from {}: unpack it with {UNPACK}",
                self.name
            );
        };
        context.copy(only, target)
    }

    fn execute(&self, op: &Operation, room: usize) -> Result<Handles> {
        if op.device().is_empty() {
            bail!(
                Internal,
                "{} has an input on {}, so it must ask for that device",
                op.name(),
                self.name
            );
        }
        let outputs = match op.name() {
            PACK => self.pack_inputs(op)?,
            UNPACK => self.unpack_input(op)?,
            _ => self.replicate(op, room)?,
        };
        check_room(outputs.len(), room)?;
        Ok(outputs)
    }

    fn pack(&self, _: &Arc<Context>, _: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        bail!(Unimplemented, "a packed handle cannot hold tensors of {}", self.name)
    }

    fn close(&self) {
        self.crew.close();
    }
}
