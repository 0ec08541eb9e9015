//! `log` and `get`: what happened to one file, and what it held.

use super::address::Address;
use super::note;
use crate::client::api::Api;
use crate::client::history::{self, Edition};
use crate::client::live::file_route;
use crate::output::report::{Report, name_of, table};
use crate::output::terminal;
use crate::output::time;
use crate::problem::if_found;
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use indicatif::HumanBytes;
use newsstand_http::path::encode;
use newsstand_model::api::files::FileHistory;
use newsstand_model::units::ReleaseId;
use serde_json::json;

#[derive(clap::Args)]
pub struct Log {
    /// The file's path on the site, or its page's address
    path: String,
}

#[derive(clap::Args)]
pub struct Get {
    /// The file's path on the site, or its page's address
    path: String,
    /// Print the file as it was in this release
    #[arg(long, value_name = "N")]
    release: Option<u64>,
}

impl Log {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.require_format(2, "Files' histories")?;
        let address = Address::parse(&self.path);
        let history_of = |path: &str| api.get(&format!("history{}", encode(path)));
        // A live file is the one meant, even if it has not changed for a while and an earlier one of that address has.
        let path = match address.live_file(api)? {
            Some(file) => file,
            None => {
                let events = |path: &str| Ok(history_of(path)?.parse::<FileHistory>()?.history.pop());
                address.find(events)?.map_or_else(|| address.decoded.clone(), |(file, _)| file)
            }
        };
        file_route(&path)?;
        let reply = history_of(&path)?;
        let FileHistory { history, .. } = reply.parse()?;
        if history.is_empty() {
            if let Some(resolved) = address.explain(api).filter(|resolved| resolved.file.as_ref() != Some(&path)) {
                terminal::tell(&resolved.why);
            }
            return reply.report(format!("None of the kept releases changed {path}."));
        }
        if path != address.typed() {
            terminal::tell(&format!("That is the address of {path}."));
        }
        let rows = history.into_iter().map(|it| {
            let version = it.version.map_or_else(|| "-".into(), |version| version.to_string());
            let size = it.size.map_or_else(|| "-".into(), |size| HumanBytes(size).to_string());
            let [author, message] = note::cells(&it.author, &it.actor, &it.message);
            [it.release.to_string(), time::date(it.date), name_of(it.change), version, size, author, message]
        });
        reply.report(table(["RELEASE", "DATE", "CHANGE", "VERSION", "SIZE", "AUTHOR", "MESSAGE"], rows))
    }
}

impl Get {
    pub fn run(self, api: &Api) -> Result<Report> {
        if self.release.is_some() {
            api.require_format(2, "Files of earlier releases")?;
        }
        let address = Address::parse(&self.path);
        let edition = self.release.map_or(Edition::Live, |release| Edition::Release(ReleaseId(release)));
        let (path, fetched) = match address.find(|path| if_found(history::read(api, path, edition)))? {
            Some(found) => found,
            // The Worker says best why there is no such file.
            None => (address.decoded.clone(), history::read(api, &address.decoded, edition)?),
        };
        let text = fetched.bytes().and_then(|bytes| str::from_utf8(bytes).ok());
        let json = json!({
            "path": path,
            "release": self.release,
            "size": fetched.size,
            "sha256": fetched.sha256,
            "text": text,
            "base64": fetched.bytes().filter(|_| text.is_none()).map(|bytes| BASE64_STANDARD.encode(bytes)),
        });
        let on_a_terminal = match fetched.bytes() {
            Some(bytes) => String::from_utf8_lossy(bytes).into_owned(),
            None => format!("{path} has {}. Redirect the output to save it.", HumanBytes(fetched.size)),
        };
        Report::file(json, fetched.into_reader(), on_a_terminal)
    }
}
