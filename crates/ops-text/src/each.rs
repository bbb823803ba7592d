//! Kernels that turn each element into one other.

use weir_core::{Bytes, Element, Result, Tensor};
use weir_op::{Context, Kernel};

pub fn each<T: Element, U: Element>(
    convert: impl Fn(&T) -> Result<U> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::new(move |context, inputs| map(context, &inputs[0], &convert)))
}

pub fn map<T: Element, U: Element>(
    context: &Context<'_>,
    input: &Tensor,
    convert: impl Fn(&T) -> Result<U>,
) -> Result<Tensor> {
    let mut output = context.allocate(U::DTYPE, input.dims())?;
    let (strings, mut pace) =
        (input.elements::<Bytes>().unwrap_or_default(), context.interruptions.pace());
    for (at, (result, element)) in
        output.elements_mut()?.iter_mut().zip(input.elements()?).enumerate()
    {
        pace.step(strings.get(at).map_or(0, Bytes::len))?;
        *result = convert(element)?;
    }
    Ok(output)
}
