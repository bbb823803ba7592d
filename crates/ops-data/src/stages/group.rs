//! The stages that sort elements by a key that a function gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Result, Tensor, ensure};
use weir_op::Op;

use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next};
use crate::dataset::{Cardinality, Form, Recipe};
use crate::function::Function;
use crate::sources::memory::window;
use crate::state::{Saved, State, misfit, saved};

pub const OPS: &[Op] = &[
    dataset!("ExperimentalGroupByReducerDataset", by_reducer),
    dataset!("GroupByReducerDataset", by_reducer),
    dataset!("GroupByWindowDataset", by_window),
];

struct ByReducer {
    input: Input,
    /// For the key, the first state, the next state and the result.
    functions: [Function; 4],
    states: BTreeMap<i64, Element>,
}

saved!(ByReducer: input, states);

impl Cursor for ByReducer {
    fn next(&mut self, env: &Env) -> Next {
        let [key_of, start, reduce, finish] = &self.functions;
        while let Some(element) = self.input.next(env)? {
            let key = key_of.scalar(env, element.clone())?;
            let state = self
                .states
                .get(&key)
                .cloned()
                .map_or_else(|| start.call(env, vec![Tensor::scalar(key)?]), Ok)?;
            self.states.insert(key, reduce.call(env, [state, element].concat())?);
        }
        self.states.pop_first().map(|(_, state)| finish.call(env, state)).transpose()
    }
}

fn by_reducer(args: &Args) -> Result<Recipe> {
    let [a, b, c, d] =
        ["key_func", "init_func", "reduce_func", "finalize_func"].map(|name| args.function(name));
    let functions = [a?, b?, c?, d?];
    Ok(args.input()?.then(Cardinality::Unknown, move |input| ByReducer {
        input,
        functions: functions.clone(),
        states: BTreeMap::new(),
    }))
}

struct ByWindow {
    input: Input,
    /// For the key, the size of its windows, and the dataset that a window becomes.
    functions: [Function; 3],
    form: Arc<Form>,
    sizes: BTreeMap<i64, i64>,
    groups: BTreeMap<i64, Vec<Element>>,
    /// The group that is being given out, and the cursor in what became of it.
    group: Option<(i64, Vec<Element>)>,
    inner: Option<Input>,
}

impl ByWindow {
    fn open(&self, env: &Env) -> Result<Input> {
        let (key, elements) = self.group.clone().ok_or_else(misfit)?;
        self.functions[2].open(env, vec![Tensor::scalar(key)?, window(elements, &self.form)?])
    }

    /// The next that is full, or at the end of the input the one with the least key.
    fn next_group(&mut self, env: &Env) -> Result<Option<(i64, Vec<Element>)>> {
        let [key_of, size_of, _] = &self.functions;
        while let Some(element) = self.input.next(env)? {
            let key = key_of.scalar(env, element.clone())?;
            let size = self
                .sizes
                .get(&key)
                .map_or_else(|| size_of.scalar(env, vec![Tensor::scalar(key)?]), |&it| Ok(it))?;
            ensure!(size > 0, "the size of a window must be greater than zero, not {size}");
            self.sizes.insert(key, size);
            let group = self.groups.entry(key).or_default();
            group.push(element);
            if group.len() as i64 >= size {
                return Ok(self.groups.remove_entry(&key));
            }
        }
        Ok(self.groups.pop_first())
    }
}

impl Cursor for ByWindow {
    fn next(&mut self, env: &Env) -> Next {
        loop {
            if let Some(element) = self.inner.as_mut().map_or(Ok(None), |inner| inner.next(env))? {
                return Ok(Some(element));
            }
            self.inner = None;
            self.group = self.next_group(env)?;
            if self.group.is_none() {
                return Ok(None);
            }
            self.inner = Some(self.open(env)?);
        }
    }
}

impl Saved for ByWindow {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.input.sync(state).and_then(|()| self.sizes.sync(state))?;
        self.groups.sync(state).and_then(|()| self.group.sync(state))?;
        let mut inner = self.inner.take();
        let synced = state.child(&mut inner, |env| self.open(env));
        self.inner = inner;
        synced
    }
}

fn by_window(args: &Args) -> Result<Recipe> {
    let [a, b, c] = ["key_func", "window_size_func", "reduce_func"].map(|name| args.function(name));
    let (functions, form) = ([a?, b?, c?], args.dataset()?.form.clone());
    Ok(args.input()?.then(Cardinality::Unknown, move |input| {
        let (sizes, groups, group, inner) = Default::default();
        ByWindow {
            input,
            functions: functions.clone(),
            form: form.clone(),
            sizes,
            groups,
            group,
            inner,
        }
    }))
}
