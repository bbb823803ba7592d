//! Makes a dataset op of a function from its arguments, by name, to a recipe.

use std::sync::Arc;

use weir_core::{Bool, Bytes, DType, Element, Result, ResultExt, Tensor, bail, ensure};
use weir_graph::signature::{Arg, ArgType};
use weir_graph::{Attr, Fact, FromAttr, Node};
use weir_op::state::scalar;
use weir_op::{Functions, Inputs, Kernel};

use crate::dataset::{Dataset, Form, Origin, Recipe};
use crate::function::{Callee, Function};

/// Asks for as much parallelism or buffering as suits the machine.
pub const AUTOTUNE: i64 = -1;

/// The row of a dataset op. It runs every time, since each dataset has seeds and caches of its own.
macro_rules! dataset {
    ($name:literal, $build:expr) => {
        weir_op::Op::functional($name, $crate::args::shape, |node, functions| {
            $crate::args::kernel(node, functions, $build)
        })
        .with_effects(weir_op::Effects::Volatile)
    };
}
pub(crate) use dataset;

/// What the runs of one node share.
pub struct Site {
    pub node: Arc<Node>,
    pub functions: Arc<dyn Functions>,
    pub form: Arc<Form>,
    callees: Vec<(String, Arc<Callee>)>,
}

pub struct Args<'a> {
    pub site: &'a Site,
    inputs: Vec<Tensor>,
}

pub fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    const SCALARS: [&str; 4] = ["compression_type", "field_delim", "filename", "na_value"];
    const VECTORS: [&str; 7] = [
        "batch_sizes",
        "byte_offsets",
        "dense_shape",
        "exclude_cols",
        "indices",
        "row_shape",
        "select_cols",
    ];
    let is_scalar = |Arg { name, dtype, count_attr, .. }: &Arg| match dtype {
        ArgType::Fixed(DType::String) => SCALARS.contains(&&**name),
        ArgType::Fixed(DType::Variant | DType::Resource) => false,
        ArgType::Fixed(_) => count_attr.is_none() && !VECTORS.contains(&&**name),
        _ => false,
    };
    for (arg, facts) in node.signature().deal(inputs, node.attrs())? {
        if is_scalar(arg) {
            facts[0].shape.with_rank::<0>().within(|| format!("argument '{}'", arg.name))?;
        }
    }
    Ok(vec![Fact::scalar()])
}

pub fn kernel(
    node: &Node,
    functions: &Arc<dyn Functions>,
    build: fn(&Args) -> Result<Recipe>,
) -> Result<Kernel> {
    let site = Site::new(node, functions)?;
    Ok(Kernel::new(move |_, inputs| {
        let args = site.args(inputs)?;
        let recipe = build(&args)?;
        let (node, functions) = (site.node.clone(), site.functions.clone());
        Dataset::tensor(
            recipe,
            Origin::Op { node, inputs: args.inputs, functions },
            site.form.clone(),
        )
    }))
}

impl Site {
    pub fn new(node: &Node, functions: &Arc<dyn Functions>) -> Result<Self> {
        let mut callees = Vec::new();
        for (name, attr) in node.attrs().iter() {
            if let Attr::Function(function) = attr {
                callees.push((name.into(), Callee::new(functions, function)?));
            }
        }
        let (node, form) = (Arc::new(node.clone()), Arc::new(Form::of(node)?));
        Ok(Self { node, functions: functions.clone(), form, callees })
    }

    pub fn args(&self, inputs: &mut Inputs) -> Result<Args<'_>> {
        let inputs = (0..inputs.len()).map(|index| inputs.take(index).into_private());
        Ok(Args { site: self, inputs: inputs.collect::<Result<_>>()? })
    }
}

impl Args<'_> {
    pub fn attr<'a, T: FromAttr<'a>>(&'a self, name: &str) -> Result<T> {
        self.site.node.attr(name)
    }

    /// Empty if this version of the op has no such argument.
    pub fn list(&self, name: &str) -> &[Tensor] {
        let shares = self.site.node.signature().deal(&self.inputs, self.site.node.attrs());
        shares
            .into_iter()
            .flatten()
            .find(|(arg, _)| arg.name == name)
            .map_or(&[], |(_, share)| share)
    }

    pub fn tensor(&self, name: &str) -> Result<&Tensor> {
        match self.list(name) {
            [tensor] => Ok(tensor),
            _ => bail!(Internal, "there is no argument '{name}'"),
        }
    }

    /// The default if this version of the op has no such argument.
    pub fn scalar<T: Element + Default>(&self, name: &str) -> Result<T> {
        let value = self.list(name).first().map(|tensor| scalar::<T>(tensor).cloned());
        Ok(value.transpose().within(|| format!("argument '{name}'"))?.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        self.scalar::<Bool>(name).map(Bool::get)
    }

    pub fn positive(&self, name: &str) -> Result<usize> {
        let number = self.scalar::<i64>(name)?;
        ensure!(number > 0, "{name} must be greater than zero, not {number}");
        Ok(number as usize)
    }

    /// A positive number, or with [`AUTOTUNE`] that of the cores.
    pub fn parallelism(&self, name: &str) -> Result<usize> {
        let tensor = self.tensor(name)?;
        match tensor.with_rank::<0>().and(tensor.to_int())? {
            AUTOTUNE => Ok(weir_kernels::available_cores()),
            number @ 1.. => Ok(number as usize),
            number => bail!(InvalidArgument, "{name} must be greater than zero, not {number}"),
        }
    }

    /// A string scalar or vector.
    pub fn strings(&self, name: &str) -> Result<Arc<[Bytes]>> {
        let tensor = self.tensor(name)?;
        ensure!(tensor.rank() <= 1, "{name} must be a scalar or a vector, not {:?}", tensor.dims());
        Ok(tensor.elements()?.into())
    }

    /// The op's first input.
    pub fn dataset(&self) -> Result<Arc<Dataset>> {
        Dataset::of(&self.inputs[0])
    }

    pub fn input(&self) -> Result<Recipe> {
        Ok(self.dataset()?.recipe.clone())
    }

    /// The function in the attribute `name`, with what it captures.
    pub fn function(&self, name: &str) -> Result<Function> {
        let Some((_, callee)) = self.site.callees.iter().find(|(known, _)| known == name) else {
            bail!(InvalidArgument, "attribute '{name}' must be a function");
        };
        let captures =
            [self.list("other_arguments"), self.list(&format!("{name}_other_arguments"))];
        Ok(Function::new(callee, captures.concat()))
    }
}
