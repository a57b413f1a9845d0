//! Tool calls and verdicts in the three model APIs, whole or streamed.
