//! The instructions that send and receive.

use smallvec::smallvec;
use weir_core::{Result, ensure};
use weir_op::rendezvous::{Parcel, wait_for};
use weir_op::{Source, Value};

use super::{Executor, Frame, Values};
use crate::plan::{Code, Instruction};

impl Executor<'_, '_> {
    #[cold]
    pub(super) fn send(
        &self,
        prefix: &str,
        instruction: &Instruction,
        frame: &mut Frame,
    ) -> Result<Values> {
        let key = frame.key(prefix, &instruction.sources[1..instruction.input_count])?;
        let parcel = match frame.lacks_operand(instruction)? {
            true => None,
            // The host may refill its tensor before the other side has pulled it.
            false => Some(frame.inputs(instruction).take(0).into_private()?),
        };
        self.context.meet(|rendezvous| rendezvous.send(key, parcel)).map(|()| Values::new())
    }

    #[cold]
    pub(super) fn receive(
        &self,
        prefix: &str,
        instruction: &Instruction,
        frame: &Frame,
    ) -> Result<Values> {
        let key = frame.key(prefix, &instruction.sources)?;
        let may_wait = || self.context.may_wait();
        instruction.unwrap(self.context.meet(|rendezvous| wait_for(rendezvous, key, may_wait)))
    }
}

impl Frame {
    /// `iteration` leads to the frame and the iteration, unless the transfer is in no loop.
    pub(super) fn key(&self, prefix: &str, iteration: &[Source]) -> Result<String> {
        Ok(match iteration.first().map(|&source| self.value(source)) {
            Some(Value::Host(place)) => {
                let place = place.elements::<u64>()?;
                format!("{prefix}{}:{}", place[0], place[1])
            }
            _ => format!("{prefix}0:0"),
        })
    }
}

impl Instruction {
    /// The output of an instruction that has received `parcel`.
    pub(super) fn unwrap(&self, parcel: Result<Parcel>) -> Result<Values> {
        let check = |parcel: Parcel| {
            if let (Some(tensor), Code::Receive(_, wanted)) = (&parcel, &self.code) {
                let given = tensor.dtype();
                ensure!(given == *wanted, "expected a {wanted} tensor, but a {given} one was sent");
            }
            Ok(smallvec![parcel.map_or(Value::Dead, Value::Host)])
        };
        parcel.and_then(check).map_err(|error| self.blame(error))
    }
}
