//! What a dataset's variant tensor holds.

use std::fmt;
use std::sync::Arc;

use weir_core::{DType, Object, Opaque, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::Node;
use weir_op::state::variant;
use weir_op::{Descent, Functions};

use crate::cursor::{Cursor, Element, Input};

/// A cursor calls the one before it, so a longer pipeline could exhaust the stack.
const MAX_DEPTH: usize = 512;
/// Each use of a dataset gets a cursor of its own, so zipping one with itself doubles their number.
const MAX_STAGES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cardinality {
    Known(u64),
    Infinite,
    Unknown,
}

impl Cardinality {
    pub fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        if let Self::Known(count) = self { Self::Known(change(count)) } else { self }
    }

    /// As ops spell it.
    pub fn number(self) -> i64 {
        match self {
            Self::Known(count) => count.try_into().unwrap_or(i64::MAX),
            Self::Infinite => -1,
            Self::Unknown => -2,
        }
    }
}

/// How to go through some elements from the start.
#[derive(Clone)]
pub struct Recipe {
    pub cardinality: Cardinality,
    open: Arc<dyn Fn() -> Input + Send + Sync>,
}

impl Recipe {
    pub fn new<C: Cursor + 'static>(
        cardinality: Cardinality,
        open: impl Fn() -> C + Send + Sync + 'static,
    ) -> Self {
        Self { cardinality, open: Arc::new(move || Input::new(open())) }
    }

    /// A stage on these elements.
    pub fn then<C: Cursor + 'static>(
        self,
        cardinality: Cardinality,
        stage: impl Fn(Input) -> C + Send + Sync + 'static,
    ) -> Self {
        Self::new(cardinality, move || stage(self.open()))
    }

    pub fn open(&self) -> Input {
        match Descent::begin() {
            Ok(_descent) => (self.open)(),
            Err(error) => Input::failing(error),
        }
    }
}

pub struct Dataset {
    pub recipe: Recipe,
    pub origin: Origin,
    pub form: Arc<Form>,
    depth: usize,
    stages: usize,
}

/// What a graph would need to make the dataset again.
pub enum Origin {
    Op {
        node: Arc<Node>,
        inputs: Vec<Tensor>,
        functions: Arc<dyn Functions>,
    },
    /// A window.
    Elements(Arc<[Element]>),
}

/// The type and shape of each component of an element.
#[derive(Clone, Debug, Default)]
pub struct Form {
    pub dtypes: Vec<DType>,
    pub shapes: Vec<PartialShape>,
}

impl Form {
    /// What a node's attributes say. Ops without them give strings.
    pub fn of(node: &Node) -> Result<Self> {
        let Ok(shapes) = node.attr::<Vec<PartialShape>>("output_shapes") else {
            return Ok(match node.attr("Tvalues") {
                Ok(dtype) => Self {
                    dtypes: vec![DType::I64, dtype, DType::I64],
                    shapes: vec![PartialShape::UNKNOWN; 3],
                },
                Err(_) => {
                    Self { dtypes: vec![DType::String], shapes: vec![PartialShape::scalar()] }
                }
            });
        };
        let dtypes: Vec<_> = node.attr("output_types").or_else(|_| node.attr("Toutput_types"))?;
        ensure!(dtypes.len() == shapes.len(), "each component needs one type and one shape");
        Ok(Self { dtypes, shapes })
    }

    /// Checks that `other` may describe the same elements. With no components, this says nothing.
    pub fn check_like(&self, other: &Self) -> Result<()> {
        let agree = |(a, b): (&PartialShape, _)| a.merge(b).is_ok();
        let fits = self.dtypes == other.dtypes && self.shapes.iter().zip(&other.shapes).all(agree);
        ensure!(
            fits || self.dtypes.is_empty(),
            "expected elements of {self}, but they are {other}"
        );
        Ok(())
    }

    pub fn check(&self, element: &[Tensor]) -> Result<()> {
        let fits = element.iter().map(Tensor::dtype).eq(self.dtypes.iter().copied())
            && element.iter().zip(&self.shapes).all(|(tensor, shape)| shape.admits(tensor.dims()));
        let shapes = || element.iter().map(|tensor| PartialShape::known(tensor.dims())).collect();
        let given =
            || Self { dtypes: element.iter().map(Tensor::dtype).collect(), shapes: shapes() };
        ensure!(fits, "expected an element of {self}, but got {}", given());
        Ok(())
    }
}

impl fmt::Display for Form {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            self.dtypes.iter().zip(&self.shapes).map(|(dtype, shape)| format!("{dtype} {shape}"));
        write!(formatter, "({})", Vec::from_iter(parts).join(", "))
    }
}

impl Dataset {
    pub fn tensor(recipe: Recipe, origin: Origin, form: Arc<Form>) -> Result<Tensor> {
        let mut dataset = Self { recipe, origin, form, depth: 0, stages: 0 };
        dataset.depth = 1 + dataset.inputs().map(|input| input.depth).max().unwrap_or(0);
        if dataset.depth > MAX_DEPTH {
            bail!(
                ResourceExhausted,
                "a pipeline cannot have more than {MAX_DEPTH} stages in a row"
            );
        }
        dataset.stages = 1 + dataset.inputs().map(|input| input.stages).sum::<usize>();
        if dataset.stages > MAX_STAGES {
            bail!(ResourceExhausted, "a pipeline cannot have more than {MAX_STAGES} stages in all");
        }
        variant(dataset)
    }

    pub fn of(tensor: &Tensor) -> Result<Arc<Self>> {
        ensure!(tensor.rank() == 0, "a dataset must be a scalar, not {:?}", tensor.dims());
        tensor.cells::<Object>()?[0].share()
    }

    pub fn op(&self) -> &str {
        match &self.origin {
            Origin::Op { node, .. } => node.op(),
            Origin::Elements(_) => "ListDataset",
        }
    }

    /// The datasets among its op's inputs.
    pub fn inputs(&self) -> impl Iterator<Item = Arc<Self>> {
        let inputs = if let Origin::Op { inputs, .. } = &self.origin { &inputs[..] } else { &[] };
        inputs
            .iter()
            .filter(|input| input.dtype() == DType::Variant)
            .filter_map(|it| Self::of(it).ok())
    }
}

impl Opaque for Dataset {}

impl fmt::Debug for Dataset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of {}", self.op(), self.form)
    }
}
