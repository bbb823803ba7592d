//! The values that tasks leave for each other, under keys that look like paths.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Bytes, error};
use weir_rpc::wire::*;
use weir_rpc::{Reply, Routes};

use super::marked;
use crate::host::Host;

pub type Keys = BTreeMap<String, Bytes>;

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, insert).add(host, get).add(host, try_get).add(host, increment);
    routes.add(host, list).add(host, delete);
}

/// `/a//b/` is `a/b`.
fn normal(key: &str) -> String {
    Vec::from_iter(key.split('/').filter(|part| !part.is_empty())).join("/")
}

fn is_below(key: &str, directory: &str) -> bool {
    directory.is_empty() || key.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
}

fn entry(keys: &Keys, key: &str) -> Option<KeyValue> {
    keys.get(&normal(key)).map(|value| KeyValue { key: key.into(), value: value.clone() })
}

async fn insert(host: Arc<Host>, request: InsertKeyValueRequest) -> Reply<Empty> {
    let KeyValue { key, value } = request.kv.unwrap_or_default();
    host.service()?.change(|state| {
        if state.keys.contains_key(&normal(&key)) && !request.allow_overwrite {
            return Err(marked(error!(AlreadyExists, "Config key {key} already exists.")));
        }
        // A copy, so that the value does not keep its whole connection's buffer alive.
        state.keys.insert(normal(&key), Bytes::copy_from_slice(&value));
        Ok(Empty {})
    })
}

/// Waits for the key.
async fn get(host: Arc<Host>, request: GetKeyValueRequest) -> Reply<GetKeyValueResponse> {
    let kv = host.service()?.when(|state| entry(&state.keys, &request.key).map(Ok)).await?;
    Ok(GetKeyValueResponse { kv: Some(kv) })
}

async fn try_get(
    host: Arc<Host>,
    TryGetKeyValueRequest { key }: TryGetKeyValueRequest,
) -> Reply<TryGetKeyValueResponse> {
    match entry(&host.service()?.state.borrow().keys, &key) {
        None => Err(marked(error!(NotFound, "Config key {key} not found."))),
        kv => Ok(TryGetKeyValueResponse { kv }),
    }
}

/// The value is a number in decimal, and starts at 0.
async fn increment(
    host: Arc<Host>,
    request: IncrementKeyValueRequest,
) -> Reply<IncrementKeyValueResponse> {
    let key = request.key;
    host.service()?.change(|state| {
        let value = state.keys.entry(normal(&key)).or_insert_with(|| "0".into());
        let number = str::from_utf8(value).ok().and_then(|text| text.parse::<i64>().ok());
        let Some(sum) = number.and_then(|number| number.checked_add(request.increment)) else {
            return Err(marked(error!(
                FailedPrecondition,
                "the value of {key} is no number that can grow"
            )));
        };
        *value = sum.to_string().into();
        Ok(IncrementKeyValueResponse { kv: entry(&state.keys, &key) })
    })
}

async fn list(host: Arc<Host>, request: GetKeyValueDirRequest) -> Reply<GetKeyValueDirResponse> {
    let (service, directory) = (host.service()?, normal(&request.directory_key));
    let keys = &service.state.borrow().keys;
    let kv = keys.keys().filter(|key| is_below(key, &directory)).filter_map(|key| entry(keys, key));
    Ok(GetKeyValueDirResponse { directory_key: request.directory_key, kv: kv.collect() })
}

/// As in TensorFlow, all that lies below the key goes too.
async fn delete(host: Arc<Host>, request: DeleteKeyValueRequest) -> Reply<Empty> {
    let gone = normal(&request.key);
    host.service()?
        .change(|state| state.keys.retain(|key, _| *key != gone && !is_below(key, &gone)));
    Ok(Empty {})
}
