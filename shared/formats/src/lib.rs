//! Readers and writers for the text that people and models exchange with hedgerow.
