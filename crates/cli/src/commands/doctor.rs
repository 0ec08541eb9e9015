//! `doctor`: checks a live deployment from outside, and names the remedy for each failure. A failed check gives exit
//! status 3.

mod checklist;
mod serving;

use crate::client::api::{Api, Reply};
use crate::output::report::Report;
use crate::output::{terminal, time};
use crate::problem::Problem;
use anyhow::{Context, Result, bail, ensure};
use checklist::{Checklist, check_binding};
use newsstand_model::api::status::Status;
use newsstand_model::format::settings::Settings;
use std::collections::BTreeSet;
use std::{sync::Once, thread::sleep, time::Duration};

/// How long a new name under workers.dev may take to resolve and get its certificate.
const NEW_NAME_S: u64 = 300;

#[derive(clap::Args)]
pub struct Doctor {
    /// Wait this long for the site to start answering [default: 5m for a workers.dev address, and otherwise no wait]
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration)]
    wait: Option<u64>,
}

impl Doctor {
    pub fn run(self, api: &Api) -> Result<Report> {
        let wait_s = self.wait.unwrap_or_else(|| default_wait_s(&api.origin));
        check(api, first_answer(api, wait_s))
    }
}

fn default_wait_s(origin: &str) -> u64 {
    if origin.ends_with(".workers.dev") { NEW_NAME_S } else { 0 }
}

/// Until a new name is ready it does not resolve, or Cloudflare answers for it with a page of its own.
fn first_answer(api: &Api, wait_s: u64) -> Result<Reply> {
    let deadline = time::now().0 + wait_s;
    let notice = Once::new();
    loop {
        match api.get("status") {
            Err(error)
                if matches!(Problem::code_of(&error), Some("unreachable" | "not-newsstand"))
                    && time::now().0 < deadline =>
            {
                notice.call_once(|| {
                    terminal::tell(&format!(
                        "{error} A new address can take minutes to answer, so this waits up to {wait_s} s."
                    ));
                });
                sleep(Duration::from_secs(1));
            }
            outcome => return outcome,
        }
    }
}

fn check(api: &Api, status: Result<Reply>) -> Result<Report> {
    let mut checklist = Checklist::default();
    let status: Status = match status {
        Ok(reply) => reply.parse()?,
        Err(error) if Problem::code_of(&error) == Some("unavailable") => {
            checklist.record("Writer", Err(error.context(check_binding("WRITER and KV"))));
            return checklist.report();
        }
        Err(error) => return Err(error),
    };
    let settings: Settings =
        api.get("settings").context("Cannot read the settings, which needs ADMIN_TOKEN")?.parse()?;

    checklist.record("Writer", Ok(describe_build(&status.build)));
    let ledger = api.get("usage").map(|_| "It answers.".into());
    checklist.record("Ledger", ledger.with_context(|| check_binding("LEDGER")));
    checklist.record("secrets", check_secrets(&status.missing_secrets));
    let folder = serving::new_folder();
    check_origins(api, &settings, &folder, &mut checklist);
    serving::check(api, &folder, &mut checklist);
    checklist.report()
}

fn describe_build(build: &str) -> String {
    match crate::build_id::get() {
        ours if ours == build => format!("It answers, with the same build as this tool, {build}."),
        ours => format!("It answers, with build {build}. This tool is {ours}: upgrade the older one."),
    }
}

fn check_secrets(missing: &[String]) -> Result<String> {
    ensure!(missing.is_empty(), "The settings need {}. Set each with `wrangler secret put`.", missing.join(", "));
    Ok("The Worker has all that the settings need.".into())
}

/// Checks the site's origin and each route's, at a path that is made up so that asking for it can do no harm.
fn check_origins(api: &Api, settings: &Settings, folder: &str, checklist: &mut Checklist) {
    let unknown = format!("{}/origin", folder.trim_start_matches('/'));
    let patterns = settings.routes.origins().map(|(pattern, _)| pattern).filter(|pattern| pattern.contains('*'));
    let paths: Vec<_> = ["/*"].into_iter().chain(patterns).map(|pattern| pattern.replace('*', &unknown)).collect();
    let origins: BTreeSet<_> = settings.origins().collect();
    if origins.is_empty() {
        checklist.skip(&["origin"], "The settings name none.");
    }
    for origin in origins {
        let Some(path) = paths.iter().find(|path| settings.origin_at(path) == Some(origin)) else {
            checklist.skip(&["origin"], &format!("No route with a * leads to {origin}, so it was not asked."));
            continue;
        };
        match check_origin(api, origin, path).transpose() {
            Some(result) => checklist.record("origin", result),
            None => checklist.skip(&["origin"], &format!("Every path is private, so a visitor cannot reach {origin}.")),
        }
    }
}

/// Asks for a path that is not published, which the Worker passes to the origin. Gives `None` if a visitor may not.
fn check_origin(api: &Api, origin: &str, path: &str) -> Result<Option<String>> {
    let response = api.visit(&newsstand_http::path::encode(path), &[])?;
    let status = response.status();
    match serde_json::from_slice::<Problem>(response.body()) {
        Ok(problem) if problem.code == "loop" => bail!("{problem} Give the origin a host name of its own."),
        Ok(problem) if matches!(problem.code.as_str(), "origin" | "origin-timeout") => {
            bail!("{problem} Check that {origin} is up, and that it lets Cloudflare's addresses in.")
        }
        Ok(problem) if problem.code == "unauthorized" => Ok(None),
        _ if status.is_server_error() => bail!("{origin} answered {status} for an unknown path. Look at its logs."),
        _ => Ok(Some(format!("{origin} answered {status} for an unknown path."))),
    }
}

#[test]
fn only_a_name_under_workers_dev_is_waited_for() {
    assert_eq!(default_wait_s("https://site.example.workers.dev"), NEW_NAME_S);
    assert_eq!(default_wait_s("https://example.com"), 0);
}
