//! The lifecycles of tasks, repositories and audits, as pure state machines.
