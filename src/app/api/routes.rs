//! The table of routes: who may call each, and what it does.

use super::auth::Scope::{self, Admin, App, Open, Publish};
use super::console::{self, Asset};
use crate::flags::CONFIG_BYTES;
use crate::format::keys;
use crate::limits::{FILE_BYTES, INDEX_BYTES, SETTINGS_BYTES};
use crate::web::conditional::digits;
use crate::wire::{Call, Condition};

pub enum Action<'a> {
    /// Asks the Writer.
    Ask(Call),
    /// The same, with the request's body, up to a limit.
    Send(Call, u64),
    /// The same, with its `If-Match` too.
    Conditional(fn(Condition) -> Call, u64),
    /// Asks the Writer for a body.
    Download(Call),
    PutFile(String),
    DeleteFile(String),
    ListFiles,
    PutVersioned(&'a str),
    RollBack,
    Repair,
    Purge,
    Hook(&'a str),
    PurgeWorkersCache,
    Evaluate(Option<String>),
    Preflight,
    Login,
    LoginPage,
    PasswordLogin,
    OidcCallback,
    OwnSession,
    OwnLogout,
    Logout(Option<&'a str>),
    Status,
    Usage,
    Console(&'static Asset),
}

/// `route` is decoded, and has no `/_newsstand/` in front.
pub fn find<'a>(method: &str, route: &'a str) -> Option<(Scope, Action<'a>)> {
    use Action::*;
    let path = |segments: &[&str]| format!("/{}", segments.join("/"));
    let owned = String::from;
    Some(match (method, route.split('/').collect::<Vec<_>>().as_slice()) {
        ("GET", ["files"]) => (Publish, ListFiles),
        ("GET", ["files", rest @ ..]) => (Publish, Download(Call::GetFile(path(rest)))),
        ("PUT", ["files", rest @ ..]) if !rest.is_empty() => (Publish, PutFile(path(rest))),
        ("DELETE", ["files", rest @ ..]) if !rest.is_empty() => (Publish, DeleteFile(path(rest))),

        ("GET", ["versioned"]) => (Publish, Ask(Call::Names)),
        ("GET", &["versioned", name]) => (Publish, Ask(Call::Versions(owned(name)))),
        ("GET", ["versioned", name, id]) if keys::check_name(name).is_ok() && keys::version_number(id).is_some() => {
            (Publish, Download(Call::Body(keys::versioned(name, id))))
        }
        ("PUT", ["versioned", name]) => (Publish, PutVersioned(name)),
        ("DELETE", &["versioned", name]) => (Publish, Ask(Call::DeleteVersioned(owned(name)))),

        ("POST", ["drafts"]) => (Publish, Send(Call::OpenDraft, INDEX_BYTES)),
        ("PUT", &["drafts", draft, "files", ref rest @ ..]) => {
            (Publish, Send(Call::FillDraft(owned(draft), path(rest)), FILE_BYTES))
        }
        ("POST", &["drafts", draft, "commit"]) => (Publish, Ask(Call::CommitDraft(owned(draft)))),
        ("GET", ["releases"]) => (Publish, Ask(Call::Releases)),
        ("POST", ["rollback"]) => (Publish, RollBack),
        ("POST", ["repair"]) => (Admin, Repair),

        ("GET", ["settings"]) => (Admin, Ask(Call::GetSettings)),
        ("PUT", ["settings"]) => (Admin, Conditional(Call::PutSettings, SETTINGS_BYTES)),
        ("GET", ["config"]) => (Admin, Ask(Call::GetConfig(None))),
        ("PUT", ["config"]) => (Admin, Conditional(Call::PutConfig, CONFIG_BYTES)),
        ("GET", ["config", "history"]) => (Admin, Ask(Call::Configs)),
        ("GET", ["config", revision]) => (Admin, Ask(Call::GetConfig(Some(digits(revision)?)))),

        ("POST", ["purge"]) => (Publish, Purge),
        ("POST", ["hooks", name]) => (Open, Hook(name)),
        ("POST", ["edge", "purge"]) => (Admin, PurgeWorkersCache),

        ("POST", ["ofrep", "v1", "evaluate", "flags", key @ ..]) => {
            (Open, Evaluate(Some(key.join("/")).filter(|key| !key.is_empty())))
        }
        ("OPTIONS", ["ofrep", "v1", "evaluate", "flags", ..]) => (Open, Preflight),

        ("POST", ["sessions"]) => (App, Login),
        ("DELETE", ["sessions"]) => (App, Logout(None)),
        ("DELETE", ["sessions", id]) => (App, Logout(Some(id))),
        ("GET", ["login"]) => (Open, LoginPage),
        ("POST", ["login"]) => (Open, PasswordLogin),
        ("GET", ["login", "callback"]) => (Open, OidcCallback),
        ("GET", ["session"]) => (Open, OwnSession),
        ("DELETE", ["session"]) => (Open, OwnLogout),

        ("GET", ["status"]) => (Publish, Status),
        ("GET", ["usage"]) => (Admin, Usage),
        ("GET" | "HEAD", [name]) => (Open, Console(console::asset(name)?)),
        _ => return None,
    })
}

/// The methods that a route takes, as `Allow` lists them.
pub fn methods(route: &str) -> String {
    let all = ["GET", "HEAD", "PUT", "POST", "DELETE", "OPTIONS"];
    all.into_iter().filter(|method| find(method, route).is_some()).collect::<Vec<_>>().join(", ")
}
