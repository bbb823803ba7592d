//! Writes some elements of a tensor in the two ways that TensorFlow shows them.

use std::iter::repeat_n;
use std::str::FromStr;

use weir_core::{Bytes, DType, Result, Tensor, bf16, f16, try_grow, with_element};

use crate::format::shortest;

pub struct Summary<'a> {
    tensor: &'a Tensor,
    limit: usize,
    text: &'a mut Vec<u8>,
}

impl<'a> Summary<'a> {
    pub fn new(tensor: &'a Tensor, limit: Option<usize>, text: &'a mut Vec<u8>) -> Self {
        Self { tensor, limit: limit.unwrap_or(usize::MAX).min(tensor.len()), text }
    }

    /// Writes the first `limit` elements, on one line.
    pub fn start(mut self) -> Result<()> {
        if self.is_left_out() {
            return Ok(());
        }
        match self.tensor.dims() {
            dims @ [_, ..] if self.is_legible() => self.rows(dims, 0),
            _ => self.flat(false),
        }?;
        self.add_if(self.limit < self.tensor.len(), "...");
        Ok(())
    }

    /// Writes `limit` items at both ends of each axis, with a line for each row.
    pub fn ends(mut self) -> Result<()> {
        let dims = self.tensor.dims();
        if self.is_left_out() {
            return Ok(());
        }
        if self.is_legible() && !dims.is_empty() {
            return self.block(dims, 0);
        }
        self.add_if(!dims.is_empty(), "[");
        self.flat(true)?;
        self.add_if(self.limit < self.tensor.len(), "...");
        self.add_if(!dims.is_empty(), "]");
        Ok(())
    }

    fn is_left_out(&self) -> bool {
        self.tensor.dtype() == DType::Bool && self.limit == 0
    }

    /// Elements of other types are shown without the brackets of their shape.
    fn is_legible(&self) -> bool {
        use DType as D;
        let dtype = self.tensor.dtype();
        let is_quantized = matches!(dtype, D::QI8 | D::QU8 | D::QI16 | D::QU16);
        dtype.is_integer()
            || is_quantized
            || dtype.is_float()
            || matches!(dtype, D::Bool | D::String)
    }

    fn add_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.text.extend(text.bytes());
        }
    }

    fn flat(&mut self, has_quotes: bool) -> Result<()> {
        (0..self.limit).try_for_each(|at| {
            self.add_if(at > 0, " ");
            self.element(at, has_quotes)
        })
    }

    /// `first` is the position of this part's first element.
    fn rows(&mut self, dims: &[usize], first: usize) -> Result<()> {
        if first >= self.limit {
            return Ok(());
        }
        let (inner, stride) = (&dims[1..], dims[1..].iter().product::<usize>());
        let end = first + dims[0] * stride;
        for at in (first..end.min(self.limit)).step_by(stride) {
            if inner.is_empty() {
                self.add_if(at > first, " ");
                self.element(at, false)?;
            } else {
                self.text.push(b'[');
                self.rows(inner, at)?;
                self.text.push(b']');
            }
        }
        self.add_if(inner.is_empty() && end > self.limit && self.tensor.rank() > 1, "...");
        Ok(())
    }

    /// `position` counts the blocks of these `dims` that come before this one.
    fn block(&mut self, dims: &[usize], position: usize) -> Result<()> {
        let Some((&len, inner)) = dims.split_first() else { return self.element(position, true) };
        let (head, tail) = (len.min(self.limit), len.saturating_sub(self.limit).max(self.limit));
        let gap = (tail > self.limit).then_some(None);
        self.text.push(b'[');
        for item in (0..head).map(Some).chain(gap).chain((tail..len).map(Some)) {
            if item != Some(0) {
                let indent = if inner.is_empty() { 1 } else { self.tensor.rank() - inner.len() };
                self.text.extend(repeat_n(b'\n', inner.len()).chain(repeat_n(b' ', indent)));
            }
            match item {
                Some(index) => self.block(inner, position * len + index)?,
                None => self.text.extend(b"..."),
            }
        }
        self.text.push(b']');
        Ok(())
    }

    fn element(&mut self, at: usize, has_quotes: bool) -> Result<()> {
        const LONGEST_NUMBER: usize = 32;
        let tensor = self.tensor;
        // Each axis may add two brackets, a line break and an indent.
        try_grow(self.text, LONGEST_NUMBER + 4 * tensor.rank())?;
        let text = match tensor.dtype() {
            DType::String => {
                self.add_if(has_quotes, "\"");
                let string = &tensor.elements::<Bytes>()?[at];
                try_grow(self.text, br"\000".len() * string.len())?;
                escape(string, self.text);
                self.add_if(has_quotes, "\"");
                return Ok(());
            }
            dtype @ (DType::Resource | DType::Variant) => format!("<{dtype}>"),
            _ if !self.is_legible() => "?".into(),
            DType::Bool => tensor.bytes()?[at].min(1).to_string(),
            DType::QI8 => tensor.cells::<i8>()?[at].to_string(),
            DType::QU8 => tensor.cells::<u8>()?[at].to_string(),
            DType::QI16 => tensor.cells::<i16>()?[at].to_string(),
            DType::QU16 => tensor.cells::<u16>()?[at].to_string(),
            DType::F16 => faithful(tensor.elements::<f16>()?[at].to_f32(), [6, 9]),
            DType::BF16 => faithful(tensor.elements::<bf16>()?[at].to_f32(), [6, 9]),
            DType::F32 => faithful(tensor.elements::<f32>()?[at], [6, 9]),
            DType::F64 => faithful(tensor.elements::<f64>()?[at], [15, 17]),
            dtype => with_element!(dtype, T in [i8, i16, i32, i64, u8, u16, u32, u64] => {
                Ok(tensor.elements::<T>()?[at].to_string())
            })?,
        };
        self.text.extend(text.bytes());
        Ok(())
    }
}

/// With the few digits if they read back as `x`, and otherwise with the many. Denormals are 0.
fn faithful<T: Copy + FromStr + Into<f64> + PartialEq>(x: T, [few, many]: [usize; 2]) -> String {
    let wide: f64 = x.into();
    if wide.is_subnormal() {
        return shortest(0f64.copysign(wide), few);
    }
    let text = shortest(wide, few);
    if text.parse().ok() == Some(x) { text } else { shortest(wide, many) }
}

/// As in a C string, but bytes outside ASCII stay, so that UTF-8 is legible.
fn escape(string: &[u8], text: &mut Vec<u8>) {
    for &byte in string {
        match byte {
            b'\t' | b'\n' | b'\r' | b' '..=b'~' => text.extend(byte.escape_ascii()),
            0x80.. => text.push(byte),
            _ => text.extend(format!("\\{byte:03o}").bytes()),
        }
    }
}
