//! Writes numbers as strings, the way C's `printf` does.

use weir_core::{
    Bool, Bytes, Complex32, Complex64, DType, Element, Result, bail, bf16, ensure, f16, try_filled,
    try_grow, with_element,
};
use weir_graph::Node;
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::each::each;

pub const OPS: &[Op] = &[Op::new("AsString", like_first_input, as_string).stopping_gradients()];

/// A double's exact expansion has fewer digits than this, and Rust formats at most 65,535.
const MAX_PRECISION: usize = 2000;
/// Room for a sign, the whole part of the greatest double, a point and punctuation.
const MOST_BESIDE_DECIMALS: usize = f64::MAX_10_EXP as usize + 8;

#[derive(Clone, Copy)]
enum Notation {
    Fixed,
    Scientific,
    Shortest,
}

#[derive(Clone, Copy)]
struct Format {
    notation: Notation,
    precision: usize,
    width: usize,
    /// One of `printf`'s flags.
    flag: Option<u8>,
}

#[expect(clippy::useless_conversion, reason = "the widest type shares its code with the others")]
fn as_string(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("T")?;
    let format = Format::of(node, dtype)?;
    let float = move |x: f64, text: &mut Vec<u8>| format.padded(text, |text| format.float(x, text));
    let complex = move |re: f64, im: f64, text: &mut Vec<u8>| {
        text.push(b'(');
        float(re, text)?;
        text.push(b',');
        float(im, text)?;
        text.push(b')');
        Ok(())
    };
    match dtype {
        DType::String => written(move |string: &Bytes, text| {
            try_grow(text, format.width.max(string.len()))?;
            text.resize(text.len() + format.width.saturating_sub(string.len()), b' ');
            text.extend_from_slice(string);
            Ok(())
        }),
        DType::Bool => {
            each(|flag: &Bool| Ok(Bytes::from(if flag.get() { "true" } else { "false" })))
        }
        DType::Complex64 => {
            written(move |z: &Complex32, text| complex(z.re.into(), z.im.into(), text))
        }
        DType::Complex128 => written(move |z: &Complex64, text| complex(z.re, z.im, text)),
        DType::F16 | DType::BF16 | DType::F32 | DType::F64 => {
            with_element!(dtype, T in [f32, f64, f16, bf16] => {
                written(move |&x: &T, text| float(x.into(), text))
            })
        }
        DType::U8 | DType::U16 | DType::U32 | DType::U64 => {
            with_element!(dtype, T in [u8, u16, u32, u64] => written(move |&x: &T, text| {
                format.padded(text, |text| decimal(x.into(), 0, text))
            }))
        }
        _ => with_element!(dtype, T in [i8, i16, i32, i64] => written(move |&x: &T, text| {
            format.padded(text, |text| {
                format.sign(x < 0, text);
                decimal(x.unsigned_abs().into(), 0, text);
            })
        })),
    }
}

/// `write` appends an element's string. The results share one allocation.
fn written<T: Element>(
    write: impl Fn(&T, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::new(move |context, inputs| {
        let (mut text, mut ends) = (Vec::new(), try_filled(0, inputs[0].len())?);
        for (element, end) in inputs[0].elements()?.iter().zip(&mut ends) {
            write(element, &mut text)?;
            *end = text.len();
        }
        let (text, mut start) = (Bytes::from(text), 0);
        let mut output = context.allocate(DType::String, inputs[0].dims())?;
        for (string, end) in output.elements_mut::<Bytes>()?.iter_mut().zip(ends) {
            (*string, start) = (text.slice(start..end), end);
        }
        Ok(output)
    }))
}

/// As `%g` writes `x` with this many digits.
pub fn shortest(x: f64, precision: usize) -> String {
    let mut text = Vec::new();
    Format { notation: Notation::Shortest, precision, width: 0, flag: None }.float(x, &mut text);
    text.into_iter().map(char::from).collect()
}

impl Format {
    fn of(node: &Node, dtype: DType) -> Result<Self> {
        let precision = node.attr::<usize>("precision").ok();
        let notation = match (node.attr("scientific")?, node.attr("shortest")?) {
            (false, false) => Notation::Fixed,
            (true, false) => Notation::Scientific,
            (false, true) => Notation::Shortest,
            (true, true) => bail!(InvalidArgument, "choose 'scientific' or 'shortest', not both"),
        };
        let is_default = matches!(notation, Notation::Fixed) && precision.is_none();
        let fits = dtype.is_float() || dtype.is_complex() || is_default || dtype == DType::String;
        ensure!(fits, "a notation or a precision makes no sense for {dtype}");
        ensure!(precision <= Some(MAX_PRECISION), "the precision is above {MAX_PRECISION}");
        let flag = match node.attr::<Bytes>("fill")?[..] {
            [] => None,
            [flag @ (b' ' | b'+' | b'-' | b'0' | b'#')] => Some(flag),
            _ => bail!(InvalidArgument, "'fill' must be empty or one character of ' +-0#'"),
        };
        let width = node.attr("width").unwrap_or(0);
        Ok(Self { notation, precision: precision.unwrap_or(6), width, flag })
    }

