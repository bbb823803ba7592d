//! The gradient of GELU in one step. It reads only the input, so that the three tensors inside the
//! activation need not be kept from the forward pass.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use weir_core::Result;
use weir_kernels::{dispatch, vecmath};
use weir_op::Kernel;
use weir_op::engine::broadcast::same_shapes;
use weir_op::engine::for_chunks;
use weir_op::program::{Fused, Program, ValueId};

use crate::activation::COST;
use crate::formula::Formula;

/// What the formulas of its ops make of `tf.nn.gelu`.
static SLOPE: Formula = Formula::new(
    "AddN(
        Mul(Mul(dy, Erfc(u=Mul(Neg(x), 0.70710678))), 0.5),
        Neg(Mul(Mul(Mul(dy, Mul(0.5, x)), Mul(-1.12837917, Exp(Neg(Square(u))))), 0.70710678)))",
);

const CHUNK: usize = 1024;

struct GeluSlope;

pub fn fuse(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = SLOPE.find(program, value)?;
    let inputs = [found["dy"], found["x"]];
    let [given, wanted] = inputs.map(|input| program[input].fact.shape.to_known());
    (given? == wanted?).then(|| program.emit_like(value, GeluSlope, &inputs))
}

impl Fused for GeluSlope {
    fn name(&self) -> &'static str {
        "GeluSlope"
    }

    fn kernel(&self) -> Result<Kernel> {
        Ok(Kernel::new(|context, inputs| {
            same_shapes(inputs)?;
            let mut slopes = context.writable(inputs.take(0))?;
            let xs = inputs[1].elements::<f32>()?;
            for_chunks(context.pool, slopes.elements_mut()?, 2 * COST, &|start, part| {
                part.chunks_mut(CHUNK)
                    .zip(xs[start..].chunks(CHUNK))
                    .for_each(|(dy, x)| scale(dy, x));
            });
            Ok(slopes)
        }))
    }
}

/// The derivative of `x * cdf(x)` is `cdf(x) + x * pdf(x)`.
fn scale(slopes: &mut [f32], xs: &[f32]) {
    let [mut tails, mut bells] = [[0.0; CHUNK]; 2];
    let (tails, bells) = (&mut tails[..slopes.len()], &mut bells[..slopes.len()]);
    dispatch(
        #[inline(always)]
        || {
            for ((tail, bell), &x) in tails.iter_mut().zip(bells.iter_mut()).zip(xs) {
                (*tail, *bell) = (-x * FRAC_1_SQRT_2, -0.5 * x * x);
            }
            vecmath::erfc_in_place(tails);
            vecmath::exp_in_place(bells);
            for (((slope, tail), bell), &x) in slopes.iter_mut().zip(&*tails).zip(&*bells).zip(xs) {
                *slope *= 0.5 * (tail + x * bell * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2));
            }
        },
    );
}
