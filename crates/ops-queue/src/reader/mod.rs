//! TensorFlow 1's readers, which take file names from a queue and give keyed records.

mod formats;

use std::collections::VecDeque;

use parking_lot::Mutex;
use smallvec::smallvec;
use weir_core::{Bytes, DType, Opaque, PartialShape, Result, Tensor, bail, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::shape::{scalars, unknown};
use weir_op::state::scalar;
use weir_op::{Context, Effects, Kernel, Op};
use weir_proto::{Message, ReaderBaseState};

use self::formats::{Format, Record, Work};
use crate::named::{handle_shape, maker};
use crate::queue::Queue;

pub const OPS: &[Op] = &[
    making("FixedLengthRecordReader").stopping_gradients(),
    making("FixedLengthRecordReaderV2"),
    making("IdentityReader").stopping_gradients(),
    making("IdentityReaderV2"),
    making("TFRecordReader").stopping_gradients(),
    making("TFRecordReaderV2"),
    making("TextLineReader").stopping_gradients(),
    making("TextLineReaderV2"),
    making("WholeFileReader").stopping_gradients(),
    making("WholeFileReaderV2"),
    Op::new("ReaderRead", scalars, read).blocking().stopping_gradients(),
    Op::new("ReaderReadV2", scalars, read).blocking(),
    Op::new("ReaderReadUpTo", batch_shape, read).blocking().stopping_gradients(),
    Op::new("ReaderReadUpToV2", batch_shape, read).blocking(),
    Op::new("ReaderNumRecordsProduced", scalars, |_| counter(|it| it.records)).stopping_gradients(),
    Op::new("ReaderNumRecordsProducedV2", scalars, |_| counter(|it| it.records)),
    Op::new("ReaderNumWorkUnitsCompleted", scalars, |_| counter(|it| it.files))
        .stopping_gradients(),
    Op::new("ReaderNumWorkUnitsCompletedV2", scalars, |_| counter(|it| it.files)),
    Op::new("ReaderReset", unknown, reset).stopping_gradients(),
    Op::new("ReaderResetV2", unknown, reset),
    Op::new("ReaderSerializeState", scalars, save).stopping_gradients(),
    Op::new("ReaderSerializeStateV2", scalars, save),
    Op::new("ReaderRestoreState", restore_shape, restore).stopping_gradients(),
    Op::new("ReaderRestoreStateV2", restore_shape, restore),
];

const fn making(name: &'static str) -> Op {
    let kernel = |node: &Node| {
        let format = Format::of(node)?;
        maker(node, move |_| Reader { format, state: Mutex::default() })
    };
    Op::new(name, handle_shape, kernel).with_effects(Effects::Volatile)
}

#[derive(Debug)]
struct Reader {
    format: Format,
    state: Mutex<State>,
}

impl Opaque for Reader {}

#[derive(Debug, Default)]
struct State {
    /// Those that have left the queue. There are several if runs waited at once.
    names: VecDeque<Bytes>,
    work: Option<Work>,
    files: i64,
    records: i64,
}

impl Reader {
    /// Up to `most` records of one file.
    fn read(&self, context: &Context, queue: &Queue, most: usize) -> Result<Vec<Record>> {
        ensure!(queue.form.types == [DType::String], "a reader's queue must hold single strings");
        let mut records = Vec::new();
        while records.len() < most {
            context.may_wait()?;
            let mut state = self.state.lock();
            let Some(work) = &mut state.work else {
                if !records.is_empty() {
                    break;
                }
                if let Some(name) = state.names.pop_front() {
                    state.work = Some(self.format.open(&name)?);
                    continue;
                }
                drop(state);
                let item = queue.take(1, 1, &|| context.may_wait())?.concat();
                self.state.lock().names.push_back(item[0].item::<Bytes>()?.clone());
                continue;
            };
            let next = self.format.next(work);
            // A file that has failed is left, so that the next call gets on.
            if self.format.is_single() || !matches!(next, Ok(Some(_))) {
                (state.work, state.files) = (None, state.files + 1);
            }
            state.records += i64::from(matches!(next, Ok(Some(_))));
            records.extend(next?);
        }
        Ok(records)
    }
}

fn batch_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[2].shape.with_rank::<0>()?;
    Ok(vec![PartialShape::of_rank(1).into(); 2])
}

fn read(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let most = inputs.iter().nth(2).map(scalar::<i64>).transpose()?;
        let count = most.map_or(1, |&most| most.max(0) as usize);
        let records = inputs[0].object::<Reader>()?.read(context, inputs[1].object()?, count)?;
        let dims = &[records.len()][..most.is_some().into()];
        let (keys, values): (Vec<Bytes>, Vec<Bytes>) = records.into_iter().unzip();
        Ok(smallvec![Tensor::new(dims, &keys)?, Tensor::new(dims, &values)?])
    }))
}

fn counter(count: fn(&State) -> i64) -> Result<Kernel> {
    Ok(Kernel::new(move |_, inputs| {
        Tensor::scalar(count(&inputs[0].object::<Reader>()?.state.lock()))
    }))
}

fn reset(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        *inputs[0].object::<Reader>()?.state.lock() = State::default();
        Ok(())
    }))
}

/// As in TensorFlow, only a reader that is never in the middle of a file has a state to save.
fn saveable(handle: &Tensor) -> Result<&Reader> {
    match handle.object::<Reader>()? {
        reader if reader.format.is_single() => Ok(reader),
        _ => bail!(Unimplemented, "the state of this kind of reader cannot be saved"),
    }
}

fn save(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let state = saveable(&inputs[0])?.state.lock();
        let saved = ReaderBaseState {
            work_started: state.files,
            work_finished: state.files,
            num_records_produced: state.records,
            current_work: Bytes::new(),
        };
        Tensor::scalar(Bytes::from(saved.encode_to_vec()))
    }))
}

fn restore_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<0>().map(|_| Vec::new())
}

fn restore(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        let reader = saveable(&inputs[0])?;
        let saved = ReaderBaseState::decode(scalar::<Bytes>(&inputs[1])?.clone())
            .map_err(|cause| error!(InvalidArgument, "this is no reader's state: {cause}"))?;
        let (files, records) = (saved.work_finished, saved.num_records_produced);
        let is_sound = [files, records].iter().all(|count| (0..i64::MAX / 2).contains(count));
        ensure!(is_sound && files <= saved.work_started, "the reader's state is inconsistent");
        let names = (files < saved.work_started).then(|| saved.current_work.clone());
        *reader.state.lock() =
            State { names: names.into_iter().collect(), work: None, files, records };
        Ok(())
    }))
}
