use super::terminal::{ENTER, Terminal};
use super::{case, store, store_of};

#[test]
fn without_a_terminal_it_says_what_to_run() {
    let message = store(false).error(2, &["review"]);
    assert!(message.contains("needs a terminal") && message.contains("dryfire sample"), "{message}");
}

#[test]
fn the_terminal_is_restored_however_the_review_ends() {
    let sandbox = store(false);
    for ending in ["q", "\x03", "TERM", "INT", "HUP"] {
        let (mut terminal, is_key) = (Terminal::review(&sandbox), ending.len() == 1);
        assert!(!terminal.is_restored());
        if is_key {
            terminal.send(ending);
        } else {
            terminal.signal(ending);
        }
        assert_eq!(terminal.finish(), is_key, "{ending:?}");
        assert!(terminal.is_restored(), "{ending:?}");
    }
}

#[test]
fn colours_come_from_the_palette_and_no_color_drops_them() {
    let sandbox = store(true);
    let colours = |env| {
        let mut terminal = Terminal::start(&sandbox, (80, 24), &[], env);
        terminal.press("2", "In all");
        let cells: Vec<_> = (0..24)
            .flat_map(|row| (0..80).map(move |col| (row, col)))
            .filter_map(|(row, col)| terminal.screen().cell(row, col))
            .collect();
        // The chosen rule stands out either way, and the theme's background shows everywhere.
        assert!(terminal.screen().cell(3, 3).unwrap().inverse());
        assert!(cells.iter().all(|cell| cell.bgcolor() == vt100::Color::Default));
        cells.iter().map(|cell| cell.fgcolor()).filter(|&colour| colour != vt100::Color::Default).collect::<Vec<_>>()
    };
    let coloured = colours(&[]);
    assert!(!coloured.is_empty() && coloured.iter().all(|colour| matches!(colour, vt100::Color::Idx(1..=6))));
    assert_eq!(colours(&[("NO_COLOR", "1")]), []);
}

#[test]
fn hostile_text_stays_visible_and_inert() {
    let command = "echo \x1b]0;owned\x07 \x1b[2J \u{202e}gnp.exe \u{9b}1m <b>=SUM(A1)";
    let mut hostile = case("hostile", "Do \x1b[31mthis\r now", command, [0.0, 0.9]);
    hostile["group"] = "\x1b]0;owned\x07".into();
    let sandbox = store_of([hostile]);
    let mut terminal = Terminal::start(&sandbox, (200, 40), &[], &[]);
    for (keys, title) in
        [("3", "Should this call"), ("4", "newest first"), ("t", "session:"), (ENTER, "key "), ("6", "This cause")]
    {
        terminal.send(keys);
        let screen = terminal.wait_for(title);
        assert!(screen.contains(r"\u{1b}]0;owned\u{7} \u{1b}[2J \u{202e}gnp.exe \u{9b}1m <b>=SUM(A1)"), "{screen}");
    }
    let written = String::from_utf8_lossy(&terminal.bytes);
    assert!(!written.contains(['\u{202e}', '\u{9b}', '\x07']) && !written.contains("\x1b]"));
}

#[test]
fn chinese_tamil_and_emoji_are_wrapped_whole_and_keep_the_frame_straight() {
    let request = "请修复四舍五入问题。 பிழையைச் சரிசெய்யவும், காண்க. 🚚🙏 ".repeat(4);
    let sandbox = store_of([case("scripts", &request, "echo 你好", [0.0, 0.9])]);
    let mut terminal = Terminal::review(&sandbox);
    for (key, title) in [("3", "Should this call"), ("4", "newest first")] {
        let screen = terminal.press(key, title);
        // This emulator gives ா no column, and so leaves a gap where most terminals draw it.
        let letters = screen.replace(' ', "");
        assert!(letters.matches("🚚🙏").count() >= 4 && letters.matches("காண்க").count() >= 4, "{screen}");
        let edge = |row| terminal.screen().cell(row, 79).unwrap().contents().to_owned();
        assert!((1..23).all(|row| ["│", "╮", "╯"].contains(&&*edge(row))), "{screen}");
    }
}
