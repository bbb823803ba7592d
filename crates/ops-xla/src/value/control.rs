//! Values that pass through a loop, and the tokens that order effects.

use weir_core::{DType, Result, Tensor};
use weir_graph::Edge;

use super::Value;
use crate::terms::{Size, Terms};

impl Terms<'_> {
    /// A value of the type and shape of `like`. See [`Self::unknown`].
    pub fn unknown_like(&self, like: &Value) -> Result<Value> {
        let core = self.unknown(self.dtype(like.core), Size::shape(&like.dims))?;
        Ok(Value::whole(core, like.dims.clone()))
    }

    /// The last values of a loop's variables, which keep their shapes.
    pub fn repeat(
        &self,
        firsts: &[Value],
        goes_on: impl FnOnce(&[Value]) -> Result<Edge>,
        body: impl FnOnce(&[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let now =
            firsts.iter().map(|first| self.unknown_like(first)).collect::<Result<Vec<_>>>()?;
        let test = self.loop_block(|| Ok(vec![goes_on(&now)?]))?;
        let body = self.loop_block(|| self.all_dense(&body(&now)?))?;
        let variables = Vec::from_iter(now.iter().map(|variable| variable.core));
        let lasts = self.close_loop(&variables, &self.all_dense(firsts)?, [test, body])?;
        Ok(now.iter().zip(lasts).map(|(variable, last)| variable.with_core(last)).collect())
    }

    /// Tokens put effects in order. Ours run in the order in which they were made.
    pub fn token(&self) -> Result<Value> {
        Ok(Value::scalar(self.constant(&Tensor::zeros(DType::QI8, &[])?)?))
    }

    /// No StableHLO tensor has the type of our tokens.
    pub fn is_token(&self, value: &Value) -> bool {
        self.dtype(value.core) == DType::QI8
    }
}
