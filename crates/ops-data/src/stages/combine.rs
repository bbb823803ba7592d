//! The stages that go through several datasets, or through one several times.

use std::sync::Arc;

use weir_core::{DType, Result, Tensor, ensure};
use weir_op::Op;

use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Env, Input, Next, is_interruption};
use crate::dataset::Cardinality::{Infinite, Known, Unknown};
use crate::dataset::{Dataset, Recipe};
use crate::state::{Saved, State, saved};

pub const OPS: &[Op] = &[
    dataset!("ConcatenateDataset", concatenate),
    dataset!("DirectedInterleaveDataset", directed),
    dataset!("RepeatDataset", |args| Ok(repeating(args.input()?, args.scalar("count")?))),
    dataset!("ZipDataset", zip),
];

/// One pass after another, each opened when its turn comes.
struct Chain {
    /// They take turns.
    recipes: Arc<[Recipe]>,
    passes: Option<u64>,
    finished: u64,
    input: Option<Input>,
    has_given: bool,
}

impl Chain {
    fn new(recipes: &Arc<[Recipe]>, passes: Option<u64>) -> Self {
        let input = (passes != Some(0)).then(|| recipes[0].open());
        Self { recipes: recipes.clone(), passes, finished: 0, input, has_given: false }
    }

    fn recipe(&self) -> &Recipe {
        &self.recipes[self.finished as usize % self.recipes.len()]
    }
}

impl Saved for Chain {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.finished.sync(state).and_then(|()| self.has_given.sync(state))?;
        let recipe = self.recipe().clone();
        state.child(&mut self.input, |_| Ok(recipe.open()))
    }
}

impl Cursor for Chain {
    fn next(&mut self, env: &Env) -> Next {
        while let Some(input) = &mut self.input {
            if let Some(element) = input.next(env)? {
                self.has_given = true;
                return Ok(Some(element));
            }
            self.finished = self.finished.saturating_add(1);
            // Repeating nothing for ever would never return.
            let goes_on =
                self.passes.map_or(std::mem::take(&mut self.has_given), |all| self.finished < all);
            self.input = goes_on.then(|| self.recipe().open());
        }
        Ok(None)
    }
}

/// A negative count is for ever.
pub fn repeating(input: Recipe, count: i64) -> Recipe {
    let passes = u64::try_from(count).ok();
    let cardinality = match (passes, input.cardinality) {
        (Some(0), _) | (_, Known(0)) => Known(0),
        (None, _) => Infinite,
        (Some(passes), each) => each.map(|each| each.saturating_mul(passes)),
    };
    let recipes = [input].into();
    Recipe::new(cardinality, move || Chain::new(&recipes, passes))
}

fn concatenate(args: &Args) -> Result<Recipe> {
    let (first, second) = (args.dataset()?, Dataset::of(args.tensor("another_dataset")?)?);
    ensure!(
        first.form.dtypes == second.form.dtypes,
        "cannot put {} after {}",
        second.form,
        first.form
    );
    let cardinality = match (first.recipe.cardinality, second.recipe.cardinality) {
        (Infinite, _) | (_, Infinite) => Infinite,
        (Known(a), Known(b)) => Known(a.saturating_add(b)),
        _ => Unknown,
    };
    let recipes = [first.recipe.clone(), second.recipe.clone()].into();
    Ok(Recipe::new(cardinality, move || Chain::new(&recipes, Some(2))))
}

struct Inputs(Vec<Input>);

impl Inputs {
    fn open(recipes: &[Recipe]) -> Self {
        Self(recipes.iter().map(Recipe::open).collect())
    }
}

impl Saved for Inputs {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.0.iter_mut().try_for_each(|input| input.sync(state))
    }
}

fn recipes(datasets: &[Tensor]) -> Result<Vec<Recipe>> {
    datasets.iter().map(|dataset| Ok(Dataset::of(dataset)?.recipe.clone())).collect()
}

struct Zip {
    inputs: Inputs,
    /// Every input moves on even if one fails, so that they stay in step.
    parts: Vec<Result<Vec<Tensor>>>,
}

saved!(Zip: inputs, parts);

impl Cursor for Zip {
    fn next(&mut self, env: &Env) -> Next {
        while let Some(input) = self.inputs.0.get_mut(self.parts.len()) {
            match input.next(env).transpose() {
                Some(Err(error)) if is_interruption(&error) => return Err(error),
                Some(part) => self.parts.push(part),
                None => {
                    return self.parts.drain(..).try_for_each(|part| part.map(drop)).map(|()| None);
                }
            }
        }
        Ok(Some(self.parts.drain(..).collect::<Result<Vec<_>>>()?.concat()))
    }
}

fn zip(args: &Args) -> Result<Recipe> {
    let recipes = recipes(args.list("input_datasets"))?;
    let cardinality =
        recipes.iter().fold(Infinite, |least, recipe| match (least, recipe.cardinality) {
            (Known(a), Known(b)) => Known(a.min(b)),
            (Infinite, other) | (other, Infinite) => other,
            _ => Unknown,
        });
    Ok(Recipe::new(cardinality, move || Zip { inputs: Inputs::open(&recipes), parts: Vec::new() }))
}

/// Takes each element from the input that a selector names.
struct Directed {
    selector: Input,
    inputs: Inputs,
    stops_at_first_end: bool,
    selected: Option<usize>,
}

saved!(Directed: selector, inputs, selected);

impl Cursor for Directed {
    fn next(&mut self, env: &Env) -> Next {
        while !self.inputs.0.iter().all(Input::has_ended) {
            if self.selected.is_none() {
                let Some(choice) = self.selector.next(env)? else { break };
                self.selected = Some(choice.first().map_or(Ok(-1), Tensor::to_int)? as usize);
            }
            let at = self.selected.take().unwrap_or_default();
            ensure!(at < self.inputs.0.len(), "the selector gave {}, which is no input", at as i64);
            match self.inputs.0[at].next(env) {
                Ok(None) if !self.stops_at_first_end => {}
                next => {
                    self.selected = next.as_ref().is_err_and(is_interruption).then_some(at);
                    return next;
                }
            }
        }
        Ok(None)
    }
}

fn directed(args: &Args) -> Result<Recipe> {
    let (recipes, stops_at_first_end) =
        (recipes(args.list("data_input_datasets"))?, args.attr("stop_on_empty_dataset")?);
    ensure!(
        args.dataset()?.form.dtypes == [DType::I64],
        "the selector's elements must be int64 scalars"
    );
    let count = if recipes.iter().any(|recipe| recipe.cardinality == Infinite) {
        Infinite
    } else {
        Unknown
    };
    Ok(args.input()?.then(count, move |selector| Directed {
        selector,
        inputs: Inputs::open(&recipes),
        stops_at_first_end,
        selected: None,
    }))
}
