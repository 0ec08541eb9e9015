//! Compares a draft's files with its source's live table, and builds the table that the draft would have. An upload
//! belongs to its path and bytes rather than to its draft, so a new draft carries on where a killed one stopped.

use crate::publish::content::{self, Content};
use crate::publish::{paths, upload};
use crate::store::draft_files::{self, Chunk};
use crate::store::drafts::Draft;
use crate::store::sources::LiveSource;
use crate::store::{Tx, bodies, packs, tables};
use newsstand_model::api::drafts::DraftPlan;
use newsstand_model::api::releases::ChangeKind;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::{File, Location, Pack};
use newsstand_model::format::keys::ObjectKind;
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::limits::PART_FILES;
use newsstand_model::units::Version;
use std::collections::{BTreeMap, BTreeSet};

/// A pack is sparse when its live files fill less than one in this many of its bytes.
const SPARSE: u64 = 4;
const MOST_SPARSE_PACKS: usize = 1_000;
/// Stands for the location of a file that has not been uploaded.
const NOWHERE: Location = Location::Blob { written: 0 };

/// One file of a draft, beside the source's live table.
pub struct Compared {
    pub path: String,
    pub after: File,
    change: Option<ChangeKind>,
    /// Whether `after` differs from the live entry at all, even if only in its location.
    is_edit: bool,
    /// Whether it is unchanged, but still in a pack that is mostly dead.
    is_movable: bool,
}

impl Compared {
    fn is_missing(&self) -> bool {
        self.after.location == NOWHERE
    }
}

