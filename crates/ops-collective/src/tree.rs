//! Broadcasting down binary trees: one over the tasks, and then one within each.

use std::ops::Range;

use weir_core::{Result, Tensor, error};

use crate::call::Peer;

struct Tree {
    ranks: Vec<usize>,
    /// The place of the member that has the value first.
    root: usize,
}

impl Tree {
    /// A root other than place 0 acts as if it also stood before all the others.
    fn parent(&self, place: usize) -> Option<usize> {
        (place != self.root).then(|| match self.root {
            0 => (place - 1) / 2,
            root => (place / 2).checked_sub(1).unwrap_or(root),
        })
    }
}

fn trees(tasks: &[Range<usize>], source: usize) -> Vec<Tree> {
    let leader = |task: &Range<usize>| if task.contains(&source) { source } else { task.start };
    let across = (tasks.len() > 1).then(|| Tree {
        ranks: tasks.iter().map(leader).collect(),
        root: tasks.partition_point(|task| task.end <= source),
    });
    let within = |task: &Range<usize>| Tree {
        ranks: task.clone().collect(),
        root: leader(task) - task.start,
    };
    across.into_iter().chain(tasks.iter().map(within)).collect()
}

/// Only the source has a `value` to begin with.
pub fn broadcast(peer: &Peer<'_, '_>, mut value: Option<Tensor>, dims: &[usize]) -> Result<Tensor> {
    let missing = || error!(Internal, "the broadcast has no source");
    let trees = trees(&peer.group.tasks(), peer.source.ok_or_else(missing)?);
    for (index, tree) in trees.iter().enumerate() {
        let Some(place) = tree.ranks.iter().position(|&rank| rank == peer.rank) else { continue };
        if let Some(parent) = tree.parent(place) {
            let key = format_args!(":{index}:{parent}:{place}");
            value = Some(peer.pull(tree.ranks[parent], key, dims)?);
        }
        for child in (0..tree.ranks.len()).filter(|&child| tree.parent(child) == Some(place)) {
            let value = value.clone().ok_or_else(missing)?;
            peer.post(tree.ranks[child], format_args!(":{index}:{place}:{child}"), value)?;
        }
    }
    value.ok_or_else(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_member_but_the_source_has_one_parent_and_a_path_to_the_source() {
        for source in 0..12 {
            let mut parents = [None; 12];
            for tree in trees(&[0..1, 1..8, 8..10, 10..12], source) {
                for (place, &rank) in tree.ranks.iter().enumerate() {
                    if let Some(parent) = tree.parent(place) {
                        assert_eq!(parents[rank].replace(tree.ranks[parent]), None);
                    }
                }
            }
            for rank in 0..12 {
                let path = std::iter::successors(Some(rank), |&rank| parents[rank]);
                assert_eq!(path.take(12).last(), Some(source));
            }
        }
    }
}
