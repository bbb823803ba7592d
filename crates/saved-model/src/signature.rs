//! A model's entry points, whose tensors go by keys.

use std::collections::BTreeMap;

use weir_core::{DType, Error, PartialShape, Result, Tensor, ensure, error};
use weir_proto::{MetaGraphDef, SignatureDef, TensorInfo};

pub struct Signature {
    pub key: String,
    /// In the order of their keys, as the outputs are.
    pub inputs: Vec<Parameter>,
    pub outputs: Vec<Parameter>,
}

/// An input or an output. Each part of a sparse or ragged one counts on its own.
pub struct Parameter {
    pub key: String,
    /// The tensor's name in the graph.
    pub name: String,
    pub dtype: DType,
    pub shape: PartialShape,
    /// The value of an input that is not given.
    pub default: Option<Tensor>,
}

impl Signature {
    /// Those that are for callers, in the order of their keys.
    pub(crate) fn all_of(def: &MetaGraphDef) -> Result<Vec<Self>> {
        for_callers(def).map(|(key, def)| Self::new(key, def)).collect()
    }

    fn new(key: &str, def: &SignatureDef) -> Result<Self> {
        let (mut inputs, outputs) = (parameters(&def.inputs)?, parameters(&def.outputs)?);
        for input in &mut inputs {
            input.default =
                def.defaults.get(&input.key).map(Tensor::from_full_proto).transpose()?;
        }
        Ok(Self { key: key.into(), inputs, outputs })
    }

    /// The position of the input that has this key.
    pub fn input(&self, key: &str) -> Result<usize> {
        self.find("input", &self.inputs, key)
    }

    pub fn output(&self, key: &str) -> Result<usize> {
        self.find("output", &self.outputs, key)
    }

    fn find(&self, role: &str, parameters: &[Parameter], key: &str) -> Result<usize> {
        parameters.iter().position(|parameter| parameter.key == key).ok_or_else(|| {
            let keys = listed(parameters.iter().map(|parameter| &parameter.key));
            error!(
                NotFound,
                "there is no {role} '{key}', only {keys} (in signature '{}')", self.key
            )
        })
    }
}

impl Parameter {
    /// Checks that `value` can be this input.
    pub fn check(&self, value: &Tensor) -> Result<()> {
        let (Self { key, dtype, shape, .. }, given, dims) = (self, value.dtype(), value.dims());
        ensure!(given == *dtype, "input '{key}' has type {given}, but must be {dtype}");
        ensure!(shape.admits(dims), "input '{key}' has shape {dims:?}, but must be {shape}");
        Ok(())
    }
}

/// The signature that has this key, as it is stored.
pub fn stored_signature<'a>(def: &'a MetaGraphDef, key: &str) -> Result<&'a SignatureDef> {
    let found = def.signature_def.get(key);
    found.ok_or_else(|| no_signature(key, for_callers(def).map(|(key, _)| key).collect()))
}

pub fn no_signature(wanted: &str, keys: Vec<&String>) -> Error {
    if keys.is_empty() {
        return error!(NotFound, "the model has no signatures. Export it again with one");
    }
    error!(NotFound, "there is no signature '{wanted}', only {}", listed(keys))
}

fn for_callers(def: &MetaGraphDef) -> impl Iterator<Item = (&String, &SignatureDef)> {
    def.signature_def.iter().filter(|(key, _)| !key.starts_with("__saved_model"))
}

/// The keys for a message, each in quotes.
pub fn listed<'a>(keys: impl IntoIterator<Item = &'a String>) -> String {
    let quoted = Vec::from_iter(keys.into_iter().map(|key| format!("'{key}'")));
    if quoted.is_empty() { "none".into() } else { quoted.join(", ") }
}

fn parameters(tensors: &BTreeMap<String, TensorInfo>) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    tensors.iter().try_for_each(|(key, info)| flatten(key, info, &mut parameters))?;
    Ok(parameters)
}

/// Decoding has bounded the depth of `info`.
fn flatten(key: &str, info: &TensorInfo, parameters: &mut Vec<Parameter>) -> Result<()> {
    if let Some(composite) = &info.composite_tensor {
        let mut parts = composite.components.iter().enumerate();
        return parts.try_for_each(|(at, part)| flatten(&format!("{key}/{at}"), part, parameters));
    }
    let mut add = |suffix: &str, name: &String, dtype, shape| {
        let (key, name) = (format!("{key}{suffix}"), name.clone());
        parameters.push(Parameter { key, name, dtype, shape, default: None });
    };
    let dtype = DType::from_number(info.dtype % DType::REFERENCE_OFFSET)?;
    let shape = info.tensor_shape.as_ref().map(PartialShape::from_proto).transpose()?;
    let shape = shape.unwrap_or(PartialShape::UNKNOWN);
    let Some(sparse) = &info.coo_sparse else {
        add("", &info.name, dtype, shape);
        return Ok(());
    };
    let rank = shape.rank();
    add("/dense_shape", &sparse.dense_shape_tensor_name, DType::I64, PartialShape::new([rank]));
    add("/indices", &sparse.indices_tensor_name, DType::I64, PartialShape::new([None, rank]));
    add("/values", &sparse.values_tensor_name, dtype, PartialShape::of_rank(1));
    Ok(())
}
