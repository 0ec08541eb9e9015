//! The one way to the Worker. The API makes every request safe to repeat, so all share one retry rule.
//!
//! The token lives here, and goes into one header of requests to one origin: redirects are not followed.

use super::fetched::Fetched;
use super::site::Site;
use crate::output::report::Report;
use crate::output::terminal;
use crate::problem::Problem;
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use newsstand_http::path::API;
use newsstand_model::api::Note;
use newsstand_model::api::status::Status;
use newsstand_model::format::token::Grant;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::sync::{Once, OnceLock};
use std::{fs::File, io, path::Path, thread, time::Duration};
use ureq::http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};

const RETRY_AFTER_MS: [u64; 5] = [250, 500, 1000, 2000, 4000];
const SILENCE: Duration = Duration::from_secs(120);
/// A download reports its progress in steps of this size.
const PROGRESS_BYTES: u64 = 1 << 20;

/// Requests that run at once in a transfer.
pub const CONNECTIONS: usize = 16;

pub type Headers = IndexMap<String, String>;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Empty,
    Bytes(&'a [u8]),
    /// Streamed from disk, and opened anew for each attempt.
    File(&'a Path),
}

pub struct Api {
    agent: ureq::Agent,
    pub origin: String,
    bearer: HeaderValue,
    pending_notice: Once,
    status: OnceLock<Status>,
}

/// A 2xx answer that holds JSON.
pub struct Reply {
    pub json: Box<RawValue>,
    pub etag: Option<String>,
}

impl Api {
    pub fn new(url: Option<&str>, token: Option<&str>) -> Result<Self> {
        // CI expands a secret that is not set to an empty string.
        let [url, token] = [url, token].map(|text| text.map(str::trim).filter(|text| !text.is_empty()));
        let site = Site::parse(
            url.context("No site is given. Set NEWSSTAND_URL, pass --url, or set url in newsstand.toml.")?,
        )?;
        let token = token.context("No token is given. Set NEWSSTAND_TOKEN, or pass --token.")?;
        let bearer = format!("Bearer {token}").parse().ok().context("The token is not plain ASCII. Copy it again.")?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
        let tls = ureq::tls::TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !site.is_local))
            .user_agent(format!("newsstand/{}", crate::build_id::get()))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(CONNECTIONS)
            .max_idle_connections_per_host(CONNECTIONS)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        Ok(Self {
            agent: config.build().new_agent(),
            origin: site.origin,
            bearer,
            pending_notice: Once::new(),
            status: OnceLock::new(),
        })
    }

    /// The Worker's status when this was first asked, for what does not change while the tool runs.
    pub fn first_status(&self) -> Result<&Status> {
        if let Some(status) = self.status.get() {
            return Ok(status);
        }
        let status = self.get("status")?.parse()?;
        Ok(self.status.get_or_init(|| status))
    }

    /// The Worker's storage format, which also tells which routes and fields it knows.
    pub fn format(&self) -> Result<u32> {
        Ok(self.first_status()?.format)
    }

    /// What the token may do. An older Worker does not say.
    pub fn grant(&self) -> Result<Option<&Grant>> {
        Ok(self.first_status()?.token.as_ref())
    }

    /// An older Worker ignores some of what it does not know: one of format 1 would publish a scheduled draft at once.
    pub fn require_format(&self, format: u32, features: &str) -> Result<()> {
        ensure!(
            self.format()? >= format,
            "{features} need a newer Worker than the one at {}. Deploy it again.",
            self.origin
        );
        Ok(())
    }

    pub fn get(&self, route: &str) -> Result<Reply> {
        retry(|_| self.exchange(&Method::GET, route, &Headers::new(), Body::Empty))
    }

    pub fn delete(&self, route: &str) -> Result<Reply> {
        change(|attempt| match self.exchange(&Method::DELETE, route, &Headers::new(), Body::Empty) {
            // An earlier attempt did it, and its answer was lost.
            Err(error) if attempt == Attempt::Repeat && Problem::code_of(&error) == Some("not-found") => {
                Ok(Reply { json: RawValue::from_string("{}".into())?, etag: None })
            }
            outcome => outcome,
        })
    }

    pub fn post(&self, route: &str, json: &impl Serialize) -> Result<Reply> {
        self.send_json(&Method::POST, route, json).inspect(Reply::print_warnings)
    }

    /// As [`Self::post`], but the reply's warnings are the caller's to show.
    pub fn post_quietly(&self, route: &str, json: &impl Serialize) -> Result<Reply> {
        self.send_json(&Method::POST, route, json)
    }

    pub fn post_bytes(&self, route: &str, bytes: &[u8]) -> Result<Reply> {
        retry(|_| self.exchange(&Method::POST, route, &Headers::new(), Body::Bytes(bytes)))
    }

    pub fn patch(&self, route: &str, json: &impl Serialize) -> Result<Reply> {
        self.send_json(&Method::PATCH, route, json).inspect(Reply::print_warnings)
    }

    pub fn put(&self, route: &str, headers: &Headers, body: Body) -> Result<Reply> {
        change(|_| self.exchange(&Method::PUT, route, headers, body))
    }

    /// Fails as [`Self::read`] would if there is no such body, and reads none of it.
    pub fn find(&self, route: &str) -> Result<()> {
        retry(|_| self.attempt(&Method::GET, route, &untransformed(), Body::Empty).map(drop))
    }

    /// A stored body.
    pub fn read(&self, route: &str) -> Result<Fetched> {
        retry(|_| {
            let body = self.attempt(&Method::GET, route, &untransformed(), Body::Empty)?.into_body();
            let mut spool = Fetched::spool();
            io::copy(&mut body.into_reader(), &mut spool).map_err(|error| self.unreachable(error))?;
            Fetched::new(spool)
        })
    }

    /// Streams a body to a file, and gives the headers that are stored with it. `progress` is told how many bytes it has.
    pub fn download(&self, route: &str, to: &Path, progress: impl Fn(u64)) -> Result<HeaderMap> {
        retry(|_| {
            let (mut head, body) = self.attempt(&Method::GET, route, &untransformed(), Body::Empty)?.into_parts();
            if head.headers.contains_key("newsstand-appended")
                && let Some(sent) = head.headers.remove("cache-control")
                && let Some(stored) = sent.as_bytes().strip_suffix(b", no-transform")
            {
                head.headers.insert("cache-control", HeaderValue::from_bytes(stored)?);
            }
            let mut body = body.into_reader();
            let mut file = File::create(to)?;
            let mut received = 0;
            loop {
                let step = io::copy(&mut io::Read::take(&mut body, PROGRESS_BYTES), &mut file);
                match step.map_err(|error| self.unreachable(error))? {
                    0 => return Ok(head.headers),
                    bytes => received += bytes,
                }
                progress(received);
            }
        })
    }

    /// A visitor's `GET`, which carries no token. Any status is a result, and the body is as it was sent.
    pub fn visit(&self, path: &str, headers: &[(&str, &str)]) -> Result<Response<Vec<u8>>> {
        retry(|_| {
            let request = Request::get(format!("{}{path}", self.origin));
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let unreachable = |error: ureq::Error| self.unreachable(error.into_io());
            let (head, mut body) = self.agent.run(request.body(())?).map_err(unreachable)?.into_parts();
            Ok(Response::from_parts(head, body.read_to_vec().map_err(unreachable)?))
        })
    }

    fn send_json(&self, method: &Method, route: &str, json: &impl Serialize) -> Result<Reply> {
        let headers = Headers::from([("content-type".into(), "application/json".into())]);
        let body = serde_json::to_vec(json)?;
        retry(|_| self.exchange(method, route, &headers, Body::Bytes(&body)))
    }

    fn exchange(&self, method: &Method, route: &str, headers: &Headers, body: Body) -> Result<Reply> {
        let (head, body) = self.attempt(method, route, headers, body)?.into_parts();
        let text = io::read_to_string(body.into_reader()).map_err(|error| self.unreachable(error))?;
        let json = RawValue::from_string(text).map_err(|_| {
            Problem::new("not-newsstand", format!("{} answered, but not as a newsstand Worker.", self.origin))
        })?;
        if head.status == StatusCode::ACCEPTED {
            self.pending_notice.call_once(|| {
                eprintln!("The change is saved, and the Worker is still writing it to KV. See `newsstand status`.");
            });
        }
        // Cloudflare's edge marks an ETag as weak, and If-Match takes only strong ones.
        let etag = head.headers.get("etag").and_then(|etag| etag.to_str().ok());
        Ok(Reply { json, etag: etag.map(|etag| etag.trim_start_matches("W/").into()) })
    }

    fn attempt(&self, method: &Method, route: &str, headers: &Headers, body: Body) -> Result<Response<ureq::Body>> {
        let mut request = Request::builder().method(method).uri(format!("{}{API}/{route}", self.origin));
        for (name, value) in headers {
            let value = HeaderValue::from_bytes(value.as_bytes()).ok();
            request = request.header(name, value.with_context(|| format!("The {name} holds a control character."))?);
        }
        let request = request.header("authorization", &self.bearer);
        let answer = match body {
            Body::Empty => self.agent.run(request.body(())?),
            Body::Bytes(bytes) => self.agent.run(request.body(bytes)?),
            Body::File(file) => self.agent.run(request.body(File::open(file)?)?),
        };
        let response = answer.map_err(|error| self.unreachable(error.into_io()))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(Problem::from_response(&self.origin, response).into())
        }
    }

    fn unreachable(&self, error: io::Error) -> Problem {
        Problem::new("unreachable", format!("A request to {} failed: {error}.", self.origin))
    }
}

