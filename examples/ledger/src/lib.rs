//! Double-entry bookkeeping in whole cents.

mod book;
mod money;

pub use book::{Book, Entry, Refusal, Statement};
pub use money::{parse_cents, split};
