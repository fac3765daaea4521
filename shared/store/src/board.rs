//! The reads behind `status` and the dashboard.
