//! The few paths that every operation shares, and bodies that say which write they came from.

use crate::crossing::audience::Audience;
use newsstand_model::units::Millis;
use std::collections::BTreeMap;
use std::fmt;

pub type Path = &'static str;
pub type Source = &'static str;

pub const SITE_PATHS: [Path; 5] = ["/a.txt", "/m/page.html", "/m/pay.json", "/m/app.js", REDIRECTS];
pub const BLOG_PATHS: [Path; 4] = ["/blog/post.html", "/blog/app.js", BLOG_REDIRECTS, BLOG_HEADERS];
/// The prefix of the source `blog`.
pub const BLOG: Path = "/blog";
/// It rewrites [`ALIAS`] to one of the [`TARGETS`], and to another for a Dutch reader.
pub const REDIRECTS: Path = "/_redirects";
pub const ALIAS: Path = "/alias";
/// It rewrites [`BLOG_ALIAS`] likewise, which must work only for a target in the blog, and it tries for [`ALIAS`] too.
pub const BLOG_REDIRECTS: Path = "/blog/_redirects";
pub const BLOG_ALIAS: Path = "/blog/alias";
/// It tries to give every path a header with its own id.
pub const BLOG_HEADERS: Path = "/blog/_headers";
/// A flag route, which rewrites to one of the [`TARGETS`].
pub const DOOR: Path = "/door";
/// The route of the versioned value `brief`.
pub const BRIEF: Path = "/m/brief";
/// Every path that has content of its own.
pub const TARGETS: [Path; 7] =
    ["/a.txt", "/m/page.html", "/m/pay.json", "/m/app.js", "/blog/post.html", "/blog/app.js", BRIEF];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    English,
    Dutch,
}

pub fn url_of(path: Path) -> &'static str {
    path.trim_end_matches(".html")
}

pub fn is_rules_file(path: &str) -> bool {
    path.contains("/_")
}

pub fn is_asset(path: Path) -> bool {
    path.ends_with(".js") || path.ends_with(".json")
}

/// The bytes of one write. No two writes have the same id, but later drafts may hold the same body again.
#[derive(Clone, Copy, PartialEq)]
pub struct Body {
    pub id: u32,
    pub expires: Option<Millis>,
}

impl Body {
    pub fn text(self, path: Path) -> String {
        match path {
            REDIRECTS => self.rewrites(ALIAS),
            BLOG_REDIRECTS => format!("{}{ALIAS} /blog/post 200\n", self.rewrites(BLOG_ALIAS)),
            BLOG_HEADERS => format!("/*\n  X-Blog: {}\n", self.id),
            _ => format!("body {};", self.id),
        }
    }

    /// Whether a draft uploads it in chunks. All such bodies share their first chunk.
    pub fn is_chunked(self, path: Path) -> bool {
        self.id.is_multiple_of(3) && !is_rules_file(path)
    }

    /// The id in a response, which in a preview may have a bar around it.
    pub fn id_in(text: &str) -> Option<u32> {
        let after_word = text.split("body ").skip(1);
        after_word.filter_map(|rest| rest.split_once(';')?.0.parse().ok()).next()
    }

    fn rewrites(self, alias: Path) -> String {
        let [dutch, usual] = [Language::Dutch, Language::English].map(|language| url_of(self.target(language)));
        format!("# body {};\n{alias} {dutch} 200 Language=nl\n{alias} {usual} 200\n", self.id)
    }

    /// Where the rewrite leads, if this is a `_redirects`.
    pub fn target(self, language: Language) -> Path {
        TARGETS[(self.id as usize + language as usize) % TARGETS.len()]
    }

    pub fn has_expired(self, now: Millis) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "body {}", self.id)?;
        self.expires.map_or(Ok(()), |expires| write!(out, " until {}", (expires - crate::world::EPOCH) / 1000))
    }
}

/// A body in a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct File {
    pub body: Body,
    /// While it is live, those whom its routes admit. Otherwise, those whom all its routes have admitted since.
    pub audience: Audience,
}

pub type Table = BTreeMap<Path, File>;

pub fn body_at(table: &Table, path: Path) -> Option<Body> {
    table.get(path).map(|file| file.body)
}

pub fn unexpired(table: &Table, now: Millis) -> Table {
    table.iter().filter(|(_, file)| !file.body.has_expired(now)).map(|(path, file)| (*path, *file)).collect()
}

pub fn set_file(table: &mut Table, path: Path, file: Option<File>) {
    match file {
        Some(file) => table.insert(path, file),
        None => table.remove(path),
    };
}

/// The paths at which two tables have different bodies, in order.
pub fn differences(one: &Table, other: &Table) -> Vec<Path> {
    let mut paths: Vec<_> = one.keys().chain(other.keys()).copied().collect();
    paths.sort();
    paths.dedup();
    paths.retain(|path| body_at(one, path) != body_at(other, path));
    paths
}
