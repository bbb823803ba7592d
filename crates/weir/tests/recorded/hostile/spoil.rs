//! Spoils the inputs and attributes of a valid node.
//!
//! Most kernels compare their inputs' sizes first. So that a bad size gets past that, it often
//! replaces a good one everywhere at once.

use std::sync::Arc;

use weir_core::{
    Arena, Bytes, DType, MAX_RANK, PartialShape, Result, Tensor, bail, bf16, element_count, ensure,
    f16, with_cell,
};
use weir_fuzz::Fuzzer;
use weir_graph::{Attr, Attrs, FunctionRef, Literal};
use weir_op::Context;
use weir_op::engine::cast;

use super::specimen::{Operand, Trial};

const HUGE: [i64; 8] =
    [1 << 20, 1 << 30, (1 << 31) - 1, 1 << 31, 1 << 32, 1 << 40, 1 << 62, i64::MAX];
const NEGATIVE: [i64; 6] = [-1, -2, -300, -(1 << 31), -(1 << 40), i64::MIN];
const FLOATS: [f64; 13] = {
    const INF: f64 = f64::INFINITY;
    [f64::NAN, INF, -INF, 0.0, -1.0, 1.0, 2.5, 1e-30, 1e10, -1e10, 1e19, 3e38, -3e38]
};
const STRINGS: [&[u8]; 12] = [
    b"",
    b" ",
    b"\0",
    b"\xff\xfe",
    b"\xf0\x9f",
    "é😀".as_bytes(),
    b"-1",
    b"99999999999999999999",
    b"{}",
    b"%s",
    b"...",
    b"(.*)",
];
/// Larger operands would only take time.
const MOST_ELEMENTS: usize = 2048;
const MOST_INPUTS: usize = 300;

pub struct Spoiler<'a> {
    pub random: &'a mut Fuzzer,
    /// Resources and variants to put in place of others.
    pub strangers: Vec<Tensor>,
    /// The names of functions to put in place of others.
    pub functions: Vec<String>,
    /// Whether strings may only be moved, because some are paths that are written to.
    pub keeps_strings: bool,
}

