//! Gives each value a slot, and finds its last use, where its buffer can be overwritten or reused.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use weir_op::Source;
use weir_op::program::{Program, ValueId};

use super::prelude::Prelude;
use super::{Code, Draft, Instruction};

type Live = FxHashSet<ValueId>;

/// The values that no later instruction reads.
#[derive(Clone, Default)]
struct Endings {
    operands: SmallVec<[ValueId; 2]>,
    outputs: SmallVec<[ValueId; 2]>,
}

/// Gives the instructions and the number of slots that they use.
pub fn assign(
    program: &Program,
    drafts: Vec<Draft>,
    prelude: &mut Prelude,
) -> (Vec<Instruction>, usize) {
    let (endings, crossing) = liveness(program, &drafts);
    let mut slots: FxHashMap<_, _> = program.inputs.iter().copied().zip(0..).collect();
    let (mut fresh, mut free) = (program.inputs.len().., Vec::new());
    // How many operands of the current instruction read each value that ends there.
    let mut readers = vec![None; program.value_count()];
    let mut instructions = Vec::with_capacity(drafts.len());
    for (draft, endings) in drafts.into_iter().zip(endings) {
        let mut slot_of = |value: ValueId, free: &mut Vec<usize>| {
            *slots.entry(value).or_insert_with(|| {
                // A value that crosses a jump keeps one slot for the whole run.
                let reused = if crossing.contains(&value) { None } else { free.pop() };
                reused.unwrap_or_else(|| fresh.next().unwrap_or_default())
            })
        };
        // A tensor can be taken only by the one input that reads it last.
        endings.operands.iter().for_each(|value| readers[value.0] = Some(0usize));
        for value in &draft.operands {
            readers[value.0] = readers[value.0].map(|count| count + 1);
        }
        let source = |&value: &ValueId| match readers[value.0] {
            _ if program[value].is_steady => Source::Shared(prelude.share(value)),
            Some(1) => Source::LastUse(slot_of(value, &mut free)),
            _ => Source::Slot(slot_of(value, &mut free)),
        };
        let sources = draft.operands.iter().map(source).collect();
        endings.operands.iter().for_each(|value| readers[value.0] = None);

        let mut releases = SmallVec::new();
        for &value in &endings.operands {
            let slot = slot_of(value, &mut free);
            releases.push(slot);
            free.extend((!crossing.contains(&value)).then_some(slot));
        }
        let unread: Live = endings.outputs.into_iter().collect();
        let output =
            |value: &ValueId| (!unread.contains(value)).then(|| slot_of(*value, &mut free));
        let outputs = draft.outputs.iter().map(output).collect();
        let Draft { code, input_count, origin, .. } = draft;
        instructions.push(Instruction { code, sources, input_count, releases, outputs, origin });
    }
    (instructions, fresh.start)
}

/// Gives the endings at each instruction, and the values that live across a jump.
fn liveness(program: &Program, drafts: &[Draft]) -> (Vec<Endings>, Live) {
    let runs = straight_runs(drafts);
    let mut endings = vec![Endings::default(); drafts.len()];
    let mut live_at: FxHashMap<usize, Live> = FxHashMap::default();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for run in runs.iter().rev() {
            let mut live = live_after(drafts, run.end, &live_at);
            for at in run.clone().rev() {
                let Draft { operands, outputs, .. } = &drafts[at];
                let outputs = outputs.iter().copied().filter(|value| !live.remove(value)).collect();
                let local = operands.iter().copied().filter(|&value| !program[value].is_steady);
                let operands = local.filter(|&value| live.insert(value)).collect();
                endings[at] = Endings { operands, outputs };
            }
            let len = live.len();
            let before = live_at.insert(run.start, live).map_or(0, |before| before.len());
            has_grown |= runs.len() > 1 && len > before;
        }
    }
    let across = live_at.into_iter().filter(|_| runs.len() > 1).flat_map(|(_, live)| live);
    (endings, across.collect())
}

/// The values that are live after the run that has this `end`, given those before each run.
///
/// A fork keeps the values of all its strands alive. Each strand tracks only those that it touches,
/// or thousands of strands would take quadratic time.
fn live_after(drafts: &[Draft], end: usize, live_at: &FxHashMap<usize, Live>) -> Live {
    let code = &drafts[end - 1].code;
    if let Code::Rejoin(fork) = code
        && let Code::Fork(strands, _) = &drafts[*fork].code
        && let Some(kept) = live_at.get(fork)
    {
        let strand = &strands[strands.partition_point(|strand| strand.instructions.end < end)];
        let own = drafts[strand.instructions.clone()].iter();
        let touched = own.flat_map(|draft| draft.operands.iter().chain(&draft.outputs));
        return touched.copied().filter(|value| kept.contains(value)).collect();
    }
    let next = successors(code, end);
    next.iter().filter_map(|at| live_at.get(at)).flatten().copied().collect()
}

/// The stretches that are entered only at their start and left only at their end.
fn straight_runs(drafts: &[Draft]) -> Vec<Range<usize>> {
    let mut bounds = vec![0, drafts.len()];
    for (after, draft) in (1..).zip(drafts) {
        if matches!(draft.code, Code::Jump(_) | Code::Branch(..) | Code::Fork(..) | Code::Rejoin(_))
        {
            bounds.push(after);
            bounds.extend(successors(&draft.code, after));
        }
    }
    bounds.sort_unstable();
    bounds.dedup();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// A fork counts as a loop that takes its strands in any order. So what one strand hands to another
/// has a slot of its own, and no strand reads it last.
fn successors(code: &Code, after: usize) -> Vec<usize> {
    match code {
        Code::Jump(target) | Code::Rejoin(target) => vec![*target],
        Code::Fork(strands, end) => {
            strands.iter().map(|strand| strand.instructions.start).chain([*end]).collect()
        }
        Code::Branch(_, targets) => targets.clone(),
        Code::Return => Vec::new(),
        _ => vec![after],
    }
}
