//! What a computation is: op signatures, nodes, functions and graphs. It never knows how an op
//! computes, and asks an [`Infer`] for shapes.

#![forbid(unsafe_code)]

mod attr;
mod fact;
mod function;
mod graph;
mod import;
mod library;
mod node;
pub mod signature;
mod tensor_name;

pub use attr::{Attr, Attrs, FromAttr, FunctionRef, Literal};
pub use fact::{Fact, Handle};
pub use function::{Body, Function};
pub use graph::{Edge, Graph, Infer, NodeId, Vertex};
pub use library::Library;
pub use node::{Node, Port};
pub use signature::Signature;
pub use tensor_name::TensorName;

/// The newest GraphDef version that we read, that of TensorFlow 2.22.
pub const GRAPH_VERSION: i32 = 2474;
