//! Keeps steps that wait for each other, as the members of a collective op do, from deadlock.
//!
//! Each item that may block becomes a strand. The other items are grouped by the blocking ones that
//! they follow, so none is held up by a wait that it does not depend on.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::Result;
use weir_graph::{Attr, FunctionRef, Node};
use weir_op::Effects;
use weir_op::program::{Action, Strand, Wait};

use super::schedule::{Item, Schedule, cycle, sorted, sources_of};
use super::{Lowering, Role, Scope};

/// A group that follows more than this many stands in for them all. That may split the later items
/// more finely than need be, but keeps the work for each item bounded.
const MAX_FOLLOWED: usize = 512;

#[derive(Default)]
struct Group {
    items: Vec<Item>,
    wait: Wait,
    /// The groups that its items take inputs from.
    sources: BTreeSet<usize>,
    /// The nearest blocking groups up to its end, or their stand-ins, in order. For a blocking
    /// group or a stand-in, that is itself.
    follows: Vec<usize>,
    /// The last of the blocking groups up to its end.
    last_wait: Option<usize>,
}

impl Lowering<'_> {
    /// Lowers `items`, which are in an order that their edges allow.
    pub(super) fn items(
        &mut self,
        scope: &mut Scope<'_>,
        schedule: &Schedule,
        items: &[Item],
    ) -> Result<()> {
        let waits = Vec::from_iter(items.iter().map(|&item| self.wait(scope, schedule, item)));
        let sends =
            |item: &&Item| matches!(item, Item::Node(id) if scope.role(*id) == Some(Role::Send));
        let cause = match waits.iter().filter(|&&wait| wait != Wait::Never).count() {
            0 => None,
            // Whoever waits for what is sent may be the one who ends the wait here.
            _ if items.iter().any(|item| sends(&item)) => items.iter().find(sends).copied(),
            1 => None,
            _ => first_independent(&group(scope, schedule, items, &waits)),
        };
        let Some(cause) = cause else { return self.sequence(scope, schedule, items) };
        // Only a sequence can order the locks so that none waits for a later release.
        let is_lock =
            |item| matches!(item, Item::Node(id) if scope.vertices[id].node.op() == "MutexLock");
        let waits = items.iter().zip(waits);
        let waits = waits.map(|(&item, wait)| if is_lock(item) { Wait::InKernel } else { wait });
        let strands = group(scope, schedule, items, &Vec::from_iter(waits));
        self.fork(scope, schedule, &strands, cause)
    }

    fn wait(&mut self, scope: &Scope<'_>, schedule: &Schedule, item: Item) -> Wait {
        let may_block = match item {
            _ if self.is_for_facts => false,
            Item::Node(id) => match scope.role(id) {
                Some(Role::Receive) => return Wait::ForParcel,
                Some(Role::Send) => false,
                _ => self.may_block(&scope.vertices[id].node),
            },
            Item::Frame(_) => {
                schedule.nodes(item).into_iter().any(|id| self.may_block(&scope.vertices[id].node))
            }
        };
        if may_block { Wait::InKernel } else { Wait::Never }
    }

    /// The step is named after `cause`.
    fn fork(
        &mut self,
        scope: &mut Scope<'_>,
        schedule: &Schedule,
        groups: &[Group],
        cause: Item,
    ) -> Result<()> {
        let node = scope.vertices[schedule.nodes(cause)[0]].node.clone();
        let sources =
            Vec::from_iter(groups.iter().map(|group| Vec::from_iter(group.sources.clone())));
        let (mut strands, mut places) = (Vec::new(), vec![0; groups.len()]);
        for id in sorted(&sources, |_| false).map_err(|_| cycle(&node.to_string()))? {
            let Group { items, wait, .. } = &groups[id];
            let block =
                self.block(|this| this.sequence(scope, schedule, items).map(|()| vec![]))?;
            let after = sources[id].iter().map(|&source| places[source]).collect();
            places[id] = strands.len();
            strands.push(Strand { block, after, wait: *wait });
        }
        self.program.push(Action::Fork(strands), node, Effects::None, vec![], vec![]);
        Ok(())
    }

    /// Whether `node` is a blocking op, or calls a function that may reach one.
    fn may_block(&mut self, node: &Node) -> bool {
        let mut called = Vec::new();
        self.inspect(node, &mut called) || called.into_iter().any(|it| self.reaches_blocking(it))
    }

    fn reaches_blocking(&mut self, function: FunctionRef) -> bool {
        let name = function.name.clone();
        let (mut open, mut seen, mut is_blocking) = (vec![function], FxHashSet::default(), false);
        while !is_blocking && let Some(called) = open.pop() {
            if let Some(&known) = self.is_blocking.get(&called.name) {
                is_blocking = known;
            } else if seen.insert(called.name.clone())
                && let Some(function) = self.library.find(&called.name)
                && let Ok(body) = function.instantiate(&called.attrs, &self.library)
            {
                is_blocking =
                    body.vertices.iter().any(|vertex| self.inspect(&vertex.node, &mut open));
                self.is_blocking.extend(is_blocking.then_some((called.name, true)));
            }
        }
        if is_blocking {
            self.is_blocking.insert(name, true);
        } else {
            self.is_blocking.extend(seen.into_iter().map(|name| (name, false)));
        }
        is_blocking
    }

    /// Whether `node` itself blocks. Adds the functions that it names to `called`.
    fn inspect(&self, node: &Node, called: &mut Vec<FunctionRef>) -> bool {
        if let Some(op) = self.program.registry.find(node.op()) {
            return op.is_blocking;
        }
        if matches!(Role::of(node), Some(Role::Send | Role::Receive)) {
            return true;
        }
        if self.library.find(node.op()).is_some() {
            called.push(FunctionRef { name: node.op().into(), attrs: node.attrs().clone() });
        }
        node.attrs().iter().for_each(|(_, attr)| add_functions(attr, called));
        false
    }
}

