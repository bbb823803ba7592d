//! The members of a collective op meet within one run, wherever they stand in the graph.

use std::thread;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use weir::{Request, RunOptions, Session, SessionOptions, Trace};
use weir_core::{Code, DType, Tensor};
use weir_graph::{Attr, Edge};

use crate::builder::{Builder, edge, fetch};

const INT: DType = DType::I32;

fn on(graph: &Builder, cpu: usize, value: Edge) -> Edge {
    graph.shared.write().set_device(value.node, &format!("/cpu:{cpu}")).unwrap();
    value
}

/// One of two members of a sum.
fn member(graph: &Builder, x: Edge, key: usize) -> Edge {
    let attrs = [
        ("group_size", Attr::Int(2)),
        ("group_key", Attr::Int(1)),
        ("instance_key", Attr::Int(key as i64)),
        ("merge_op", Attr::String("Add".into())),
        ("final_op", Attr::String("Id".into())),
        ("subdiv_offsets", Attr::List(Vec::new())),
    ];
    edge(graph.node("CollectiveReduce", &[x], &attrs))
}

/// Runs `body` twice in a loop.
fn twice(graph: &Builder, name: &str, x: Edge, body: impl FnOnce(&Builder, Edge) -> Edge) -> Edge {
    let test = |f: &Builder, x: &[Edge]| vec![f.op("Less", &[x[0], f.scalar(2)])];
    let next = |f: &Builder, x: &[Edge]| vec![f.op("AddV2", &[x[0], f.scalar(1)]), body(f, x[1])];
    let cond = graph.function(&format!("{name}_test"), &[INT, INT], test);
    let body = graph.function(&format!("{name}_body"), &[INT, INT], next);
    let node = graph.node("While", &[graph.scalar(0), x], &[("cond", cond), ("body", body)]);
    Edge { node, index: 1 }
}

fn sessions(graph: &Builder) -> [Session; 2] {
    [false, true].map(|optimize| {
        let options = SessionOptions { optimize, cpu_count: 2, ..SessionOptions::default() };
        weir::new_session(graph.shared.clone(), &options)
    })
}

/// Adds steps to `values`, each with what it must be. A sum's second member comes last, after the
/// steps that use the first.
fn grow(graph: &Builder, rng: &mut TestRng, values: &mut Vec<(Edge, i32)>) {
    let mut late = Vec::new();
    for key in 0..16 {
        let mut below = |limit: usize| rng.next_u32() as usize % limit;
        let [(x, a), (y, b)] = [(); 2].map(|()| values[below(values.len())]);
        let (kind, cpu, total) = (below(6), below(2), a.wrapping_add(b));
        let join = move |cpu: usize, x: Edge| {
            let name = format!("f{key}_{cpu}");
            let joined = match kind {
                0 => member(graph, x, key),
                1 => twice(graph, &name, x, |f, x| member(f, x, key)),
                _ => {
                    let f = graph.function(&name, &[INT], |f, x| vec![member(f, x[0], key)]);
                    graph.call("StatefulPartitionedCall", &[x], &[("f", f)], INT)
                }
            };
            (on(graph, cpu, joined), if kind == 1 { total.wrapping_mul(2) } else { total })
        };
        let both = |f: &Builder, x: Edge| {
            let first = f.op("Neg", &[on(f, 0, member(f, x, key))]);
            f.op("Mul", &[first, on(f, 1, member(f, f.op("Square", &[x]), key))])
        };
        let of_both = |a: i32| a.wrapping_add(a.wrapping_pow(2)).wrapping_pow(2).wrapping_neg();
        values.push(match kind {
            0..3 => {
                late.push(move || join(1 - cpu, y));
                join(cpu, x)
            }
            3 => (twice(graph, &format!("f{key}"), x, both), of_both(of_both(a))),
            _ => (graph.op("AddV2", &[x, y]), total),
        });
    }
    values.extend(late.into_iter().rev().map(|join| join()));
}

#[test]
fn sums_in_random_graphs_are_right() {
    for seed in 0..60 {
        let graph = Builder::default();
        let x = graph.placeholder(INT, &[]);
        let mut values = vec![(graph.op("Neg", &[x]), -3), (graph.scalar(7), 7)];
        grow(&graph, &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), &mut values);
        let (fetches, expected): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let request = Request { feeds: &[x], fetches: &fetches, targets: &[] };
        let options = RunOptions { timeout: Some(Duration::from_secs(60)), ..Default::default() };
        for session in sessions(&graph) {
            let results = session.run(&request, &[Tensor::scalar(3).unwrap()], &options).unwrap();
            let results: Vec<i32> = results.iter().map(|x| *x.item().unwrap()).collect();
            assert_eq!(results, expected, "seed {seed}");
        }
    }
}

#[test]
fn a_timeout_or_closing_ends_members_that_wait_in_vain() {
    let graph = Builder::default();
    let join = |cpu: usize, key| on(&graph, cpu, member(&graph, graph.scalar(4), key));
    let strangers = graph.op("AddV2", &[join(0, 1), join(1, 2)]);
    let partners = graph.op("AddV2", &[join(0, 1), join(1, 1)]);
    let options = RunOptions { timeout: Some(Duration::from_millis(20)), ..RunOptions::default() };
    for session in sessions(&graph) {
        let request = Request { fetches: &[strangers], ..Request::default() };
        assert_eq!(
            session.run(&request, &[], &options).unwrap_err().code(),
            Code::DeadlineExceeded
        );

        let (request, mut trace) = (Request { fetches: &[partners], ..request }, Trace::default());
        let results = session.run_traced(&request, &[], &RunOptions::default(), &mut trace);
        assert_eq!(results.unwrap()[0].item(), Ok(&16));
        assert_eq!(trace.steps.iter().filter(|s| s.node.op() == "CollectiveReduce").count(), 2);

        thread::scope(|scope| {
            let running = scope.spawn(|| fetch(&session, strangers, &[]));
            thread::sleep(Duration::from_millis(20));
            session.close().unwrap();
            assert_eq!(running.join().unwrap().unwrap_err().code(), Code::Cancelled);
        });
    }
}
