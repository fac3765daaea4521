//! The second tier: real agent programs, and a real model server.
