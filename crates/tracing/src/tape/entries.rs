//! What a tape holds, and when it lets go.

use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{DType, Dims};
use weir_eager::Handle;
use weir_runtime::has_gradient;

use super::custom::Rule;
use super::derivatives::Plan;
use crate::value::Key;
use crate::{Call, Value};

/// An entry counts as this many bytes, besides its tensors.
const ENTRY_BYTES: usize = 4096;

#[derive(Default)]
pub struct Entries {
    /// In the order that the ops ran.
    pub list: Vec<Entry>,
    /// Every value that follows from a watched one. A weak reference keeps its key its own.
    tracked: FxHashMap<Key, Weak<Handle>>,
    watched: FxHashSet<Key>,
    /// A variable's key lasts only as long as a handle to it.
    variables: Vec<Value>,
    bytes: usize,
    bytes_after_sweep: usize,
}

pub struct Entry {
    /// The key of each that is tracked.
    pub inputs: Vec<Option<Key>>,
    pub outputs: Vec<Option<Key>>,
    /// For each input, and then for each output.
    pub kept: Vec<Kept>,
    pub way: Way,
}

#[derive(Clone)]
pub enum Kept {
    Value(Value),
    /// The type and shape of a tensor whose elements the gradient does not read.
    Outline(DType, Dims),
}

/// How to go back through an entry.
pub enum Way {
    /// The one output is the one input.
    Copy,
    /// By a derivative for just the gradients that come and are wanted.
    Op(Arc<Call>),
    /// By the derivative that the call was run for.
    Call(Arc<Plan>),
    Custom(Arc<dyn Rule>, Arc<Call>),
}

impl Entries {
    pub fn watch(&mut self, value: &Value) {
        let key = Key::of(value);
        if self.tracked.insert(key, Arc::downgrade(value)).is_none() {
            self.watched.insert(key);
            self.variables.extend((value.dtype() == DType::Resource).then(|| value.clone()));
        }
    }

    /// If it is tracked.
    pub fn key_of(&self, value: &Value) -> Option<Key> {
        Some(Key::of(value)).filter(|key| self.tracked.contains_key(key))
    }

    pub fn push(&mut self, inputs: &[Value], outputs: &[Value], kept: Vec<Kept>, way: Way) {
        let inputs = inputs.iter().map(|input| self.key_of(input)).collect();
        let mut track = |output: &Value| {
            // A computed resource is its own source, wherever it comes from.
            let is_traced_resource = output.dtype() == DType::Resource && output.symbol().is_some();
            let key = (has_gradient(output.dtype()) || is_traced_resource).then(|| Key::of(output));
            key.filter(|&key| self.tracked.insert(key, Arc::downgrade(output)).is_none())
        };
        let entry = Entry { inputs, outputs: outputs.iter().map(&mut track).collect(), kept, way };
        self.bytes += entry.bytes();
        self.list.push(entry);
        // Sweeping when the load has doubled costs a constant time for each entry.
        if self.bytes > 2 * self.bytes_after_sweep {
            self.sweep();
        }
    }

    /// Drops the entries whose outputs nobody can name any more, and no other entry reads.
    fn sweep(&mut self) {
        let (mut read, mut list) = (FxHashSet::default(), Vec::new());
        // Dropping an entry lets go of its inputs, so that earlier ones may follow.
        while let Some(entry) = self.list.pop() {
            let is_needed =
                |key: &Key| read.contains(key) || entry.is_held_elsewhere(&self.tracked[key]);
            if entry.outputs.iter().flatten().any(is_needed) {
                read.extend(entry.inputs.iter().flatten());
                list.push(entry);
            } else {
                entry.outputs.iter().flatten().for_each(|key| _ = self.tracked.remove(key));
            }
        }
        list.reverse();
        read.extend(self.variables.iter().map(Key::of));
        let is_gone = |key: &Key| !read.contains(key) && self.tracked[key].strong_count() == 0;
        for key in Vec::from_iter(self.watched.extract_if(is_gone)) {
            self.tracked.remove(&key);
        }
        self.bytes =
            list.iter().map(Entry::bytes).sum::<usize>() + self.watched.len() * ENTRY_BYTES;
        (self.list, self.bytes_after_sweep) = (list, self.bytes);
    }
}

impl Entry {
    fn values(&self) -> impl Iterator<Item = &Value> {
        self.kept.iter().filter_map(|kept| if let Kept::Value(it) = kept { Some(it) } else { None })
    }

    fn is_held_elsewhere(&self, value: &Weak<Handle>) -> bool {
        // An entry keeps each of its outputs at most once, so most need no search.
        match value.strong_count() {
            1 => !self.values().any(|kept| Arc::as_ptr(kept) == value.as_ptr()),
            count => count > 1,
        }
    }

    fn bytes(&self) -> usize {
        let tensors = self.values().filter_map(|value| value.ready_value());
        ENTRY_BYTES + tensors.map(|tensor| tensor.len() * tensor.dtype().width()).sum::<usize>()
    }
}
