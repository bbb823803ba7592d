//! Follows a program's steps for inputs of given shapes, and writes the module that does the same.
//!
//! Variables become parameters and results. Where a kernel would fail on the elements that it is
//! given, the module computes whether it would, and that is one more result.
//!
//! `Unimplemented` means that XLA cannot do the work. Any other error means that a kernel would
//! refuse these shapes too.

mod control;
mod folding;
mod site;
mod value;

use std::cell::RefCell;

use folding::Folder;
use rustc_hash::FxHashMap;
pub use site::Site;
pub use value::{List, Value};
use weir_core::{Bool, DType, Result, ResultExt, Tensor, bail, ensure, error};
use weir_graph::Fact;
use weir_op::program::{Action, BlockId, Program, StepId, ValueId};
use weir_op::{Effects, Value as Held};

use crate::hlo::{Array, Module, Source, Type};
use crate::ops::{self, Lower};

/// Loops are followed more than once, so nesting them multiplies the work.
const MAX_STEPS: usize = 1 << 20;

/// One input of a call.
#[derive(Clone)]
pub struct Argument {
    /// The tensor, or what the variable holds if it holds anything.
    pub value: Option<Tensor>,
    /// For a variable, the first argument that is the same one.
    pub variable: Option<usize>,
}

pub struct Request<'a> {
    pub program: &'a Program,
    /// The program's inputs, then one variable for each of `draws`.
    pub arguments: &'a [Argument],
    /// The steps that draw from a random stream of their own.
    pub draws: &'a [StepId],
    pub folds_constants: bool,
}

/// A module, and how to call it.
pub struct Traced {
    pub text: String,
    pub parameters: Vec<Source>,
    pub results: Vec<Type>,
    pub outputs: Vec<Outlet>,
    /// The arguments that are variables and get a new value.
    pub writes: Vec<(usize, Outlet)>,
    /// Whether no kernel would have failed.
    pub verdict: Outlet,
}

/// Where a tensor is to be found after a run.
pub enum Outlet {
    Result(usize),
    Given(Source),
    /// The handle of this argument.
    Handle(usize),
}

/// What steps change besides their outputs.
#[derive(Clone)]
pub struct State<'m> {
    /// By argument.
    variables: Vec<Option<Array<'m>>>,
    is_sound: Array<'m>,
}

struct Tracer<'a, 'm> {
    request: &'a Request<'a>,
    module: &'m Module,
    folder: &'m Folder,
    values: FxHashMap<ValueId, Value<'m>>,
    state: State<'m>,
    steps_left: usize,
}

/// Also gives the arguments whose elements the outcome depends on.
pub fn trace(request: &Request<'_>) -> (Result<Traced>, Vec<usize>) {
    let module = Module::default();
    let folder = Folder::new(request.program.registry, request.arguments);
    (Tracer::new(request, &module, &folder).finish(), folder.consulted())
}

impl<'a, 'm> Tracer<'a, 'm> {
    fn new(request: &'a Request<'a>, module: &'m Module, folder: &'m Folder) -> Self {
        let (mut values, mut variables) = (FxHashMap::default(), Vec::new());
        for (index, argument) in request.arguments.iter().enumerate() {
            let array = argument.value.as_ref().map(|tensor| module.input(index, tensor));
            let value = argument.variable.map(Value::Variable).or(array.map(Value::Array));
            values.extend(request.program.inputs.get(index).copied().zip(value));
            variables.push(array.filter(|_| argument.variable == Some(index)));
        }
        let state = State { variables, is_sound: module.number(DType::Bool, Bool::from(true)) };
        Self { request, module, folder, values, state, steps_left: MAX_STEPS }
    }

