//! Pseudo-terminals, their emulation and their input.
