//! What is known of an input or output, whether it has been computed or is only traced.

use std::sync::Arc;

use weir_core::{DType, Object, PartialShape, Result, ensure};
use weir_eager::Handle;
use weir_graph::Fact;
use weir_op::Variable;

/// It holds a [`weir_eager::Symbol`] while a function is being traced.
pub type Value = Arc<Handle>;

/// Tells values apart for as long as they are kept, if only weakly. All the handles of one
/// resource have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(usize);

impl Key {
    pub fn of(value: &Value) -> Self {
        let address = |object: Object| Some(std::ptr::from_ref(object.opaque().ok()?).addr());
        Self(resource(value).and_then(address).unwrap_or(Arc::as_ptr(value).addr()))
    }
}

fn resource(value: &Value) -> Option<Object> {
    let tensor = (value.dtype() == DType::Resource).then(|| value.tensor().ok())??;
    tensor.cells::<Object>().ok().filter(|cells| cells.len() == 1).map(|cells| cells[0].clone())
}

/// The variable that a computed handle leads to.
pub fn variable(value: &Value) -> Option<Arc<Variable>> {
    resource(value)?.share().ok()
}

/// Its type and shape, and those of a variable's value. No op is waited for but a resource's.
pub fn fact(value: &Value) -> Fact {
    if let Some(symbol) = value.symbol() {
        return symbol.fact.clone();
    }
    if let Some(held) = variable(value).and_then(|variable| variable.read().ok()) {
        let mut fact = Fact::holding(held.dtype(), PartialShape::known(held.dims()));
        fact.dtype = DType::Resource;
        return fact;
    }
    let shape = value.ready_value().map(|tensor| PartialShape::known(tensor.dims()));
    Fact::new(value.dtype(), shape.unwrap_or_default())
}

/// Checks that `gradient` can be that of a tensor or variable like `of`.
pub fn check_gradient_fits(gradient: &Value, of: &Fact) -> Result<()> {
    let (dtype, shape) = match &of.handle {
        Some(held) if of.dtype == DType::Resource => (held.dtype, &held.shape),
        None if of.dtype == DType::Resource => return Ok(()),
        _ => (of.dtype, &of.shape),
    };
    let given = fact(gradient);
    let fits = given.dtype == dtype && given.shape.merge(shape).is_ok();
    ensure!(fits, "a gradient of {dtype} {shape} cannot be {} {}", given.dtype, given.shape);
    Ok(())
}
