//! The numbers that the promises and the documented limits rest on.

use crate::units::Millis;

pub use kv_patterns::{CLOCK_SKEW, KV_LAG, KV_TIMEOUT, SHORT_CACHE_TTL_S, WINDOW};

pub const MINUTE: Millis = 60_000;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// The free plan's daily writes. It allows as many deletes, and as many lists.
pub const FREE_WRITES: u64 = 1_000;
/// The last writes of a free day, held for a rollback, a takedown, a purge, settings and config.
pub const RESERVED_WRITES: u64 = 20;

/// One value in KV, and so a file that is uploaded whole.
pub const FILE_BYTES: u64 = 25 << 20;
/// A file that is uploaded in chunks.
pub const CHUNKED_FILE_BYTES: u64 = 1 << 30;
/// The chunks of one file. A request may read each of them twice, and has 1,000 KV operations.
pub const FILE_CHUNKS: usize = 256;
/// The files of the whole site.
pub const FILES: u64 = 1_000_000;
/// The files in one request that opens or adds to a draft.
pub const PART_FILES: usize = 25_000;
/// The shared assets that a draft may name.
pub const SHARED_ASSETS: usize = 16;
/// The largest body that an isolate keeps in memory. A larger one is streamed.
pub const SMALL_BYTES: u64 = 1 << 20;
/// A pack's files as they are stored, together.
pub const PACK_BYTES: u64 = 1 << 20;
/// The list at the front of an uploaded pack.
pub const PACK_LIST_BYTES: u64 = 512 << 10;
/// One packed file, once it is decompressed. A request may have to hold that much.
pub const PACKED_FILE_BYTES: u64 = 2 << 20;
/// A pack's files together, once they are decompressed. It bounds the CPU time of checking them.
pub const UNPACKED_BYTES: u64 = 64 << 20;
/// One table, as JSON. It must fit a SQL row.
pub const TABLE_BYTES: usize = 1_500_000;
/// `_headers` and `_redirects`, each.
pub const RULES_BYTES: u64 = 512 << 10;
/// The index, and one part of a draft's list of files. An isolate must hold either, parsed, beside its caches.
pub const INDEX_BYTES: u64 = 16 << 20;
/// The stored headers of one file, together.
pub const HEADER_BYTES: usize = 4 << 10;
pub const SETTINGS_BYTES: u64 = 64 << 10;
/// A purge, a webhook, or any other request that has no limit of its own.
pub const DOCUMENT_BYTES: u64 = 2 << 20;
pub const VERSIONED_NAMES: u64 = 500;

/// Releases of each source, and versions of each name, that can be rolled back to.
pub const KEPT: u64 = 10;
/// How long a draft that is not scheduled stays open.
pub const DRAFT_LIFE: Millis = 7 * DAY;
/// How long an asset is served after a release removes it, for the pages that are still open.
pub const DROPPED_ASSET_LIFE: Millis = DAY + WINDOW;
/// The longest that an origin's response is used, so the longest that a purge mark is needed.
pub const PAGE_LIFE: Millis = 7 * DAY;