fn add_functions(attr: &Attr, functions: &mut Vec<FunctionRef>) {
    match attr {
        Attr::Function(function) => {
            functions.push(FunctionRef::clone(function));
            function.attrs.iter().for_each(|(_, attr)| add_functions(attr, functions));
        }
        Attr::List(items) => items.iter().for_each(|item| add_functions(item, functions)),
        _ => {}
    }
}

fn group(scope: &Scope<'_>, schedule: &Schedule, items: &[Item], waits: &[Wait]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut owners = FxHashMap::default();
    let mut followers = FxHashMap::<Vec<usize>, usize>::default();
    for (&item, &wait) in items.iter().zip(waits) {
        let (nodes, new) = (schedule.nodes(item), groups.len());
        let sources = nodes.iter().flat_map(|&node| sources_of(scope, node));
        let sources: BTreeSet<usize> =
            sources.filter_map(|node| owners.get(&node).copied()).collect();
        let (id, follows, last_wait) = if wait != Wait::Never {
            (new, vec![new], Some(new))
        } else {
            let mut follows = Vec::<usize>::new();
            sources.iter().for_each(|&source| follows.extend(&groups[source].follows));
            follows.sort();
            follows.dedup();
            let id = *followers.entry(follows.clone()).or_insert(new);
            if follows.len() > MAX_FOLLOWED {
                follows = vec![id];
                followers.insert(vec![id], id);
            }
            (id, follows, sources.iter().filter_map(|&source| groups[source].last_wait).max())
        };
        if id == new {
            groups.push(Group { wait, follows, last_wait, ..Group::default() });
        }
        groups[id].items.push(item);
        groups[id].sources.extend(sources.into_iter().filter(|&source| source != id));
        owners.extend(nodes.into_iter().map(|node| (node, id)));
    }
    groups
}

/// A blocking item that does not depend on the one before it. With none, they form a chain.
fn first_independent(groups: &[Group]) -> Option<Item> {
    let blocking = Vec::from_iter((0..groups.len()).filter(|&id| groups[id].wait != Wait::Never));
    let is_linked = |pair: &&[usize]| {
        groups[pair[1]].sources.iter().any(|&source| groups[source].last_wait == Some(pair[0]))
    };
    blocking.windows(2).find(|pair| !is_linked(pair)).map(|pair| groups[pair[1]].items[0])
}
