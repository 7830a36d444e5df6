//! The box's private git folder, and keeping it in step with the host's.
