//! A set of files on its way to being a release. Visitors see nothing until the commit, which is the last request, so
//! the tool can be stopped at any point; and it keeps no state, because the Worker knows what is still missing.

use super::api::{Api, Reply, escape};
use super::chunks::{self, CHUNK_BYTES};
use super::delivery;
use super::history::{self, Edition};
use super::packer::{Parcel, Parcels};
use super::plan::Plan;
use super::shared_assets;
use super::transfer;
use super::upload::{Details, Files, Place, Upload};
use crate::output::report::count;
use crate::output::terminal;
use crate::problem::Problem;
use anyhow::{Context, Result};
use indicatif::HumanCount;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Commit, Committed, DraftFile, DraftFiles, DraftPart, DraftPlan, NewDraft};
use newsstand_model::format::routes::Routes;
use newsstand_model::limits::{INDEX_BYTES, PACKED_FILE_BYTES, PART_FILES};
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::path::Path;

pub struct Draft<'a> {
    pub files: &'a Files,
    pub source: &'a str,
    pub merge: bool,
    /// The folder that the source is confined to, and whose `_headers` and `_redirects` are its rules.
    pub prefix: Option<&'a str>,
    /// The routes that the files were written for. The Worker serves none of them with less protection.
    pub routes: Option<&'a Routes>,
    /// Replaces the open draft of this name.
    pub name: Option<String>,
    pub note: Note,
    /// If today's writes are too few, uploads what they allow instead of refusing.
    pub upload_what_fits: bool,
}

/// A draft that the Worker has, and what was uploaded for it.
#[derive(Default)]
pub struct Staged<'a> {
    pub id: String,
    pub plan: Plan<'a>,
    pub uploaded_files: usize,
    pub uploaded_bytes: u64,
    pub upload_writes: usize,
}

/// The Worker's answers to a draft's list.
struct Listing<'a> {
    /// `None` after a dry run.
    id: Option<String>,
    plan: Plan<'a>,
    /// Unchanged files to upload again, so that the packs that they keep alive can go.
    movable: Vec<String>,
    /// The numbers of the chunks to upload, by path.
    missing_chunks: BTreeMap<String, Vec<usize>>,
    /// The KV writes of the commit alone. A Worker of format 1 does not give them, and takes no packs.
    commit_writes: Option<u64>,
}

#[derive(PartialEq)]
enum Purpose {
    DryRun,
    Upload,
}

impl<'a> Draft<'a> {
    /// A draft that replaces all the files of a source.
    pub fn new(files: &'a Files, source: &'a str) -> Self {
        Self {
            files,
            source,
            merge: false,
            prefix: None,
            routes: None,
            name: None,
            note: Note::default(),
            upload_what_fits: false,
        }
    }