    fn float(self, x: f64, text: &mut Vec<u8>) {
        let (size, precision) = (x.abs(), self.precision);
        self.sign(x.is_sign_negative(), text);
        if let (Notation::Fixed, 1..) = (self.notation, precision)
            && let Some(units) = in_units(size, precision)
        {
            return decimal(units, precision, text);
        }
        let digits = match self.notation {
            _ if x.is_nan() => "nan".into(),
            _ if x.is_infinite() => "inf".into(),
            Notation::Fixed => self.finish(format!("{size:.precision$}"), None),
            Notation::Scientific => {
                let (digits, exponent) = scientific(size, precision);
                self.finish(digits, Some(exponent))
            }
            Notation::Shortest => {
                let precision = precision.max(1) - 1;
                let (digits, exponent) = scientific(size, precision);
                match precision.checked_add_signed(-exponent).filter(|_| exponent >= -4) {
                    Some(decimals) => self.finish(format!("{size:.decimals$}"), None),
                    None => self.finish(digits, Some(exponent)),
                }
            }
        };
        text.extend_from_slice(digits.as_bytes());
    }

    /// Settles the point and the zeros after it, and adds the exponent.
    fn finish(self, mut digits: String, exponent: Option<isize>) -> String {
        match (self.flag, digits.contains('.')) {
            (Some(b'#'), false) => digits.push('.'),
            (Some(b'#'), true) | (_, false) => {}
            _ if matches!(self.notation, Notation::Shortest) => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
            }
            _ => {}
        }
        digits + &exponent.map(|exponent| format!("e{exponent:+03}")).unwrap_or_default()
    }

    fn sign(self, is_negative: bool, text: &mut Vec<u8>) {
        let positive = self.flag.filter(|flag| matches!(flag, b' ' | b'+'));
        text.extend(if is_negative { Some(b'-') } else { positive });
    }

    /// Widens the number that `write` appends.
    fn padded(self, text: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        try_grow(text, self.width.max(self.precision + MOST_BESIDE_DECIMALS))?;
        let start = text.len();
        write(text);
        let number = &text[start..];
        let missing @ 1.. = self.width.saturating_sub(number.len()) else { return Ok(()) };
        let (filler, at) = match self.flag {
            Some(b'-') => (b' ', number.len()),
            Some(b'0') if number.iter().any(u8::is_ascii_digit) => {
                (b'0', (number[0] == b'-').into())
            }
            _ => (b' ', 0),
        };
        text.resize(start + self.width, filler);
        text[start + at..].rotate_right(missing);
        Ok(())
    }
}

/// `size` in units of its last decimal, rounded to even, if integers can work that out exactly.
/// They are many times faster than the general method.
fn in_units(size: f64, decimals: usize) -> Option<u64> {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    const BIAS: u32 = f64::MAX_EXP as u32 - 1;
    let scale = 10u64.checked_pow(decimals as u32)?;
    let (exponent, one) = ((size.to_bits() >> FRACTION_BITS) as u32, 1 << FRACTION_BITS);
    let shift = (BIAS + FRACTION_BITS).checked_sub(exponent).filter(|&shift| shift > 0)?;
    if shift >= u128::BITS {
        return Some(0);
    }
    let scaled = u128::from(size.to_bits() % one + one) * u128::from(scale);
    let nudge = (1 << (shift - 1)) - 1 + (scaled >> shift & 1);
    ((scaled + nudge) >> shift).try_into().ok()
}

/// Appends `units` with a point before its last `decimals` digits, of which there are under 20.
fn decimal(mut units: u64, decimals: usize, text: &mut Vec<u8>) {
    let mut digits = [b'0'; u64::MAX.ilog10() as usize + 1];
    let (mut start, point) = (digits.len(), digits.len() - decimals);
    while units > 0 {
        start -= 1;
        (digits[start], units) = (b'0' + (units % 10) as u8, units / 10);
    }
    text.extend_from_slice(&digits[start.min(point - 1)..point]);
    if decimals > 0 {
        text.push(b'.');
        text.extend_from_slice(&digits[point..]);
    }
}

/// The digits and the exponent of a finite number.
fn scientific(size: f64, precision: usize) -> (String, isize) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), exponent.parse().unwrap_or(0))
}
