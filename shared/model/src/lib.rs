//! Clients for the model providers' APIs.
