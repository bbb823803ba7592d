//! Non-maximum suppression: keeps the best boxes, and drops or marks down those that overlap them.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use smallvec::smallvec;
use weir_core::{DType, Dim, PartialShape, Result, Tensor, ensure, error, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::widened;
use weir_op::shape::require_scalars;
use weir_op::{Kernel, Op, Outputs, Pace};

pub const OPS: &[Op] = &[
    Op::new("NonMaxSuppression", shape, kernel).stopping_gradients(),
    Op::new("NonMaxSuppressionV2", shape, kernel).stopping_gradients(),
    Op::new("NonMaxSuppressionV3", shape, kernel),
    Op::new("NonMaxSuppressionV4", shape, kernel),
    Op::new("NonMaxSuppressionV5", shape, kernel),
    Op::new("NonMaxSuppressionWithOverlaps", overlaps_shape, with_overlaps).stopping_gradients(),
    Op::new("CombinedNonMaxSuppression", combined_shape, combined),
];

/// Two opposite corners: y, x, y, x.
type Corners = [f32; 4];

struct Limits {
    count: usize,
    /// The intersection over union above which a box is dropped.
    overlap: f32,
    /// What a box must score above.
    score: f32,
    /// If positive, overlaps lower the score by a Gaussian of this width, and drop nothing.
    softness: f32,
}

impl Limits {
    fn new(count: usize, overlap: f32, score: f32, softness: f32) -> Result<Self> {
        ensure!((0.0..=1.0).contains(&overlap), "iou_threshold must be in [0, 1], not {overlap}");
        ensure!(softness >= 0.0, "soft_nms_sigma must be >= 0, not {softness}");
        Ok(Self { count, overlap, score, softness })
    }
}

/// The best is the greatest: the one with the highest score, and then the lowest index.
#[derive(PartialEq)]
struct Candidate {
    score: f32,
    index: usize,
    /// How many of the kept boxes its score accounts for.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        // Adding zero makes both zeros equal.
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn intersection_over_union(a: Corners, b: Corners) -> f32 {
    let ordered = |[y0, x0, y1, x1]: Corners| [y0.min(y1), x0.min(x1), y0.max(y1), x0.max(x1)];
    let area = |[y0, x0, y1, x1]: Corners| (y1 - y0).max(0.0) * (x1 - x0).max(0.0);
    let (a, b) = (ordered(a), ordered(b));
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

/// The boxes to keep, best first. `overlap` takes the indices of a candidate and of a kept box.
fn select(
    overlap: impl Fn(usize, usize) -> f32,
    scores: impl Iterator<Item = f32>,
    limits: &Limits,
    pace: &mut Pace,
) -> Result<Vec<Candidate>> {
    let good = scores.enumerate().filter(|&(_, score)| score > limits.score);
    let mut waiting: BinaryHeap<_> =
        good.map(|(index, score)| Candidate { score, index, compared: 0 }).collect();
    let mut kept: Vec<Candidate> = Vec::new();
    while kept.len() < limits.count
        && let Some(best) = waiting.pop()
    {
        let others = kept[best.compared..].iter().rev();
        pace.step(others.len())?;
        let mut overlaps = others.map(|other| overlap(best.index, other.index));
        let score = if limits.softness > 0.0 {
            let decay = -0.5 / limits.softness;
            overlaps.try_fold(best.score, |score, overlap| {
                Some(score * (decay * overlap * overlap).exp())
                    .filter(|&score| score > limits.score)
            })
        } else {
            (!overlaps.any(|overlap| overlap > limits.overlap)).then_some(best.score)
        };
        match score {
            Some(score) if score == best.score => kept.push(best),
            Some(score) => waiting.push(Candidate { score, compared: kept.len(), ..best }),
            None => {}
        }
    }
    Ok(kept)
}

fn count(count: i64) -> Result<usize> {
    count.try_into().map_err(|_| error!(InvalidArgument, "cannot keep {count} boxes"))
}

fn fact(dims: &[Dim]) -> Fact {
    PartialShape::new(dims.iter().copied()).into()
}

/// Each version has the indices. The fourth adds their number, and the fifth puts scores between.
fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [scores] = inputs[1].shape.with_rank()?;
    inputs[0].shape.merge(&PartialShape::new([scores, Some(4)]))?;
    require_scalars(&inputs[2..])?;
    let pads = node.attr("pad_to_max_output_size").unwrap_or(false);
    let len = inputs[2].int().filter(|_| pads).map(count).transpose()?;
    let mut facts = vec![fact(&[len]); node.outputs().len()];
    if let [_, .., valid] = &mut facts[..] {
        *valid = Fact::scalar();
    }
    Ok(facts)
}

fn kernel(node: &Node) -> Result<Kernel> {
    let pads = node.attr("pad_to_max_output_size").unwrap_or(false);
    let (overlap, outputs) = (node.attr("iou_threshold").unwrap_or(0.0), node.outputs().len());
    let kernel = Kernel::multiple(move |context, inputs| {
        let ([len], given) = (inputs[1].with_rank()?, inputs[0].dims());
        ensure!(given == [len, 4], "the boxes must have shape [{len}, 4], not {given:?}");
        inputs.iter().skip(2).try_for_each(|scalar| scalar.with_rank::<0>().map(drop))?;
        let setting =
            |at: usize, default| inputs.iter().nth(at).map_or(Ok(default), |x| x.item().copied());
        let most = count(inputs[2].to_int()?)?;
        let limits =
            Limits::new(most, setting(3, overlap)?, setting(4, f32::MIN)?, setting(5, 0.0)?)?;
        let boxes = inputs[0].elements::<f32>()?.as_chunks().0;
        let overlap = |a: usize, b: usize| intersection_over_union(boxes[a], boxes[b]);
        let kept = select(
            overlap,
            inputs[1].elements()?.iter().copied(),
            &limits,
            &mut context.interruptions.pace(),
        )?;

        let dims = [if pads { most } else { kept.len() }];
        let mut indices = context.zeros(DType::I32, &dims)?;
        indices.elements_mut()?.iter_mut().zip(&kept).for_each(|(to, it)| *to = it.index as i32);
        let mut results: Outputs = smallvec![indices];
        if outputs > 2 {
            let mut scores = context.zeros(DType::F32, &dims)?;
            scores.elements_mut()?.iter_mut().zip(&kept).for_each(|(to, it)| *to = it.score);
            results.push(scores);
        }
        if outputs > 1 {
            results.push(Tensor::scalar(kept.len() as i32)?);
        }
        Ok(results)
    });
    Ok(widened(node, kernel))
}

fn overlaps_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([rows, columns], [scores]) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank()?);
    merge_dims(rows, columns).and(merge_dims(rows, scores))?;
    require_scalars(&inputs[2..])?;
    Ok(vec![fact(&[None])])
}

