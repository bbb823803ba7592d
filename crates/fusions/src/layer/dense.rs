//! The weights of a product, and the product.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weir_core::{DType, Dims, Result, Tensor, element_count, ensure, error};
use weir_kernels::Epilogue;
use weir_kernels::gemm::{Matrix, PackedMatrix, gemm, gemm_unpacked};
use weir_op::Context;

/// Weights of this many values stay in no cache, so one row streams them as fast unpacked.
const LARGE: usize = 1 << 20;

/// A product that turns the input's last dimensions into others.
#[derive(Clone, Debug)]
pub struct Contraction {
    pub consumed: Dims,
    pub produced: Dims,
    /// Whether the weights have the produced dimensions first.
    pub is_transposed: bool,
    /// The ranks that the op accepts for its input.
    pub ranks: std::ops::RangeInclusive<usize>,
}

#[derive(Debug)]
pub struct Dense {
    contraction: Contraction,
    depth: usize,
    columns: usize,
    /// Large weights get no packed copy until a product of several rows needs one. Both forms give
    /// the same bits.
    plain: Mutex<Option<Tensor>>,
    packed: OnceCell<Arc<PackedMatrix>>,
}

impl Dense {
    pub fn new(contraction: &Contraction, plain: &Tensor) -> Result<Self> {
        let Contraction { consumed, produced, is_transposed, .. } = contraction;
        let (depth, columns) = (element_count(consumed)?, element_count(produced)?);
        let fits = depth.checked_mul(columns) == Some(plain.len());
        ensure!(fits, "weights of shape {:?} are not {depth} by {columns}", plain.dims());
        let packs_now = plain.len() < LARGE || *is_transposed || plain.is_exposed();
        let (plain, packed) = (Mutex::new(Some(plain.clone())), OnceCell::new());
        let dense = Self { contraction: contraction.clone(), depth, columns, plain, packed };
        if packs_now {
            dense.packed()?;
        }
        Ok(dense)
    }

    pub fn output_dims(&self, input: &[usize]) -> Result<Dims> {
        let Contraction { consumed, produced, ranks, .. } = &self.contraction;
        let kept = input.strip_suffix(&consumed[..]).filter(|_| ranks.contains(&input.len()));
        ensure!(
            kept.is_some(),
            "cannot multiply {input:?} by weights that take {consumed:?} to {produced:?}"
        );
        let mut dims = Dims::from_slice(kept.unwrap_or_default());
        dims.extend_from_slice(produced);
        Ok(dims)
    }

    pub fn multiply(
        &self,
        context: &Context<'_>,
        input: &Tensor,
        epilogue: &Epilogue<'_>,
    ) -> Result<Tensor> {
        let Self { depth, columns, .. } = *self;
        let mut output = context.allocate(DType::F32, &self.output_dims(input.dims())?)?;
        let fits = [epilogue.scale, epilogue.bias].iter().flatten().all(|row| row.len() == columns);
        ensure!(fits, "the scale and the bias must have {columns} elements");
        let rows = Matrix::new(input.elements()?, input.len() / depth, depth);
        context.count_products(output.len(), depth);
        let (pool, out) = (context.pool, output.elements_mut()?);
        let may_stay_plain = input.len() <= depth && self.packed.get().is_none();
        match may_stay_plain.then(|| self.plain.lock().clone()).flatten() {
            Some(plain) => gemm_unpacked(pool, rows, self.matrix(&plain)?, out, columns, epilogue),
            None => gemm(pool, rows, self.packed()?, out, columns, epilogue),
        }?;
        Ok(output)
    }

    fn packed(&self) -> Result<&PackedMatrix> {
        let packed = self.packed.get_or_try_init(|| -> Result<_> {
            let mut kept = self.plain.lock();
            let plain = kept.as_ref().ok_or_else(|| error!(Internal, "the weights are gone"))?;
            let pack = || -> Result<_> { Ok(PackedMatrix::new(self.matrix(plain)?)?) };
            let packed = plain.derived((self.depth, self.contraction.is_transposed), pack)?;
            *kept = None;
            Ok(packed)
        });
        Ok(packed?)
    }

    fn matrix<'a>(&self, plain: &'a Tensor) -> Result<Matrix<'a>> {
        Ok(match self.contraction.is_transposed {
            true => Matrix::new(plain.elements()?, self.columns, self.depth).transposed(),
            false => Matrix::new(plain.elements()?, self.depth, self.columns),
        })
    }
}
