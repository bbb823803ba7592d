//! A leader of collective ops whose only fellow task is played by the test.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;

use parking_lot::Mutex;
use weir_core::{Code, Error, Result};
use weir_rpc::wire::*;
use weir_rpc::{Listener, Reactor, Routes};

use crate::{Remote, encoded};

fn device(task: u32, incarnation: u64) -> DeviceAttributes {
    let name = format!("/job:worker/replica:0/task:{task}/device:CPU:0");
    DeviceAttributes { name, device_type: "CPU".into(), incarnation, ..Default::default() }
}

fn enrol(leader: &Remote, device: DeviceAttributes) -> Result<CompleteGroupResponse> {
    let request = CompleteGroupRequest { group_key: 1, group_size: 2, ..Default::default() };
    leader.call(CompleteGroupRequest { device_attributes: Some(device), ..request })
}

struct Fellow {
    incarnation: Mutex<u64>,
    probed: Sender<()>,
}

async fn status(fellow: Arc<Fellow>, _: GetStatusRequest) -> Result<GetStatusResponse> {
    let device_attributes = vec![device(1, *fellow.incarnation.lock())];
    _ = fellow.probed.send(());
    Ok(GetStatusResponse { device_attributes })
}

struct Pair {
    leader: Remote,
    fellow: Arc<Fellow>,
    /// Stopping it kills the fellow.
    reactor: Arc<Reactor>,
}

impl Pair {
    /// Has the leader's own device `wait`, lets `harm` befall the fellow once the leader knows that,
    /// and gives the error that ends the wait. The call's limit is less than the startup wait.
    fn error_of<T: std::fmt::Debug + Send>(
        wait: impl FnOnce(&Self) -> Result<T> + Send,
        harm: impl FnOnce(&Self),
    ) -> Error {
        let (reactor, (probed, probes)) = (Reactor::start().unwrap(), channel());
        let (fellow, mut routes) =
            (Arc::new(Fellow { incarnation: 5.into(), probed }), Routes::default());
        routes.add(&fellow, status);
        let listener = Listener::bind(&reactor, "127.0.0.1", 0).unwrap();
        let def = format!(
            r#"job_name: "worker" protocol: "grpc" cluster {{ job {{ name: "worker"
            tasks {{ key: 0 value: "127.0.0.1:0" }} tasks {{ key: 1 value: "127.0.0.1:{}" }} }} }}"#,
            listener.port()
        );
        let _serving = listener.serve(&reactor, routes).unwrap();
        let pair = Self { leader: Remote::serving(encoded("ServerDef", &def)), fellow, reactor };
        thread::scope(|scope| {
            let waiter = scope.spawn(|| wait(&pair));
            // By its second probe, the leader has noted the answer to its first.
            assert_eq!(probes.iter().take(2).count(), 2);
            harm(&pair);
            waiter.join().unwrap().unwrap_err()
        })
    }

    fn await_broadcast(&self) -> Result<CompleteInstanceResponse> {
        thread::scope(|scope| {
            scope.spawn(|| enrol(&self.leader, device(1, 5)).unwrap());
            enrol(&self.leader, device(0, 4)).unwrap();
        });
        let request = CompleteInstanceRequest { r#type: 1, group_key: 1, ..Default::default() };
        self.leader.call(CompleteInstanceRequest { device: device(0, 4).name, ..request })
    }
}

#[test]
fn a_group_fails_once_too_few_tasks_are_left_for_it() {
    let error = Pair::error_of(|it| enrol(&it.leader, device(0, 4)), |it| it.reactor.stop());
    assert_eq!(error.code(), Code::Unavailable, "{error}");
}

#[test]
fn a_broadcast_fails_once_its_source_is_killed() {
    let error = Pair::error_of(Pair::await_broadcast, |it| it.reactor.stop());
    assert_eq!(error.code(), Code::Unavailable, "{error}");
}

#[test]
fn a_broadcast_fails_once_its_source_has_restarted() {
    let error = Pair::error_of(Pair::await_broadcast, |it| *it.fellow.incarnation.lock() = 6);
    assert_eq!(error.code(), Code::Aborted, "{error}");
}

#[test]
fn a_wait_for_a_broadcast_ends_when_its_instance_starts_over() {
    let (leader, (done, outcomes)) = (&Remote::start(""), channel());
    let ask = |task: u32, data_type: i32| {
        let (device, is_source) = (device(task, 1).name, task == 1);
        let request = CompleteInstanceRequest { r#type: 1, group_key: 1, ..Default::default() };
        leader.call(CompleteInstanceRequest { device, data_type, is_source, ..request })
    };
    thread::scope(|scope| {
        for task in [0, 1] {
            scope.spawn(move || enrol(leader, device(task, 1)).unwrap());
        }
    });
    thread::scope(|scope| {
        // Whichever comes second starts the instance over, with its own type.
        for (own, other) in [(1, 2), (2, 1)] {
            let (done, ask) = (done.clone(), &ask);
            scope.spawn(move || done.send((other, ask(0, own))).unwrap());
        }
        let (current, outcome) = outcomes.recv().unwrap();
        assert_eq!(outcome.unwrap_err().code(), Code::Aborted);
        ask(1, current).unwrap();
        assert_eq!(outcomes.recv().unwrap().1.unwrap().source_rank, 1);
    });
}
