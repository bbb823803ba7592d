//! Making and reading constants.

use weir_core::{Arena, Bytes, DType, Result, Tensor};
use weir_graph::{Attr, Attrs, Edge, Fact};
use weir_op::Context;
use weir_op::engine::cast::converted;
use weir_stablehlo::Elements;

use super::Terms;

impl Terms<'_> {
    /// A small one.
    pub fn constant(&self, tensor: &Tensor) -> Result<Edge> {
        let contents = format!("{}{:?}{:x?}", tensor.dtype(), tensor.dims(), tensor.bytes()?);
        let key = ("Const", Vec::new(), contents);
        if let Some(known) = self.formulas.borrow().get(&key) {
            return Ok(known[0]);
        }
        let edge = self.new_constant(tensor)?;
        self.formulas.borrow_mut().insert(key, vec![edge]);
        Ok(edge)
    }

    /// See [`Elements::stored`]. A function that is called often still holds its weights once.
    pub fn stored(&self, elements: &Elements) -> Result<Edge> {
        let address = std::ptr::from_ref(elements).addr();
        if let Some(&known) = self.large_constants.borrow().get(&address) {
            return Ok(known);
        }
        let tensor = elements.stored()?;
        if tensor.len() <= Fact::MAX_ELEMENTS {
            return self.constant(&tensor);
        }
        let edge = self.new_constant(&tensor)?;
        self.large_constants.borrow_mut().insert(address, edge);
        Ok(edge)
    }

    fn new_constant(&self, tensor: &Tensor) -> Result<Edge> {
        let attrs = [("dtype", Attr::Type(tensor.dtype())), ("value", Attr::tensor(tensor)?)];
        Ok(self.add("Const", &[], Attrs::from_iter(attrs), 0)?.1[0])
    }

    pub fn text(&self, text: &str) -> Result<Edge> {
        self.new_constant(&Tensor::scalar(Bytes::from(text.to_owned()))?)
    }

    pub fn float(&self, dtype: DType, number: f64) -> Result<Edge> {
        self.constant(&convert(&Tensor::scalar(number)?, dtype)?)
    }

    /// It wraps around in a narrower type.
    pub fn int(&self, dtype: DType, int: i64) -> Result<Edge> {
        self.constant(&convert(&Tensor::scalar(int)?, dtype)?)
    }

    /// A vector of axes.
    pub fn axis_list(&self, axes: &[usize]) -> Result<Edge> {
        let ints = Vec::from_iter(axes.iter().map(|&axis| axis as i32));
        self.constant(&Tensor::new(&[ints.len()], &ints)?)
    }

    pub fn axis(&self, axis: usize) -> Result<Edge> {
        self.int(DType::I32, axis as i64)
    }

    /// The number that `x` is, if it is a real scalar constant.
    pub fn number(&self, x: Edge) -> Option<f64> {
        let is_real = !self.dtype(x).is_complex();
        let known = self.value(x).filter(|known| is_real && known.rank() == 0)?;
        convert(&known, DType::F64).ok()?.item().ok().copied()
    }

    pub fn is(&self, x: Edge, number: f64) -> bool {
        self.number(x) == Some(number)
    }
}

fn convert(tensor: &Tensor, dtype: DType) -> Result<Tensor> {
    match tensor.dtype() == dtype {
        true => Ok(tensor.clone()),
        false => converted(&Context::detached(&mut Arena::default()), tensor, dtype),
    }
}
