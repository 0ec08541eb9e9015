//! Turns changes into calls of the API, and keeps what the replies gave: release numbers, versions and cookies.

use crate::client::{SITE, Seen, chunk_uploads, chunked_entry, pack};
use crate::crossing::audience::Routes;
use crate::crossing::backend;
use crate::crossing::change::Change;
use crate::crossing::files::{BLOG, BRIEF, Body, DOOR, Path, TARGETS, is_rules_file, url_of};
use crate::crossing::site::{Label, Name};
use crate::crossing::tokens::Actor;
use crate::node::Request;
use crate::weather::Odds;
use crate::world::World;
use newsstand_model::format::keys::Digest;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The last answer to a call.
pub struct Answer {
    pub seen: Seen,
    /// Whether an earlier try went unanswered, and so may have made the change already.
    pub is_repeat: bool,
}

pub struct Editor {
    pub world: Rc<World>,
    /// The `budget.storage` in all its settings.
    pub budget: Option<usize>,
    pub releases: BTreeMap<Label, u64>,
    pub newest_release: u64,
    /// The newest release when each draft was reviewed.
    pub reviews: BTreeMap<Name, Value>,
    versions: BTreeMap<Label, Value>,
    /// The last token that each actor was given, which may have been revoked.
    tokens: BTreeMap<Actor, String>,
    /// The cookie that each draft's preview link set.
    pub previews: BTreeMap<Name, String>,
}

fn expiry(body: Body) -> String {
    body.expires.map_or_else(String::new, |expires| format!("?expires={}", expires / 1000))
}

/// The object without its nulls.
fn given(mut options: Value) -> Value {
    options.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    options
}

impl Editor {
    pub fn new(world: Rc<World>, budget: Option<usize>) -> Self {
        Self {
            world,
            budget,
            releases: BTreeMap::new(),
            newest_release: 0,
            reviews: BTreeMap::new(),
            versions: BTreeMap::new(),
            tokens: BTreeMap::from([(Actor::Admin, "ADMIN_TOKEN".into())]),
            previews: BTreeMap::new(),
        }
    }

    pub fn settings(&self, routes: &Routes) -> Value {
        let variants: Value = TARGETS.iter().map(|path| (*path, json!({ "rewrite": url_of(path) }))).collect();
        let door = json!({ "path": DOOR, "flag": "door", "variants": variants });
        let brief = json!({ "path": BRIEF, "versioned": "brief" });
        let routes: Value = [door, brief, backend::route()].into_iter().chain(routes.json()).collect();
        json!({ "routes": routes, "budget": given(json!({ "storage": self.budget })) })
    }

    /// Sends a request, and repeats it without the Writer's faults if it fails, so that its outcome is known.
    pub async fn call(&self, request: Request) -> Answer {
        let seen = self.world.send(request.clone()).await;
        if seen.status < 500 {
            return Answer { seen, is_repeat: false };
        }
        self.world.sleep(1_500).await;
        Answer { seen: self.call_without_faults(request).await, is_repeat: true }
    }

    pub async fn call_without_faults(&self, request: Request) -> Seen {
        let odds = self.world.odds();
        self.world.weather.borrow_mut().odds = Odds { longest_lag: odds.longest_lag, ..Odds::default() };
        let seen = self.world.send(request).await;
        self.world.weather.borrow_mut().odds = odds;
        seen
    }

