use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Common, Exit};

/// Print shell completions or the man page
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dryfire generate completions zsh\n  dryfire generate man")]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  dryfire generate completions bash > ~/.local/share/bash-completion/completions/dryfire"
    )]
    Completions { shell: Shell },
    /// Print the man page of dryfire, or write a page for each command
    #[command(after_help = "Example:\n  dryfire generate man --into ~/.local/share/man/man1")]
    Man {
        /// The folder for all the pages
        #[arg(long, value_name = "DIR")]
        into: Option<std::path::PathBuf>,
    },
}

pub fn run(args: Args, _common: &Common) -> Result<Exit> {
    let mut text = Vec::new();
    match args.what {
        What::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "dryfire", &mut text),
        What::Man { into: None } => clap_mangen::Man::new(Cli::command()).render(&mut text)?,
        What::Man { into: Some(folder) } => {
            std::fs::create_dir_all(&folder)?;
            clap_mangen::generate_to(Cli::command(), folder)?;
        }
    }
    std::io::stdout().write_all(&text)?;
    Ok(Exit::Done)
}
