//! Single elements, on their way between text and tensors.

use std::fmt;

use weir_core::{Bool, Bytes, Complex64, DType, Result, Tensor, bail, error, with_element};

use super::cast;

#[derive(Clone, Debug)]
pub enum Cell {
    Bool(bool),
    Int(i128),
    /// Prints in fewer digits than a double.
    Single(f32),
    Double(f64),
    Complex(Complex64),
    Text(Bytes),
}

pub fn is_real(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_integer() || dtype == DType::Bool
}

/// The elements of `tensor`.
pub fn of(tensor: &Tensor) -> Result<Vec<Cell>> {
    fn each<T: weir_core::Element>(tensor: &Tensor, cell: fn(T) -> Cell) -> Result<Vec<Cell>> {
        let tensor = cast(tensor.clone(), T::DTYPE)?;
        Ok(tensor.elements()?.iter().cloned().map(cell).collect())
    }
    match tensor.dtype() {
        DType::String => each(tensor, Cell::Text),
        DType::Bool => each(tensor, |flag: Bool| Cell::Bool(flag.get())),
        DType::F16 | DType::BF16 | DType::F32 => each(tensor, Cell::Single),
        DType::F64 => each(tensor, Cell::Double),
        DType::Complex64 | DType::Complex128 => each(tensor, Cell::Complex),
        DType::U64 => each(tensor, |int: u64| Cell::Int(int.into())),
        _ => each(tensor, |int: i64| Cell::Int(int.into())),
    }
}

pub fn to_tensor(dtype: DType, dims: &[usize], cells: &[Cell]) -> Result<Tensor> {
    fn each<T: weir_core::Element>(
        dims: &[usize],
        cells: &[Cell],
        wanted: &str,
        convert: impl Fn(&Cell) -> Option<T>,
    ) -> Result<Tensor> {
        let element = |(at, cell)| {
            convert(cell)
                .ok_or_else(|| error!(InvalidArgument, "element {at} is '{cell}', not {wanted}"))
        };
        Tensor::new(dims, &cells.iter().enumerate().map(element).collect::<Result<Vec<_>>>()?)
    }
    match dtype {
        DType::String => each(dims, cells, "text", |cell| match cell {
            Cell::Text(bytes) => Some(bytes.clone()),
            Cell::Int(int) => Some(int.to_string().into()),
            _ => None,
        }),
        DType::Bool => each(dims, cells, "true or false", |cell| {
            cell.whole().filter(|int| matches!(int, 0 | 1)).map(|int| Bool::from(int == 1))
        }),
        DType::Complex64 | DType::Complex128 => {
            let convert = |cell: &Cell| match cell {
                Cell::Complex(number) => Some(*number),
                _ => cell.real().map(Complex64::from),
            };
            cast(each(dims, cells, "a number", convert)?, dtype)
        }
        _ if dtype.is_float() => cast(each(dims, cells, "a number", Cell::real)?, dtype),
        _ if dtype.is_integer() => {
            with_element!(dtype, T in [i8, i16, i32, i64, u8, u16, u32, u64] => {
                let wanted = format!("a whole number from {} to {}", T::MIN, T::MAX);
                each(dims, cells, &wanted, |cell| T::try_from(cell.whole()?).ok())
            })
        }
        _ => bail!(Unimplemented, "the command cannot read a {dtype} tensor"),
    }
}

impl Cell {
    /// The number or truth value that `text` spells.
    pub fn parse(text: &str) -> Option<Self> {
        let flag = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        let int = || text.parse().ok().map(Self::Int);
        flag.map(|at| Self::Bool(at == 1))
            .or_else(int)
            .or_else(|| text.parse().ok().map(Self::Double))
    }

    fn real(&self) -> Option<f64> {
        match self {
            Self::Bool(flag) => Some(f64::from(*flag)),
            Self::Int(int) => Some(*int as f64),
            Self::Single(number) => Some(f64::from(*number)),
            Self::Double(number) => Some(*number),
            Self::Complex(_) => None,
            // JSON has no other way to write these.
            Self::Text(text) => {
                str::from_utf8(text).ok()?.parse().ok().filter(|it: &f64| !it.is_finite())
            }
        }
    }

    fn whole(&self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(*int),
            _ => self.real().filter(|number| number.fract() == 0.0).map(|number| number as i128),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(out),
            Self::Int(int) => int.fmt(out),
            Self::Single(number) => write!(out, "{number:?}"),
            Self::Double(number) => write!(out, "{number:?}"),
            Self::Complex(number) => write!(out, "{:?}{:+?}j", number.re, number.im),
            Self::Text(bytes) => String::from_utf8_lossy(bytes).fmt(out),
        }
    }
}
