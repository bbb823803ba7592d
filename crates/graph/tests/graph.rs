//! What holds for any graph. ctests/graph compares each operation with TensorFlow's.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_core::{DType, PartialShape, Result, Tensor};
use weir_graph::{
    ApiDefs, Attr, Edge, Fact, Graph, ImportOptions, Infer, Input, Library, Literal, Node,
    NodeBuilder, NodeId,
};
use weir_proto::wire;

/// Knows constants, and passes on the fact of every other node's first input.
struct PassOn;

impl Infer for PassOn {
    fn infer(&self, node: &Node, inputs: &[&Fact], _: &Library) -> Result<Vec<Fact>> {
        Ok(vec![match inputs.first() {
            Some(&fact) => fact.clone(),
            None => Fact::of(node.attr::<&Literal>("value")?.tensor()?),
        }])
    }
}

fn first(node: NodeId) -> Edge {
    Edge { node, index: 0 }
}

fn constant(graph: &mut Graph, value: i32) -> Edge {
    let mut builder = NodeBuilder::new("Const", &format!("n{}", graph.vertices().len()));
    builder.attr("value", Attr::tensor(&Tensor::scalar(value).unwrap()).unwrap());
    builder.attr("dtype", Attr::Type(DType::I32));
    first(builder.finish(graph, &PassOn).unwrap())
}

fn sum(graph: &mut Graph, inputs: &[Edge], control: Option<NodeId>) -> Edge {
    let mut builder = NodeBuilder::new("AddN", &format!("n{}", graph.vertices().len()));
    builder.input_list(inputs);
    control.into_iter().for_each(|node| _ = builder.control(node));
    first(builder.finish(graph, &PassOn).unwrap())
}

/// Each pick chooses two inputs and a control among the nodes so far.
fn random_graph(picks: &[[usize; 3]]) -> Graph {
    let mut graph = Graph::default();
    constant(&mut graph, 1);
    for (before, pick) in picks.iter().enumerate() {
        let [a, b, control] = pick.map(|pick| pick % (before + 1));
        sum(&mut graph, &[first(a), first(b)], Some(control));
    }
    graph
}

/// By name, each node's NodeDef and how many nodes use it or wait for it.
fn wiring(graph: &Graph) -> BTreeMap<String, (Vec<u8>, usize, usize)> {
    let describe = |id| {
        let uses = graph.consumers(first(id)).unwrap().len();
        (graph.export_node(id).unwrap(), uses, graph.followers(id).unwrap().len())
    };
    graph
        .vertices()
        .iter()
        .enumerate()
        .map(|(id, vertex)| (vertex.node.name.clone(), describe(id)))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_order_of_a_graph_defs_nodes_does_not_matter(picks: Vec<[usize; 3]>, keys: [u8; 32]) {
        let graph = random_graph(&picks);
        let mut fields: Vec<_> = wire::fields(&graph.export().into()).unwrap().into_iter().enumerate().collect();
        fields.sort_by_key(|(position, _)| keys[position % keys.len()]);
        let shuffled = fields.into_iter().flat_map(|(_, field)| field.encoded).collect();
        let mut imported = Graph::default();
        imported.import(&shuffled, &PassOn).unwrap();
        prop_assert_eq!(wiring(&imported), wiring(&graph));
    }

    #[test]
    fn an_import_that_fails_at_the_end_leaves_no_trace(picks: Vec<[usize; 3]>) {
        let mut graph = random_graph(&picks);
        let before = wiring(&graph);
        let options = ImportOptions {
            prefix: "copy".into(),
            replacements: [(("n0".into(), Some(0)), weir_graph::Source::Output(first(0)))].into(),
            controls: vec![0],
            wanted_nodes: vec!["absent".into()],
            ..ImportOptions::default()
        };
        prop_assert!(graph.import_with(&graph.export().into(), &options, &PassOn).is_err());
        prop_assert_eq!(wiring(&graph), before);
    }
}

#[test]
fn an_edit_changes_the_revision_and_what_is_known_downstream() {
    let mut graph = Graph::default();
    let (one, two) = (constant(&mut graph, 1), constant(&mut graph, 2));
    let near = sum(&mut graph, &[one], None);
    let far = sum(&mut graph, &[near], None);
    assert_eq!((graph.revision(), graph.fact(far).unwrap().int()), (0, Some(1)));

    let input = Input { node: near.node, index: 0 };
    assert!(graph.update_edge(Edge { index: 1, ..two }, input, &PassOn).is_err());
    assert_eq!(graph.revision(), 0);
    graph.update_edge(two, input, &PassOn).unwrap();
    assert_eq!((graph.revision(), graph.fact(far).unwrap().int()), (1, Some(2)));
    assert_eq!(graph.fact(far).unwrap().shape, PartialShape::scalar());
}

#[test]
fn a_mistake_in_api_defs_names_its_line() {
    for text in [
        "\nop { summary: 'open }",
        "op {\n",
        "\nop { arg_order: ['x'",
        "\n}",
        "\nop { summary: '\\q' }",
        "\nop { summary: <<END",
        "\nop { sumary: '' }",
    ] {
        let error = ApiDefs::new(&[]).unwrap().amend(text).unwrap_err();
        assert!(error.message().ends_with("on line 2"), "{text}: {error}");
    }
}
