//! Serves the mock of the decision servers until standard input closes, after printing its URL and key.
//!
//! Arguments: the vendor at `/v1/systemone`, the latency in milliseconds, and the most requests at once.

mod decisions;

use decisions::{Behaviour, KEY, Mock};

fn main() {
    let argument = |position| std::env::args().nth(position);
    let number = |position| argument(position).map(|text| text.parse::<usize>().expect("a whole number"));
    let mock = Mock::start(Behaviour {
        vendor: argument(1).map_or_else(Default::default, |name| name.parse().expect("a vendor's name")),
        latency: std::time::Duration::from_millis(number(2).unwrap_or_default() as u64),
        most_at_once: number(3),
        ..Behaviour::default()
    });
    println!("{} {KEY}", mock.url);
    std::io::stdin().lines().for_each(drop);
    let inner = mock.inner();
    let answered: Vec<_> = inner.seen.iter().filter(|seen| seen.cost.is_some()).collect();
    let seconds =
        answered.first().zip(answered.last()).map(|(first, last)| last.time - first.time + inner.behaviour.latency);
    let seconds = seconds.unwrap_or_default().as_secs_f64();
    println!(
        "{}",
        serde_json::json!({"requests": inner.seen.len(), "answered": answered.len(), "seconds": seconds, "peak": inner.peak})
    );
}
