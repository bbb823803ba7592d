//! What a computation is: op signatures, nodes, functions and graphs. It never knows how an op
//! computes, and asks an [`Infer`] for shapes.

#![forbid(unsafe_code)]

mod api_def;
mod attr;
mod builder;
mod constant;
mod describe;
mod edit;
mod export;
mod extend;
mod extract;
mod fact;
mod foreign;
mod function;
mod graph;
mod handle_data;
mod import;
mod infer;
mod library;
mod node;
mod open;
pub mod signature;
mod sketch;
mod tensor_name;
mod verbatim;
mod while_loop;
mod widen;

pub use api_def::ApiDefs;
pub use attr::{Attr, Attrs, FromAttr, FunctionRef, Literal};
pub use builder::NodeBuilder;
pub use extract::Extraction;
pub use fact::{Fact, Handle};
pub use foreign::package_of;
pub use function::{Body, Function};
pub use graph::{Edge, Graph, Input, NodeId, Vertex, edits_so_far};
pub use import::{ImportOptions, Imported, Source};
pub use infer::{CallAllowance, Infer};
pub use library::Library;
pub use node::{Node, Port};
pub use open::Opened;
pub use signature::Signature;
pub use sketch::Sketch;
pub use tensor_name::TensorName;
pub use verbatim::decode;
pub use while_loop::WhileLoop;
pub use widen::Narrower;

/// The newest GraphDef version that we read, that of TensorFlow 2.22.
pub const GRAPH_VERSION: i32 = 2474;
