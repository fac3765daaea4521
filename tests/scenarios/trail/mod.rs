//! The audit trail, replay, export and import.
