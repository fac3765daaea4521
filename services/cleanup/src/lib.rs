//! Files a merged task under done.
