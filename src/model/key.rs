use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// A stable 128-bit identity, written as 32 hexadecimal digits.
///
/// Labels refer to calls by key, so the way that keys are derived is part of the store's format.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub u128);

impl Key {
    pub const DIGITS: usize = 32;
    const VERSION: u128 = 1;

    /// Hashes a sequence of parts; `["ab", "c"]` and `["a", "bc"]` give different keys.
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        parts.into_iter().fold(Self(Self::VERSION), Self::then)
    }

    /// The key of this key's parts followed by one more.
    #[must_use]
    pub fn then(self, part: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128_with_seed(part.as_ref(), self.short()) ^ self.0.rotate_left(1))
    }

    /// Half of the key, for uses that a rare collision cannot harm.
    pub fn short(self) -> u64 {
        self.0 as u64 ^ (self.0 >> 64) as u64
    }

    /// The digits, without the allocation that `to_string` makes.
    pub fn digits(self) -> [u8; Self::DIGITS] {
        let mut digits = [0; Self::DIGITS];
        const_hex::encode_to_slice(self.0.to_be_bytes(), &mut digits).expect("16 bytes are 32 digits");
        digits
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Key {
    type Err = const_hex::FromHexError;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        const_hex::decode_to_array(digits).map(|bytes| Self(u128::from_be_bytes(bytes)))
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
