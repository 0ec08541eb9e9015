//! What the commands that commit a draft share.

use crate::output::report::tally;
use crate::output::time;
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::releases::Counts;
use newsstand_model::units::Seconds;
use serde::Serialize;

/// What `--json` says of a draft that is previewed or scheduled.
#[derive(Serialize)]
pub struct Pending<'a> {
    draft: &'a str,
    url: Option<&'a str>,
    at: Option<Seconds>,
    everywhere_by: Option<Seconds>,
}

impl<'a> Pending<'a> {
    pub fn new(draft: &'a str, url: Option<&'a str>, committed: Option<&Committed>) -> Self {
        let at = committed.and_then(|committed| committed.at);
        let everywhere_by = committed.and_then(|committed| committed.everywhere_by);
        Self { draft, url, at, everywhere_by }
    }
}

pub fn counts(&Committed { added, changed, removed, .. }: &Committed) -> Counts {
    Counts { added, changed, removed }
}

/// When a scheduled draft goes live, and how to cancel it. `None` if the commit was not scheduled.
pub fn describe_schedule(committed: &Committed, id_or_name: &str) -> Option<String> {
    let mut lines =
        vec![format!("Scheduled for {}: {}.", time::local_and_utc(committed.at?), tally(counts(committed)))];
    lines.extend(
        committed.everywhere_by.map(|by| {
            format!("At such short notice, some locations may follow as late as {}.", time::local_and_utc(by))
        }),
    );
    lines.push(format!("To cancel it, run `newsstand drafts discard {id_or_name}`."));
    Some(lines.join("\n"))
}
