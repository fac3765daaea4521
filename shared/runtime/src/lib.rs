//! Claims, heartbeats, timers and shutdown for workers.
