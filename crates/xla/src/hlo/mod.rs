//! Writes a StableHLO module, in the generic text form of MLIR.
//!
//! Nothing here knows TensorFlow's ops, and nothing checks shapes: the callers have done that.

mod arithmetic;
mod indexing;
mod moves;
mod reductions;

use std::cell::RefCell;
use std::fmt::{Display, Write};

pub use arithmetic::{Operand, broadcast_dims, is_signed};
pub use reductions::{Combiner, Window};
use weir_core::{Arena, DType, Result, Tensor, bail};
use weir_op::Context;
use weir_op::engine::cast::cast;

/// A larger constant is a parameter, so that weights are neither printed nor held twice.
const MAX_LITERAL_BYTES: usize = 1 << 10;

/// A function that is being written.
#[derive(Default)]
pub struct Module {
    definitions: RefCell<Vec<Definition>>,
    parameters: RefCell<Vec<(usize, Source)>>,
    /// The constants, which come first so that any region can use them.
    preamble: RefCell<String>,
    /// The ops of the innermost open region.
    text: RefCell<String>,
}

/// A value of a module, with a fixed type and shape.
#[derive(Clone, Copy)]
pub struct Array<'m> {
    pub module: &'m Module,
    /// Later arrays have higher ones.
    pub id: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Type {
    pub dtype: DType,
    pub dims: Vec<usize>,
}

/// Where an array comes from that no op computes.
#[derive(Clone)]
pub enum Source {
    Input(usize),
    Constant(Tensor),
}

struct Definition {
    of: Type,
    source: Option<Source>,
    /// An array with a source enters the text only when an op uses it.
    is_written: bool,
}

/// A block of ops, which still lacks its results.
pub struct Region<'m> {
    parameters: Vec<Array<'m>>,
    text: String,
}

impl Module {
    pub fn input(&self, index: usize, like: &Tensor) -> Array<'_> {
        self.define(Type::of(like), Some(Source::Input(index)))
    }

    pub fn constant(&self, tensor: Tensor) -> Array<'_> {
        self.define(Type::of(&tensor), Some(Source::Constant(tensor)))
    }

    /// The scalar of this type that a cast makes of `number`.
    pub fn number(&self, dtype: DType, number: impl weir_core::Element) -> Array<'_> {
        let mut arena = Arena::default();
        let context = Context::detached(&mut arena);
        let tensor = Tensor::scalar(number).and_then(|scalar| cast(&context, scalar, dtype));
        self.constant(tensor.expect("every type of an array can be cast to"))
    }

    pub fn zeros(&self, dtype: DType, dims: &[usize]) -> Array<'_> {
        self.number(dtype, 0).broadcast(dims)
    }

    /// The `id` of the next array.
    pub fn array_count(&self) -> usize {
        self.definitions.borrow().len()
    }

    /// Adds an op. `attributes` is the text between its braces, and `regions` that of its regions.
    pub fn emit<'m>(
        &'m self,
        op: &str,
        operands: &[Array<'m>],
        attributes: &str,
        regions: &[String],
        results: Vec<Type>,
    ) -> Vec<Array<'m>> {
        let results: Vec<_> = results.into_iter().map(|of| self.define(of, None)).collect();
        let assignment = if results.is_empty() { String::new() } else { names(&results) + " = " };
        let dialect = if op.contains('.') { "" } else { "stablehlo." };
        let regions =
            if regions.is_empty() { String::new() } else { format!("({})", list(regions)) };
        let line = format!(
            "{assignment}\"{dialect}{op}\"({}) {regions} {{{attributes}}} : ({}) -> ({})\n",
            names(operands),
            types(operands),
            types(&results)
        );
        self.text.borrow_mut().push_str(&line);
        results
    }

    /// Adds an op with one result and no regions.
    pub fn emit_one<'m>(
        &'m self,
        op: &str,
        operands: &[Array<'m>],
        attributes: &str,
        result: Type,
    ) -> Array<'m> {
        self.emit(op, operands, attributes, &[], vec![result])[0]
    }

    /// Collects the ops that `fill` adds, given parameters of these types.
    pub fn region<'m, T>(
        &'m self,
        parameters: Vec<Type>,
        fill: impl FnOnce(&[Array<'m>]) -> T,
    ) -> (Region<'m>, T) {
        let parameters: Vec<_> = parameters.into_iter().map(|of| self.define(of, None)).collect();
        let mut region = Region { parameters: parameters.clone(), text: String::new() };
        let made = self.extend(&mut region, || fill(&parameters));
        (region, made)
    }

    /// Adds the ops that `fill` adds to the end of `region`.
    pub fn extend<T>(&self, region: &mut Region<'_>, fill: impl FnOnce() -> T) -> T {
        std::mem::swap(&mut *self.text.borrow_mut(), &mut region.text);
        let made = fill();
        std::mem::swap(&mut *self.text.borrow_mut(), &mut region.text);
        made
    }

    /// The text of `region`, with these results.
    pub fn close<'m>(&'m self, mut region: Region<'m>, results: &[Array<'m>]) -> String {
        self.extend(&mut region, || self.emit("return", results, "", &[], Vec::new()));
        format!("{{\n^entry({}):\n{}}}", declarations(&region.parameters), region.text)
    }

    /// The text of a region that computes `formula` of its parameters.
    pub fn lambda<'m>(
        &'m self,
        parameters: Vec<Type>,
        formula: impl FnOnce(&[Array<'m>]) -> Vec<Array<'m>>,
    ) -> String {
        let (region, results) = self.region(parameters, formula);
        self.close(region, &results)
    }

    /// The module's text, and what to pass for each parameter.
    pub fn finish<'m>(&'m self, results: &[Array<'m>]) -> Result<(String, Vec<Source>)> {
        self.emit("func.return", results, "", &[], Vec::new());
        let is_foreign = |one: &&Definition| one.is_written && !weir_pjrt::supports(one.of.dtype);
        if let Some(foreign) = self.definitions.borrow().iter().find(is_foreign) {
            bail!(Unimplemented, "XLA has no tensors of type {}", foreign.of.dtype);
        }
        let (ids, sources): (Vec<_>, _) = self.parameters.take().into_iter().unzip();
        let parameters: Vec<_> = ids.into_iter().map(|id| Array { module: self, id }).collect();
        let (head, results) = (declarations(&parameters), types(results));
        let (preamble, text) = (self.preamble.take(), self.text.take());
        Ok((
            format!(
                "module {{\nfunc.func @main({head}) -> ({results}) {{\n{preamble}{text}}}\n}}\n"
            ),
            sources,
        ))
    }

    fn define(&self, of: Type, source: Option<Source>) -> Array<'_> {
        let mut definitions = self.definitions.borrow_mut();
        definitions.push(Definition { of, is_written: source.is_none(), source });
        Array { module: self, id: definitions.len() - 1 }
    }

    fn write_source(&self, id: usize) {
        let definition = &mut self.definitions.borrow_mut()[id];
        if std::mem::replace(&mut definition.is_written, true) {
            return;
        }
        match &definition.source {
            Some(Source::Constant(tensor)) if tensor.byte_size() <= MAX_LITERAL_BYTES => {
                let (literal, of) = (literal(tensor), &definition.of);
                _ = writeln!(
                    self.preamble.borrow_mut(),
                    "%v{id} = stablehlo.constant dense<{literal}> : {of}"
                );
            }
            source => {
                self.parameters.borrow_mut().extend(source.clone().map(|source| (id, source)))
            }
        }
    }
}

