//! Which filesystem has a path.

use std::path::Path;

use parking_lot::RwLock;
use weir_core::{Result, Sandbox, bail, ensure};

use super::cache::Cached;
use super::confined::Confined;
use super::local::Local;
use super::ram::{self, Ram};
use super::system::FileSystem;

const BUILT_IN: [&str; 3] = ["", "file", "ram"];

static REGISTERED: RwLock<Vec<(String, &dyn FileSystem)>> = RwLock::new(Vec::new());

/// Gives the paths that start with `scheme://` to the filesystem that `start` makes, for good.
pub fn register<F: FileSystem + 'static>(
    scheme: &str,
    start: impl FnOnce() -> Result<F>,
) -> Result<()> {
    let check_is_free = |registered: &[(String, _)]| {
        if BUILT_IN.contains(&scheme) || registered.iter().any(|(taken, _)| taken == scheme) {
            bail!(AlreadyExists, "the scheme '{scheme}' already has a filesystem");
        }
        Ok(())
    };
    check_is_free(&REGISTERED.read())?;
    ensure!(
        scheme.as_bytes().iter().all(is_in_scheme),
        "a scheme has only letters, digits and dots, unlike '{scheme}'"
    );
    // No lock is held, since a filesystem may use files as it starts.
    let system = Box::new(Cached::new(start()?)?);
    let mut registered = REGISTERED.write();
    check_is_free(&registered)?;
    registered.push((scheme.into(), Box::leak(system)));
    Ok(())
}

fn is_in_scheme(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'.'
}

/// What comes before the `://` of `name`, or nothing for a local path.
pub fn scheme_of(name: &[u8]) -> &[u8] {
    let (scheme, rest) = name.split_at(name.iter().take_while(|it| is_in_scheme(it)).count());
    if rest.starts_with(b"://") { scheme } else { b"" }
}

pub fn registered(scheme: &[u8]) -> Option<&'static dyn FileSystem> {
    if scheme.is_empty() {
        return None;
    }
    REGISTERED.read().iter().find(|(name, _)| name.as_bytes() == scheme).map(|entry| entry.1)
}

/// Whether a plugin has the path, so that each request may be slow.
pub fn is_remote(path: &Path) -> bool {
    registered(scheme_of(path.as_os_str().as_encoded_bytes())).is_some()
}

pub fn is_local(path: &Path) -> bool {
    !ram::has(path) && !is_remote(path)
}

/// The filesystem through which this thread reaches `path`.
pub fn system_of(path: &Path) -> &'static dyn FileSystem {
    if Sandbox::current().is_some() { &Confined } else { owner_of(path) }
}

pub fn owner_of(path: &Path) -> &'static dyn FileSystem {
    let built_in: &dyn FileSystem = if ram::has(path) { &Ram } else { &Local };
    registered(scheme_of(path.as_os_str().as_encoded_bytes())).unwrap_or(built_in)
}

pub fn system_of_both(from: &Path, to: &Path) -> Result<&'static dyn FileSystem> {
    let [source, target] = [from, to].map(|path| scheme_of(path.as_os_str().as_encoded_bytes()));
    if source != target {
        let (from, to) = (from.display(), to.display());
        bail!(Unimplemented, "a file cannot move to another filesystem: from '{from}' to '{to}'");
    }
    Ok(system_of(to))
}
