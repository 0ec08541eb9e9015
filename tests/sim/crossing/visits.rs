//! Visitors, and the judgement of what they get. Within the window a location may have any state since the last that
//! is due, and may mix them, since the index, the config and a pointer arrive apart. After it there is one answer.

use crate::client::Seen;
use crate::crossing::audience::{VISITORS, Visitor};
use crate::crossing::backend::{self, BACKED};
use crate::crossing::change::DROPPED_LIFE;
use crate::crossing::drafts::Content;
use crate::crossing::files::{
    ALIAS, BLOG_ALIAS, BLOG_HEADERS, BLOG_REDIRECTS, BRIEF, Body, DOOR, File, Language, Path, REDIRECTS, TARGETS,
    Table, is_asset, url_of,
};
use crate::crossing::run::Run;
use crate::crossing::site::{Name, Site, Withhold};
use crate::crossing::tokens::is_in_blog;
use crate::node::Request;
use crate::oracle::Promise;
use newsstand_model::limits::CLOCK_SKEW;
use newsstand_model::units::Millis;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Visit {
    visitor: Visitor,
    path: Path,
    language: Language,
    /// The draft whose preview's cookie the visitor has.
    preview: Option<Name>,
}

/// All that a visit may get, in any of the states that its location may have.
#[derive(Debug, Default)]
struct Allowed {
    bodies: BTreeSet<u32>,
    /// The bodies that are cleared for this visitor by being staged for them.
    staged: BTreeSet<u32>,
    statuses: BTreeSet<u16>,
    /// The paths whose content it may get. Without the Writer, an earlier version stands in for one that is late.
    targets: BTreeSet<Path>,
    /// The id of the blog's `_headers` that a 200 has, with `None` if it may have none.
    blog_headers: BTreeSet<Option<u32>>,
}

/// The files of a site, or of a preview of it. There are several if the promises leave a choice.
fn tables(site: &Site, preview: Option<&Content>, times: &Range<Millis>) -> Vec<Table> {
    let live: Table = site.live.values().flatten().map(|(path, file)| (*path, *file)).collect();
    let Some(content) = preview else { return vec![live] };
    let mut others = live.clone();
    others.retain(|path, _| site.live_file(path).is_some_and(|(source, _)| source != content.source));
    let mut tables = Vec::new();
    for (now, withhold) in [(times.start, Withhold::Least), (times.end, Withhold::Most)] {
        for staged in [site.staged(content, now, withhold), site.waiting(content, now, withhold)] {
            // If another source has taken one of the draft's paths since, either file may show.
            tables.push(others.clone().into_iter().chain(staged.clone()).collect());
            tables.push(staged.into_iter().chain(others.clone()).collect());
        }
    }
    tables.dedup();
    tables
}

/// The files that may be at a path, with `None` if there may be none.
fn files_at(site: &Site, table: &Table, path: Path, times: &Range<Millis>) -> Vec<Option<File>> {
    if let Some(file) = if path == BRIEF { site.brief } else { table.get(path).copied() } {
        return vec![Some(file)];
    }
    if let Some((_, file)) = site.live_file(path).filter(|_| is_asset(path)) {
        // An asset that the previewed draft would drop.
        return vec![Some(file), None];
    }
    let Some(dropped) = site.dropped.get(path) else { return vec![None] };
    let is_gone = |now: Millis, life: Millis| dropped.since + life <= now || dropped.file.body.has_expired(now);
    let mut files = Vec::new();
    if !is_gone(times.start, DROPPED_LIFE.end) {
        files.push(Some(dropped.file));
    }
    if is_gone(times.end, DROPPED_LIFE.start) || dropped.may_be_withdrawn {
        files.push(None);
    }
    files
}

/// Where a rule of the blog's for `path` may lead. It reaches only public paths of the blog that no other source has.
fn blog_rule(site: &Site, visit: Visit, path: Option<Path>) -> Vec<Option<Path>> {
    let is_public = |path: &Path| site.routes.audience(path).has(Visitor::Anonymous);
    let Some(path) = path.filter(|path| is_in_blog(path)).filter(is_public) else { return vec![None] };
    let is_anothers = site.live_file(path).is_some_and(|(source, _)| source != "blog");
    let mut shown = site.drafts.values().filter_map(|draft| draft.shown.as_ref());
    let is_claimed = shown.any(|shown| shown.source != "blog" && shown.files.contains_key(path));
    match visit.preview {
        // A dropped asset belongs to no source, once the Writer has recorded the release that dropped it.
        _ if site.dropped.contains_key(path) => vec![None, Some(path)],
        Some(_) if is_anothers || is_claimed => vec![None, Some(path)],
        _ => vec![(!is_anothers).then_some(path)],
    }
}

