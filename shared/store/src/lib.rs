//! The append-only log with its jobs, leases and outbox, on PostgreSQL and SQLite.
