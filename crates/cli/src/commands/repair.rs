//! `repair`. Without `--apply` or `--adopt` it only looks.

use crate::client::api::Api;
use crate::output::report::{Report, count, excerpt};
use anyhow::Result;
use newsstand_model::api::repair::{Findings, Repair as Request};
use newsstand_model::api::status::{PendingWrite, Status};

#[derive(clap::Args)]
pub struct Repair {
    /// Delete the orphaned keys, write the damaged ones again, and have the next publish upload the missing files
    #[arg(long)]
    apply: bool,
    /// Also read every body and check its hash. This costs one KV read for each key
    #[arg(long)]
    verify: bool,
    /// Take over a site that another deployment wrote to this namespace, as new releases
    #[arg(long)]
    adopt: bool,
}

impl Repair {
    pub fn run(self, api: &Api) -> Result<Report> {
        let findings = self.findings(api)?;
        let Findings { missing, orphaned, damaged, index_stale, applied, adopted, .. } = &findings;
        let mut lines = Vec::new();
        if !missing.is_empty() {
            // A large file is listed once for each of its lost chunks.
            let files = missing.chunk_by(|a, b| a.path == b.path).count();
            lines.push(format!("{} missing from KV, or damaged:", count(files, "file")));
            lines.extend(excerpt(missing.iter().map(|file| format!("{} ({})", file.path, file.key))));
        }
        if !orphaned.is_empty() {
            lines.push(format!("{} that nothing names:", count(orphaned.len(), "orphaned key")));
            lines.extend(excerpt(orphaned.iter().cloned()));
        }
        if *index_stale {
            lines.push("The index in KV is not the latest.".into());
        }
        let others: Vec<_> = damaged.iter().filter(|key| *key != "index").cloned().collect();
        if !others.is_empty() {
            lines.push(format!("{} that can be written again:", count(others.len(), "damaged key")));
            lines.extend(excerpt(others));
        }
        let is_sound = lines.is_empty();
        // The Writer queues what it mends, and KV may be refusing writes.
        let pending = if self.apply { api.get("status")?.parse::<Status>()?.pending_writes } else { Vec::new() };
        let verdict = if !pending.is_empty() {
            lines.push(format!("{} still pending:", count(pending.len(), "KV write")));
            let describe =
                |write: &PendingWrite| format!("{} ({})", write.key, write.error.as_deref().unwrap_or("waiting"));
            lines.extend(excerpt(pending.iter().map(describe)));
            "The repair is not finished. The Worker keeps trying, and `newsstand status` shows how far it is."
        } else if is_sound {
            "The index and the namespace agree."
        } else if !applied {
            "Nothing was changed. To repair this, run `newsstand repair --apply`."
        } else if missing.is_empty() {
            "Repaired."
        } else {
            "Repaired, but for the missing files: publish them again."
        };
        let finished = pending.is_empty() && (is_sound || (*applied && missing.is_empty()));
        if self.adopt {
            let found = if *adopted { "Adopted the site that was in KV." } else { "There was no other site to adopt." };
            lines.insert(0, found.into());
        }
        lines.push(verdict.into());
        Ok(Report::new(&findings, lines.join("\n"))?.unfinished_unless(finished))
    }

    /// The Worker verifies a few hundred keys in each request.
    fn findings(&self, api: &Api) -> Result<Findings> {
        let Self { apply, verify, adopt } = *self;
        let mut all: Findings = api.post("repair", &Request { apply, verify, adopt, cursor: None })?.parse()?;
        while let Some(cursor) = all.cursor.take() {
            let request = Request { apply, verify, adopt: false, cursor: Some(cursor) };
            let Findings { missing, damaged, cursor, .. } = api.post("repair", &request)?.parse()?;
            all.missing.extend(missing);
            all.damaged.extend(damaged);
            all.cursor = cursor;
        }
        all.missing.sort_by(|a, b| (&a.path, &a.key).cmp(&(&b.path, &b.key)));
        all.missing.dedup_by(|a, b| (&a.path, &a.key) == (&b.path, &b.key));
        Ok(all)
    }
}
