// The console, on the public API alone. Published pages share this origin, so the token lives in one variable
// of this module and in no storage. Whatever the API returns enters the page as text nodes, never as markup.

const WINDOW_S = 90;
const POLL_S = 5;
const CAUSES = ["publishing", "cache", "sessions", "config"];
const FLAGD_MEMBERS = ["flags", "metadata", "$schema", "$evaluators"];

let token = "";
/** @type {ReturnType<typeof setTimeout> | undefined} */
let statusTimer;

/** @type {(id: string) => any} */
const $ = (id) => document.getElementById(id);
/** @type {(n: number) => string} */
const number = (n) => n.toLocaleString("en", { maximumFractionDigits: 1 });
/** @type {(bytes: number) => string} */
const size = (bytes) =>
  bytes < 1e6 ? `${number(bytes / 1e3)} kB` : bytes < 1e9 ? `${number(bytes / 1e6)} MB` : `${number(bytes / 1e9)} GB`;
/** @type {(seconds: number) => string} */
const date = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * An element, from `tag.class.class`, its properties and its children.
 * @type {(selector: string, properties?: object, ...children: (Node | string)[]) => HTMLElement}
 */
function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") }, properties);
  element.append(...children);
  return element;
}

/** @type {(method: string, route: string, body?: unknown, headers?: object) => Promise<Response>} */
async function api(method, route, body, headers) {
  const reply = await fetch(route, {
    method,
    body: JSON.stringify(body),
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The Worker answered ${reply.status}.`);
}

/** @type {(route: string) => Promise<any>} */
const get = async (route) => (await api("GET", route)).json();
/** @type {(text: string, className?: string) => void} */
const notify = (textContent, className = "") => Object.assign($("notice"), { textContent, className });

/** @type {(question: string, consequence: string, verb: string) => Promise<boolean>} */
function confirmed(question, consequence, verb) {
  $("question").textContent = question;
  $("consequence").textContent = consequence;
  $("proceed").textContent = verb;
  Object.assign($("confirm"), { returnValue: "" }).showModal();
  return new Promise((answer) => ($("confirm").onclose = () => answer($("confirm").returnValue === "yes")));
}

let changes = Promise.resolve();

/**
 * Makes a change, says how it went and shows what is now true. Changes take turns, or two quick switches
 * would fail each other's `If-Match`.
 * @param {() => Promise<string>} make
 */
function change(make) {
  notify("Saving…");
  changes = changes
    .then(make)
    .then(notify, (error) => notify(error.message, "failed"))
    .then(refresh);
}

/** Fills each panel, or says in it why not: a `PUBLISH_TOKEN` sees only some. */
async function refresh() {
  await Promise.all([show("pending", status), show("releases", releases), show("flags", flags), show("usage", usage)]);
}

/** @type {(id: string, render: () => Promise<HTMLElement[]>) => Promise<void>} */
async function show(id, render) {
  const children = await render().catch((error) => [h(id === "usage" ? "p.failed" : "li.failed", {}, error.message)]);
  const focused = $(id).contains(document.activeElement) && document.activeElement?.ariaLabel;
  $(id).replaceChildren(...children);
  if (focused) [...$(id).querySelectorAll("[aria-label]")].find((control) => control.ariaLabel === focused)?.focus();
}

async function status() {
  const now = await get("status");
  const received = Date.now();
  /** @type {(what: string, job: any) => HTMLElement} */
  const waiting = (what, job) =>
    job.failures
      ? h("li.failed", {}, `${what} has failed ${job.failures}×: ${job.error}. Next try in ${job.retry_in_s} s.`)
      : h("li.quiet", {}, `${what} is due in ${job.retry_in_s} s.`);
  const jobs = [
    ...now.pending_writes.map((/** @type {any} */ job) => waiting(`Writing ${job.key} to KV`, job)),
    ...now.pending_purges.map((/** @type {any} */ job) =>
      waiting(`A purge of the cache in front (${job.target})`, job),
    ),
  ];
  // Every poll counts against the plan's requests, so an idle or hidden console makes none.
  const tick = () => {
    const elapsed = Math.floor((Date.now() - received) / 1000);
    const left = now.window_s === null ? null : Math.max(0, now.window_s - elapsed);
    $("window").textContent =
      left === null
        ? "The last change is saved, but not yet in KV"
        : left
          ? `The last change holds everywhere in ${left} s`
          : "Every change holds everywhere";
    $("spread").value = WINDOW_S - (left ?? WINDOW_S);
    clearTimeout(statusTimer);
    if (left !== 0 || jobs.length) statusTimer = setTimeout(tick, 1000);
    if (jobs.length && elapsed && elapsed % POLL_S === 0 && !document.hidden) show("pending", status);
  };
  tick();
  $("summary").textContent =
    `${number(now.files)} ${now.files === 1 ? "file" : "files"} · ${now.plan} plan · build ${now.build}`;
  return [
    ...jobs,
    ...now.missing_secrets.map((/** @type {string} */ name) => h("li.failed", {}, `The secret ${name} is not set.`)),
  ];
}

async function releases() {
  /** @type {any[]} */
  const history = (await get("releases")).releases;
  if (!history.length) return [h("li.quiet", {}, "Nothing has been published yet.")];
  return history.map((entry) => {
    const { release, source, added, changed, removed } = entry;
    const counts = Object.entries({ added, changed, removed }).filter(([, count]) => count);
    const unlisted = added + changed + removed - entry.changes.length;
    const onclick = async () => {
      const consequence = `The files of the source “${source}” go back to how they were on ${date(entry.date)}, as a new release. Other sources stay as they are.`;
      if (!(await confirmed(`Roll back to release ${release}?`, consequence, "Roll back"))) return;
      change(
        async () =>
          `Rolled back: release ${(await (await api("POST", "rollback", { release })).json()).release} is live.`,
      );
    };
    return h(
      "li.row",
      {},
      h(
        "details",
        {},
        h(
          "summary",
          {},
          h("b", {}, `Release ${release}`),
          ...counts.flatMap(([kind, count]) => [" ", h(`span.quiet.${kind}`, {}, `${number(count)} ${kind}`)]),
          h("small", {}, `${entry.kind} · ${source} · ${date(entry.date)}`),
        ),
        h(
          "ul",
          {},
          ...entry.changes.map((/** @type {any} */ file) =>
            h("li", {}, h(`span.${file.change}`, {}, file.change), h("code", {}, file.path)),
          ),
          ...(unlisted > 0 ? [h("li.quiet", {}, `and ${number(unlisted)} more`)] : []),
        ),
      ),
      history.find((other) => other.source === source) === entry
        ? h("span.live", {}, "Live")
        : h("button", { onclick, ariaLabel: `Roll back to release ${release}` }, "Roll back"),
    );
  });
}

/** The config with its numbers kept as written: an edit must not round a long id, or turn `1.0` into `1`. */
async function readConfig() {
  const reply = await api("GET", "config");
  /** @type {(key: string, value: unknown, context?: any) => unknown} */
  const verbatim = (_, value, context) =>
    typeof value === "number" ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
  // Cloudflare weakens the ETag of a reply that it compresses.
  return { config: JSON.parse(await reply.text(), verbatim), etag: reply.headers.get("etag")?.replace(/^W\//, "") };
}

/** @type {(name: string, value: any, listed: boolean) => HTMLElement} */
function flagRow(name, value, listed) {
  /** Edits the newest config, not the one on show, so that someone else's edit survives. */
  const save = (/** @type {(flag: any) => unknown} */ edit) =>
    change(async () => {
      const { config, etag } = await readConfig();
      const holder = (listed ? config.flags : config) ?? {};
      if (!Object.hasOwn(holder, name) || typeof holder[name] !== typeof value)
        throw new Error(`Someone has removed or redefined ${name}.`);
      holder[name] = edit(holder[name]);
      await api("PUT", "config", config, { "if-match": etag });
      return `Saved ${name}.`;
    });
  /** @type {(checked: boolean, edit: (on: boolean, flag: any) => unknown) => HTMLElement} */
  const toggle = (checked, edit) => {
    /** @type {(event: any) => void} */
    const onchange = ({ target: { checked: on } }) => save((flag) => edit(on, flag));
    return h("input", { type: "checkbox", role: "switch", ariaLabel: name, checked, onchange });
  };
  /** @type {(note: string, ...controls: HTMLElement[]) => HTMLElement} */
  const row = (note, ...controls) =>
    h("li.row", {}, h("div", {}, h("code", {}, name), h("small", {}, note)), ...controls);

  if (typeof value === "boolean")
    return row(
      `${value}`,
      toggle(value, (on) => on),
    );
  if (!listed || !value?.variants) return row(JSON.stringify(value));

  const expires = Number(value.metadata?.expires?.rawJSON);
  const expired = expires * 1000 <= Date.now();
  const enabled = value.state !== "DISABLED" && !expired;
  const notes = [
    enabled ? "enabled" : "disabled: clients use their own default",
    Object.keys(value.targeting ?? {}).length && "targeted",
    value.metadata?.public && "public",
    expires && `${expired ? "expired" : "expires"} ${date(expires)}`,
  ];
  const variants = Object.keys(value.variants).map((variant) => h("option", { value: variant }, variant));
  /** @type {(event: any) => void} */
  const onchange = ({ target: { value: defaultVariant } }) => save((flag) => ({ ...flag, defaultVariant }));
  return row(
    notes.filter(Boolean).join(" · "),
    Object.assign(h("select", { onchange, ariaLabel: `Default variant of ${name}` }, ...variants), {
      value: value.defaultVariant,
    }),
    toggle(enabled, (on, flag) => {
      if (expired) delete flag.metadata?.expires;
      return { ...flag, state: on ? "ENABLED" : "DISABLED" };
    }),
  );
}

async function flags() {
  const { config } = await readConfig();
  const rows = [
    ...Object.entries(config.flags ?? {}).map(([name, value]) => flagRow(name, value, true)),
    ...Object.entries(config)
      .filter(([name]) => !FLAGD_MEMBERS.includes(name))
      .map(([name, value]) => flagRow(name, value, false)),
  ];
  return rows.length ? rows : [h("li.quiet", {}, "There are no flags yet.")];
}

/**
 * A bar for each day, stacked from `parts`, under a line at `quota` unless that is 0.
 * @type {(title: string, days: any[], keys: string[], parts: (day: any) => Record<string, number>, quota: number) => HTMLElement}
 */
function chart(title, days, keys, parts, quota) {
  const peak = Math.max(0, ...days.map((day) => keys.reduce((sum, key) => sum + parts(day)[key], 0)));
  const share = (/** @type {number} */ count) => `${(100 * count) / Math.max(quota, peak, 1)}%`;
  const bars = days.map((day) =>
    h(
      "div.day",
      { title: `${day.date}: ${keys.map((key) => `${number(parts(day)[key])} ${key}`).join(", ")}` },
      ...keys.map((key) => h(`i.${key}`, { style: `height:${share(parts(day)[key])}` })),
    ),
  );
  const line = h(
    "div.quota.quiet",
    { style: `bottom:${share(quota || peak)}` },
    quota ? `quota ${number(quota)}` : `peak ${number(peak)}`,
  );
  return h(
    "figure",
    {},
    h(
      "figcaption",
      {},
      h("b", {}, title),
      ...(keys.length > 1 ? keys.flatMap((key) => [" ", h(`span.key.${key}`, {}, key)]) : []),
    ),
    h(
      "div.plot",
      { role: "img", ariaLabel: `${title}: at most ${number(peak)} in the last ${days.length} days` },
      ...bars,
      line,
    ),
    h("div.row.quiet", {}, h("span", {}, days[0].date), h("span", {}, "today")),
  );
}

async function usage() {
  const { plan, quota, today, days, runs_out, advice, note, ...totals } = await get("usage");
  const free = plan === "free";
  /** @type {(term: string, value: string, remark: string) => HTMLElement} */
  const figure = (term, value, remark) => h("div", {}, h("dt", {}, term), h("dd", {}, value, h("small", {}, remark)));
  /** @type {(kind: string) => string} */
  const against = (kind) =>
    free ? `of ${number(quota[kind])}${runs_out[kind] ? `, gone by ${date(runs_out[kind])}` : ""}` : "no daily quota";
  return [
    h(
      "dl",
      {},
      figure("Writes today", number(today.writes), against("writes")),
      figure("Reads today, estimated", number(today.reads), against("reads")),
      figure(
        "Reads per write",
        totals.reads_per_write === null ? "–" : number(totals.reads_per_write),
        `the free plan has ${totals.free_reads_per_write}`,
      ),
      figure("Stored", size(totals.storage_bytes), `of ${size(quota.storage_bytes)} included`),
      figure("A month on the paid plan", `$${totals.paid_month_usd.toFixed(2)}`, "for KV, at this pace"),
    ),
    h(
      "div.charts",
      {},
      chart("Writes a day", days, CAUSES, (day) => day.writes_by_cause, free ? quota.writes : 0),
      chart("Reads a day, estimated", days, ["reads"], (day) => day, free ? quota.reads : 0),
    ),
    ...advice.map((/** @type {string} */ text) => h("p.advice", {}, text)),
    h("p.quiet", {}, note),
  ];
}

$("site").textContent = location.host;
$("lock").onclick = () => location.reload();
$("refresh").onclick = () => {
  notify("");
  refresh();
};
$("purge-by").onchange = () => ($("purge-items").disabled = $("purge-by").value === "everything");

$("purge").onsubmit = async (/** @type {Event} */ event) => {
  event.preventDefault();
  const [by, soft] = [$("purge-by").value, $("purge-soft").checked];
  const items = $("purge-items")
    .value.split("\n")
    .map((/** @type {string} */ line) => line.trim())
    .filter(Boolean);
  if (
    by === "everything" &&
    !(await confirmed("Purge everything?", "The origin will have to render every page again.", "Purge"))
  )
    return;
  change(async () => {
    await api("POST", "purge", { [by]: by === "everything" || items, soft });
    return by === "everything" ? "Purged everything." : `Purged ${items.join(", ")}.`;
  });
};

$("unlock").onsubmit = async (/** @type {Event} */ event) => {
  event.preventDefault();
  token = $("token").value.trim();
  $("token").value = "";
  try {
    await get("status");
  } catch (error) {
    token = "";
    return notify(/** @type {Error} */ (error).message, "failed");
  }
  notify("");
  await refresh();
  for (const id of ["unlock", "tools", "desk"]) $(id).hidden = id === "unlock";
  $("window").focus();
};

// Going back must not bring an open console out of the browser's page cache.
addEventListener("pageshow", (event) => event.persisted && location.reload());

export {};
