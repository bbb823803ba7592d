//! What each StableHLO op becomes.

mod arithmetic;
mod bits;
mod control;
mod conversion;
mod convolution;
mod custom;
mod indexing;
mod numeric;
mod pooling;
mod product;
mod random;
mod reduction;
mod selection;
mod shapes;
mod sort;
mod window;

use weir_core::Result;
use weir_stablehlo::Operation;

use crate::call::Call;
use crate::value::Value;

#[derive(Clone, Copy)]
pub enum Rule {
    /// It has one result, and would do for operands of any one shape.
    Elementwise(fn(&Call) -> Result<Value>),
    /// It stands for other operations, or for none.
    Inlining(fn(&Call) -> Result<Vec<Value>>),
    Single(fn(&Call) -> Result<Value>),
    Multiple(fn(&Call) -> Result<Vec<Value>>),
}

pub fn find(op: &Operation) -> Option<Rule> {
    use Rule::{Elementwise, Inlining, Multiple, Single};
    let Some(name) = op.name else {
        // These only say how a tensor would be spread over devices.
        let hints =
            ["builtin.unrealized_conversion_cast", "sdy.sharding_constraint", "sdy.reshard"];
        return hints.contains(&&*op.stored_name).then_some(Inlining(control::pass));
    };
    Some(match name {
        "abs" => Elementwise(arithmetic::abs),
        "add" => Elementwise(|call| arithmetic::by_kind(call, "LogicalOr", "AddV2")),
        "and" => Elementwise(|call| arithmetic::by_kind(call, "LogicalAnd", "BitwiseAnd")),
        "atan2" => Elementwise(arithmetic::angle),
        "bitcast_convert" => Elementwise(conversion::bitcast),
        "cbrt" => Elementwise(arithmetic::cube_root),
        "ceil" => Elementwise(|call| arithmetic::unary(call, "Ceil")),
        "clamp" => Elementwise(arithmetic::clamp),
        "compare" => Elementwise(conversion::compare),
        "complex" => Elementwise(conversion::complex),
        "constant" => Elementwise(shapes::constant),
        "convert" => Elementwise(conversion::convert),
        "cosine" => Elementwise(|call| arithmetic::unary(call, "Cos")),
        "count_leading_zeros" => Elementwise(bits::leading_zeros),
        "divide" => Elementwise(arithmetic::divide),
        "exponential" => Elementwise(|call| arithmetic::unary(call, "Exp")),
        "exponential_minus_one" => Elementwise(|call| arithmetic::unary(call, "Expm1")),
        "floor" => Elementwise(|call| arithmetic::unary(call, "Floor")),
        "imag" => Elementwise(conversion::imaginary_part),
        "is_finite" => Elementwise(|call| arithmetic::unary(call, "IsFinite")),
        "log" => Elementwise(|call| arithmetic::unary(call, "Log")),
        "log_plus_one" => Elementwise(|call| arithmetic::unary(call, "Log1p")),
        "logistic" => Elementwise(|call| arithmetic::unary(call, "Sigmoid")),
        "maximum" => {
            Elementwise(|call| arithmetic::extreme(call, ["LogicalOr", "Maximum", "Greater"]))
        }
        "minimum" => {
            Elementwise(|call| arithmetic::extreme(call, ["LogicalAnd", "Minimum", "Less"]))
        }
        "multiply" => Elementwise(|call| arithmetic::by_kind(call, "LogicalAnd", "Mul")),
        "negate" => Elementwise(arithmetic::negate),
        "not" => Elementwise(bits::not),
        "or" => Elementwise(|call| arithmetic::by_kind(call, "LogicalOr", "BitwiseOr")),
        "popcnt" => Elementwise(bits::ones),
        "power" => Elementwise(arithmetic::power),
        "real" => Elementwise(conversion::convert),
        "reduce_precision" => Elementwise(bits::reduce_precision),
        "remainder" => Elementwise(arithmetic::remainder),
        "round_nearest_afz" => Elementwise(arithmetic::round_away_from_zero),
        "round_nearest_even" => Elementwise(arithmetic::round_to_even),
        "rsqrt" => Elementwise(|call| arithmetic::unary(call, "Rsqrt")),
        "select" => Elementwise(arithmetic::select),
        "shift_left" => Elementwise(|call| bits::shift(call, "LeftShift")),
        "shift_right_arithmetic" => Elementwise(bits::shift_signed),
        "shift_right_logical" => Elementwise(|call| bits::shift(call, "RightShift")),
        "sign" => Elementwise(arithmetic::sign),
        "sine" => Elementwise(|call| arithmetic::unary(call, "Sin")),
        "sqrt" => Elementwise(|call| arithmetic::unary(call, "Sqrt")),
        "subtract" => Elementwise(|call| arithmetic::binary(call, "Sub")),
        "tan" => Elementwise(|call| arithmetic::unary(call, "Tan")),
        "tanh" => Elementwise(|call| arithmetic::unary(call, "Tanh")),
        "xor" => Elementwise(|call| arithmetic::by_kind(call, "NotEqual", "BitwiseXor")),

        "broadcast" => Single(shapes::broadcast),
        "broadcast_in_dim" => Single(shapes::broadcast_in_dim),
        "dynamic_broadcast_in_dim" => Single(shapes::dynamic_broadcast_in_dim),
        "concatenate" => Single(shapes::concatenate),
        "get_dimension_size" => Single(shapes::dimension_size),
        "iota" => Single(|call| shapes::iota(call, call.result_dims()?)),
        "dynamic_iota" => {
            Single(|call| shapes::iota(call, call.t.sizes_in(&call.operands::<1>()?[0])?))
        }
        "pad" => Single(shapes::pad),
        "dynamic_pad" => Single(shapes::dynamic_pad),
        "reshape" => Single(shapes::reshape),
        "dynamic_reshape" => Single(shapes::dynamic_reshape),
        "reverse" => Single(shapes::reverse),
        "slice" => Single(shapes::slice),
        "dynamic_slice" => Single(shapes::dynamic_slice),
        "real_dynamic_slice" => Single(shapes::real_dynamic_slice),
        "dynamic_update_slice" => Single(shapes::dynamic_update_slice),
        "transpose" => Single(shapes::transpose),
        "gather" => Single(indexing::gather),
        "dynamic_gather" => Single(indexing::dynamic_gather),
        "scatter" => Multiple(indexing::scatter),

        "dot" => Single(product::dot),
        "dot_general" => Single(product::dot_general),
        "convolution" | "dynamic_conv" => Single(convolution::convolution),
        "reduce" => Multiple(reduction::reduce),
        "reduce_window" => Multiple(window::reduce_window),
        "select_and_scatter" => Single(selection::select_and_scatter),
        "sort" => Multiple(sort::sort),
        "batch_norm_inference" => Single(numeric::batch_norm_inference),
        "batch_norm_training" => Multiple(numeric::batch_norm_training),
        "cholesky" => Single(numeric::cholesky),
        "triangular_solve" => Single(numeric::triangular_solve),
        "fft" => Single(numeric::fft),
        "rng" => Single(random::rng),
        "rng_bit_generator" => Multiple(random::bit_generator),

        "call" => Inlining(|call| control::inline(call, "callee")),
        "composite" => Inlining(custom::composite),
        "custom_call" => Inlining(custom::custom_call),
        "optimization_barrier" => Inlining(control::pass),
        "case" => Multiple(control::case),
        "if" => Multiple(control::if_else),
        "while" => Multiple(control::while_loop),
        "map" => Multiple(|call| call.interpreter.map(call.region(0)?, call.operands.clone())),
        "tuple" => Single(control::tuple),
        "get_tuple_element" => Single(control::tuple_element),
        "after_all" | "create_token" => Single(|call| call.t.token()),
        // There is one replica of one partition.
        "partition_id" | "replica_id" => {
            Single(|call| Ok(Value::scalar(call.t.int(call.dtype()?, 0)?)))
        }
        _ => return None,
    })
}
