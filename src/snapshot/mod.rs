//! Incremental, content-addressed snapshots, and the way back to one.
