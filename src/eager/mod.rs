//! The headers in `tensorflow/c/eager`.

pub mod c_api;
pub mod c_api_experimental;
pub mod c_api_unified_experimental;
mod dlpack;
