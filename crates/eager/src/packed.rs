//! Handles that stand for one tensor on each of several devices.
//!
//! An op that is given one uses the part on its own device. So does each node of a function.

use std::sync::Arc;

use weir_core::{DType, DeviceName, Result, bail, ensure};
use weir_graph::Attr;

use crate::device::Location;
use crate::handle::{Content, Place};
use crate::{Context, Handle, Handles, Operation};

/// On a call with packed inputs: for each input, the devices of its parts, with spaces between.
pub(crate) const PARTS: &str = "_packed_parts";

impl Context {
    /// Packs handles of one type. A custom device packs its own.
    pub fn pack(self: &Arc<Self>, parts: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        let Some(first) = parts.first() else { bail!(InvalidArgument, "there is nothing to pack") };
        for part in parts {
            if let Content::Custom(custom) = part.content() {
                return custom.owner.device.pack(self, parts);
            }
            let is_one = part.is_local() || part.remote_tensor().is_some();
            ensure!(is_one, "a packed handle cannot be packed again");
            let (dtype, other) = (first.dtype(), part.dtype());
            ensure!(dtype == other, "cannot pack a {dtype} tensor with a {other} one");
        }
        let devices: Vec<_> = parts.iter().map(|part| self.device_of(part)).collect();
        let mut composites = self.composites.lock();
        let index = composites.iter().position(|known| *known == devices).unwrap_or_else(|| {
            composites.push(devices);
            composites.len() - 1
        });
        let name = DeviceName {
            kind: Some("COMPOSITE".into()),
            index: Some(index as u32),
            ..first.location().name.clone()
        };
        let content = Content::Packed(parts.to_vec());
        Ok(Handle::holding(first.dtype(), Place::at(&Arc::new(Location::new(name))), content))
    }

    /// The current name of the device of a handle, or of the resource that it stands for.
    pub fn device_of(&self, handle: &Handle) -> DeviceName {
        let at = if handle.dtype() == DType::Resource { handle.home() } else { handle.location() };
        let cpus = self.cpus.read();
        cpus.iter().find(|cpu| cpu.is_at(at)).map_or(&at.name, |cpu| &cpu.device.name).clone()
    }
}

impl Operation {
    pub(crate) fn has_packed_input(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input.content(), Content::Packed(_)))
    }

    /// This operation with the parts of its packed inputs. A call gets them all, after its inputs.
    pub(crate) fn unpacked(&self, here: &Location) -> Self {
        let (mut op, mut extras, mut layout) = (self.clone(), Handles::new(), Vec::new());
        for input in &mut op.inputs {
            let parts = match input.content() {
                Content::Packed(parts) => parts.clone(),
                _ => Vec::new(),
            };
            let names: Vec<_> =
                parts.iter().map(|part| self.context.device_of(part).to_string()).collect();
            layout.push(Attr::String(names.join(" ").into()));
            if let Some(part) =
                parts.iter().find(|part| here.is_at(part.location())).or(parts.first())
            {
                *input = part.clone();
            }
            extras.extend(parts);
        }
        if self.is_function() {
            op.inputs.extend(extras);
            op.set_attr(PARTS, Attr::List(layout));
        }
        op
    }
}
