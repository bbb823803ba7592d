//! Who may see a write, and when memory is reused.

use weir_core::{Arena, Bytes, Code, DType, PartialShape, Tensor};
use weir_proto::TensorProto;

#[test]
fn a_write_never_shows_through_a_clone() {
    let original = Tensor::new(&[2], &[1.0f32, 2.0]).unwrap();
    let mut changed = original.clone();
    changed.elements_mut::<f32>().unwrap()[0] = 5.0;
    assert_eq!(original.elements::<f32>().unwrap(), [1.0, 2.0]);
    assert_eq!(changed.elements::<f32>().unwrap(), [5.0, 2.0]);
}

#[test]
fn exposed_storage_is_aligned_and_never_written_kept_or_reused() {
    let mut tensor = Tensor::new(&[100], &[7i32; 100]).unwrap().view(1, &[99]).unwrap();
    let address = tensor.expose().unwrap().cast_const();
    assert_eq!(address.addr() % 64, 0);
    assert!(!tensor.is_writable());
    assert_ne!(tensor.clone().into_private().unwrap().bytes().unwrap().as_ptr(), address);

    let mut arena = Arena::default();
    arena.recycle(tensor);
    assert_eq!(arena.allocate(DType::I32, &[99]).unwrap().elements::<i32>().unwrap(), [0; 99]);
}

#[test]
fn the_arena_reuses_only_what_nobody_holds() {
    let mut arena = Arena::default();
    let first = arena.allocate(DType::F32, &[1000]).unwrap();
    let address = first.bytes().unwrap().as_ptr();
    arena.recycle(first.clone());
    assert_ne!(arena.allocate(DType::F32, &[1000]).unwrap().bytes().unwrap().as_ptr(), address);
    arena.recycle(first);
    assert_eq!(arena.allocate(DType::I64, &[400]).unwrap().bytes().unwrap().as_ptr(), address);
}

#[test]
fn a_derived_form_lasts_until_the_elements_change() {
    let mut tensor = Tensor::scalar(1i32).unwrap();
    assert_eq!(*tensor.derived("recipe", || Ok(1)).unwrap(), 1);
    assert_eq!(*tensor.clone().derived("recipe", || Ok(2)).unwrap(), 1);
    assert_eq!(*tensor.derived("other", || Ok(3)).unwrap(), 3);
    tensor.elements_mut::<i32>().unwrap()[0] = 0;
    assert_eq!(*tensor.derived("recipe", || Ok(4)).unwrap(), 4);
}

#[test]
fn an_impossible_size_is_an_error() {
    for dtype in [DType::F32, DType::String] {
        assert_eq!(Tensor::zeros(dtype, &[1 << 60]).unwrap_err().code(), Code::ResourceExhausted);
    }
}

#[test]
fn protos_repeat_their_last_value_and_unpack_strings() {
    let proto = |dtype: DType| TensorProto {
        dtype: dtype as i32,
        tensor_shape: Some(PartialShape::known(&[3]).to_proto()),
        ..Default::default()
    };
    let ints = TensorProto { int_val: vec![4, 5], ..proto(DType::I32) };
    assert_eq!(Tensor::from_proto(&ints), Tensor::new(&[3], &[4, 5, 5]));

    let packed =
        |content| TensorProto { tensor_content: Bytes::from(content), ..proto(DType::String) };
    let strings = Tensor::new(&[3], &["ab", "", "c"].map(Bytes::from));
    assert_eq!(Tensor::from_proto(&packed("\x02\x00\x01abc")), strings);
    assert!(Tensor::from_proto(&packed("\x02\x00\x05abc")).is_err());
}
