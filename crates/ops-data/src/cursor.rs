//! A place in a dataset.

use std::sync::Arc;

use weir_core::{Code, Error, Result, Tensor};
use weir_op::{Context, Descent};

use crate::function::Kernels;
use crate::state::{Saved, State};

pub type Element = Vec<Tensor>;

/// `None` is the end.
pub type Next = Result<Option<Element>>;

/// What a cursor works with.
pub struct Env<'a, 'c> {
    pub context: &'a Context<'c>,
    pub kernels: &'a Arc<Kernels>,
}

pub trait Cursor: Saved + Send {
    /// After a failure, it goes on with the element after the one that failed. After an
    /// [interruption](is_interruption), it has lost nothing but what a function was working on.
    fn next(&mut self, env: &Env) -> Next;
}

/// A cursor that stays at its end, and frees what it holds there.
pub struct Input(Option<Box<dyn Cursor>>);

impl Input {
    pub fn new(cursor: impl Cursor + 'static) -> Self {
        Self(Some(Box::new(cursor)))
    }

    /// Stands for a cursor that could not be opened. It fails once, and then ends.
    #[cold]
    pub fn failing(error: Error) -> Self {
        Self::new(Failing(Some(error)))
    }

    pub fn next(&mut self, env: &Env) -> Next {
        let Some(cursor) = &mut self.0 else { return Ok(None) };
        env.context.may_wait()?;
        let _descent = Descent::begin()?;
        let next = cursor.next(env);
        if matches!(next, Ok(None)) {
            self.0 = None;
        }
        next
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_none()
    }
}

struct Failing(Option<Error>);

impl Cursor for Failing {
    fn next(&mut self, _: &Env) -> Next {
        self.0.take().map_or(Ok(None), Err)
    }
}

impl Saved for Failing {
    fn sync(&mut self, _: &mut State) -> Result<()> {
        self.0.clone().map_or(Ok(()), Err)
    }
}

impl Saved for Input {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        let (mut has_ended, _descent) = (self.has_ended(), Descent::begin()?);
        has_ended.sync(state)?;
        self.0.take_if(|_| has_ended);
        self.0.iter_mut().try_for_each(|cursor| cursor.sync(state))
    }
}

/// Whether the caller stopped waiting, so that `error` says nothing of the data.
pub fn is_interruption(error: &Error) -> bool {
    matches!(error.code(), Code::Cancelled | Code::DeadlineExceeded)
}
