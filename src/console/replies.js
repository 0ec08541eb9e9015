// The parts of the API's replies that the console reads. docs/openapi.json has them whole. Times are Unix seconds.

/** @typedef {{ message?: string | null, author?: string | null, actor?: string | null }} Note */
/** @typedef {"added" | "changed" | "removed"} ChangeKind */
/** @typedef {{ path: string, change: ChangeKind }} Change */
/** @typedef {Record<ChangeKind, number>} Counts */

/** @typedef {"preview" | "publish" | "flags" | "purge" | "app" | "admin"} Ability */
/** @typedef {{ name: string, can: Ability[], source?: string | null, prefix?: string | null }} Grant */
/** @typedef {Grant & { expires?: number | null, created: number }} Token */

/** @typedef {{ key?: string, target?: string, failures: number, error: string | null, retry_in_s: number }} Job */
/**
 * @typedef {object} Status
 * @property {Grant} token
 * @property {string} build
 * @property {string} plan
 * @property {number} release
 * @property {number} revision
 * @property {number} files
 * @property {number | null} writes_left
 * @property {number | null} window_s
 * @property {Job[]} pending_writes
 * @property {Job[]} pending_purges
 * @property {string[]} warnings
 * @property {{ draft: string, name: string | null, at: number }[]} scheduled
 */

/**
 * @typedef {object} ReleaseFacts
 * @property {number} release
 * @property {string} source
 * @property {number} date
 * @property {string} kind
 * @property {Change[]} changes The first 50.
 * @property {number | null} restored
 */
/** @typedef {ReleaseFacts & Counts & Note} Release */

/**
 * @typedef {object} DraftFacts
 * @property {string} draft
 * @property {string | null} name
 * @property {string} source
 * @property {number} files
 * @property {number} opened
 * @property {number | null} at
 * @property {boolean} keep_newer
 * @property {boolean} [keep_assets]
 */
/** @typedef {DraftFacts & Note} Draft */
/**
 * @typedef {object} ReviewFacts Its lists are paged together.
 * @property {number} release The newest release.
 * @property {Counts} counts
 * @property {Change[]} changes
 * @property {string | null} cursor
 * @property {({ path: string, release: number } & Note)[]} undoes
 * @property {string[]} conflicts
 * @property {string[]} withheld
 */
/** @typedef {Draft & ReviewFacts} Review */

/** @typedef {{ release: number, size: number | null, expires?: number | null }} KeptFile */
/** @typedef {KeptFile & Note & { change: ChangeKind, date: number }} FileEvent */
/** @typedef {{ history: FileEvent[], before: KeptFile | null }} FileHistory */

/**
 * @typedef {object} Resolved
 * @property {string} path
 * @property {number | null} status
 * @property {"file" | "dropped" | "versioned" | "redirect" | "origin" | "not-found" | "taken-down"} kind
 * @property {string | null} file
 * @property {string | null} location
 * @property {string[]} flags
 * @property {string} why
 */

/**
 * @typedef {object} Flag
 * @property {string} key
 * @property {"flag" | "constant"} kind
 * @property {"enabled" | "disabled"} state
 * @property {number | null} expires
 * @property {boolean} expired
 * @property {boolean} public
 * @property {{ name: string }[]} variants
 * @property {string | null} default
 * @property {string} json
 * @property {boolean} targeting
 */

export {};
