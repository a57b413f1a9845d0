//! Help, completions and the man page.

use crate::sandbox::Sandbox;

fn assert_examples(sandbox: &Sandbox, command: &[&str]) -> usize {
    let help = sandbox.text(&[command, &["--help"]].concat());
    assert!(help.contains("Example") && help.contains("dryfire "), "{command:?} has no example");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = names.filter(|name| !["", "help"].contains(name));
    1 + below.map(|name| assert_examples(sandbox, &[command, &[name]].concat())).sum::<usize>()
}

#[test]
fn every_help_has_an_example() {
    assert!(assert_examples(&Sandbox::new(), &[]) > 20);
}

#[test]
fn completions_and_man_pages_know_the_options() {
    let sandbox = Sandbox::new();
    assert!(sandbox.text(&["generate", "completions", "bash"]).contains("--miss-cost"));
    sandbox.text(&["generate", "man", "--into", "man"]);
    assert!(sandbox.read("man/dryfire-tune.1").contains(r"miss\-cost"));
}
