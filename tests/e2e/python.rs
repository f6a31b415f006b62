//! The python toolchain.
