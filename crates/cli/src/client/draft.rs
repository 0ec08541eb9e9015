//! A set of files on its way to being a release. Visitors see nothing until the commit, which is the last request, so
//! the tool can be stopped at any point; and it keeps no state, because the Worker knows what is still missing.

use super::api::{Api, Body, Headers, Reply, escape};
use super::packer::{Contents, Listed, Parcel, Parcels};
use super::transfer;
use super::upload::{Entry, Files};
use crate::output::report::count;
use crate::problem::Problem;
use anyhow::{Context, Result, anyhow};
use indicatif::HumanCount;
use newsstand_http::path::encode;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Commit, Committed, DraftFile, DraftFiles, DraftPart, DraftPlan, NewDraft, Preview};
use newsstand_model::api::releases::Counts;
use newsstand_model::limits::{INDEX_BYTES, PART_FILES};
use newsstand_model::units::{ReleaseId, Seconds};
use serde::Serialize;
use std::iter::Peekable;

pub struct Draft<'a> {
    pub files: &'a Files,
    pub source: &'a str,
    pub merge: bool,
}

/// What becomes of a draft once its files are uploaded. By default, it goes live at once.
#[derive(Default)]
pub struct Launch {
    /// Makes a preview of this name. The draft is then committed only if it has a time too.
    pub preview: Option<String>,
    pub at: Option<Seconds>,
    pub note: Note,
    /// If today's writes are too few, uploads what they allow instead of refusing.
    pub upload_what_fits: bool,
}

/// What `--json` says of a draft that is previewed or scheduled.
#[derive(Serialize)]
pub struct Pending<'a> {
    draft: &'a str,
    url: Option<&'a str>,
    at: Option<Seconds>,
    everywhere_by: Option<Seconds>,
}

/// What a draft would change, and what that costs.
#[derive(Default, Serialize)]
pub struct Plan {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub missing: Vec<String>,
    pub writes_needed: usize,
    pub writes_left: Option<usize>,
    #[serde(skip)]
    pub counts: Counts,
}

/// A draft whose list the Worker has, with the uploads that it lacks.
struct Listing<'a> {
    /// `None` after a dry run.
    id: Option<String>,
    plan: Plan,
    parcels: Parcels<'a>,
}

#[derive(Default)]
pub struct Outcome {
    pub plan: Plan,
    pub draft: String,
    /// The preview's link.
    pub url: Option<String>,
    /// `None` for a preview alone, or if only what fits today was uploaded.
    pub committed: Option<Committed>,
    /// The files that were uploaded, and the bytes and KV writes that took.
    pub uploaded: usize,
    pub bytes: u64,
    pub upload_writes: usize,
}

impl<'a> Draft<'a> {
    pub fn plan(&self, api: &Api) -> Result<Plan> {
        let Listing { id, plan, .. } = self.submit(api, &Launch::default(), true)?;
        id.map(|id| api.delete(&route(&id))).transpose()?;
        Ok(plan)
    }

    /// Sends the list, in as many parts as it takes. A dry run of more than one part has to open a draft.
    fn submit(&self, api: &Api, launch: &Launch, dry_run: bool) -> Result<Listing<'a>> {
        let mut rest = self.files.iter().peekable();
        let (files, more) = next_part(&mut rest)?;
        let source = Some(self.source.into());
        let merge = Some(self.merge);
        let dry_run = Some(dry_run && !more);
        let name = launch.preview.clone();
        let Note { message, author } = launch.note.clone();
        let request = NewDraft { files, source, merge, dry_run, more, name, message, author };
        let mut answer: DraftPlan = api.post("drafts", &request)?.parse()?;
        let id = answer.draft.clone();
        let mut plan = Plan::default();
        let mut movable = Vec::new();
        loop {
            movable.append(&mut answer.movable);
            plan.extend(&mut answer);
            let (Some(id), Some(_)) = (&id, rest.peek()) else { break };
            let (files, more) = next_part(&mut rest)?;
            answer = api.post(&format!("{}/parts", route(id)), &DraftPart { files, more })?.parse()?;
        }

