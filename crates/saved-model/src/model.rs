//! A loaded model that is called by the keys of its signatures.

use std::path::Path;
use std::sync::Arc;

use weir_core::{Result, ResultExt, Tensor, ensure};
use weir_graph::{Edge, Graph, NodeBuilder};
use weir_op::Registry;
use weir_runtime::{
    Obstacle, Prepared, Request, RunOptions, Session, SessionOptions, Shapes, SharedGraph, Trace,
};

use crate::meta_graph::MetaGraph;
use crate::signature::{Parameter, Signature, listed, no_signature};

const DEFAULT_SIGNATURE: &str = "serving_default";

/// Many threads may call one model at once.
pub struct Model {
    session: Arc<Session>,
    signatures: Vec<Signature>,
    /// For each signature. One that names a tensor which the graph lacks fails only its callers.
    wirings: Vec<Result<Wiring>>,
}

/// The tensors of the graph that a signature's inputs and outputs stand for.
struct Wiring {
    feeds: Vec<Edge>,
    fetches: Vec<Edge>,
}

/// One use of a signature. Inputs and outputs go by their positions in it.
pub struct Call<'a> {
    pub signature: &'a Signature,
    session: &'a Arc<Session>,
    wiring: &'a Wiring,
}

impl Model {
    /// Without `tags`, loads the meta graph that is tagged "serve", or the only one.
    pub fn load(
        folder: &Path,
        tags: Option<&[&str]>,
        registry: &'static Registry,
        options: &SessionOptions,
    ) -> Result<Self> {
        let _inside = crate::confine(folder, options.memory_budget)?;
        let (meta_graph, graph) = (MetaGraph::read(folder, tags)?, SharedGraph::default());
        let signatures = Signature::all_of(&meta_graph.def)?;
        let run_options = RunOptions::default();
        let session = crate::start(folder, &meta_graph, &graph, registry, options, &run_options)?;
        let wire = |signature: &Signature| {
            Wiring::new(signature, &mut graph.write(), registry)
                .within(|| format!("signature '{}'", signature.key))
        };
        let wirings = signatures.iter().map(wire).collect();
        Ok(Self { session: Arc::new(session), signatures, wirings })
    }

    /// In the order of their keys.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The position of the signature that has this key. Without one, that of "serving_default", or
    /// of the only signature.
    pub fn find(&self, key: Option<&str>) -> Result<usize> {
        let wanted = key.unwrap_or(DEFAULT_SIGNATURE);
        let position = self.signatures.iter().position(|signature| signature.key == wanted);
        let only = (key.is_none() && self.signatures.len() == 1).then_some(0);
        let keys = || self.signatures.iter().map(|signature| &signature.key).collect();
        position.or(only).ok_or_else(|| no_signature(wanted, keys()))
    }

    /// See [`Self::find`].
    pub fn call(&self, key: Option<&str>) -> Result<Call<'_>> {
        let position = self.find(key)?;
        let wiring = self.wirings[position].as_ref().map_err(Clone::clone)?;
        Ok(Call { signature: &self.signatures[position], session: &self.session, wiring })
    }
}

impl Wiring {
    fn new(signature: &Signature, graph: &mut Graph, registry: &'static Registry) -> Result<Self> {
        let edges = |parameters: &[Parameter]| -> Result<Vec<_>> {
            parameters.iter().map(|parameter| graph.find_output(&parameter.name)).collect()
        };
        let (feeds, mut fetches) = (edges(&signature.inputs)?, edges(&signature.outputs)?);
        // A session does not fetch what it is fed, but a signature may hand an input on.
        for fetch in fetches.iter_mut().filter(|fetch| feeds.contains(fetch)) {
            let mut copy =
                NodeBuilder::new("Identity", &format!("weir_{}", graph.vertices().len()));
            copy.input(*fetch);
            *fetch = Edge { node: copy.finish(graph, &Shapes::new(registry))?, index: 0 };
        }
        Ok(Self { feeds, fetches })
    }
}

impl Call<'_> {
    /// A value for each input in its order, from those `given` with their positions and from the
    /// defaults.
    pub fn arguments(
        &self,
        given: impl IntoIterator<Item = (usize, Tensor)>,
    ) -> Result<Vec<Tensor>> {
        let inputs = &self.signature.inputs;
        let mut values = vec![None; inputs.len()];
        for (position, value) in given {
            let input = &inputs[position];
            input.check(&value)?;
            ensure!(
                values[position].replace(value).is_none(),
                "input '{}' is given twice",
                input.key
            );
        }
        let values = values.into_iter().zip(inputs).map(|(value, it)| value.or(it.default.clone()));
        let values = Vec::from_iter(values);
        let lacking = values.iter().zip(inputs).filter(|(value, _)| value.is_none());
        ensure!(
            values.iter().all(Option::is_some),
            "these inputs are missing: {} (in signature '{}')",
            listed(lacking.map(|(_, input)| &input.key)),
            self.signature.key
        );
        Ok(values.into_iter().flatten().collect())
    }

    /// Gives the `outputs` for these [`Self::arguments`].
    pub fn run(&self, arguments: &[Tensor], outputs: &[usize]) -> Result<Vec<Tensor>> {
        self.with_request(outputs, |it| self.session.run(it, arguments, &RunOptions::default()))
    }

    /// Like [`Self::run`], and times each step.
    pub fn trace(&self, arguments: &[Tensor], outputs: &[usize]) -> Result<Trace> {
        let (mut trace, options) = (Trace::default(), RunOptions::default());
        self.with_request(outputs, |it| {
            self.session.run_traced(it, arguments, &options, &mut trace)
        })?;
        Ok(trace)
    }

    /// See [`Prepared::new`]. Its inputs are all of the signature's.
    pub fn prepare(&self, arguments: &[Tensor], outputs: &[usize]) -> Result<Prepared> {
        self.with_request(outputs, |request| Prepared::new(self.session, request, arguments))
    }

    /// See [`Session::obstacles`].
    pub fn obstacles(&self) -> Result<Vec<Obstacle>> {
        let Wiring { feeds, fetches } = self.wiring;
        self.session.obstacles(&Request { feeds, fetches, targets: &[] })
    }

    fn with_request<T>(&self, outputs: &[usize], work: impl FnOnce(&Request<'_>) -> T) -> T {
        let Wiring { feeds, fetches: all } = self.wiring;
        // Whoever wants no output wants the signature's effects.
        let targets = Vec::from_iter(all.iter().map(|it| it.node).filter(|_| outputs.is_empty()));
        let fetches = Vec::from_iter(outputs.iter().map(|&position| all[position]));
        work(&Request { feeds, fetches: &fetches, targets: &targets })
    }
}
