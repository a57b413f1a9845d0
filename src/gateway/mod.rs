//! The live Armor contract, and the Claude Code hook.
