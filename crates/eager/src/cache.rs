//! The kernels that one device has made, by op and attributes.
//!
//! A kernel may hold state, as a seeded random op holds its place in the sequence. So, as in
//! TensorFlow, the same op with the same attributes goes on where it left off.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weir_graph::{Node, Signature};
use weir_op::Kernel;

use crate::attrs::GivenAttrs;
use crate::device::Location;

/// Beyond this many kernels, the half that has been idle for longest goes.
const CAPACITY: usize = 4096;

/// An operation that is ready to run on any inputs of its types.
pub struct Prepared {
    /// The operation's, which is the node's too unless it has packed inputs.
    pub signature: Arc<Signature>,
    pub node: Arc<Node>,
    pub kernel: Kernel,
    pub sharing: Sharing,
    /// Every function that a run may reach.
    pub functions: Vec<String>,
    /// For a call, the device of each output. Other ops' outputs stay where the op ran.
    pub output_locations: Vec<Arc<Location>>,
}

/// Whom a kernel may serve besides the device that it was made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Nobody,
    /// Any device of any context, but it must end with its own context, as a plugin's must.
    WhileContextLasts,
    /// It keeps no state.
    Anyone,
}

struct Entry {
    attrs: GivenAttrs,
    prepared: Arc<Prepared>,
    last_use: u64,
}

#[derive(Default)]
pub struct Cache {
    /// By the hash of the signature's address and the attributes.
    entries: FxHashMap<u64, Entry>,
    clock: u64,
}

#[inline]
pub fn key(signature: &Signature, attrs: &GivenAttrs) -> u64 {
    FxBuildHasher.hash_one((std::ptr::from_ref(signature), attrs))
}

impl Cache {
    #[inline]
    pub fn find(&mut self, signature: &Signature, attrs: &GivenAttrs) -> Option<Arc<Prepared>> {
        let entry = self.entries.get_mut(&key(signature, attrs))?;
        self.clock += 1;
        entry.last_use = self.clock;
        let is_same_op = std::ptr::eq(&*entry.prepared.signature, signature);
        (is_same_op && entry.attrs == *attrs).then(|| entry.prepared.clone())
    }

    /// Gives the kernel to use, which is another thread's if that came first.
    pub fn insert(&mut self, attrs: &GivenAttrs, prepared: Arc<Prepared>) -> Arc<Prepared> {
        let signature = &prepared.signature;
        if let Some(known) = self.find(signature, attrs) {
            return known;
        }
        if self.entries.len() == CAPACITY {
            let mut uses: Vec<_> = self.entries.values().map(|entry| entry.last_use).collect();
            let median = *uses.select_nth_unstable(CAPACITY / 2).1;
            self.entries.retain(|_, entry| entry.last_use > median);
        }
        self.clock += 1;
        let entry =
            Entry { attrs: attrs.clone(), prepared: prepared.clone(), last_use: self.clock };
        self.entries.insert(key(signature, attrs), entry);
        prepared
    }

    pub fn forget(&mut self, is_stale: impl Fn(&Prepared) -> bool) {
        self.entries.retain(|_, entry| !is_stale(&entry.prepared));
    }
}
