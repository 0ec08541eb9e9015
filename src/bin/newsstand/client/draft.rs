//! A set of files on its way to being a release. Visitors see nothing until the commit, which is the last request, so
//! the tool can be stopped at any point; and it keeps no state, because the Worker knows what is still missing.

use super::api::{Api, Body, Headers, escape};
use super::transfer;
use crate::output::report::count;
use crate::problem::Problem;
use anyhow::{Context, Result, anyhow};
use indicatif::HumanCount;
use newsstand::web::path::encode;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf};

/// What the Worker is told of a file.
#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    pub sha256: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Upload {
    pub entry: Entry,
    #[serde(skip)]
    pub file: PathBuf,
}

/// By path on the site.
pub type Files = BTreeMap<String, Upload>;

#[derive(Serialize)]
pub struct Draft<'a> {
    pub files: &'a Files,
    pub source: &'a str,
    pub merge: bool,
}

/// What a draft would change, and what that costs.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    #[serde(skip_serializing)]
    draft: Option<String>,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub missing: Vec<String>,
    pub writes_needed: usize,
    pub writes_left: Option<usize>,
}

pub struct Outcome {
    pub plan: Plan,
    /// None if only what fits today was uploaded.
    pub release: Option<u64>,
    pub uploaded: usize,
    pub bytes: u64,
}

impl Draft<'_> {
    pub fn plan(&self, api: &Api) -> Result<Plan> {
        self.submit(api, true)
    }

    fn submit(&self, api: &Api, dry_run: bool) -> Result<Plan> {
        #[derive(Serialize)]
        struct Request<'a> {
            #[serde(flatten)]
            draft: &'a Draft<'a>,
            dry_run: bool,
        }
        api.post("drafts", &Request { draft: self, dry_run })?.parse()
    }

    /// Uploads what is missing and commits. If today's writes are too few, refuses, or uploads what fits and stops.
    pub fn publish(&self, api: &Api, upload_what_fits: bool) -> Result<Outcome> {
        #[derive(Deserialize)]
        struct Commit {
            release: u64,
        }
        let plan = self.submit(api, false)?;
        let shortfall = plan.shortfall();
        if let Some(shortfall) = shortfall.clone().filter(|_| !upload_what_fits) {
            return Err(Problem::new("quota", shortfall).into());
        }
        let route = format!("drafts/{}", escape(plan.draft.as_deref().context("The Worker opened no draft.")?));
        let today = plan.missing.iter().take(plan.writes_left.unwrap_or(usize::MAX));
        let uploads =
            today.map(|path| self.files.get_key_value(path).ok_or_else(|| anyhow!("{path} is not in the draft.")));
        let uploads = uploads.collect::<Result<Vec<_>>>()?;

        let upload = |(path, upload): &(&String, &Upload)| {
            let sent = api.put(&format!("{route}/files{}", encode(path)), &Headers::new(), Body::File(&upload.file));
            sent.map(|_| upload.entry.size).with_context(|| upload.file.display().to_string())
        };
        let sizes = transfer::each("Uploading", &uploads, |(_, upload)| upload.entry.size, upload)
            .context("Nothing was published, and a rerun uploads only what is still missing")?;

        let commit = || api.post(&format!("{route}/commit"), &serde_json::json!({}))?.parse::<Commit>();
        let commit = shortfall.is_none().then(commit).transpose();
        let release = commit.context("The files are uploaded, but the commit was not confirmed")?.map(|it| it.release);
        Ok(Outcome { plan, release, uploaded: sizes.len(), bytes: sizes.iter().sum() })
    }
}

impl Plan {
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
    pub fn writes(&self) -> usize {
        if self.release.is_some() { self.plan.writes_needed } else { self.uploaded }
    }

    /// What to say when there is no release yet.
    pub fn postponed(&self) -> String {
        format!(
            "Not published yet: uploaded {} of {}, all that today's writes allow.\n\
             Run the same command after 00:00 UTC. Uploads are kept for 7 days.",
            HumanCount(self.uploaded as u64),
            count(self.plan.missing.len(), "file"),
        )
    }
}
