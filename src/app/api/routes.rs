//! The table of routes: who may call each, and what it does.

use super::auth::Scope::{self, Admin, App, Open, Publish};
use super::console::{self, Asset};
use newsstand_http::conditional::digits;
use newsstand_model::format::keys;
use newsstand_model::limits::{FILE_BYTES, INDEX_BYTES, PACK_BYTES, PACK_LIST_BYTES};
use newsstand_model::units::{ReleaseId, Revision, Version};
use newsstand_model::wire::{Encode, call};

pub enum Action<'a> {
    /// Sends an encoded call to the Writer, and passes its answer on.
    Ask(String),
    /// The same, with the request's body, up to a limit.
    Send(String, u64),
    GetFile(String),
    GetVersion(&'a str, Version),
    CommitDraft(&'a str),
    PreviewLink(&'a str),
    EnterPreview(&'a str),
    LeavePreview,
    Changes(ReleaseId),
    PutSettings,
    PutConfig,
    EditFlag(String),
    RemoveFlag(String),
    ListSessions,
    PutFile(String),
    DeleteFile(String),
    ListFiles,
    PutVersioned(&'a str),
    DeleteVersioned(&'a str),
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

impl Action<'_> {
    /// The query parameters that a change takes.
    pub fn parameters(&self) -> &'static [&'static str] {
        match self {
            Self::PutFile(_) => &["ttl", "expires", "message", "author"],
            Self::PutVersioned(_) => &["ttl", "expires"],
            Self::DeleteFile(_) | Self::PutSettings | Self::PutConfig | Self::EditFlag(_) | Self::RemoveFlag(_) => {
                &["message", "author"]
            }
            Self::Logout(_) => &["subject"],
            _ => &[],
        }
    }
}

/// `route` is decoded, and has no `/_newsstand/` in front.
pub fn find<'a>(method: &str, route: &'a str) -> Option<(Scope, Action<'a>)> {
    use Action::*;
    let path = |segments: &[&str]| format!("/{}", segments.join("/"));
    Some(match (method, route.split('/').collect::<Vec<_>>().as_slice()) {
        ("GET", ["files"]) => (Publish, ListFiles),
        ("GET", ["files", rest @ ..]) => (Publish, GetFile(path(rest))),
        ("PUT", ["files", rest @ ..]) if !rest.is_empty() => (Publish, PutFile(path(rest))),
        ("DELETE", ["files", rest @ ..]) if !rest.is_empty() => (Publish, DeleteFile(path(rest))),
        ("GET", ["history", rest @ ..]) if !rest.is_empty() => {
            (Publish, Ask(call::FileLog { path: path(rest) }.encode()))
        }

        ("GET", ["versioned"]) => (Publish, Ask(call::Names {}.encode())),
        ("GET", &["versioned", name]) => (Publish, Ask(call::Versions { name: name.into() }.encode())),
        ("GET", ["versioned", name, id]) if keys::check_name(name).is_ok() => {
            (Publish, GetVersion(name, Version::parse(id)?))
        }
        ("PUT", ["versioned", name]) => (Publish, PutVersioned(name)),
        ("DELETE", &["versioned", name]) => (Publish, DeleteVersioned(name)),

        ("GET", ["drafts"]) => (Publish, Ask(call::Drafts {}.encode())),
        ("POST", ["drafts"]) => (Publish, Send(call::OpenDraft {}.encode(), INDEX_BYTES)),
        ("DELETE", &["drafts", draft]) => (Publish, Ask(call::DiscardDraft { draft: draft.into() }.encode())),
        ("POST", &["drafts", draft, "parts"]) => {
            (Publish, Send(call::ExtendDraft { draft: draft.into() }.encode(), INDEX_BYTES))
        }
        ("POST", &["drafts", draft, "packs"]) => {
            (Publish, Send(call::PutPack { draft: draft.into() }.encode(), PACK_LIST_BYTES + PACK_BYTES))
        }
        ("PUT", &["drafts", draft, "files", ref rest @ ..]) => {
            (Publish, Send(call::FillDraft { draft: draft.into(), path: path(rest) }.encode(), FILE_BYTES))
        }
        ("POST", ["drafts", draft, "commit"]) => (Publish, CommitDraft(draft)),
        ("POST", ["drafts", draft, "preview"]) => (Publish, PreviewLink(draft)),
        ("GET", ["preview", token]) => (Open, EnterPreview(token)),
        ("GET", ["preview"]) => (Open, LeavePreview),
        ("GET", ["releases"]) => (Publish, Ask(call::Releases {}.encode())),
        ("GET", ["releases", release]) => (Publish, Changes(ReleaseId(digits(release)?))),
        ("POST", ["rollback"]) => (Publish, RollBack),
        ("POST", ["repair"]) => (Admin, Repair),

        ("GET", ["settings"]) => (Admin, Ask(call::GetSettings {}.encode())),
        ("PUT", ["settings"]) => (Admin, PutSettings),
        ("GET", ["settings", "history"]) => (Admin, Ask(call::SettingsLog {}.encode())),
        ("GET", ["config"]) => (Admin, Ask(call::GetConfig { revision: None }.encode())),
        ("PUT", ["config"]) => (Admin, PutConfig),
        ("GET", ["config", "history"]) => (Admin, Ask(call::Configs {}.encode())),
        ("GET", ["config", revision]) => {
            (Admin, Ask(call::GetConfig { revision: Some(Revision(digits(revision)?)) }.encode()))
        }
        ("GET", ["flags"]) => (Admin, Ask(call::Flags {}.encode())),
        ("PATCH", ["flags", key @ ..]) if !key.concat().is_empty() => (Admin, EditFlag(key.join("/"))),
        ("DELETE", ["flags", key @ ..]) if !key.concat().is_empty() => (Admin, RemoveFlag(key.join("/"))),

        ("POST", ["purge"]) => (Publish, Purge),
        ("POST", ["hooks", name]) => (Open, Hook(name)),
        ("POST", ["edge", "purge"]) => (Admin, PurgeWorkersCache),

        ("POST", ["ofrep", "v1", "evaluate", "flags", key @ ..]) => {
            (Open, Evaluate(Some(key.join("/")).filter(|key| !key.is_empty())))
        }
        ("OPTIONS", ["ofrep", "v1", "evaluate", "flags", ..]) => (Open, Preflight),

        ("GET", ["sessions"]) => (App, ListSessions),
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
    let all = ["GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"];
    all.into_iter().filter(|method| find(method, route).is_some()).collect::<Vec<_>>().join(", ")
}
