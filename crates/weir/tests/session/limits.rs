//! Graphs that would take forever, or all of the stack.

use std::thread;
use std::time::Duration;

use weir::{Request, RunOptions};
use weir_core::{Code, DType, Tensor};
use weir_graph::Edge;

use crate::builder::{Builder, edge, fetch, named};

const INT: DType = DType::I32;

fn endless_loop(graph: &Builder) -> Edge {
    let cond = graph.function("always", &[INT], |f, x| vec![f.op("Equal", &[x[0], x[0]])]);
    let body = graph.function("next", &[INT], |f, x| vec![f.op("AddV2", &[x[0], f.scalar(1)])]);
    edge(graph.node("StatelessWhile", &[graph.scalar(0)], &[("cond", cond), ("body", body)]))
}

#[test]
fn a_timeout_stops_an_endless_loop_even_as_a_target() {
    let graph = Builder::default();
    let never = endless_loop(&graph);
    let options = RunOptions { timeout: Some(Duration::from_millis(20)), ..RunOptions::default() };
    for session in [graph.session(true), graph.session(false)] {
        let error =
            session.run(&Request { targets: &[never.node], ..Request::default() }, &[], &options);
        assert_eq!(error.unwrap_err().code(), Code::DeadlineExceeded);
        assert_eq!(fetch(&session, graph.scalar(7), &[]).unwrap().item(), Ok(&7));
    }
}

#[test]
fn closing_cancels_a_run_in_flight() {
    let graph = Builder::default();
    let (never, session) = (endless_loop(&graph), graph.session(true));
    thread::scope(|scope| {
        let running = scope.spawn(|| fetch(&session, never, &[]));
        thread::sleep(Duration::from_millis(20));
        session.close().unwrap();
        assert_eq!(running.join().unwrap().unwrap_err().code(), Code::Cancelled);
    });
}

#[test]
fn recursion_goes_deep_on_a_small_stack_and_then_gets_an_error() {
    let graph = Builder::default();
    graph.function("base", &[INT], |f, _| vec![f.scalar(0)]);
    graph.function("step", &[INT], |f, n| {
        let less = f.op("Sub", &[n[0], f.scalar(1)]);
        vec![
            f.op("AddV2", &[n[0], f.call("PartitionedCall", &[less], &[("f", named("sum"))], INT)]),
        ]
    });
    let sum = graph.function("sum", &[INT], |f, n| {
        let branches = [("then_branch", named("step")), ("else_branch", named("base"))];
        vec![f.call("If", &[n[0], n[0]], &branches, INT)]
    });
    let n = graph.placeholder(INT, &[]);
    let total = graph.call("PartitionedCall", &[n], &[("f", sum)], INT);
    for session in [graph.session(true), graph.session(false)] {
        let small = thread::Builder::new().stack_size(256 << 10);
        let running = small.spawn(move || {
            let sum_to = |last: i32| fetch(&session, total, &[(n, Tensor::scalar(last).unwrap())]);
            assert_eq!(sum_to(10_000).unwrap().item(), Ok(&50_005_000));
            assert_eq!(sum_to(-1).unwrap_err().code(), Code::ResourceExhausted);
        });
        running.unwrap().join().unwrap();
    }
}

#[test]
fn a_library_that_doubles_at_every_level_is_not_expanded() {
    let graph = Builder::default();
    let mut function = graph.function("level0", &[INT], |f, x| vec![f.op("Neg", x)]);
    for level in 1..60 {
        function = graph.function(&format!("level{level}"), &[INT], |f, x| {
            let call = |x| f.call("PartitionedCall", &[x], &[("f", function.clone())], INT);
            vec![call(call(x[0]))]
        });
    }
    let y = graph.call("PartitionedCall", &[graph.scalar(1)], &[("f", function)], INT);
    let options = RunOptions { timeout: Some(Duration::from_millis(20)), ..RunOptions::default() };
    let error =
        graph.session(true).run(&Request { fetches: &[y], ..Request::default() }, &[], &options);
    assert_eq!(error.unwrap_err().code(), Code::DeadlineExceeded);
}
