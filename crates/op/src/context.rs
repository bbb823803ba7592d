//! What a running kernel can use.

use std::cell::RefCell;

use weir_core::{Arena, DType, Element, Result, Tensor};
use weir_kernels::Pool;

use crate::Resources;

pub struct Context<'a> {
    pub pool: &'a Pool,
    pub resources: &'a Resources,
    arena: RefCell<&'a mut Arena>,
}

impl<'a> Context<'a> {
    pub fn new(pool: &'a Pool, resources: &'a Resources, arena: &'a mut Arena) -> Self {
        Self { pool, resources, arena: RefCell::new(arena) }
    }

    /// A tensor to fill. Plain elements hold stale values, so every one must be written.
    #[inline]
    pub fn allocate(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        self.arena.borrow_mut().allocate(dtype, dims)
    }

    pub fn zeros(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let mut tensor = self.allocate(dtype, dims)?;
        if dtype.is_plain() {
            tensor.bytes_mut()?.fill(0);
        }
        Ok(tensor)
    }

    pub fn scalar<T: Element>(&self, element: T) -> Result<Tensor> {
        let mut tensor = self.allocate(T::DTYPE, &[])?;
        tensor.elements_mut()?[0] = element;
        Ok(tensor)
    }

    /// `tensor` if nothing else can see it, and otherwise a copy.
    #[inline]
    pub fn writable(&self, tensor: Tensor) -> Result<Tensor> {
        if tensor.is_writable() {
            return Ok(tensor);
        }
        let mut copy = self.allocate(tensor.dtype(), tensor.dims())?;
        copy.copy_from(&tensor)?;
        Ok(copy)
    }

    /// Offers the memory of a temporary, or of an input that was taken, to later steps.
    #[inline]
    pub fn recycle(&self, tensor: Tensor) {
        self.arena.borrow_mut().recycle(tensor);
    }
}