    /// What the draft would change. Its cost is that of uploading each file singly.
    pub fn compare(&self, api: &Api) -> Result<Plan<'a>> {
        Ok(self.list(api, Purpose::DryRun)?.plan)
    }

    /// What the draft would change, with its exact cost, which takes building the packs.
    pub fn forecast(&self, api: &Api) -> Result<Plan<'a>> {
        let mut listing = self.list(api, Purpose::DryRun)?;
        self.pack(&mut listing, &Files::default())?;
        Ok(listing.plan)
    }

    /// Opens the draft, and uploads what the Worker lacks.
    pub fn stage(&self, api: &Api) -> Result<Staged<'a>> {
        let mut listing = self.list(api, Purpose::Upload)?;
        let downloads = tempfile::tempdir().context("Cannot make a temporary folder")?;
        let unlisted = self.fetch_unlisted(api, &listing.movable, downloads.path())?;
        let parcels = self.pack(&mut listing, &unlisted)?;
        let Listing { id, plan, missing_chunks, .. } = listing;
        if let Some(shortfall) = plan.shortfall().filter(|_| !self.upload_what_fits) {
            return Err(Problem::new("quota", shortfall).into());
        }
        let id = id.context("The Worker opened no draft.")?;
        self.tell_of_stored_chunks(&missing_chunks);
        let today: Vec<_> = parcels.list.iter().take(plan.writes_left.unwrap_or(usize::MAX)).collect();
        delivery::send(api, &route(&id), &parcels, &today)
            .context("Nothing was published, and a rerun uploads only what is still missing")?;
        Ok(Staged {
            id,
            plan,
            uploaded_files: today.iter().map(|parcel| parcel.files).sum(),
            uploaded_bytes: today.iter().map(|parcel| parcel.bytes).sum(),
            upload_writes: today.len(),
        })
    }

    /// Says so if a large file is partly there already, from an upload that stopped or from an earlier version.
    fn tell_of_stored_chunks(&self, missing_chunks: &BTreeMap<String, Vec<usize>>) {
        for (path, missing) in missing_chunks {
            let all = self.files.get(path).map_or(0, |upload| upload.size.div_ceil(CHUNK_BYTES) as usize);
            if missing.len() < all {
                terminal::tell(&format!("{path} needs {} of its {all} chunks uploaded.", missing.len()));
            }
        }
    }

    /// Sends the list, in as many parts as it takes.
    fn list(&self, api: &Api, purpose: Purpose) -> Result<Listing<'a>> {
        if self.files.iter().any(chunks::is_chunked) {
            api.require_format(3, "Files over 25 MiB")?;
        }
        let mut rest = self.files.iter().peekable();
        let DraftPart { files, more } = next_part(&mut rest)?;
        let request = NewDraft {
            files,
            more,
            source: Some(self.source.into()),
            merge: Some(self.merge),
            // A dry run of more than one part has to open a draft, which must not replace the one of its name.
            dry_run: Some(purpose == Purpose::DryRun && !more),
            name: self.name.clone().filter(|_| purpose == Purpose::Upload),
            message: self.note.message.clone(),
            author: self.note.author.clone(),
            prefix: self.prefix.map(String::from),
            routes: self.routes.cloned(),
            // An older Worker would refuse the member.
            shared_assets: if self.merge || api.format()? < 3 { Vec::new() } else { shared_assets::find(self.files) },
        };
        let mut answer: DraftPlan = api.post("drafts", &request)?.parse()?;
        let mut id = answer.draft.clone();
        let mut plan = Plan::default();
        let mut movable = Vec::new();
        let mut missing_chunks = BTreeMap::new();
        loop {
            movable.append(&mut answer.movable);
            missing_chunks.append(&mut answer.missing_chunks);
            plan.extend(&mut answer, self.files)?;
            let (Some(id), Some(_)) = (&id, rest.peek()) else { break };
            answer = api.post(&format!("{}/parts", route(id)), &next_part(&mut rest)?)?.parse()?;
        }
        if let Some(id) = id.take_if(|_| purpose == Purpose::DryRun) {
            api.delete(&route(&id))?;
        }
        // A publish that changes nothing must cost nothing, so it leaves the movable files where they are.
        if plan.counts.total() == 0 {
            movable.clear();
        }
        plan.writes_needed = answer.writes_needed as usize;
        plan.writes_left = answer.writes_left.map(|left| left as usize);
        Ok(Listing { id, plan, movable, missing_chunks, commit_writes: answer.commit_writes })
    }

    /// Downloads the movable files that a merge does not list. Moving them only saves room, so one that has gone, or
    /// that the token may not read, is left where it is.
    fn fetch_unlisted(&self, api: &Api, movable: &[String], folder: &Path) -> Result<Files> {
        let unlisted: Vec<_> = movable.iter().filter(|path| !self.files.has(path)).enumerate().collect();
        let fetch = |&(number, path): &(usize, &String)| {
            let fetched = match history::read(api, path, Edition::Live) {
                Err(error) if matches!(Problem::code_of(&error), Some("not-found" | "forbidden")) => return Ok(None),
                outcome => outcome?,
            };
            let file = folder.join(number.to_string());
            // The path has been given a large file since the list was sent.
            let Some(bytes) = fetched.bytes() else { return Ok(None) };
            std::fs::write(&file, bytes).context("Cannot write to a temporary file")?;
            let details = Details::plain(Place::File(file));
            Ok(Some(Upload { path: path.as_str().into(), sha256: fetched.sha256, size: fetched.size, details }))
        };
        Ok(transfer::each("Repacking", "files", &unlisted, |_| PACKED_FILE_BYTES, fetch)?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Builds the uploads, and puts their cost in the plan.
    fn pack<'b>(&'b self, listing: &mut Listing, unlisted: &'b Files) -> Result<Parcels<'b>> {
        let Listing { plan, movable, missing_chunks, commit_writes, .. } = listing;
        let paths = plan.missing.iter().copied().chain(movable.iter().map(String::as_str));
        let mut wanted: Vec<_> = paths.filter_map(|path| self.files.get(path)).chain(unlisted.iter()).collect();
        wanted.sort_unstable_by_key(|upload| &upload.path);
        let Some(commit_writes) = *commit_writes else { return Ok(Parcels::singly(&wanted)) };
        let site_files = if self.merge { usize::MAX } else { self.files.len() };
        let mut parcels = Parcels::pack(&wanted, site_files)?;
        let chunks_of = |upload: &&'b Upload| {
            let upload = *upload;
            missing_chunks.get(&*upload.path).into_iter().flatten().map(move |&number| Parcel::chunk(upload, number))
        };
        // They go first, so that a day's share of the list never assembles a file without its chunks.
        parcels.list.splice(..0, wanted.iter().flat_map(chunks_of));
        plan.writes_needed = parcels.list.len() + commit_writes as usize;
        Ok(parcels)
    }
}

