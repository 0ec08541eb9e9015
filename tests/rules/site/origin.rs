//! A script that answers all that the Worker fetches: an origin, a login provider or a purge API.

use super::{Millis, ORIGIN, PAST_WINDOW, Payload, Site, Value, json, merged};
use crate::bytes::Bytes;
use crate::node::Node;
use crate::world::World;
use newsstand_http::headers::{Headers, format_date};
use newsstand_http::url::Url;
use newsstand_model::error::Fault;
use newsstand_model::ports::{Fetched, Outgoing};
use std::{cell::RefCell, rc::Rc};

/// A request that the Worker has made.
#[derive(Clone, Debug)]
pub struct Fetch {
    pub method: String,
    pub url: String,
    /// The path and the query.
    pub target: String,
    pub headers: Headers,
    pub text: String,
    pub at: Millis,
}

impl Fetch {
    fn new(request: Outgoing<Node>, at: Millis) -> Self {
        let Outgoing { method, url, headers, body } = request;
        let target = url[Url::split(&url).unwrap().origin.len()..].into();
        let text = Bytes::of(body).map(|body| body.text()).unwrap_or_default();
        Self { method, url, target, headers, text, at }
    }

    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_default()
    }
}

/// What the script answers. It has a `Date`, and is HTML, unless it says otherwise.
#[derive(Clone)]
pub struct Answer {
    /// None if the connection is refused.
    status: Option<u16>,
    headers: Headers,
    body: Bytes,
    delay: Millis,
    body_delay: Millis,
}

impl Answer {
    pub fn new(status: u16, body: impl Payload) -> Self {
        let headers =
            Headers::default().with("content-type", if body.is_json() { "application/json" } else { "text/html" });
        Self { status: Some(status), headers, body: Bytes(body.bytes().into()), delay: 0, body_delay: 0 }
    }

    pub fn ok(body: impl Payload) -> Self {
        Self::new(200, body)
    }

    pub fn refused() -> Self {
        Self { status: None, ..Self::ok("") }
    }

    /// Sets a header, or adds one more `set-cookie`.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        match name {
            "set-cookie" => self.headers.0.push((name.into(), value.into())),
            _ => self.headers.set(name, value),
        }
        self
    }

    pub fn with_all(self, headers: &[(&str, &str)]) -> Self {
        headers.iter().fold(self, |answer, (name, value)| answer.with(name, value))
    }

    /// Its headers come this long after the request.
    pub fn after(self, delay: Millis) -> Self {
        Self { delay, ..self }
    }

    /// Its body comes this long after its headers.
    pub fn body_after(self, body_delay: Millis) -> Self {
        Self { body_delay, ..self }
    }

    async fn deliver(mut self, world: Rc<World>, method: String) -> Result<Fetched<Node>, Fault> {
        world.sleep(self.delay).await;
        let status = self.status.ok_or(Fault("Network connection lost.".into()))?;
        self.headers.set_default("date", &format_date(world.now() / 1000));
        let has_body = method != "HEAD" && !matches!(status, 204 | 205 | 304);
        let body = has_body.then(|| self.body.stream().delayed(&world, self.body_delay));
        Ok(Fetched { status, headers: self.headers, body })
    }
}

impl Site {
    /// A site whose `origin` is this script, with these further settings in force everywhere.
    pub fn before(settings: Value, script: impl FnMut(&Fetch) -> Answer + 'static) -> Self {
        let site = Self::new();
        site.set_origin(script);
        site.set_settings(merged(json!({ "origin": ORIGIN }), settings));
        site.advance(PAST_WINDOW);
        site
    }

    /// From now on this answers every fetch, to any host. Until a test sets one, every connection is refused.
    pub fn set_origin(&self, script: impl FnMut(&Fetch) -> Answer + 'static) {
        let script = RefCell::new(script);
        let world = self.world.clone();
        let fetches = self.shared.fetches.clone();
        self.world.outside.script.replace(Some(Rc::new(move |request| {
            let fetch = Fetch::new(request, world.now());
            fetches.borrow_mut().push(fetch.clone());
            Box::pin(script.borrow_mut()(&fetch).deliver(world.clone(), fetch.method))
        })));
    }

    /// From now on every fetch gets this answer.
    pub fn set_answer(&self, answer: Answer) {
        self.set_origin(move |_| answer.clone());
    }

    /// All that the Worker has fetched, oldest first.
    pub fn fetches(&self) -> Vec<Fetch> {
        self.shared.fetches.borrow().clone()
    }

    pub fn last_fetch(&self) -> Fetch {
        self.shared.fetches.borrow().last().expect("nothing was fetched").clone()
    }

    /// How often this path and query has been fetched.
    pub fn fetches_of(&self, target: &str) -> usize {
        self.shared.fetches.borrow().iter().filter(|fetch| fetch.target == target).count()
    }
}

/// Settings under which every page is fresh for `ttl` seconds, and may be served stale for a day more.
pub fn cached_for(ttl: u64) -> Value {
    json!({ "routes": [{ "path": "/*", "ttl": ttl, "stale": 86_400 }] })
}

/// The same settings with one more route.
pub fn with_route(mut settings: Value, route: Value) -> Value {
    settings["routes"].as_array_mut().unwrap().push(route);
    settings
}

/// A script whose every answer is the next number, from 1.
pub fn counting(headers: &'static [(&str, &str)]) -> impl FnMut(&Fetch) -> Answer {
    let mut renders = 0;
    move |_| {
        renders += 1;
        Answer::ok(renders.to_string()).with_all(headers)
    }
}
