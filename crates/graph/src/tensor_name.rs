//! How a GraphDef spells a node's input.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorName<'a> {
    /// `node:index`, or `node` for output 0.
    Output(&'a str, usize),
    /// `^node`: wait for the node, and take nothing from it.
    Control(&'a str),
}

impl<'a> TensorName<'a> {
    pub fn parse(text: &'a str) -> Self {
        if let Some(node) = text.strip_prefix('^') {
            return Self::Control(node);
        }
        let indexed =
            text.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
        let (node, index) = indexed.unwrap_or((text, 0));
        Self::Output(node, index)
    }

    pub fn node(self) -> &'a str {
        let (Self::Output(node, _) | Self::Control(node)) = self;
        node
    }
}
