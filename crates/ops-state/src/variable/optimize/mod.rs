//! One step of an optimizer. The inputs are the weights and the optimizer's slots, then scalar
//! settings, with the gradient among those. A sparse op's gradient is for the rows at its indices.

mod band;
mod formula;

use smallvec::SmallVec;
use weir_core::{
    Code, Complex32, Complex64, DType, Error, PartialShape, Result, Tensor, bf16, ensure, error,
    f16, merge_dims, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::gather::with_indices;
use weir_op::{Context, Inputs, Kernel, Op, Variable};

use self::formula::{Formula, Scalar, Settings};
use super::{Kind, changed_shape, check_like, check_rows};
use weir_op::engine::rows::rows_of;
use weir_op::state::{same_type, scalar, with_first, without_first};

macro_rules! rows {
    ($($form:literal: $($rule:literal)*;)*) => {
        &[$($(
            Op::new(concat!($form, $rule), shape, kernel),
            Op::new(concat!("Resource", $form, $rule), shape, kernel),
        )*)*]
    };
}

/// `ApplyAdam` and `ResourceApplyAdam`, and so on.
pub const OPS: &[Op] = rows! {
    "Apply": "Adadelta" "Adagrad" "AdagradDA" "AdagradV2" "Adam" "AdaMax" "AddSign"
        "CenteredRMSProp" "Ftrl" "FtrlV2" "GradientDescent" "Momentum" "PowerSign"
        "ProximalAdagrad" "ProximalGradientDescent" "RMSProp";
    "SparseApply": "Adadelta" "Adagrad" "AdagradDA" "AdagradV2" "CenteredRMSProp" "Ftrl" "FtrlV2"
        "Momentum" "ProximalAdagrad" "ProximalGradientDescent" "RMSProp";
};

pub const RESOURCE_ONLY_OPS: &[Op] = &[
    Op::new("ResourceApplyAdamWithAmsgrad", shape, kernel),
    Op::new("ResourceApplyKerasMomentum", shape, kernel),
    Op::new("ResourceSparseApplyKerasMomentum", shape, kernel),
];

/// Which of a node's inputs is what.
struct Roles {
    kind: Kind,
    variables: usize,
    gradient: usize,
    indices: Option<usize>,
    settings: Vec<usize>,
}

impl Roles {
    fn of(node: &Node) -> Self {
        let (ports, arguments) = (node.inputs(), &node.signature().inputs);
        let find = |name| arguments.iter().position(|argument| argument.name == name);
        let is_variable = |&at: &usize| ports[at].is_ref || ports[at].dtype == DType::Resource;
        let variables = (0..ports.len()).take_while(is_variable).count();
        let gradient = find("grad").unwrap_or(ports.len() - 1);
        let indices = find("indices");
        let settings = (variables..ports.len()).filter(|&at| at != gradient && Some(at) != indices);
        Self { kind: Kind::of(node), variables, gradient, indices, settings: settings.collect() }
    }
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let roles = Roles::of(node);
    roles.settings.iter().try_for_each(|&at| inputs[at].shape.with_rank::<0>().map(drop))?;
    let gradient = inputs[roles.gradient];
    let mut whole: PartialShape = gradient.shape.clone();
    if let Some(indices) = roles.indices {
        let [count] = inputs[indices].shape.with_rank()?;
        merge_dims(count, whole.dim(0))?;
        whole = with_first(None, &without_first(&whole)?);
    }
    for variable in &inputs[..roles.variables] {
        whole = whole.merge(&roles.kind.value_shape(variable, gradient.dtype)?)?;
    }
    Ok(changed_shape(node, whole))
}

fn kernel(node: &Node) -> Result<Kernel> {
    let rule = node.op().split_once("Apply").unwrap_or_default().1;
    match node.attr("T")? {
        dtype @ (DType::Complex64 | DType::Complex128) => {
            with_element!(dtype, T in [Complex32, Complex64] => {
                typed_kernel::<T>(node, rule, formula::unordered(rule))
            })
        }
        dtype => with_element!(dtype, T in [f32, f64, f16, bf16] => {
            typed_kernel::<T>(node, rule, formula::real(rule))
        }),
    }
}

fn typed_kernel<T: Scalar>(node: &Node, rule: &str, formula: Option<Formula<T>>) -> Result<Kernel> {
    let formula = formula.ok_or_else(|| error!(Unimplemented, "{rule} needs real numbers"))?;
    let switches = ["use_nesterov", "update_slots", "multiply_linear_by_lr"];
    let switch = switches.iter().any(|name| node.attr(name).unwrap_or(false));
    let roles = Roles::of(node);
    let needs_columns = ["Adagrad", "Ftrl", "Proximal"].iter().any(|name| rule.starts_with(name));
    // TensorFlow's dense FTRL takes any settings.
    let is_checked = roles.indices.is_some() || !rule.starts_with("Ftrl");
    Ok(Kernel::multiple(move |context, inputs| {
        change(context, inputs, &roles, needs_columns, &|values, rows| {
            let is_sparse = rows.is_some();
            let mut settings = Settings { numbers: Default::default(), switch, is_sparse };
            for (number, &at) in settings.numbers.iter_mut().zip(&roles.settings) {
                *number = *scalar(&cast(context, inputs[at].clone(), T::DTYPE)?)?;
            }
            if is_checked {
                (formula.check)(&settings)?;
            }
            let apply = |band: &mut band::Band<'_, T>| (formula.apply)(band, &settings);
            band::for_each(context.pool, values, &inputs[roles.gradient], rows, &apply)
        })?;
        Ok(roles.kind.outputs(inputs))
    }))
}

type Step<'a> = dyn Fn(&mut [&mut Tensor], Option<&[i64]>) -> Result<()> + 'a;

/// Locks the variables, and gives `step` their values and the rows to change, if all shapes fit.
fn change(
    context: &Context<'_>,
    inputs: &Inputs<'_>,
    roles: &Roles,
    needs_columns: bool,
    step: &Step<'_>,
) -> Result<()> {
    // These ops have a code of their own for a resource variable that is missing.
    let missing = |cause| Error::new(Code::Internal, cause);
    let variables =
        (0..roles.variables).map(|at| roles.kind.variable(&inputs[at]).map_err(missing));
    let gradient = &inputs[roles.gradient];
    Variable::update_all(&variables.collect::<Result<SmallVec<[_; 4]>>>()?, |values| {
        values.iter().try_for_each(|slot| check_like(values[0], slot))?;
        let Some(indices) = roles.indices.map(|at| &inputs[at]) else {
            return check_like(values[0], gradient).and_then(|()| step(values, None));
        };
        same_type(values[0].dtype(), gradient.dtype())?;
        let ((rows, row_dims, width), [count]) = (rows_of(values[0])?, indices.with_rank()?);
        let given = gradient.dims();
        let fits = given.split_first() == Some((&count, row_dims));
        ensure!(
            fits,
            "the gradient must have {count} rows of shape {row_dims:?}, but is {given:?}"
        );
        ensure!(width > 0 || !needs_columns, "the rows cannot have the empty shape {row_dims:?}");
        with_indices(context, indices, |indices| {
            check_rows(indices, rows).and_then(|()| step(values, Some(indices)))
        })
    })
}
