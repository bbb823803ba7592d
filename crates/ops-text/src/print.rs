//! The ops behind `tf.print` and `tf.Print`. The library makes no other output, and a model asks
//! for this.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use weir_core::{Bytes, Opaque, Result, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

use crate::summary::Summary;

pub const OPS: &[Op] = &[
    Op::new("PrintV2", print_shape, print),
    Op::new("Print", |_, inputs| Ok(vec![inputs[0].without_value()]), print_in_passing)
        .with_gradient(weir_op::gradient::unchanged),
    Op::new("StringFormat", format_shape, format),
];

type Listener = Arc<dyn Fn(&[u8]) + Send + Sync>;

static LISTENERS: RwLock<Vec<Listener>> = RwLock::new(Vec::new());

/// From now on, what any model prints goes to the listeners and nowhere else.
pub fn add_print_listener(listener: impl Fn(&[u8]) + Send + Sync + 'static) {
    LISTENERS.write().push(Arc::new(listener));
}

fn print_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.with_rank::<0>().map(|_| Vec::new())
}

fn print(node: &Node) -> Result<Kernel> {
    let is_stdout = match node.attr("output_stream")? {
        "stdout" => true,
        "stderr" | "log(info)" | "log(warning)" | "log(error)" => false,
        file if file.starts_with("file://") => {
            bail!(Unimplemented, "printing to a file is not supported")
        }
        other => bail!(InvalidArgument, "'{other}' is not an output stream"),
    };
    let end: Bytes = node.attr("end")?;
    Ok(Kernel::action(move |_, inputs| {
        ensure!(inputs[0].rank() == 0, "the text must be a scalar, not {:?}", inputs[0].dims());
        let text = [&inputs[0].item::<Bytes>()?[..], &end].concat();
        // A listener may call back into the library, so none runs under the lock.
        let listeners = LISTENERS.read().clone();
        listeners.iter().for_each(|listener| listener(&text));
        if listeners.is_empty() {
            write(&text, is_stdout);
        }
        Ok(())
    }))
}

fn write(text: &[u8], is_stdout: bool) {
    let (mut stdout, mut stderr) = (std::io::stdout(), std::io::stderr());
    let stream: &mut dyn Write = if is_stdout { &mut stdout } else { &mut stderr };
    // A closed stream is no reason to fail the run.
    _ = stream.write_all(text).and_then(|()| stream.flush());
}

/// How often a node has run, in whichever plan.
#[derive(Debug, Default)]
struct Calls(AtomicUsize);

impl Opaque for Calls {}

fn print_in_passing(node: &Node) -> Result<Kernel> {
    let (message, limit): (Bytes, _) = (node.attr("message")?, node.attr("summarize").ok());
    let (name, first_n) = (node.name.clone(), node.attr::<usize>("first_n").ok());
    Ok(Kernel::new(move |context, inputs| {
        if let Some(first_n) = first_n {
            let calls = context.resources.handle("", &name, || Ok(Calls::default()))?;
            if calls.object::<Calls>()?.0.fetch_add(1, Ordering::Relaxed) >= first_n {
                return Ok(inputs.take(0));
            }
        }
        let mut text = message.to_vec();
        for tensor in inputs.iter().skip(1) {
            text.push(b'[');
            Summary::new(tensor, limit, &mut text).start()?;
            text.push(b']');
        }
        text.push(b'\n');
        write(&text, false);
        Ok(inputs.take(0))
    }))
}

/// The parts of the template around its placeholders. An empty placeholder lies between bytes.
fn template(node: &Node) -> Result<Vec<Bytes>> {
    let (mut rest, placeholder): (Bytes, Bytes) =
        (node.attr("template")?, node.attr("placeholder")?);
    let find = |text: &[u8]| match placeholder.len() {
        0 => (text.len() > 1).then_some(1),
        len => text.windows(len).position(|window| window == placeholder),
    };
    let mut parts = Vec::new();
    while let Some(at) = find(&rest) {
        parts.push(rest.slice(..at));
        rest = rest.slice(at + placeholder.len()..);
    }
    let (places, count) = (parts.len(), node.inputs().len());
    ensure!(places == count, "the template has {places} placeholders for {count} inputs");
    parts.push(rest);
    Ok(parts)
}

fn format_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    template(node).map(|_| vec![Fact::scalar()])
}

fn format(node: &Node) -> Result<Kernel> {
    let (parts, limit) = (template(node)?, node.attr("summarize").ok());
    Ok(Kernel::new(move |context, inputs| {
        let mut text = parts[0].to_vec();
        for (tensor, part) in inputs.iter().zip(&parts[1..]) {
            Summary::new(tensor, limit, &mut text).ends()?;
            text.extend_from_slice(part);
        }
        context.scalar(Bytes::from(text))
    }))
}
