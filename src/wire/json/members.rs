//! What objects and arrays hold: from the index where there is one, and otherwise by scanning.

use std::borrow::Cow;

use super::{Json, Node, Scanner, unescape};

/// Declares a structure that is filled from an object's members in one pass, by its function `of`.
macro_rules! shape {
    ($(#[$about:meta])* $vis:vis struct $name:ident { $($(#[$note:meta])* $own:vis $field:ident: $keys:pat,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default)]
        $vis struct $name<'a> {
            $($(#[$note])* $own $field: $crate::wire::Json<'a>,)*
        }

        impl<'a> $name<'a> {
            #[allow(dead_code, reason = "some are filled by a scanner, through `set`")]
            $vis fn of(object: $crate::wire::Json<'a>) -> Self {
                let mut shape = Self::default();
                for (key, value) in object.members() {
                    shape.set(&key, value);
                }
                shape
            }

            #[inline]
            $vis fn set(&mut self, key: &str, value: $crate::wire::Json<'a>) {
                match key {
                    $($keys => self.$field = value,)*
                    _ => {}
                }
            }
        }
    };
}
pub(crate) use shape;

impl<'a> Json<'a> {
    /// Of repeated keys the last counts, as it does for JavaScript and Python.
    #[inline]
    pub fn get(self, name: &str) -> Self {
        self.fields([name])[0]
    }

    /// Whether the member is there, even as `null`.
    #[inline]
    pub fn has(self, name: &str) -> bool {
        self.get(name).is_present()
    }

    /// The first of these members that has a value.
    pub fn first(self, names: &[&str]) -> Self {
        names.iter().map(|name| self.get(name)).find(|value| !value.is_blank()).unwrap_or_default()
    }

    /// Follows a path of members, such as `["info", "config"]`.
    pub fn at(self, path: &[&str]) -> Self {
        path.iter().fold(self, |value, name| value.get(name))
    }

    /// Several members in one pass over the object.
    #[inline]
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Self; N] {
        let mut found = [Self::NULL; N];
        for (node, nodes) in Children::of(self, '{') {
            let slot = match node.key_has_escapes {
                true => self.position_of_escaped(&node, &names),
                false => (0..N).find(|&slot| self.is_named(&node, names[slot])),
            };
            if let Some(slot) = slot {
                found[slot] = self.child(&node, nodes);
            }
        }
        found
    }

    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        Children::of(self, '{').map(
            #[inline(always)]
            move |(node, nodes)| (self.key(&node), self.child(&node, nodes)),
        )
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        Children::of(self, '[').map(move |(node, nodes)| self.child(&node, nodes))
    }

    /// An array's first item.
    pub fn head(self) -> Self {
        self.items().next().unwrap_or_default()
    }

    /// An array's items, or else the value alone.
    pub fn one_or_many(self) -> impl Iterator<Item = Self> {
        self.items().chain((self.is_some() && !self.is_array()).then_some(self))
    }

    #[inline(always)]
    fn child(self, node: &Node, nodes: &'a [Node]) -> Self {
        Self { text: &self.text[node.start as usize..node.end as usize], nodes }
    }

    #[inline(always)]
    fn key(self, node: &Node) -> Cow<'a, str> {
        let written = &self.text[node.key_start as usize..][..node.key_length as usize];
        if node.key_has_escapes { unescape(written, usize::MAX) } else { written.into() }
    }

    #[inline(always)]
    fn is_named(self, node: &Node, name: &str) -> bool {
        node.key_length as usize == name.len()
            && name.as_bytes().last().is_none_or(|&last| last == node.key_last_byte)
            && self.text.as_bytes()[node.key_start as usize..].starts_with(name.as_bytes())
    }

    #[cold]
    fn position_of_escaped(self, node: &Node, names: &[&str]) -> Option<usize> {
        let key = self.key(node);
        names.iter().position(|name| *name == key)
    }
}

/// A container's own nodes, each with its descendants.
struct Children<'a> {
    indexed: &'a [Node],
    /// Set while a container without an index has more. With it, whether that is an object.
    scanning: Option<(Scanner<'a>, bool)>,
}

impl<'a> Children<'a> {
    #[inline(always)]
    fn of(container: Json<'a>, open: char) -> Self {
        let fits = container.text.starts_with(open);
        let scanning = (fits && container.nodes.is_empty()).then(|| (Scanner::new(container.text), open == '{'));
        Self { indexed: if fits { container.nodes } else { &[] }, scanning }
    }

    #[inline(never)]
    fn scan(&mut self) -> Option<Node> {
        let (mut scanner, is_object) = self.scanning.take()?;
        let mut node = Node::default();
        if !b"{[,".iter().any(|&before| scanner.eat(before)) {
            return None;
        }
        if is_object {
            scanner.peek().ok()?;
            node.key_start = u32::try_from(scanner.position() + 1).ok()?;
            let key = scanner.key().ok()?;
            (node.key_length, node.key_has_escapes) = (key.len() as u32, key.contains('\\'));
            node.key_last_byte = key.bytes().last().unwrap_or_default();
        }
        let length = scanner.value().ok()?.text.len();
        node.end = u32::try_from(scanner.position()).ok()?;
        node.start = node.end - length as u32;
        self.scanning = Some((scanner, is_object));
        Some(node)
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = (Node, &'a [Node]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Some((node, rest)) = self.indexed.split_first() else {
            return self.scanning.is_some().then(|| self.scan())?.map(|node| (node, &[][..]));
        };
        let (descendants, later) = rest.split_at(node.descendants as usize);
        self.indexed = later;
        Some((*node, descendants))
    }
}