impl Staged<'_> {
    /// False if only what fits today was uploaded.
    pub fn is_complete(&self) -> bool {
        self.plan.shortfall().is_none()
    }

    pub fn commit(&self, api: &Api, request: &Commit) -> Result<Committed> {
        let explain = |error: anyhow::Error| {
            // If the answer was lost, the commit may have been made.
            let is_refusal = error.downcast_ref().is_some_and(|problem: &Problem| !problem.is_transient());
            let outcome = if is_refusal { "refused" } else { "not confirmed" };
            error.context(format!("The files are uploaded, but the commit was {outcome}"))
        };
        commit(api, &self.id, request).map_err(explain)?.parse()
    }

    /// What to say when the draft is not complete.
    pub fn postponed(&self) -> String {
        format!(
            "Not published yet: uploaded {} of {}, all that today's writes allow.\n\
             Run the same command after 00:00 UTC. Uploads are kept for 7 days.",
            HumanCount(self.uploaded_files as u64),
            count(self.plan.missing.len().max(self.uploaded_files), "file"),
        )
    }
}

pub fn route(id: &str) -> String {
    format!("drafts/{}", escape(id))
}

pub fn preview(api: &Api, id: &str) -> Result<Reply> {
    api.post(&format!("{}/preview", route(id)), &newsstand_model::api::Empty {})
}

pub fn commit(api: &Api, id: &str, request: &Commit) -> Result<Reply> {
    api.post(&format!("{}/commit", route(id)), request)
}

/// As many files as one request may list.
fn next_part<'a>(rest: &mut Peekable<impl Iterator<Item = &'a Upload>>) -> Result<DraftPart> {
    let mut files = DraftFiles::new();
    let mut bytes = 0;
    while let Some(upload) = rest.next_if(|_| files.len() < PART_FILES && bytes < INDEX_BYTES as usize / 2) {
        let Details { headers, expires, .. } = &*upload.details;
        let headers = (!headers.is_empty()).then(|| headers.clone().into_iter().collect());
        let file = DraftFile {
            sha256: upload.sha256,
            size: upload.size,
            chunks: chunks::list(upload)?,
            headers,
            expires: *expires,
        };
        bytes += serde_json::to_vec(&(&upload.path, &file))?.len();
        files.insert(upload.path.to_string(), file);
    }
    Ok(DraftPart { files, more: rest.peek().is_some() })
}
