//! Filesystems that plugins implement.

mod filesystem_interface;
mod handles;
mod names;
mod plugin;
mod registration;

use std::io::{self, ErrorKind};

pub use registration::register_all;
use weir_core::{Code, Error, error};

use crate::tf_status::TF_Status;

/// Calls an entry of a plugin with a fresh status. Unlike other callbacks it stays shielded from a
/// `fork`, because whoever reads a file may hold a lock.
fn call<T>(entry: impl FnOnce(&mut TF_Status) -> T) -> io::Result<T> {
    let mut status = TF_Status::default();
    let value = entry(&mut status);
    status.to_result().map(|()| value).map_err(to_io)
}

fn to_io(error: Error) -> io::Error {
    let kind = match error.code() {
        Code::NotFound => ErrorKind::NotFound,
        Code::AlreadyExists => ErrorKind::AlreadyExists,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, error)
}

/// An entry for which we have no default.
fn needed<T>(entry: Option<T>, name: &str) -> io::Result<T> {
    entry.ok_or_else(|| to_io(error!(Unimplemented, "the filesystem plugin has no `{name}`")))
}

fn broken(promise: &str) -> io::Error {
    to_io(error!(Internal, "the filesystem plugin {promise}"))
}
