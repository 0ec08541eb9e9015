//! Compares a draft's files with its source's live table, and builds the table that the draft would have. An upload
//! belongs to its path and bytes rather than to its draft, so a new draft carries on where a killed one stopped.

use crate::confinement;
use crate::publish::content::{self, Content};
use crate::publish::{chunking, paths, upload};
use crate::store::draft_files::{self, Batch};
use crate::store::drafts::Draft;
use crate::store::sources::LiveSource;
use crate::store::{Tx, bodies, packs, tables};
use newsstand_http::media;
use newsstand_model::api::drafts::{DraftFile, DraftPlan};
use newsstand_model::api::releases::ChangeKind;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::{File, Location, Pack};
use newsstand_model::format::guard::Protection;
use newsstand_model::format::keys::ObjectKind;
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::limits::PACKED_FILE_BYTES;
use newsstand_model::limits::PART_FILES;
use newsstand_model::units::Version;
use std::collections::{BTreeMap, BTreeSet};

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
    /// What the draft says of it, if it is to be uploaded in chunks.
    chunked: Option<Box<DraftFile>>,
}

impl Compared {
    fn is_missing(&self) -> bool {
        self.after.location == NOWHERE
    }
}

/// What to do about files that have not been uploaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Uploads {
    Required,
    /// Takes every missing or movable file as uploaded. Such a table may be counted and compared, but not served.
    Assumed,
}

/// The most that gzip is expected to shrink text by.
const BEST_COMPRESSION: u64 = 20;
const LISTED_UNPROTECTED: usize = 50;

