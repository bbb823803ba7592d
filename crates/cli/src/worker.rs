//! `weir worker`: one task of a cluster.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::mpsc;

use serde_json::{Value, json};
use weir_core::{Result, bail, ensure, error};
use weir_proto::config_proto::Experimental;
use weir_proto::{ClusterDef, ConfigProto, JobDef, Message, ServerDef};

use crate::arguments::Worker;
use crate::failure::{Blame, Exit, Outcome};
use crate::report::Report;

/// Says where it serves as soon as it does, so that a script can wait for that line.
pub fn serve(options: &Worker, prints_json: bool) -> Outcome<Report> {
    let def = server_def(options).blame(Exit::Usage)?;
    let (signal, signals) = mpsc::channel();
    let handler = ctrlc::set_handler(move || _ = signal.send(()));
    handler
        .map_err(|cause| error!(Internal, "cannot catch signals: {cause}"))
        .blame(Exit::Worker)?;
    let server = weir::new_server(def.encode_to_vec().into()).blame(Exit::Worker)?;
    server.start().blame(Exit::Worker)?;

    let (task, target, has_tls) = (server.name(), server.target(), server.has_tls());
    let line = match prints_json {
        true => json!({ "task": task, "target": target, "tls": has_tls }).to_string(),
        false => format!("Serving {task} at {target}{}", if has_tls { " with TLS" } else { "" }),
    };
    // A worker is of use even if nobody reads this.
    _ = writeln!(io::stdout(), "{line}").and_then(|()| io::stdout().flush());
    _ = signals.recv();
    server.stop();
    Ok(Report::success(format!("Stopped {task}\n"), json!({ "stopped": task })))
}

fn server_def(options: &Worker) -> Result<ServerDef> {
    let config = if options.cluster.is_empty() { tf_config()? } else { Value::Null };
    let jobs = match config.is_null() {
        true => options.cluster.iter().map(|flag| listed_job(flag)).collect::<Result<Vec<_>>>()?,
        false => config["cluster"]
            .as_object()
            .into_iter()
            .flatten()
            .map(configured_job)
            .collect::<Result<_>>()?,
    };
    ensure!(!jobs.is_empty(), "TF_CONFIG has no cluster");
    let only = (jobs.len() == 1).then(|| &*jobs[0].name);
    let Some(job_name) = options.job.as_deref().or(config["task"]["type"].as_str()).or(only) else {
        bail!(InvalidArgument, "the cluster has several jobs, so --job must name this task's");
    };
    let task_index = match (options.task, &config["task"]["index"]) {
        (Some(index), _) => index,
        (None, Value::Null) => 0,
        (None, index) => number(index.as_str().unwrap_or(&index.to_string()))?,
    };
    let is_listed = |job: &JobDef| job.name == job_name && job.tasks.contains_key(&task_index);
    ensure!(
        jobs.iter().any(is_listed),
        "the cluster has no task {task_index} in a job '{job_name}'"
    );

    let collective_group_leader = options.collective_leader.clone().unwrap_or_default();
    Ok(ServerDef {
        job_name: job_name.into(),
        task_index,
        protocol: config["rpc_layer"].as_str().unwrap_or("grpc").into(),
        default_session_config: Some(ConfigProto {
            intra_op_parallelism_threads: options.threads.into(),
            experimental: Some(Experimental { collective_group_leader, ..Experimental::default() }),
            ..ConfigProto::default()
        }),
        cluster: Some(ClusterDef { job: jobs }),
        ..ServerDef::default()
    })
}

fn tf_config() -> Result<Value> {
    let Some(text) = std::env::var_os("TF_CONFIG").filter(|text| !text.is_empty()) else {
        bail!(InvalidArgument, "give --cluster JOB=HOST:PORT, or set TF_CONFIG");
    };
    let config: Value = serde_json::from_slice(text.as_encoded_bytes())
        .map_err(|cause| error!(InvalidArgument, "TF_CONFIG is not JSON: {cause}"))?;
    ensure!(config.is_object(), "TF_CONFIG must be a JSON object");
    Ok(config)
}

fn listed_job(flag: &str) -> Result<JobDef> {
    let Some((name, addresses)) = flag.split_once('=') else {
        bail!(InvalidArgument, "--cluster takes JOB=HOST:PORT,..., not '{flag}'");
    };
    let addresses = addresses.split_terminator(',').map(|address| address.trim().into());
    Ok(JobDef { name: name.trim().into(), tasks: (0..).zip(addresses).collect() })
}

/// Its addresses are a list, or an object whose keys are the tasks' indices.
fn configured_job((name, tasks): (&String, &Value)) -> Result<JobDef> {
    let malformed = || error!(InvalidArgument, "job '{name}' in TF_CONFIG must list addresses");
    let address = |value: &Value| value.as_str().map(str::to_owned).ok_or_else(malformed);
    let tasks: Result<BTreeMap<_, _>> = match tasks {
        Value::Array(all) => (0..).zip(all).map(|(index, it)| Ok((index, address(it)?))).collect(),
        Value::Object(all) => {
            all.iter().map(|(index, it)| Ok((number(index)?, address(it)?))).collect()
        }
        _ => Err(malformed()),
    };
    Ok(JobDef { name: name.clone(), tasks: tasks? })
}

fn number(text: &str) -> Result<i32> {
    text.parse().map_err(|_| error!(InvalidArgument, "TF_CONFIG has {text} as the index of a task"))
}