/// Asks for a body as it is stored. The Worker repeats this header in its answer, which keeps a zone from rewriting HTML.
fn untransformed() -> Headers {
    Headers::from([("cache-control".into(), "no-transform".into())])
}

#[derive(PartialEq)]
enum Attempt {
    First,
    Repeat,
}

fn retry<T>(attempt: impl Fn(Attempt) -> Result<T>) -> Result<T> {
    for (tried, wait) in RETRY_AFTER_MS.into_iter().enumerate() {
        match attempt(if tried == 0 { Attempt::First } else { Attempt::Repeat }) {
            Err(error) if error.downcast_ref().is_some_and(Problem::is_transient) => {
                thread::sleep(Duration::from_millis(wait));
            }
            outcome => return outcome,
        }
    }
    attempt(Attempt::Repeat)
}

/// Makes a change, and prints the Worker's warnings about it.
fn change(attempt: impl Fn(Attempt) -> Result<Reply>) -> Result<Reply> {
    retry(attempt).inspect(Reply::print_warnings)
}

impl Reply {
    fn print_warnings(&self) {
        #[derive(Deserialize)]
        struct Warned {
            warnings: Vec<String>,
        }
        // Most replies have none.
        if let Ok(Warned { warnings }) = self.parse() {
            for warning in warnings {
                terminal::warn(&warning);
            }
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.json.get())
            .context("The reply has an unknown shape. Match the tool to the Worker's version")
    }

    /// A report whose JSON is this reply as it came, with any fields that the tool does not know.
    pub fn report(&self, text: impl Into<String>) -> Result<Report> {
        Report::new(&self.json, text)
    }
}

/// A route with a note's fields added to its query.
pub fn with_note(route: &str, note: &Note) -> String {
    let mut route = route.to_owned();
    for (name, text) in [("message", &note.message), ("author", &note.author)] {
        if let Some(text) = text {
            route += &format!("{}{name}={}", if route.contains('?') { '&' } else { '?' }, escape(text));
        }
    }
    route
}

/// Spells a user's text as one path segment or query value.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
