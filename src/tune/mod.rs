//! What-if, the search for thresholds, certificates and suggested fixes.
//!
//! [`propose`] finds thresholds for a [`Goal`], and a [`Proposal`] sets any thresholds beside the present
//! ones. Once [`Frozen`], a proposal gets its [`Certification`] from fresh labels on the calls that it flips.

mod advice;
mod budget;
mod certificate;
mod curves;
pub mod diff;
pub mod fixes;
mod proposal;
mod propose;
pub mod search;
mod whatif;

pub use advice::{Action, Advice, Direction, advise};
pub use budget::{Budget, Needed, Standing};
pub use certificate::{Bounds, Certification, Change, Frozen, Plan};
pub use curves::{MISS_COSTS, Outlook, Point, TradeOff, outlook, rule_curve, trade_off};
pub use proposal::{Proposal, RuleProposal};
pub use propose::{Goal, carry_over_warning, is_tunable, propose};
pub use whatif::{Flips, WhatIf};
