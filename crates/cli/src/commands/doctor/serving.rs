//! The checks that store two files, read them as a visitor would, and delete them. One is too large for an isolate's
//! memory, so it is streamed and kept in the location's cache. The other is published in a pack, and so is gzipped.

use super::checklist::{Checklist, check_binding};
use crate::client::api::{Api, Body, Headers};
use crate::client::draft::Draft;
use crate::local::folder::Folder;
use crate::problem::Problem;
use anyhow::{Context, Result, bail, ensure};
use newsstand_model::api::drafts::Commit;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::time::{Duration, Instant};
use std::{fs, thread::sleep};
use ureq::http::{Response, StatusCode};

const LIFETIME_S: u64 = 600;
/// A change reaches every isolate within the window, so a read is tried for that long, once a second.
const READ_ATTEMPTS: u64 = newsstand_model::limits::WINDOW / 1000 + 5;
const CACHE_ATTEMPTS: u32 = 5;
const VISITOR_CHECKS: [&str; 4] = ["read", "range", "location cache", "gzip"];
/// The source of the packed file. Each run replaces what an interrupted one left there.
const SOURCE: &str = "newsstand-doctor";
const IN_FRONT: &str = "Look for a Cloudflare rule, a proxy or a wrapping Worker that changes responses.";

/// A path that no site uses, and that no cache has seen.
pub fn new_folder() -> String {
    format!("/newsstand-doctor-{:016x}", RandomState::new().hash_one(()))
}

struct Probe<'a> {
    api: &'a Api,
    path: String,
    body: Vec<u8>,
}

pub fn check(api: &Api, folder: &str, checklist: &mut Checklist) {
    let probe = |name, lines| Probe {
        api,
        path: format!("{folder}/{name}"),
        body: (0..lines).flat_map(|line| format!("{folder}, line {line}\n").into_bytes()).collect(),
    };
    let large = probe("large.txt", 30_000);
    let packed = probe("packed.txt", 200);
    checklist.record("put", large.put());
    if !checklist.has_passed("put") {
        checklist.skip(&VISITOR_CHECKS, "There is no file to read.");
    } else {
        match large.read().transpose() {
            None => checklist.skip(&VISITOR_CHECKS, "Every path is private, so a visitor cannot read the file."),
            Some(read) => {
                checklist.record("read", read);
                if checklist.has_passed("read") {
                    checklist.record("range", large.range());
                    checklist.record("location cache", large.location_cache());
                    checklist.record("gzip", packed.publish().and_then(|()| packed.gzip()));
                } else {
                    checklist.skip(&VISITOR_CHECKS[1..], "The file could not be read.");
                }
            }
        }
    }
    checklist.record("clean-up", large.delete().and(packed.delete()).map(|()| "No file is left.".into()));
}

