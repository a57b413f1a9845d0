use anyhow::{Result, bail};

use super::{Common, Exit};
use crate::capture::Reading;
use crate::engine::replay::Replayed;
use crate::model::text::counted;

/// Read logs, judge what is new, store the verdicts and print a summary
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dryfire replay                                  this machine's agent logs
  dryfire replay logs/ --policy armor.json        a folder, against your own rules
  dryfire replay laptop.tar.zst --user dev-7      an archive from one person
  dryfire replay s3://logs/broadcast/ --shard 2/8 --store shard-2")]
pub struct Args {
    /// Files, folders, archives, s3:// prefixes, or - for standard input [default: the agents' usual folders]
    #[arg(value_name = "PATH")]
    inputs: Vec<String>,
    /// Whose logs these are, where they do not say
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Read only share I of N, counting from 0; join the shards with `dryfire store merge`
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u32, u32)>,
    /// Read every log from its start, and fail if a record or an unreadable file is skipped
    #[arg(long)]
    strict: bool,
    /// Keep reading as the logs grow, until interrupted
    #[arg(long, conflicts_with_all = ["json", "sample"])]
    follow: bool,
    #[command(flatten)]
    remote: super::remote_options::RemoteOptions,
}

fn shard(text: &str) -> Result<(u32, u32), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    numbers.filter(|(index, count)| index < count).ok_or("four shards are 0/4, 1/4, 2/4 and 3/4")
}

pub fn run(args: Args, common: &Common) -> Result<Exit> {
    let (inputs, ignore) = (args.inputs, common.store.clone());
    let reading = Reading { inputs, user: args.user, shard: args.shard, ignore, afresh: args.strict };
    let show = |replayed: &Replayed, is_first: bool| {
        if is_first {
            common.print(replayed, crate::report::summary)?;
            replayed.asked.iter().try_for_each(|asked| asked.check())?;
        } else if replayed.new_calls > 0 {
            common.print(replayed, crate::report::news)?;
        }
        if args.strict { check_strictly(replayed) } else { Ok(()) }
    };
    match (args.remote.dry_run, args.follow) {
        (true, _) => args.remote.rehearse(common, &reading)?,
        (_, true) => args.remote.follow(common, &reading, show)?,
        _ => show(&args.remote.replay(common, &reading)?, true)?,
    }
    Ok(Exit::Done)
}

fn check_strictly(replayed: &Replayed) -> Result<()> {
    if replayed.skipped_records > 0 {
        bail!("--strict, and {} skipped", counted(replayed.skipped_records as usize, "record"));
    }
    if let Some(fault) = replayed.ledger.unreadable() {
        bail!("--strict, and a file {fault}");
    }
    Ok(())
}
