//! Tensors on the wire. A variant goes as its parts, and a resource as its name.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{
    Bytes, DType, DeviceName, Dims, Object, Opaque, PartialShape, Result, Tensor, VariantParts,
    WeakObject, element_count, ensure, error,
};
use weir_graph::decode;
use weir_proto::{
    Message, ResourceHandleProto, TensorProto, TensorShapeProto, VariantTensorDataProto,
};
use weir_rpc::wire::NamedTensor;

use crate::ids::fresh_handle;

/// Variants may hold variants this deep.
const MAX_NESTING: usize = 24;

/// Stands for a resource in another task. No kernel can use it, but it can go back there.
#[derive(Debug)]
struct ResourceOfAnotherTask(ResourceHandleProto);

impl Opaque for ResourceOfAnotherTask {}

/// Where the resource is that `handle` stands for, if that is in another task.
pub fn foreign_home(handle: &Tensor) -> Option<DeviceName> {
    handle.object::<ResourceOfAnotherTask>().ok()?.0.device.parse().ok()
}

struct Elements(Tensor);

impl AsRef<[u8]> for Elements {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes().unwrap_or_default()
    }
}

/// The plain elements of `tensor`, shared unless the host may change them.
pub fn elements(tensor: &Tensor) -> Result<Bytes> {
    tensor.bytes()?;
    Ok(Bytes::from_owner(Elements(tensor.clone().into_private()?)))
}

pub fn dims_of(shape: &TensorShapeProto) -> Result<Dims> {
    let shape = PartialShape::from_proto(shape)?;
    shape.to_known().ok_or_else(|| error!(InvalidArgument, "no tensor has the shape {shape}"))
}

pub fn by_name(tensors: Vec<NamedTensor>) -> FxHashMap<String, TensorProto> {
    tensors.into_iter().filter_map(|named| Some((named.name, named.tensor?))).collect()
}

/// Turns tensors into messages and back, and remembers the resources whose names it has given out.
#[derive(Default)]
pub struct Customs(Mutex<Exports>);

/// As in TensorFlow, a name does not keep its resource alive.
#[derive(Default)]
struct Exports {
    by_name: FxHashMap<String, WeakObject>,
    by_address: FxHashMap<usize, String>,
}

impl Customs {
    /// `device` is where the resources in `tensor` are said to be.
    pub fn export(&self, tensor: &Tensor, device: &str) -> Result<TensorProto> {
        self.export_within(tensor, device, 0)
    }

    pub fn import(&self, proto: &TensorProto) -> Result<Tensor> {
        self.import_within(proto, 0)
    }

    fn export_within(&self, tensor: &Tensor, device: &str, depth: usize) -> Result<TensorProto> {
        ensure!(depth < MAX_NESTING, "variants nest more than {MAX_NESTING} deep");
        let shape = PartialShape::known(tensor.dims()).to_proto();
        let (dtype, tensor_shape) = (tensor.dtype() as i32, Some(shape));
        let mut proto = TensorProto { dtype, tensor_shape, ..TensorProto::default() };
        match tensor.dtype() {
            DType::String => proto.string_val = tensor.clone().into_private()?.elements()?.to_vec(),
            DType::Resource => {
                let handles = tensor.cells::<Object>()?.iter().map(|it| self.name(it, device));
                proto.resource_handle_val = handles.collect();
            }
            DType::Variant => {
                let variants = tensor.cells::<Object>()?.iter();
                let variants = variants.map(|variant| self.take_apart(variant, device, depth));
                proto.variant_val = variants.collect::<Result<_>>()?;
            }
            _ => proto.tensor_content = elements(tensor)?,
        }
        Ok(proto)
    }