/// What all of a draft's chunks are compared with.
pub struct Comparison<'a> {
    tx: &'a Tx<'a>,
    source: &'a LiveSource,
    floor: Version,
    lost: BTreeSet<String>,
    packs: Vec<(String, String, String)>,
    has_legacy_bodies: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(tx: &'a Tx<'a>, source: &'a LiveSource) -> Result<Self> {
        let floor = tables::version_floor(tx)?;
        let lost = bodies::lost_keys(tx)?;
        let has_legacy_bodies = bodies::any_legacy(tx)?;
        Ok(Self { tx, source, floor, lost, packs: packs::ranges(tx)?, has_legacy_bodies })
    }

    pub fn compare(&self, chunk: &Chunk) -> Result<Vec<Compared>> {
        let Self { tx, source, .. } = *self;
        let mut compared = Vec::with_capacity(chunk.len());
        for (path, file) in chunk {
            let content: Content = content::content_of(path, file)?;
            let replaced = source.table.get(path, tx)?;
            let before = replaced.filter(|before| before.is_served(tx.now));
            let is_intact = |file: &File| self.lost.is_empty() || !self.lost.contains(&file.key(path));
            let same = before.filter(|before| content.is_in(before) && is_intact(before));
            let after = match same {
                Some(same) => File { expires: content.expires, ..same },
                None => content.next_entry(replaced.as_ref(), self.floor, tx.seconds(), NOWHERE),
            };
            let change = match before {
                None => Some(ChangeKind::Added),
                Some(before) => before.differs_from(&after).then_some(ChangeKind::Changed),
            };
            let sparse = &source.state.sparse_packs;
            let is_movable =
                !sparse.is_empty() && same.is_some_and(|same| sparse.binary_search(&same.key(path)).is_ok());
            compared.push(Compared { path: path.clone(), after, change, is_edit: change.is_some(), is_movable });
        }
        self.find_in_packs(&mut compared)?;
        self.find_in_own_keys(&mut compared)?;
        Ok(compared)
    }

    /// Gives each file that is missing or movable the newest pack that has it.
    fn find_in_packs(&self, compared: &mut [Compared]) -> Result<()> {
        let can_be_packed = |file: &Compared| Pack::may_hold(&file.path, file.after.size, file.after.headers);
        let mut sought: Vec<_> =
            compared.iter_mut().filter(|file| (file.is_missing() || file.is_movable) && can_be_packed(file)).collect();
        for (key, first, last) in &self.packs {
            let range =
                sought.partition_point(|file| file.path < *first)..sought.partition_point(|file| file.path <= *last);
            let Some(within) = sought.get_mut(range).filter(|within| !within.is_empty()) else { continue };
            let packed = packs::files(self.tx, key)?;
            for file in within {
                let found = packed.get(&file.path)?.flatten().filter(|found| found.sha256 == file.after.sha256);
                if let Some(found) = found.filter(|found| found.written() > file.after.written()) {
                    file.after.location = found.location;
                    file.after.size = found.size;
                    file.is_edit = true;
                    file.is_movable = false;
                }
            }
        }
        Ok(())
    }

    /// Gives each file that is still missing a blob with its bytes and headers, or its own key of format 1.
    fn find_in_own_keys(&self, compared: &mut [Compared]) -> Result<()> {
        let blob = |file: &Compared| ObjectKind::Blob.name(&file.after.sha256.0);
        let mut names: Vec<_> = compared.iter().filter(|file| file.is_missing()).map(blob).collect();
        names.extend(
            compared.iter().filter(|file| file.is_missing() && self.has_legacy_bodies).map(|file| file.path.clone()),
        );
        if names.is_empty() {
            return Ok(());
        }
        let mut stored = BTreeMap::new();
        for (name, number, sha256, metadata_digest) in bodies::stored_under(self.tx, &names)? {
            stored.insert([name, sha256.unwrap_or_default(), metadata_digest].join("\n"), number);
        }
        for file in compared.iter_mut().filter(|file| file.is_missing() && !stored.is_empty()) {
            let File { sha256, headers, .. } = file.after;
            let path = &file.path;
            let find =
                |name, metadata_digest| stored.get(&[name, sha256.to_string(), metadata_digest].join("\n")).copied();
            let legacy = || {
                find(path.clone(), upload::legacy_metadata_digest(headers)).map(|number| Location::Legacy { number })
            };
            let blob =
                find(blob(file), upload::blob_metadata_digest(path, headers)).map(|written| Location::Blob { written });
            file.after.location = blob.or_else(legacy).unwrap_or(NOWHERE);
        }
        Ok(())
    }

    /// Visits each chunk of a draft that comes after the path `after`, with each live path that the draft removes.
    /// The paths past its last chunk are removed only if its list is complete.
    fn walk(
        &self,
        (id, draft): (&str, &Draft),
        after: &str,
        visit: &mut dyn FnMut(Vec<Compared>) -> Result<()>,
        remove: &mut dyn FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let nothing = Table::default();
        let mut from = [after, "\0"].concat();
        let mut live = if draft.merge { &nothing } else { &self.source.table }.files(&from, self.tx).peekable();
        loop {
            let chunk = draft_files::chunk_from(self.tx, id, &from)?;
            let last = chunk.as_ref().and_then(|chunk| chunk.keys().next_back());
            let is_within = |path: &String| last.map_or(draft.is_complete, |last| path <= last);
            while let Some(listed) = live.next_if(|listed| listed.as_ref().map_or(true, |(path, _)| is_within(path))) {
                let (path, file) = listed?;
                if file.is_served(self.tx.now) && chunk.as_ref().is_none_or(|chunk| !chunk.contains_key(&path)) {
                    remove(path)?;
                }
            }
            let (Some(chunk), Some(last)) = (&chunk, last) else { return Ok(()) };
            visit(self.compare(chunk)?)?;
            from = [last, "\0"].concat();
        }
    }

    /// What the draft's files after the path `after` would change. The bodies that they rely on are held for the draft.
    pub fn plan(&self, id: &str, draft: &Draft, after: &str) -> Result<DraftPlan> {
        let mut plan = DraftPlan::default();
        let mut removed = Vec::new();
        let mut removed_count = 0;
        let others = paths::other_sources_tables(self.tx, &draft.source)?;
        let mut blobs = BTreeSet::new();
        let mut visit = |compared: Vec<Compared>| {
            let mut held = BTreeSet::new();
            let mut last_pack = None;
            for file in compared {
                let pack = pack_of(&file.after);
                if file.is_missing() {
                    blobs.insert(
                        file.after.sha256.to_string() + &upload::blob_metadata_digest(&file.path, file.after.headers),
                    );
                    plan.missing.push(file.path.clone());
                } else if pack.is_none() || pack != last_pack {
                    held.insert(file.after.key(&file.path));
                    last_pack = pack;
                }
                plan.movable.extend(file.is_movable.then(|| file.path.clone()));
                file.change.into_iter().for_each(|change| plan.counts.count(change));
                match file.change {
                    Some(ChangeKind::Added) => {
                        paths::refuse_conflict(self.tx, &file.path, &others).map(|()| plan.added.push(file.path))?
                    }
                    Some(_) => plan.changed.push(file.path),
                    None => {}
                }
            }
            draft_files::hold(self.tx, id, &held.into_iter().collect::<Vec<_>>())
        };
        let mut remove = |path| {
            removed_count += 1;
            removed.extend((removed.len() < PART_FILES).then_some(path));
            Ok(())
        };
        self.walk((id, draft), after, &mut visit, &mut remove)?;
        plan.removed = removed;
        plan.counts.removed = removed_count;
        plan.writes_needed = blobs.len() as u64;
        Ok(plan)
    }

    /// The draft's table. A draft that merges gets a table of its own files alone, to be laid over the source's.
    /// A `forecast` takes every missing or movable file as uploaded, and is only good for counting segments.
    pub fn build(&self, id: &str, draft: &Draft, forecast: bool) -> Result<Table> {
        let tx = self.tx;
        let nothing = Table::default();
        let builder = TableBuilder::unexpired(tx, if draft.merge { &nothing } else { &self.source.table }, tx.now)?;
        let builder = std::cell::RefCell::new(builder);
        let mut missing = 0;
        let mut first_missing = None;
        let mut visit = |compared: Vec<Compared>| {
            for mut file in compared {
                if file.is_missing() && !forecast {
                    missing += 1;
                    first_missing.get_or_insert(file.path);
                } else if file.is_edit || draft.merge || (forecast && file.is_movable) {
                    file.after.location = if forecast && file.is_movable { NOWHERE } else { file.after.location };
                    builder.borrow_mut().set(file.path, Some(file.after))?;
                }
            }
            Ok(())
        };
        self.walk((id, draft), "", &mut visit, &mut |path| builder.borrow_mut().set(path, None))?;
        match first_missing {
            Some(first) => {
                Err(Code::Conflict.because(format!("Upload the missing files first: {missing}, such as {first:?}.")))
            }
            None => builder.into_inner().finish(),
        }
    }
}

fn pack_of(file: &File) -> Option<Pack> {
    if let Location::Packed { pack, .. } = file.location { Some(pack) } else { None }
}

/// The keys of the packs of which a table uses little, in order. The next publish moves their files to new packs.
pub fn sparse_packs(tx: &Tx, table: &Table) -> Result<Vec<String>> {
    let mut used = BTreeMap::<Pack, u64>::new();
    for listed in table.files("", tx) {
        if let (_, File { location: Location::Packed { pack, length, .. }, .. }) = listed? {
            *used.entry(pack).or_default() += u64::from(length);
        }
    }
    let sparse = used.into_iter().filter(|(pack, used)| used * SPARSE < u64::from(pack.size)).take(MOST_SPARSE_PACKS);
    Ok(sparse.map(|(pack, _)| pack.key()).collect::<BTreeSet<_>>().into_iter().collect())
}
