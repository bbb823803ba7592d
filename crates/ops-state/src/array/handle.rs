//! The handles of arrays and stacks. The newest ops pass a resource. Older ones pass a container
//! and a name, as two strings or as a reference to them.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Object, Opaque, Result, Tensor, ensure, error};
use weir_graph::Port;
use weir_op::state::resource;
use weir_op::{Context, Variable};

/// TensorFlow declares these handles to have two elements, and graphs record that shape.
pub const HANDLE_DIMS: [usize; 1] = [2];

/// What a handle holds until it is closed. One that was destroyed cannot even be found.
#[derive(Debug)]
struct Closable<T>(Mutex<Result<Option<T>>>);

impl<T: Debug + Send + 'static> Opaque for Closable<T> {
    fn destroy(&self) -> Result<()> {
        let gone = error!(NotFound, "the resource was destroyed, or its step has ended");
        std::mem::replace(&mut *self.0.lock(), Err(gone)).map(drop)
    }
}

pub fn open<T: Debug + Send + 'static>(value: T) -> Object {
    Object::new(Arc::new(Closable(Mutex::new(Ok(Some(value))))))
}

/// The handle of `object`, in the form that an output of type `port` has.
pub fn handle_of(context: &Context<'_>, object: Object, port: Port) -> Result<Tensor> {
    if port.dtype == DType::Resource {
        let mut handle = Tensor::zeros(DType::Resource, &HANDLE_DIMS)?;
        handle.cells_mut()?.fill(object);
        return Ok(handle);
    }
    let name = Directory::of(context)?.list(object);
    let strings = Tensor::new(&HANDLE_DIMS, &[Bytes::from_static(b"_sequences"), name])?;
    if !port.is_ref {
        return Ok(strings);
    }
    let variable = Variable::uninitialized("handle");
    variable.assign(strings)?;
    resource(variable)
}

/// Lends what a handle of any form leads to.
pub fn with_content<T: Debug + Send + 'static, R>(
    context: &Context<'_>,
    handle: &Tensor,
    work: impl FnOnce(&mut Option<T>) -> Result<R>,
) -> Result<R> {
    work(
        object_of(context, handle)?
            .get::<Closable<T>>()?
            .0
            .lock()
            .as_mut()
            .map_err(|gone| gone.clone())?,
    )
}

fn object_of(context: &Context<'_>, handle: &Tensor) -> Result<Object> {
    ensure!(!handle.is_empty(), "the handle is empty");
    let strings = match handle.cells::<Object>() {
        Ok([only]) => match only.share::<Variable>() {
            Ok(variable) => variable.read()?,
            Err(_) => return Ok(only.clone()),
        },
        Ok(objects) => return Ok(objects[0].clone()),
        Err(_) => handle.clone(),
    };
    let [_, name] = strings.elements::<Bytes>()? else {
        return Err(error!(InvalidArgument, "a handle must be two strings, not {strings:?}"));
    };
    let found = Directory::of(context)?.objects.lock().get(&name[..]).cloned();
    found.ok_or_else(|| error!(NotFound, "no array or stack is named '{}'", name.escape_ascii()))
}

/// The arrays and stacks of a device that go by name.
#[derive(Debug, Default)]
struct Directory {
    objects: Mutex<FxHashMap<Vec<u8>, Object>>,
    count: AtomicU64,
}

impl Opaque for Directory {}

impl Directory {
    fn of(context: &Context<'_>) -> Result<Arc<Self>> {
        context.resources.handle("", "", || Ok(Self::default()))?.cells::<Object>()?[0].share()
    }

    /// Gives `object` a name, which keeps it for as long as a tensor holds that name.
    fn list(self: Arc<Self>, object: Object) -> Bytes {
        let name = self.count.fetch_add(1, Ordering::Relaxed).to_string().into_bytes();
        self.objects.lock().insert(name.clone(), object);
        Bytes::from_owner(Listing { name, directory: self })
    }
}

struct Listing {
    name: Vec<u8>,
    directory: Arc<Directory>,
}

impl AsRef<[u8]> for Listing {
    fn as_ref(&self) -> &[u8] {
        &self.name
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        // The object may hold other names, so it is dropped after the lock.
        let _object = self.directory.objects.lock().remove(&self.name);
    }
}
