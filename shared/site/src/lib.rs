//! What a worker needs at hand to work on one repository.
