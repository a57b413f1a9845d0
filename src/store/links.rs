//! The `links` tables: the origins of a part's calls, and what files told of each other.

use anyhow::{Context, Result};
use arrow_array::Int64Array;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::encode::{self, Columns, keys, texts, values};
use super::table::{Group, Table};
use super::{Folder, Part, Store, Writer};
use crate::capture::links::{Link, Links};
use crate::model::{Key, Origin};

const GROUP_ROWS: usize = 10_000;

fn origins(name: &str, origins: impl Iterator<Item = Option<Origin>>) -> <Columns as IntoIterator>::Item {
    values(name, origins.map(|origin| origin.map(|Origin(name)| name.cast_signed())).collect::<Int64Array>())
}

fn read_origins(groups: &[Group], name: &str) -> Result<Vec<Option<Origin>>> {
    let numbers = groups.iter().map(|group| group.array::<Int64Array>(name)).flatten_ok();
    numbers.map_ok(|number| number.map(|number| Origin(number.cast_unsigned()))).collect()
}

fn link_columns(links: &[&Link]) -> Result<Columns> {
    let news: Vec<_> = links.iter().map(|link| serde_json::to_string(&link.news)).try_collect()?;
    Ok(vec![
        origins("name", links.iter().map(|link| Some(link.name))),
        origins("origin", links.iter().map(|link| link.origin)),
        origins("answers", links.iter().map(|link| link.is_result().then_some(link.name))),
        keys("turn", links.iter().map(|link| link.turn.as_ref().map(|turn| turn.id))),
        texts("state", news.iter().map(|news| Some(&**news))),
    ])
}

impl Writer {
    /// Stages the origins of a part's calls, and says whether there are any. They are not a column of `calls`,
    /// whose files must all have the same columns.
    pub(super) fn stage_origins(&self, file: &str, of_calls: &[Option<Origin>]) -> Result<bool> {
        let has_origins = of_calls.iter().any(Option::is_some);
        if has_origins {
            encode::write(&self.staged(Folder::Links, file), of_calls.len(), GROUP_ROWS, |rows| {
                Ok(vec![origins("origin", of_calls[rows].iter().copied())])
            })?;
        }
        Ok(has_origins)
    }

    /// Stages links, each once, with the turns that they follow.
    pub fn stage_links(&self, links: &[Link]) -> Result<Option<Part>> {
        if links.is_empty() {
            return Ok(None);
        }
        let (file, links) = (Self::fresh_name(), links.iter().unique_by(|link| link.identity()).collect_vec());
        let path = self.staged(Folder::Links, &file);
        encode::write(&path, links.len(), GROUP_ROWS, |rows| link_columns(&links[rows]))?;
        self.stage_turns(&file, links.iter().filter_map(|link| link.turn.as_deref()))?;
        let bytes = links.iter().map(|link| link.bytes()).sum();
        Ok(Some(Part { file, rows: links.len(), bytes, layers: Vec::new(), has_origins: false }))
    }
}

/// Where the stored links are, without what they say.
#[derive(Default)]
pub struct Catalogue {
    /// Under each name: the part, the row and the origin.
    named: HashMap<Origin, Vec<(usize, usize, Option<Origin>)>>,
    /// The parts that hold results.
    pub with_results: Vec<usize>,
}

impl Catalogue {
    pub fn has(&self, name: Origin) -> bool {
        self.named.contains_key(&name)
    }
}

impl Store {
    fn links_table(&self, part: &Part) -> Result<Table> {
        Table::open(self.path(Folder::Links, &part.file))
    }

    /// The origins of a part's calls at these rising rows, or of all. Empty if the part has none.
    pub fn origins_of(&self, part: &Part, rows: Option<&[usize]>) -> Result<Vec<Option<Origin>>> {
        if part.has_origins {
            read_origins(&self.links_table(part)?.read(&[], rows)?, "origin")
        } else {
            Ok(Vec::new())
        }
    }

    /// The links at these rising rows of one of the manifest's `links`, or all of them.
    pub fn links_of(&self, part: &Part, rows: Option<&[usize]>) -> Result<Vec<Link>> {
        let (groups, turns) = (self.links_table(part)?.read(&[], rows)?, self.turns(part)?);
        let mut names = read_origins(&groups, "name")?.into_iter().flatten().zip(read_origins(&groups, "origin")?);
        let mut links = Vec::new();
        for group in &groups {
            let (turn, news) = (group.texts("turn")?, group.texts("state")?);
            for (row, (name, origin)) in (0..group.len()).zip(&mut names) {
                let turn = turn.get(row).map(str::parse::<Key>).transpose()?;
                let turn = turn.map(|id| turns.get(&id).cloned().context("a link's turn is missing")).transpose()?;
                links.push(Link { name, origin, turn, news: serde_json::from_str(news.get(row).unwrap_or_default())? });
            }
        }
        Ok(links)
    }

    pub fn catalogue(&self) -> Result<Catalogue> {
        let mut catalogue = Catalogue::default();
        for (position, part) in self.manifest.links.iter().enumerate() {
            let groups = self.links_table(part)?.read(&["name", "origin", "answers"], None)?;
            let names = read_origins(&groups, "name")?.into_iter().flatten().zip(read_origins(&groups, "origin")?);
            for (row, (name, origin)) in names.enumerate() {
                catalogue.named.entry(name).or_insert_with(|| Vec::with_capacity(1)).push((position, row, origin));
            }
            catalogue
                .with_results
                .extend(read_origins(&groups, "answers")?.iter().any(Option::is_some).then_some(position));
        }
        Ok(catalogue)
    }

    /// The links with these names and all that they start from, if they are `wanted`.
    pub fn links(
        &self,
        catalogue: &Catalogue,
        mut names: Vec<Origin>,
        wanted: impl Fn(&Link) -> bool,
    ) -> Result<Links> {
        let (mut seen, mut places) = (HashSet::default(), Vec::new());
        while let Some(name) = names.pop() {
            for &(part, row, origin) in catalogue.named.get(&name).filter(|_| seen.insert(name)).into_iter().flatten() {
                places.push((part, row));
                names.extend(origin);
            }
        }
        places.sort_unstable();
        let read = |places: &[(usize, usize)]| {
            self.links_of(&self.manifest.links[places[0].0], Some(&places.iter().map(|(_, row)| *row).collect_vec()))
        };
        places.chunk_by(|one, other| one.0 == other.0).map(read).flatten_ok().filter_ok(wanted).collect()
    }
}
