//! Calls to the API.

use super::{Known, Payload, Reply, Request, SITE, Site, Value, json, merged};
use newsstand_http::path;
use newsstand_model::format::keys::Digest;

/// A call to `/_newsstand/<route>` with `ADMIN_TOKEN`. `.bearer(token)` gives it another. An empty body is none.
pub fn api(method: &'static str, route: &str, body: impl Payload) -> Request {
    let request = Request::new(method, &format!("/_newsstand/{route}")).bearer("ADMIN_TOKEN");
    match (method, body.bytes().is_empty()) {
        ("GET" | "HEAD" | "DELETE", true) => request,
        _ => request.body(body),
    }
}

/// The `files` member of `POST drafts`.
pub fn manifest(files: &[(impl AsRef<str>, impl Payload)]) -> Value {
    let entry = |bytes: Vec<u8>| json!({ "sha256": Digest::of(&bytes), "size": bytes.len() });
    files.iter().map(|(path, body)| (path.as_ref(), entry(body.bytes()))).collect()
}

impl Site {
    pub fn api(&self, method: &'static str, route: &str, body: impl Payload) -> Reply {
        self.send(api(method, route, body))
    }

    /// The JSON of a call that must succeed.
    #[track_caller]
    pub fn must(&self, method: &'static str, route: &str, body: impl Payload) -> Value {
        self.must_send(api(method, route, body))
    }

    #[track_caller]
    pub fn must_send(&self, request: Request) -> Value {
        let call = format!("{} {}", request.method, request.url);
        let reply = self.send(request);
        assert_eq!(reply.status / 100, 2, "{call}: {reply:?}");
        reply.json()
    }

    /// The JSON of a `GET` that must succeed.
    #[track_caller]
    pub fn read(&self, route: &str) -> Value {
        self.must("GET", route, "")
    }

    #[track_caller]
    pub fn set_settings(&self, settings: Value) -> Value {
        self.must("PUT", "settings", settings)
    }

    /// Starts a session with these members of `POST sessions`, and gives its `Cookie`. The subject is `ada` by default.
    #[track_caller]
    pub fn session_cookie(&self, session: Value) -> String {
        let session = self.must("POST", "sessions", merged(json!({ "subject": "ada" }), session));
        format!("newsstand={}", session["token"].text())
    }

    /// Opens a draft with these further members of `POST drafts`, uploads each file that it lacks, and gives its id.
    #[track_caller]
    pub fn draft(&self, files: &[(impl AsRef<str>, impl Payload)], options: Value) -> String {
        let opened = self.must("POST", "drafts", merged(json!({ "files": manifest(files) }), options));
        let draft = opened["draft"].text();
        for missing in opened["missing"].items() {
            let (path, body) = files.iter().find(|(path, _)| path.as_ref() == missing.text()).unwrap();
            self.must("PUT", &format!("drafts/{draft}/files{}", path::encode(path.as_ref())), body);
        }
        draft.into()
    }

    /// Follows a draft's preview link, and gives the `Cookie` that it sets.
    #[track_caller]
    pub fn preview_cookie(&self, draft: &str) -> String {
        let preview = self.must("POST", &format!("drafts/{draft}/preview"), "");
        self.get(preview["url"].text().strip_prefix(SITE).unwrap()).cookie()
    }

    /// Makes a named token with these members of `POST tokens`, and gives its text.
    #[track_caller]
    pub fn token(&self, grant: Value) -> String {
        self.must("POST", "tokens", grant)["token"].text().into()
    }

    pub fn commit(&self, draft: &str, body: impl Payload) -> Reply {
        self.api("POST", &format!("drafts/{draft}/commit"), body)
    }

    #[track_caller]
    pub fn publish(&self, files: &[(impl AsRef<str>, impl Payload)]) -> Value {
        self.publish_with(files, json!({}))
    }

    #[track_caller]
    pub fn publish_with(&self, files: &[(impl AsRef<str>, impl Payload)], options: Value) -> Value {
        self.must("POST", &format!("drafts/{}/commit", self.draft(files, options)), "")
    }
}
