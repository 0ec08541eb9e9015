//! What lies beyond the Worker: an origin, and a cache in front with its purge API.

use crate::bytes::Bytes;
use crate::node::Node;
use crate::weather::{NEVER, Outage};
use crate::world::World;
use futures::future::LocalBoxFuture;
use newsstand_http::headers::Headers;
use newsstand_http::url::Url;
use newsstand_model::error::Fault;
use newsstand_model::limits::MINUTE;
use newsstand_model::ports::{Blob, Fetched, Outgoing};
use newsstand_model::units::Millis;
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::{collections::BTreeMap, rc::Rc};

pub const ORIGIN: &str = "https://origin.test";
/// Where a purge of Workers Cache is sent, as a POST of its options.
pub const WORKERS_CACHE: &str = "https://workers-cache.test/";

pub type Script = Rc<dyn Fn(Outgoing<Node>) -> LocalBoxFuture<'static, Result<Fetched<Node>, Fault>>>;

#[derive(Default)]
pub struct Outside {
    /// If a test sets it, it answers every request in place of the origin and the cache below.
    pub script: RefCell<Option<Script>>,
    /// The text of each of the origin's posts.
    pub posts: RefCell<BTreeMap<String, String>>,
    pub fetches: Cell<usize>,
    /// The cache in front, which keeps each path's text until it is purged.
    pub front: RefCell<BTreeMap<String, String>>,
    /// When it accepted each purge.
    pub purges: RefCell<Vec<Millis>>,
    pub purges_over_limit: Cell<usize>,
}

pub fn tag_of(path: &str) -> String {
    path.replace('/', "-")
}

fn answer(status: u16, headers: Headers, text: &str) -> Fetched<Node> {
    Fetched {
        status,
        headers: headers.with("content-type", "text/html"),
        body: Some(Bytes::copy_of(text.as_bytes()).stream()),
    }
}

impl Outside {
    pub async fn fetch(&self, world: &Rc<World>, request: Outgoing<Node>) -> Result<Fetched<Node>, Fault> {
        world.latency().await;
        let script = self.script.borrow().clone();
        if let Some(script) = script {
            return script(request).await;
        }
        let url = Url::split(&request.url).unwrap();
        if url.origin != ORIGIN {
            if world.hangs(Outage::PurgeApiDown, 0) {
                world.sleep(NEVER).await;
                return Err(Fault("timed out".into()));
            }
            return Ok(self.purge(world, serde_json::from_str(&Bytes::of(request.body).unwrap().text()).unwrap()));
        }
        if world.hangs(Outage::OriginDown, MINUTE) {
            let rendered = self.render(world, url.path, &request.headers);
            world.sleep(world.one_of(&[0, NEVER])).await;
            let delay = world.one_of(&[3_000, 45_000]);
            return Ok(Fetched { body: rendered.body.map(|body| body.delayed(world, delay)), ..rendered });
        }
        if world.has(Outage::OriginDown) {
            return if world.chance(0.5) {
                Ok(answer(503, Headers::default(), "down"))
            } else {
                Err(Fault("refused".into()))
            };
        }
        self.fetches.update(|fetches| fetches + 1);
        // It renders first and is slow afterwards, which is the worst order for a purge.
        let rendered = self.render(world, url.path, &request.headers);
        world.sleep(world.one_of(&[20, 300, 4_000])).await;
        Ok(rendered)
    }

    fn render(&self, world: &World, path: &str, request: &Headers) -> Fetched<Node> {
        let who = |name| format!("for {}", request.get(name).unwrap_or("anyone"));
        let plain = Headers::default();
        match (path, self.posts.borrow().get(path)) {
            (_, Some(text)) => answer(200, plain.with("surrogate-key", tag_of(path)), text),
            ("/still", _) => answer(200, plain, "still"),
            ("/clock", _) => answer(200, plain, &world.now().to_string()),
            // As WordPress does, it says nothing about the cookie in its headers.
            ("/me/cookie", _) => answer(200, plain, &who("cookie")),
            ("/me/vary", _) => answer(200, plain.with("vary", "X-User"), &who("x-user")),
            ("/me/set", _) => answer(200, plain.with("set-cookie", "a=1"), &who("x-user")),
            ("/me/private", _) => answer(200, plain.with("cache-control", "private"), &who("x-user")),
            ("/members/feed", _) => answer(200, plain, "secret feed"),
            _ if path.starts_with("/tag/") || path.starts_with("/hot/") => answer(200, plain, path),
            _ => answer(404, plain, "not here"),
        }
    }

    fn purge(&self, world: &World, what: Value) -> Fetched<Node> {
        let reply = |status, success| answer(status, Headers::default(), &format!(r#"{{"success":{success}}}"#));
        if self.purges.borrow().iter().filter(|at| **at + MINUTE > world.now()).count() >= 5 {
            self.purges_over_limit.update(|count| count + 1);
            return reply(429, false);
        }
        if world.has(Outage::PurgeApiDown) {
            return reply(world.one_of(&[200, 500]), false);
        }
        world.trace(|| format!("the cache in front is purged of {what}"));
        self.purges.borrow_mut().push(world.now());
        let listed = |kind: &str| what[kind].as_array().into_iter().flatten().map(|item| item.as_str().unwrap());
        self.front.borrow_mut().retain(|path, _| {
            what["purge_everything"] != true
                && !listed("tags").any(|tag| tag == tag_of(path))
                && !listed("prefixes").any(|prefix| format!("site.test{path}").starts_with(prefix))
        });
        reply(200, true)
    }
}
