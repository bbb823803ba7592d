//! The methods of the coordination service that only TensorFlow's Python and JAX call.

use std::thread;

use weir_core::Code;
use weir_rpc::wire::*;

use crate::{Remote, server_def};

pub const COORDINATED: &str = r#"default_session_config { experimental {
    collective_group_leader: "/job:worker/replica:0/task:0"
    coordination_config {
        service_type: "standalone" service_leader: "/job:worker/replica:0/task:0"
        heartbeat_timeout_in_ms: 3600000 coordinated_job_list { name: "guest" num_tasks: 2 }
    } } }"#;
const DISCONNECTED: i32 = 2;
const CONNECTED: i32 = 3;

pub fn guest(task_id: i32) -> Option<CoordinatedTask> {
    Some(CoordinatedTask { job_name: "guest".into(), task_id, recoverable: false })
}

/// As in TensorFlow, the service starts with the server's first context.
fn leader() -> Remote {
    let remote = Remote::start(COORDINATED);
    let cluster_device_attributes = remote.call(GetStatusRequest {}).unwrap().device_attributes;
    let server_def = server_def(COORDINATED);
    remote
        .call(CreateContextRequest {
            server_def,
            cluster_device_attributes,
            context_id: 1,
            ..Default::default()
        })
        .unwrap();
    remote
}

fn with_guests() -> Remote {
    let remote = leader();
    for id in 0..2 {
        remote
            .call(RegisterTaskRequest { incarnation: 10 + id as u64, source_task: guest(id) })
            .unwrap();
    }
    remote
}

#[test]
fn keys_are_counted_up_and_listed() {
    let remote = leader();
    let insert = |key: &str, value: &'static str, allow_overwrite| {
        let kv = Some(KeyValue { key: key.into(), value: value.into() });
        remote.call(InsertKeyValueRequest { kv, allow_overwrite }).map(drop).map_err(|it| it.code())
    };
    let increment =
        |key: &str| remote.call(IncrementKeyValueRequest { key: key.into(), increment: 5 });
    assert_eq!(
        [insert("a/n", "1", false), insert("a/n", "2", false)],
        [Ok(()), Err(Code::AlreadyExists)]
    );
    assert_eq!(
        [insert("a/n", "2", true), insert("a/b/word", "x", false), insert("ab", "y", false)],
        [Ok(()); 3]
    );
    assert_eq!(increment("a/n").unwrap().kv.unwrap().value, "7");
    assert!(increment("a/b/word").is_err());
    let listed = remote.call(GetKeyValueDirRequest { directory_key: "a".into() }).unwrap();
    assert_eq!(Vec::from_iter(listed.kv.iter().map(|it| &*it.key)), ["a/b/word", "a/n"]);
}

#[test]
fn a_task_keeps_its_incarnation_until_it_is_reset() {
    let remote = with_guests();
    let register =
        |incarnation| remote.call(RegisterTaskRequest { incarnation, source_task: guest(0) });
    assert!(
        register(10).is_ok()
            && remote.call(HeartbeatRequest { incarnation: 10, source_task: guest(0) }).is_ok()
    );
    assert_eq!(register(99).unwrap_err().code(), Code::Aborted);
    remote.call(ResetTaskRequest { source_task: guest(0) }).unwrap();
    assert!(register(99).is_ok());
    assert!(remote.call(RegisterTaskRequest { incarnation: 1, source_task: guest(2) }).is_err());
}

#[test]
fn a_watcher_hears_of_a_task_that_leaves() {
    let remote = with_guests();
    let watch = |version_number| {
        remote.call(WatchJobStateRequest { job_name: "guest".into(), version_number }).unwrap()
    };
    let states =
        |it: &WatchJobStateResponse| Vec::from_iter(it.task_state.iter().map(|it| it.state));
    let before = watch(-1);
    thread::scope(|scope| {
        let after = scope.spawn(|| watch(before.version_number));
        remote.call(ShutdownTaskRequest { source_task: guest(1) }).unwrap();
        assert_eq!(
            [states(&before), states(&after.join().unwrap())],
            [[CONNECTED; 2], [CONNECTED, DISCONNECTED]]
        );
    });
}

#[test]
fn tasks_agree_on_who_is_alive() {
    let (remote, tasks) = (with_guests(), Vec::from_iter((0..2).filter_map(guest)));
    let ask = |id| {
        remote
            .call(GetAliveTasksRequest { requesting_task: guest(id), tasks: tasks.clone() })
            .unwrap()
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| ask(1));
        assert_eq!([ask(0).incarnations, other.join().unwrap().incarnations], [[10, 11]; 2]);
    });
}

#[test]
fn a_cancelled_barrier_and_a_reported_error_end_the_waits() {
    let remote = with_guests();
    let barrier = BarrierRequest {
        barrier_id: "b".into(),
        barrier_timeout_in_ms: 30_000,
        source_task: guest(0),
        ..Default::default()
    };
    thread::scope(|scope| {
        let waiter = scope.spawn(|| remote.call(barrier));
        let poller = scope.spawn(|| remote.call(PollForErrorRequest { source_task: guest(0) }));
        let cancel =
            CancelBarrierRequest { barrier_id: "b".into(), source_task: guest(1), counter: 0 };
        // It is refused until the waiter has opened the barrier.
        while remote.call(cancel.clone()).is_err() && !waiter.is_finished() {}
        assert_eq!(waiter.join().unwrap().unwrap_err().code(), Code::Cancelled);
        let (error_code, error_message) = (Code::DataLoss as i32, "the disk is gone".into());
        remote
            .call(ReportErrorToServiceRequest { error_code, error_message, error_origin: guest(1) })
            .unwrap();
        assert!(poller.join().unwrap().unwrap_err().message().contains("the disk is gone"));
    });
}
