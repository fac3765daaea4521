//! Stand-ins and private servers for the tests.
