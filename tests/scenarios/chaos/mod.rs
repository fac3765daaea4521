//! Many tasks under random faults.
