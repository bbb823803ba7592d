//! Reducing and gathering around a ring, in which each member pulls from the one before it.
//!
//! The chunks and the order of merging are TensorFlow's, so a sum of floats has its bits.

use weir_core::{Result, Tensor};

use crate::call::Peer;
use crate::merge::Merge;
use crate::transport::Group;

const CHUNK_ALIGNMENT_BYTES: usize = 64;
/// When the number of rings is left open, they are added until chunks are this small.
const MAX_CHUNK_BYTES: usize = 4 << 20;

pub struct Reduction {
    pub merge: Merge,
    /// Whether the result is divided by the size of the group.
    pub is_mean: bool,
    pub rings: Rings,
}

/// Several rings share the work. Each has an offset, by which it rotates the devices of every
/// task. A negative one reverses them too.
pub enum Rings {
    Offsets(Vec<i64>),
    /// As many as the size calls for, up to this number for each device of a task.
    AtMost(usize),
}

impl Rings {
    fn offsets(&self, group: &Group, bytes: usize) -> Vec<i64> {
        let per_device = match self {
            Self::Offsets(offsets) => return offsets.clone(),
            Self::AtMost(count) => *count,
        };
        let devices = group.size() / group.tasks().len();
        let most = per_device.saturating_mul(devices);
        let suffices = |count: &usize| bytes / (group.size() * count) <= MAX_CHUNK_BYTES;
        let count = (1..most).find(suffices).unwrap_or(most) as i64;
        let stride = (devices as i64 / count).max(1);
        (0..count).map(|ring| if ring % 2 == 0 { ring * stride } else { -ring * stride }).collect()
    }
}

/// A member's view of one ring.
struct Ring<'a, 'run> {
    peer: &'a Peer<'a, 'run>,
    place: usize,
    /// The ranks of the members before and after this one.
    previous: usize,
    next: usize,
}

impl<'a, 'run> Ring<'a, 'run> {
    fn new(peer: &'a Peer<'a, 'run>, offset: i64) -> Self {
        let mut ranks = Vec::from_iter(0..peer.group.size());
        for task in peer.group.tasks() {
            let devices = &mut ranks[task.clone()];
            if offset < 0 {
                devices.reverse();
            }
            devices.rotate_left(offset.unsigned_abs() as usize % task.len());
        }
        let place = ranks.iter().position(|&rank| rank == peer.rank).unwrap_or_default();
        let ahead = |distance: usize| ranks[(place + distance) % ranks.len()];
        Self { peer, place, previous: ahead(ranks.len() - 1), next: ahead(1) }
    }

    /// The place that lies `distance` before this one.
    fn behind(&self, distance: usize) -> usize {
        let size = self.peer.group.size();
        (self.place + size - distance % size) % size
    }

    fn post(&self, pass: usize, chunk: usize, buffer: Tensor) -> Result<()> {
        self.peer.post(self.next, format_args!(":{pass}:{chunk}:{}", self.place), buffer)
    }

    fn pull(&self, pass: usize, chunk: usize, len: usize) -> Result<Tensor> {
        self.peer.pull(self.previous, format_args!(":{pass}:{chunk}:{}", self.behind(1)), &[len])
    }
}

/// In pass 0, a chunk starts at its own place and is merged all the way round. In pass 1, the
/// result goes round from there.
pub fn reduce(peer: &Peer<'_, '_>, input: Tensor, reduction: &Reduction) -> Result<Tensor> {
    let (last, width) = (peer.group.size() - 1, input.dtype().width());
    if last == 0 || input.is_empty() {
        return Ok(input);
    }
    let offsets = reduction.rings.offsets(peer.group, input.len() * width);
    let rings: Vec<_> = offsets.iter().map(|&offset| Ring::new(peer, offset)).collect();
    let even_bytes = input.len().div_ceil(peer.group.size() * rings.len()) * width;
    let chunk_len = (even_bytes + 1).next_multiple_of(CHUNK_ALIGNMENT_BYTES) / width;
    // The chunk of each ring that started `distance` places back, with its start and length.
    let chunks = |distance: usize| {
        let indexed = rings.iter().enumerate();
        let chunks = indexed.map(move |(index, ring)| (ring, ring.behind(distance), index));
        chunks.filter_map(|(ring, place, index)| {
            let chunk = place * rings.len() + index;
            let len = input.len().saturating_sub(chunk * chunk_len).min(chunk_len);
            (len > 0).then_some((ring, chunk, chunk * chunk_len, len))
        })
    };

    let mut output = peer.context.allocate(input.dtype(), input.dims())?;
    for (ring, chunk, start, len) in chunks(0) {
        ring.post(0, chunk, input.view(start, &[len])?)?;
    }
    for distance in 1..=last {
        for (ring, chunk, start, len) in chunks(distance) {
            let mut partial = peer.context.writable(ring.pull(0, chunk, len)?)?;
            let is_complete = distance == last;
            let divisor = (is_complete && reduction.is_mean).then_some(peer.group.size());
            reduction.merge.apply(&input.view(start, &[len])?, &mut partial, divisor)?;
            if is_complete {
                place(&mut output, start, &partial)?;
            }
            ring.post(is_complete.into(), chunk, partial)?;
        }
    }
    for distance in 0..last {
        for (ring, chunk, start, len) in chunks(distance) {
            let result = ring.pull(1, chunk, len)?;
            place(&mut output, start, &result)?;
            if distance + 1 < last {
                ring.post(1, chunk, result)?;
            }
        }
    }
    Ok(output)
}

/// Each member's input is one chunk, which goes round once.
pub fn gather(peer: &Peer<'_, '_>, input: Tensor, dims: &[usize]) -> Result<Tensor> {
    let (ring, len, size) = (Ring::new(peer, 0), input.len(), peer.group.size());
    let mut output = peer.context.allocate(input.dtype(), dims)?;
    for distance in (0..size).filter(|_| len > 0) {
        let chunk = ring.behind(distance);
        let buffer = if distance == 0 { input.clone() } else { ring.pull(0, chunk, len)? };
        place(&mut output, chunk * len, &buffer)?;
        if distance + 1 < size {
            ring.post(0, chunk, buffer)?;
        }
    }
    Ok(output)
}

/// Copies `part` over the elements from `start` on.
pub fn place(whole: &mut Tensor, start: usize, part: &Tensor) -> Result<()> {
    let (offset, bytes) = (start * part.dtype().width(), part.bytes()?);
    whole.bytes_mut()?[offset..][..bytes.len()].copy_from_slice(bytes);
    Ok(())
}
