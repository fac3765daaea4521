//! Keeps track of an allotment. It works, but it has been left to grow a little wild.

pub mod beds;
pub mod harvest;
pub mod sowing;
pub mod watering;