impl Array<'_> {
    pub fn of(self) -> Type {
        self.module.definitions.borrow()[self.id].of.clone()
    }

    pub fn dtype(self) -> DType {
        self.module.definitions.borrow()[self.id].of.dtype
    }

    pub fn dims(self) -> Vec<usize> {
        self.of().dims
    }

    pub fn rank(self) -> usize {
        self.dims().len()
    }

    pub fn len(self) -> usize {
        self.dims().iter().product()
    }

    pub fn source(self) -> Option<Source> {
        self.module.definitions.borrow()[self.id].source.clone()
    }

    pub fn zeros_like(self) -> Self {
        self.module.zeros(self.dtype(), &self.dims())
    }

    /// The type of an array of the same elements in another shape.
    pub fn shaped(self, dims: &[usize]) -> Type {
        Type::new(self.dtype(), dims)
    }
}

impl PartialEq for Array<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Type {
    pub fn new(dtype: DType, dims: &[usize]) -> Self {
        Self { dtype, dims: dims.to_vec() }
    }

    pub fn of(tensor: &Tensor) -> Self {
        Self::new(tensor.dtype(), tensor.dims())
    }
}

impl Display for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        use DType::*;
        formatter.write_str("tensor<")?;
        self.dims.iter().try_for_each(|size| write!(formatter, "{size}x"))?;
        let bits = self.dtype.width() * 8;
        match self.dtype {
            Bool => write!(formatter, "i1>"),
            BF16 => write!(formatter, "bf16>"),
            F16 | F32 | F64 => write!(formatter, "f{bits}>"),
            U8 | U16 | U32 | U64 => write!(formatter, "ui{bits}>"),
            Complex64 | Complex128 => write!(formatter, "complex<f{}>>", bits / 2),
            _ => write!(formatter, "i{bits}>"),
        }
    }
}

/// The items with commas between them.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// An attribute that holds integers.
pub fn ints<T: Display>(name: &str, items: impl IntoIterator<Item = T>) -> String {
    match list(items) {
        items if items.is_empty() => format!("{name} = array<i64>"),
        items => format!("{name} = array<i64: {items}>"),
    }
}

fn names(arrays: &[Array<'_>]) -> String {
    arrays.iter().for_each(|array| array.module.write_source(array.id));
    list(arrays.iter().map(|array| format!("%v{}", array.id)))
}

fn types(arrays: &[Array<'_>]) -> String {
    list(arrays.iter().map(|array| array.of()))
}

fn declarations(arrays: &[Array<'_>]) -> String {
    list(arrays.iter().map(|array| format!("%v{}: {}", array.id, array.of())))
}

fn literal(tensor: &Tensor) -> String {
    /// Versions of MLIR disagree on how booleans are packed, so those are spelled out.
    fn booleans(bytes: &[u8], dims: &[usize]) -> String {
        let Some((size, inner)) = dims.split_first() else { return (bytes[0] != 0).to_string() };
        format!("[{}]", list(bytes.chunks(bytes.len() / size).map(|row| booleans(row, inner))))
    }
    match tensor.bytes().unwrap_or_default() {
        [] => String::new(),
        bytes if tensor.dtype() == DType::Bool => booleans(bytes, tensor.dims()),
        bytes => {
            format!("\"0x{}\"", String::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))))
        }
    }
}
