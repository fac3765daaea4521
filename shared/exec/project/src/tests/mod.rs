//! Real cargo and Python on tiny projects, with no network.

mod baseline;
#[cfg(target_os = "linux")]
mod confined;
mod project;
