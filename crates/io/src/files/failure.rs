//! Gives the system's failures TensorFlow's codes, and names the file.

use std::io::{self, ErrorKind};
use std::path::Path;

use weir_core::{Code, Error};

pub(crate) fn failure(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        let cause = match error.kind() {
            ErrorKind::NotFound => "no such file or folder".into(),
            _ => error.to_string(),
        };
        Error::new(code_of(&error), format_args!("{cause}: cannot {action} '{}'", path.display()))
    }
}

fn code_of(error: &io::Error) -> Code {
    use ErrorKind as Kind;
    if let Some(coded) = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        return coded.code();
    }
    if cfg!(unix) && matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) {
        return Code::ResourceExhausted;
    }
    match error.kind() {
        Kind::NotFound => Code::NotFound,
        Kind::AlreadyExists => Code::AlreadyExists,
        Kind::PermissionDenied | Kind::ReadOnlyFilesystem => Code::PermissionDenied,
        Kind::InvalidInput | Kind::InvalidFilename | Kind::NotSeekable => Code::InvalidArgument,
        Kind::IsADirectory | Kind::NotADirectory | Kind::DirectoryNotEmpty => {
            Code::FailedPrecondition
        }
        Kind::StorageFull | Kind::QuotaExceeded | Kind::OutOfMemory | Kind::TooManyLinks => {
            Code::ResourceExhausted
        }
        Kind::UnexpectedEof | Kind::FileTooLarge => Code::OutOfRange,
        Kind::Unsupported | Kind::CrossesDevices => Code::Unimplemented,
        Kind::TimedOut => Code::DeadlineExceeded,
        Kind::StaleNetworkFileHandle => Code::Aborted,
        _ => Code::Unknown,
    }
}
