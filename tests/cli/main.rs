//! Tests of the real binary. They are one program, so that it is linked once.

mod capture;
mod decisions;
mod demo;
mod embedded;
mod figures;
mod fixes;
mod formats;
mod gateway;
mod help;
mod hook;
mod labels;
mod layers;
mod policy;
mod positions;
mod review;
mod sandbox;
mod store;
mod stored;
mod tuning;
mod verdict;