fn header<'a>(response: &'a Response<Vec<u8>>, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Probe<'_> {
    /// Stores the file with an expiry, so that it goes even if the tool is interrupted.
    fn put(&self) -> Result<String> {
        let size = indicatif::HumanBytes(self.body.len() as u64);
        let route = format!("files{}?ttl={LIFETIME_S}", self.path);
        #[expect(clippy::disallowed_methods, reason = "the tool never runs in wasm")]
        let began = Instant::now();
        match self.api.put(&route, &Headers::new(), Body::Bytes(&self.body)) {
            Err(error) if Problem::code_of(&error) == Some("unavailable") => Err(error.context(check_binding("KV"))),
            put => put.map(|_| format!("The Writer stored {size} in {} ms.", began.elapsed().as_millis())),
        }
    }

    /// Publishes the file as `newsstand publish` would.
    fn publish(&self) -> Result<()> {
        let root = tempfile::tempdir()?;
        let file = root.path().join(self.path.trim_start_matches('/'));
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, &self.body)?;
        let Folder { files, .. } = Folder::read(root.path(), "")?;
        Draft::new(&files, SOURCE).stage(self.api)?.commit(self.api, &Commit::default())?;
        Ok(())
    }

    /// Waits for the file to be served. Gives `None` if a visitor may not see it.
    fn read(&self) -> Result<Option<String>> {
        let mut status = StatusCode::NOT_FOUND;
        for waited_s in 0..READ_ATTEMPTS {
            let response = self.api.visit(&self.path, &[])?;
            status = response.status();
            if status == StatusCode::UNAUTHORIZED {
                return Ok(None);
            }
            if *response.body() == self.body {
                let when = if waited_s == 0 { "at once".into() } else { format!("after about {waited_s} s") };
                let timing = header(&response, "server-timing").split_once("total;dur=");
                let took = timing.map(|(_, ms)| format!(" The Worker waited {ms} ms for KV.")).unwrap_or_default();
                return Ok(Some(format!("A visitor got the file {when}.{took}")));
            }
            if waited_s == 0 {
                eprintln!("Waiting up to {READ_ATTEMPTS} s for {} to be served.", self.path);
            }
            sleep(Duration::from_secs(1));
        }
        bail!(
            "{} still gives {status}, and not the file. Look for a rule in _redirects or a route that matches every \
             path, and for pending writes in `newsstand status`.",
            self.path
        )
    }

    /// A response to a request with these headers. Another isolate may answer it, and not have the file yet.
    fn visit(&self, headers: &[(&str, &str)]) -> Result<Response<Vec<u8>>> {
        for _ in 1..READ_ATTEMPTS {
            let response = self.api.visit(&self.path, headers)?;
            if response.status().is_success() && response.headers().contains_key("newsstand-version") {
                return Ok(response);
            }
            sleep(Duration::from_secs(1));
        }
        self.api.visit(&self.path, headers)
    }

    fn range(&self) -> Result<String> {
        let response = self.visit(&[("range", "bytes=100-199")])?;
        let status = response.status();
        let length = response.body().len();
        ensure!(
            status == StatusCode::PARTIAL_CONTENT && *response.body() == self.body[100..200],
            "A request for bytes 100 to 199 gave {status} with {length} bytes, and not those. {IN_FRONT}"
        );
        Ok("A request for 100 bytes gave the right ones.".into())
    }

    /// The first read copies the file to the location's cache in the background, so this allows a few seconds.
    fn location_cache(&self) -> Result<String> {
        for _ in 0..CACHE_ATTEMPTS {
            if header(&self.visit(&[("range", "bytes=-100")])?, "server-timing").contains("location") {
                return Ok("A later read came from the Cache API, and not from KV.".into());
            }
            sleep(Duration::from_secs(1));
        }
        bail!(
            "No read came from the Cache API, so the site works but spends more KV reads. The Cache API is off behind \
             Cloudflare Access: use a private route instead."
        )
    }

    fn gzip(&self) -> Result<String> {
        let response = self.visit(&[("accept-encoding", "gzip")])?;
        let is_compressed = header(&response, "content-encoding") == "gzip";
        let mut bytes = Vec::new();
        if is_compressed {
            let inflated = flate2::read::GzDecoder::new(&response.body()[..]).read_to_end(&mut bytes);
            inflated.with_context(|| format!("The response says that it is gzip, and is not. {IN_FRONT}"))?;
        }
        ensure!(
            if is_compressed { &bytes } else { response.body() } == &self.body,
            "A client that accepts gzip got the wrong bytes. {IN_FRONT}"
        );
        let sent = if is_compressed { "compressed once" } else { "uncompressed" };
        Ok(format!("A client that accepts gzip got the right bytes, {sent}."))
    }

    fn delete(&self) -> Result<()> {
        match self.api.delete(&format!("files{}", self.path)) {
            Err(error) if Problem::code_of(&error) != Some("not-found") => {
                Err(error.context(format!("Run `newsstand rm {}` later", self.path)))
            }
            _ => Ok(()),
        }
    }
}