impl Spoiler<'_> {
    /// Makes one to three changes. Those that cannot even be described are not counted.
    pub fn trial(&mut self, valid: &Trial) -> Trial {
        let (mut trial, mut wanted) = (valid.clone(), *self.random.pick(&[1, 1, 1, 2, 2, 3]));
        for _ in 0..12 {
            let outcome = match self.random.below(10) {
                0..3 => self.spoil_attr(&mut trial),
                _ => self.spoil_operands(&mut trial.operands),
            };
            wanted -= usize::from(outcome.is_ok());
            if wanted == 0 {
                break;
            }
        }
        trial
    }

    pub fn tensors(&mut self, valid: &[Tensor]) -> Vec<Tensor> {
        let operand = |it: &Tensor| Operand { value: it.clone(), is_variable: false, source: None };
        let mut operands: Vec<_> = valid.iter().map(operand).collect();
        for _ in 0..=self.random.below(2) {
            _ = self.spoil_operands(&mut operands);
        }
        operands.into_iter().map(|operand| operand.value).collect()
    }

    /// Shapes that a graph may declare for these tensors: true in part, or with some huge sizes.
    pub fn claims(&mut self, values: &[Tensor]) -> Vec<PartialShape> {
        let sizes: Vec<usize> = values.iter().flat_map(Tensor::dims).copied().collect();
        let inflated: Vec<_> = (0..self.random.below(4).min(sizes.len()))
            .map(|_| (*self.random.pick(&sizes), self.huge() as usize))
            .collect();
        let mut claim = |value: &Tensor| {
            let doubt = self.random.below(8);
            let size = |&size: &usize| {
                let claimed = inflated.iter().find(|it| it.0 == size).map_or(size, |it| it.1);
                (doubt > 2 || self.random.below(2) >= doubt).then_some(claimed)
            };
            if doubt == 7 {
                PartialShape::UNKNOWN
            } else {
                PartialShape::new(value.dims().iter().map(size))
            }
        };
        values.iter().map(&mut claim).collect()
    }

    fn spoil_operands(&mut self, operands: &mut [Operand]) -> Result<()> {
        ensure!(!operands.is_empty(), "there is no operand");
        let sizes = operands.iter().flat_map(|it| it.value.dims()).map(|&size| size as i64);
        let ranks = operands.iter().map(|it| it.value.rank() as i64);
        let near: Vec<i64> = sizes.chain(ranks).collect();
        let chosen = self.random.below(operands.len());
        let one = chosen..chosen + 1;
        match self.random.below(16) {
            0 => self.change_rank(&mut operands[one]),
            1 => self.change_rank(operands),
            2 => self.change_axes(&mut operands[one]),
            3..6 => self.change_axes(operands),
            6..9 => self.change_sizes(operands, &near),
            _ => self.change_elements(&mut operands[chosen], &near),
        }
    }

    fn change_rank(&mut self, operands: &mut [Operand]) -> Result<()> {
        let (way, extra) = (self.random.below(7), *self.random.pick(&[1, 1, 2, 5, MAX_RANK]));
        // Among several, scalars are mostly settings, which must stay valid for the rest to be read.
        let is_alone = operands.len() == 1;
        for operand in operands.iter_mut().filter(|it| is_alone || it.value.rank() > 0) {
            let dims = operand.value.dims();
            let ones = &vec![1; extra.min(MAX_RANK - dims.len())][..];
            let dims = match way {
                0 => Vec::new(),
                1 => vec![operand.value.len()],
                2 => dims.iter().skip(1).copied().collect(),
                3 => dims[..dims.len().saturating_sub(1)].to_vec(),
                4 => [ones, dims].concat(),
                5 => [dims, ones].concat(),
                _ => [&[0], dims].concat(),
            };
            operand.set(refilled(&operand.value, &dims)?);
        }
        Ok(())
    }

    /// Resizes one or two axes, counting from either end, in shapes and in the integers that spell one.
    fn change_axes(&mut self, operands: &mut [Operand]) -> Result<()> {
        let rank = operands.iter().map(|it| it.value.rank()).max().unwrap_or(0);
        let changes = self.new_sizes().into_iter().map(|size| (self.random.below(rank), size));
        let (changes, is_backward) = (Vec::from_iter(changes), self.random.below(2) == 0);
        self.resize(operands, |_, sizes| {
            let rank = sizes.len();
            for &(axis, size) in changes.iter().filter(|it| it.0 < rank) {
                sizes[if is_backward { rank - 1 - axis } else { axis }] = size;
            }
        })
    }

    /// Replaces one or two sizes wherever they occur, or in most places, since some are equal by chance.
    fn change_sizes(&mut self, operands: &mut [Operand], near: &[i64]) -> Result<()> {
        let changes = self.new_sizes().into_iter().map(|size| (*self.random.pick(near), size));
        let (changes, is_everywhere) = (Vec::from_iter(changes), self.random.below(2) == 0);
        self.resize(operands, |random, sizes| {
            for size in sizes.iter_mut().filter(|_| is_everywhere || random.below(3) > 0) {
                *size = changes.iter().find(|it| it.0 == *size).map_or(*size, |it| it.1);
            }
        })
    }

    /// Only an empty tensor can have a huge size.
    fn new_sizes(&mut self) -> Vec<i64> {
        match self.random.below(8) {
            0 | 1 => vec![0],
            2 | 3 => vec![self.huge(), 0],
            4 | 5 => vec![self.huge()],
            _ => vec![*self.random.pick(&[1, 1, 2, 3, 17, 70])],
        }
    }

    /// Changes the shape of all the operands or of most. In a vector of integers it may change those.
    fn resize(
        &mut self,
        operands: &mut [Operand],
        change: impl Fn(&mut Fuzzer, &mut [i64]),
    ) -> Result<()> {
        let (is_for_all, mut has_changed) =
            (operands.len() == 1 || self.random.below(2) == 0, false);
        for operand in operands {
            let (old, dtype) = (&operand.value, operand.value.dtype());
            let new = if !is_for_all && self.random.below(3) == 0 {
                continue;
            } else if dtype.is_index() && old.rank() <= 1 && self.random.below(2) == 0 {
                let mut ints = old.to_ints()?;
                change(self.random, &mut ints);
                Tensor::from_ints(dtype, old.dims(), &ints)
            } else {
                let mut sizes = Vec::from_iter(old.dims().iter().map(|&size| size as i64));
                change(self.random, &mut sizes);
                refilled(old, &Vec::from_iter(sizes.into_iter().map(|size| size as usize)))
            };
            has_changed |= new.is_ok_and(|new| operand.set(new));
        }
        ensure!(has_changed, "no size has changed");
        Ok(())
    }

    /// Changes one element, or all from there on, or their order.
    fn change_elements(&mut self, operand: &mut Operand, near: &[i64]) -> Result<()> {
        let mut value = operand.value.copy()?;
        let (dtype, len) = (value.dtype(), value.len());
        ensure!(len > 0, "there is no element");
        let start = self.random.below(len);
        let range = match self.random.below(6) {
            0 => 0..len,
            1 => start..len,
            _ => start..start + 1,
        };
        match dtype {
            _ if operand.is_variable && self.random.below(4) == 0 => {
                // Nothing ties a variable's type to the node's.
                value = converted(&value, *self.random.pick(DType::ALL))?;
                if self.random.below(2) == 0 {
                    (value, operand.is_variable) = (self.stranger(DType::Resource)?, false);
                }
            }
            DType::Resource | DType::Variant => value = self.stranger(dtype)?,
            _ if len > 1 && self.random.below(8) == 0 => {
                with_cell!(dtype, T => value.cells_mut::<T>()?.reverse());
            }
            DType::String => {
                let strings = value.elements_mut::<Bytes>()?;
                let string = self.string(&strings[start])?;
                strings[range].fill(string);
            }
            _ => {
                let old = value.to_ints().map_or(0, |ints| ints[start]);
                let element = self.element(dtype, old, near);
                let elements = value.bytes_mut()?.chunks_exact_mut(dtype.width());
                elements
                    .take(range.end)
                    .skip(range.start)
                    .for_each(|it| it.copy_from_slice(&element));
            }
        }
        operand.set(value);
        Ok(())
    }

    fn stranger(&mut self, dtype: DType) -> Result<Tensor> {
        ensure!(!self.keeps_strings, "a stranger may know a path");
        let strangers = self.strangers.iter().filter(|it| it.dtype() == dtype).cloned();
        let all: Vec<_> = strangers.chain([Tensor::zeros(dtype, &[])?]).collect();
        Ok(self.random.pick(&all).clone())
    }

    fn element(&mut self, dtype: DType, old: i64, near: &[i64]) -> Vec<u8> {
        let float = *self.random.pick(&FLOATS);
        match dtype {
            DType::F16 => f16::from_f64(float).to_le_bytes().into(),
            DType::BF16 => bf16::from_f64(float).to_le_bytes().into(),
            DType::F32 | DType::Complex64 => (float as f32).to_le_bytes().repeat(dtype.width() / 4),
            DType::F64 | DType::Complex128 => float.to_le_bytes().repeat(dtype.width() / 8),
            _ => {
                let most = i64::MAX >> (64 - 8 * dtype.width());
                self.int(old, near).clamp(-most - 1, most).to_le_bytes()[..dtype.width()].into()
            }
        }
    }

    /// An edge of a type, or a number just beside `old` or one of `near`.
    fn int(&mut self, old: i64, near: &[i64]) -> i64 {
        let step = self.random.below(3) as i64 - 1;
        match self.random.below(9) {
            0 => 0,
            1 => *self.random.pick(&[1, 2, 3, 64, 255, 256]),
            2 => old.wrapping_add(step | 1),
            3 if !near.is_empty() => self.random.pick(near).wrapping_add(step),
            4 if !near.is_empty() => step.wrapping_sub(*self.random.pick(near)),
            3..6 => *self.random.pick(&NEGATIVE),
            _ => self.huge(),
        }
    }

    fn huge(&mut self) -> i64 {
        *self.random.pick(&HUGE)
    }

    fn string(&mut self, old: &Bytes) -> Result<Bytes> {
        ensure!(!self.keeps_strings, "it may be a path");
        Ok(match self.random.below(8) {
            0 | 1 => Bytes::from(*self.random.pick(&STRINGS)),
            2 => old.repeat(1000 / old.len().max(1) + 1).into(),
            3 | 4 => self.random.damage_message(old),
            _ => self.random.damage(old),
        })
    }

    fn spoil_attr(&mut self, trial: &mut Trial) -> Result<()> {
        let Trial { node, operands } = &*trial;
        ensure!(!node.signature().attrs.is_empty(), "there is no attribute");
        let spec = self.random.pick(&node.signature().attrs);
        let near = operands.iter().flat_map(|it| it.value.dims()).map(|&size| size as i64);
        let mut attrs = node.attrs().clone();
        let attr = self.attr(
            node.any_attr(&spec.name)?,
            &spec.kind,
            &spec.allowed,
            &near.collect::<Vec<_>>(),
        )?;
        // Ops may have millions of inputs or outputs, and then take long for good reason.
        let args = node.signature().inputs.iter().chain(&node.signature().outputs);
        attrs.set(&spec.name, attr);
        for arg in args {
            ensure!(arg.len(&attrs).unwrap_or(0) <= MOST_INPUTS, "the list is too long");
        }
        *trial = refitted(trial, attrs)?;
        Ok(())
    }

    fn attr(&mut self, old: &Attr, kind: &str, allowed: &[Attr], near: &[i64]) -> Result<Attr> {
        Ok(match old {
            Attr::List(items) => {
                let sample = items.get(self.random.below(items.len())).cloned();
                let Some(sample) = sample.or_else(|| blank(kind)) else {
                    bail!(InvalidArgument, "there is no item to repeat");
                };
                let (item, mut items) = (self.attr(&sample, kind, allowed, near), items.clone());
                let place = self.random.below(items.len());
                match self.random.below(10) {
                    0 => items.clear(),
                    1 => drop(items.pop()),
                    2 => items.push(sample),
                    3 => items.fill(item?),
                    4 => items
                        .iter_mut()
                        .skip(1)
                        .take(2)
                        .for_each(|it| *it = item.clone().unwrap_or(sample.clone())),
                    _ => drop(items.splice(place..items.len().min(place + 1), [item?])),
                }
                Attr::List(items)
            }
            _ if !allowed.is_empty() => self.random.pick(allowed).clone(),
            Attr::Int(int) => Attr::Int(self.int(*int, near)),
            Attr::Float(_) => Attr::Float(*self.random.pick(&FLOATS) as f32),
            Attr::Bool(flag) => Attr::Bool(!flag),
            Attr::String(string) => Attr::String(self.string(string)?),
            Attr::Type(_) => Attr::Type(*self.random.pick(DType::ALL)),
            Attr::Shape(shape) => Attr::Shape(self.shape(shape)?),
            Attr::Tensor(literal) => {
                let mut proto = literal.tensor()?.to_spelled_proto()?;
                proto.tensor_shape = Some(self.shape(&literal.shape)?.to_proto());
                Attr::Tensor(Arc::new(Literal::new(proto)?))
            }
            Attr::Function(function) => {
                let name = self.functions.get(self.random.below(self.functions.len() + 1));
                let name = name.cloned().unwrap_or_default();
                Attr::Function(Arc::new(FunctionRef { name, attrs: function.attrs.clone() }))
            }
            Attr::Placeholder(_) => old.clone(),
        })
    }

    fn shape(&mut self, old: &PartialShape) -> Result<PartialShape> {
        let mut sizes: Vec<i64> = old.signed().collect();
        let (place, huge) = (self.random.below(sizes.len()), self.huge());
        let size = *self.random.pick(&[-1, 0, 1, 3, huge, huge]);
        match self.random.below(8) {
            0 => return Ok(PartialShape::UNKNOWN),
            1 => sizes.truncate(place),
            2 => sizes.fill(size),
            3 => sizes = vec![0, huge],
            4 => sizes.resize(MAX_RANK, 1),
            5 => sizes.insert(place, size),
            _ => drop(sizes.splice(place..sizes.len().min(place + 1), [size])),
        }
        PartialShape::from_signed(sizes)
    }
}

