//! How unlikely a labelling is, summed over all its alignments.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, merge_dims, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::strided::transpose;
use weir_op::gradient::{Backward, Call};
use weir_op::{Context, Inputs, Kernel, Op, Outputs};

use super::{NEVER, either, known_dims, normalize};

pub const OPS: &[Op] = &[Op::new("CTCLoss", shape, kernel).with_gradient(gradient)];

/// About what one class or state costs at one time.
const STEP_CYCLES: usize = 100;

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([places, _], [labels]) = (inputs[1].shape.with_rank()?, inputs[2].shape.with_rank()?);
    let dims = merge_dims(places, labels).and(known_dims(inputs[0], inputs[3]))?;
    Ok(vec![PartialShape::new([dims[1]]).into(), PartialShape::new(dims).into()])
}

#[derive(Clone, Copy)]
struct Rules {
    collapses_labels: bool,
    /// Whether a label may last for several steps.
    merges_repeats: bool,
    skips_long_labels: bool,
}

/// One sequence of the batch.
struct Example<'a> {
    /// The labels, with a blank around each. Empty if the example is skipped.
    states: Vec<usize>,
    steps: usize,
    /// Its logits, which become their slopes.
    logits: &'a mut [f64],
    loss: Result<f64>,
}

fn kernel(node: &Node) -> Result<Kernel> {
    let rules = Rules {
        collapses_labels: node.attr("preprocess_collapse_repeated")?,
        merges_repeats: node.attr("ctc_merge_repeated")?,
        skips_long_labels: node.attr("ignore_longer_outputs_than_inputs")?,
    };
    Ok(Kernel::multiple(move |context, inputs| rules.run(context, inputs)))
}

/// The labels of each example, from a sparse matrix.
fn labellings<'a>(places: &Tensor, labels: &'a Tensor, batch: usize) -> Result<Vec<&'a [i32]>> {
    let ([count, rank], [len]) = (places.with_rank()?, labels.with_rank()?);
    ensure!(
        count == len && rank == 2,
        "indices of shape {:?} cannot place {len} labels",
        places.dims()
    );
    let (places, mut labels) = (places.elements::<i64>()?.as_chunks::<2>().0, labels.elements()?);
    let is_inside = |&[row, column]: &[i64; 2]| (0..batch as i64).contains(&row) && column >= 0;
    let is_valid = places.iter().all(is_inside) && places.is_sorted_by(|a, b| a < b);
    ensure!(is_valid, "label indices must be in order, distinct, and inside a batch of {batch}");
    let mut rows = try_filled(&labels[..0], batch)?;
    for run in places.chunk_by(|a, b| a[0] == b[0]) {
        (rows[run[0][0] as usize], labels) = labels.split_at(run.len());
    }
    Ok(rows)
}

impl Rules {
    fn run(self, context: &Context, inputs: &mut Inputs) -> Result<Outputs> {
        let (dims @ [time, batch, classes], dtype) = (inputs[0].with_rank()?, inputs[0].dtype());
        ensure!(time > 0 && classes > 0, "logits of shape {dims:?} have no step or no class");
        ensure!(inputs[3].dims() == [batch], "there must be {batch} sequence lengths");
        let mut logits =
            transpose(context, &cast(context, inputs.take(0), DType::F64)?, &[1, 0, 2])?;
        let given = labellings(&inputs[1], &inputs[2], batch)?
            .into_iter()
            .zip(inputs[3].elements::<i32>()?);
        let examples = given.zip(logits.elements_mut()?.chunks_mut(time * classes)).map(
            |((labels, &steps), logits)| {
                ensure!(
                    (0..=time as i64).contains(&steps.into()),
                    "the length {steps} is not in [0, {time}]"
                );
                let states = self.states(labels, steps as usize, classes - 1)?;
                Ok(Example {
                    steps: if states.is_empty() { 0 } else { steps as usize },
                    states,
                    logits,
                    loss: Ok(0.0),
                })
            },
        );
        let mut examples = examples.collect::<Result<Vec<_>>>()?;
        context.pool.for_rows(
            &mut examples,
            1,
            STEP_CYCLES.saturating_mul(time * classes),
            |_, examples| {
                for example in examples {
                    let (used, unused) = example.logits.split_at_mut(example.steps * classes);
                    unused.fill(0.0);
                    if example.steps > 0 {
                        example.loss = self.differentiate(&example.states, used, classes);
                    }
                }
            },
        );
        let losses =
            examples.into_iter().map(|example| example.loss).collect::<Result<Vec<_>>>()?;
        let results = [Tensor::new(&[batch], &losses)?, transpose(context, &logits, &[1, 0, 2])?];
        results.into_iter().map(|result| cast(context, result, dtype)).collect()
    }