/// What all of a draft's batches are compared with.
pub struct Comparison<'a> {
    tx: &'a Tx<'a>,
    source: &'a LiveSource,
    draft: &'a Draft,
    floor: Version,
    lost: BTreeSet<String>,
    packs: Vec<(String, String, String)>,
    has_legacy_bodies: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(tx: &'a Tx<'a>, source: &'a LiveSource, draft: &'a Draft) -> Result<Self> {
        let floor = tables::version_floor(tx)?;
        let lost = bodies::lost_keys(tx)?;
        let has_legacy_bodies = bodies::any_legacy(tx)?;
        Ok(Self { tx, source, draft, floor, lost, packs: packs::ranges(tx)?, has_legacy_bodies })
    }

    fn prefix(&self) -> Option<&str> {
        self.draft.prefix.as_deref()
    }

    fn can_be_packed(&self, file: &Compared) -> bool {
        Pack::may_hold(&file.path, file.after.size, file.after.headers, self.prefix())
    }

    /// The least that a missing file can take in KV.
    fn least_bytes(&self, file: &Compared) -> u64 {
        let content_type = media::content_type(&file.path);
        let is_text = ["text/", "json", "xml", "javascript", "wasm"].iter().any(|kind| content_type.contains(kind));
        if is_text && file.after.size <= PACKED_FILE_BYTES {
            file.after.size / BEST_COMPRESSION
        } else {
            file.after.size
        }
    }

    /// One file of the draft's list, if the list has it. It is an error if it has not been uploaded.
    pub fn file(&self, id: &str, path: &str) -> Result<Option<File>> {
        let listed = content::draft_file(self.tx, id, path)?.map(|file| (path.to_owned(), file));
        match self.compare(&listed.into_iter().collect())?.pop() {
            Some(file) if file.is_missing() => {
                Err(Code::Conflict.because(format!("{path:?} has not been uploaded yet.")))
            }
            file => Ok(file.map(|file| file.after)),
        }
    }

    fn compare(&self, batch: &Batch) -> Result<Vec<Compared>> {
        let Self { tx, source, .. } = *self;
        let mut compared = Vec::with_capacity(batch.len());
        for (path, file) in batch {
            let content: Content = content::content_of(path, file)?;
            let replaced = source.table.get(path, tx)?;
            let before = replaced.filter(|before| before.is_served(tx.now));
            let is_intact = |file: &File| self.lost.is_empty() || !self.lost.contains(&file.key(path));
            // A file that becomes the source's rules is compiled as it is uploaded, so it must be uploaded again.
            let keeps_role = RulesFile::at(path, self.prefix()) == RulesFile::at(path, source.table.prefix.as_deref());
            let same = before.filter(|before| content.is_in(before) && is_intact(before) && keeps_role);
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
            let chunked = file.chunks.is_some().then(|| Box::new(file.clone()));
            compared.push(Compared {
                path: path.clone(),
                after,
                change,
                is_edit: change.is_some(),
                is_movable,
                chunked,
            });
        }
        self.find_in_packs(&mut compared)?;
        self.find_in_own_keys(&mut compared)?;
        self.find_manifests(&mut compared)?;
        self.find_in_earlier_release(&mut compared)?;
        Ok(compared)
    }

    /// Gives each file that is still missing the pack that had it when the draft was opened. A pack that was adopted has
    /// no list of its files, so only a table can say what is in it.
    fn find_in_earlier_release(&self, compared: &mut [Compared]) -> Result<()> {
        let Self { tx, source, draft, .. } = *self;
        if draft.opened_on == source.state.release || !compared.iter().any(Compared::is_missing) {
            return Ok(());
        }
        let earlier = tables::get(tx, draft.opened_on)?.unwrap_or_default();
        for file in compared.iter_mut().filter(|file| file.is_missing() && self.can_be_packed(file)) {
            let found = earlier.get(&file.path, tx)?.filter(|found| found.sha256 == file.after.sha256);
            if let Some(found) = found.filter(|found| found.pack().is_some())
                && content::is_usable(tx, &file.path, &found)?
            {
                file.after.location = found.location;
                file.after.size = found.size;
            }
        }
        Ok(())
    }

    /// Gives each file that is missing or movable the newest pack that has it.
    fn find_in_packs(&self, compared: &mut [Compared]) -> Result<()> {
        let mut sought: Vec<_> = compared
            .iter_mut()
            .filter(|file| (file.is_missing() || file.is_movable) && self.can_be_packed(file))
            .collect();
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
            let blob = find(blob(file), upload::blob_metadata_digest(path, self.prefix(), headers))
                .map(|written| Location::Blob { written });
            let is_source_rules = RulesFile::at(path, self.prefix()) != RulesFile::at(path, None);
            file.after.location = blob.or_else(|| legacy().filter(|_| !is_source_rules)).unwrap_or(NOWHERE);
        }
        Ok(())
    }

    /// Gives each file that is still missing, and is listed with chunks, the newest manifest of its bytes and headers.
    fn find_manifests(&self, compared: &mut [Compared]) -> Result<()> {
        for file in compared.iter_mut().filter(|file| file.is_missing() && file.chunked.is_some()) {
            let found = chunking::find_manifest(self.tx, &file.after.sha256, file.after.headers)?;
            file.after.location = found.map_or(NOWHERE, |written| Location::Chunked { written });
        }
        Ok(())
    }

    /// Visits each batch of a draft that comes after the path `after`, with each live path that the draft removes.
    /// The paths past its last batch are removed only if its list is complete.
    fn walk(
        &self,
        id: &str,
        after: &str,
        visit: &mut dyn FnMut(Vec<Compared>) -> Result<()>,
        remove: &mut dyn FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let draft = self.draft;
        let nothing = Table::default();
        let mut from = [after, "\0"].concat();
        let mut live = if draft.merge { &nothing } else { &self.source.table }.files(&from, self.tx).peekable();
        loop {
            let batch = draft_files::batch_from(self.tx, id, &from)?;
            let last = batch.as_ref().and_then(|batch| batch.keys().next_back());
            let is_within = |path: &String| last.map_or(draft.is_complete, |last| path <= last);
            while let Some(listed) = live.next_if(|listed| listed.as_ref().map_or(true, |(path, _)| is_within(path))) {
                let (path, file) = listed?;
                if file.is_served(self.tx.now) && batch.as_ref().is_none_or(|batch| !batch.contains_key(&path)) {
                    remove(path)?;
                }
            }
            let (Some(batch), Some(last)) = (&batch, last) else { return Ok(()) };
            visit(self.compare(batch)?)?;
            from = [last, "\0"].concat();
        }
    }

    /// What the draft's files after the path `after` would change, and the least that the missing ones will take in KV.
    /// The bodies that they rely on are held for the draft.
    pub fn plan(&self, id: &str, after: &str) -> Result<(DraftPlan, u64)> {
        let draft = self.draft;
        let protection = Protection::of(&*self.tx.settings()?);
        let guard = draft.guard.clone().beyond(&protection);
        let mut bytes = 0;
        let mut plan = DraftPlan::default();
        let mut removed = Vec::new();
        let mut removed_count = 0;
        let others = paths::of_other_sources(self.tx, &draft.source)?;
        let mut blobs = BTreeSet::new();
        let mut chunks = BTreeSet::new();
        let mut visit = |compared: Vec<Compared>| {
            let mut held = BTreeSet::new();
            let mut last_pack = None;
            for file in compared {
                let pack = file.after.pack();
                if file.is_missing() {
                    let metadata_digest = upload::blob_metadata_digest(&file.path, self.prefix(), file.after.headers);
                    let is_first = blobs.insert(file.after.sha256.to_string() + &metadata_digest);
                    if let Some(listed) = &file.chunked {
                        let numbers = plan.missing_chunks.entry(file.path.clone()).or_default();
                        for (number, chunk) in chunking::listed_chunks(self.tx, listed)?.into_iter().enumerate() {
                            if let Some(stored) = chunk.stored {
                                held.insert(stored.key());
                            } else if chunks.insert(chunk.sha256.0) {
                                numbers.push(number);
                                bytes += chunk.size;
                            }
                        }
                    } else if is_first {
                        bytes += self.least_bytes(&file);
                    }
                    plan.missing.push(file.path.clone());
                } else if pack.is_none() || pack != last_pack {
                    held.insert(file.after.key(&file.path));
                    last_pack = pack;
                }
                if file.is_movable {
                    plan.movable.push(file.path.clone());
                }
                if plan.unprotected.len() < LISTED_UNPROTECTED
                    && guard.is_broken_by(&protection, &file.path, self.tx.unicode_forms())
                {
                    plan.unprotected.push(file.path.clone());
                }
                if let Some(change) = file.change {
                    plan.counts.count(change);
                }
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
        let mut remove = |path: String| {
            confinement::check_path(self.tx, &path)?;
            removed_count += 1;
            removed.extend((removed.len() < PART_FILES).then_some(path));
            Ok(())
        };
        self.walk(id, after, &mut visit, &mut remove)?;
        plan.removed = removed;
        plan.counts.removed = removed_count;
        plan.writes_needed = (blobs.len() + chunks.len()) as u64;
        Ok((plan, bytes))
    }

    /// The draft's table. A draft that merges gets a table of its own files alone, to be laid over the source's.
    pub fn build(&self, id: &str, uploads: Uploads) -> Result<Table> {
        let Self { tx, draft, .. } = *self;
        let forecast = uploads == Uploads::Assumed;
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
        self.walk(id, "", &mut visit, &mut |path| builder.borrow_mut().set(path, None))?;
        match first_missing {
            Some(first) => {
                Err(Code::Conflict.because(format!("Upload the missing files first: {missing}, such as {first:?}.")))
            }
            None => Ok(Table {
                prefix: draft.prefix.clone(),
                shared_assets: draft.shared_assets.clone(),
                ..builder.into_inner().finish()?
            }),
        }
    }
}
