//! Stops a publish that would remove files which its author did not mean to: most often, another team's.

use super::options::Options;
use crate::client::api::Api;
use crate::client::draft::Draft;
use crate::output::report::{count, excerpt};
use crate::output::terminal;
use anyhow::{Result, ensure};
use indicatif::HumanCount;

pub fn check(api: &Api, options: &Options, draft: &Draft) -> Result<()> {
    let has_prefix_alone = !options.prefix().is_empty() && options.source.is_none();
    let may_ask = options.commits() && !options.dry_run && !options.watch && !options.yes && terminal::is_attended();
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

    let kept = draft.files.len().saturating_sub(plan.added.len());
    let removed = plan.counts.removed as usize;
    if may_ask && removed > kept {
        let held = count(removed + kept, "file");
        terminal::tell(&format!(
            "This removes {} of the {held} of the source \"{source}\":",
            HumanCount(removed as u64)
        ));
        terminal::tell(&excerpt(plan.removed).join("\n"));
        terminal::tell("If they are another part of the site, give this folder its own --source, or add --merge.");
        terminal::confirm("Remove them?")?;
    }
    Ok(())
}