        // A publish that changes nothing must cost nothing, so it leaves the movable files where they are.
        let moved = movable.iter().filter(|_| plan.counts.total() > 0);
        let find = |path| self.files.get_key_value(path).ok_or_else(|| anyhow!("{path} is not in the draft."));
        let mut wanted = plan.missing.iter().chain(moved).map(find).collect::<Result<Vec<Listed>>>()?;
        wanted.sort_unstable_by_key(|(path, _)| *path);
        let site_files = if self.merge { usize::MAX } else { self.files.len() };
        // A Worker of format 1 takes no packs, and does not price the commit apart.
        let (writes, parcels) = match answer.commit_writes {
            Some(commit) => {
                Parcels::pack(&wanted, site_files).map(|parcels| (parcels.list.len() + commit as usize, parcels))?
            }
            None => (answer.writes_needed as usize, Parcels::singly(&wanted)),
        };
        plan.writes_needed = writes;
        plan.writes_left = answer.writes_left.map(|left| left as usize);
        Ok(Listing { id, plan, parcels })
    }

    /// Uploads what is missing, and then previews, schedules or commits the draft.
    pub fn publish(&self, api: &Api, launch: &Launch) -> Result<Outcome> {
        if launch.preview.is_some() || launch.at.is_some() {
            api.require_format_2("Previews and schedules")?;
        }
        let Listing { id, plan, parcels } = self.submit(api, launch, false)?;
        let shortfall = plan.shortfall();
        if let Some(shortfall) = shortfall.clone().filter(|_| !launch.upload_what_fits) {
            return Err(Problem::new("quota", shortfall).into());
        }
        let id = id.context("The Worker opened no draft.")?;
        let route = route(&id);
        let today: Vec<_> = parcels.list.iter().take(plan.writes_left.unwrap_or(usize::MAX)).collect();
        let send = |parcel: &&Parcel| match parcel.contents {
            Contents::Single((path, upload)) => api
                .put(&format!("{route}/files{}", encode(path)), &Headers::new(), Body::File(&upload.file))
                .with_context(|| upload.file.display().to_string()),
            Contents::Pack(offset) => api.post_bytes(&format!("{route}/packs"), &parcels.read(offset, parcel.bytes)?),
        };
        transfer::each("Uploading", "requests", &today, |parcel| parcel.bytes, send)
            .context("Nothing was published, and a rerun uploads only what is still missing")?;

        let wants_preview = shortfall.is_none() && launch.preview.is_some();
        let url = wants_preview.then(|| preview(api, &id)?.parse::<Preview>()).transpose();
        let url = url.context("The files are uploaded, but the preview was not made")?;
        let wants_commit = shortfall.is_none() && (launch.preview.is_none() || launch.at.is_some());
        let committed = wants_commit.then(|| commit(api, &id, launch.at)?.parse()).transpose();
        let committed = committed.context("The files are uploaded, but the commit was not confirmed")?;
        Ok(Outcome {
            plan,
            draft: id,
            url: url.map(|preview| preview.url),
            committed,
            uploaded: today.iter().map(|parcel| parcel.files).sum(),
            bytes: today.iter().map(|parcel| parcel.bytes).sum(),
            upload_writes: today.len(),
        })
    }
}

pub fn route(id: &str) -> String {
    format!("drafts/{}", escape(id))
}

pub fn preview(api: &Api, id: &str) -> Result<Reply> {
    api.post(&format!("{}/preview", route(id)), &newsstand_model::api::Empty {})
}

pub fn commit(api: &Api, id: &str, at: Option<Seconds>) -> Result<Reply> {
    api.post(&format!("{}/commit", route(id)), &Commit { at })
}

/// As many files as one request may list, and whether any are left.
fn next_part<'a>(rest: &mut Peekable<impl Iterator<Item = Listed<'a>>>) -> Result<(DraftFiles, bool)> {
    let mut files = DraftFiles::new();
    let mut bytes = 0;
    while let Some((path, upload)) = rest.next_if(|_| files.len() < PART_FILES && bytes < INDEX_BYTES as usize / 2) {
        let Entry { sha256, size, headers, expires } = &upload.entry;
        let headers = (!headers.is_empty()).then(|| headers.clone().into_iter().collect());
        let sha256 = serde_json::from_value(sha256.as_str().into())?;
        let file = DraftFile { sha256, size: *size, headers, expires: expires.map(Seconds) };
        bytes += serde_json::to_vec(&(path, &file))?.len();
        files.insert(path.clone(), file);
    }
    Ok((files, rest.peek().is_some()))
}

impl Plan {
    /// Takes in the Worker's answer to one part.
    fn extend(&mut self, answer: &mut DraftPlan) {
        self.counts.added += answer.added.len() as u64;
        self.counts.changed += answer.changed.len() as u64;
        self.counts.removed += answer.counts.removed.max(answer.removed.len() as u64);
        self.added.append(&mut answer.added);
        self.changed.append(&mut answer.changed);
        self.removed.append(&mut answer.removed);
        self.missing.append(&mut answer.missing);
    }

    /// The numbers and the choices, if today's writes are too few.
    pub fn shortfall(&self) -> Option<String> {
        let left = self.writes_left.filter(|&left| left < self.writes_needed)?;
        Some(format!(
            "This needs {}, and the free plan has {} left today. You can:\n  \
             - add --upload-what-fits, and run the same command each day until it finishes; the site changes only then\n  \
             - wait for 00:00 UTC, when the count starts again\n  \
             - move to Workers Paid, and put \"plan\": \"paid\" in the settings",
            count(self.writes_needed, "KV write"),
            HumanCount(left as u64),
        ))
    }
}

impl Outcome {
    /// False if only what fits today was uploaded.
    pub fn is_finished(&self) -> bool {
        self.committed.is_some() || self.url.is_some()
    }

    /// The live release, if the draft was committed at once.
    pub fn release(&self) -> Option<ReleaseId> {
        self.committed.as_ref().filter(|committed| committed.at.is_none()).map(|committed| committed.release)
    }

    pub fn pending(&self) -> Pending<'_> {
        let (at, everywhere_by) = self.committed.as_ref().map(|it| (it.at, it.everywhere_by)).unwrap_or_default();
        Pending { draft: &self.draft, url: self.url.as_deref(), at, everywhere_by }
    }

    pub fn writes(&self) -> usize {
        if self.committed.is_some() { self.plan.writes_needed } else { self.upload_writes }
    }

    /// What to say when there is no release yet.
    pub fn postponed(&self) -> String {
        format!(
            "Not published yet: uploaded {} of {}, all that today's writes allow.\n\
             Run the same command after 00:00 UTC. Uploads are kept for 7 days.",
            HumanCount(self.uploaded as u64),
            count(self.plan.missing.len().max(self.uploaded), "file"),
        )
    }
}
