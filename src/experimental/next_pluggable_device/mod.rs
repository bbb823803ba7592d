//! What plugins for PJRT devices call.

mod c_api;
