//! The names that imported nodes get, and the attributes that mention them.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Result, ensure};

use super::ImportOptions;
use super::parse::Outline;
use crate::builder::{COLOCATION, COLOCATION_PREFIX};
use crate::{Attr, Attrs, Graph};

pub struct Names<'a> {
    nodes: &'a [Outline],
    by_name: &'a FxHashMap<&'a str, usize>,
    /// Empty, or with its slash.
    prefix: String,
    /// By position in the GraphDef, the names that had to be given a number.
    numbered: FxHashMap<usize, String>,
    checks_colocation: bool,
}

impl<'a> Names<'a> {
    pub fn new(
        graph: &Graph,
        nodes: &'a [Outline],
        by_name: &'a FxHashMap<&'a str, usize>,
        options: &ImportOptions,
    ) -> Result<Self> {
        for Outline { name, .. } in nodes {
            let is_internal = options.has_internal_names && name.starts_with('_');
            ensure!(is_internal || is_valid(name), "'{name}' is not a valid name for a node");
        }
        let mut prefix = options.prefix.strip_suffix('/').unwrap_or(&options.prefix).to_owned();
        let in_graph = match options.uniquifies_names || options.uniquifies_prefix {
            true => with_scopes(graph.vertices.iter().map(|vertex| vertex.node.name.as_str())),
            false => FxHashSet::default(),
        };
        if !options.prefix.is_empty() {
            ensure!(is_valid(&prefix), "'{}' is not a valid prefix for names", options.prefix);
            if options.uniquifies_prefix && in_graph.contains(&*prefix) {
                prefix = with_number(&prefix, |name| in_graph.contains(name));
            }
            prefix.push('/');
        }
        let checks_colocation = options.checks_colocation;
        let mut names =
            Self { nodes, by_name, prefix, numbered: FxHashMap::default(), checks_colocation };
        if options.uniquifies_names {
            names.uniquify(&in_graph);
        }
        Ok(names)
    }

    pub fn node(&self, position: usize) -> String {
        let plain = || [&*self.prefix, &self.nodes[position].name].concat();
        self.numbered.get(&position).cloned().unwrap_or_else(plain)
    }

    /// The node's colocation attribute, if it must change.
    pub fn colocation(&self, attrs: &Attrs) -> Result<Option<Attr>> {
        let Some(old @ Attr::List(groups)) = attrs.find(COLOCATION) else { return Ok(None) };
        let rename = |group: &Attr| {
            let text = <&str as crate::FromAttr>::from_attr(group);
            let Some(name) = text.and_then(|text| text.strip_prefix(COLOCATION_PREFIX)) else {
                return Ok(group.clone());
            };
            let position = self.by_name.get(name);
            let is_allowed = position.is_some() || !self.checks_colocation;
            ensure!(is_allowed, "there is no node '{name}' to be colocated with");
            let name = position.map_or_else(|| [&*self.prefix, name].concat(), |&at| self.node(at));
            Ok(Attr::String([COLOCATION_PREFIX, &name].concat().into()))
        };
        let new = Attr::List(groups.iter().map(rename).collect::<Result<_>>()?);
        Ok(Some(new).filter(|new| new != old))
    }

    /// The name of the frame that the node enters, if it must change.
    pub fn frame(&self, def: &Outline, attrs: &Attrs) -> Option<Attr> {
        if self.prefix.is_empty() || !matches!(&*def.op, "Enter" | "RefEnter") {
            return None;
        }
        Some(Attr::String([&*self.prefix, attrs.get("frame_name").ok()?].concat().into()))
    }

    fn uniquify(&mut self, in_graph: &FxHashSet<&str>) {
        let plain: Vec<_> = (0..self.nodes.len()).map(|position| self.node(position)).collect();
        let in_def = with_scopes(plain.iter().map(String::as_str));
        // Two different names never get the same numbered one: the part before the number differs.
        for (position, name) in
            plain.iter().enumerate().filter(|(_, name)| in_graph.contains(name.as_str()))
        {
            let is_taken = |name: &str| in_graph.contains(name) || in_def.contains(name);
            self.numbered.insert(position, with_number(name, is_taken));
        }
    }
}

/// Each name, and each part of it that ends before a slash.
fn with_scopes<'a>(names: impl Iterator<Item = &'a str>) -> FxHashSet<&'a str> {
    names
        .flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]).chain([name]))
        .collect()
}

fn with_number(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    (1..).map(|count| format!("{name}_{count}")).find(|name| !is_taken(name)).unwrap_or_default()
}

fn is_valid(name: &str) -> bool {
    name.split('>').all(|part| {
        part.bytes().next().is_some_and(|first| first.is_ascii_alphanumeric() || first == b'.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./_".contains(&byte))
    })
}
