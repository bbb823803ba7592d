//! Rewrites a function that is given packed handles into one that takes all their parts.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weir_core::{DeviceName, Result, bail, ensure};
use weir_graph::{Attr, Function, FunctionRef, Library, Node};
use weir_proto::{Message, NodeDef};

use crate::packed::PARTS;

const MAX_DEPTH: usize = 32;

/// For each input of a call, the devices of its parts. An ordinary input has none.
type Layout = Vec<Vec<DeviceName>>;

/// The parts of one packed argument: each one's device, and the argument that brings it.
type Parts = Vec<(DeviceName, String)>;

/// The node to run for `call`, and its library. If [`crate::Operation::unpacked`] has added inputs,
/// that is a call of another function, whose nodes read them.
pub fn unpacking(
    call: &Arc<Node>,
    device: &DeviceName,
    library: &Library,
) -> Result<(Arc<Node>, Library)> {
    let Ok(layout) = call.attr::<Vec<&str>>(PARTS) else {
        return Ok((call.clone(), library.clone()));
    };
    let devices = |names: &str| names.split_terminator(' ').map(str::parse).collect();
    let layout = layout.into_iter().map(devices).collect::<Result<_>>()?;
    let mut rewriter = Rewriter { device, library: library.clone() };
    let function = rewriter.function(call.op(), &layout, 0)?;
    let node = Node::new(call.name.clone(), function.signature().clone(), call.attrs().clone())?;
    Ok((Arc::new(node), rewriter.library))
}

struct Rewriter<'a> {
    /// That of the call.
    device: &'a DeviceName,
    library: Library,
}

impl Rewriter<'_> {
    fn function(&mut self, name: &str, layout: &Layout, depth: usize) -> Result<Arc<Function>> {
        let new_name =
            format!("{name}_unpacked_{:x}", FxBuildHasher.hash_one(format!("{layout:?}")));
        if let Some(known) = self.library.find(&new_name) {
            return Ok(known.clone());
        }
        if depth > MAX_DEPTH {
            bail!(
                Unimplemented,
                "a packed handle cannot pass through over {MAX_DEPTH} nested calls"
            );
        }
        let mut def = self.library.get(name)?.def().clone();
        let signature = def.signature.get_or_insert_default();
        let args = signature.input_arg.clone();
        ensure!(
            args.len() == layout.len(),
            "a function with list inputs cannot take packed handles"
        );
        signature.name = new_name;
        let mut packed = FxHashMap::<String, Parts>::default();
        for (arg, devices) in args.iter().zip(layout) {
            for (index, device) in devices.iter().enumerate() {
                let mut part = arg.clone();
                part.name = format!("{}_part{index}", arg.name);
                packed
                    .entry(arg.name.clone())
                    .or_default()
                    .push((device.clone(), part.name.clone()));
                signature.input_arg.push(part);
            }
        }
        while let Some(alias) = def.node_def.iter().find_map(|node| alias(node, &packed)) {
            packed.extend([alias]);
        }
        def.node_def.iter_mut().try_for_each(|node| self.node(node, &packed, depth))?;
        let function = Arc::new(Function::decode(def.encode_to_vec().into())?);
        self.library.add(function.clone())?;
        Ok(function)
    }

    fn node(
        &mut self,
        node: &mut NodeDef,
        packed: &FxHashMap<String, Parts>,
        depth: usize,
    ) -> Result<()> {
        let data = node.input.iter().take_while(|input| !input.starts_with('^'));
        let parts: Vec<Parts> =
            data.map(|input| packed.get(input).cloned().unwrap_or_default()).collect();
        if parts.iter().all(Vec::is_empty) {
            return Ok(());
        }
        if !node.device.is_empty() {
            let wanted: DeviceName = node.device.parse()?;
            let wanted = if wanted.matches(self.device) { self.device } else { &wanted };
            for (input, parts) in node.input.iter_mut().zip(&parts) {
                if let Some((_, part)) = parts.iter().find(|(device, _)| wanted.matches(device)) {
                    input.clone_from(part);
                }
            }
        }
        let layout =
            parts.iter().map(|parts| parts.iter().map(|part| part.0.clone()).collect()).collect();
        let sources =
            parts.iter().enumerate().flat_map(|(input, parts)| parts.iter().map(move |_| input));
        if self.library.find(&node.op).is_some() {
            node.op = self.function(&node.op, &layout, depth + 1)?.name().into();
        } else if let (
            "PartitionedCall" | "StatefulPartitionedCall",
            Some(Attr::Function(callee)),
            Some(Attr::List(types)),
        ) = (&*node.op, attr(node, "f")?, attr(node, "Tin")?)
        {
            let name = self.function(&callee.name, &layout, depth + 1)?.name().into();
            let callee =
                Attr::Function(Arc::new(FunctionRef { name, attrs: callee.attrs.clone() }));
            let types =
                types.iter().chain(sources.filter_map(|input| types.get(input))).cloned().collect();
            node.attr.extend([
                ("f".into(), callee.to_proto()),
                ("Tin".into(), Attr::List(types).to_proto()),
            ]);
        } else if node.device.is_empty() && node.attr.values().any(Attr::holds_functions) {
            bail!(
                Unimplemented,
                "{} node '{}' needs a device to take a packed handle",
                node.op,
                node.name
            );
        } else {
            return Ok(());
        }
        let end = parts.len();
        node.input.splice(end..end, parts.into_iter().flatten().map(|(_, part)| part));
        Ok(())
    }
}

/// The output of an `Identity` without a device is as packed as its input.
fn alias(node: &NodeDef, packed: &FxHashMap<String, Parts>) -> Option<(String, Parts)> {
    let parts = packed
        .get(node.input.first()?)
        .filter(|_| node.op == "Identity" && node.device.is_empty())?;
    let output = format!("{}:output:0", node.name);
    (!packed.contains_key(&output)).then(|| (output, parts.clone()))
}

fn attr(node: &NodeDef, name: &str) -> Result<Option<Attr>> {
    node.attr.get(name).map(Attr::from_proto).transpose()
}
