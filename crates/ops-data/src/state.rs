//! Where a cursor is, as a list of tensors. One method both saves and restores it, so the two agree.
//!
//! Users keep these lists in checkpoints. What a cursor lists may change only with a new `VERSION`,
//! and a way to read the old.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use weir_core::{Bool, Bytes, Code, DType, Error, Result, Tensor, bail, error};
use weir_op::Functions;
use weir_proto::VariantTensorDataProto;

use crate::cursor::{Env, Input};
use crate::dataset::Dataset;
use crate::graph;

const TYPE_NAME: &str = "weir::Iterator";
const VERSION: &[u8] = b"1";

pub struct State<'a, 'c> {
    pub env: &'a Env<'a, 'c>,
    functions: &'a Arc<dyn Functions>,
    pub is_saving: bool,
    tensors: VecDeque<Tensor>,
}

pub trait Saved {
    /// Writes this to `state`, or reads it from there into a cursor that was just opened.
    fn sync(&mut self, state: &mut State) -> Result<()>;
}

/// Says which fields of a cursor change as it goes.
macro_rules! saved {
    ($cursor:ty: $($field:tt),*) => {
        impl $crate::state::Saved for $cursor {
            fn sync(&mut self, state: &mut $crate::state::State) -> weir_core::Result<()> {
                $($crate::state::Saved::sync(&mut self.$field, state)?;)*
                Ok(())
            }
        }
    };
}
pub(crate) use saved;

pub fn save(
    env: &Env,
    functions: &Arc<dyn Functions>,
    dataset: &Dataset,
    input: &mut Input,
) -> Result<VariantTensorDataProto> {
    let mut state = State { env, functions, is_saving: true, tensors: VecDeque::new() };
    outline(dataset).save(&mut state).and_then(|()| input.sync(&mut state))?;
    let tensors = state.tensors.iter().map(Tensor::to_proto).collect::<Result<_>>()?;
    Ok(VariantTensorDataProto { type_name: TYPE_NAME.into(), metadata: VERSION.into(), tensors })
}

pub fn restore(
    env: &Env,
    functions: &Arc<dyn Functions>,
    dataset: &Dataset,
    saved: &VariantTensorDataProto,
) -> Result<Input> {
    if (&*saved.type_name, &*saved.metadata) != (TYPE_NAME, VERSION) {
        bail!(Unimplemented, "this iterator's state was saved by TensorFlow, or by a later Weir");
    }
    let tensors = saved.tensors.iter().map(Tensor::from_full_proto).collect::<Result<_>>()?;
    let mut state = State { env, functions, is_saving: false, tensors };
    let (theirs, ours) = (Bytes::load(&mut state)?, outline(dataset));
    if theirs != ours {
        let (theirs, ours) = (theirs.escape_ascii(), ours.escape_ascii());
        bail!(FailedPrecondition, "the state is that of another pipeline: {theirs}, not {ours}");
    }
    let mut input = dataset.recipe.open();
    input.sync(&mut state)?;
    if state.tensors.is_empty() { Ok(input) } else { Err(misfit()) }
}

/// The ops from the last to the first source.
fn outline(dataset: &Dataset) -> Bytes {
    let earlier = std::iter::successors(dataset.inputs().next(), |it| it.inputs().next());
    let ops = [dataset.op().to_owned()].into_iter().chain(earlier.map(|it| it.op().into()));
    Vec::from_iter(ops).join(" < ").into()
}

pub fn misfit() -> Error {
    error!(DataLoss, "the saved state does not fit the iterator's dataset")
}

impl State<'_, '_> {
    /// A cursor that may not be open. When it is restored, `open` makes it again.
    pub fn child<C: Saved>(
        &mut self,
        child: &mut Option<C>,
        open: impl FnOnce(&Env) -> Result<C>,
    ) -> Result<()> {
        let mut is_open = child.is_some();
        is_open.sync(self)?;
        if !self.is_saving {
            *child = is_open.then(|| open(self.env)).transpose()?;
        }
        child.iter_mut().try_for_each(|child| child.sync(self))
    }

    fn pop(&mut self) -> Result<Tensor> {
        self.tensors.pop_front().ok_or_else(misfit)
    }
}

