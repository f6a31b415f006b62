//! The javascript toolchain.
