//! The low-discrepancy sequence of Sobol, with the direction numbers of Joe and Kuo.

use once_cell::sync::Lazy;
use sobol::Sobol;
use sobol::params::JoeKuoD6;
use weir_core::{DType, PartialShape, Result, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::shape::require_scalars;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[Op::new("SobolSample", shape, kernel)];

const MAX_DIMENSIONS: i64 = 21_200;
const BITS: usize = u32::BITS as usize;

/// The tables are compressed, so the long one is opened only if the short one will not do.
static SHORT_TABLE: Lazy<JoeKuoD6> = Lazy::new(JoeKuoD6::standard);
static LONG_TABLE: Lazy<JoeKuoD6> = Lazy::new(JoeKuoD6::extended);

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(inputs)?;
    let size = |at: usize| inputs[at].int().and_then(|size| size.try_into().ok());
    Ok(vec![PartialShape::new([size(1), size(0)]).into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::new(move |context, inputs| {
        let scalar = |at: usize| inputs[at].with_rank::<0>().and(inputs[at].to_int());
        let (len, count, skip) = (scalar(0)?, scalar(1)?, scalar(2)?);
        ensure!((1..=MAX_DIMENSIONS).contains(&len), "dim {len} is not in [1, {MAX_DIMENSIONS}]");
        let fits = count > 0 && skip >= 0 && count + skip < i32::MAX.into();
        ensure!(fits, "cannot give {count} points after skipping {skip}");
        let len = len as usize;
        let mut points = context.allocate(DType::F64, &[count as usize, len])?;
        let table = if len <= SHORT_TABLE.max_dims { &*SHORT_TABLE } else { &*LONG_TABLE };
        let directions = Sobol::<u32>::init_direction_vals(len, BITS, table);
        context.pool.for_rows(points.elements_mut::<f64>()?, len, 4 * len, |first, out| {
            // The origin is left out, and each point is one direction away from the one before.
            let before = skip as usize + first;
            let gray = before ^ before >> 1;
            let start = |all: &Vec<u32>| {
                (0..BITS).filter(|bit| gray >> bit & 1 == 1).fold(0, |x, bit| x ^ all[bit])
            };
            let mut point: Vec<u32> = directions.iter().map(start).collect();
            for (before, out) in (before..).zip(out.chunks_mut(len)) {
                for ((x, all), out) in point.iter_mut().zip(&directions).zip(out) {
                    *x ^= all[before.trailing_ones() as usize];
                    *out = f64::from(*x) / (1u64 << BITS) as f64;
                }
            }
        });
        cast(context, points, dtype)
    }))
}
