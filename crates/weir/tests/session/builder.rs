//! A short way to write graphs.

use std::cell::RefCell;
use std::sync::Arc;

use weir::{Request, RunOptions, Session, SessionOptions, SharedGraph};
use weir_core::{DType, Element, PartialShape, Result, Tensor};
use weir_graph::signature::{ArgType, catalog};
use weir_graph::{Attr, Edge, Extraction, FunctionRef, Literal, NodeBuilder, NodeId};

#[derive(Default)]
pub struct Builder {
    pub shared: SharedGraph,
    initializers: RefCell<Vec<NodeId>>,
}

pub fn edge(node: NodeId) -> Edge {
    Edge { node, index: 0 }
}

pub fn named(name: &str) -> Attr {
    Attr::Function(Arc::new(FunctionRef { name: name.into(), ..FunctionRef::default() }))
}

pub fn fetch(session: &Session, wanted: Edge, feeds: &[(Edge, Tensor)]) -> Result<Tensor> {
    let (feeds, values): (Vec<_>, Vec<_>) = feeds.iter().cloned().unzip();
    let request = Request { feeds: &feeds, fetches: &[wanted], targets: &[] };
    Ok(session.run(&request, &values, &RunOptions::default())?.remove(0))
}

impl Builder {
    /// A list argument takes the inputs that the others leave.
    pub fn try_node(&self, op: &str, inputs: &[Edge], attrs: &[(&str, Attr)]) -> Result<NodeId> {
        let mut graph = self.shared.write();
        let mut node = NodeBuilder::new(op, &format!("n{}", graph.vertices().len()));
        let (args, mut rest) = (&catalog::find(op).unwrap().inputs, inputs);
        for arg in args {
            let is_list = arg.count_attr.is_some() || matches!(arg.dtype, ArgType::ListAttr(_));
            let given =
                rest.split_off(..if is_list { inputs.len() + 1 - args.len() } else { 1 }).unwrap();
            if is_list {
                node.input_list(given)
            } else {
                node.input(given[0])
            };
        }
        for (name, attr) in attrs {
            node.attr(name, attr.clone());
        }
        node.finish(&mut graph, weir::shapes())
    }

    pub fn node(&self, op: &str, inputs: &[Edge], attrs: &[(&str, Attr)]) -> NodeId {
        self.try_node(op, inputs, attrs).unwrap()
    }

    pub fn op(&self, op: &str, inputs: &[Edge]) -> Edge {
        edge(self.node(op, inputs, &[]))
    }

    pub fn placeholder(&self, dtype: DType, sizes: &[i64]) -> Edge {
        let shape = Attr::Shape(PartialShape::from_signed(sizes.iter().copied()).unwrap());
        edge(self.node("Placeholder", &[], &[("dtype", Attr::Type(dtype)), ("shape", shape)]))
    }

    pub fn constant(&self, tensor: Tensor) -> Edge {
        let value = Attr::Tensor(Arc::new(Literal::new(tensor.to_proto().unwrap()).unwrap()));
        edge(self.node("Const", &[], &[("dtype", Attr::Type(tensor.dtype())), ("value", value)]))
    }

    pub fn scalar(&self, value: impl Element) -> Edge {
        self.constant(Tensor::scalar(value).unwrap())
    }

    /// The handle and a read of a variable that [`Self::session`] initializes.
    pub fn variable(&self, first: Tensor) -> (Edge, Edge) {
        let (dtype, shape) = (first.dtype(), Attr::Shape(PartialShape::known(first.dims())));
        let name = Attr::String(format!("v{}", self.initializers.borrow().len()).into());
        let handle = edge(self.node(
            "VarHandleOp",
            &[],
            &[("dtype", Attr::Type(dtype)), ("shape", shape), ("shared_name", name)],
        ));
        let assign = self.node("AssignVariableOp", &[handle, self.constant(first)], &[]);
        self.initializers.borrow_mut().push(assign);
        (handle, self.read(handle, dtype))
    }

    pub fn read(&self, handle: Edge, dtype: DType) -> Edge {
        edge(self.node("ReadVariableOp", &[handle], &[("dtype", Attr::Type(dtype))]))
    }

    /// `value` if `flag` is false, and if it is true.
    pub fn switch(&self, value: Edge, flag: Edge) -> (Edge, Edge) {
        let node = self.node("Switch", &[value, flag], &[]);
        (Edge { node, index: 0 }, Edge { node, index: 1 })
    }

    /// Adds a function of arguments of any shape, and gives the attribute that names it.
    pub fn function(
        &self,
        name: &str,
        args: &[DType],
        body: impl FnOnce(&Self, &[Edge]) -> Vec<Edge>,
    ) -> Attr {
        let inner = Self::default();
        let arg =
            |&dtype: &DType| edge(inner.node("Placeholder", &[], &[("dtype", Attr::Type(dtype))]));
        let inputs: Vec<_> = args.iter().map(arg).collect();
        let outputs = body(&inner, &inputs);
        let function = inner.shared.read().extract(&Extraction {
            name,
            inputs,
            outputs,
            ..Default::default()
        });
        self.shared.write().library_mut().add(Arc::new(function.unwrap())).unwrap();
        named(name)
    }

    /// Applies `PartitionedCall` or `If`, with one result of this type.
    pub fn call(
        &self,
        op: &str,
        inputs: &[Edge],
        functions: &[(&str, Attr)],
        result: DType,
    ) -> Edge {
        let results = [("Tout", Attr::List(vec![Attr::Type(result)]))];
        edge(self.node(op, inputs, &[functions, &results].concat()))
    }

    pub fn session(&self, optimize: bool) -> Session {
        let options = SessionOptions { optimize, threads: 2, ..SessionOptions::default() };
        let session = weir::new_session(self.shared.clone(), &options);
        for &initializer in self.initializers.borrow().iter() {
            let request = Request { targets: &[initializer], ..Request::default() };
            session.run_once(&request, &[], &RunOptions::default()).unwrap();
        }
        session
    }
}
