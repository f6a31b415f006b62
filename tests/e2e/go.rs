//! The go toolchain.