fn allowed(sites: &[Cow<Site>], visit: Visit, times: &Range<Millis>) -> Allowed {
    let shown = |n: usize| visit.preview.and_then(|name| sites[n].drafts.get(name)?.shown.as_ref());
    let mut views = Vec::new();
    for (n, site) in sites.iter().enumerate() {
        views.push((site, tables(site, shown(n), times)));
        // A preview comes from the Writer, so it may have changed or ended while the location's site has not.
        if visit.preview.is_some() && n + 1 < sites.len() {
            views.push((site, tables(site, shown(sites.len() - 1), times)));
            views.push((site, tables(site, None, times)));
        }
    }
    let views = || views.iter().flat_map(|(site, tables)| tables.iter().map(move |table| (site, table)));
    let targets: BTreeSet<_> = views()
        .flat_map(|(site, table)| match visit.path {
            DOOR => vec![site.door],
            ALIAS => vec![table.get(REDIRECTS).map(|file| file.body.target(visit.language))],
            BLOG_ALIAS => {
                blog_rule(site, visit, table.get(BLOG_REDIRECTS).map(|file| file.body.target(visit.language)))
            }
            path => vec![Some(path)],
        })
        .collect();

    let mut allowed = Allowed::default();
    for target in targets {
        let mut files = Vec::new();
        let mut is_admitted = false;
        let mut is_up = false;
        for (site, table) in views() {
            let names = || target.into_iter().chain([visit.path]);
            if names().all(|path| site.routes.audience(path).has(visit.visitor)) {
                is_admitted = true;
            } else {
                allowed.statuses.insert(if visit.visitor == Visitor::Anonymous { 401 } else { 403 });
            }
            if names().any(|path| site.is_taken_down(path)) {
                allowed.statuses.insert(410);
            }
            is_up |= target.is_some_and(|path| !site.is_taken_down(path));
            let mut found = target.map_or(vec![None], |path| files_at(site, table, path, times));
            if target == Some(BACKED) {
                found = found.into_iter().map(|file| file.or(Some(backend::PAGE))).collect();
            }
            let staged = found.iter().flatten().filter(|file| site.clearance(**file).has(visit.visitor));
            allowed.staged.extend(staged.map(|file| file.body.id));
            files.extend(found);
            let headers = table.get(BLOG_HEADERS).map(|file| file.body.id);
            let reached = blog_rule(site, visit, target.filter(|_| is_in_blog(visit.path)));
            allowed.blog_headers.extend(reached.into_iter().map(|path| path.and(headers)));
        }
        // A rewrite to nothing may be a 404 before anyone is asked to log in.
        if files.iter().any(Option::is_none) && (is_admitted || target != Some(visit.path)) {
            allowed.statuses.insert(404);
        }
        if is_admitted && is_up {
            allowed.targets.extend(target.filter(|_| files.iter().any(Option::is_some)));
            allowed.bodies.extend(files.iter().flatten().map(|file| file.body.id));
        }
    }
    allowed
}

impl Run {
    /// Draws visits. Half of them are by a visitor whom the path's routes admit now, who has the most to find.
    pub fn draw_visits(&self, count: usize) -> Vec<(Visit, Request)> {
        let world = &self.world;
        let site = &self.site;
        let previews: Vec<_> = self.editor.previews.keys().copied().collect();
        let draw = |_| {
            let path =
                if world.chance(0.2) { world.one_of(&[DOOR, ALIAS, BLOG_ALIAS]) } else { world.one_of(&TARGETS) };
            let mut visitors = VISITORS.to_vec();
            if world.chance(0.6) {
                visitors.retain(|visitor| site.routes.audience(path).has(*visitor));
            }
            let preview = (!previews.is_empty() && world.chance(0.25)).then(|| world.one_of(&previews));
            let language = world.one_of(&[Language::English, Language::Dutch]);
            self.visit(Visit { visitor: world.one_of(&visitors), path, language, preview })
        };
        (0..count).map(draw).collect()
    }

