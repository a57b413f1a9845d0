//! Two small neural networks that read prose where a parser would have to be exactly right.
//!
//! The matcher weighs a rule, a user's request or a user's limit against an effect. The tagger finds what an environment line says of
//! each name. Both are built in, and `benches/classifier/fit.py` trains them on what [`super::Weighing`] prints.

mod depiction;
mod glosses;
mod layer;
mod lists;
mod matcher;
mod overlap;
mod passage;
mod surroundings;
mod tagger;
mod word;

pub use depiction::Depiction;
pub use glosses::TABLE as GLOSSES;
pub use layer::Feature;
pub use matcher::{Head, Pairing};
pub use overlap::Overlap;
pub use passage::Passage;
pub use surroundings::Surroundings;
pub use tagger::Line;
pub use word::{Word, is_english};

/// A digest of the weights and word vectors, which are too large to hash at every start.
pub const VERSION: &str = include_str!("../tables/network/version.txt");
