//! Why the command ends early, and the exit code that tells a script so.

use weir_core::{Code, Error};

pub const EXIT_CODES: &str = "\
Exit codes:
  0  Success
  1  The model's run failed
  2  The command line is wrong
  3  The model cannot be read
  4  The model needs something that Weir lacks
  5  An input cannot be read, or does not fit the model
  6  An output cannot be written
  7  A worker cannot start";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Run = 1,
    Usage = 2,
    Model = 3,
    Unsupported = 4,
    Input = 5,
    Output = 6,
    Worker = 7,
}

pub struct Failure {
    pub exit: Exit,
    pub error: Error,
}

pub type Outcome<T> = Result<T, Failure>;

pub trait Blame<T> {
    /// Makes an error end the command with `exit`, unless the model needs what we lack.
    fn blame(self, exit: Exit) -> Outcome<T>;
}

impl<T> Blame<T> for weir_core::Result<T> {
    fn blame(self, exit: Exit) -> Outcome<T> {
        self.map_err(|error| {
            let is_lacking = exit == Exit::Run && error.code() == Code::Unimplemented;
            Failure { exit: if is_lacking { Exit::Unsupported } else { exit }, error }
        })
    }
}
