//! Branches and loops, which become regions. The state goes through them beside their values.

use weir_core::{Bool, DType, Result, bail, ensure};
use weir_op::program::{Action, BlockId, Choice, Step, ValueId};

use super::{State, Tracer, Value};
use crate::hlo::{Array, Type};

impl<'m> Tracer<'_, 'm> {
    pub(super) fn choose(
        &mut self,
        by: Choice,
        selector: Array<'m>,
        branches: &[BlockId],
    ) -> Result<Vec<Value<'m>>> {
        if let Some(known) = self.folder.known(selector) {
            return self.block(branches[by.pick(&known, branches.len())?]);
        }
        let (module, before) = (self.module, self.state.clone());
        let mut traced = Vec::new();
        for &branch in branches {
            let (region, results) = module.region(Vec::new(), |_| self.block(branch));
            traced.push((region, results?, std::mem::replace(&mut self.state, before.clone())));
        }
        let mut changed = Vec::new();
        traced.iter().for_each(|(.., state)| _ = before.note_changes(state, &mut changed));
        let mut paths = Vec::new();
        for (region, results, state) in traced {
            paths.push((region, [results, state.pack(&changed)?].concat()));
        }
        let form = paths.iter().try_fold(paths[0].1.clone(), |form, (_, values)| {
            completed(&form, values, |like| like)
        })?;
        let mut regions = Vec::new();
        for (mut region, values) in paths {
            let values =
                module.extend(&mut region, || completed(&values, &form, Array::zeros_like))?;
            regions.push(module.close(region, &arrays(&values)));
        }
        let results =
            module.emit("case", &[branch_index(by, selector)?], "", &regions, types(&form));
        self.state.unpack(&changed, rebuilt(&form, &results))
    }

    /// The test runs once ahead of the loop and then at the end of each pass, so that it may have
    /// effects and define values.
    pub(super) fn repeat(
        &mut self,
        step: &Step,
        test: BlockId,
        body: BlockId,
    ) -> Result<Vec<Value<'m>>> {
        let (module, program) = (self.module, self.request.program);
        let tests = program[test].steps.iter().map(|&id| &program[id]);
        let tests = tests.filter(|step| !matches!(step.action, Action::Constant(_)));
        let carried: Vec<_> =
            step.outputs.iter().chain(tests.flat_map(|step| &step.outputs)).copied().collect();
        let first = self.enter(self.read(&step.inputs), step, test, &carried)?;
        let (before, mut changed) = (self.state.clone(), Vec::new());
        let mut start = [first.clone(), before.pack(&changed)?].concat();
        // Only a pass shows which variables it writes, and what shape a list's items have.
        loop {
            let (mut region, pass) = module.region(types(&start), |parameters| {
                self.state = before.clone();
                let values = self.state.unpack(&changed, rebuilt(&start, parameters))?;
                self.bind(&carried, values);
                let (entry, results) = (self.state.clone(), self.block(body)?);
                Ok::<_, weir_core::Error>((entry, self.enter(results, step, test, &carried)?))
            });
            let (entry, next) = pass?;
            let writes_more = entry.note_changes(&self.state, &mut changed);
            let end = [next, self.state.pack(&changed)?].concat();
            let revised = [&start[..first.len()], &before.pack(&changed)?].concat();
            let revised = completed(&revised, &end, Array::zeros_like)?;
            if writes_more || types(&revised) != types(&start) {
                start = revised;
                continue;
            }
            let end = module.extend(&mut region, || completed(&end, &start, Array::zeros_like))?;
            let position = arrays(&start[..first.len()]).len() - 1;
            let goes_on = |all: &[Array<'m>]| vec![all[position] & all[all.len() - 1]];
            let regions =
                [module.lambda(types(&start), goes_on), module.close(region, &arrays(&end))];
            let results = module.emit("while", &arrays(&start), "", &regions, types(&start));
            self.state = before;
            let values = self.state.unpack(&changed, rebuilt(&start, &results))?;
            self.bind(&carried, values);
            return Ok(self.read(&step.outputs));
        }
    }

    /// Runs a loop's test on `values`. Gives what is `carried`, and then whether to go on.
    fn enter(
        &mut self,
        values: Vec<Value<'m>>,
        step: &Step,
        test: BlockId,
        carried: &[ValueId],
    ) -> Result<Vec<Value<'m>>> {
        self.bind(&step.outputs, values);
        let goes_on = truth(self.block(test)?[0].array()?);
        Ok([self.read(carried), vec![goes_on.into()]].concat())
    }
}

impl<'m> State<'m> {
    /// Adds the variables that differ in `later` to `changed`, and says whether any was new there.
    fn note_changes(&self, later: &Self, changed: &mut Vec<usize>) -> bool {
        let differs = |index: &usize| self.variables[*index] != later.variables[*index];
        let new: Vec<_> = (0..self.variables.len())
            .filter(differs)
            .filter(|index| !changed.contains(index))
            .collect();
        changed.extend(&new);
        !new.is_empty()
    }

    /// The contents of these variables, and last whether all is sound.
    fn pack(&self, variables: &[usize]) -> Result<Vec<Value<'m>>> {
        let contents =
            variables.iter().map(|&index| self.variables[index]).chain([Some(self.is_sound)]);
        match contents.map(|content| content.map(Value::Array)).collect() {
            Some(values) => Ok(values),
            None => bail!(Unimplemented, "XLA cannot initialize a variable on only some paths"),
        }
    }

    /// Takes what [`Self::pack`] gave from the end of `values`, and gives the rest.
    fn unpack(
        &mut self,
        variables: &[usize],
        mut values: Vec<Value<'m>>,
    ) -> Result<Vec<Value<'m>>> {
        let packed = values.split_off(values.len() - variables.len() - 1);
        for (&index, content) in variables.iter().zip(&packed) {
            self.variables[index] = Some(content.array()?);
        }
        self.is_sound = packed[variables.len()].array()?;
        Ok(values)
    }
}

fn truth(selector: Array<'_>) -> Array<'_> {
    match selector.rank() {
        0 => selector.convert(DType::Bool),
        _ => selector.module.number(DType::Bool, Bool::from(selector.len() > 0)),
    }
}

/// As in TensorFlow, an index that names no branch takes the last.
fn branch_index(by: Choice, selector: Array<'_>) -> Result<Array<'_>> {
    match by {
        Choice::Truth => Ok(truth(selector).convert(DType::I32)),
        Choice::Index => {
            ensure!(selector.rank() == 0, "the branch index must be a scalar");
            Ok(selector)
        }
    }
}

fn completed<'m>(
    values: &[Value<'m>],
    others: &[Value<'m>],
    missing: fn(Array<'m>) -> Array<'m>,
) -> Result<Vec<Value<'m>>> {
    values.iter().zip(others).map(|(value, other)| value.completed(other, missing)).collect()
}

fn arrays<'m>(values: &[Value<'m>]) -> Vec<Array<'m>> {
    values.iter().flat_map(Value::arrays).collect()
}

fn types(values: &[Value<'_>]) -> Vec<Type> {
    arrays(values).into_iter().map(Array::of).collect()
}

/// Values of the same forms, made of `arrays` in order.
fn rebuilt<'m>(forms: &[Value<'m>], arrays: &[Array<'m>]) -> Vec<Value<'m>> {
    let mut arrays = arrays.iter().copied();
    forms.iter().map(|form| form.map(&mut |old| arrays.next().unwrap_or(old))).collect()
}