/// The caller has measured how much each box overlaps each other, on any scale.
fn with_overlaps(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let ([len], given) = (inputs[1].with_rank()?, inputs[0].dims());
        ensure!(given == [len, len], "the overlaps must have shape [{len}, {len}], not {given:?}");
        inputs.iter().skip(2).try_for_each(|scalar| scalar.with_rank::<0>().map(drop))?;
        let (overlap, score) = (*inputs[3].item()?, *inputs[4].item()?);
        let limits = Limits { count: count(inputs[2].to_int()?)?, overlap, score, softness: 0.0 };
        let (overlaps, scores) = (inputs[0].elements::<f32>()?, inputs[1].elements::<f32>()?);
        let kept = select(
            |a, b| overlaps[a * len + b],
            scores.iter().copied(),
            &limits,
            &mut context.interruptions.pace(),
        )?;
        Tensor::new(&[kept.len()], &Vec::from_iter(kept.iter().map(|it| it.index as i32)))
    }))
}

fn combined_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [batch, len, classes] = inputs[1].shape.with_rank()?;
    let [batch, _, sets, _] =
        inputs[0].shape.merge(&PartialShape::new([batch, len, None, Some(4)]))?.with_rank()?;
    if sets != Some(1) {
        merge_dims(sets, classes)?;
    }
    require_scalars(&inputs[2..])?;
    let [each, total] = [2, 3].map(|at| inputs[at].int().map(count).transpose());
    let mut most = total?;
    if node.attr("pad_per_class")? {
        let possible = each?.zip(classes).map(|(each, classes)| each.saturating_mul(classes));
        most = most.zip(possible).map(|(most, possible)| most.min(possible));
    }
    let list = fact(&[batch, most]);
    Ok(vec![fact(&[batch, most, Some(4)]), list.clone(), list, fact(&[batch])])
}

/// Suppresses within each class of each image, and keeps the image's best boxes of any class.
fn combined(node: &Node) -> Result<Kernel> {
    let (pads_per_class, clips): (bool, bool) =
        (node.attr("pad_per_class")?, node.attr("clip_boxes")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let ([batch, len, classes], given @ [_, _, sets, _]) =
            (inputs[1].with_rank()?, inputs[0].with_rank()?);
        let fits = given == [batch, len, sets, 4] && (sets == 1 || sets == classes);
        ensure!(fits, "boxes {given:?} do not fit scores {:?}", inputs[1].dims());
        inputs.iter().skip(2).try_for_each(|scalar| scalar.with_rank::<0>().map(drop))?;
        let (each, total) = (count(inputs[2].to_int()?)?, count(inputs[3].to_int()?)?);
        ensure!(each > 0 && total > 0, "the numbers of boxes to keep must be positive");
        let limits = Limits::new(each, *inputs[4].item()?, *inputs[5].item()?, 0.0)?;
        let most = if pads_per_class { total.min(each.saturating_mul(classes)) } else { total };

        let mut all_boxes = context.zeros(DType::F32, &[batch, most, 4])?;
        let mut all_scores = context.zeros(DType::F32, &[batch, most])?;
        let mut all_classes = context.zeros(DType::F32, &[batch, most])?;
        let mut counts = context.zeros(DType::I32, &[batch])?;
        let (boxes, scores) =
            (inputs[0].elements::<f32>()?.as_chunks().0, inputs[1].elements::<f32>()?);
        let mut pace = context.interruptions.pace();
        for (image, scores) in scores.chunks((len * classes).max(1)).enumerate() {
            let corners =
                |at: usize, class: usize| boxes[(image * len + at) * sets + class.min(sets - 1)];
            let mut kept = Vec::new();
            for class in 0..classes {
                let scores = scores[class..].iter().step_by(classes).copied();
                let overlap = |a, b| intersection_over_union(corners(a, class), corners(b, class));
                let chosen = select(overlap, scores, &limits, &mut pace)?;
                kept.extend(chosen.into_iter().map(|candidate| (candidate, class)));
            }
            kept.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
            kept.truncate(most);
            counts.elements_mut()?[image] = kept.len() as i32;
            for (slot, (candidate, class)) in (image * most..).zip(kept) {
                let clip = |edge: f32| if clips { edge.clamp(0.0, 1.0) } else { edge };
                all_boxes.elements_mut()?.as_chunks_mut().0[slot] =
                    corners(candidate.index, class).map(clip);
                all_scores.elements_mut()?[slot] = candidate.score;
                all_classes.elements_mut()?[slot] = class as f32;
            }
        }
        Ok(smallvec![all_boxes, all_scores, all_classes, counts])
    }))
}
