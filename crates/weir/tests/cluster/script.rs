//! A conversation that has every method of the four services.

use weir_core::{Bytes, Tensor};
use weir_graph::{Attr, Attrs};
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::*;

use crate::coordination::{COORDINATED, guest};
use crate::damaged::Conversation;
use crate::{encoded, server_def};

const CPU: &str = "/job:worker/replica:0/task:0/device:CPU:0";
const GRAPH: &str = r#"
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;
const FUNCTION: &str = r#"
    signature { name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
    node_def { name: "n" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
    ret { key: "y" value: "n:y:0" }"#;

impl Conversation<'_> {
    pub fn play(&mut self, device: &DeviceAttributes) {
        let tensor = Tensor::new(&[2], &[1f32, 2.]).and_then(|it| it.to_proto()).ok();
        let feed = NamedTensor { name: "x:0".into(), tensor };
        self.with_master(&feed);
        self.with_worker(&feed, device);
        self.with_leader(&feed, device);
        self.with_eager(&feed, device);
        self.with_keys();
        self.with_coordination();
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
        self.say(ResetRequest { container: vec!["c".into()], device_filters: vec![CPU.into()] });
    }

    fn with_worker(&mut self, feed: &NamedTensor, device: &DeviceAttributes) {
        let key = |name| format!("{CPU};{:016x};{CPU};{name};0:0", device.incarnation);
        let transfer = |name, is_clients| {
            format!(
                r#"device: "{CPU}" attr {{ key: "tensor_name" value {{ s: "{name}" }} }}
            attr {{ key: "client_terminated" value {{ b: {is_clients} }} }}
            attr {{ key: "send_device" value {{ s: "{CPU}" }} }} attr {{ key: "recv_device" value {{ s: "{CPU}" }} }}
            attr {{ key: "send_device_incarnation" value {{ i: {} }} }}"#,
                device.incarnation as i64
            )
        };
        let (transfer, fed, fetched) =
            (transfer("t", false), transfer("in", true), transfer("out", true));
        let graph = format!(
            r#"node {{ name: "c" op: "Const" device: "{CPU}" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT float_val: 1 }} }} }} }}
            node {{ name: "s" op: "_Send" input: "c" attr {{ key: "T" value {{ type: DT_FLOAT }} }} {transfer} }}
            node {{ name: "r" op: "_Recv" attr {{ key: "tensor_type" value {{ type: DT_FLOAT }} }} {fed} }}
            node {{ name: "t" op: "_Send" input: "r" attr {{ key: "T" value {{ type: DT_FLOAT }} }} {fetched} }}"#
        );
        let (session_handle, create_worker_session_called) = ("s".to_owned(), true);
        self.say(GetStatusRequest {});
        self.say(CreateWorkerSessionRequest {
            session_handle: session_handle.clone(),
            server_def: server_def(""),
            isolate_session_state: true,
            cluster_device_attributes: vec![device.clone()],
            master_task: "/job:chief/replica:0/task:0".into(),
            master_incarnation: 1,
        });
        let graph_handle = self
            .say(RegisterGraphRequest {
                graph_def: encoded("GraphDef", &graph),
                session_handle: session_handle.clone(),
                create_worker_session_called,
                ..Default::default()
            })
            .graph_handle;
        for (step_id, is_partial) in [(5, false), (6, true)] {
            self.say(RunGraphRequest {
                graph_handle: graph_handle.clone(),
                step_id,
                send: vec![NamedTensor { name: key("in"), ..feed.clone() }],
                recv_key: vec![key("out")],
                exec_opts: Some(ExecutorOptions { record_timeline: true }),
                is_partial,
                is_last_partial_run: is_partial,
                session_handle: session_handle.clone(),
                create_worker_session_called,
                ..Default::default()
            });
        }
        self.say(RecvTensorRequest { step_id: 5, rendezvous_key: key("t"), request_id: 3 });
        self.say(MarkRecvFinishedRequest { request_id: 3 });
        self.say(CleanupGraphRequest { step_id: 5 });
        let handle = session_handle.clone();
        self.say(DeregisterGraphRequest {
            graph_handle,
            session_handle,
            create_worker_session_called,
        });
        self.say(DeleteWorkerSessionRequest { session_handle: handle });
        self.say(CleanupAllRequest { container: vec!["c".into()] });
        self.say(LoggingRequest {});
    }

    fn with_leader(&mut self, feed: &NamedTensor, device: &DeviceAttributes) {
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
        self.venture(RecvBufRequest {
            buf_rendezvous_key: "1:0:0:0".into(),
            num_bytes: 8,
            src_device: CPU.into(),
            src_incarnation: device.incarnation,
            ..Default::default()
        });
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
            Item::Synchronize(Empty {}),
        ] {
            self.say(EnqueueRequest { context_id, queue: vec![QueueItem { item: Some(item) }] });
        }
        self.say(RunComponentFunctionRequest {
            context_id,
            operation: Some(operation(5, "f", Attrs::default())),
            output_num: vec![0],
        });
        let queue = [
            Item::CleanupFunction(CleanupFunction { step_id: 0 }),
            Item::RemoveFunction(RemoveFunction { function_name: "f".into() }),
        ];
        self.say(EnqueueRequest {
            context_id,
            queue: queue.map(|it| QueueItem { item: Some(it) }).into(),
        });
        self.say(WaitQueueDoneRequest { context_id, op_id: vec![5] });
        self.say(KeepAliveRequest { context_id });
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
        self.say(GetAliveTasksRequest { requesting_task: guest(0), tasks: tasks.clone() });
        self.venture(CancelBarrierRequest {
            barrier_id: "b".into(),
            source_task: guest(0),
            counter: 0,
        });
        let device_info = Some(DeviceInfo { device: vec![Any::default()] });
        self.venture(WaitForAllTasksRequest { source_task: guest(0), device_info });
        self.say(GetTaskStateRequest { source_task: tasks });
        self.say(WatchJobStateRequest { job_name: "guest".into(), version_number: -1 });
        let (error_code, error_message) = (15, String::from("gone"));
        self.say(ReportErrorToTaskRequest {
            error_code,
            error_message: error_message.clone(),
            error_payload: Some(CoordinationError {
                is_reported_error: true,
                source_task: guest(0),
            }),
        });
        self.say(ReportErrorToServiceRequest { error_code, error_message, error_origin: guest(0) });
        self.say(ResetTaskRequest { source_task: guest(0) });
        self.say(ShutdownTaskRequest { source_task: guest(0) });
        self.say(PollForErrorRequest { source_task: guest(0) });
    }

    fn with_keys(&mut self) {
        let kv = Some(KeyValue { key: "a/b".into(), value: Bytes::from("1") });
        self.say(InsertKeyValueRequest { kv, allow_overwrite: false });
        self.say(IncrementKeyValueRequest { key: "a/b".into(), increment: 1 });
        self.say(GetKeyValueRequest { key: "a/b".into() });
        self.say(TryGetKeyValueRequest { key: "a/b".into() });
        self.say(GetKeyValueDirRequest { directory_key: "a".into() });
        self.say(DeleteKeyValueRequest { key: "a".into(), is_directory: true });
    }
}