    /// A label that is not below `blank` ends the labelling.
    fn states(self, labels: &[i32], steps: usize, blank: usize) -> Result<Vec<usize>> {
        ensure!(!labels.is_empty(), "every example must have a label");
        let is_end = |&label: &i32| i64::from(label) >= blank as i64;
        let (kept, rest) = labels.split_at(labels.iter().position(is_end).unwrap_or(labels.len()));
        let is_valid = kept.iter().all(|&label| label >= 0) && rest.iter().all(is_end);
        ensure!(is_valid, "labels {labels:?} must be in [0, {blank}), but for those at the end");
        if labels.len() > steps {
            let count = labels.len();
            ensure!(self.skips_long_labels, "Not enough time for {count} labels in {steps} steps");
            return Ok(Vec::new());
        }
        let runs = kept.chunk_by(|a, b| self.collapses_labels && a == b);
        Ok(runs.flat_map(|run| [blank, run[0] as usize]).chain([blank]).collect())
    }

    /// Whether an alignment may go from one state to the one that is `hop` further on.
    fn allows(self, states: &[usize], from: usize, hop: usize) -> bool {
        let is_blank = from.is_multiple_of(2);
        match (hop, states.get(from + hop)) {
            (_, None) => false,
            (0, _) => is_blank || self.merges_repeats,
            (1, _) => true,
            (_, Some(&to)) => !(is_blank || (self.merges_repeats && to == states[from])),
        }
    }

    /// Gives the loss, and turns the logits into its slopes.
    fn differentiate(self, states: &[usize], logits: &mut [f64], classes: usize) -> Result<f64> {
        let (len, steps) = (states.len(), logits.len() / classes);
        logits.chunks_mut(classes).for_each(normalize);
        // The chance of being in each state at each time, that step's class included.
        let mut reached = try_filled(NEVER, steps.saturating_mul(len))?;
        for (time, chances) in logits.chunks(classes).enumerate() {
            for (to, &class) in states.iter().enumerate() {
                let hops = (0..=to.min(2)).filter(|&hop| self.allows(states, to - hop, hop));
                let arrival = match time {
                    0 if to < 2 => 0.0,
                    0 => NEVER,
                    _ => hops.map(|hop| reached[(time - 1) * len + to - hop]).fold(NEVER, either),
                };
                reached[time * len + to] = arrival + chances[class];
            }
        }
        let total = reached[(steps - 1) * len..].iter().rev().take(2).copied().fold(NEVER, either);
        // The chance of reaching the end from each state, and the same with this step's class.
        let (mut ahead, mut onward) = (try_filled(NEVER, len)?, try_filled(NEVER, len)?);
        ahead[len.saturating_sub(2)..].fill(0.0);
        for (chances, reached) in logits.chunks_mut(classes).zip(reached.chunks(len)).rev() {
            (0..len).for_each(|state| onward[state] = ahead[state] + chances[states[state]]);
            chances.iter_mut().for_each(|chance| *chance = chance.exp());
            for (from, &class) in states.iter().enumerate().filter(|_| total != NEVER) {
                chances[class] -= (reached[from] + ahead[from] - total).exp();
                let hops = (0..=2).filter(|&hop| self.allows(states, from, hop));
                ahead[from] = hops.map(|hop| onward[from + hop]).fold(NEVER, either);
            }
        }
        Ok(-total)
    }
}

fn gradient(op: &Backward<'_>) {
    let slopes = Call::new("PreventGradient", [op.output(1)])
        .with_text("message", "CTCLoss has no second derivative");
    op.give(0, || op.dy().expand_dims(-1) * slopes.output());
}
