//! The step that runs a cluster: on its device if it can, and otherwise on our kernels.
//!
//! An executable changes nothing until its results are stored. So when it finds that a kernel would
//! have failed, our kernels can start over, and give the error that they always give.

mod cache;
mod compiled;
mod residence;

use std::sync::Arc;
use std::time::Instant;

use cache::{Cache, Outcome};
use compiled::Compiled;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
pub use residence::moved;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_core::{Code, DType, Result, Tensor, error, log};
use weir_graph::Node;
use weir_op::compiler::Planner;
use weir_op::program::{Fused, Program, StepId};
use weir_op::state::{full_name, resource};
use weir_op::{Context, Inputs, Kernel, Outputs, Variable};

use crate::cluster::Outline;
use crate::placement::{Demand, Target, Wish};
use crate::trace::{Argument, Request, trace};
use crate::{Flags, ops};

pub struct Launch(Arc<Shared>);

struct Shared {
    program: Program,
    target: Target,
    demand: Demand,
    flags: Flags,
    /// The steps that have a random stream of their own, and the variables that hold those.
    draws: Vec<StepId>,
    streams: OnceCell<Vec<Tensor>>,
    cache: Mutex<Cache>,
    planner: Planner,
    fallback: OnceCell<Kernel>,
}

/// The inputs of one run, and what they stand for.
struct Call<'a> {
    inputs: SmallVec<[&'a Tensor; 8]>,
    arguments: SmallVec<[Argument; 4]>,
}

/// How an attempt to run an executable ended.
enum Attempt {
    Done(Outputs),
    /// A kernel would fail.
    Unsound,
    /// Another thread gave a variable another shape first.
    Overtaken,
}

impl Launch {
    pub fn new(program: Program, wish: Wish<'_>, flags: Flags, planner: &Planner) -> Self {
        let mut draws = program.order();
        draws.retain(|&id| program[id].op().is_some_and(ops::has_stream));
        let (target, demand, planner) = (wish.target.clone(), wish.demand, planner.clone());
        let (streams, cache, fallback) = Default::default();
        Self(Arc::new(Shared {
            program,
            target,
            demand,
            flags,
            draws,
            streams,
            cache,
            planner,
            fallback,
        }))
    }
}

impl Fused for Launch {
    fn name(&self) -> &'static str {
        "XlaLaunch"
    }

    fn kernel(&self) -> Result<Kernel> {
        let shared = self.0.clone();
        Ok(Kernel::multiple(move |context, inputs| match shared.launch(context, inputs)? {
            Some(outputs) => Ok(outputs),
            None => {
                context.relabel("XlaFallback");
                shared.fallback()?.run(context, inputs)
            }
        }))
    }
}

impl Shared {
    /// Gives nothing if the work is left to our kernels.
    fn launch(&self, context: &Context<'_>, inputs: &Inputs<'_>) -> Result<Option<Outputs>> {
        if self.demand == Demand::Optional && !self.target.device.is_alive() {
            return Ok(None);
        }
        let stream = |&draw: &StepId| stream(context, &self.program[draw].node);
        let streams = self.streams.get_or_try_init(|| self.draws.iter().map(stream).collect())?;
        loop {
            let mut call = Call::new(inputs.iter().chain(streams));
            let Some(compiled) = self.compiled(&call.arguments)? else { return Ok(None) };
            match compiled.run(&mut call)? {
                Attempt::Done(outputs) => return Ok(Some(outputs)),
                Attempt::Unsound => return Ok(None),
                Attempt::Overtaken => {}
            }
        }
    }

    fn compiled(&self, arguments: &[Argument]) -> Outcome {
        let mut cache = self.cache.lock();
        if let Some(outcome) = cache.find(arguments) {
            return outcome;
        }
        if self.demand == Demand::Optional
            && self.flags.is_lazy
            && !cache.is_worth_compiling(arguments)
        {
            return Ok(None);
        }
        // Calls with other shapes go on meanwhile.
        drop(cache);
        let (key, outcome) = self.compile(arguments)?;
        let _evicted = self.cache.lock().insert(key, outcome.clone());
        outcome
    }

    /// The outer error may pass, so it is not worth remembering.
    #[cold]
    fn compile(&self, arguments: &[Argument]) -> Result<(cache::Key, Outcome)> {
        let (start, Self { program, target, draws, .. }) = (Instant::now(), self);
        let request =
            Request { program, arguments, draws, folds_constants: self.flags.folds_constants };
        let (traced, consulted) = trace(&request);
        let key = cache::Key::new(arguments, &consulted)?;
        let outcome = match traced.map(|traced| Compiled::new(traced, key.clone(), target.device)) {
            Ok(Ok(compiled)) => {
                if compiled.has_executable() {
                    let (steps, name) = (program.order().len(), &target.name);
                    log!(Info, "compiled {steps} steps for {name} in {:.1?}", start.elapsed());
                }
                Ok(Some(Arc::new(compiled)))
            }
            Ok(Err(error)) | Err(error) if error.code() == Code::ResourceExhausted => {
                return Err(error);
            }
            Ok(Err(error)) if self.demand != Demand::Optional => Err(weir_core::Error::new(
                error.code(),
                format_args!("XLA failed to compile: {error}"),
            )),
            Err(error)
                if self.demand == Demand::Required && error.code() == Code::Unimplemented =>
            {
                Err(error!(InvalidArgument, "{error}, which is in a function with jit_compile"))
            }
            Ok(Err(error)) | Err(error) => {
                log!(Info, "left steps to our kernels: {error}");
                Ok(None)
            }
        };
        Ok((key, outcome))
    }

    fn fallback(&self) -> Result<&Kernel> {
        let program = &self.program;
        let copy = || Outline::whole(program).copy(program, &program[Program::ROOT].steps);
        self.fallback.get_or_try_init(|| (self.planner)(copy()))
    }
}

/// The variable that holds a random node's place in its stream. The plans of a session share it.
fn stream(context: &Context<'_>, node: &Node) -> Result<Tensor> {
    let start = || {
        let stream = Variable::uninitialized(&node.name);
        stream.assign(ops::stream_start(node)?).map(|()| stream)
    };
    let seeds = ["seed", "seed2"].map(|seed| node.attr::<i64>(seed));
    let name = format!("{} {seeds:?}", full_name(node));
    match context.has_many_plans {
        true => context.task.resources.handle("XLA's streams", &name, start),
        false => resource(start()?),
    }
}

impl<'a> Call<'a> {
    fn new(inputs: impl Iterator<Item = &'a Tensor>) -> Self {
        let inputs: SmallVec<_> = inputs.collect();
        let mut firsts = FxHashMap::<*const Variable, usize>::default();
        let argument = |(index, input): (usize, &&Tensor)| {
            let variable =
                (input.dtype() == DType::Resource).then(|| input.object::<Variable>().ok());
            let Some(variable) = variable.flatten() else {
                return Argument { value: Some(Tensor::clone(input)), variable: None };
            };
            let first = *firsts.entry(variable).or_insert(index);
            Argument {
                value: (first == index).then(|| variable.read().ok()).flatten(),
                variable: Some(first),
            }
        };
        Self { arguments: inputs.iter().enumerate().map(argument).collect(), inputs }
    }
}
