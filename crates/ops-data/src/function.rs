//! The functions that datasets call.

use std::cell::Cell;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Bool, Element as Number, Result, ResultExt, Tensor, bail, ensure};
use weir_graph::FunctionRef;
use weir_op::{Functions, Kernel};

use crate::cursor::{Element, Env, Input};
use crate::dataset::Dataset;

/// A function may go through a dataset whose function does so in turn, all on one stack.
const MAX_NESTING: usize = 16;

pub struct Callee {
    functions: Arc<dyn Functions>,
    reference: FunctionRef,
    /// One without state has one kernel for all iterators.
    shared: Option<OnceCell<Kernel>>,
}

/// The kernels of one iterator, in which seeded random ops start from the beginning.
#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<usize, (Arc<Callee>, Kernel)>>);

#[derive(Clone)]
pub struct Function {
    callee: Arc<Callee>,
    captures: Arc<[Tensor]>,
}

impl Callee {
    pub fn new(functions: &Arc<dyn Functions>, reference: &FunctionRef) -> Result<Arc<Self>> {
        let is_stateful = functions.library().get(&reference.name)?.signature().is_stateful;
        let (functions, reference) = (functions.clone(), reference.clone());
        Ok(Arc::new(Self { functions, reference, shared: (!is_stateful).then(OnceCell::new) }))
    }

    fn kernel(self: &Arc<Self>, kernels: &Kernels) -> Result<Kernel> {
        let plan = || self.functions.kernel(&self.reference);
        if let Some(shared) = &self.shared {
            return shared.get_or_try_init(plan).cloned();
        }
        let (mut kernels, key) = (kernels.0.lock(), Arc::as_ptr(self).addr());
        match kernels.get(&key) {
            Some((_, kernel)) => Ok(kernel.clone()),
            None => Ok(kernels.entry(key).or_insert((self.clone(), plan()?)).1.clone()),
        }
    }
}

impl Function {
    pub fn new(callee: &Arc<Callee>, captures: Vec<Tensor>) -> Self {
        Self { callee: callee.clone(), captures: captures.into() }
    }

    pub fn call(&self, env: &Env, arguments: Element) -> Result<Element> {
        thread_local!(static NESTING: Cell<usize> = const { Cell::new(0) });
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                NESTING.set(NESTING.get() - 1);
            }
        }
        let (nesting, _leave) = (NESTING.replace(NESTING.get() + 1), Leave);
        if nesting == MAX_NESTING {
            bail!(ResourceExhausted, "the functions of datasets nest more than {MAX_NESTING} deep");
        }
        let (kernel, inputs) = (
            self.callee.kernel(env.kernels)?,
            arguments.into_iter().chain(self.captures.iter().cloned()),
        );
        Ok(env.context.for_one_plan(|context| kernel.call(context, inputs))?.into_vec())
    }

    /// For one that must return one scalar.
    pub fn scalar<T: Number>(&self, env: &Env, arguments: Element) -> Result<T> {
        let results = self.call(env, arguments)?;
        let fits = matches!(&results[..], [only] if only.rank() == 0 && only.dtype() == T::DTYPE);
        ensure!(
            fits,
            "function '{}' must return one {} scalar",
            self.callee.reference.name,
            T::DTYPE
        );
        results[0].item().cloned()
    }

    pub fn holds(&self, env: &Env, element: &Element) -> Result<bool> {
        self.scalar(env, element.clone()).map(Bool::get)
    }

    /// For one that must return a dataset.
    pub fn open(&self, env: &Env, arguments: Element) -> Result<Input> {
        let (results, name) = (self.call(env, arguments)?, &self.callee.reference.name);
        ensure!(results.len() == 1, "function '{name}' must return one dataset");
        Ok(Dataset::of(&results[0]).within(|| format!("the result of '{name}'"))?.recipe.open())
    }
}
