//! Grows a graph by a GraphDef whose nodes may use the earlier ones.

use weir_core::{Bytes, Result};
use weir_proto::GraphDef;

use crate::{Edge, Graph, ImportOptions, Infer, Source, TensorName, decode};

impl Graph {
    /// A refused extension changes nothing.
    pub fn extend(&mut self, encoded: &Bytes, shapes: &dyn Infer) -> Result<()> {
        let mut options = ImportOptions::default();
        // What does not decode is left for the importer, which explains it better.
        let def: GraphDef = decode(encoded.clone()).unwrap_or_default();
        for input in
            def.node.iter().flat_map(|node| &node.input).map(|input| TensorName::parse(input))
        {
            let Some(node) = self.find(input.node()) else { continue };
            let (index, source) = match input {
                TensorName::Output(_, index) => (Some(index), Source::Output(Edge { node, index })),
                TensorName::Control(_) => (None, Source::Control(node)),
            };
            options.replacements.insert((input.node().into(), index), source);
        }
        self.import_with(encoded, &options, shapes).map(drop)
    }
}
