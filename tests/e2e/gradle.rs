//! The gradle toolchain.
