//! Where things run: subjects, their environments and downloads, and the workers that hold a tree in a sandbox.

pub mod downloads;
pub mod environment;
pub mod machine;
pub mod portable;
pub mod session;
pub mod spare;
pub mod subject;
pub mod worker;
