//! The gradients of matrix products and `Einsum`.

use weir_core::PartialShape;
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

/// A factor, and whether it is flipped.
type Factor<'a> = (Term<'a>, bool);

pub fn matmul(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    let flips = [op.attr("transpose_a"), op.attr("transpose_b")];
    op.give(0, || product(MATMUL, for_left(dy, b.cast(dy.dtype()).conj(), flips)).cast(a.dtype()));
    op.give(1, || product(MATMUL, for_right(a.cast(dy.dtype()).conj(), dy, flips)).cast(b.dtype()));
}

pub fn batch_matmul(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    let flips @ [flips_a, _] = [op.attr("adj_x"), op.attr("adj_y")];
    op.give(0, || {
        let each = product(BATCH_MATMUL, for_left(dy, b.cast(dy.dtype()), flips));
        each.unbroadcast(a, &[batch_shape(b)]).cast(a.dtype())
    });
    op.give(1, || {
        let a = a.cast(dy.dtype());
        // Weights that the whole batch shares take one tall product, not one for each matrix.
        if b.static_shape().rank() == Some(2) && !flips_a {
            return product(BATCH_MATMUL, for_right(tall(a), tall(dy), flips)).cast(b.dtype());
        }
        let each = product(BATCH_MATMUL, for_right(a, dy, flips));
        each.unbroadcast(b, &[batch_shape(a)]).cast(b.dtype())
    });
}

/// An op, and its attributes that flip each factor.
const MATMUL: [&str; 3] = ["MatMul", "transpose_a", "transpose_b"];
const BATCH_MATMUL: [&str; 3] = ["BatchMatMulV2", "adj_x", "adj_y"];

fn product<'a>([op, first, second]: [&'a str; 3], [a, b]: [Factor<'a>; 2]) -> Term<'a> {
    Call::new(op, [a.0, b.0]).with(first, Attr::Bool(a.1)).with(second, Attr::Bool(b.1)).output()
}

fn for_left<'a>(dy: Term<'a>, b: Term<'a>, [flips_a, flips_b]: [bool; 2]) -> [Factor<'a>; 2] {
    if flips_a { [(b, flips_b), (dy, true)] } else { [(dy, false), (b, !flips_b)] }
}

fn for_right<'a>(a: Term<'a>, dy: Term<'a>, [flips_a, flips_b]: [bool; 2]) -> [Factor<'a>; 2] {
    if flips_b { [(dy, true), (a, flips_a)] } else { [(a, !flips_a), (dy, false)] }
}

/// The rows of all the matrices, as one.
fn tall(x: Term<'_>) -> Term<'_> {
    x.reshape(Term::pack([x.shape().before(-1).product(0), x.dim(-1)]))
}

/// What `x` stretches the other factor to: its own last two axes take no part.
fn batch_shape(x: Term<'_>) -> PartialShape {
    let shape = x.static_shape();
    let batch = shape.dims().and_then(|dims| dims.split_last_chunk::<2>());
    match batch {
        Some(([], _)) => PartialShape::scalar(),
        Some((batch, _)) => PartialShape::new([batch, &[Some(1); 2]].concat()),
        None => PartialShape::UNKNOWN,
    }
}

/// An operand's gradient is the einsum in which it and the output change places.
pub fn einsum(op: &Backward<'_>) {
    let mut equation = op.attr::<&str>("equation").replace(' ', "");
    let has_batch = equation.rsplit("->").next().is_some_and(|output| output.contains("..."));
    if !has_batch {
        equation = equation.replace("...", "");
    }
    let (inputs, output) = equation.split_once("->").unwrap_or((&equation, ""));
    let operands: Vec<_> = inputs.split(',').zip(op.inputs()).collect();
    for (index, &(own, x)) in operands.iter().enumerate().filter(|&(index, _)| op.wants(index)) {
        let other = operands.get(1 - index.min(1)).filter(|_| operands.len() > 1);
        let mut factors = vec![(output, op.dy())];
        factors.extend(other.map(|&(subscripts, other)| (subscripts, other.conj())));
        let target =
            if has_batch && !own.contains("...") { format!("...{own}") } else { own.into() };
        let is_present = |label: &char| factors.iter().any(|(labels, _)| labels.contains(*label));
        let present: String = target.chars().filter(is_present).collect();
        let mut gradient = contract(&factors, &present);
        if present != target {
            // The axes that only this operand has were summed, so its gradient repeats along them.
            gradient = contract(&[(&present, gradient), (own, apply("OnesLike", [x]))], &target);
        }
        if other.is_some_and(|(subscripts, _)| subscripts.contains("...")) {
            let (shape, start) = (x.shape(), own.find("...").unwrap_or(0) as i32);
            let batches = [shape.onward(start), gradient.shape().onward(start)];
            gradient = gradient.sum(apply("BroadcastGradientArgs", batches) + start).reshape(shape);
        }
        op.give(index, || gradient);
    }
}

fn contract<'a>(factors: &[(&str, Term<'a>)], output: &str) -> Term<'a> {
    let (subscripts, terms): (Vec<_>, Vec<_>) = factors.iter().copied().unzip();
    let equation = format!("{}->{output}", subscripts.join(","));
    Call::new("Einsum", terms).with_text("equation", &equation).output()
}
