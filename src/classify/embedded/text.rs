//! Small matchers, and the line format that the tables share.

/// Whether `text` fits `pattern`, in which `*` is any run of characters and `?` is one byte.
///
/// The tables hold thousands of patterns, and the hook has no time to compile them.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    fits(pattern.as_bytes(), text.as_bytes())
}

#[inline]
fn fits(pattern: &[u8], text: &[u8]) -> bool {
    // Most patterns that start with a star end with something that rules the text out.
    if pattern.last().is_some_and(|last| !matches!(last, b'*' | b'?') && text.last() != Some(last)) {
        return false;
    }
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match pattern.get(p) {
            Some(b'*') if p + 1 == pattern.len() => return true,
            Some(b'*') => (p, retry) = (p + 1, Some((p + 1, t))),
            Some(&byte) if byte == b'?' || byte == text[t] => (p, t) = (p + 1, t + 1),
            _ => {
                let Some((after_star, from)) = retry else { return false };
                (p, t, retry) = (after_star, from + 1, Some((after_star, from + 1)));
            }
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}

/// Whether `text` fits one of the patterns in `a|b*|c`.
pub fn any_wildcard(patterns: &str, text: &str) -> bool {
    patterns.as_bytes().split(|&byte| byte == b'|').any(|pattern| fits(pattern, text.as_bytes()))
}

/// Whether `word` is in a list that is separated by spaces.
pub fn among(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let ends = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    let is_at = |at: usize| {
        ends(list[..at].last())
            && ends(list.get(at + word.len()))
            && list[at..].split(u8::is_ascii_whitespace).next().is_some_and(|listed| listed.eq_ignore_ascii_case(word))
    };
    let starts = |first: &u8| memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list);
    word.first().is_some_and(|first| starts(first).any(is_at))
}

/// The runs of letters in a name: `orders-prod2` has `orders` and `prod`.
pub fn pieces(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphabetic()).filter(|piece| !piece.is_empty())
}

/// The lower-case words of an identifier in any style, such as `deleteUser` or `db:drop_all`.
pub fn identifier_words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for piece in name.split(|c: char| !c.is_ascii_alphanumeric()) {
        let humps = piece.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
        let mut rest = piece;
        words.extend(humps.map(|hump| {
            let word;
            (word, rest) = rest.split_at(hump.len());
            word.to_ascii_lowercase()
        }));
    }
    words
}

/// Whether `name` stands in `text` as a whole name, in any letter case.
pub fn has_name(text: &str, name: &str) -> bool {
    let (text, name) = (text.as_bytes(), name.as_bytes());
    let joins = |byte: Option<&u8>| byte.is_some_and(|b| b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-'));
    let whole = |at: usize| (at == 0 || !joins(text.get(at - 1))) && !joins(text.get(at + name.len()));
    let is_at =
        |at: usize| text.get(at..at + name.len()).is_some_and(|own| whole(at) && own.eq_ignore_ascii_case(name));
    let starts = |first: &u8| memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text);
    name.first().is_some_and(|first| starts(first).any(is_at))
}

/// Whether a variable or field with this name would hold a secret.
pub fn names_a_secret(name: &str) -> bool {
    let words = identifier_words(name);
    let has = |list| words.iter().any(|word| among(list, word));
    let key = has("key") && has("api access private secret signing encryption master license ssh");
    let connection = has("url uri dsn") && has("database db postgres mongo mongodb mysql");
    (key || connection || has("secret secrets token password passwd pgpassword pass passphrase credentials apikey pat"))
        && !has("file path dir name id max limit count public endpoint")
}

/// The lines of a table, without comments.
pub fn table_lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The two sides of a row `condition => meaning :: example`.
pub fn row_sides(row: &str) -> (&str, &str) {
    let row = row.split_once(" :: ").map_or(row, |(row, _example)| row);
    let (condition, meaning) = row.split_once("=>").expect("a row of a table has an arrow");
    (condition.trim(), meaning.trim())
}
