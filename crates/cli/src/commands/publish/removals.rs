//! Stops a publish that would remove files which its author did not mean to: most often, another team's.

use super::options::Options;
use crate::client::api::Api;
use crate::client::draft::Draft;
use crate::commands::review::confirm_removal;
use crate::output::report::count;
use anyhow::{Result, ensure};
use newsstand_model::format::index::SITE;

pub fn check(api: &Api, options: &Options, draft: &Draft) -> Result<()> {
    let has_prefix_alone = !options.prefix().is_empty() && options.source.is_none() && draft.source == SITE;
    let may_ask = options.commits() && options.may_ask();
    if draft.merge || !(has_prefix_alone || may_ask) {
        return Ok(());
    }
    let plan = draft.compare(api)?;
    let source = draft.source;

    // A prefix is easy to mistake for "touch only this path".
    let inside = format!("{}/", options.prefix());
    let outside = plan.removed.iter().filter(|path| !path.starts_with(&inside)).count();
    ensure!(
        !has_prefix_alone || outside == 0,
        "This would remove {} outside {inside}, because it replaces all of the source \"{source}\". Give the folder \
         its own --source, or add --merge. To remove them, say --source {source}.",
        count(outside, "file"),
    );

    if may_ask {
        let kept = draft.files.len().saturating_sub(plan.added.len());
        confirm_removal(source, &plan.removed, plan.counts.removed, kept as u64)?;
    }
    Ok(())
}
