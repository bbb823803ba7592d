//! The `RunMetadata` that describes a run.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use weir_core::{Result, Tensor};
use weir_proto::{DeviceStepStats, Message, NodeExecStats, RunMetadata, StepStats, wire};

use super::{Request, RunOptions, Session};
use crate::Trace;
use crate::lower::needed_nodes;

impl Session {
    /// Like [`Self::run`], and also gives the encoded `RunMetadata` that `options` asks for.
    pub fn run_with_metadata(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<(Vec<Tensor>, Vec<u8>)> {
        if let Some(master) = self.master() {
            self.check_open()?;
            let (outputs, metadata) = master.run(&self.graph, request, values, options, None)?;
            return Ok((outputs, metadata.into()));
        }
        let mut metadata = RunMetadata::default();
        let outputs = if options.traces {
            let (began, mut trace) = (SystemTime::now(), Trace::default());
            let outputs = self.run_traced(request, values, options, &mut trace)?;
            let since_epoch = began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            metadata.step_stats = Some(self.step_stats(&trace, since_epoch));
            outputs
        } else {
            self.run(request, values, options)?
        };
        if options.outputs_partitions {
            metadata.partition_graphs = self.partitions(request)?.map(Into::into).collect();
        }
        Ok((outputs, metadata.encode_to_vec()))
    }

    fn step_stats(&self, trace: &Trace, began: Duration) -> StepStats {
        let stats = |name: &str, op: &str, offset: Duration, duration: Duration| NodeExecStats {
            node_name: name.into(),
            // TensorFlow's timeline tools read the op from this form.
            timeline_label: format!("{name} = {op}()"),
            all_start_micros: (began + offset).as_micros() as i64,
            all_start_nanos: (began + offset).as_nanos() as i64,
            op_end_rel_micros: duration.as_micros() as i64,
            op_end_rel_nanos: duration.as_nanos() as i64,
            all_end_rel_micros: duration.as_micros() as i64,
            all_end_rel_nanos: duration.as_nanos() as i64,
        };
        // Planning and steady work come before the first step.
        let lead = trace.steps.first().map_or(trace.start.elapsed(), |step| step.offset);
        let mut by_device =
            BTreeMap::from([(0, vec![stats("_SOURCE", "NoOp", Duration::ZERO, lead)])]);
        for step in &trace.steps {
            let op = step.fusion.unwrap_or(step.node.op());
            let steps = by_device.entry(self.place(&step.node).unwrap_or(0)).or_default();
            steps.push(stats(&step.node.name, op, step.offset, step.duration));
        }
        let device = |(index, node_stats): (usize, _)| DeviceStepStats {
            device: self.devices[index].name.to_string(),
            node_stats,
        };
        StepStats { dev_stats: by_device.into_iter().map(device).collect() }
    }

    /// For each device that is used, a GraphDef of the nodes that the request needs there.
    fn partitions(&self, request: &Request<'_>) -> Result<impl Iterator<Item = Vec<u8>>> {
        const NODE_FIELD: u32 = 1;
        const DEVICE_FIELD: u32 = 4;
        let graph = self.graph.read();
        let mut by_device = BTreeMap::<usize, Vec<u8>>::new();
        for id in needed_nodes(graph.vertices(), request) {
            let (device, mut node) = (self.place(&graph.vertex(id)?.node)?, graph.export_node(id)?);
            // The last of two fields wins, so this replaces the requested device.
            let name = self.devices[device].name.to_string();
            wire::append_submessage(&mut node, DEVICE_FIELD, name.as_bytes());
            wire::append_submessage(by_device.entry(device).or_default(), NODE_FIELD, &node);
        }
        Ok(by_device.into_values())
    }
}
