//! The ops that write summaries to an event file.

use parking_lot::Mutex;
use weir_core::{Bytes, Error, Opaque, Result, ensure, error, try_joined};
use weir_graph::Node;
use weir_io::files;
use weir_op::shape::scalars;
use weir_op::{Context, Inputs, Kernel, Op};
use weir_proto::summary::Value;
use weir_proto::{Event, GraphDef, Message};

use crate::event_file::{EventFile, Patience};
use crate::histogram::histogram;
use crate::strings::parse;
use crate::values::{self, scalar};

pub const OPS: &[Op] = &[
    Op::new("SummaryWriter", scalars, handle),
    Op::new("CreateSummaryFileWriter", scalars, |_| Ok(Kernel::action(open))),
    Op::new("FlushSummaryWriter", scalars, |_| {
        Ok(Kernel::action(|_, inputs| with_file(inputs, EventFile::flush)))
    }),
    Op::new("CloseSummaryWriter", scalars, |_| Ok(Kernel::action(close))),
    Op::new("WriteSummary", scalars, tensor),
    Op::new("WriteScalarSummary", scalars, number),
    Op::new("WriteHistogramSummary", scalars, |_| {
        summarizing(|context, inputs| {
            Ok(vec![histogram(context, scalar(&inputs[2])?, &inputs[3])?])
        })
    }),
    Op::new("WriteImageSummary", scalars, images),
    Op::new("WriteAudioSummary", scalars, sounds),
    Op::new("WriteRawProtoSummary", scalars, serialized),
    Op::new("WriteGraphSummary", scalars, graph),
];

/// It has a file from its creation until it is closed.
#[derive(Debug, Default)]
struct Writer(Mutex<Option<EventFile>>);

impl Opaque for Writer {}

fn handle(node: &Node) -> Result<Kernel> {
    let container = node.attr::<&str>("container")?.to_owned();
    let name = node.attr::<&str>("shared_name")?.to_owned();
    Ok(Kernel::new(move |context, _| {
        context.resources.handle(&container, &name, || Ok(Writer::default()))
    }))
}

/// A writer that has a file keeps it.
fn open(_: &Context, inputs: &mut Inputs) -> Result<()> {
    let (folder, suffix): (Bytes, Bytes) = (scalar(&inputs[1])?, scalar(&inputs[4])?);
    let patience = Patience { events: scalar(&inputs[2])?, milliseconds: scalar(&inputs[3])? };
    let mut file = inputs[0].object::<Writer>()?.0.lock();
    if file.is_none() {
        *file = Some(EventFile::create(files::path_of(&folder)?, &suffix, patience)?);
    }
    Ok(())
}

fn close(_: &Context, inputs: &mut Inputs) -> Result<()> {
    let file = inputs[0].object::<Writer>()?.0.lock().take();
    file.ok_or_else(not_open)?.flush()
}

fn with_file(inputs: &Inputs, work: impl FnOnce(&mut EventFile) -> Result<()>) -> Result<()> {
    work(inputs[0].object::<Writer>()?.0.lock().as_mut().ok_or_else(not_open)?)
}

fn not_open() -> Error {
    error!(NotFound, "the summary writer is closed, or CreateSummaryFileWriter has not run")
}

/// A kernel whose first inputs are a writer and a step.
fn writing(
    event: impl Fn(&Context, &Inputs) -> Result<Event> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::action(move |context, inputs| {
        with_file(inputs, |file| {
            file.write(Event { step: scalar(&inputs[1])?, ..event(context, inputs)? })
        })
    }))
}

fn summarizing(
    describe: impl Fn(&Context, &Inputs) -> Result<Vec<Value>> + Send + Sync + 'static,
) -> Result<Kernel> {
    writing(move |context, inputs| {
        let summary = values::summary(describe(context, inputs)?)?;
        Ok(Event { summary: Some(summary), ..Event::default() })
    })
}

fn tensor(_: &Node) -> Result<Kernel> {
    summarizing(|_, inputs| {
        let metadata = Some(scalar::<Bytes>(&inputs[4])?).filter(|bytes| !bytes.is_empty());
        Ok(vec![values::tensor(scalar(&inputs[3])?, &inputs[2], metadata)?])
    })
}

/// Of several numbers, the first is written.
fn number(_: &Node) -> Result<Kernel> {
    summarizing(|context, inputs| {
        ensure!(!inputs[3].is_empty(), "expected a scalar, but got shape {:?}", inputs[3].dims());
        values::numbers(context, &[scalar(&inputs[2])?], &inputs[3])
    })
}

fn images(node: &Node) -> Result<Kernel> {
    let most = node.attr("max_images")?;
    summarizing(move |context, inputs| {
        inputs[4].with_rank::<1>()?;
        values::images(context, &scalar::<Bytes>(&inputs[2])?, &inputs[3], &inputs[4], most)
    })
}

fn sounds(node: &Node) -> Result<Kernel> {
    let most = node.attr("max_outputs")?;
    summarizing(move |_, inputs| {
        values::sounds(&scalar::<Bytes>(&inputs[2])?, &inputs[3], scalar(&inputs[4])?, most)
    })
}

fn serialized(_: &Node) -> Result<Kernel> {
    writing(|_, inputs| {
        let summaries = inputs[2].elements::<Bytes>()?;
        let joined = try_joined(summaries, b"")?;
        for summary in summaries {
            parse(summary).map_err(|cause| error!(DataLoss, "{cause}"))?;
        }
        let summary = (!summaries.is_empty()).then_some(joined);
        Ok(Event { summary, ..Event::default() })
    })
}

fn graph(_: &Node) -> Result<Kernel> {
    writing(|_, inputs| {
        let graph: Bytes = scalar(&inputs[2])?;
        GraphDef::decode(graph.clone())
            .map_err(|cause| error!(DataLoss, "a string is no GraphDef: {cause}"))?;
        Ok(Event { graph_def: Some(graph), ..Event::default() })
    })
}
