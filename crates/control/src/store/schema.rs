//! The two objects' tables. The Writer's are the truth, and each key that changes in KV is rendered from them.
//!
//! A released migration is never edited: a change to the schema is a new one at the end. Most tables have no
//! row id, because the free plan counts a write to an index as another row written.

pub const WRITER: &[&[&str]] = &[FORMAT_1, FORMAT_2, FORMAT_3];
/// `recovery/from_format_1.rs` moves what is in `files`, `changes` and `manifests` to the tables of format 2.
const FORMAT_1: &[&str] = &[
    // Every immutable key. `name` is an object's, a versioned name, or a path of format 1. `stamp` digests what is stored beside the
    // bytes, and `detail` is a `Detail`. `touched` is when it was last wanted, or, once doomed, when it may go.
    "CREATE TABLE bodies (name TEXT, version INTEGER, sha256 TEXT, size INTEGER, stamp TEXT NOT NULL,
       detail TEXT NOT NULL, state TEXT NOT NULL, touched INTEGER NOT NULL, PRIMARY KEY (name, version))
     WITHOUT ROWID",
    // The index's entries, each a `File`.
    "CREATE TABLE files (path TEXT PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID",
    // Versioned names, each a `Name`.
    "CREATE TABLE names (name TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID",
    // History, as differences: `before` is the `File` that a release replaced, if any.
    "CREATE TABLE releases (id INTEGER PRIMARY KEY, source TEXT NOT NULL, summary TEXT NOT NULL)",
    "CREATE TABLE changes (release INTEGER, path TEXT, before TEXT, PRIMARY KEY (release, path)) WITHOUT ROWID",
    // A draft's list of files is JSON, in parts that fit a row. `answer` is its commit's.
    "CREATE TABLE drafts (id TEXT PRIMARY KEY, opened INTEGER NOT NULL, answer TEXT) WITHOUT ROWID",
    "CREATE TABLE manifests (draft TEXT, part INTEGER, json TEXT NOT NULL, PRIMARY KEY (draft, part))",
    "CREATE TABLE configs (revision INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    // `ticket` is the token less its signature, until the login link is used.
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, subject TEXT NOT NULL, record TEXT NOT NULL, ticket TEXT,
       revoked INTEGER NOT NULL, written INTEGER NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX sessions_by_subject ON sessions (subject)",
    // Each key that changes, with a `Progress`. `due` is null while KV needs nothing.
    "CREATE TABLE outbox (key TEXT PRIMARY KEY, progress TEXT NOT NULL, due INTEGER) WITHOUT ROWID",
    "CREATE INDEX outbox_by_due ON outbox (due) WHERE due IS NOT NULL",
    // Purges of a cache in front, each a `Scope`. `due` is null until `key` is in KV at `revision`.
    "CREATE TABLE edge (id INTEGER PRIMARY KEY, target TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL,
       revision INTEGER NOT NULL, due INTEGER)",
    // Webhook deliveries already acted on.
    "CREATE TABLE deliveries (id TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID",
];
const FORMAT_2: &[&str] = &[
    // Nearly every body is stored, and the few that are not must be found without a scan.
    "CREATE INDEX bodies_by_state ON bodies (state, touched) WHERE state != 'stored'",
    // The bytes of each segment in base64, and the keys of the bodies that it names, one a line.
    "CREATE TABLE segments (key TEXT PRIMARY KEY, refs TEXT NOT NULL, data TEXT NOT NULL)",
    // The files in each pack, as a segment in base64. `first` and `last` are their first and last paths.
    "CREATE TABLE packs (key TEXT PRIMARY KEY, first TEXT NOT NULL, last TEXT NOT NULL, data TEXT NOT NULL)",
    // Each a `Source`.
    "CREATE TABLE sources (name TEXT PRIMARY KEY, state TEXT NOT NULL) WITHOUT ROWID",
    // Each release's `Table`.
    "CREATE TABLE tables (release INTEGER PRIMARY KEY, source TEXT NOT NULL, json TEXT NOT NULL)",
    // `state` is a `Draft`. `staged` is a `Staged`, once it has been previewed or scheduled. A committed draft moves to
    // `drafts`, which keeps only its answer.
    "CREATE TABLE open_drafts (id TEXT PRIMARY KEY, state TEXT NOT NULL, staged TEXT)",
    // A draft's files, in batches that each end at the path `last`.
    "CREATE TABLE draft_files (draft TEXT, last TEXT, json TEXT NOT NULL, PRIMARY KEY (draft, last))",
    // The keys of the bodies that an open draft relies on, one a line.
    "CREATE TABLE draft_refs (draft TEXT NOT NULL, refs TEXT NOT NULL)",
    "ALTER TABLE configs ADD COLUMN note TEXT",
    // Logouts whose tombstones wait for a day with writes to spare.
    "CREATE TABLE deferred_logouts (id TEXT PRIMARY KEY) WITHOUT ROWID",
];

const FORMAT_3: &[&str] = &[
    // A `Guard`, once the table is no longer live. It is null if no route was private then.
    "ALTER TABLE tables ADD COLUMN guard TEXT",
    // The table that a preview or a schedule serves, where that is not the draft's own.
    "CREATE TABLE served_tables (draft TEXT PRIMARY KEY, json TEXT NOT NULL)",
    // A sentence that says how a draft ended.
    "ALTER TABLE drafts ADD COLUMN ending TEXT",
    // The latest settings, as they were put.
    "CREATE TABLE settings (revision INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    // The audit log, each row an `AuditPage`.
    "CREATE TABLE audit (number INTEGER PRIMARY KEY, json TEXT NOT NULL)",
];

pub const LEDGER: &[&[&str]] = &[
    &[
        // What KV holds under each key. `content` is null until the write is known to have landed.
        "CREATE TABLE pages (key TEXT PRIMARY KEY, vary TEXT NOT NULL, variant TEXT NOT NULL, offered TEXT NOT NULL,
       content TEXT, size INTEGER NOT NULL, began INTEGER NOT NULL, as_of INTEGER NOT NULL, granted INTEGER NOT NULL)
     WITHOUT ROWID",
        // Today's writes of each page, over all its variants.
        "CREATE TABLE shares (page TEXT PRIMARY KEY, path TEXT NOT NULL, day INTEGER NOT NULL, writes INTEGER NOT NULL)
     WITHOUT ROWID",
    ],
    &[
        "ALTER TABLE pages ADD COLUMN fingerprint TEXT",
        // The source of the KV record of pages that outlived a purge unchanged.
        "CREATE TABLE confirmations (fingerprint TEXT PRIMARY KEY, as_of INTEGER NOT NULL) WITHOUT ROWID",
    ],
];
