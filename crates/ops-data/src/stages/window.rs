//! The stages that slide a window over the elements.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_core::{Result, ensure};
use weir_op::Op;

use super::batch::stacked;
use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next, is_interruption};
use crate::dataset::{Form, Recipe};
use crate::sources::memory::window;
use crate::state::saved;

pub const OPS: &[Op] =
    &[dataset!("WindowDataset", nested), dataset!("SlidingWindowDataset", sliding)];

#[derive(Clone)]
struct Shape {
    /// How many elements a whole window covers, of which it takes every `stride`th.
    span: usize,
    stride: usize,
    shift: usize,
    drops_remainder: bool,
    /// Those of the datasets that each component becomes, or none to stack the elements.
    forms: Option<Arc<[Arc<Form>]>>,
}

struct Window {
    input: Input,
    shape: Shape,
    /// A bad element spoils each window that takes it.
    buffer: VecDeque<Result<Element>>,
    /// How many elements lie between the last window and the next.
    gap: usize,
}

saved!(Window: input, buffer, gap);

impl Cursor for Window {
    fn next(&mut self, env: &Env) -> Next {
        let Shape { span, stride, shift, drops_remainder, ref forms } = self.shape;
        while self.buffer.len() < span {
            match self.input.next(env).transpose() {
                None => break,
                Some(Err(error)) if is_interruption(&error) => return Err(error),
                Some(_) if self.gap > 0 => self.gap -= 1,
                Some(element) => self.buffer.push_back(element),
            }
        }
        if self.buffer.is_empty() || drops_remainder && self.buffer.len() < span {
            return Ok(None);
        }
        let elements: Result<Vec<_>> = self.buffer.iter().step_by(stride).cloned().collect();
        self.gap = shift - self.buffer.drain(..shift.min(self.buffer.len())).len();
        let (elements, Some(forms)) = (elements.clone()?, forms) else {
            return stacked(env, &elements?).map(Some);
        };
        ensure!(
            elements.iter().all(|it| it.len() == forms.len()),
            "an element must have {} components",
            forms.len()
        );
        let component = |(at, form)| {
            window(elements.iter().map(|it: &Element| it[at..=at].to_vec()).collect(), form)
        };
        forms.iter().enumerate().map(component).collect::<Result<_>>().map(Some)
    }
}

fn windows(
    args: &Args,
    prefix: &str,
    drops_remainder: bool,
    forms: Option<Arc<[Arc<Form>]>>,
) -> Result<Recipe> {
    let [size, shift, stride] =
        ["size", "shift", "stride"].map(|name| args.positive(&format!("{prefix}{name}")));
    let (input, shift, stride) = (args.input()?, shift?, stride?);
    let span = (size? - 1).saturating_mul(stride).saturating_add(1);
    let count = input.cardinality.map(|all| match drops_remainder {
        true => all.checked_sub(span as u64).map_or(0, |rest| rest / shift as u64 + 1),
        false => all.div_ceil(shift as u64),
    });
    let shape = Shape { span, stride, shift, drops_remainder, forms };
    Ok(input.then(count, move |input| Window {
        input,
        shape: shape.clone(),
        buffer: VecDeque::new(),
        gap: 0,
    }))
}

fn nested(args: &Args) -> Result<Recipe> {
    let Form { dtypes, shapes } = &*args.dataset()?.form;
    let forms = dtypes
        .iter()
        .zip(shapes)
        .map(|(&dtype, shape)| Arc::new(Form { dtypes: vec![dtype], shapes: vec![shape.clone()] }));
    windows(args, "", args.flag("drop_remainder")?, Some(forms.collect()))
}

fn sliding(args: &Args) -> Result<Recipe> {
    windows(args, "window_", args.attr("drop_remainder")?, None)
}
