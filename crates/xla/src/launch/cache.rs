//! The executables of one cluster, by the shapes of its arguments.

use std::sync::Arc;

use weir_core::{DType, Dims, Result, Tensor};

use super::Compiled;
use crate::trace::Argument;

/// How many executables a cluster keeps. The one unused for longest goes first.
const CAPACITY: usize = 32;
/// After this many, a lazy cluster compiles only while each executable has had enough calls.
const FREE_COMPILATIONS: usize = 10;
const CALLS_PER_COMPILATION: usize = 50;

/// No executable means that the work is left to our kernels.
pub type Outcome = Result<Option<Arc<Compiled>>>;

/// All that an [`Argument`] has but the elements.
type Form = (Option<(DType, Dims)>, Option<usize>);

/// What arguments must be like for an executable to serve them.
#[derive(Clone)]
pub struct Key {
    forms: Vec<Form>,
    /// The arguments whose elements were compiled in.
    constants: Vec<(usize, Tensor)>,
}

#[derive(Default)]
pub struct Cache {
    /// Most recently used last.
    entries: Vec<(Key, Outcome)>,
    /// Shapes that have come once, and have not been compiled.
    postponed: Vec<Key>,
    calls: usize,
    compilations: usize,
}

impl Key {
    pub fn new(arguments: &[Argument], consulted: &[usize]) -> Result<Self> {
        let form = |Argument { value, variable }: &Argument| {
            (value.as_ref().map(|value| (value.dtype(), value.dims().into())), *variable)
        };
        let values =
            consulted.iter().filter_map(|&index| Some((index, arguments[index].value.as_ref()?)));
        let constants =
            values.map(|(index, value)| Ok((index, value.copy()?))).collect::<Result<_>>()?;
        Ok(Self { forms: arguments.iter().map(form).collect(), constants })
    }

    pub fn admits(&self, arguments: &[Argument]) -> bool {
        let has_form = |((form, variable), argument): (&Form, &Argument)| {
            let given = argument.value.as_ref().map(|value| (value.dtype(), value.dims()));
            *variable == argument.variable
                && form.as_ref().map(|(dtype, dims)| (*dtype, &dims[..])) == given
        };
        self.forms.iter().zip(arguments).all(has_form)
            && self
                .constants
                .iter()
                .all(|(index, value)| arguments[*index].value.as_ref() == Some(value))
    }
}

impl Cache {
    pub fn find(&mut self, arguments: &[Argument]) -> Option<Outcome> {
        self.calls += 1;
        let index = self.entries.iter().rposition(|(key, _)| key.admits(arguments))?;
        self.entries[index..].rotate_left(1);
        self.entries.last().map(|(_, outcome)| outcome.clone())
    }

    /// Gives the entry that had to go.
    pub fn insert(&mut self, key: Key, outcome: Outcome) -> Option<(Key, Outcome)> {
        self.compilations += 1;
        self.entries.push((key, outcome));
        (self.entries.len() > CAPACITY).then(|| self.entries.remove(0))
    }

    /// The first shapes are, and later ones when they come again, unless they keep changing.
    pub fn is_worth_compiling(&mut self, arguments: &[Argument]) -> bool {
        if self.compilations >= FREE_COMPILATIONS
            && self.calls < self.compilations * CALLS_PER_COMPILATION
        {
            return false;
        }
        if self.compilations == 0 || self.postponed.iter().any(|key| key.admits(arguments)) {
            return true;
        }
        if self.postponed.len() == CAPACITY {
            self.postponed.remove(0);
        }
        self.postponed.extend(Key::new(arguments, &[]));
        false
    }
}
