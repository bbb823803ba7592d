//! The likeliest labellings of each sequence, as sparse matrices.

use weir_core::{DType, PartialShape, Result, Tensor, axis_index, bail, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::{Context, Inputs, Kernel, Op, Outputs};

use super::beam::Beam;
use super::known_dims;

pub const OPS: &[Op] = &[
    Op::new("CTCGreedyDecoder", shape, greedy).stopping_gradients(),
    Op::new("CTCBeamSearchDecoder", shape, beam_search).stopping_gradients(),
];

#[derive(Clone, Default)]
pub struct Path {
    pub labels: Vec<i64>,
    pub score: f64,
}

/// Gets the logits of each step of one sequence, and the number of classes.
type Decode<'a> = dyn Fn(&mut dyn Iterator<Item = &[f64]>, usize) -> Result<Vec<Path>> + Sync + 'a;

fn path_count(node: &Node) -> usize {
    node.outputs().len() / 3
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([_, batch, _], paths) = (known_dims(inputs[0], inputs[1])?, path_count(node));
    let parts = [&[None, Some(2)][..], &[None], &[Some(2)]];
    let scores = [batch, Some(paths)];
    let shapes =
        parts.into_iter().flat_map(|dims| std::iter::repeat_n(dims, paths)).chain([&scores[..]]);
    Ok(shapes.map(|dims| PartialShape::new(dims.to_vec()).into()).collect())
}

/// The score is minus the sum of the chosen logits.
fn greedy(node: &Node) -> Result<Kernel> {
    let (merges, blank): (bool, i64) = (node.attr("merge_repeated")?, node.attr("blank_index")?);
    Ok(Kernel::multiple(move |context, inputs| {
        decode(context, inputs, (1, 1), &|steps, classes| {
            let blank = axis_index(blank, classes)?;
            let (mut path, mut previous) = (Path::default(), blank);
            for logits in steps {
                let best = (1..classes)
                    .fold(0, |best, class| if logits[class] > logits[best] { class } else { best });
                if best != blank && !(merges && best == previous) {
                    path.labels.push(best as i64);
                }
                (path.score, previous) = (path.score - logits[best], best);
            }
            Ok(vec![path])
        })
    }))
}

/// The score is the logarithm of a labelling's probability.
fn beam_search(node: &Node) -> Result<Kernel> {
    let (merges, width, paths): (bool, usize, _) =
        (node.attr("merge_repeated")?, node.attr("beam_width")?, path_count(node));
    Ok(Kernel::multiple(move |context, inputs| {
        let interruptions = context.interruptions;
        decode(context, inputs, (paths, width), &|steps, classes| {
            let (mut beam, mut pace) = (Beam::new(width, classes)?, interruptions.pace());
            for logits in steps {
                beam.advance(logits, &mut pace)?;
            }
            let mut best = beam.best(paths)?;
            best.iter_mut().filter(|_| merges).for_each(|path| path.labels.dedup());
            Ok(best)
        })
    }))
}

/// `each` gives `paths` paths, and weighs `width` at each step.
fn decode(
    context: &Context,
    inputs: &mut Inputs,
    (paths, width): (usize, usize),
    each: &Decode,
) -> Result<Outputs> {
    let (dims @ [time, batch, classes], [count]) = (inputs[0].with_rank()?, inputs[1].with_rank()?);
    ensure!(!inputs[0].is_empty(), "logits of shape {dims:?} are empty");
    let dtype = inputs[0].dtype();
    let logits = cast(context, inputs.take(0), DType::F64)?;
    let (logits, lengths) = (logits.elements::<f64>()?, inputs[1].elements::<i32>()?);
    if count != batch || lengths.iter().any(|&len| i64::from(len) > time as i64) {
        bail!(FailedPrecondition, "lengths {:?} do not fit logits of shape {dims:?}", inputs[1]);
    }
    let mut found = try_filled(Ok(Vec::new()), batch)?;
    context.pool.for_rows(&mut found, 1, (time * classes).saturating_mul(width), |first, found| {
        for (row, found) in (first..).zip(found) {
            let steps = logits.chunks(classes).skip(row).step_by(batch);
            *found = each(&mut steps.take(lengths[row].max(0) as usize), classes);
        }
    });
    let found = found.into_iter().collect::<Result<Vec<_>>>()?;
    let matrices =
        (0..paths).map(|rank| sparse(context, found.iter().map(|all| &all[rank].labels[..])));
    let matrices = matrices.collect::<Result<Vec<_>>>()?;
    let scores = Vec::from_iter(found.iter().flatten().map(|path| path.score));
    let scores = cast(context, Tensor::new(&[batch, paths], &scores)?, dtype)?;
    let parts = (0..3).flat_map(|part| matrices.iter().map(move |matrix| matrix[part].clone()));
    Ok(parts.chain([scores]).collect())
}

/// The indices, the values and the shape of a matrix with these rows.
fn sparse<'a>(
    context: &Context,
    rows: impl ExactSizeIterator<Item = &'a [i64]> + Clone,
) -> Result<[Tensor; 3]> {
    let lengths = rows.clone().map(<[i64]>::len);
    let (count, dims) = (lengths.clone().sum(), [rows.len(), lengths.max().unwrap_or(0)]);
    let (mut indices, mut values) =
        (context.allocate(DType::I64, &[count, 2])?, context.allocate(DType::I64, &[count])?);
    let entries = (0..)
        .zip(rows)
        .flat_map(|(row, labels)| (0..).zip(labels).map(move |(at, &label)| ([row, at], label)));
    let slots =
        indices.elements_mut::<i64>()?.as_chunks_mut().0.iter_mut().zip(values.elements_mut()?);
    slots.zip(entries).for_each(|((index, value), entry)| (*index, *value) = entry);
    Ok([indices, values, Tensor::new(&[2], &dims.map(|size| size as i64))?])
}
