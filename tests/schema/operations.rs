//! The table of the API's operations. Generated clients name their methods after the ids, so a released id never changes.

use super::external::{self, *};
use super::operation::Access::{Admin, App, Open, Optional, Publish, Session};
use super::operation::{JSON, Operation, of, operation};
use super::parameters::*;
use newsstand_flags::edit::{FlagEdit, FlagList};
use newsstand_model::api::Empty;
use newsstand_model::api::documents::*;
use newsstand_model::api::drafts::*;
use newsstand_model::api::files::*;
use newsstand_model::api::purge::*;
use newsstand_model::api::releases::*;
use newsstand_model::api::repair::*;
use newsstand_model::api::sessions::*;
use newsstand_model::api::status::Status;
use newsstand_model::api::usage::Usage;
use newsstand_model::api::versioned::*;

const FAILED_PRECONDITION: &str = "`If-Match` or `If-None-Match` failed.";

/// The operations, grouped by their OpenAPI tag.
pub fn all() -> [(&'static str, Vec<Operation>); 9] {
    [
        ("files", files()),
        ("versioned", versioned()),
        ("drafts", drafts()),
        ("releases", releases()),
        ("config", settings_and_config()),
        ("flags", flags()),
        ("cache", cache()),
        ("sessions", sessions()),
        ("status", status()),
    ]
}

fn files() -> Vec<Operation> {
    vec![
        operation("listFiles", "GET /files", Publish, "List the live files, 1,000 a page")
            .with(&[PREFIX, CURSOR])
            .gives::<FileList>(200, "A page of files."),
        operation("getFile", "GET /files/{path}", Publish, "Read a file, whatever its route's access")
            .with(&[AT_RELEASE, LISTED])
            .gives_bytes(),
        operation("putFile", "PUT /files/{path}", Publish, "Publish one file")
            .with(UPLOAD)
            .with(NOTE)
            .takes_bytes()
            .changes::<FilePut>("The release and the file's version.")
            .gives::<FilePut>(201, "The same, for a new path.")
            .refuses(412, FAILED_PRECONDITION),
        operation("deleteFile", "DELETE /files/{path}", Publish, "Remove one file")
            .with(&[IF_MATCH])
            .with(NOTE)
            .changes::<FileDeleted>("The new release.")
            .refuses(412, FAILED_PRECONDITION),
        operation("getFileHistory", "GET /history/{path}", Publish, "List the kept releases that changed a file")
            .gives::<FileHistory>(200, "Newest first."),
    ]
}

fn versioned() -> Vec<Operation> {
    vec![
        operation("listVersioned", "GET /versioned", Publish, "List the versioned values")
            .gives::<NameList>(200, "Each name and its live version."),
        operation("getVersioned", "GET /versioned/{name}", Publish, "List a value's kept versions")
            .gives::<VersionList>(200, "Newest first."),
        operation("putVersioned", "PUT /versioned/{name}", Publish, "Publish a new version, as HTML by default")
            .with(UPLOAD)
            .takes_bytes()
            .changes::<Uploaded>("The new version.")
            .gives::<Uploaded>(201, "The same, for a name that had no live version.")
            .refuses(412, FAILED_PRECONDITION),
        operation("deleteVersioned", "DELETE /versioned/{name}", Publish, "Stop serving a value")
            .with(&[IF_MATCH])
            .changes::<Empty>("The name has no live version.")
            .refuses(412, FAILED_PRECONDITION),
        operation("getVersion", "GET /versioned/{name}/{version}", Publish, "Read one version").gives_bytes(),
    ]
}

fn drafts() -> Vec<Operation> {
    vec![
        operation("listDrafts", "GET /drafts", Publish, "List the open and scheduled drafts")
            .gives::<DraftList>(200, "Newest first."),
        operation("openDraft", "POST /drafts", Publish, "Open a draft of a release")
            .takes::<NewDraft>()
            .gives::<DraftPlan>(201, "What the draft would do. Only `missing` needs uploading.")
            .gives::<DraftPlan>(200, "The same, for a dry run.")
            .refuses(409, "A path belongs to another source, or the draft of that name is scheduled."),
        operation("extendDraft", "POST /drafts/{draft}/parts", Publish, "Add more files to a draft's list")
            .takes::<DraftPart>()
            .gives::<DraftPlan>(200, "What this part would do. Repeating the latest part is safe."),
        operation(
            "uploadDraftFile",
            "PUT /drafts/{draft}/files/{path}",
            Publish,
            "Upload a file, checked against its hash",
        )
        .takes_bytes()
        .gives::<Uploaded>(200, "The file's version."),
        operation("uploadPack", "POST /drafts/{draft}/packs", Publish, "Upload many small files with one KV write")
            .described(
                "The body is a JSON array of `PackedFile` on one line, a line feed, and then the files' bytes in that \
                 order. The paths are in byte order, and each file is checked against its hash.",
            )
            .takes_bytes()
            .gives::<Empty>(200, "The pack is stored."),
        operation("commitDraft", "POST /drafts/{draft}/commit", Publish, "Make the whole draft live, now or later")
            .may_take::<Commit>()
            .changes::<Committed>("The release. Repeating a commit gives its first answer.")
            .refuses(409, "The list or an upload is incomplete, or a path belongs to another source."),
        operation("previewDraft", "POST /drafts/{draft}/preview", Publish, "Get a link that shows the draft")
            .gives::<Preview>(200, "The link. It is the same for a draft that replaces this one by name.")
            .refuses(409, "The list or an upload is incomplete, or a path belongs to another source."),
        operation("enterPreview", "GET /preview/{token}", Open, "Follow a preview's link")
            .gives_no_body(303, "The preview's cookie, and a redirect to `/`.")
            .and_headers(&["Location", "Set-Cookie"])
            .gives_page(404, "The link leads to no preview on this host."),
        operation("leavePreview", "GET /preview", Open, "Leave a preview")
            .gives_no_body(303, "The cookie is cleared, and the browser is sent to `/`.")
            .and_headers(&["Location", "Set-Cookie"]),
        operation("discardDraft", "DELETE /drafts/{draft}", Publish, "Discard a draft, with its preview and schedule")
            .changes::<Discarded>("The draft is gone."),
    ]
}

fn releases() -> Vec<Operation> {
    vec![
        operation("listReleases", "GET /releases", Publish, "List the releases")
            .gives::<ReleaseList>(200, "Newest first."),
        operation("listChanges", "GET /releases/{release}", Publish, "List what a release changed, 1,000 paths a page")
            .with(&[BASE, CURSOR])
            .gives::<ChangeList>(200, "A page of changes."),
        operation("rollBack", "POST /rollback", Publish, "Restore a release, a version or (with ADMIN_TOKEN) a config")
            .takes::<Rollback>()
            .changes::<RolledBack>("The live release, with the version or the config's revision if one was restored.")
            .refuses(409, "It would expose what was private, or a path belongs to another source.")
            .refuses(412, "`if_release` is not the newest release."),
        operation("repair", "POST /repair", Admin, "Compare KV with the Writer's records")
            .may_take::<Repair>()
            .changes::<Findings>("The differences."),
    ]
}

fn settings_and_config() -> Vec<Operation> {
    vec![
        operation("getSettings", "GET /settings", Admin, "Read the settings")
            .gives_json(200, external::settings, "As they were put.")
            .and_headers(&["ETag"]),
        operation("putSettings", "PUT /settings", Admin, "Replace the settings")
            .with(&[IF_MATCH])
            .with(NOTE)
            .takes_as(JSON, Some(external::settings))
            .changes::<Saved>("They were checked and stored.")
            .refuses(412, FAILED_PRECONDITION),
        operation("listSettings", "GET /settings/history", Admin, "List the last 20 changes to the settings")
            .gives::<SettingsHistory>(200, "Newest first."),
        operation("getConfig", "GET /config", Admin, "Read the flags and config")
            .gives::<Config>(200, "As it was put.")
            .and_headers(&["ETag"]),
        operation("putConfig", "PUT /config", Admin, "Replace the flags and config")
            .with(&[IF_MATCH])
            .with(NOTE)
            .takes::<Config>()
            .changes::<Saved>("It was checked and stored.")
            .refuses(412, FAILED_PRECONDITION),
        operation("listConfigs", "GET /config/history", Admin, "List the last 20 configs")
            .gives::<ConfigHistory>(200, "Newest first."),
        operation("getEarlierConfig", "GET /config/{revision}", Admin, "Read an earlier config")
            .gives::<Config>(200, "As it was put."),
    ]
}

fn flags() -> Vec<Operation> {
    vec![
        operation("listFlags", "GET /flags", Admin, "List the flags and constants")
            .gives::<FlagList>(200, "A summary of each."),
        operation(
            "editFlag",
            "PATCH /flags/{key}",
            Admin,
            "Change one flag, and leave the rest of the config as it is",
        )
        .with(&[IF_MATCH])
        .with(NOTE)
        .takes::<FlagEdit>()
        .changes::<Saved>("The config's revision.")
        .refuses(412, FAILED_PRECONDITION),
        operation("deleteFlag", "DELETE /flags/{key}", Admin, "Remove one flag or constant")
            .with(&[IF_MATCH])
            .with(NOTE)
            .changes::<Saved>("The config's revision.")
            .refuses(412, FAILED_PRECONDITION),
        operation("evaluateFlags", "POST /ofrep/v1/evaluate/flags", Optional, "Evaluate every flag (OFREP)")
            .described("With no token, only public flags are evaluated.")
            .with(&[IF_CHANGED])
            .may_take::<EvaluationRequest>()
            .gives::<BulkEvaluation>(200, "One result for each flag.")
            .and_headers(&["ETag"])
            .gives_no_body(304, "Nothing has changed.")
            .gives::<EvaluationError>(400, "The context is not valid."),
        operation("evaluateFlag", "POST /ofrep/v1/evaluate/flags/{key}", Optional, "Evaluate one flag (OFREP)")
            .described("With no token, a flag that is not public is not found.")
            .may_take::<EvaluationRequest>()
            .gives::<Evaluation>(200, "The result.")
            .gives::<EvaluationError>(400, "The context is not valid, or the targeting rule failed.")
            .gives::<EvaluationError>(404, "There is no such flag."),
    ]
}

fn cache() -> Vec<Operation> {
    vec![
        operation("purge", "POST /purge", Publish, "Purge the origin cache")
            .takes::<PurgeRequest>()
            .changes::<Purged>("The purge is recorded."),
        operation("deliverHook", "POST /hooks/{hook}", Open, "Take a CMS's webhook, signed by the hook's own scheme")
            .takes_bytes()
            .gives::<Empty>(202, "The purge is recorded, and the refresh follows."),
        operation("purgeWorkersCache", "POST /edge/purge", Admin, "Purge Workers Cache")
            .described("The Writer calls this after a change, because only the Worker can call `ctx.cache.purge`.")
            .takes::<WorkersCachePurge>()
            .gives::<Empty>(200, "It was purged."),
    ]
}

fn sessions() -> Vec<Operation> {
    const ENDED: &str = "How many sessions were ended.";
    const LOGGED_IN: &str = "The session's cookie, and a redirect within the site.";
    vec![
        operation("listSessions", "GET /sessions", App, "List the live sessions")
            .with(&[SUBJECT, CURSOR])
            .gives::<SessionList>(200, "A page of sessions."),
        operation("createSession", "POST /sessions", App, "Log someone in")
            .takes::<NewSession>()
            .gives::<SessionCreated>(201, "The session."),
        operation("revokeSubject", "DELETE /sessions", App, "End all of a subject's sessions")
            .with(&[REVOKED_SUBJECT])
            .changes::<Revoked>(ENDED),
        operation("revokeSession", "DELETE /sessions/{id}", App, "End one session").changes::<Revoked>(ENDED),
        operation("logIn", "GET /login", Open, "Follow a login link, or begin a login")
            .with(LOGIN)
            .gives_page(200, "The password form.")
            .gives_no_body(303, "A cookie, and a redirect within the site or to the OpenID Connect provider.")
            .and_headers(&["Location"]),
        operation("logInWithPassword", "POST /login", Open, "Log in with the shared password")
            .described("A browser that is refused gets the form again, as HTML, with the same status.")
            .takes_as("application/x-www-form-urlencoded", Some(of::<PasswordForm>))
            .gives_no_body(303, LOGGED_IN)
            .and_headers(&["Location", "Set-Cookie"])
            .refuses(401, "The password is wrong.")
            .refuses(403, "The form was sent from another site.")
            .refuses(429, "There have been too many wrong passwords, or the day's logins are spent.")
            .and_headers(&["Retry-After"]),
        operation("finishOidcLogin", "GET /login/callback", Open, "Return from the OpenID Connect provider")
            .described("This is the redirect URI to register. A browser that is refused gets an HTML page.")
            .with(CALLBACK)
            .gives_no_body(303, LOGGED_IN)
            .and_headers(&["Location"])
            .refuses(401, "The login has expired, or was begun in another browser.")
            .refuses(403, "The provider or `allow` refused the visitor."),
        operation("getSession", "GET /session", Session, "Read the visitor's own session")
            .gives::<OwnSession>(200, "The session."),
        operation("logOut", "DELETE /session", Session, "End the visitor's own session, and clear the cookie")
            .changes::<Revoked>(ENDED),
    ]
}

fn status() -> Vec<Operation> {
    vec![
        operation("getStatus", "GET /status", Publish, "Read the build, the health and what is being retried")
            .gives::<Status>(200, "The status."),
        operation("getUsage", "GET /usage", Admin, "Read the usage and its forecasts")
            .gives::<Usage>(200, "Today and the last 30 days. usage.md explains each figure."),
    ]
}
