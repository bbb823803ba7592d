//! One step of an optimizer. The inputs are the weights and the optimizer's slots, then scalar
//! settings, with the gradient among those.

use num_traits::{Float, Num};
use smallvec::SmallVec;
use weir_core::{
    Code, Complex32, Complex64, Element, Error, Result, Tensor, bf16, f16, with_element,
};
use weir_graph::{Fact, Node};
use weir_kernels::Pool;
use weir_op::engine::for_chunks;
use weir_op::{Kernel, Op, Variable};

use super::{Kind, changed_shape, check_like};
use crate::common::{require_scalars, scalar};

macro_rules! rows {
    ($($name:literal)*) => { &[$(Op::new($name, shape, kernel)),*] };
}

pub const OPS: &[Op] = rows![
    "ApplyGradientDescent" "ResourceApplyGradientDescent"
    "ApplyMomentum" "ResourceApplyMomentum" "ResourceApplyKerasMomentum"
    "ApplyAdam" "ResourceApplyAdam"
    "ApplyAdagrad" "ResourceApplyAdagrad" "ApplyAdagradV2" "ResourceApplyAdagradV2"
    "ApplyAdadelta" "ResourceApplyAdadelta"
    "ApplyRMSProp" "ResourceApplyRMSProp"
];

#[derive(Clone, Copy)]
enum Rule {
    GradientDescent,
    Momentum { nesterov: bool },
    KerasMomentum { nesterov: bool },
    Adam { nesterov: bool },
    Adagrad { updates_slot: bool },
    Adadelta,
    RmsProp,
}

impl Rule {
    fn of(node: &Node) -> Result<Self> {
        let nesterov = node.attr("use_nesterov").unwrap_or(false);
        Ok(match node.op().trim_start_matches("Resource").trim_start_matches("Apply") {
            "GradientDescent" => Self::GradientDescent,
            "Momentum" => Self::Momentum { nesterov },
            "KerasMomentum" => Self::KerasMomentum { nesterov },
            "Adam" => Self::Adam { nesterov },
            "Adadelta" => Self::Adadelta,
            "RMSProp" => Self::RmsProp,
            _ => Self::Adagrad { updates_slot: node.attr("update_slots")? },
        })
    }

    /// Splits the inputs into the variables, the settings and the gradient.
    fn split<T>(self, inputs: &[T]) -> (&[T], impl Iterator<Item = &T>, &T) {
        let (variables, gradient) = match self {
            Self::GradientDescent => (1, 2),
            Self::Momentum { .. } | Self::KerasMomentum { .. } => (2, 3),
            Self::Adagrad { .. } => (2, inputs.len() - 1),
            Self::Adam { .. } | Self::Adadelta | Self::RmsProp => (3, inputs.len() - 1),
        };
        let settings = inputs[variables..gradient].iter().chain(&inputs[gradient + 1..]);
        (&inputs[..variables], settings, &inputs[gradient])
    }