    fn request(&self, change: &Change) -> Request {
        let (method, route, body) = match change {
            Change::Settings { routes, source } => {
                let query = source.map_or_else(String::new, |source| format!("?source={source}"));
                ("PUT", format!("settings{query}"), self.settings(routes).to_string())
            }
            Change::Put { path, body } => ("PUT", format!("files{path}{}", expiry(*body)), body.text(path)),
            Change::Delete { path } => ("DELETE", format!("files{path}"), String::new()),
            Change::Open { name, source, merge, files, routes } => {
                let entry = |(path, body): (&Path, &Body)| {
                    let text = body.text(path);
                    let mut entry = match body.is_chunked(path) {
                        true => chunked_entry(&text),
                        false => json!({ "sha256": Digest::of(&text), "size": text.len() }),
                    };
                    entry["expires"] = json!(body.expires.map(|expires| expires / 1000));
                    (path.to_string(), given(entry))
                };
                let draft = json!({
                    "name": name,
                    "source": source,
                    "prefix": (*source == "blog").then_some(BLOG),
                    "merge": merge,
                    "files": files.iter().map(entry).collect::<Map<_, _>>(),
                    "routes": routes.as_ref().map(Routes::json),
                });
                ("POST", "drafts".into(), given(draft).to_string())
            }
            Change::Preview { name } => ("POST", format!("drafts/{name}/preview"), String::new()),
            Change::Commit { name, options } => {
                let options = json!({
                    "at": options.at.map(|at| at / 1000),
                    "force": options.force,
                    "keep_newer": options.keep_newer,
                    "overwrite": options.keep_newer && options.overwrite,
                    "if_release": self.reviews.get(name).filter(|_| options.if_release),
                    "keep_assets": options.keep_assets,
                    "settings": options.settings.as_ref().map(|routes| self.settings(routes).to_string()),
                });
                ("POST", format!("drafts/{name}/commit"), given(options).to_string())
            }
            Change::Discard { name } => ("DELETE", format!("drafts/{name}"), String::new()),
            Change::Rollback { release, path, force, keep_assets } => {
                let release = self.releases[release];
                let paths = path.map(|path| [path]);
                let options = json!({ "release": release, "paths": paths, "force": force, "keep_assets": keep_assets });
                ("POST", "rollback".into(), given(options).to_string())
            }
            Change::PutBrief { body } => ("PUT", format!("versioned/brief{}", expiry(*body)), body.text(BRIEF)),
            Change::DeleteBrief => ("DELETE", "versioned/brief".into(), String::new()),
            Change::RestoreBrief { version, force } => {
                let options = json!({ "versioned": "brief", "version": self.versions[version], "force": force });
                ("POST", "rollback".into(), given(options).to_string())
            }
            Change::Flag { door } => ("PATCH", "flags/door".into(), json!({ "value": door }).to_string()),
            Change::TakeDown { pattern } => ("POST", "takedowns".into(), json!({ "path": pattern }).to_string()),
            Change::EndTakedown { pattern } => ("DELETE", format!("takedowns?path={pattern}"), String::new()),
            Change::Issue(holder) => ("POST", "tokens".into(), holder.grant().to_string()),
            Change::Revoke(holder) => ("DELETE", format!("tokens/{}", holder.name()), String::new()),
        };
        self.world.trace(|| format!("> {method} {route} {body}"));
        Request::api(method, &route, body)
    }

    pub fn signed(&self, actor: Actor, request: Request) -> Request {
        request.bearer(&self.tokens[&actor])
    }

    pub async fn ask(&self, actor: Actor, change: &Change) -> Answer {
        let request = self.signed(actor, self.request(change));
        match change {
            // A token is shown once, so the answer must not be lost.
            Change::Issue(_) => Answer { seen: self.call_without_faults(request).await, is_repeat: false },
            _ => self.call(request).await,
        }
    }

    /// Does what follows a change's success. It fails with the reply to an upload that was not taken.
    pub async fn follow_up(&mut self, label: Label, actor: Actor, change: &Change, seen: &Seen) -> Result<(), Seen> {
        match change {
            Change::Open { name, files, .. } => self.upload(actor, name, files, &seen.json()).await?,
            Change::PutBrief { .. } => {
                self.versions.insert(label, seen.json()["version"].clone());
            }
            Change::Preview { name } => {
                let link = Request::get(&seen.json()["url"].as_str().unwrap()[SITE.len()..]);
                let entered = self.call_without_faults(link).await;
                let cookie = entered.headers.get("set-cookie").and_then(|cookie| cookie.split(';').next());
                self.previews.insert(name, cookie.ok_or_else(|| entered.clone())?.into());
            }
            Change::Issue(holder) => {
                self.tokens.insert(*holder, seen.json()["token"].as_str().unwrap().into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Uploads what the plan asks for, singly, in a pack or in chunks.
    async fn upload(&self, actor: Actor, name: Name, files: &BTreeMap<Path, Body>, plan: &Value) -> Result<(), Seen> {
        let is_in = |list: &str, path: Path| plan[list].as_array().unwrap().contains(&json!(path));
        let chunks = files.iter().flat_map(|(path, body)| chunk_uploads(plan, path, &body.text(path)));
        let whole = files.iter().filter(|(path, body)| !body.is_chunked(path));
        let wanted = whole.filter(|(path, _)| is_in("missing", path) || is_in("movable", path));
        let (packed, single): (Vec<_>, Vec<_>) = wanted
            .map(|(path, body)| (path.to_string(), body.text(path)))
            .partition(|(path, _)| !is_rules_file(path) && self.world.chance(0.9));
        let packs = (!packed.is_empty()).then(|| pack(name, &packed, || self.world.chance(0.05)));
        let single = single.iter().map(|(path, text)| Request::api("PUT", &format!("drafts/{name}/files{path}"), text));
        for request in single.chain(packs).chain(chunks) {
            let Answer { seen, .. } = self.call(self.signed(actor, request)).await;
            if !seen.is_success() {
                return Err(seen);
            }
        }
        Ok(())
    }
}
