//! Requests, as visitors and editors make them.

use crate::bytes::Bytes;
use crate::node::{Node, Request};
use crate::plain;
use crate::world::{ISOLATES, World};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use futures::channel::oneshot;
use newsstand_http::headers::Headers;
use newsstand_model::format::keys::Digest;
use newsstand_model::ports::Blob;
use newsstand_model::units::Millis;
use serde_json::{Value, json};
use std::{io::Write, rc::Rc};

pub const SITE: &str = "https://site.test";

/// A response, with when and where it was made.
#[derive(Clone, Debug)]
pub struct Seen {
    pub status: u16,
    pub headers: Headers,
    pub text: String,
    pub began: Millis,
    /// The executor's turn at which it began.
    pub turn: u64,
    pub location: usize,
    pub isolate: u64,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn is_success(&self) -> bool {
        self.status / 100 == 2
    }
}

impl Request {
    pub fn new(method: &'static str, path: &str) -> Self {
        Self { method, url: format!("{SITE}{path}"), headers: Headers::default(), body: None }
    }

    pub fn get(path: &str) -> Self {
        Self::new("GET", path)
    }

    pub fn api(method: &'static str, route: &str, body: impl ToString) -> Self {
        let body = Some(Bytes::copy_of(body.to_string().as_bytes()));
        Self { body, ..Self::new(method, &format!("/_newsstand/{route}")) }.bearer("ADMIN_TOKEN")
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        Self { headers: self.headers.with(name, value), ..self }
    }

    pub fn bearer(self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }
}

pub fn manifest(files: &[(String, String)], source: &str) -> Value {
    let entry =
        |(path, text): &(String, String)| (path.clone(), json!({ "sha256": Digest::of(text), "size": text.len() }));
    json!({ "source": source, "files": files.iter().map(entry).collect::<Value>() })
}

/// The size of a chunk in tests. The API takes any size, so a few letters stand for a large file.
pub const CHUNK: usize = 4;

/// What a draft says of a file that it will upload in chunks.
pub fn chunked_entry(text: &str) -> Value {
    let hashes: Vec<_> = text.as_bytes().chunks(CHUNK).map(Digest::of).collect();
    json!({ "sha256": Digest::of(text), "size": text.len(), "chunks": { "size": CHUNK, "sha256": hashes } })
}

/// The requests that upload what a draft's plan lacks of a chunked file, and then assemble it.
pub fn chunk_uploads(plan: &Value, path: &str, text: &str) -> Vec<Request> {
    let Some(numbers) = plan["missing_chunks"][path].as_array() else { return Vec::new() };
    let draft = plan["draft"].as_str().unwrap();
    let upload = |number: &Value| {
        let bytes = text.as_bytes().chunks(CHUNK).nth(number.as_u64().unwrap() as usize).unwrap();
        Request::api("PUT", &format!("drafts/{draft}/chunks/{number}{path}"), str::from_utf8(bytes).unwrap())
    };
    numbers.iter().map(upload).chain([Request::api("POST", &format!("drafts/{draft}/assemble{path}"), "")]).collect()
}

/// The request that uploads these files, which are in path order, as one pack. `gzip` chooses for each.
pub fn pack(draft: &str, files: &[(String, String)], gzip: impl Fn() -> bool) -> Request {
    let mut list = Vec::new();
    let mut bytes = Vec::new();
    for (path, text) in files {
        let start = bytes.len();
        let gzip = gzip();
        if gzip {
            GzEncoder::new(&mut bytes, Compression::fast()).write_all(text.as_bytes()).unwrap();
        } else {
            bytes.extend(text.as_bytes());
        }
        list.push(json!({ "path": path, "length": bytes.len() - start, "gzip": gzip }));
    }
    let body = Some(Bytes([json!(list).to_string().as_bytes(), b"\n", &bytes].concat().into()));
    Request { body, ..Request::api("POST", &format!("drafts/{draft}/packs"), "") }
}

impl World {
    pub fn any_isolate(&self) -> usize {
        self.pick(0..=ISOLATES as u64 - 1) as usize
    }

