//! The git commit that a file or folder comes from.

use std::path::Path;
use std::process::Command;

pub struct Commit {
    pub author: String,
    pub subject: String,
}

/// The commit that is checked out in the repository that holds `path`. `None` if there is none, or git is not installed.
pub fn head(path: &Path) -> Option<Commit> {
    let path = path.canonicalize().ok()?;
    let folder = if path.is_dir() { &path } else { path.parent()? };
    let arguments = ["log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%an%n%s"];
    let output = Command::new("git").args(arguments).current_dir(folder).output().ok()?;
    let text = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    let (author, subject) = text.split_once('\n')?;
    Some(Commit { author: author.into(), subject: subject.trim_end().into() })
}