    /// Variable 0 is the weights `w`, and `g` is the gradient.
    fn apply<T: Scalar>(self, step: &Step<'_>, settings: &[T]) -> Result<()> {
        let one = T::one();
        let setting = |index: usize| settings.get(index).copied().unwrap_or_else(T::zero);
        match self {
            Self::GradientDescent => {
                let [rate] = std::array::from_fn(setting);
                step.change(0, [], |w: T, g, []| w - g * rate)
            }
            Self::Momentum { nesterov } => {
                let [rate, momentum] = std::array::from_fn(setting);
                step.change(1, [], |v: T, g, []| v * momentum + g)?;
                step.change(0, [1], |w: T, g, [v]| {
                    w - if nesterov { g * rate + v * momentum * rate } else { v * rate }
                })
            }
            Self::KerasMomentum { nesterov } => {
                let [rate, momentum] = std::array::from_fn(setting);
                step.change(1, [], |v: T, g, []| v * momentum - g * rate)?;
                step.change(0, [1], |w: T, g, [v]| {
                    w + if nesterov { v * momentum - g * rate } else { v }
                })
            }
            Self::Adam { nesterov } => {
                let [power1, power2, rate, beta1, beta2, epsilon] = std::array::from_fn(setting);
                let rate = rate * (one - power2).root() / (one - power1);
                step.change(1, [], |m: T, g, []| m + (g - m) * (one - beta1))?;
                step.change(2, [], |v: T, g, []| v + (g * g - v) * (one - beta2))?;
                step.change(0, [1, 2], |w: T, g, [m, v]| {
                    let m = if nesterov { g * (one - beta1) + beta1 * m } else { m };
                    w - m * rate / (v.root() + epsilon)
                })
            }
            Self::Adagrad { updates_slot } => {
                // The first version has no epsilon, which is to say zero.
                let [rate, epsilon] = std::array::from_fn(setting);
                if updates_slot {
                    step.change(1, [], |sum: T, g, []| sum + g * g)?;
                }
                step.change(0, [1], |w: T, g, [sum]| w - g * rate / (sum.root() + epsilon))
            }
            Self::Adadelta => {
                let [rate, rho, epsilon] = std::array::from_fn(setting);
                let average = |mean: T, x: T| mean * rho + x * x * (one - rho);
                let update = |g: T, squares: T, updates: T| {
                    (updates + epsilon).root() / (squares + epsilon).root() * g
                };
                step.change(1, [], |squares: T, g, []| average(squares, g))?;
                step.change(0, [1, 2], |w: T, g, [s, u]| w - update(g, s, u) * rate)?;
                step.change(2, [1], |u: T, g, [s]| average(u, update(g, s, u)))
            }
            Self::RmsProp => {
                let [rate, rho, momentum, epsilon] = std::array::from_fn(setting);
                step.change(1, [], |s: T, g, []| s + (g * g - s) * (one - rho))?;
                step.change(2, [1], |v: T, g, [s]| v * momentum + g * rate / (s + epsilon).root())?;
                step.change(0, [2], |w: T, _, [v]| w - v)
            }
        }
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (variables, settings, gradient) = Rule::of(node)?.split(inputs);
    require_scalars(&settings.copied().collect::<Vec<_>>())?;
    let merged = variables.iter().try_fold(gradient.shape.clone(), |merged, variable| {
        merged.merge(&Kind::of(node).value_shape(variable, gradient.dtype)?)
    });
    Ok(changed_shape(node, merged?))
}

fn kernel(node: &Node) -> Result<Kernel> {
    with_element!(node.attr("T")?, T in [f32, f64, f16, bf16, Complex32, Complex64] => {
        Ok(typed_kernel::<T>(Rule::of(node)?, Kind::of(node)))
    })
}

fn typed_kernel<T: Scalar>(rule: Rule, kind: Kind) -> Kernel {
    Kernel::multiple(move |context, inputs| {
        let tensors: Vec<&Tensor> = inputs.iter().collect();
        let (handles, settings, gradient) = rule.split(&tensors);
        // These ops have a code of their own for a resource variable that is missing.
        let missing = |cause| Error::new(Code::Internal, cause);
        let variables = handles.iter().map(|handle| kind.variable(handle).map_err(missing));
        let step =
            Step { pool: context.pool, gradient, variables: variables.collect::<Result<_>>()? };
        // Refused before anything changes.
        step.variables.iter().try_for_each(|variable| check_like(&variable.read()?, gradient))?;
        let settings = settings.map(|setting| scalar(setting).copied());
        rule.apply(&step, &settings.collect::<Result<SmallVec<[T; 6]>>>()?)?;
        Ok(kind.outputs(inputs))
    })
}

struct Step<'a> {
    pool: &'a Pool,
    variables: Vec<&'a Variable>,
    gradient: &'a Tensor,
}

impl Step<'_> {
    /// Sets each element of variable `target` to `formula` of itself, the gradient's and those of
    /// the variables `others`. Only one variable is locked at a time, so steps cannot deadlock.
    fn change<T: Scalar, const N: usize>(
        &self,
        target: usize,
        others: [usize; N],
        formula: impl Fn(T, T, [T; N]) -> T + Sync,
    ) -> Result<()> {
        const COST: usize = 4;
        let others = others.map(|other| self.variables[other].read());
        let mut columns: [&[T]; N] = [&[]; N];
        for (column, other) in columns.iter_mut().zip(&others) {
            let other = other.as_ref().map_err(Clone::clone)?;
            check_like(other, self.gradient)?;
            *column = other.elements()?;
        }
        let gradient = self.gradient.elements::<T>()?;
        self.variables[target].update(|value| {
            check_like(value, self.gradient)?;
            for_chunks(self.pool, value.elements_mut()?, COST, &|start, chunk: &mut [T]| {
                let range = start..start + chunk.len();
                let (gradient, columns) =
                    (&gradient[range.clone()], columns.map(|c| &c[range.clone()]));
                for (index, x) in chunk.iter_mut().enumerate() {
                    *x = formula(*x, gradient[index], columns.map(|column| column[index]));
                }
            });
            Ok(())
        })
    }
}

trait Scalar: Element + Copy + Num {
    fn root(self) -> Self;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            #[inline]
            fn root(self) -> Self {
                self.sqrt()
            }
        }
    )*};
}

scalars!(f32, f64, f16, bf16, Complex32, Complex64);