    /// Starts a request in an isolate. Its response comes by the channel, unless its group is killed.
    fn begin(self: &Rc<Self>, slot: usize, request: Request) -> ([u64; 2], oneshot::Receiver<Seen>) {
        if self.chance(self.odds().eviction) {
            self.isolates.borrow_mut()[slot] = None;
        }
        let (isolate, app) =
            self.isolates.borrow_mut()[slot].get_or_insert_with(|| (self.executor.serial(), Rc::default())).clone();
        let groups @ [own, background] = [self.executor.serial(), self.executor.serial()];
        let node = Node { world: self.clone(), location: slot / 2, background };
        let began = self.now();
        let (sender, receiver) = oneshot::channel();
        self.executor.spawn(own, async move {
            let world = node.world.clone();
            let location = node.location;
            let (status, headers, body) = if world.plain.get() {
                plain::fetch(&node, &request).await
            } else {
                let reply = app.fetch(node, &request).await;
                (reply.head.0, reply.head.1.clone(), Bytes::of(reply.body))
            };
            let text = match body {
                Some(body) if headers.get("content-encoding") == Some("gzip") => {
                    assert_eq!(request.headers.get("accept-encoding"), Some("gzip"), "{}", request.url);
                    std::io::read_to_string(GzDecoder::new(&*body.0)).unwrap()
                }
                body => body.map(|body| body.text()).unwrap_or_default(),
            };
            world.trace(|| {
                let took = world.now() - began;
                let path = &request.url[SITE.len()..];
                format!(
                    "{} {path:.60} in isolate {isolate} at {location}, {took} ms: {status} {text:.100}",
                    request.method
                )
            });
            drop(sender.send(Seen { status, headers, text, began, turn: own, location, isolate }));
        });
        (groups, receiver)
    }

    /// Sooner or later, the platform may drop what a finished request left running.
    fn abandon(self: &Rc<Self>, background: u64) {
        if self.chance(self.odds().work_dropped) {
            let world = self.clone();
            self.executor.spawn(crate::world::WORLD, async move {
                world.sleep(world.pick(0..=100)).await;
                world.executor.freeze(background);
            });
        }
    }

    pub async fn send_to(self: &Rc<Self>, slot: usize, request: Request) -> Seen {
        let ([_, background], response) = self.begin(slot, request);
        let seen = response.await.unwrap();
        assert!(self.now() - seen.began < crate::weather::NEVER, "a request waited out a hang: {seen:?}");
        self.abandon(background);
        seen
    }

    /// Sends a request to any isolate, perhaps just behind a twin whose visitor hangs up.
    pub async fn send(self: &Rc<Self>, request: Request) -> Seen {
        let slot = self.any_isolate();
        let request = if self.chance(0.5) { request.with("accept-encoding", "gzip") } else { request };
        if request.method == "GET" && !request.url.contains("/login") && self.chance(self.odds().hang_up) {
            let ([own, background], _) = self.begin(slot, request.clone());
            self.sleep(self.pick(0..=10)).await;
            self.executor.freeze(own);
            self.abandon(background);
        }
        self.send_to(slot, request).await
    }

    /// For stories without faults.
    pub async fn must(self: &Rc<Self>, method: &'static str, route: &str, body: impl ToString) -> Value {
        let seen = self.send_to(0, Request::api(method, route, body)).await;
        assert!(seen.is_success(), "{method} {route}: {seen:?}");
        seen.json()
    }

    /// Likewise: opens a draft, and uploads what it lacks in one pack. Gives its id.
    pub async fn must_draft(self: &Rc<Self>, files: &[(&str, &str)], options: Value) -> String {
        let mut files: Vec<_> = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
        let mut request = manifest(&files, "site");
        request.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let opened = self.must("POST", "drafts", request).await;
        files.retain(|(path, _)| opened["missing"].as_array().unwrap().contains(&json!(path)));
        files.sort();
        let draft = opened["draft"].as_str().unwrap();
        if !files.is_empty() {
            let seen = self.send_to(0, pack(draft, &files, || true)).await;
            assert!(seen.is_success(), "{seen:?}");
        }
        draft.into()
    }

    /// A visitor's text, or the status if that is not 200.
    pub async fn text(self: &Rc<Self>, slot: usize, request: Request) -> String {
        let seen = self.send_to(slot, request).await;
        if seen.status == 200 { seen.text } else { seen.status.to_string() }
    }

    /// For stories without faults: publishes these paths and texts as one release.
    pub async fn must_publish(self: &Rc<Self>, files: &[(&str, &str)]) -> Value {
        let files: Vec<_> = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
        let draft = self.must("POST", "drafts", manifest(&files, "site")).await["draft"].as_str().unwrap().to_owned();
        for (path, text) in files {
            self.must("PUT", &format!("drafts/{draft}/files{}", newsstand_http::path::encode(&path)), text).await;
        }
        self.must("POST", &format!("drafts/{draft}/commit"), "").await
    }
}