impl Operand {
    /// Says whether that is a change.
    fn set(&mut self, value: Tensor) -> bool {
        let is_change = value != self.value;
        if is_change {
            (self.value, self.source) = (value, None);
        }
        is_change
    }
}

/// Another shape, which the elements fill by repeating.
fn refilled(old: &Tensor, dims: &[usize]) -> Result<Tensor> {
    ensure!(dims != old.dims(), "the shape is the same");
    ensure!(element_count(dims)? <= MOST_ELEMENTS.max(old.len()), "the shape is too large");
    let mut new = Tensor::zeros(old.dtype(), dims)?;
    with_cell!(old.dtype(), T => {
        let pairs = new.cells_mut::<T>()?.iter_mut().zip(old.cells::<T>()?.iter().cycle());
        pairs.for_each(|(new, old)| new.clone_from(old));
    });
    Ok(new)
}

/// The trial with other attributes, and with as many operands of each type as those ask for.
fn refitted(Trial { node: old, operands }: &Trial, attrs: Attrs) -> Result<Trial> {
    let (node, mut refitted) = (old.with_attrs(attrs)?, Vec::new());
    for (arg, share) in old.signature().deal(operands, old.attrs())? {
        let spare = [Operand { value: Tensor::scalar(1)?, is_variable: false, source: None }];
        let share = if share.is_empty() { &spare } else { share };
        refitted.extend(share.iter().cycle().take(arg.len(node.attrs())?).cloned());
    }
    for (operand, port) in refitted.iter_mut().zip(node.inputs()) {
        let is_resource = operand.is_variable && !port.is_ref;
        if port.dtype != if is_resource { DType::Resource } else { operand.value.dtype() } {
            operand.is_variable = port.is_ref;
            operand.set(converted(&operand.value, port.dtype)?);
        }
    }
    Ok(Trial { node, operands: refitted })
}

fn converted(value: &Tensor, dtype: DType) -> Result<Tensor> {
    let cast = cast::converted(&Context::detached(&mut Arena::default()), value, dtype);
    cast.or_else(|_| Tensor::zeros(dtype, value.dims()))
}

fn blank(kind: &str) -> Option<Attr> {
    let all = [
        Attr::Int(1),
        Attr::Float(1.0),
        Attr::String(Bytes::new()),
        Attr::Type(DType::F32),
        Attr::Shape(PartialShape::scalar()),
    ];
    all.into_iter().find(|attr| attr.kind() == kind)
}
