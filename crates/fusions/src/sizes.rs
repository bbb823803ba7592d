//! Spares a `Reshape` the arithmetic on its input's own shape, as around `tensordot` and `Flatten`.

use weir_core::{Arena, MAX_RANK, Tensor};
use weir_graph::Attrs;
use weir_op::Context;
use weir_op::program::{Program, ValueId};

/// Arithmetic that is nested deeper than this is not followed.
const MAX_DEPTH: usize = 5;
/// Nor is arithmetic on more values, where each counts as often as it is read.
const MAX_VISITS: usize = 128;

/// A number times the sizes of some axes, which are known only in a run.
#[derive(Clone, PartialEq)]
struct Size {
    factor: i64,
    /// In order.
    axes: Vec<usize>,
}

impl Size {
    fn known(factor: i64) -> Self {
        Self { factor, axes: Vec::new() }
    }

    fn product(sizes: &[Self]) -> Option<Self> {
        let factor = sizes.iter().try_fold(1i64, |all, size| all.checked_mul(size.factor))?;
        let mut axes = Vec::from_iter(sizes.iter().flat_map(|size| size.axes.clone()));
        axes.sort_unstable();
        Some(Self { factor, axes })
    }
}

/// If the target is sure to fit and has one size that varies, -1 says the same.
pub fn leave_size_open(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value).filter(|step| step.op() == Some("Reshape"))?;
    let (node, [x, target]) = (step.node.clone(), step.inputs[..].try_into().ok()?);
    let mut visits_left = MAX_VISITS;
    let sizes = sizes(program, target, x, MAX_DEPTH, &mut visits_left)?;
    let suits = program[target].fact.shape.rank() == Some(1)
        && sizes.iter().filter(|size| !size.axes.is_empty()).count() == 1
        && sizes.iter().all(|size| size.factor > 0)
        && Size::product(&sizes)? == Size::product(&shape(program, x)?)?;
    let open = |size: &Size| if size.axes.is_empty() { size.factor } else { -1 };
    let open = suits.then(|| Vec::from_iter(sizes.iter().map(open)))?;
    let target = program.constant(&node, Tensor::new(&[open.len()], &open).ok()?);
    program.emit(&node.name, "Reshape", Attrs::default(), &[x, target]).ok()
}

fn shape(program: &Program, x: ValueId) -> Option<Vec<Size>> {
    let size = |(axis, dim): (usize, &Option<usize>)| match *dim {
        Some(size) => Size::known(size as i64),
        None => Size { factor: 1, axes: vec![axis] },
    };
    Some(program[x].fact.shape.dims()?.iter().enumerate().map(size).collect())
}

/// The elements of the integer `value`, if they follow from the shape of `x`.
fn sizes(
    program: &Program,
    value: ValueId,
    x: ValueId,
    depth: usize,
    visits_left: &mut usize,
) -> Option<Vec<Size>> {
    *visits_left = visits_left.checked_sub(1)?;
    if program[value].fact.shape.element_count()? > MAX_RANK {
        return None;
    }
    if let Some(ints) = program[value].fact.ints() {
        return Some(ints.into_iter().map(Size::known).collect());
    }
    let step = program.source(value)?;
    let mut of = |value| sizes(program, value, x, depth.checked_sub(1)?, visits_left);
    let moved = match step.op()? {
        "Shape" if step.inputs[0] == x => return shape(program, x),
        "Prod" if program[value].fact.shape.rank() == Some(0) => {
            return Some(vec![Size::product(&of(step.inputs[0])?)?]);
        }
        "StridedSlice" | "GatherV2" => 1,
        "Pack" => step.inputs.len(),
        "ConcatV2" => step.inputs.len() - 1,
        _ => return None,
    };
    // The op's own kernel moves the positions of the sizes, and so tells where each ends up.
    let (mut all, mut inputs) = (Vec::new(), Vec::new());
    for &input in &step.inputs[..moved] {
        let (start, fact) = (all.len() as i64, &program[input].fact);
        all.extend(of(input)?);
        let positions = Vec::from_iter(start..all.len() as i64);
        let dtype = Some(fact.dtype).filter(|dtype| dtype.is_index())?;
        inputs.push(Tensor::from_ints(dtype, &fact.shape.to_known()?, &positions).ok()?);
    }
    for &input in &step.inputs[moved..] {
        inputs.push(program[input].fact.value()?.clone());
    }
    let kernel = program.registry.kernel(&step.node).ok()?;
    let positions = kernel.call(&Context::detached(&mut Arena::default()), inputs).ok()?;
    positions[0].to_ints().ok()?.iter().map(|&at| all.get(at as usize).cloned()).collect()
}
