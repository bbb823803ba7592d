//! Graphs, functions and attributes in a form for people to read.

use std::fmt::{self, Display, Formatter};

use crate::signature::{Arg, ArgType};
use crate::{Attr, Attrs, Function, Graph};

fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn write_node(
    formatter: &mut Formatter<'_>,
    [name, op, device]: [&str; 3],
    attrs: &Attrs,
    inputs: impl IntoIterator<Item = impl Display>,
) -> fmt::Result {
    let on = if device.is_empty() { "" } else { " on " };
    writeln!(formatter, "{name} = {op}{attrs}({}){on}{device}", joined(inputs))
}

impl Display for Attr {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::String(string) => write!(formatter, "'{}'", string.escape_ascii()),
            Self::Int(int) => int.fmt(formatter),
            Self::Float(float) => float.fmt(formatter),
            Self::Bool(flag) => flag.fmt(formatter),
            Self::Type(dtype) => dtype.fmt(formatter),
            Self::Shape(shape) => shape.fmt(formatter),
            Self::Tensor(literal) => write!(formatter, "<{} {}>", literal.dtype, literal.shape),
            Self::Function(function) => write!(formatter, "{}{}", function.name, function.attrs),
            Self::List(items) => write!(formatter, "[{}]", joined(items)),
            Self::Placeholder(name) => write!(formatter, "${name}"),
        }
    }
}

impl Display for Attrs {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.iter().len() == 0 {
            return Ok(());
        }
        write!(formatter, "[{}]", joined(self.iter().map(|(name, attr)| format!("{name}={attr}"))))
    }
}

impl Display for Arg {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let dtype = match &self.dtype {
            ArgType::Fixed(dtype) => dtype.name(),
            ArgType::Attr(name) | ArgType::ListAttr(name) => name,
        };
        match &self.count_attr {
            Some(count) => write!(formatter, "{}: {count} * {dtype}", self.name),
            None => write!(formatter, "{}: {dtype}", self.name),
        }
    }
}

impl Display for Function {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (inputs, outputs) =
            (joined(&self.signature().inputs), joined(&self.signature().outputs));
        writeln!(formatter, "{}({inputs}) -> ({outputs}) {{", self.name())?;
        for def in &self.def().node_def {
            formatter.write_str("  ")?;
            let attrs = Attrs::from_proto(&def.attr).unwrap_or_default();
            write_node(formatter, [&def.name, &def.op, &def.device], &attrs, &def.input)?;
        }
        for (result, source) in &self.def().ret {
            writeln!(formatter, "  return {result} = {source}")?;
        }
        writeln!(formatter, "}}")
    }
}

impl Display for Graph {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.library.iter().try_for_each(|function| function.fmt(formatter))?;
        self.vertices.iter().enumerate().try_for_each(|(id, vertex)| {
            let node = &vertex.node;
            write_node(
                formatter,
                [&node.name, node.op(), &node.device],
                node.attrs(),
                self.input_names(id),
            )
        })
    }
}
