//! The command line, and the model that it names.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand};
use weir::{Model, Outline, SessionOptions};
use weir_core::Inside;
use weir_graph::Library;
use weir_io::files;

use crate::failure::{Blame, EXIT_CODES, Exit, Failure, Outcome};
use crate::progress::Progress;

/// Shows, checks, runs and times TensorFlow SavedModels, and serves as a task of a cluster.
#[derive(Parser)]
#[command(name = "weir", version, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object, also on failure
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List a model's tags, signatures, variables and ops
    Show(Show),
    /// Say whether Weir can run a model, and list all that is missing
    Check(Source),
    /// Run a model on files, and print or save its outputs
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Time a model, and list its costliest steps
    Bench(Bench),
    /// Serve as one task of a TensorFlow cluster, until SIGTERM or Ctrl-C
    #[command(after_help = WORKER_EXAMPLES)]
    Worker(Worker),
}

const WORKER_EXAMPLES: &str = "\
A worker runs whatever it is sent, and asks for no password. It listens only on its own address in
the cluster, unless WEIR_LISTEN_HOST names another. Keep that address private, or use TLS.

Examples:
  weir worker --cluster worker=localhost:2222
  weir worker --cluster ps=a:2222 --cluster worker=b:2222,c:2222 --job worker --task 1
  TF_CONFIG='{\"cluster\": {\"ps\": [\"a:2222\"]}, \"task\": {\"type\": \"ps\", \"index\": 0}}' weir worker";

const RUN_EXAMPLES: &str = "\
Examples:
  weir run classifier cat.jpg dog.png --pixels 0:1
  weir run encoder ids=ids.npy mask=mask.npy --output vectors.npz
  weir run regression rows.csv --output prices.csv
  weir run linear 'x=[[1, 2, 3]]'";

#[derive(Args)]
pub struct Source {
    /// The folder that holds saved_model.pb
    pub model: PathBuf,
    /// The tags of the graph [default: serve, or those of the only graph]
    #[arg(long, value_delimiter = ',', value_name = "TAG,...")]
    pub tags: Option<Vec<String>>,
    /// Let the model read only its own folder, write nothing, and hold no more than its budget
    #[arg(long)]
    pub untrusted: bool,
    /// The most memory that an untrusted model may hold [default: 2 GiB]
    #[arg(long, value_name = "BYTES", requires = "untrusted")]
    pub memory_budget: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    pub source: Source,
    /// List every variable, however many there are
    #[arg(long)]
    pub all: bool,
}

/// What `run` and `bench` share.
#[derive(Args)]
pub struct Calling {
    #[command(flatten)]
    pub source: Source,
    /// FILE, KEY=FILE or KEY=JSON. Files are .npy, .npz, .json, .jsonl, .csv, .tsv, .txt or images,
    /// and - is JSON on the standard input. Several for one key make a batch
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<OsString>,
    /// The signature to call [default: serving_default, or the only one]
    #[arg(long, value_name = "KEY")]
    pub signature: Option<String>,
    /// The threads that share each step [default: one for each core]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub threads: usize,
    /// The numbers that black and white become in images
    #[arg(long, value_name = "LOW:HIGH", default_value = "0:255", value_parser = range, allow_hyphen_values = true)]
    pub pixels: [f32; 2],
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub calling: Calling,
    /// Only these outputs
    #[arg(long, value_delimiter = ',', value_name = "KEY,...")]
    pub fetch: Vec<String>,
    /// Write the outputs to a .npy, .npz, .json or .csv file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Bench {
    #[command(flatten)]
    pub calling: Calling,
    /// The shape of a made-up input, such as ids=1,64. Other open sizes are 1 for the batch, else 128
    #[arg(long, value_name = "[KEY=]SIZE,...")]
    pub shape: Vec<String>,
    /// How long to time the model
    #[arg(long, default_value_t = 3.0, value_parser = seconds)]
    pub seconds: f64,
    /// Time this many runs instead
    #[arg(long, value_name = "N", conflicts_with = "seconds", value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: Option<u32>,
    /// How many steps to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub top: usize,
    /// Write the steps of one run as a trace that ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

#[derive(Args)]
pub struct Worker {
    /// A job and the addresses of its tasks. Give one for each job [default: from TF_CONFIG]
    #[arg(long, value_name = "JOB=HOST:PORT,...")]
    pub cluster: Vec<String>,
    /// The job of this task [default: from TF_CONFIG, or the only one]
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// The index of this task in its job [default: from TF_CONFIG, or 0]
    #[arg(long, value_name = "INDEX", value_parser = clap::value_parser!(i32).range(0..))]
    pub task: Option<i32>,
    /// The threads that share each step [default: one for each core]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub threads: u16,
    /// The task that forms the groups of collective ops, such as /job:worker/task:0
    #[arg(long, value_name = "TASK")]
    pub collective_leader: Option<String>,
}

fn range(text: &str) -> Result<[f32; 2], &'static str> {
    let number = |text: &str| text.parse().ok().filter(|number: &f32| number.is_finite());
    let ends = text.split_once(':').and_then(|(low, high)| Some([number(low)?, number(high)?]));
    ends.ok_or("expected two numbers, such as 0:1 or -1:1")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=86_400.0).contains(number));
    number.ok_or("expected a number from 0 to 86400")
}

impl Source {
    pub fn folder(&self) -> Outcome<&Path> {
        files::path_of(self.model.as_os_str().as_encoded_bytes()).blame(Exit::Model)
    }

    fn tags(&self) -> Option<Vec<&str>> {
        self.tags.as_ref().map(|tags| tags.iter().map(String::as_str).collect())
    }

    fn asked_budget(&self) -> Option<usize> {
        self.untrusted.then(|| self.memory_budget.map_or(0, NonZeroUsize::get))
    }

    /// See [`weir::confine`].
    pub fn confine(&self) -> Outcome<Option<Inside>> {
        weir::confine(self.folder()?, self.asked_budget()).blame(Exit::Model)
    }

    pub fn outline(&self, progress: &Progress) -> Outcome<Outline> {
        progress.say("Reading the model");
        let _inside = self.confine()?;
        Outline::read(self.folder()?, self.tags().as_deref()).blame(Exit::Model)
    }

    pub fn load(&self, threads: usize, progress: &Progress) -> Outcome<Model> {
        progress.say("Loading the model");
        let memory_budget = self.asked_budget();
        let options = SessionOptions { memory_budget, ..SessionOptions::with_threads(threads) };
        weir::load_model(self.folder()?, self.tags().as_deref(), &options).map_err(|error| {
            let has_unknown = |outline: Outline| outline.ops.keys().any(|op| !is_known(op));
            let is_lacking = error.code() == weir_core::Code::Unimplemented
                || self.outline(progress).is_ok_and(has_unknown);
            Failure { exit: if is_lacking { Exit::Unsupported } else { Exit::Model }, error }
        })
    }
}

/// Whether TensorFlow itself has the op. A model with any other does not load.
pub fn is_known(op: &str) -> bool {
    Library::default().signature(op).is_ok()
}
