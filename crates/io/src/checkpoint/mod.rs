//! TensorFlow's checkpoints.
//!
//! One of version 2, a tensor bundle, is a path prefix. `PREFIX.index` is a sorted table that says
//! where each tensor lies in the shards `PREFIX.data-00000-of-0000N`. A partitioned tensor has one
//! entry that lists its parts, and one more for each part.

mod bundle;
mod index;
mod part;
mod publish;
mod reader;
mod strings;
mod table;
mod variants;
mod version1;
mod writer;

pub use index::index_path;
pub use part::Part;
pub use reader::Reader;
pub use version1::save_version1;
pub use writer::{Writer, merge};

use crate::masked;
