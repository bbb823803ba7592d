//! The PJRT plugins of the process, and the client that each has now.

use std::path::Path;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use weir_core::{Result, ResultExt, bail, ensure, error, log};
use weir_pjrt::{Client, NamedValue, Plugin};

/// Pairs of a name and a path, as in `cpu:/a.so,cuda:/b.so`. JAX reads it too.
const VARIABLE: &str = "PJRT_NAMES_AND_LIBRARY_PATHS";
/// A Windows path may hold a colon.
const SEPARATOR: char = if cfg!(windows) { ';' } else { ':' };
const GPU_NAMES: [&str; 2] = ["cuda", "rocm"];
/// The device type of a plugin that runs on the CPU.
pub(crate) const HOST: &str = "XLA_CPU";

static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

struct Entry {
    /// In capitals.
    name: String,
    /// The type of its devices.
    kind: String,
    plugin: &'static Plugin,
    client: Option<&'static Client>,
}

/// Loads a plugin under `name`, or else under that of its platform. Doing so again changes nothing.
pub fn load(name: Option<&str>, path: &Path) -> Result<()> {
    let plugin = Plugin::open(path)?;
    let is_same = |entry: &Entry| {
        std::ptr::eq(entry.plugin, plugin) && name.is_none_or(|name| entry.kind == kind_of(name))
    };
    let mut entries = ENTRIES.lock();
    if entries.iter().any(is_same) {
        return Ok(());
    }
    // A GPU's client would otherwise take most of its memory at once.
    let hint =
        format!("{} {}", name.unwrap_or_default(), path.file_name().unwrap_or_default().display());
    let is_gpu = GPU_NAMES.iter().any(|gpu| hint.to_lowercase().contains(gpu));
    let client =
        Client::new(plugin, &Vec::from_iter(is_gpu.then(|| NamedValue::off("preallocate"))))?;
    let name = name.unwrap_or(client.platform());
    let kind = kind_of(name);
    if entries.iter().any(|entry| entry.kind == kind) {
        bail!(AlreadyExists, "another PJRT plugin has the devices of type {kind}");
    }
    entries.push(Entry {
        name: name.to_uppercase(),
        kind: kind.clone(),
        plugin,
        client: Some(client),
    });
    drop(entries);
    log!(Info, "loaded the PJRT plugin '{}' for devices of type {kind}", path.display());
    Ok(())
}

/// Loads the plugins that the environment names, the first time. A failure stays.
pub fn load_from_environment() -> Result<()> {
    static OUTCOME: OnceCell<Result<()>> = OnceCell::new();
    let load_pair = |pair: &str| {
        let (name, path) = pair.trim().split_once(SEPARATOR).unwrap_or_default();
        let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        ensure!(
            !name.is_empty() && is_word && !path.is_empty(),
            "'{pair}' is not NAME{SEPARATOR}PATH"
        );
        load(Some(name), Path::new(path))
    };
    let load_all = || {
        let pairs = std::env::var(VARIABLE).unwrap_or_default();
        pairs
            .split(',')
            .filter(|pair| !pair.trim().is_empty())
            .try_for_each(load_pair)
            .within(|| VARIABLE)
    };
    OUTCOME.get_or_init(load_all).clone()
}

/// Gives the plugin of this device type a new client, for the sessions and contexts made later.
pub fn create_client(kind: &str, options: &[NamedValue]) -> Result<()> {
    let client = Client::new(with_entry(kind, |entry| entry.plugin)?, options)?;
    with_entry(kind, |entry| entry.client = Some(client))
}

/// Leaves the plugin without a client. The old one goes on serving those who have it.
pub fn reset_client(kind: &str) -> Result<()> {
    with_entry(kind, |entry| entry.client = None)
}

pub fn client(kind: &str) -> Result<&'static Client> {
    let client = with_entry(kind, |entry| entry.client)?;
    client.ok_or_else(|| error!(NotFound, "the PJRT client for '{kind}' has been reset"))
}

/// Each client, with the type of its devices.
pub(crate) fn clients() -> Result<Vec<(String, &'static Client)>> {
    load_from_environment()?;
    Ok(ENTRIES
        .lock()
        .iter()
        .filter_map(|entry| Some((entry.kind.clone(), entry.client?)))
        .collect())
}

fn kind_of(name: &str) -> String {
    match &*name.to_lowercase() {
        "cpu" => HOST.into(),
        name if GPU_NAMES.contains(&name) => "GPU".into(),
        name => name.to_uppercase(),
    }
}

/// `kind` is a plugin's name or the type of its devices, in either case.
fn with_entry<R>(kind: &str, work: impl FnOnce(&mut Entry) -> R) -> Result<R> {
    load_from_environment()?;
    let (wanted, mut entries) = (kind.to_uppercase(), ENTRIES.lock());
    let entry = entries.iter_mut().find(|entry| entry.kind == wanted || entry.name == wanted);
    entry.map(work).ok_or_else(|| error!(NotFound, "no PJRT plugin is loaded for '{kind}'"))
}
