//! Tells the workers that a context is still in use, so that they keep it.

use std::sync::Arc;
use std::time::Duration;

use weir_rpc::shielded;
use weir_rpc::wire::KeepAliveRequest;

use super::connection::Connection;

impl Connection {
    /// From now on, lets the workers hear from the context more often than once in `seconds`.
    pub(super) fn keep_alive(&self, seconds: i32) {
        let Ok(seconds @ 1..) = u64::try_from(seconds) else { return };
        let period = Duration::from_secs(seconds) / 3;
        self.heartbeat.send_if_modified(|known| {
            let is_shorter = known.is_none_or(|known| period < known);
            *known = if is_shorter { Some(period) } else { *known };
            is_shorter
        });
    }

    /// Sends the keep-alives for as long as the connection lasts.
    pub(super) fn start_heartbeat(self: &Arc<Self>) {
        let (connection, mut periods) = (Arc::downgrade(self), self.heartbeat.subscribe());
        self.host.reactor.spawn(async move {
            loop {
                let period = periods.borrow_and_update().unwrap_or(Duration::from_secs(3600));
                if let Ok(Err(_)) = tokio::time::timeout(period, periods.changed()).await {
                    return;
                }
                let members = shielded(|| connection.upgrade().map(|it| it.members()));
                for worker in members.iter().flat_map(|it| it.workers.values()).cloned() {
                    let request = KeepAliveRequest { context_id: worker.context_id };
                    tokio::spawn(async move { worker.peer.call(request).await });
                }
            }
        });
    }
}
