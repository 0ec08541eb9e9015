//! A route's own origin, behind one path that is also published, locked, taken down and rewritten to.

use crate::bytes::Bytes;
use crate::crossing::audience::Audience;
use crate::crossing::files::{Body, File, Path, url_of};
use crate::world::World;
use newsstand_http::headers::Headers;
use newsstand_model::ports::{Blob, Fetched};
use serde_json::{Value, json};
use std::rc::Rc;

/// The backend answers this path while no file does.
pub const BACKED: Path = "/m/page.html";

/// The backend's one page. Only the routes decide who may see it.
pub const PAGE: File = File { body: Body { id: u32::MAX, expires: None }, audience: Audience::EVERYONE };

pub fn route() -> Value {
    json!({ "path": url_of(BACKED), "origin": "https://backend.test", "ttl": 600 })
}

/// Has the backend answer, and checks that no other request leaves the Worker.
pub fn start(world: &World) {
    world.outside.script.replace(Some(Rc::new(|request| {
        assert_eq!(request.url, format!("https://backend.test{}", url_of(BACKED)));
        let body = Some(Bytes::copy_of(PAGE.body.text(BACKED).as_bytes()).stream());
        Box::pin(async { Ok(Fetched { status: 200, headers: Headers::default(), body }) })
    })));
}