/// A value that is saved whole.
pub trait Plain: Sized {
    fn save(&self, state: &mut State) -> Result<()>;
    fn load(state: &mut State) -> Result<Self>;
}

impl<T: Plain> Saved for T {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        if !state.is_saving {
            *self = T::load(state)?;
            return Ok(());
        }
        self.save(state)
    }
}

macro_rules! scalars {
    ($($type:ty as $stored:ty: $to:expr, $from:expr;)*) => {$(
        impl Plain for $type {
            fn save(&self, state: &mut State) -> Result<()> {
                state.tensors.push_back(Tensor::scalar::<$stored>($to(self))?);
                Ok(())
            }

            fn load(state: &mut State) -> Result<Self> {
                state.pop()?.item::<$stored>().map($from).map_err(|_| misfit())
            }
        }
    )*};
}

scalars! {
    bool as Bool: |&flag| Bool::from(flag), |flag| flag.get();
    i64 as i64: Clone::clone, Clone::clone;
    u64 as u64: Clone::clone, Clone::clone;
    usize as u64: |&count| count as u64, |&count| count as usize;
    Bytes as Bytes: Clone::clone, Clone::clone;
}

/// A dataset among an element's components is saved as its graph.
impl Plain for Tensor {
    fn save(&self, state: &mut State) -> Result<()> {
        let is_dataset = matches!(self.dtype(), DType::Variant | DType::Resource);
        is_dataset.save(state)?;
        if !is_dataset {
            state.tensors.push_back(self.clone());
            return Ok(());
        }
        let unsupported = |_| {
            error!(Unimplemented, "a buffered {} that is no dataset cannot be saved", self.dtype())
        };
        graph::encode(&Dataset::of(self).map_err(unsupported)?)?.save(state)
    }

    fn load(state: &mut State) -> Result<Self> {
        match bool::load(state)? {
            true => graph::decode(state.env.context, state.functions, &Bytes::load(state)?),
            false => state.pop(),
        }
    }
}

impl<T: Plain> Plain for Option<T> {
    fn save(&self, state: &mut State) -> Result<()> {
        self.is_some().save(state)?;
        self.iter().try_for_each(|value| value.save(state))
    }

    fn load(state: &mut State) -> Result<Self> {
        bool::load(state)?.then(|| T::load(state)).transpose()
    }
}

impl<T: Plain> Plain for Result<T> {
    fn save(&self, state: &mut State) -> Result<()> {
        match self {
            Ok(value) => 0i64.save(state).and_then(|()| value.save(state)),
            Err(error) => (error.code() as i64, Bytes::from(error.to_string())).save(state),
        }
    }

    fn load(state: &mut State) -> Result<Self> {
        Ok(match i64::load(state)? {
            0 => Ok(T::load(state)?),
            code => Err(Error::new(
                Code::from_number(code as i32),
                String::from_utf8_lossy(&Bytes::load(state)?),
            )),
        })
    }
}

impl<A: Plain, B: Plain> Plain for (A, B) {
    fn save(&self, state: &mut State) -> Result<()> {
        self.0.save(state).and_then(|()| self.1.save(state))
    }

    fn load(state: &mut State) -> Result<Self> {
        Ok((A::load(state)?, B::load(state)?))
    }
}

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<T: Plain> Plain for $list {
            fn save(&self, state: &mut State) -> Result<()> {
                self.len().save(state)?;
                self.iter().try_for_each(|item| item.save(state))
            }

            fn load(state: &mut State) -> Result<Self> {
                (0..usize::load(state)?).map(|_| T::load(state)).collect()
            }
        }
    )*};
}

lists!(Vec<T>, VecDeque<T>, Arc<[T]>);

impl<K: Plain + Ord, V: Plain> Plain for BTreeMap<K, V> {
    fn save(&self, state: &mut State) -> Result<()> {
        self.len().save(state)?;
        self.iter().try_for_each(|(key, value)| key.save(state).and_then(|()| value.save(state)))
    }

    fn load(state: &mut State) -> Result<Self> {
        Ok(Vec::<(K, V)>::load(state)?.into_iter().collect())
    }
}
