//! What committing a draft would do to the live site, as a table and as the questions that come before it.

use super::note;
use crate::output::report::{count, excerpt, name_of, table};
use crate::output::terminal;
use anyhow::Result;
use indicatif::HumanCount;
use newsstand_model::api::drafts::{Commit, DraftReview, Undone};
use newsstand_model::api::releases::{Change, ChangeKind, Counts};
use std::collections::{HashMap, HashSet};

/// What a commit does with a path in which the draft differs from the live site.
#[derive(Clone, Copy)]
pub enum Effect<'a> {
    Applies,
    /// A later release changed the path, and the commit would undo that.
    Undoes(&'a Undone),
    /// The draft and a later release both changed it.
    Conflicts(&'a Undone),
    /// Only a later release changed it, and `keep_newer` keeps that.
    Keeps(&'a Undone),
}

pub struct Review<'a> {
    draft: &'a DraftReview,
    pub keeps_newer: bool,
    pub effects: Vec<(&'a Change, Effect<'a>)>,
}

impl<'a> Review<'a> {
    pub fn new(draft: &'a DraftReview, request: &Commit) -> Self {
        let keeps_newer = request.keep_newer.unwrap_or(draft.draft.keep_newer);
        let undoes: HashMap<_, _> = draft.undoes.iter().map(|undone| (&undone.path, undone)).collect();
        let conflicts: HashSet<_> = draft.conflicts.iter().collect();
        let effect = |path| match undoes.get(path) {
            None => Effect::Applies,
            Some(undone) if conflicts.contains(path) => Effect::Conflicts(undone),
            Some(undone) if keeps_newer => Effect::Keeps(undone),
            Some(undone) => Effect::Undoes(undone),
        };
        let effects = draft.changes.iter().map(|change| (change, effect(&change.path))).collect();
        Self { draft, keeps_newer, effects }
    }

    /// The changes that the commit would make.
    pub fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.effects.iter().filter(|(_, effect)| !matches!(effect, Effect::Keeps(_))).map(|(change, _)| *change)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for change in self.changes() {
            counts.count(change.change);
        }
        counts
    }

    /// The newer work that the commit would undo.
    pub fn lost(&self) -> Vec<&'a Undone> {
        let lost = self.effects.iter().filter_map(|(_, effect)| match effect {
            Effect::Undoes(undone) | Effect::Conflicts(undone) => Some(*undone),
            Effect::Applies | Effect::Keeps(_) => None,
        });
        lost.collect()
    }

    pub fn table(&self) -> String {
        let withheld: HashSet<_> = self.draft.withheld.iter().collect();
        let rows = self.effects.iter().map(|(Change { path, change }, effect)| {
            let (change, note) = match effect {
                _ if withheld.contains(path) => (name_of(change), "withheld, because it would lose protection".into()),
                Effect::Applies => (name_of(change), String::new()),
                Effect::Undoes(undone) => (name_of(change), format!("undoes {}", describe(undone))),
                Effect::Conflicts(undone) => (name_of(change), format!("conflicts with {}", describe(undone))),
                Effect::Keeps(undone) => ("kept".into(), format!("stays as in {}", describe(undone))),
            };
            [change, path.clone(), note]
        });
        table(["CHANGE", "PATH", "NOTE"], rows)
    }

    /// Asks before undoing newer work, and makes `request` fail if more arrives before the answer does.
    pub fn confirm_losses(&self, request: &mut Commit) -> Result<()> {
        request.if_release.get_or_insert(self.draft.release);
        let lost = self.lost();
        if lost.is_empty() || request.overwrite {
            return Ok(());
        }
        terminal::tell(&format!(
            "This undoes what was published since the draft was made, in {}:",
            count(lost.len(), "file")
        ));
        terminal::tell(&excerpt(lost.iter().map(|undone| format!("{}  {}", undone.path, describe(undone)))).join("\n"));
        terminal::tell(if self.keeps_newer {
            "The draft changed them too, so only one version of each can be live."
        } else {
            "With --keep-newer, the files that the draft did not change would stay as they are."
        });
        terminal::confirm("Undo them?")?;
        request.overwrite = self.keeps_newer;
        Ok(())
    }

    pub fn confirm_removals(&self) -> Result<()> {
        let removed = self.changes().filter(|it| it.change == ChangeKind::Removed).map(|it| it.path.clone());
        let removed: Vec<_> = removed.collect();
        let kept = self.draft.draft.files.saturating_sub(self.draft.counts.added);
        confirm_removal(&self.draft.draft.source, &removed, removed.len() as u64, kept)
    }
}

/// As in "release 7 by ann: Correct the price".
fn describe(Undone { release, author, actor, message, .. }: &Undone) -> String {
    let [who, why] = note::cells(&author.clone().or(actor.clone()), &None, message);
    let by = if who.is_empty() { who } else { format!(" by {who}") };
    let reason = if why.is_empty() { why } else { format!(": {why}") };
    format!("release {release}{by}{reason}")
}

/// Asks before removing over half of a source's files. `paths` are the first of those removed.
pub fn confirm_removal(source: &str, paths: &[String], removed: u64, kept: u64) -> Result<()> {
    if removed <= kept {
        return Ok(());
    }
    let held = count((removed + kept) as usize, "file");
    terminal::tell(&format!("This removes {} of the {held} of the source \"{source}\":", HumanCount(removed)));
    terminal::tell(&excerpt(paths.iter().cloned()).join("\n"));
    terminal::tell("If they are another part of the site, publish with a --source of its own, or with --merge.");
    terminal::confirm("Remove them?")
}
