//! How long resources live, and what their users see of each other.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use weir::{GradientRequest, Request, RunOptions, Trace};
use weir_core::{Code, DType, Object, PartialShape, Tensor};
use weir_graph::Attr;
use weir_op::Variable;

use crate::builder::{Builder, edge, fetch};

const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

#[test]
fn an_anonymous_variable_is_fresh_on_each_run_and_ends_with_its_last_handle() {
    let graph = Builder::default();
    let attrs = [
        ("dtype", Attr::Type(DType::I32)),
        ("shape", Attr::Shape(PartialShape::scalar())),
        ("shared_name", Attr::String(ANONYMOUS.into())),
    ];
    let handle = edge(graph.node("VarHandleOp", &[], &attrs));
    let assign = graph.node("AssignVariableOp", &[handle, graph.scalar(7)], &[]);
    let request = Request { feeds: &[], fetches: &[handle], targets: &[assign] };
    for session in [graph.session(true), graph.session(false)] {
        let run = || session.run(&request, &[], &RunOptions::default()).unwrap().remove(0);
        let (first, second) = (run(), run());
        let watch = |handle: &Tensor| {
            Arc::downgrade(&handle.cells::<Object>().unwrap()[0].share::<Variable>().unwrap())
        };
        let watched = [watch(&first), watch(&second)];
        assert!(!watched[0].ptr_eq(&watched[1]));
        drop(second);
        assert_eq!(watched.each_ref().map(|variable| variable.upgrade().is_some()), [true, false]);
        assert_eq!(first.object::<Variable>().unwrap().read(), Tensor::scalar(7));
    }
}

#[test]
fn a_value_that_was_read_outlasts_every_kind_of_write() {
    let graph = Builder::default();
    let vector = |elements: &[f32]| Tensor::new(&[elements.len()], elements).unwrap();
    let (handle, value) = graph.variable(vector(&[8.0]));
    let one = graph.constant(vector(&[1.0]));
    let [row, tuple] = [&[1][..], &[1, 1]].map(|dims| Tensor::zeros(DType::I32, dims).unwrap());
    let writes = [
        graph.node("AssignSubVariableOp", &[handle, one], &[]),
        graph.node("ResourceApplyGradientDescent", &[handle, graph.scalar(1f32), one], &[]),
        graph.node("ResourceScatterSub", &[handle, graph.constant(row), one], &[]),
        graph.node("ResourceScatterNdSub", &[handle, graph.constant(tuple), one], &[]),
    ];
    for session in [graph.session(true), graph.session(false)] {
        let before_each = writes.map(|write| {
            let read = fetch(&session, value, &[]).unwrap();
            let request = Request { targets: &[write], ..Request::default() };
            session.run(&request, &[], &RunOptions::default()).unwrap();
            read
        });
        assert_eq!(before_each, [8.0, 7.0, 6.0, 5.0].map(|element| vector(&[element])));
    }
}

#[test]
fn a_wait_for_a_mutex_ends_with_the_timeout_or_the_other_lock() {
    let graph = Builder::default();
    let lock = graph.op("MutexLock", &[graph.op("MutexV2", &[])]);
    let session = graph.session(true);
    let held = fetch(&session, lock, &[]).unwrap();

    let request = Request { fetches: &[lock], ..Request::default() };
    let impatient = RunOptions { timeout: Some(Duration::from_millis(20)), ..Default::default() };
    assert_eq!(session.run(&request, &[], &impatient).unwrap_err().code(), Code::DeadlineExceeded);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| fetch(&session, lock, &[]));
        drop(held);
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn threads_that_share_an_optimizer_step_change_each_row_once_for_each_mention() {
    const ROWS: usize = 1001;
    const WIDTH: usize = 97;
    let graph = Builder::default();
    let rows: Vec<i32> = (0..2 * ROWS as i32).map(|at| at * at % ROWS as i32).collect();
    let filled =
        |height: usize| Tensor::new(&[height, WIDTH], &vec![1f32; height * WIDTH]).unwrap();
    let (handle, value) = graph.variable(filled(ROWS));
    let [one, zero] = [1f32, 0.0].map(|number| graph.scalar(number));
    let indices = graph.constant(Tensor::new(&[rows.len()], &rows).unwrap());
    let sparse = [handle, one, zero, zero, graph.constant(filled(rows.len())), indices];
    let steps = [
        graph.node(
            "ResourceApplyGradientDescent",
            &[handle, one, graph.constant(filled(ROWS))],
            &[],
        ),
        graph.node("ResourceSparseApplyProximalGradientDescent", &sparse, &[]),
    ];
    let session = graph.session(true);
    let request = Request { targets: &steps, ..Request::default() };
    session.run(&request, &[], &RunOptions::default()).unwrap();

    let mentions = |row: usize| rows.iter().filter(|&&other| other as usize == row).count();
    let expected: Vec<f32> = (0..ROWS).flat_map(|row| [-(mentions(row) as f32); WIDTH]).collect();
    assert!(fetch(&session, value, &[]).unwrap().elements::<f32>().unwrap() == expected);
}

#[test]
fn assigning_what_was_read_is_dropped_unless_it_undoes_a_write() {
    let graph = Builder::default();
    let (handle, value) = graph.variable(Tensor::scalar(3f32).unwrap());
    let negated = graph.op("Neg", &[value]);
    let add = graph.node("AssignAddVariableOp", &[handle, negated], &[]);
    let restore = graph.node("AssignVariableOp", &[handle, value], &[]);
    let session = graph.session(true);
    for (targets, step_count) in [(&[restore][..], 0), (&[add, restore], 4)] {
        let (request, mut trace) =
            (Request { feeds: &[], fetches: &[negated], targets }, Trace::default());
        session.run_traced(&request, &[], &RunOptions::default(), &mut trace).unwrap();
        assert_eq!(trace.steps.len(), step_count);
        assert_eq!(fetch(&session, value, &[]).unwrap().item(), Ok(&3f32));
    }
}

#[test]
fn a_functions_random_numbers_go_on_after_its_gradient_is_added() {
    let graph = Builder::default();
    let noisy = graph.function("noisy", &[DType::F32], |body, args| {
        let shape = body.constant(Tensor::new(&[1], &[4]).unwrap());
        let attrs = [("dtype", Attr::Type(DType::F32)), ("seed", Attr::Int(7))];
        vec![body.op("Mul", &[args[0], edge(body.node("RandomUniform", &[shape], &attrs))])]
    });
    let x = graph.scalar(1f32);
    let y = graph.call("StatefulPartitionedCall", &[x], &[("f", noisy)], DType::F32);
    let (plain, edited) = (graph.session(true), graph.session(true));
    let [first, second] = [(); 2].map(|()| fetch(&plain, y, &[]));
    assert_ne!(first, second);

    assert_eq!(fetch(&edited, y, &[]), first);
    let request = GradientRequest { ys: &[y], xs: &[x], ..Default::default() };
    weir::add_gradients(&mut graph.shared.write(), &request).unwrap();
    assert_eq!(fetch(&edited, y, &[]), second);
}
