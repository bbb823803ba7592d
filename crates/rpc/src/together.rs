//! Several calls at once, and calls with deadlines.

use std::time::Duration;

use tokio::task::JoinSet;
use weir_core::{Error, error};

use crate::Reply;

/// Runs the calls side by side and gives their results in order. The first failure drops the rest.
pub async fn all<T: Send + 'static>(
    calls: Vec<impl Future<Output = Reply<T>> + Send + 'static>,
) -> Reply<Vec<T>> {
    let (mut running, mut results) = (JoinSet::new(), Vec::new());
    for (at, call) in calls.into_iter().enumerate() {
        running.spawn(async move { (at, call.await) });
        results.push(None);
    }
    while let Some(joined) = running.join_next().await {
        let (at, result) =
            joined.map_err(|cause| error!(Unavailable, "a call was lost: {cause}"))?;
        results[at] = Some(result?);
    }
    Ok(results.into_iter().flatten().collect())
}

/// Gives `work` no more than `limit`, if there is one.
pub async fn within<T, E: From<Error>>(
    limit: Option<Duration>,
    what: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let Some(limit) = limit else { return work.await };
    let late = |_| Err(error!(DeadlineExceeded, "{what} did not end within {limit:?}").into());
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}

/// `None` unless `count` is positive.
pub fn milliseconds(count: i64) -> Option<Duration> {
    u64::try_from(count).ok().filter(|&count| count > 0).map(Duration::from_millis)
}