    /// A visit to every path, of the site and of each open preview, by the first visitor whom its routes admit.
    pub fn tour(&self) -> Vec<(Visit, Request)> {
        let is_open = |name: &&Name| self.site.drafts.contains_key(**name);
        let previews = self.editor.previews.keys().filter(is_open).copied().map(Some).chain([None]);
        let visit = |preview, path| {
            let visitor = VISITORS.into_iter().find(|visitor| self.site.routes.audience(path).has(*visitor)).unwrap();
            self.visit(Visit { visitor, path, language: Language::English, preview })
        };
        let paths = TARGETS.into_iter().chain([DOOR, ALIAS, BLOG_ALIAS]);
        previews.flat_map(|preview| paths.clone().map(move |path| visit(preview, path))).collect()
    }

    fn visit(&self, visit: Visit) -> (Visit, Request) {
        let mut request = Request::get(url_of(visit.path));
        if visit.language == Language::Dutch {
            request = request.with("accept-language", "nl-BE,en;q=0.5");
        }
        if is_asset(visit.path) {
            request = request.with("sec-fetch-site", "same-origin");
        }
        if let Some(token) = &self.sessions[visit.visitor as usize] {
            request = request.bearer(token);
        }
        if let Some(name) = visit.preview {
            request = request.with("cookie", &self.editor.previews[name]);
        }
        (visit, request)
    }

    /// Judges responses that all came within `times`.
    pub fn judge(&self, responses: &[(Visit, Seen)], times: Range<Millis>) {
        let times = times.start..times.end + CLOCK_SKEW;
        let due = self.history.iter().rposition(|state| state.due <= times.start).unwrap_or(0);
        let mut sites = Vec::new();
        for state in &self.history[due..] {
            if state.site.next_event().is_none_or(|event| times.end < event) {
                sites.push(Cow::Borrowed(&state.site));
                continue;
            }
            for withhold in [Withhold::Least, Withhold::Most] {
                sites.extend([times.start, times.end].map(|time| Cow::Owned(state.site.at(time, withhold))));
            }
        }
        let is_settled = due + 1 == self.history.len();
        for (visit, seen) in responses {
            self.judge_one(*visit, seen, &allowed(&sites, *visit, &times), is_settled);
        }
    }

    fn judge_one(&self, visit: Visit, seen: &Seen, allowed: &Allowed, is_settled: bool) {
        let id = Body::id_in(&seen.text);
        let complaint = || format!("{visit:?} got {} {id:?}, and may get {allowed:?}", seen.status);
        if let Some(id) = id {
            let is_cleared = self.site.cleared.get(&id).is_some_and(|audience| audience.has(visit.visitor));
            self.oracle.require(Promise::Private, is_cleared || allowed.staged.contains(&id), complaint);
        }
        let lacked_writer = !self.oracle.had_writer(seen);
        let is_unstored = seen.headers.get("cache-control").is_some_and(|field| field.contains("no-store"));
        let may_fall_back = lacked_writer && !is_settled && is_unstored;
        let was_live = |id| {
            let file_at = |site: &Site, path| if path == BRIEF { site.brief } else { Some(site.live_file(path)?.1) };
            let has_it = |site: &Site| {
                allowed.targets.iter().filter_map(|path| file_at(site, *path)).any(|file| file.body.id == id)
            };
            self.history.iter().any(|state| has_it(&state.site))
        };
        let is_fair = match seen.status {
            200 => id.is_some_and(|id| allowed.bodies.contains(&id) || (may_fall_back && was_live(id))),
            503 => lacked_writer && (!is_settled || visit.preview.is_some() || is_asset(visit.path)),
            status => allowed.statuses.contains(&status),
        };
        let promise = match seen.status {
            404 | 500.. => Promise::Whole,
            _ => Promise::Timely,
        };
        self.oracle.require(promise, is_fair, complaint);

        if seen.status == 200 && matches!(visit.path, ALIAS | BLOG_ALIAS) {
            let is_unshared = seen.headers.list("cache-control").any(|directive| directive == "private");
            self.oracle
                .require(Promise::Private, is_unshared, || format!("shared caches may keep what {}", complaint()));
        }

        let headers = seen.headers.get("x-blog").and_then(|id| id.parse().ok());
        let is_fair = match seen.status {
            200 => allowed.blog_headers.contains(&headers),
            _ => headers.is_none() || is_in_blog(visit.path),
        };
        self.oracle.require(Promise::Timely, is_fair, || format!("with the headers {headers:?}, {}", complaint()));
    }
}
