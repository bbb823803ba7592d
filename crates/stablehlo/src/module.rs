//! A module's functions and operations.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, Error, Result, bail, error};

use crate::file::File;
use crate::{Attribute, Dictionary, Elements, Type, regions};

/// No two values of a module have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub(crate) usize);

#[derive(Debug)]
pub struct Module {
    /// Such as `StableHLO_v1.15.0`.
    pub producer: String,
    pub attributes: Dictionary,
    functions: FxHashMap<Bytes, Region>,
}

/// A function's body, or a part of an operation. Its last operation returns its results.
#[derive(Debug, Default)]
pub struct Region {
    pub arguments: Vec<(ValueId, Type)>,
    pub operations: Vec<Operation>,
}

#[derive(Debug)]
pub struct Operation {
    /// Such as `add`, for a version of a StableHLO op that we can read.
    pub name: Option<&'static str>,
    /// Such as `vhlo.add_v1`.
    pub stored_name: Arc<str>,
    pub operands: Vec<ValueId>,
    pub results: Vec<(ValueId, Type)>,
    pub regions: Vec<Region>,
    pub(crate) properties: Vec<(&'static str, Attribute)>,
    pub(crate) attributes: Dictionary,
}

impl Module {
    pub fn read(bytes: Bytes) -> Result<Self> {
        Self::decode(bytes)
            .map_err(|cause| error!(InvalidArgument, "cannot read the StableHLO bytecode: {cause}"))
    }

    pub fn function(&self, name: &[u8]) -> Result<&Region> {
        self.functions.get(name).ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            error!(InvalidArgument, "the StableHLO module has no function '{name}'")
        })
    }

    fn decode(bytes: Bytes) -> Result<Self> {
        let file = File::read(bytes)?;
        let module = regions::read(&file)?.operations.pop();
        let Some(module) = module.filter(|op| &*op.stored_name == "builtin.module") else {
            bail!(InvalidArgument, "it holds no module");
        };
        let mut functions = FxHashMap::default();
        for mut op in module.regions.into_iter().flat_map(|region| region.operations) {
            if op.name == Some("func") {
                let body = op.regions.pop().unwrap_or_default();
                functions.insert(op.string("sym_name")?.clone(), body);
            } else if !op.regions.is_empty() {
                bail!(InvalidArgument, "'{}' is no kind of function that we know", op.stored_name);
            }
        }
        Ok(Self { producer: file.producer, attributes: module.attributes, functions })
    }
}

impl Operation {
    pub fn find(&self, name: &str) -> Option<&Attribute> {
        let property = self.properties.iter().find(|(known, _)| *known == name);
        property.map(|(_, value)| value).or_else(|| self.attributes.find(name))
    }

    pub fn int(&self, name: &str) -> Result<i64> {
        if let Some(&Attribute::Int(int)) = self.find(name) { Ok(int) } else { Err(lacks(name)) }
    }

    pub fn float(&self, name: &str) -> Result<f64> {
        if let Some(&Attribute::Float(x)) = self.find(name) { Ok(x) } else { Err(lacks(name)) }
    }

    pub fn string(&self, name: &str) -> Result<&Bytes> {
        if let Some(Attribute::String(x)) = self.find(name) { Ok(x) } else { Err(lacks(name)) }
    }

    pub fn elements(&self, name: &str) -> Result<&Elements> {
        if let Some(Attribute::Elements(x)) = self.find(name) { Ok(x) } else { Err(lacks(name)) }
    }

    /// A list of integers. One that only later versions of the op have is empty in the earlier.
    pub fn ints(&self, name: &str) -> Result<Vec<i64>> {
        self.find(name).map_or(Ok(Vec::new()), |_| self.elements(name)?.ints())
    }

    /// An entry of the attribute that is this `dictionary`.
    pub fn setting(&self, dictionary: &str, key: &str) -> Option<&Attribute> {
        if let Attribute::Dictionary(all) = self.find(dictionary)? { all.find(key) } else { None }
    }
}

fn lacks(name: &str) -> Error {
    error!(InvalidArgument, "attribute '{name}' is missing or of the wrong kind")
}
