//! Gives a model's functions names of their own, since two models may well use the same.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use weir_core::Result;
use weir_graph::{Function, Library};
use weir_proto::attr_value::Value;
use weir_proto::{AttrValue, Message};

pub struct Renaming {
    suffix: String,
    /// Those that may be called in another's place, and so are named by none.
    alternatives: Vec<String>,
}

impl Renaming {
    pub fn new(library: &Library) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let alternatives = library.iter().filter(|it| it.def().attr.contains_key("api_implements"));
        Self {
            suffix: format!("_of_model_{}", COUNT.fetch_add(1, Ordering::Relaxed)),
            alternatives: alternatives.map(|function| function.name().into()).collect(),
        }
    }

    /// `main`, and then what it may call in `library`.
    pub fn apply(&self, main: Function, library: &Library) -> Result<Vec<Arc<Function>>> {
        let (name, mut library) = (main.name().to_owned(), library.clone());
        library.add(main.into())?;
        let mut functions =
            library.reachable([&self.alternatives[..], std::slice::from_ref(&name)].concat())?;
        functions.sort_by_key(|function| function.name() != name);
        let renamed = |function: Arc<Function>| {
            let mut def = function.def().clone();
            def.signature.iter_mut().for_each(|signature| signature.name += &self.suffix);
            for node in &mut def.node_def {
                if library.find(&node.op).is_some() {
                    node.op += &self.suffix;
                }
                self.rename_in(&mut node.attr, &library);
            }
            Function::decode(def.encode_to_vec().into()).map(Arc::new)
        };
        functions.into_iter().map(renamed).collect()
    }

    fn rename_in(&self, attrs: &mut BTreeMap<String, AttrValue>, library: &Library) {
        for attr in attrs.values_mut() {
            let functions = match &mut attr.value {
                Some(Value::Func(function)) => std::slice::from_mut(function),
                Some(Value::List(list)) => &mut list.func,
                _ => continue,
            };
            for function in functions {
                if library.find(&function.name).is_some() {
                    function.name += &self.suffix;
                }
                self.rename_in(&mut function.attr, library);
            }
        }
    }
}
