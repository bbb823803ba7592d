//! Reads the bytes of strings as numbers, and whole tensors to and from `TensorProto`.

use weir_core::{Bytes, DType, Dim, PartialShape, Result, Tensor, ensure, error, try_encoded};
use weir_graph::{Fact, Node};
use weir_op::shape::{scalars, unknown};
use weir_op::{Context, Kernel, Op};
use weir_proto::{Message, TensorProto};

pub const OPS: &[Op] = &[
    Op::new("DecodeRaw", |_, inputs| with_last(inputs[0], None), decode).stopping_gradients(),
    Op::new("DecodePaddedRaw", padded_shape, decode).stopping_gradients(),
    Op::new("ParseTensor", unknown, parse_tensor).stopping_gradients(),
    Op::new("SerializeTensor", scalars, serialize_tensor).stopping_gradients(),
];

fn with_last(strings: &Fact, last: Dim) -> Result<Vec<Fact>> {
    let dims = strings.shape.dims().map(|dims| [dims, &[last]].concat());
    Ok(vec![dims.map(PartialShape::new).unwrap_or_default().into()])
}

fn padded_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (len, width) = (inputs[1].int(), node.outputs()[0].dtype.width());
    if let Some(len) = len {
        inputs[1].shape.with_rank::<0>()?;
        ensure!(
            len >= 0 && (len as usize).is_multiple_of(width),
            "{len} bytes are no whole numbers"
        );
    }
    with_last(inputs[0], len.map(|len| len as usize / width))
}

fn decode(node: &Node) -> Result<Kernel> {
    let (dtype, is_little): (DType, bool) = (node.attr("out_type")?, node.attr("little_endian")?);
    Ok(Kernel::new(move |context, inputs| {
        let strings = inputs[0].elements::<Bytes>()?;
        let len = if inputs.len() == 1 {
            let len = strings.first().map_or(0, Bytes::len);
            let other = strings.iter().map(Bytes::len).find(|&other| other != len);
            ensure!(other.is_none(), "strings of {len} and {} bytes differ", other.unwrap_or(0));
            len
        } else {
            let ([], len) = (inputs[1].with_rank()?, inputs[1].to_int()?);
            ensure!(len > 0, "the fixed length must be positive, not {len}");
            len as usize
        };
        let mut numbers = rows_of(context, &inputs[0], dtype, len)?;
        if is_little != cfg!(target_endian = "little") {
            let parts = if dtype.is_complex() { 2 } else { 1 };
            numbers.bytes_mut()?.chunks_exact_mut(dtype.width() / parts).for_each(<[u8]>::reverse);
        }
        Ok(numbers)
    }))
}

/// Each string, cut or padded to `len` bytes, as a row of numbers.
fn rows_of(context: &Context, strings: &Tensor, dtype: DType, len: usize) -> Result<Tensor> {
    ensure!(len.is_multiple_of(dtype.width()), "{len} bytes are no whole number of {dtype}");
    let mut numbers =
        context.allocate(dtype, &[strings.dims(), &[len / dtype.width()]].concat())?;
    for (row, string) in
        numbers.bytes_mut()?.chunks_mut(len.max(1)).zip(strings.elements::<Bytes>()?)
    {
        let (given, rest) = row.split_at_mut(len.min(string.len()));
        given.copy_from_slice(&string[..given.len()]);
        rest.fill(0);
    }
    Ok(numbers)
}

fn parse_tensor(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("out_type")?;
    Ok(Kernel::new(move |_, inputs| {
        inputs[0].with_rank::<0>()?;
        let mut proto = TensorProto::decode(inputs[0].item::<Bytes>()?.clone())
            .map_err(|cause| error!(InvalidArgument, "the string is no TensorProto: {cause}"))?;
        let stored = DType::from_number(proto.dtype)?;
        ensure!(stored == dtype, "the tensor has type {stored}, not {dtype}");
        // TensorFlow does not look at the content of an empty tensor.
        if proto.tensor_shape.iter().flat_map(|shape| &shape.dim).any(|dim| dim.size == 0) {
            proto.tensor_content.clear();
        }
        Tensor::from_proto(&proto)
    }))
}

fn serialize_tensor(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| context.scalar(try_encoded(&inputs[0].to_proto()?)?)))
}
