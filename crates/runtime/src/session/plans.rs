//! Plans a session's requests, and keeps the plans of those that may come again.

use std::sync::Arc;
use std::time::Instant;

use weir_core::{Result, Tensor, log};

use super::compiled::{Compiled, Effort};
use super::{Request, Session};
use crate::lower::needed_nodes;

/// How many plans a session keeps. The one unused for longest goes first.
const MAX_PLANS: usize = 256;

impl Session {
    #[inline]
    pub(super) fn effort(&self, wanted: Effort) -> Effort {
        if self.options.optimize { wanted } else { Effort::Plain }
    }

    pub(super) fn cached(&self, request: &Request<'_>, effort: Effort) -> Result<Arc<Compiled>> {
        let revision = self.graph.read().revision();
        let find = |plans: &mut Vec<Arc<Compiled>>| {
            let fits =
                |plan: &Arc<Compiled>| plan.revision == revision && plan.serves(request, effort);
            let index = plans.iter().rposition(fits)?;
            plans[index..].rotate_left(1);
            plans.last().cloned()
        };
        if let Some(compiled) = find(&mut self.plans.lock()) {
            return Ok(compiled);
        }
        // Planning takes a while, during which other requests go on running.
        let compiled = Arc::new(self.compile(request, effort, &[])?);
        let mut plans = self.plans.lock();
        Ok(find(&mut plans).unwrap_or_else(|| {
            if plans.len() == MAX_PLANS {
                plans.remove(0);
            }
            plans.push(compiled.clone());
            compiled
        }))
    }

    pub(super) fn compile(
        &self,
        request: &Request<'_>,
        effort: Effort,
        examples: &[Tensor],
    ) -> Result<Compiled> {
        let (start, graph, _inside) = (Instant::now(), self.graph.read(), self.confine());
        let compiler = self.options.compiler.as_ref();
        let compiled = Compiled::new(&graph, self.registry, compiler, request, effort, examples)?;
        for id in needed_nodes(graph.vertices(), request) {
            self.place(&graph.vertices()[id].node)?;
        }
        drop(graph);
        let steps = compiled.plan.instructions.len() - 1;
        log!(Info, "planned a run of {steps} steps in {:.1?}", start.elapsed());
        Ok(compiled)
    }
}
