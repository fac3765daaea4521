//! Stand-ins and private servers for the tests.

pub mod browser;
pub mod forge;
pub mod gitea;
pub mod github;
pub mod listener;
pub mod model;
pub mod servers;
