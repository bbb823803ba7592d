//! Plays a conversation with all four services, with one request damaged each time. The server must
//! not panic, and must go on serving. WEIR_FUZZ_SECONDS makes it try for that long.

use std::time::Duration;

use weir_core::{Bytes, Tensor};
use weir_fuzz::Fuzzer;
use weir_graph::{Attr, Attrs};
use weir_rpc::Request;
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::*;

use crate::coordination::{COORDINATED, guest};
use crate::{Remote, bytes_of, encoded, server_def};

const CPU: &str = "/job:worker/replica:0/task:0/device:CPU:0";
const GRAPH: &str = r#"
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;
const FUNCTION: &str = r#"
    signature { name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
    node_def { name: "n" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
    ret { key: "y" value: "n:y:0" }"#;

struct Conversation<'a> {
    remote: Remote,
    fuzzer: &'a mut Fuzzer,
    /// How many requests go before the damaged one.
    countdown: Option<usize>,
    count: usize,
}

impl Conversation<'_> {
    /// Until one has been damaged, every request must succeed.
    fn say<R: Request>(&mut self, request: R) -> R::Response {
        self.count += 1;
        let Some(countdown) = self.countdown.filter(|&it| it < self.count) else {
            return self
                .remote
                .call(request)
                .unwrap_or_else(|cause| panic!("{}: {cause}", R::PATH));
        };
        // What cannot be decoded reaches no service, and python_tests/cluster sends plenty of that.
        let mutants = std::iter::repeat_with(|| self.fuzzer.damage_message(&bytes_of(&request)));
        let damaged = mutants
            .take(if countdown + 1 == self.count { 20 } else { 0 })
            .find_map(|it| R::decode(it).ok());
        // A request may rightly wait for what never comes.
        self.remote
            .call_within(Duration::from_millis(100), damaged.unwrap_or(request))
            .unwrap_or_default()
    }

    fn with_master(&mut self, feed: &NamedTensor) {
        let session_handle = self
            .say(CreateSessionRequest {
                graph_def: encoded("GraphDef", GRAPH),
                ..Default::default()
            })
            .session_handle;
        let handle = || session_handle.clone();
        let more = encoded("GraphDef", r#"node { name: "z" op: "NoOp" input: "^y" }"#);
        self.say(ExtendSessionRequest {
            session_handle: handle(),
            graph_def: more,
            current_graph_version: 0,
        });
        let (feeds, fetch) = (vec![feed.name.clone()], vec!["y:0".to_owned()]);
        let step = RunStepRequest {
            session_handle: handle(),
            feed: vec![feed.clone()],
            fetch: fetch.clone(),
            ..Default::default()
        };
        self.say(RunStepRequest { target: vec!["z".into()], ..step.clone() });
        let setup = PartialRunSetupRequest {
            session_handle: handle(),
            feed: feeds.clone(),
            fetch: fetch.clone(),
            ..Default::default()
        };
        let partial_run_handle = self.say(setup).partial_run_handle;
        self.say(RunStepRequest { partial_run_handle, ..step });
        let options = Some(CallableOptions { feed: feeds, fetch, ..Default::default() });
        let callable = self
            .say(MakeCallableRequest { session_handle: handle(), options, request_id: 1 })
            .handle;
        self.say(RunCallableRequest {
            session_handle: handle(),
            handle: callable,
            feed: feed.tensor.iter().cloned().collect(),
            request_id: 2,
        });
        self.say(ReleaseCallableRequest { session_handle: handle(), handle: callable });
        self.say(ListDevicesRequest { session_handle: handle() });
        self.say(CloseSessionRequest { session_handle });
    }

    fn with_worker(&mut self, feed: &NamedTensor, device: &DeviceAttributes) {
        let key = format!("{CPU};{:016x};{CPU};t;0:0", device.incarnation);
        let transfer = format!(
            r#"device: "{CPU}" attr {{ key: "tensor_name" value {{ s: "t" }} }}
            attr {{ key: "send_device" value {{ s: "{CPU}" }} }} attr {{ key: "recv_device" value {{ s: "{CPU}" }} }}
            attr {{ key: "send_device_incarnation" value {{ i: {} }} }}"#,
            device.incarnation as i64
        );
        let graph = format!(
            r#"node {{ name: "c" op: "Const" device: "{CPU}" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT float_val: 1 }} }} }} }}
            node {{ name: "s" op: "_Send" input: "c" attr {{ key: "T" value {{ type: DT_FLOAT }} }} {transfer} }}"#
        );
        let graph_handle = self
            .say(RegisterGraphRequest {
                graph_def: encoded("GraphDef", &graph),
                ..Default::default()
            })
            .graph_handle;
        self.say(RunGraphRequest {
            graph_handle: graph_handle.clone(),
            step_id: 5,
            ..Default::default()
        });
        self.say(RecvTensorRequest { step_id: 5, rendezvous_key: key, request_id: 3 });
        self.say(CleanupGraphRequest { step_id: 5 });
        self.say(DeregisterGraphRequest { graph_handle, ..Default::default() });
        let (device_type, device_attributes) = ("CPU".to_owned(), Some(device.clone()));
        self.say(CompleteGroupRequest {
            group_key: 1,
            group_size: 1,
            device_type: device_type.clone(),
            collective_type: 0,
            device_attributes,
        });
        let shape = feed.tensor.clone().and_then(|it| it.tensor_shape);
        self.say(CompleteInstanceRequest {
            data_type: 1,
            shape,
            group_key: 1,
            group_size: 1,
            device_type,
            device: CPU.into(),
            ..Default::default()
        });
        self.say(GetStepSequenceRequest { graph_key: vec![1] });
    }

    fn with_eager(&mut self, feed: &NamedTensor, device: &DeviceAttributes) {
        let (server_def, cluster_device_attributes, context_id) =
            (server_def(COORDINATED), vec![device.clone()], 7);
        self.say(CreateContextRequest {
            server_def: server_def.clone(),
            cluster_device_attributes: cluster_device_attributes.clone(),
            context_id,
            keep_alive_secs: 60,
            ..Default::default()
        });
        let handle =
            |op_id| RemoteHandle { op_id, device: CPU.into(), dtype: 1, ..Default::default() };
        let operation = |id, name: &str, attrs: Attrs| Operation {
            id,
            name: name.into(),
            attrs: attrs.to_proto(),
            device: CPU.into(),
            op_inputs: vec![Input { item: Some(input::Item::RemoteHandle(handle(1))) }],
            ..Default::default()
        };
        let function = |is_component_function| RegisterFunction {
            function_def: encoded("FunctionDef", FUNCTION),
            is_component_function,
            library: None,
        };
        let part = PackedPart { item: Some(packed_part::Item::RemoteHandle(handle(1))) };
        for item in [
            Item::SendTensor(SendTensor {
                op_id: 1,
                tensors: feed.tensor.iter().cloned().collect(),
                device_name: CPU.into(),
            }),
            Item::Operation(operation(
                2,
                "Neg",
                [("T", Attr::Type(weir_core::DType::F32))].into_iter().collect(),
            )),
            Item::RegisterFunction(function(false)),
            Item::Operation(operation(3, "f", Attrs::default())),
            Item::RegisterFunction(function(true)),
            Item::SendPackedHandle(SendPackedHandle {
                op_id: 4,
                handles: vec![part],
                device_name: CPU.into(),
            }),
            Item::HandleToDecref(handle(2)),
        ] {
            self.say(EnqueueRequest { context_id, queue: vec![QueueItem { item: Some(item) }] });
        }
        self.say(RunComponentFunctionRequest {
            context_id,
            operation: Some(operation(5, "f", Attrs::default())),
            output_num: vec![0],
        });
        self.say(UpdateContextRequest {
            server_def,
            cluster_device_attributes,
            context_id,
            context_view_id: 1,
        });
        self.say(CloseContextRequest { context_id, context_view_id: 1 });
    }

    fn with_coordination(&mut self) {
        self.say(RegisterTaskRequest { incarnation: 1, source_task: guest(0) });
        self.say(HeartbeatRequest { incarnation: 1, source_task: guest(0) });
        let tasks = Vec::from_iter(guest(0));
        self.say(BarrierRequest {
            barrier_id: "b".into(),
            barrier_timeout_in_ms: 1000,
            tasks: tasks.clone(),
            source_task: guest(0),
            counter: 0,
        });
        self.say(GetAliveTasksRequest { requesting_task: guest(0), tasks });
        let kv = Some(KeyValue { key: "a/b".into(), value: Bytes::from("1") });
        self.say(InsertKeyValueRequest { kv, allow_overwrite: false });
        self.say(IncrementKeyValueRequest { key: "a/b".into(), increment: 1 });
        self.say(DeleteKeyValueRequest { key: "a".into(), is_directory: true });
    }
}

/// Gives the number of requests.
fn converse(fuzzer: &mut Fuzzer, countdown: Option<usize>) -> usize {
    let mut talk = Conversation { remote: Remote::start(COORDINATED), fuzzer, countdown, count: 0 };
    let device = talk.remote.call(GetStatusRequest {}).unwrap().device_attributes.remove(0);
    let tensor = Tensor::new(&[2], &[1f32, 2.]).and_then(|it| it.to_proto()).ok();
    let feed = NamedTensor { name: "x:0".into(), tensor };
    talk.with_master(&feed);
    talk.with_worker(&feed, &device);
    talk.with_eager(&feed, &device);
    talk.with_coordination();
    assert_eq!(talk.remote.call(GetStatusRequest {}).unwrap().device_attributes, [device]);
    talk.count
}

#[test]
fn a_server_goes_on_after_damaged_requests() {
    weir_fuzz::run(150, || {
        let count = converse(&mut Fuzzer::new(0), None);
        move |fuzzer| {
            let countdown = fuzzer.below(count);
            converse(fuzzer, Some(countdown));
        }
    });
}
