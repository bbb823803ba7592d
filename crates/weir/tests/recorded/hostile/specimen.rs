//! A valid use of an op, taken from a recorded case.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use prost::Message;
use weir::{Request, RunOptions, Session, SessionOptions};
use weir_core::{DType, Result, Tensor};
use weir_fuzz::Fuzzer;
use weir_graph::{Edge, Graph, Node, NodeId};
use weir_op::{Variable, state};

use crate::fixture::{Case, Form};
use crate::gradients::differentiate;
use crate::replay::{Call, graph_def, prepare};

/// A node with a value for each input.
#[derive(Clone)]
pub struct Trial {
    pub node: Node,
    pub operands: Vec<Operand>,
}

#[derive(Clone)]
pub struct Operand {
    pub value: Tensor,
    /// Whether the op takes a variable that holds `value`.
    pub is_variable: bool,
    /// What gives it in the case's graph, for as long as it is unspoiled.
    pub source: Option<Edge>,
}

pub struct Specimen<'a> {
    pub case: &'a Case,
    pub form: &'a Form,
    pub graph: Graph,
    pub calls: Vec<Call>,
    pub id: NodeId,
    /// The first of `calls` that needs the node.
    pub turn: usize,
    pub trial: Trial,
    /// Keeps the resources among the operands.
    _session: Session,
}

/// The op of each node outside the case's functions.
pub fn ops_of(case: &Case) -> impl Iterator<Item = String> {
    /// Skipping all else spares most of the time.
    #[derive(Message)]
    struct Nodes(#[prost(message, repeated, tag = "1")] Vec<Op>);
    #[derive(Message)]
    struct Op(#[prost(string, tag = "2")] String);

    let Nodes(nodes) = Nodes::decode(case.graph_def.clone()).unwrap();
    nodes.into_iter().map(|Op(op)| op)
}

pub fn session(graph: &Graph, optimize: bool, timeout: Duration) -> Session {
    let timeout = Some(timeout);
    let options =
        SessionOptions { threads: 1, optimize, cpu_count: 4, timeout, ..Default::default() };
    weir::new_session(Arc::new(RwLock::new(graph.clone())), &options)
}

pub fn run(session: &Session, call: &Call) -> Result<Vec<Tensor>> {
    let Call { feeds, values, fetches, targets, .. } = call;
    session.run(&Request { feeds, fetches, targets }, values, &RunOptions::default())
}

impl<'a> Specimen<'a> {
    pub fn new(case: &'a Case, op: &str, random: &mut Fuzzer) -> Self {
        let has_op =
            |form: &&Form| op != "Placeholder" || form.inputs.iter().all(|it| it.shape.is_some());
        let forms: Vec<_> =
            case.forms.iter().filter(|form| !form.is_refused).filter(has_op).collect();
        let (form, mut graph) = (*random.pick(&forms), Graph::default());
        graph.import(&graph_def(case, form).unwrap(), weir::shapes()).unwrap();
        case.differentiations.iter().for_each(|it| differentiate(&mut graph, it).unwrap());
        let calls = case.runs.iter().map(|run| prepare(&graph, case, form, run).unwrap());
        let calls: Vec<_> = calls.collect();

        let ids = (0..graph.vertices().len()).filter(|&id| graph.vertices()[id].node.op() == op);
        let id = *random.pick(&Vec::from_iter(ids));
        let turn = calls.iter().position(|call| needs(&graph, call, id)).unwrap_or(0);
        let session = session(&graph, false, Duration::from_secs(1));
        calls[..turn].iter().for_each(|call| drop(run(&session, call)));

        // A value inside a loop's frame, or on a branch that is not taken, cannot be fetched.
        let vertex = &graph.vertices()[id];
        let (fetches, targets) = (vertex.inputs.clone(), vertex.controls.clone());
        let values = run(&session, &Call { fetches, targets, ..calls[turn].clone() });
        let operand = |(index, port): (usize, &weir_graph::Port)| {
            let zero = || Tensor::zeros(port.dtype, &[]).unwrap();
            let value = values.as_ref().map_or_else(|_| zero(), |values| values[index].clone());
            let held = value.object::<Variable>().and_then(Variable::read).ok();
            let (is_variable, source) = (port.is_ref || held.is_some(), Some(vertex.inputs[index]));
            Operand { value: held.unwrap_or(value), is_variable, source }
        };
        let operands = vertex.node.inputs().iter().enumerate().map(operand).collect();
        let trial = Trial { node: Node::clone(&vertex.node), operands };
        Self { case, form, graph, calls, id, turn, trial, _session: session }
    }

    pub fn inputs(&self) -> Vec<Tensor> {
        let values = self.case.inputs.iter().filter_map(|input| input.value.as_ref());
        values.map(|value| Tensor::from_proto(value).unwrap()).collect()
    }
}

fn needs(graph: &Graph, call: &Call, id: NodeId) -> bool {
    let unfed = |edges: &[Edge]| {
        Vec::from_iter(edges.iter().filter(|edge| !call.feeds.contains(edge)).map(|edge| edge.node))
    };
    let mut is_needed = vec![false; graph.vertices().len()];
    let mut waiting = [unfed(&call.fetches), call.targets.clone()].concat();
    while let Some(next) = waiting.pop() {
        if !std::mem::replace(&mut is_needed[next], true) {
            waiting.extend(unfed(&graph.vertices()[next].inputs));
            waiting.extend(&graph.vertices()[next].controls);
        }
    }
    is_needed[id]
}

impl Trial {
    pub fn values(&self) -> Vec<Tensor> {
        self.operands.iter().map(|operand| operand.value.clone()).collect()
    }
}

impl Operand {
    /// What the kernel gets.
    pub fn tensor(&self) -> Result<Tensor> {
        if !self.is_variable {
            return Ok(self.value.clone());
        }
        let variable = Variable::uninitialized("spoiled");
        variable.assign(self.value.clone())?;
        state::resource(variable)
    }

    pub fn is_handle(&self) -> bool {
        self.is_variable || matches!(self.value.dtype(), DType::Resource | DType::Variant)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.node.op())?;
        for (name, attr) in self.node.attrs().iter() {
            write!(formatter, " {name}={:.80}", attr.to_string())?;
        }
        let mut operands = self.operands.iter().take(16);
        operands.try_for_each(|it| write!(formatter, "; {:.120}", format!("{:?}", it.value)))
    }
}
