//! The loop of `publish --watch`. It prints each outcome itself, and ends only if the site refuses the token.
//!
//! Nothing says when a build has finished, so a change is published once the folder has held still. Most builds empty the
//! folder first and then pause, so it must hold still for longer if files have gone.

use crate::local::snapshot::{Gone, Snapshot};
use crate::output::report::{self, Report, Style};
use crate::output::terminal;
use crate::problem::Problem;
use anyhow::Result;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The time between snapshots, and so the least that the folder holds still.
const INTERVAL: Duration = Duration::from_millis(200);
/// After a build that removed files, if every page is back.
const AFTER_REBUILD: Duration = Duration::from_secs(1);
/// While a page is missing: either it was deleted, or the build has not reached it yet.
const WHILE_PAGES_ARE_GONE: Duration = Duration::from_secs(5);

/// `read` does all that looks at the folder before the first request, and `publish` does the rest.
pub fn run<T>(
    snapshot: impl Fn() -> Snapshot,
    read: impl Fn() -> Result<T>,
    publish: impl Fn(T) -> Result<Report>,
) -> Result<Report> {
    let mut watch = Watch::new(snapshot());
    loop {
        let began = now();
        let current = snapshot();
        let scan_time = began.elapsed();
        if watch.is_due(current, began) {
            let local = read();
            // If a build began meanwhile, only a part of it was read.
            if watch.is_due(snapshot(), now()) {
                attempt(&mut watch, local.and_then(&publish))?;
            }
        } else if watch.should_explain(began) {
            let seconds = WHILE_PAGES_ARE_GONE.as_secs();
            terminal::tell(&format!("Pages have gone, so this waits until the folder has held still for {seconds} s."));
        }
        // A large folder is scanned less often, so that watching it takes at most a third of a core.
        sleep(INTERVAL.max(scan_time * 2));
    }
}

#[expect(clippy::disallowed_methods, reason = "the tool does not run in wasm")]
fn now() -> Instant {
    Instant::now()
}

fn attempt(watch: &mut Watch, outcome: Result<Report>) -> Result<()> {
    match outcome {
        Ok(report) => {
            report.print(Style::Text)?;
            watch.mark_published();
        }
        Err(error) if is_fatal(&error) => return Err(error),
        Err(error) => {
            report::failure(&error, Style::Text);
            watch.is_pending = error.downcast_ref().is_some_and(Problem::is_transient);
        }
    }
    terminal::tell(if watch.is_pending { "Trying again." } else { "Watching for changes." });
    Ok(())
}

fn is_fatal(error: &anyhow::Error) -> bool {
    matches!(Problem::code_of(error), Some("unauthorized" | "forbidden" | "not-newsstand"))
}

struct Watch {
    /// The folder when it was last published, or when the watch began.
    published: Snapshot,
    latest: Snapshot,
    /// When `latest` was first seen. `None` if the folder has not changed since the watch began.
    changed: Option<Instant>,
    /// How long the folder must hold still.
    wait: Duration,
    /// Whether `latest` is still to be published.
    is_pending: bool,
    has_explained: bool,
}

impl Watch {
    fn new(first: Snapshot) -> Self {
        Self {
            published: first.clone(),
            latest: first,
            changed: None,
            wait: INTERVAL,
            is_pending: true,
            has_explained: false,
        }
    }

    /// Takes in a snapshot, and says whether to publish it.
    fn is_due(&mut self, current: Snapshot, now: Instant) -> bool {
        if current != self.latest {
            let is_rebuilding = self.wait > INTERVAL || current.gone_since(&self.latest) != Gone::Nothing;
            self.wait = match current.gone_since(&self.published) {
                Gone::Pages => WHILE_PAGES_ARE_GONE,
                _ if is_rebuilding => AFTER_REBUILD,
                _ => INTERVAL,
            };
            self.latest = current;
            self.changed = Some(now);
            self.is_pending = true;
        }
        self.is_pending && self.has_held_still(self.wait, now)
    }

    fn has_held_still(&self, time: Duration, now: Instant) -> bool {
        self.changed.is_none_or(|changed| now - changed >= time)
    }

    /// True once for each change whose wait is long enough to notice.
    fn should_explain(&mut self, now: Instant) -> bool {
        let is_long = self.is_pending && self.wait == WHILE_PAGES_ARE_GONE && self.has_held_still(AFTER_REBUILD, now);
        is_long && !std::mem::replace(&mut self.has_explained, true)
    }

    fn mark_published(&mut self) {
        *self = Self { is_pending: false, ..Self::new(std::mem::take(&mut self.latest)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    /// The times at which a folder is published that starts with two pages and a script. Each step has a time in
    /// milliseconds, and names the files to write, and after a `-` those to remove.
    fn publishes(steps: &[(u64, &str)]) -> Vec<u64> {
        let root = tempfile::tempdir().unwrap();
        let edit = |names: &str, time: u64| {
            for name in names.split(' ') {
                match name.strip_prefix('-') {
                    Some(name) => fs::remove_file(root.path().join(name)).unwrap(),
                    None => fs::write(root.path().join(name), "x".repeat(time as usize)).unwrap(),
                }
            }
        };
        edit("index.html about.html app.1.js", 0);
        let snapshot = || Snapshot::take(Some(root.path()), &[]);
        let mut watch = Watch::new(snapshot());
        let start = now();
        let mut times = Vec::new();
        for time in (0..20_000).step_by(200) {
            steps.iter().filter(|(at, _)| *at == time).for_each(|(_, names)| edit(names, time));
            if watch.is_due(snapshot(), start + Duration::from_millis(time)) {
                watch.mark_published();
                times.push(time);
            }
        }
        times
    }

    #[test]
    fn an_edit_is_published_at_the_next_look() {
        assert_eq!(publishes(&[(1000, "index.html"), (2000, "new.html")]), [0, 1200, 2200]);
    }

    #[test]
    fn a_build_that_empties_the_folder_and_pauses_is_one_release() {
        let build = [
            (1000, "-index.html -about.html -app.1.js"),
            (2400, "server.mjs"),
            (6000, "app.2.js about.html"),
            (8000, "index.html"),
            (8800, "-server.mjs"),
        ];
        assert_eq!(publishes(&build), [0, 9800]);
    }

    #[test]
    fn a_deletion_is_published_after_its_wait_and_the_next_edit_does_not_wait() {
        assert_eq!(
            publishes(&[(1000, "-about.html"), (7000, "index.html"), (8000, "-app.1.js")]),
            [0, 6000, 7200, 9000]
        );
    }
}
