//! Tasks that a model proposes.
