//! Graphs: finding their operations, and the shapes of their tensors.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use parking_lot::{Mutex, RwLockReadGuard, RwLockWriteGuard};
use weir::SharedGraph;
use weir_core::{PartialShape, Result, ensure, error};
use weir_graph::{Edge, Graph, NodeId};

use super::operation::{TF_Operation, TF_Output};
use super::while_loop::Scaffold;
use crate::ffi::{Required, Shared, Text, array, barrier, count, fill};
use crate::tf_status::TF_Status;

/// Operations joined by tensors, and the functions that they call.
pub struct TF_Graph {
    pub(crate) shared: SharedGraph,
    /// By node, the handles that the host has been given. They last as long as the graph.
    operations: Mutex<Vec<Option<Arc<TF_Operation>>>>,
    /// Set if this is the condition of a loop that is being built.
    pub(crate) scaffold: Mutex<Option<Scaffold>>,
}

impl TF_Graph {
    /// A handle for the host, who gives it back to [`TF_DeleteGraph`].
    pub(crate) fn create(graph: Graph) -> Shared<Self> {
        let (operations, scaffold) = Default::default();
        let graph = Self { shared: Arc::new(graph.into()), operations, scaffold };
        // SAFETY: The host's count keeps the graph alive until it deletes it.
        unsafe { Shared::new(Arc::into_raw(Arc::new(graph))) }
    }

    /// Keeps the graph alive even if the host deletes it.
    pub(crate) fn retain(graph: &Shared<Self>) -> Result<Arc<Self>> {
        graph.required("graph")?;
        // SAFETY: Every graph comes from `create`, and the host still has its count.
        unsafe {
            Arc::increment_strong_count(graph.as_ptr());
            Ok(Arc::from_raw(graph.as_ptr()))
        }
    }

    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Graph> {
        self.shared.read()
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Graph> {
        self.shared.write()
    }

    pub(crate) fn operation(&self, id: NodeId) -> Shared<TF_Operation> {
        let mut operations = self.operations.lock();
        if operations.len() <= id {
            operations.resize_with(id + 1, || None);
        }
        // SAFETY: The graph owns the handle and never drops it early, so each outlives its uses.
        unsafe {
            let new = || Arc::new(TF_Operation::new(Shared::new(self), id));
            Shared::new(Arc::as_ptr(operations[id].get_or_insert_with(new)))
        }
    }

    pub(crate) fn output(&self, edge: Edge) -> TF_Output {
        TF_Output { oper: self.operation(edge.node), index: count(edge.index) }
    }

    /// The node behind one of this graph's handles.
    #[inline]
    pub(crate) fn node(&self, oper: Option<&TF_Operation>) -> Result<NodeId> {
        let oper = oper.required("an operation")?;
        ensure!(ptr::eq(oper.graph()?, self), "an operation belongs to another graph");
        Ok(oper.id)
    }

    #[inline]
    pub(crate) fn edge(&self, output: &TF_Output) -> Result<Edge> {
        Ok(Edge { node: self.node(output.oper.get())?, index: position(output.index)? })
    }

    /// # Safety
    /// `outputs` is null or has `len` elements.
    pub(crate) unsafe fn edges(
        &self,
        outputs: *const TF_Output,
        len: c_int,
        name: &str,
    ) -> Result<Vec<Edge>> {
        // SAFETY: The caller promises the elements.
        unsafe { array(outputs, len, name) }?.iter().map(|output| self.edge(output)).collect()
    }

    /// # Safety
    /// `opers` is null or has `len` elements.
    pub(crate) unsafe fn nodes(
        &self,
        opers: *const Option<&TF_Operation>,
        len: c_int,
        name: &str,
    ) -> Result<Vec<NodeId>> {
        // SAFETY: The caller promises the elements.
        unsafe { array(opers, len, name) }?.iter().map(|&oper| self.node(oper)).collect()
    }

    fn shape(&self, output: &TF_Output) -> Result<PartialShape> {
        Ok(self.read().fact(self.edge(output)?)?.shape.clone())
    }
}

/// The index of an input or output.
#[inline]
pub(crate) fn position(index: c_int) -> Result<usize> {
    usize::try_from(index).map_err(|_| error!(OutOfRange, "index {index} is negative"))
}

/// A shape in which a negative size is an unknown one, and a negative `num_dims` an unknown rank.
///
/// # Safety
/// `dims` is null or has `num_dims` elements.
pub(crate) unsafe fn read_shape(dims: *const i64, num_dims: c_int) -> Result<PartialShape> {
    if num_dims < 0 {
        return Ok(PartialShape::UNKNOWN);
    }
    // SAFETY: The caller promises the elements.
    PartialShape::from_signed(
        unsafe { array(dims, num_dims, "dims") }?.iter().map(|&size| size.max(-1)),
    )
}

/// Returns an empty graph. Free it with TF_DeleteGraph.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewGraph() -> Shared<TF_Graph> {
    barrier(None, Shared::NULL, || Ok(TF_Graph::create(Graph::default())))
}