    fn take_apart(
        &self,
        variant: &Object,
        device: &str,
        depth: usize,
    ) -> Result<VariantTensorDataProto> {
        let Ok(value) = variant.opaque() else { return Ok(VariantTensorDataProto::default()) };
        if let Ok(stored) = variant.get::<VariantTensorDataProto>() {
            return Ok(stored.clone());
        }
        let VariantParts { type_name, metadata, tensors } = value.parts()?;
        let tensors = tensors.iter().map(|tensor| self.export_within(tensor, device, depth + 1));
        Ok(VariantTensorDataProto { type_name, metadata, tensors: tensors.collect::<Result<_>>()? })
    }

    fn name(&self, resource: &Object, device: &str) -> ResourceHandleProto {
        if let Ok(ResourceOfAnotherTask(handle)) = resource.get() {
            return handle.clone();
        }
        let (Ok(value), Some(weak)) = (resource.opaque(), resource.downgrade()) else {
            return ResourceHandleProto::default();
        };
        let Exports { by_name, by_address } = &mut *self.0.lock();
        if by_name.len() == by_name.capacity() {
            by_name.retain(|_, resource| resource.upgrade().is_some());
            by_address.retain(|_, name| by_name.contains_key(name));
        }
        // The weak reference keeps the address from being used again.
        let name = by_address.entry(std::ptr::from_ref(value).addr()).or_insert_with(fresh_handle);
        by_name.insert(name.clone(), weak);
        let (device, container, name) = (device.into(), "localhost".into(), name.clone());
        ResourceHandleProto { device, container, name, ..ResourceHandleProto::default() }
    }

    fn import_within(&self, proto: &TensorProto, depth: usize) -> Result<Tensor> {
        ensure!(depth < MAX_NESTING, "variants nest more than {MAX_NESTING} deep");
        let dtype = DType::from_number(proto.dtype)?;
        let objects: Vec<Object> = match dtype {
            DType::Resource => {
                let handles = messages(proto, &proto.resource_handle_val)?;
                handles.into_iter().map(|handle| self.resolve(handle)).collect()
            }
            DType::Variant => {
                let variants = messages(proto, &proto.variant_val)?.into_iter();
                variants.map(|variant| self.assemble(variant, depth)).collect::<Result<_>>()?
            }
            _ => return Tensor::from_proto(proto),
        };
        let dims = dims_of(&proto.tensor_shape.clone().unwrap_or_default())?;
        let count = objects.len();
        ensure!(element_count(&dims)? == count, "{count} elements do not fill the shape {dims:?}");
        let mut tensor = Tensor::zeros(dtype, &dims)?;
        tensor.cells_mut::<Object>()?.clone_from_slice(&objects);
        Ok(tensor)
    }

    fn resolve(&self, handle: ResourceHandleProto) -> Object {
        let own = self.0.lock().by_name.get(&handle.name).and_then(WeakObject::upgrade);
        own.unwrap_or_else(|| Object::new(Arc::new(ResourceOfAnotherTask(handle))))
    }

    /// A variant of a type that we do not know is kept as it came.
    fn assemble(&self, variant: VariantTensorDataProto, depth: usize) -> Result<Object> {
        if variant.type_name.is_empty() {
            return Ok(Object::default());
        }
        let tensors = variant.tensors.iter().map(|tensor| self.import_within(tensor, depth + 1));
        let (type_name, metadata) = (variant.type_name.clone(), variant.metadata.clone());
        let parts = VariantParts { type_name, metadata, tensors: tensors.collect::<Result<_>>()? };
        weir_ops_state::assemble_variant(parts)
            .unwrap_or_else(|| Ok(Object::new(Arc::new(variant))))
    }
}

/// The elements of a resource or variant tensor, which may be packed as strings are.
fn messages<M: Message + Clone + Default>(proto: &TensorProto, spelled: &[M]) -> Result<Vec<M>> {
    if proto.tensor_content.is_empty() {
        return Ok(spelled.to_vec());
    }
    let packed = Tensor::from_proto(&TensorProto { dtype: DType::String as i32, ..proto.clone() })?;
    packed.elements::<Bytes>()?.iter().map(|encoded| decode(encoded.clone())).collect()
}
