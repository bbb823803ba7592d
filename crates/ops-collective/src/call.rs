//! One member's run of a collective op: finding its group, meeting the others, and giving up.

use std::cell::Cell;
use std::fmt::Arguments;
use std::time::{Duration, Instant};

use weir_core::{DType, Dims, Result, Tensor, bail, ensure, error};
use weir_graph::Node;
use weir_op::{Context, Inputs, Kernel};

use crate::communicator::Communicator;
use crate::transport::{self, Exchange, Group, Instance, Kind, MayWait, Member, Transport};

/// What an algorithm knows of the member that it runs for.
pub struct Peer<'a, 'run> {
    pub context: &'a Context<'run>,
    pub group: &'a Group,
    pub rank: usize,
    /// The rank of the member that sends, in a broadcast.
    pub source: Option<usize>,
    exchange: &'a dyn Exchange,
    /// How all of the instance's keys begin.
    prefix: String,
}

impl Peer<'_, '_> {
    pub fn post(&self, receiver: usize, key: Arguments<'_>, buffer: Tensor) -> Result<()> {
        self.exchange.post(receiver, format!("{}{key}", self.prefix), buffer)
    }

    pub fn pull(&self, sender: usize, key: Arguments<'_>, dims: &[usize]) -> Result<Tensor> {
        self.exchange.pull(sender, format!("{}{key}", self.prefix), dims)
    }
}

/// The instance that one run of a kernel belongs to.
pub struct Call<'a, 'run> {
    context: &'a Context<'run>,
    pub member: Member,
    instance_key: i32,
    timeout: Option<Duration>,
}

/// Where the versions of an op keep the group's size, its key and the instance's key.
enum Keys {
    Attributes([i64; 3]),
    /// The index of the first of them.
    Inputs(usize),
    Communicator,
}

/// A kernel for any version of an op. `run` gets the op's own inputs.
pub fn kernel(
    node: &Node,
    run: impl Fn(Call<'_, '_>, &mut Inputs<'_>) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Kernel> {
    let (keys, timeout) = (Keys::of(node)?, timeout(node)?);
    Ok(Kernel::new(move |context, inputs| {
        let [size, group_key, instance_key] = match keys {
            Keys::Attributes(keys) => keys,
            Keys::Inputs(first) => [
                scalar(&inputs[first], "group_size")?,
                scalar(&inputs[first + 1], "group_key")?,
                scalar(&inputs[first + 2], "instance_key")?,
            ],
            Keys::Communicator => {
                if !inputs[2].is_empty() {
                    bail!(Unimplemented, "Group assignments are not supported");
                }
                let communicator = inputs[1].object::<Communicator>()?;
                let (member, instance_key) = (communicator.member.clone(), communicator.next_key());
                let timeout = timeout.or(communicator.timeout);
                return run(Call { context, member, instance_key, timeout }, inputs);
            }
        };
        let (member, instance_key) = (member(context, group_key, size)?, instance_key as i32);
        run(Call { context, member, instance_key, timeout }, inputs)
    }))
}

impl Keys {
    fn of(node: &Node) -> Result<Self> {
        Ok(match node.op() {
            "CollectiveBcastRecvV2" => Self::Inputs(0),
            op if op.ends_with("V2") => Self::Inputs(1),
            op if op.ends_with("V3") => Self::Communicator,
            _ => Self::Attributes([
                node.attr("group_size")?,
                node.attr("group_key")?,
                node.attr("instance_key")?,
            ]),
        })
    }
}

impl Call<'_, '_> {
    /// Meets the others, and runs `algorithm`. `result` has the type and shape that it gives.
    pub fn run(
        self,
        kind: Kind,
        result: (DType, &[usize]),
        is_source: bool,
        algorithm: impl FnOnce(&Peer<'_, '_>) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let Self { context, member, instance_key: key, timeout } = self;
        let (dtype, dims) = (result.0, Dims::from_slice(result.1));
        let step_id = context.rendezvous.map_or(0, |step| step.step_id());
        let instance = Instance { key, kind, dtype, dims, is_source, step_id };
        patiently(context, timeout, |transport, may_wait| {
            let meeting = transport.resolve_instance(&member, &instance, may_wait)?;
            let Some(rank) = meeting.group.rank(&member.device) else {
                bail!(Internal, "{} is not in its own group", member.device);
            };
            // Iterations of a loop never overlap, so the frame and the iteration are always 0.
            let prefix = format!("{}:{key}:0:0", member.group_key);
            let (group, source, exchange) = (&*meeting.group, meeting.source, &*meeting.exchange);
            algorithm(&Peer { context, group, rank, source, exchange, prefix })
                .and_then(|result| exchange.finish().map(|()| result))
                .inspect_err(|cause| exchange.abandon(cause))
        })
    }
}

/// Runs `work`, which may wait for `timeout`. A member that is later than that is taken for lost,
/// which aborts the transport.
pub fn patiently<R>(
    context: &Context<'_>,
    timeout: Option<Duration>,
    work: impl for<'a> FnOnce(&'a dyn Transport, MayWait<'a>) -> Result<R>,
) -> Result<R> {
    let (start, has_expired) = (Instant::now(), Cell::new(false));
    let may_wait = || {
        if let Some(timeout) = timeout.filter(|&timeout| start.elapsed() >= timeout) {
            has_expired.set(true);
            bail!(
                DeadlineExceeded,
                "Collective has timed out waiting {timeout:.1?} for the others"
            );
        }
        context.may_wait()
    };
    transport::with(context.task, |transport| match work(transport, &may_wait) {
        Err(cause) if has_expired.get() => {
            transport.abort(&cause);
            Err(cause)
        }
        result => result,
    })
}

pub fn member(context: &Context<'_>, group_key: i64, size: i64) -> Result<Member> {
    let size = i32::try_from(size).ok().filter(|&size| size > 0).ok_or_else(|| {
        error!(InvalidArgument, "group_size must be a positive int32, but is {size}")
    })?;
    let device = context.device.name.clone();
    Ok(Member { device, group_key: group_key as i32, group_size: size as usize, position: None })
}

pub fn timeout(node: &Node) -> Result<Option<Duration>> {
    let timeout = Duration::try_from_secs_f32(node.attr("timeout_seconds")?);
    Ok(timeout.ok().filter(|timeout| !timeout.is_zero()))
}

pub fn scalar(tensor: &Tensor, name: &str) -> Result<i64> {
    ensure!(tensor.rank() == 0, "{name} must be a scalar, but has shape {:?}", tensor.dims());
    tensor.to_int()
}
