//! What a call asks of a compiler holds for the nodes inside it, which inlining would forget.

use std::sync::Arc;

use weir_core::{DeviceName, Result};
use weir_graph::{Attr, Function, Node};
use weir_op::compiler::{Compiler, MAY_COMPILE, MUST_COMPILE};
use weir_proto::attr_value::Value;

use super::Lowering;

const ATTRS: [&str; 2] = [MUST_COMPILE, MAY_COMPILE];

/// Those of the enclosing calls.
#[derive(Clone, Default)]
pub struct Wishes {
    /// Empty for a CPU, which is where a call is that asks for nothing.
    device: String,
    /// Whether each of [`ATTRS`] is true.
    attrs: [bool; 2],
}

impl Lowering<'_> {
    pub fn for_compiler(self, compiler: Option<&Arc<dyn Compiler>>) -> Self {
        let folds_constants = compiler.is_none_or(|compiler| compiler.folds_constants());
        Self { wishes: compiler.map(|_| Wishes::default()), folds_constants, ..self }
    }

    /// `node`, with the wishes around it. Its own then hold too, until the caller restores those.
    pub(super) fn wishing(&mut self, node: &Arc<Node>) -> Result<Arc<Node>> {
        let mut node = node.clone();
        let Some(wishes) = &mut self.wishes else { return Ok(node) };
        for (name, is_wished) in ATTRS.into_iter().zip(&mut wishes.attrs) {
            let is_set = node.attr(name).unwrap_or(false);
            if *is_wished && !is_set {
                let mut attrs = node.attrs().clone();
                attrs.set(name, Attr::Bool(true));
                node = Arc::new(node.with_attrs(attrs)?);
            }
            *is_wished |= is_set;
        }
        match node.device.parse::<DeviceName>().unwrap_or_default().kind.as_deref() {
            None if wishes.device.is_empty() => {}
            None => Arc::make_mut(&mut node).device.clone_from(&wishes.device),
            Some("CPU") => wishes.device.clear(),
            Some(_) => wishes.device.clone_from(&node.device),
        }
        Ok(node)
    }
}

impl Wishes {
    /// These, and what the function itself asks for.
    pub fn within(&self, function: &Function) -> Self {
        let mut wishes = self.clone();
        for (name, is_wished) in ATTRS.into_iter().zip(&mut wishes.attrs) {
            let value = function.def().attr.get(name).and_then(|attr| attr.value.as_ref());
            *is_wished |= matches!(value, Some(Value::B(true)));
        }
        wishes
    }
}
