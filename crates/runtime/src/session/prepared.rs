//! One request at fixed shapes, with a plan and memory that it shares with no other caller.

use std::sync::Arc;

use weir_core::{Arena, Result, Tensor, bail, ensure, log};
use weir_kernels::FloatMode;
use weir_kernels::heap::Stock;
use weir_op::Variable;

use super::compiled::{Compiled, Effort};
use super::running::Workspace;
use super::{Request, RunOptions, Session};
use crate::executor::collected;

/// Rehearsals end when this many in a row have needed no new memory, or after the most.
const QUIET_REHEARSALS: usize = 2;
const MAX_REHEARSALS: usize = 16;

pub struct Prepared {
    session: Arc<Session>,
    compiled: Compiled,
    /// Each run writes its inputs here.
    feeds: Vec<Tensor>,
    /// What the first rehearsal gave.
    examples: Vec<Tensor>,
    workspace: Workspace,
    stock: Stock,
}

impl Prepared {
    /// Rehearses the request on `examples` of its feeds, and then puts back the variables that
    /// this has changed.
    pub fn new(session: &Arc<Session>, request: &Request<'_>, examples: &[Tensor]) -> Result<Self> {
        let _mode = FloatMode::enter();
        let effort = session.effort(Effort::DeclaredShapes);
        let compiled = session.compile(request, effort, examples)?;
        let (feeds, _) = compiled.misfits(examples)?;
        let feeds = feeds.iter().map(Tensor::copy).collect::<Result<_>>()?;
        let (session, (outputs, workspace, stock)) = (session.clone(), Default::default());
        let mut prepared = Self { session, compiled, feeds, examples: outputs, workspace, stock };

        let variables = prepared.session.devices[0].resources.all::<Variable>();
        let before =
            |variable: Arc<Variable>| Some((variable.version(), variable.read().ok()?, variable));
        let before = Vec::from_iter(variables.into_iter().filter_map(before));
        let rehearsed = prepared.rehearse();
        for (version, value, variable) in before {
            if variable.version() != version {
                restore(&variable, value)?;
            }
        }
        rehearsed.map(|()| prepared)
    }

    /// Tensors of the types and shapes that each run gives.
    pub fn outputs(&self) -> &[Tensor] {
        &self.examples
    }

    /// Has `fill` write the bytes of each input, and shows `receive` those of each output. Both
    /// also get its position.
    pub fn run(
        &mut self,
        mut fill: impl FnMut(usize, &mut [u8]),
        mut receive: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let Self { session, compiled, feeds, examples, workspace, stock } = self;
        let _mode = FloatMode::enter();
        stock.lend(|| {
            for (position, feed) in feeds.iter_mut().enumerate() {
                fill(position, feed.bytes_mut()?);
            }
            let mut outputs = Vec::with_capacity(examples.len());
            session.follow(compiled, feeds, &RunOptions::default(), workspace, None, |output| {
                outputs.push(output);
                Ok(())
            })?;
            for (position, (output, example)) in outputs.iter().zip(&*examples).enumerate() {
                let (now, then) = (output.dims(), example.dims());
                if now != then {
                    bail!(
                        FailedPrecondition,
                        "output {position} has shape {now:?}, but was prepared with {then:?}. \
                         Run the signature unprepared if its shapes depend on the values"
                    );
                }
            }
            for (position, output) in outputs.iter().enumerate() {
                receive(position, output.bytes()?);
            }
            // What an arena asks for depends on what it holds, so each run starts with an empty one.
            workspace.arena = Arena::default();
            Ok(())
        })
    }

    fn rehearse(&mut self) -> Result<()> {
        require_plain("input", &self.feeds)?;
        // The first run also packs weights, whose passing buffers are not worth keeping.
        let Self { session, compiled, feeds, workspace, .. } = self;
        let options = &RunOptions::default();
        let outputs: Vec<_> = collected(|receive| {
            session.follow(compiled, feeds, options, workspace, None, receive)
        })?;
        require_plain("output", &outputs)?;
        self.examples = outputs;

        let mut quiet = 0;
        for _ in 0..MAX_REHEARSALS {
            let before = self.stock.system_calls();
            self.run(|_, _| {}, |_, _| {})?;
            quiet = if self.stock.system_calls() == before { quiet + 1 } else { 0 };
            if quiet == QUIET_REHEARSALS {
                break;
            }
        }
        if quiet == 0 {
            log!(Warning, "a prepared call will allocate: it needs more memory with each run");
        }
        self.stock.seal();
        Ok(())
    }
}

fn require_plain(role: &str, tensors: &[Tensor]) -> Result<()> {
    for (position, dtype) in tensors.iter().map(Tensor::dtype).enumerate() {
        ensure!(dtype.is_plain(), "{role} {position} has type {dtype}, but a buffer holds numbers");
    }
    Ok(())
}

/// In place, so that the first real run finds its memory as the last rehearsal left it.
fn restore(variable: &Variable, value: Tensor) -> Result<()> {
    let copied = variable.update(|held| {
        ensure!(held.dims() == value.dims(), "the shape has changed");
        held.copy_from(&value)
    });
    copied.or_else(|_| variable.assign(value))
}
