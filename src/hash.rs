//! Content hashes, and the seeded choices made from them.

use serde::Serialize;

/// 128 bits of BLAKE3, in hex.
pub fn of_bytes(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// Whether a text has the form of a hash.
pub fn is_one(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The hash of a value's JSON form.
pub fn of(value: &(impl Serialize + ?Sized)) -> String {
    of_bytes(&serde_json::to_vec(value).expect("hashed values have string keys"))
}

/// Sorts by a seeded hash of each item's name, so adding an item never reorders the others.
pub fn shuffle<T, N: Serialize>(items: &mut [T], seed: &impl Serialize, name: impl Fn(&T) -> N) {
    items.sort_by_cached_key(|item| of(&(seed, name(item))));
}
