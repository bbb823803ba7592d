//! One use of an op, as the function that lowers it sees it.

use std::cell::RefCell;
use std::sync::Arc;

use weir_core::{
    DType, PartialShape, Result, Tensor, axis_index, bail, element_count, ensure, error,
};
use weir_graph::{Attr, Fact, FromAttr, Node};
use weir_op::Outputs;
use weir_op::state::same_type;

use super::{Folder, State, Value};
use crate::hlo::{Array, Module};

/// The op's shape function has accepted the inputs.
pub struct Site<'m> {
    pub node: Arc<Node>,
    pub inputs: Vec<Value<'m>>,
    pub module: &'m Module,
    pub(super) folder: &'m Folder,
    pub(super) state: RefCell<State<'m>>,
}

impl<'m> Site<'m> {
    pub fn attr<'a, T: FromAttr<'a>>(&'a self, name: &str) -> Result<T> {
        self.node.attr(name)
    }

    pub fn array(&self, index: usize) -> Result<Array<'m>> {
        self.inputs[index].array()
    }

    /// The first `N` inputs.
    pub fn arrays<const N: usize>(&self) -> Result<[Array<'m>; N]> {
        let arrays = self.inputs[..N].iter().map(Value::array).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| arrays[index]))
    }

    /// The first `N` inputs, with narrow floats [widened](Array::wide). Outputs are narrowed again.
    pub fn wide<const N: usize>(&self) -> Result<[Array<'m>; N]> {
        Ok(self.arrays()?.map(Array::wide))
    }

    /// Like [`Self::wide`], for a formula that does not hold for complex numbers.
    pub fn real<const N: usize>(&self) -> Result<[Array<'m>; N]> {
        if self.array(0)?.dtype().is_complex() {
            bail!(Unimplemented, "the op is not compiled for complex numbers");
        }
        self.wide()
    }

    /// An input that must have rank 0.
    pub fn scalar(&self, index: usize) -> Result<Array<'m>> {
        let array = self.array(index)?;
        ensure!(array.rank() == 0, "input {index} must be a scalar");
        Ok(array)
    }

    /// The elements of an input, which become part of the executable.
    pub fn tensor(&self, index: usize) -> Result<Tensor> {
        self.folder.value(self.array(index)?)
    }

    /// The elements of an input, if they are part of the executable anyway.
    pub fn known(&self, index: usize) -> Option<Tensor> {
        self.folder.known(self.array(index).ok()?)
    }

    pub fn ints(&self, index: usize) -> Result<Vec<i64>> {
        Ok(self.tensor(index)?.to_ints()?.to_vec())
    }

    /// An input that spells a shape.
    pub fn sizes(&self, index: usize) -> Result<Vec<usize>> {
        Ok(self.tensor(index)?.to_dims()?.to_vec())
    }

    /// An input that names one of `rank` axes.
    pub fn axis(&self, index: usize, rank: usize) -> Result<usize> {
        axis_index(self.tensor(index)?.to_int()?, rank)
    }

    pub fn output_type(&self, index: usize) -> DType {
        self.node.outputs()[index].dtype
    }

    /// The shape that inference gives an output, from the inputs that are constants by now.
    pub fn output_dims(&self, index: usize) -> Result<Vec<usize>> {
        let dims = self.facts()?[index].shape.to_known();
        let dims =
            dims.ok_or_else(|| error!(Unimplemented, "the shape of an output is not known"))?;
        element_count(&dims).map(|_| dims.to_vec())
    }

    /// The node, with this type for its attribute `T`.
    pub fn retyped(&self, dtype: DType) -> Result<Node> {
        let mut attrs = self.node.attrs().clone();
        attrs.set("T", Attr::Type(dtype));
        self.node.with_attrs(attrs)
    }

    /// Runs one of our own kernels, to learn what it does.
    pub fn probe(&self, node: &Node, inputs: Vec<Tensor>) -> Result<Outputs> {
        self.folder.run(node, inputs)
    }

    /// Notes that the op's kernel fails unless every element of `condition` is true.
    pub fn require(&self, condition: Array<'m>) {
        let is_sound = &mut self.state.borrow_mut().is_sound;
        *is_sound = *is_sound & condition.all();
    }

    /// Requires that `indices` lie in `0..limit`.
    pub fn require_below(&self, indices: Array<'m>, limit: usize) {
        let known = self.folder.known(indices).and_then(|known| known.to_ints().ok());
        if !known.is_some_and(|known| known.iter().all(|index| (0..limit as i64).contains(index))) {
            let indices = indices.convert(DType::I64);
            self.require(indices.compare("GE", 0.0) & indices.compare("LT", limit));
        }
    }

    /// What the variable among the inputs holds, if anything.
    pub fn content(&self, index: usize) -> Result<Option<Array<'m>>> {
        Ok(self.state.borrow().variables[self.inputs[index].variable()?])
    }

    /// What a variable holds, which must be a tensor of this type.
    pub fn read(&self, index: usize, dtype: DType) -> Result<Array<'m>> {
        let missing = || error!(FailedPrecondition, "a variable is uninitialized");
        let content = self.content(index)?.ok_or_else(missing)?;
        same_type(content.dtype(), dtype).map(|()| content)
    }

    pub fn write(&self, index: usize, content: Array<'m>) -> Result<()> {
        self.state.borrow_mut().variables[self.inputs[index].variable()?] = Some(content);
        Ok(())
    }

    pub(super) fn facts(&self) -> Result<Vec<Fact>> {
        let fact = |(input, port): (&Value<'m>, &weir_graph::Port)| match input {
            Value::Array(array) => match self.folder.known(*array) {
                Some(tensor) => Fact::of(&tensor),
                None => Fact::new(array.dtype(), PartialShape::known(&array.dims())),
            },
            _ => Fact::new(port.dtype, PartialShape::UNKNOWN),
        };
        let inputs: Vec<_> = self.inputs.iter().zip(self.node.inputs()).map(fact).collect();
        self.folder.registry.infer(&self.node, &Vec::from_iter(&inputs))
    }
}
