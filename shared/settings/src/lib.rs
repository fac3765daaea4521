//! Layered settings and the environment.
