//! A beam search among the prefixes of labellings.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

use weir_core::{Result, ensure, error, try_filled, try_grow, try_grow_map};
use weir_op::Pace;

use super::decode::Path;
use super::{NEVER, either, normalize};

/// The logarithms of the chances of a prefix, by what its alignments end with.
#[derive(Clone, Copy)]
struct Chances {
    blank: f64,
    label: f64,
    total: f64,
}

impl Chances {
    const NONE: Self = Self { blank: NEVER, label: NEVER, total: NEVER };

    fn new(blank: f64, label: f64) -> Self {
        Self { blank, label, total: either(blank, label) }
    }
}

#[derive(Clone, Copy)]
struct Prefix {
    /// The number of the prefix before it, and the label that it adds. The empty one has neither.
    origin: Option<(usize, usize)>,
    before: Chances,
    /// None if it is outside the beam.
    now: Chances,
}

impl Prefix {
    /// The chance, before this step, that `label` would begin anew here.
    fn opening(&self, label: usize) -> f64 {
        let repeats = self.origin.is_some_and(|(_, last)| last == label);
        if repeats { self.before.blank } else { self.before.total }
    }
}

/// A prefix in the beam. The least likely is the greatest, so that a heap drops it first.
struct Member {
    total: f64,
    prefix: usize,
}

impl Ord for Member {
    fn cmp(&self, other: &Self) -> Ordering {
        other.total.total_cmp(&self.total).then(self.prefix.cmp(&other.prefix))
    }
}

impl PartialOrd for Member {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Member {}

pub struct Beam {
    width: usize,
    members: BinaryHeap<Member>,
    /// Every prefix that was ever a member, and their numbers by origin.
    prefixes: Vec<Prefix>,
    numbers: HashMap<(usize, usize), usize>,
    /// For each class, at this step.
    chances: Vec<f64>,
}

impl Beam {
    pub fn new(width: usize, classes: usize) -> Result<Self> {
        let empty = Prefix { origin: None, before: Chances::NONE, now: Chances::new(0.0, NEVER) };
        let (members, chances) =
            ([Member { total: 0.0, prefix: 0 }].into(), try_filled(0.0, classes)?);
        Ok(Self { width, members, prefixes: vec![empty], numbers: HashMap::new(), chances })
    }

    pub fn advance(&mut self, logits: &[f64], pace: &mut Pace) -> Result<()> {
        self.chances.copy_from_slice(logits);
        normalize(&mut self.chances);
        let (members, blank) =
            (std::mem::take(&mut self.members).into_sorted_vec(), logits.len() - 1);
        for &Member { prefix, .. } in &members {
            self.prefixes[prefix].before = self.prefixes[prefix].now;
        }
        for &Member { prefix, .. } in &members {
            let Prefix { origin, before, .. } = self.prefixes[prefix];
            let label = origin.map_or(NEVER, |(parent, label)| {
                let parent = &self.prefixes[parent];
                let begun = if parent.now.total == NEVER { NEVER } else { parent.opening(label) };
                either(before.label, begun) + self.chances[label]
            });
            self.admit(prefix, Chances::new(before.total + self.chances[blank], label))?;
        }
        for &Member { prefix, .. } in &members {
            pace.step(blank)?;
            if self.has_room(self.prefixes[prefix].before.total) {
                (0..blank).try_for_each(|label| self.extend(prefix, label))?;
            }
        }
        Ok(())
    }

    fn has_room(&self, total: f64) -> bool {
        let last = self.members.peek().filter(|_| self.members.len() >= self.width);
        total > last.map_or(NEVER, |last| last.total)
    }

    fn extend(&mut self, parent: usize, label: usize) -> Result<()> {
        let total = self.prefixes[parent].opening(label) + self.chances[label];
        let known = self.numbers.get(&(parent, label)).copied();
        let prefix = match (known, self.has_room(total)) {
            (Some(prefix), _) if self.prefixes[prefix].now.total != NEVER => return Ok(()),
            (Some(prefix), true) => prefix,
            (None, true) => {
                try_grow(&mut self.prefixes, 1)?;
                try_grow_map(&mut self.numbers, 1)?;
                self.numbers.insert((parent, label), self.prefixes.len());
                let origin = Some((parent, label));
                self.prefixes.push(Prefix { origin, before: Chances::NONE, now: Chances::NONE });
                self.prefixes.len() - 1
            }
            (dropped, false) => {
                // One that was pushed out at this step is not extended either.
                dropped.into_iter().for_each(|prefix| self.prefixes[prefix].before = Chances::NONE);
                return Ok(());
            }
        };
        if self.members.len() >= self.width
            && let Some(last) = self.members.pop()
        {
            self.prefixes[last.prefix].now = Chances::NONE;
        }
        self.admit(prefix, Chances::new(NEVER, total))
    }

    fn admit(&mut self, prefix: usize, chances: Chances) -> Result<()> {
        self.prefixes[prefix].now = chances;
        self.members.try_reserve(1).map_err(exhausted)?;
        self.members.push(Member { total: chances.total, prefix });
        Ok(())
    }

    /// The likeliest comes first.
    pub fn best(self, count: usize) -> Result<Vec<Path>> {
        let (members, prefixes) = (self.members.into_sorted_vec(), self.prefixes);
        ensure!(count <= members.len(), "the beam has {} paths, not {count}", members.len());
        let path = |member: &Member| {
            let origins = std::iter::successors(prefixes[member.prefix].origin, |&(parent, _)| {
                prefixes[parent].origin
            });
            let mut labels = Vec::from_iter(origins.map(|(_, label)| label as i64));
            labels.reverse();
            Path { labels, score: member.total }
        };
        Ok(members[..count].iter().map(path).collect())
    }
}

fn exhausted(cause: std::collections::TryReserveError) -> weir_core::Error {
    error!(ResourceExhausted, "the beam cannot grow: {cause}")
}
