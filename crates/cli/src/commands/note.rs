//! `--message` and `--author`, and their defaults from git and CI.

use crate::client::api::Api;
use crate::local::git;
use anyhow::{Result, anyhow};
use newsstand_model::api::Note;
use newsstand_model::format::token::SECRET_TOKENS;
use std::path::Path;

/// The variables that name whoever started a run on GitHub, GitLab, CircleCI, Buildkite and Azure Pipelines.
const CI_ACTORS: [&str; 5] =
    ["GITHUB_ACTOR", "GITLAB_USER_LOGIN", "CIRCLE_USERNAME", "BUILDKITE_BUILD_CREATOR", "BUILD_REQUESTEDFOR"];

/// A default is cut to this many characters, which keeps it within the API's limits in any script.
const MESSAGE_CHARS: usize = 250;
const AUTHOR_CHARS: usize = 50;

#[derive(Clone, clap::Args)]
pub struct NoteOptions {
    /// Why, for the history [default: the subject of the git commit that a file or folder is sent from]
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// Who, for the history [default: CI's actor, or that commit's author]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,
}

impl NoteOptions {
    /// The note for a change that sends the file or folder `sent`, if any. A commit describes only what is in its
    /// repository, so a change that sends nothing has no default message. Empty text turns a default off.
    pub fn resolve(&self, api: &Api, sent: Option<&Path>) -> Result<Note> {
        let Note { mut message, mut author } =
            Note::new(self.message.clone(), self.author.clone()).map_err(|reason| anyhow!(reason))?;
        let (subject, committer) = sent.and_then(git::head).map(|commit| (commit.subject, commit.author)).unzip();
        let actor = CI_ACTORS.iter().find_map(|name| std::env::var(name).ok().filter(|actor| !actor.is_empty()));
        let default_message = subject.filter(|_| message.is_none());
        let default_author = actor.or(committer).filter(|_| author.is_none());
        // A Worker of format 1 refuses fields that it does not know.
        if (default_message.is_some() || default_author.is_some()) && api.format()? >= 2 {
            message = message.or(default_message.map(|text| text.chars().take(MESSAGE_CHARS).collect()));
            author = author.or(default_author.map(|text| text.chars().take(AUTHOR_CHARS).collect()));
        }
        let [message, author] = [message, author].map(|text| text.filter(|text| !text.trim().is_empty()));
        Ok(Note { message, author })
    }
}

/// The AUTHOR and MESSAGE cells of a table's row: the first line of each. A named token follows the author.
pub fn cells(author: &Option<String>, actor: &Option<String>, message: &Option<String>) -> [String; 2] {
    let author = first_line(author);
    let named = actor.as_ref().filter(|actor| SECRET_TOKENS.iter().all(|(secret, _)| secret != actor));
    let who = named.map_or(author.into(), |token| format!("{author} ({token})").trim_start().into());
    [who, first_line(message).into()]
}

pub fn first_line(text: &Option<String>) -> &str {
    text.as_deref().and_then(|text| text.lines().next()).unwrap_or_default()
}
