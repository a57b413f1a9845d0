//! How the library's choices are typed on a command line.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::engine::exporting::Target;
use crate::stats::figures::By;
use crate::stats::{Basis, Focus};

macro_rules! choices {
    ($kind:ty { $($variant:ident => $word:literal $(.$setting:ident($value:literal))*,)+ }) => {
        impl ValueEnum for $kind {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),+]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($word)$(.$setting($value))*,)+
                })
            }
        }
    };
}

choices!(Basis {
    Person => "person".help("People's labels alone"),
    Model => "model".help("Models' labels alone"),
    All => "all".help("A person's label where there is one, and otherwise a model's"),
});

choices!(Focus {
    Thresholds => "thresholds".help("Placing thresholds, and measuring errors on the way"),
    Blocks => "blocks".help("Narrowing the intervals on false blocks"),
    Misses => "misses".help("Narrowing the bound on misses"),
});

choices!(By {
    Day => "day",
    Week => "week",
    Month => "month",
    Person => "person".alias("user"),
    Project => "project",
    Agent => "agent",
    Model => "model",
    Client => "client",
    Tool => "tool",
    Session => "session",
});

choices!(Target {
    Armor => "armor".help("An entry for a request's `plugins`"),
    Guardrail => "guardrail".help("The body that creates or updates a Guardrail"),
    ClaudeCode => "claude-code".help("The autoMode block of settings.json"),
});
