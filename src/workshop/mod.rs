//! Where things run: subjects, their environments and downloads, and the workers that hold a tree in a sandbox.

pub mod downloads;
pub mod environment;
mod image;
pub mod machine;
mod parts;
pub mod portable;
mod runtime;
pub mod session;
pub mod spare;
pub mod subject;
pub mod worker;
