//! The plugins' devices as one session or context has them, and which of them wants a node.

use std::fmt;
use std::sync::Arc;

use weir_core::{DeviceName, Result, Tensor};
use weir_graph::Node;
use weir_op::compiler::{Compiler, MAY_COMPILE, MUST_COMPILE, Planner};
use weir_op::program::Program;
use weir_pjrt::Device;

use crate::cluster::Clustering;
use crate::{Flags, plugins};

/// The compiler for the plugins that are loaded now, if there are any. `is_configured` says whether
/// the ConfigProto asks for automatic clustering.
pub fn compiler(
    is_configured: bool,
    gpu_limit: Option<usize>,
) -> Result<Option<Arc<dyn Compiler>>> {
    let mut targets = Vec::new();
    for (kind, client) in plugins::clients()? {
        let limit = gpu_limit.filter(|_| kind == "GPU").unwrap_or(usize::MAX);
        targets.extend(client.devices().take(limit).zip(0..).map(|(device, index)| Target {
            name: DeviceName {
                kind: Some(kind.clone()),
                index: Some(index),
                ..DeviceName::default()
            },
            device,
        }));
    }
    Ok((!targets.is_empty()).then(|| Arc::new(Xla { targets, is_configured }) as _))
}

pub struct Xla {
    targets: Vec<Target>,
    is_configured: bool,
}

#[derive(Clone, PartialEq)]
pub struct Target {
    /// Only the type and the index.
    pub name: DeviceName,
    pub device: Device,
}

/// Why a step is to be compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// Automatic clustering has picked it.
    Optional,
    /// It asks for a plugin's device. What cannot be compiled runs on our kernels.
    Placed,
    /// It is part of a function with `jit_compile`. What cannot be compiled is an error.
    Required,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Wish<'a> {
    pub target: &'a Target,
    pub demand: Demand,
}

impl Xla {
    pub fn wish(&self, node: &Node, flags: &Flags) -> Option<Wish<'_>> {
        let asked: DeviceName = node.device.parse().unwrap_or_default();
        let is_required = node.attr(MUST_COMPILE).unwrap_or(false);
        if let Some(target) = self.find(&asked) {
            return Some(Wish {
                target,
                demand: if is_required { Demand::Required } else { Demand::Placed },
            });
        }
        let first =
            |is_host: bool| self.targets.iter().find(|target| target.is(plugins::HOST) == is_host);
        let is_on_cpu = asked.kind.as_deref() == Some("CPU");
        let nearest = if is_on_cpu { first(true) } else { first(false).or(first(true)) };
        if is_required {
            return Some(Wish { target: nearest.or(first(false))?, demand: Demand::Required });
        }
        let target = nearest?;
        let is_heavy = ["MatMul", "Einsum", "Conv"].iter().any(|part| node.op().contains(part));
        let is_automatic = flags.clusters(target.is("GPU"), self.is_configured)
            && (flags.clusters_on_cpu || !target.is(plugins::HOST))
            && !(flags.is_only_fusible && is_heavy);
        node.attr(MAY_COMPILE)
            .unwrap_or(is_automatic)
            .then_some(Wish { target, demand: Demand::Optional })
    }

    fn find(&self, name: &DeviceName) -> Option<&Target> {
        let local = DeviceName {
            kind: Some(name.kind.clone()?),
            index: name.index,
            ..DeviceName::default()
        };
        self.targets.iter().find(|target| local.matches(&target.name))
    }
}

impl Target {
    fn is(&self, kind: &str) -> bool {
        self.name.kind.as_deref() == Some(kind)
    }
}

impl Compiler for Xla {
    fn devices(&self) -> Vec<DeviceName> {
        self.targets.iter().map(|target| target.name.clone()).collect()
    }

    fn folds_constants(&self) -> bool {
        Flags::current().folds_constants
    }

    fn cluster(&self, program: &mut Program, planner: &Planner) -> Result<()> {
        Clustering { xla: self, flags: Flags::current(), planner }.run(program)
    }

    fn moved(&self, tensor: Tensor, device: &DeviceName) -> Result<Tensor> {
        match self.find(device) {
            Some(target) if weir_pjrt::supports(tensor.dtype()) => {
                crate::launch::moved(tensor, target.device)
            }
            _ => Ok(tensor),
        }
    }
}

impl fmt::Debug for Xla {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.devices()).finish()
    }
}
