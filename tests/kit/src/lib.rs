//! Stand-ins and private servers for the tests.

pub mod servers;
pub mod model;