/// Frees a graph and its operations, as soon as no session uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteGraph(graph: Shared<TF_Graph>) {
    barrier(None, (), || {
        graph.required("graph")?;
        // SAFETY: The host gives back the count that `create` gave it.
        unsafe { Arc::decrement_strong_count(graph.as_ptr()) };
        Ok(())
    });
}

/// Adds to what is known of the shape of `output`. -1 is an unknown size, and as `num_dims` an
/// unknown rank. A shape that contradicts the known one is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphSetTensorShape(
    graph: Shared<TF_Graph>,
    output: TF_Output,
    dims: *const i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let graph = graph.required("graph")?;
        // SAFETY: The host promises `num_dims` sizes.
        let shape = unsafe { read_shape(dims, num_dims) }?;
        graph.write().refine_shape(graph.edge(&output)?, &shape)
    });
}

/// Returns the rank of `output`, or -1 if it is unknown or the call fails.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphGetTensorNumDims(
    graph: Shared<TF_Graph>,
    output: TF_Output,
    status: Option<&mut TF_Status>,
) -> c_int {
    barrier(status, -1, || Ok(graph.required("graph")?.shape(&output)?.rank().map_or(-1, count)))
}

/// Writes the sizes of `output` to `dims`, with -1 for unknown ones. `num_dims` must be what
/// TF_GraphGetTensorNumDims returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphGetTensorShape(
    graph: Shared<TF_Graph>,
    output: TF_Output,
    dims: *mut i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let shape = graph.required("graph")?.shape(&output)?;
        let rank = shape.rank().map_or(-1, count);
        ensure!(rank == num_dims, "num_dims is {num_dims}, but shape {shape} has rank {rank}");
        // SAFETY: The host promises room for `num_dims` sizes.
        unsafe { fill(dims, num_dims, shape.signed()) }.map(drop)
    });
}

/// Returns the operation of this name, which the graph owns, or null if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphOperationByName(
    graph: Shared<TF_Graph>,
    oper_name: Text,
) -> Shared<TF_Operation> {
    barrier(None, Shared::NULL, || {
        let graph = graph.required("graph")?;
        let id = graph.read().find(oper_name.required("oper_name")?);
        Ok(id.map_or(Shared::NULL, |id| graph.operation(id)))
    })
}

/// Returns the next operation, or null after the last. Start with `*pos` set to 0. The graph owns
/// it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphNextOperation(
    graph: Shared<TF_Graph>,
    pos: Option<&mut usize>,
) -> Shared<TF_Operation> {
    barrier(None, Shared::NULL, || {
        let (graph, pos) = (graph.required("graph")?, pos.required("pos")?);
        if *pos >= graph.read().vertices().len() {
            return Ok(Shared::NULL);
        }
        *pos += 1;
        Ok(graph.operation(*pos - 1))
    })
}
