//! The table of the API's routes, from which come both the router and `docs/openapi.json`. A row is:
//!
//! ```text
//! Name: METHOD "/pattern", Scope, [query and header parameters],
//!     |api, each parameter of the pattern: its type| the handler,
//!     its description;
//! ```
//!
//! The first row that matches is used. The name is also the OpenAPI operation's id, after which generated clients name
//! their methods, so a released name never changes. Descriptions are compiled only for tests.

use super::console::{self, Asset};
use super::flags;
use super::router::{FilePath, FlagKey, ValidName, routes};
use crate::app::preview::bar;
use newsstand_flags::CONFIG_BYTES;
use newsstand_model::limits::{FILE_BYTES, INDEX_BYTES, PACK_BYTES, PACK_LIST_BYTES, SETTINGS_BYTES};
use newsstand_model::units::{ReleaseId, Revision, Version};
use newsstand_model::wire::call;

routes! {
    "files" {
        ListFiles: GET "/files", Publish, [Prefix, Cursor],
            |api| api.list_files().await,
            operation("List the live files, 1,000 a page").gives::<FileList>(200, "A page of files.");

        GetFile: GET "/files/{*path}", Publish, [AtRelease, InDraft, Listed],
            |api, path: FilePath| api.get_file(path.0).await,
            operation("Read a file, whatever its route's access").gives_bytes();

        PutFile: PUT "/files/{*path}", Publish,
            [Ttl, Expires, IfMatch, IfNoneMatch, CacheControl, ContentLanguage, ContentDisposition, Message, Author],
            |api, path: FilePath| api.put_file(path.0).await,
            operation("Publish one file")
                .takes_bytes()
                .changes::<FilePut>("The release and the file's version.")
                .gives::<FilePut>(201, "The same, for a new path.")
                .refuses(412, FAILED_PRECONDITION);

        DeleteFile: DELETE "/files/{*path}", Publish, [IfMatch, Message, Author],
            |api, path: FilePath| api.forward(&call::DeleteFile { path: path.0, options: api.change_options()? }).await,
            operation("Remove one file")
                .changes::<FileDeleted>("The new release.")
                .refuses(412, FAILED_PRECONDITION);

        GetFileHistory: GET "/history/{*path}", Publish, [],
            |api, path: FilePath| api.forward(&call::FileLog { path: path.0 }).await,
            operation("List the kept releases that changed a file").gives::<FileHistory>(200, "Newest first.");

        Resolve: GET "/resolve", Publish, [Address],
            |api| api.resolve().await,
            operation("Say what an address serves, and why").gives::<Resolved>(200, "The live site's answer.");
    }

    "versioned" {
        ListVersioned: GET "/versioned", Versioned, [],
            |api| api.forward(&call::Names {}).await,
            operation("List the versioned values").gives::<NameList>(200, "Each name and its live version.");

        GetVersioned: GET "/versioned/{name}", Versioned, [],
            |api, name: String| api.forward(&call::Versions { name }).await,
            operation("List a value's kept versions").gives::<VersionList>(200, "Newest first.");

        PutVersioned: PUT "/versioned/{name}", Versioned,
            [Ttl, Expires, IfMatch, IfNoneMatch, CacheControl, ContentLanguage, ContentDisposition],
            |api, name: String| api.put_versioned(&name).await,
            operation("Publish a new version, as HTML by default")
                .takes_bytes()
                .changes::<Uploaded>("The new version.")
                .gives::<Uploaded>(201, "The same, for a name that had no live version.")
                .refuses(412, FAILED_PRECONDITION);

        DeleteVersioned: DELETE "/versioned/{name}", Versioned, [IfMatch],
            |api, name: String| api.forward(&call::RemoveVersioned { name, options: api.change_options()? }).await,
            operation("Stop serving a value")
                .changes::<Empty>("The name has no live version.")
                .refuses(412, FAILED_PRECONDITION);

        GetVersion: GET "/versioned/{name}/{version}", Versioned, [],
            |api, name: ValidName, version: Version| api.get_version(&name.0, version).await,
            operation("Read one version").gives_bytes();
    }

    "drafts" {
        ListDrafts: GET "/drafts", Preview, [],
            |api| api.forward(&call::Drafts {}).await,
            operation("List the open and scheduled drafts").gives::<DraftList>(200, "Newest first.");

        OpenDraft: POST "/drafts", Preview, [],
            |api| api.forward_body(&call::OpenDraft {}, INDEX_BYTES).await,
            operation("Open a draft of a release")
                .takes::<NewDraft>()
                .gives::<DraftPlan>(201, "What the draft would do. Only `missing` needs uploading.")
                .gives::<DraftPlan>(200, "The same, for a dry run.")
                .refuses(409, "A path belongs to another source, or the draft of that name is scheduled.");

        GetDraft: GET "/drafts/{draft}", Preview, [Cursor],
            |api, draft: String| api.forward(&call::ReviewDraft { draft, after: api.cursor() }).await,
            operation("Read what a draft would change, and what it would undo")
                .gives::<DraftReview>(200, "The draft, with 1,000 of its changes a page.")
                .refuses(404, "There is no such draft. If it has ended, `detail` says how.");

        ListDraftFiles: GET "/drafts/{draft}/files", Publish, [Cursor],
            |api, draft: String| api.forward(&call::ListDraftFiles { draft, after: api.cursor() }).await,
            operation("List a draft's files, 1,000 a page").gives::<FileList>(200, "A page of files.");

        ExtendDraft: POST "/drafts/{draft}/parts", Preview, [],
            |api, draft: String| api.forward_body(&call::ExtendDraft { draft }, INDEX_BYTES).await,
            operation("Add more files to a draft's list")
                .takes::<DraftPart>()
                .gives::<DraftPlan>(200, "What this part would do. Repeating the latest part is safe.");

        UploadDraftFile: PUT "/drafts/{draft}/files/{*path}", Preview, [],
            |api, draft: String, path: FilePath|
                api.forward_body(&call::FillDraft { draft, path: path.0 }, FILE_BYTES).await,
            operation("Upload a file, checked against its hash")
                .takes_bytes()
                .gives::<Uploaded>(200, "The file's version.");

        UploadPack: POST "/drafts/{draft}/packs", Preview, [],
            |api, draft: String| api.forward_body(&call::PutPack { draft }, PACK_LIST_BYTES + PACK_BYTES).await,
            operation("Upload many small files with one KV write")
                .described(
                    "The body is a JSON array of `PackedFile` on one line, a line feed, and then the files' bytes in that \
                     order. The paths are in byte order, and each file is checked against its hash.",
                )
                .takes_bytes()
                .gives::<Empty>(200, "The pack is stored.");

        UploadChunk: PUT "/drafts/{draft}/chunks/{chunk}/{*path}", Preview, [],
            |api, draft: String, number: usize, path: FilePath|
                api.forward_body(&call::PutChunk { draft, path: path.0, number }, FILE_BYTES).await,
            operation("Upload one chunk of a file, checked against its hash")
                .takes_bytes()
                .gives::<Empty>(200, "The chunk is stored.");

        AssembleFile: POST "/drafts/{draft}/assemble/{*path}", Preview, [],
            |api, draft: String, path: FilePath| api.forward(&call::AssembleFile { draft, path: path.0 }).await,
            operation("Make a file of its uploaded chunks, checked against the whole file's hash")
                .gives::<Empty>(200, "The file is no longer missing.")
                .refuses(409, "A chunk has not been uploaded.");

        CommitDraft: POST "/drafts/{draft}/commit", Publish, [],
            |api, draft: String| api.commit_draft(draft).await,
            operation("Make the whole draft live, now or later")
                .may_take::<Commit>()
                .changes::<Committed>("The release. Repeating a commit gives its first answer.")
                .refuses(409, "It is incomplete, has a conflict or another source's path, or would expose what was private.")
                .refuses(412, "The draft's source has had a release since `if_release`.");

        PreviewDraft: POST "/drafts/{draft}/preview", Preview, [],
            |api, draft: String| api.preview_link(&draft).await,
            operation("Get a link that shows the draft")
                .gives::<Preview>(200, "The link. It is the same for a draft that replaces this one by name.")
                .refuses(409, "The list or an upload is incomplete, or a path belongs to another source.");

        EnterPreview: GET "/preview/{token}", Open, [Next],
            |api, token: String| api.enter_preview(&token).await,
            operation("Follow a preview's link")
                .gives_no_body(303, "The preview's cookie, and a redirect to `next`.")
                .and_headers(&["Location", "Set-Cookie"])
                .gives_page(404, "The link leads to no preview on this host.");

        LeavePreview: GET "/preview", Open, [Next],
            |api| Ok(api.leave_preview().await),
            operation("Leave a preview")
                .gives_no_body(303, "The cookie is cleared, and the browser is sent to `next`.")
                .and_headers(&["Location", "Set-Cookie"]);

        DiscardDraft: DELETE "/drafts/{draft}", Preview, [],
            |api, draft: String| api.forward(&call::DiscardDraft { draft }).await,
            operation("Discard a draft, with its preview and schedule").changes::<Discarded>("The draft is gone.");
    }

    "releases" {
        ListReleases: GET "/releases", Publish, [],
            |api| api.forward(&call::Releases {}).await,
            operation("List the releases").gives::<ReleaseList>(200, "Newest first.");

        ListChanges: GET "/releases/{release}", Publish, [Base, Cursor],
            |api, release: ReleaseId|
                api.forward(&call::Changes { release, base: api.release_parameter("base")?, after: api.cursor() }).await,
            operation("List what a release changed, 1,000 paths a page").gives::<ChangeList>(200, "A page of changes.");

        RollBack: POST "/rollback", Publish, [],
            |api| api.roll_back().await,
            operation("Restore a release, a version, or (as an admin) a config or the settings")
                .takes::<Rollback>()
                .changes::<RolledBack>("The live release, with the version or the revision if one was restored.")
                .refuses(409, "It would expose what was private, or a path belongs to another source.")
                .refuses(412, "The release's source has had a release since `if_release`.");

        Repair: POST "/repair", Admin, [],
            |api| api.repair().await,
            operation("Compare KV with the Writer's records")
                .may_take::<Repair>()
                .changes::<Findings>("The differences.");
    }

    "takedowns" {
        ListTakedowns: GET "/takedowns", Publish, [],
            |api| api.forward(&call::Takedowns {}).await,
            operation("List the takedowns").gives::<TakedownList>(200, "Newest first.");

        TakeDown: POST "/takedowns", Publish, [Message, Author],
            |api| api.take_down().await,
            operation("Answer 410 for a path, whatever is published there")
                .takes::<NewTakedown>()
                .changes::<Saved>("It is in force until it is deleted.");

        EndTakedown: DELETE "/takedowns", Publish, [TakenDown, Message, Author],
            |api| api.end_takedown().await,
            operation("End a takedown").changes::<Saved>("The path is served again.");
    }

    "tokens" {
        ListTokens: GET "/tokens", Admin, [],
            |api| api.forward(&call::Tokens {}).await,
            operation("List the named tokens").gives::<TokenList>(200, "What each may do.");

        CreateToken: POST "/tokens", Admin, [],
            |api| api.create_token().await,
            operation("Make a named token")
                .takes::<NewToken>()
                .gives::<TokenCreated>(201, "The token, which is shown this once.")
                .refuses(409, "A token has that name.");

        RevokeToken: DELETE "/tokens/{token-name}", Admin, [],
            |api, name: String| api.forward(&call::RevokeToken { name }).await,
            operation("Revoke a named token").changes::<Saved>("It changes nothing from now on.");

        GetAuditLog: GET "/audit", Admin, [Cursor],
            |api| api.audit_log().await,
            operation("List the changes of the last 90 days").gives::<AuditLog>(200, "A page of events, newest first.");
    }

    "config" {
        GetSettings: GET "/settings", Admin, [],
            |api| api.forward(&call::GetSettings {}).await,
            operation("Read the settings")
                .gives_json(200, settings, "As they were put.")
                .and_headers(&["ETag"]);

        PutSettings: PUT "/settings", Admin, [IfMatch, Source, Message, Author],
            |api| api.forward_body(&call::PutSettings { options: api.change_options()? }, SETTINGS_BYTES).await,
            operation("Replace the settings")
                .takes_as(JSON, Some(settings))
                .changes::<Saved>("They were checked and stored.")
                .refuses(409, "With `source`, they would expose another source's files.")
                .refuses(412, FAILED_PRECONDITION);

        ListSettings: GET "/settings/history", Admin, [],
            |api| api.forward(&call::SettingsLog {}).await,
            operation("List the last 20 changes to the settings").gives::<SettingsHistory>(200, "Newest first.");

        GetEarlierSettings: GET "/settings/{revision}", Admin, [],
            |api, revision: Revision| api.forward(&call::EarlierSettings { revision }).await,
            operation("Read earlier settings").gives_json(200, settings, "As they were put.");

        CompareSettings: POST "/settings/compare", Preview, [Source],
            |api| api.forward_body(&call::CompareSettings { source: api.url.parameter("source") }, SETTINGS_BYTES).await,
            operation("Compare settings with the live ones, and change nothing")
                .takes_as(JSON, Some(settings))
                .gives::<SettingsComparison>(200, "What putting them would change.");

        GetConfig: GET "/config", Admin, [],
            |api| api.forward(&call::GetConfig { revision: None }).await,
            operation("Read the flags and config")
                .gives::<Config>(200, "As it was put.")
                .and_headers(&["ETag"]);

        PutConfig: PUT "/config", Admin, [IfMatch, Message, Author],
            |api| api.forward_body(&call::PutConfig { options: api.change_options()? }, CONFIG_BYTES).await,
            operation("Replace the flags and config")
                .takes::<Config>()
                .changes::<Saved>("It was checked and stored.")
                .refuses(412, FAILED_PRECONDITION);

        ListConfigs: GET "/config/history", Admin, [],
            |api| api.forward(&call::Configs {}).await,
            operation("List the last 20 configs").gives::<ConfigHistory>(200, "Newest first.");

        GetEarlierConfig: GET "/config/{revision}", Admin, [],
            |api, revision: Revision| api.forward(&call::GetConfig { revision: Some(revision) }).await,
            operation("Read an earlier config").gives::<Config>(200, "As it was put.");
    }

    "flags" {
        ListFlags: GET "/flags", Flags, [],
            |api| api.forward(&call::Flags {}).await,
            operation("List the flags and constants").gives::<FlagList>(200, "A summary of each.");

        EditFlag: PATCH "/flags/{*key}", Flags, [IfMatch, Message, Author],
            |api, key: FlagKey| api.edit_flag(key.0).await,
            operation("Change one flag, and leave the rest of the config as it is")
                .takes::<FlagEdit>()
                .changes::<Saved>("The config's revision.")
                .refuses(412, FAILED_PRECONDITION);

        DeleteFlag: DELETE "/flags/{*key}", Flags, [IfMatch, Message, Author],
            |api, key: FlagKey| api.forward(&call::RemoveFlag { key: key.0, options: api.change_options()? }).await,
            operation("Remove one flag or constant")
                .changes::<Saved>("The config's revision.")
                .refuses(412, FAILED_PRECONDITION);

        EvaluateFlags: POST "/ofrep/v1/evaluate/flags", Open, [IfChanged],
            |api| Ok(api.evaluate(None).await),
            operation("Evaluate every flag (OFREP)")
                .credentials(Credentials::Optional)
                .described("With no token, only public flags are evaluated.")
                .may_take::<EvaluationRequest>()
                .gives::<BulkEvaluation>(200, "One result for each flag.")
                .and_headers(&["ETag"])
                .gives_no_body(304, "Nothing has changed.")
                .gives::<EvaluationError>(400, "The context is not valid.");

        EvaluateFlag: POST "/ofrep/v1/evaluate/flags/{*key}", Open, [],
            |api, key: String| Ok(api.evaluate(Some(key).filter(|key| !key.is_empty())).await),
            operation("Evaluate one flag (OFREP)")
                .credentials(Credentials::Optional)
                .described("With no token, a flag that is not public is not found.")
                .may_take::<EvaluationRequest>()
                .gives::<Evaluation>(200, "The result.")
                .gives::<EvaluationError>(400, "The context is not valid, or the targeting rule failed.")
                .gives::<EvaluationError>(404, "There is no such flag.");
    }

    "cache" {
        Purge: POST "/purge", Purge, [],
            |api| api.purge().await,
            operation("Purge the origin cache")
                .takes::<PurgeRequest>()
                .changes::<Purged>("The purge is recorded.");

        DeliverHook: POST "/hooks/{hook}", Open, [],
            |api, hook: String| api.hook(&hook).await,
            operation("Take a CMS's webhook, signed by the hook's own scheme")
                .takes_bytes()
                .gives::<Empty>(202, "The purge is recorded, and the refresh follows.");

        PurgeWorkersCache: POST "/edge/purge", Admin, [],
            |api| api.purge_workers_cache().await,
            operation("Purge Workers Cache")
                .described("The Writer calls this after a change, because only the Worker can call `ctx.cache.purge`.")
                .takes::<WorkersCachePurge>()
                .gives::<Empty>(200, "It was purged.");
    }

    "sessions" {
        ListSessions: GET "/sessions", App, [Subject, Cursor],
            |api| api.forward(&call::Sessions { subject: api.url.parameter("subject"), after: api.cursor() }).await,
            operation("List the live sessions").gives::<SessionList>(200, "A page of sessions.");

        CreateSession: POST "/sessions", App, [],
            |api| api.login().await,
            operation("Log someone in")
                .takes::<NewSession>()
                .gives::<SessionCreated>(201, "The session.");

        RevokeSubject: DELETE "/sessions", App, [RevokedSubject],
            |api| api.end_subject().await,
            operation("End all of a subject's sessions").changes::<Revoked>(ENDED);

        RevokeSession: DELETE "/sessions/{id}", App, [],
            |api, id: String| api.end_session(id).await,
            operation("End one session").changes::<Revoked>(ENDED);

        LogIn: GET "/login", Open, [LoginCode, Next, With, Again],
            |api| api.login_page().await,
            operation("Follow a login link, or begin a login")
                .gives_page(200, "The login page.")
                .gives_no_body(303, "A redirect within the site, once logged in, or to the OpenID Connect provider.")
                .and_headers(&["Location"]);

        LogInWithPassword: POST "/login", Open, [],
            |api| api.password_login().await,
            operation("Log in with the shared password")
                .described("A browser that is refused gets the form again, as HTML, with the same status.")
                .takes_as("application/x-www-form-urlencoded", Some(of::<PasswordForm>))
                .gives_no_body(303, LOGGED_IN)
                .and_headers(&["Location", "Set-Cookie"])
                .refuses(401, "The password is wrong.")
                .refuses(403, "The form was sent from another site.")
                .refuses(429, "There have been too many wrong passwords, or the day's logins are spent.")
                .and_headers(&["Retry-After"]);

        FinishOidcLogin: GET "/login/callback", Open, [AuthorizationCode, State, Issuer, AuthorizationError],
            |api| api.oidc_callback().await,
            operation("Return from the OpenID Connect provider")
                .described("This is the redirect URI to register. A browser that is refused gets an HTML page.")
                .gives_no_body(303, LOGGED_IN)
                .and_headers(&["Location"])
                .refuses(401, "The login has expired, or was begun in another browser.")
                .refuses(403, "The provider or `allow` refused the visitor.");

        GetSession: GET "/session", Open, [],
            |api| api.own_session().await,
            operation("Read the visitor's own session")
                .credentials(Credentials::Session)
                .gives::<OwnSession>(200, "The session.");

        LogOut: DELETE "/session", Open, [],
            |api| api.own_logout().await,
            operation("End the visitor's own session, and clear the cookie")
                .credentials(Credentials::Session)
                .changes::<Revoked>(ENDED);
    }

    "status" {
        GetStatus: GET "/status", AnyToken, [],
            |api| api.status().await,
            operation("Read the build, the health and what is being retried").gives::<Status>(200, "The status.");

        GetUsage: GET "/usage", Admin, [],
            |api| api.usage().await,
            operation("Read the usage and its forecasts")
                .gives::<Usage>(200, "Today and the last 30 days. usage.md explains each figure.");
    }

    "browsers" {
        PreflightFlags: OPTIONS "/ofrep/v1/evaluate/flags", Open, [],
            |_api| Ok(flags::preflight()),
            unlisted();

        PreflightFlag: OPTIONS "/ofrep/v1/evaluate/flags/{*key}", Open, [],
            |_api, _key: String| Ok(flags::preflight()),
            unlisted();

        GetPreviewStyles: GET "/preview.css", Open, [],
            |_api| Ok(bar::stylesheet()),
            unlisted();

        GetPreviewScript: GET "/preview.js", Open, [],
            |_api| Ok(bar::script()),
            unlisted();

        GetConsole: GET "/{asset}", Open, [],
            |api, asset: &Asset| Ok(console::serve(asset, api.url)),
            unlisted();

        HeadConsole: HEAD "/{asset}", Open, [],
            |api, asset: &Asset| Ok(console::serve(asset, api.url)),
            unlisted();
    }
}
