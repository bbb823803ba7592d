//! Asks another task of a context's cluster whether it is there.

use std::time::Duration;

use weir_core::{Result, error};
use weir_eager::Context;
use weir_rpc::wire::GetStatusRequest;

use super::connection::Connection;
use crate::roster::parse_task;
use crate::view::KnownDevice;

impl Connection {
    /// Whether `task` answers.
    pub fn is_alive(context: &Context, task: &str) -> Result<bool> {
        Self::status_of(context, task, None).map(|status| status.is_ok())
    }

    /// Fails if `task` does not answer, or has restarted since it joined a group with this one.
    pub fn check_health(context: &Context, task: &str, limit: Option<Duration>) -> Result<()> {
        let devices = Self::status_of(context, task, limit)??;
        Self::of(context).map_or(Ok(()), |it| it.host.hub().check_members(&devices))
    }

    /// The outer error is the caller's, and the inner one the task's.
    fn status_of(
        context: &Context,
        task: &str,
        limit: Option<Duration>,
    ) -> Result<Result<Vec<KnownDevice>>> {
        let connection = Self::of(context)
            .ok_or_else(|| error!(InvalidArgument, "the context is in no cluster"))?;
        let (view, task) = (connection.members().view.clone(), parse_task(task)?);
        if view.is_own(&task) {
            return Ok(Ok(Vec::new()));
        }
        let replies = connection.ask_each(&view, &[&task], limit, |_| GetStatusRequest {})?;
        let devices =
            replies.into_iter().map(|reply| KnownDevice::parse_all(&reply?.device_attributes));
        Ok(devices.collect::<Result<Vec<_>>>().map(|devices| devices.concat()))
    }
}
