//! Failures, with TensorFlow's status codes.

use std::fmt::Display;

use weir_kernels::OutOfMemory;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. The numbers are those of `TF_Code`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Cancelled = 1,
    Unknown = 2,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    OutOfRange = 11,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    DataLoss = 15,
    Unauthenticated = 16,
}

impl Code {
    /// Any number that names no failure is [`Self::Unknown`].
    pub fn from_number(number: i32) -> Self {
        use Code::*;
        let all = [
            Cancelled,
            Unknown,
            InvalidArgument,
            DeadlineExceeded,
            NotFound,
            AlreadyExists,
            PermissionDenied,
            ResourceExhausted,
            FailedPrecondition,
            Aborted,
            OutOfRange,
            Unimplemented,
            Internal,
            Unavailable,
            DataLoss,
            Unauthenticated,
        ];
        all.into_iter().find(|&code| code as i32 == number).unwrap_or(Unknown)
    }
}

/// A code and a message. Some callers keep only a message's start, so the cause comes first.
///
/// It is boxed, so that a result is hardly larger than its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message())]
pub struct Error(Box<Failure>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Failure {
    code: Code,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(code: Code, message: impl Display) -> Self {
        Self(Box::new(Failure { code, message: message.to_string() }))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Adds where the failure happened, after its cause.
    pub fn within(self, place: impl Display) -> Self {
        Self::new(self.code(), format_args!("{self} (in {place})"))
    }
}

impl From<OutOfMemory> for Error {
    #[cold]
    fn from(failure: OutOfMemory) -> Self {
        Self::new(Code::ResourceExhausted, failure)
    }
}

pub trait ResultExt<T> {
    /// See [`Error::within`].
    fn within<D: Display>(self, place: impl FnOnce() -> D) -> Result<T>;
}

impl<T> ResultExt<T> for Result<T> {
    #[inline]
    fn within<D: Display>(self, place: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| error.within(place()))
    }
}

/// Makes an [`Error`]: `error!(NotFound, "no node '{name}'")`.
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Code::$code, format_args!($($message)+))
    };
}

/// Returns an [`error!`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns `InvalidArgument` from the enclosing function unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        match $condition {
            true => {}
            false => $crate::bail!(InvalidArgument, $($message)+),
        }
    };
}
