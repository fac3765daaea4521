//! Trouble with the broker and the database.
