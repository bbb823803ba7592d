//! Walks a module's operations, with terms in place of tensors. Calls are inlined.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use weir_core::{Result, ResultExt, bail, ensure, error};
use weir_graph::{Edge, FunctionRef};
use weir_op::Descent;
use weir_stablehlo::{Module, Operation, Region, TensorType, Type, ValueId};

use crate::call::Call;
use crate::rules::{self, Rule};
use crate::terms::Terms;
use crate::value::Value;

/// Calls and regions nest this deep at most, which fits a small stack.
const MAX_DEPTH: usize = 48;
/// A small module can expand exponentially, so at most this many values are read and defined.
const MAX_WORK: usize = 1 << 22;

/// What the node says about its module.
pub struct Settings<'a> {
    pub checks_shapes: bool,
    /// The TensorFlow functions that the module may call.
    pub functions: Vec<&'a FunctionRef>,
}

pub struct Interpreter<'a, 't> {
    t: &'a Terms<'t>,
    pub module: &'a Module,
    pub settings: Settings<'a>,
    /// The latest of each, which is the one in scope since functions do not recurse.
    values: RefCell<FxHashMap<ValueId, Value>>,
    /// By the term that stands for each.
    pub tuples: RefCell<FxHashMap<Edge, Vec<Value>>>,
    depth: Cell<usize>,
    work: Cell<usize>,
    /// See [`Self::map`].
    is_mapping: Cell<bool>,
}

impl<'a, 't> Interpreter<'a, 't> {
    pub fn new(t: &'a Terms<'t>, module: &'a Module, settings: Settings<'a>) -> Self {
        let (values, tuples, depth, work, is_mapping) = Default::default();
        Self { t, module, settings, values, tuples, depth, work, is_mapping }
    }

    /// What `region` returns for these arguments.
    pub fn run(&self, region: &Region, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let Some((last @ Operation { name: Some("return"), .. }, operations)) =
            region.operations.split_last()
        else {
            bail!(InvalidArgument, "a StableHLO region does not end with a return that we know");
        };
        ensure!(self.depth.get() < MAX_DEPTH, "calls and regions nest more than {MAX_DEPTH} deep");
        let _descent = Descent::begin()?;
        self.define(&region.arguments, arguments)?;
        self.depth.update(|depth| depth + 1);
        operations.iter().try_for_each(|op| self.operation(op))?;
        self.depth.update(|depth| depth - 1);
        self.operands(last)
    }

    /// Applies a region of scalars to each element of whole tensors.
    pub fn map(&self, region: &Region, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let dims = Value::common_dims(&Vec::from_iter(&arguments))?;
        let outer = self.is_mapping.replace(true);
        let results = self.run(region, arguments)?;
        self.is_mapping.set(outer);
        let fits = results.iter().all(|result| [0, dims.len()].contains(&result.rank()));
        ensure!(fits, "a region of scalars returns a tensor");
        Ok(results.into_iter().map(|result| Value { dims: dims.clone(), ..result }).collect())
    }

    pub fn find(&self, id: ValueId) -> Option<Value> {
        self.values.borrow().get(&id).cloned()
    }

    fn operation(&self, op: &Operation) -> Result<()> {
        let call = Call { t: self.t, interpreter: self, op, operands: self.operands(op)? };
        let rule = rules::find(op).ok_or_else(|| {
            let (name, producer) = (&op.stored_name, &self.module.producer);
            error!(Unimplemented, "the op '{name}' of {producer} is unknown or not supported")
        })?;
        let results = self.apply(rule, &call).and_then(|results| self.define(&op.results, results));
        // The innermost operation is the one at fault.
        if matches!(rule, Rule::Inlining(_)) { results } else { results.within(|| &op.stored_name) }
    }

    fn apply(&self, rule: Rule, call: &Call) -> Result<Vec<Value>> {
        Ok(match rule {
            Rule::Elementwise(rule) => vec![rule(call)?],
            Rule::Inlining(rule) => rule(call)?,
            _ if self.is_mapping.get() => match (call.op.name, call.result_dims()) {
                (Some("reshape" | "broadcast_in_dim"), Ok(dims)) if dims.is_empty() => {
                    call.operands.clone()
                }
                _ => bail!(Unimplemented, "a region of scalars may hold only elementwise ops"),
            },
            Rule::Single(rule) => vec![call.empty_result().map_or_else(|| rule(call), Ok)?],
            Rule::Multiple(rule) => rule(call)?,
        })
    }

    fn operands(&self, op: &Operation) -> Result<Vec<Value>> {
        self.spend(1 + op.operands.len())?;
        let values = op.operands.iter().map(|&id| self.find(id)).collect::<Option<_>>();
        values.ok_or_else(|| error!(InvalidArgument, "an operand of '{}' is unset", op.stored_name))
    }

    fn define(&self, names: &[(ValueId, Type)], values: Vec<Value>) -> Result<()> {
        let (wanted, count) = (names.len(), values.len());
        ensure!(wanted == count, "expected {wanted} StableHLO values, but got {count}");
        self.spend(count)?;
        for ((id, declared), mut value) in names.iter().zip(values) {
            if !matches!(declared, Type::Token | Type::Other) {
                let (declared, dtype) = (tensor_type(declared)?, self.t.dtype(value.core));
                ensure!(dtype == declared.dtype, "expected {}, but got {dtype}", declared.dtype);
                if !self.is_mapping.get() {
                    value = value.refined(&declared.shape)?;
                }
            }
            self.values.borrow_mut().insert(*id, value);
        }
        Ok(())
    }

    fn spend(&self, work: usize) -> Result<()> {
        self.work.update(|done| done + work);
        if self.work.get() > MAX_WORK {
            bail!(
                ResourceExhausted,
                "the StableHLO module is too large once its calls are inlined"
            );
        }
        Ok(())
    }
}

pub fn tensor_type(declared: &Type) -> Result<&TensorType> {
    match declared {
        Type::Tensor(tensor) => Ok(tensor),
        Type::Unsupported(kind) => bail!(Unimplemented, "{kind} elements are not supported"),
        Type::Token | Type::Other => bail!(InvalidArgument, "expected the type of a tensor"),
    }
}
