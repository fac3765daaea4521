//! What operators see of a fleet.
