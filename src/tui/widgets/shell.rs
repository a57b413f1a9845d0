//! Highlighting shell commands.

use ratatui::style::Style;
use ratatui::text::Span;
use tree_sitter::{Node, Parser};

use crate::tui::theme::{ACCENT, BOLD, CAUTION, GOOD, PLAIN, PROPOSED};

/// A longer script is shown plain, since parsing it would keep the reviewer waiting.
const LONGEST: usize = 64 << 10;

pub fn highlight(script: &str) -> Vec<Span<'_>> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits this tree-sitter");
    let Some(tree) = (script.len() <= LONGEST).then(|| parser.parse(script, None)).flatten() else {
        return vec![Span::raw(script)];
    };
    // Parents are painted before their children, so a substitution inside a string stands out.
    let (mut styles, mut nodes) = (vec![PLAIN; script.len()], vec![tree.root_node()]);
    while let Some(node) = nodes.pop() {
        if let Some(style) = style(node, script) {
            styles[node.byte_range()].fill(style);
        }
        nodes.extend(node.children(&mut node.walk()));
    }
    let (mut spans, mut start) = (Vec::new(), 0);
    for end in script.char_indices().map(|(at, letter)| at + letter.len_utf8()) {
        if styles.get(end) != Some(&styles[start]) {
            spans.push(Span::styled(&script[start..end], styles[start]));
            start = end;
        }
    }
    spans
}

fn style(node: Node<'_>, script: &str) -> Option<Style> {
    Some(match node.kind() {
        "command_name" => BOLD,
        "string" | "raw_string" | "ansi_c_string" => GOOD,
        "command_substitution" => PLAIN,
        "simple_expansion" | "expansion" | "variable_name" => CAUTION,
        "word" if script.get(node.byte_range())?.starts_with('-') => ACCENT,
        "&&" | "||" | "|" | "|&" | "&" | ";" | ">" | ">>" | ">&" | "&>" | "<" | "<<" | "$(" | "if" | "then"
        | "else" | "fi" | "for" | "while" | "do" | "done" | "case" | "esac" => PROPOSED.bold(),
        _ => return None,
    })
}
