//! Damaged requests. A server must not panic, and must go on serving. WEIR_FUZZ_SECONDS makes each
//! test try for that long.

use std::any::Any;
use std::time::Duration;

use prost::Message;
use weir_core::{Bytes, Tensor};
use weir_fuzz::Fuzzer;
use weir_proto::{ClusterDef, ConfigProto, ServerDef};
use weir_rpc::Request;
use weir_rpc::wire::{
    CloseSessionRequest, CreateContextRequest, CreateSessionRequest, CreateWorkerSessionRequest,
    GetStatusRequest, NamedTensor, RunStepRequest, UpdateContextRequest,
};

use crate::coordination::COORDINATED;
use crate::{NOWHERE, Remote, bytes_of, encoded};

/// A damaged request may rightly wait for what never comes.
const PATIENCE: Duration = Duration::from_millis(100);
const MUTANTS_PER_TURN: usize = 8;

pub struct Conversation<'a> {
    remote: Remote,
    fuzzer: &'a mut Fuzzer,
    /// How many requests go before the one that is damaged.
    turn: usize,
    paths: Vec<&'static str>,
}

impl Conversation<'_> {
    /// Until one has been damaged, every request must succeed.
    pub fn say<R: Request>(&mut self, request: R) -> R::Response {
        if self.paths.len() >= self.turn {
            return self.venture(request);
        }
        self.paths.push(R::PATH);
        self.remote.call(request).unwrap_or_else(|cause| panic!("{}: {cause}", R::PATH))
    }

    /// The request may fail or wait. In its turn, damaged copies of it go first.
    pub fn venture<R: Request>(&mut self, request: R) -> R::Response {
        let mut response = None;
        if self.paths.len() == self.turn {
            let original = bytes_of(&request);
            // What cannot be decoded reaches no service, and python_tests/cluster sends plenty.
            let mutants =
                (0..100).filter_map(|_| R::decode(self.fuzzer.damage_message(&original)).ok());
            for mutant in mutants.filter(|it| stays_here(it)).take(MUTANTS_PER_TURN) {
                weir_fuzz::describe(format_args!("{} {:?}", R::PATH, bytes_of(&mutant)));
                let reply = self.remote.call_within(PATIENCE, mutant).ok();
                weir_fuzz::tally(reply.is_some());
                response = reply.or(response);
            }
        }
        self.paths.push(R::PATH);
        let own = self.remote.call_within(PATIENCE / 5, request).ok();
        response.or(own).unwrap_or_default()
    }
}

/// Whether the request leads the server to no address but that at which nothing can listen.
fn stays_here(request: &dyn Any) -> bool {
    let def = (request.downcast_ref::<CreateContextRequest>().map(|it| &it.server_def))
        .or(request.downcast_ref::<UpdateContextRequest>().map(|it| &it.server_def))
        .or(request.downcast_ref::<CreateWorkerSessionRequest>().map(|it| &it.server_def));
    let config = request.downcast_ref::<CreateSessionRequest>().map(|it| &it.config);
    let cluster: Option<ClusterDef> = (def
        .and_then(|it| ServerDef::decode(it.clone()).ok()?.cluster))
    .or_else(|| ConfigProto::decode(config?.clone()).ok()?.cluster_def);
    let mut addresses = cluster.iter().flat_map(|it| &it.job).flat_map(|job| job.tasks.values());
    addresses.all(|address| address == NOWHERE || !address.contains(':'))
}

/// Gives the paths of the requests.
fn converse(fuzzer: &mut Fuzzer, turn: usize) -> Vec<&'static str> {
    let mut talk = Conversation { remote: Remote::start(COORDINATED), fuzzer, turn, paths: vec![] };
    let device = talk.remote.call(GetStatusRequest {}).unwrap().device_attributes.remove(0);
    talk.play(&device);
    assert_eq!(talk.remote.call(GetStatusRequest {}).unwrap().device_attributes, [device]);
    talk.paths
}

#[test]
fn the_conversation_has_every_method() {
    let paths = converse(&mut Fuzzer::new(0), usize::MAX);
    for file in std::fs::read_dir("../rpc/schema").unwrap() {
        let schema = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for (method, _) in schema.split(" rpc ").filter_map(|rest| rest.split_once("Request)")) {
            let name = method.split('(').next();
            assert!(paths.iter().any(|path| path.rsplit('/').next() == name), "{method}");
        }
    }
}

#[test]
fn a_server_goes_on_after_damaged_requests() {
    weir_fuzz::run(64, || {
        let count = converse(&mut Fuzzer::new(0), usize::MAX).len();
        move |fuzzer| {
            let turn = fuzzer.turn(count);
            converse(fuzzer, turn);
        }
    });
}

#[test]
fn a_master_goes_on_after_damaged_graphs_that_span_tasks() {
    const FETCHES: [&str; 7] =
        ["nest_v1", "nest_v2", "choice_v1", "choice_v2", "listed", "called", "checked"];
    weir_fuzz::run(10, || {
        let graph = Bytes::from(std::fs::read("../../fixtures/cluster/graph.pb").unwrap());
        let tasks = [(); 3].map(|()| Remote::start(""));
        let [a, b, ps] = tasks.each_ref().map(|it| it.peer.address().to_owned());
        let cluster = format!(
            r#"cluster_def {{ job {{ name: "ps" tasks {{ key: 0 value: "{ps}" }} }}
            job {{ name: "worker" tasks {{ key: 0 value: "{a}" }} tasks {{ key: 1 value: "{b}" }} }} }}"#
        );
        let (config, target) = (encoded("ConfigProto", &cluster), format!("grpc://{a}"));
        let feed = [("x", Tensor::new(&[], &[4f32])), ("n", Tensor::new(&[], &[2i32]))];
        let feed = feed.map(|(name, it)| NamedTensor {
            name: name.into(),
            tensor: it.unwrap().to_proto().ok(),
        });
        let run = move |graph_def, limit| {
            let (master, config, target) = (&tasks[0], config.clone(), target.clone());
            let session_handle =
                master.call(CreateSessionRequest { graph_def, config, target })?.session_handle;
            let (feed, fetch) = (feed.to_vec(), FETCHES.map(String::from).into());
            let step = RunStepRequest {
                session_handle: session_handle.clone(),
                feed,
                fetch,
                ..Default::default()
            };
            let result = master.call_within(limit, step);
            master.call(CloseSessionRequest { session_handle }).unwrap();
            result
        };
        run(graph.clone(), Duration::from_secs(60)).unwrap();
        move |fuzzer| {
            // A damaged loop may never end.
            _ = run(fuzzer.damage_message(&graph), 10 * PATIENCE);
        }
    });
}
