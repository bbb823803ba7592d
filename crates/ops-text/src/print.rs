//! The op behind `tf.print`. It is the only output that the library makes, and a model asks for it.

use std::io::Write;
use std::sync::Arc;

use parking_lot::RwLock;
use weir_core::{Bytes, Result, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[Op::new("PrintV2", print_shape, print)];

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
            let (mut stdout, mut stderr) = (std::io::stdout(), std::io::stderr());
            let stream: &mut dyn Write = if is_stdout { &mut stdout } else { &mut stderr };
            // A closed stream is no reason to fail the run.
            _ = stream.write_all(&text).and_then(|()| stream.flush());
        }
        Ok(())
    }))
}