    fn finish(mut self) -> Result<Traced> {
        let before = self.state.variables.clone();
        let values = self.block(Program::ROOT)?;
        let mut results = Vec::new();
        let mut outlet = |array: Array<'m>| match array.source() {
            Some(source) => Outlet::Given(source),
            None => Outlet::Result(
                results.iter().position(|&known| known == array).unwrap_or_else(|| {
                    results.push(array);
                    results.len() - 1
                }),
            ),
        };
        let output = |value: &Value<'m>| match *value {
            Value::Array(array) => Ok(outlet(array)),
            Value::Variable(index) => Ok(Outlet::Handle(index)),
            _ => bail!(Unimplemented, "a list or an optional cannot leave compiled code"),
        };
        let outputs = values.iter().map(output).collect::<Result<_>>()?;
        let changes = self.state.variables.iter().zip(before).enumerate();
        let changes = changes.filter(|(_, (now, before))| **now != *before);
        let writes =
            changes.filter_map(|(index, (now, _))| Some((index, outlet((*now)?)))).collect();
        let verdict = outlet(self.state.is_sound);
        let (text, parameters) = self.module.finish(&results)?;
        let results = results.iter().map(|result| result.of()).collect();
        Ok(Traced { text, parameters, results, outputs, writes, verdict })
    }

    fn block(&mut self, block: BlockId) -> Result<Vec<Value<'m>>> {
        let program = self.request.program;
        for &id in &program[block].steps {
            let outputs = self.step(id).within(|| &program[id].node)?;
            self.bind(&program[id].outputs, outputs);
        }
        Ok(self.read(&program[block].results))
    }

    fn read(&self, ids: &[ValueId]) -> Vec<Value<'m>> {
        ids.iter().map(|id| self.values[id].clone()).collect()
    }

    fn bind(&mut self, ids: &[ValueId], values: Vec<Value<'m>>) {
        self.values.extend(ids.iter().copied().zip(values));
    }

    fn step(&mut self, id: StepId) -> Result<Vec<Value<'m>>> {
        let too_long = || error!(Unimplemented, "the program is too long to compile");
        self.steps_left = self.steps_left.checked_sub(1).ok_or_else(too_long)?;
        let step = &self.request.program[id];
        let mut inputs = self.read(&step.inputs);
        match &step.action {
            Action::Constant(Held::Host(tensor)) => {
                Ok(vec![self.module.constant(tensor.clone()).into()])
            }
            Action::Choose { by, branches } => self.choose(*by, inputs[0].array()?, branches),
            Action::Loop { test, body } => self.repeat(step, *test, *body),
            Action::Op => {
                let stream = self.request.draws.iter().position(|&draw| draw == id);
                inputs.extend(
                    stream.map(|index| Value::Variable(self.request.program.inputs.len() + index)),
                );
                self.op(id, inputs)
            }
            _ => bail!(Unimplemented, "XLA cannot do this kind of step"),
        }
    }

    fn op(&mut self, id: StepId, inputs: Vec<Value<'m>>) -> Result<Vec<Value<'m>>> {
        let (step, module, folder) = (&self.request.program[id], self.module, self.folder);
        let Some(row) = ops::find(&step.node) else { bail!(Unimplemented, "XLA has no such op") };
        // The kernel function is what checks the attributes.
        folder.registry.kernel(&step.node)?;
        let site = Site {
            node: step.node.clone(),
            inputs,
            module,
            folder,
            state: RefCell::new(self.state.clone()),
        };
        row.constant_inputs(site.inputs.len())
            .try_for_each(|index| site.tensor(index).map(drop))?;
        let facts = site.facts()?;
        let arrays: Option<Vec<_>> = site.inputs.iter().map(|input| input.array().ok()).collect();
        let arrays = arrays.filter(|_| step.effects == Effects::None);
        if let Some(known) = arrays.as_ref().and_then(|arrays| self.folded(arrays, &facts)) {
            return Ok(known);
        }

        let first_new = module.array_count();
        let mut outputs = match row.lower {
            Lower::One(lower) => vec![lower(&site)?.into()],
            Lower::Several(lower) => lower(&site)?,
            Lower::Folded => {
                let inputs = (0..site.inputs.len()).map(|index| site.tensor(index));
                let outputs = folder.run(&site.node, inputs.collect::<Result<_>>()?)?;
                outputs.into_iter().map(|tensor| module.constant(tensor).into()).collect()
            }
        };
        for (index, (output, fact)) in outputs.iter_mut().zip(&facts).enumerate() {
            let Value::Array(array) = output else { continue };
            ensure!(fact.shape.admits(&array.dims()), "the shapes do not fit the op");
            *array = array.convert(fact.dtype);
            if let Some(inputs) = arrays.as_ref().filter(|_| array.id >= first_new) {
                folder.note(*array, &site.node, inputs, index);
            }
        }
        self.state = site.state.into_inner();
        Ok(outputs)
    }

    /// The outputs of a pure op, if inference has found them all.
    fn folded(&self, inputs: &[Array<'m>], facts: &[Fact]) -> Option<Vec<Value<'m>>> {
        let is_constant = inputs.iter().all(|&input| self.folder.known(input).is_some());
        if facts.is_empty() || is_constant && !self.request.folds_constants {
            return None;
        }
        let values: Option<Vec<_>> = facts.iter().map(Fact::value).collect();
        Some(values?.into_iter().map(|value| self.module.constant(value.clone()).into()).collect())
    }
}
