//! Which file answers a path: the `html_handling` and `not_found_handling` of Cloudflare's Static Assets.
//! A redirect is given only if its destination serves the file that was meant, so redirects never chain.

use super::path;
use Step::{Move, Serve};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum HtmlHandling {
    #[default]
    AutoTrailingSlash,
    ForceTrailingSlash,
    DropTrailingSlash,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NotFoundHandling {
    #[default]
    None,
    #[serde(rename = "404-page")]
    Page404,
    SinglePageApplication,
}

/// The file that answers a path, or the path to redirect to. Both are decoded.
#[derive(Clone, Debug, PartialEq)]
pub enum Resolved {
    File(String),
    Redirect(String),
}

/// One thing to try. Each text is appended to the path's stem.
enum Step {
    Serve(&'static str),
    /// If the file with the first ending exists, redirect to the path with the second, if that serves it.
    Move(&'static str, &'static str),
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wants {
    Page,
    /// Part of a page, such as a script or an image.
    Asset,
}

#[derive(Clone, Copy, PartialEq)]
enum Moves {
    Allowed,
    Skipped,
}

const INDEX: &str = "/index.html";
const HTML: &str = ".html";

/// The first of these endings that a path has is tried, and then the empty one.
const ENDINGS: [&str; 4] = ["/index", INDEX, "/", HTML];

impl HtmlHandling {
    fn steps(self, ending: &str) -> &'static [Step] {
        use HtmlHandling::{AutoTrailingSlash as Auto, DropTrailingSlash as Drop, ForceTrailingSlash as Force};
        match (self, ending) {
            (Auto, "/index") => &[Serve("/index"), Move(INDEX, "/"), Move(HTML, "")],
            (Auto, INDEX) => &[Move(INDEX, "/"), Move(HTML, "")],
            (Auto, "/") => &[Serve(INDEX), Move(HTML, "")],
            (Auto, HTML) => &[Move(HTML, ""), Move(INDEX, "/")],
            (Auto, _) => &[Serve(""), Serve(HTML), Move(INDEX, "/")],

            (Force, "/index") => &[Serve("/index"), Move(INDEX, "/"), Move(HTML, "/")],
            (Force, INDEX) => &[Move(INDEX, "/"), Move(HTML, "/")],
            (Force, "/") => &[Serve(INDEX), Serve(HTML)],
            (Force, HTML) => &[Move(HTML, "/"), Serve(HTML), Move(INDEX, "/")],
            (Force, _) => &[Serve(""), Move(HTML, "/"), Move(INDEX, "/")],

            (Drop, "/index") => &[Serve("/index"), Move(HTML, ""), Move(INDEX, "")],
            (Drop, INDEX) => &[Move(INDEX, ""), Serve(INDEX), Move(HTML, "")],
            (Drop, "/" | HTML) => &[Move(HTML, ""), Move(INDEX, "")],
            (Drop, _) => &[Serve(""), Serve(HTML), Serve(INDEX)],

            (Self::None, "") => &[Serve("")],
            (Self::None, _) => &[],
        }
    }

    /// What answers `path`, in normal form, among the files for which `exists` holds.
    pub fn resolve(self, path: &str, exists: &dyn Fn(&str) -> bool) -> Option<Resolved> {
        self.walk(path, exists, Moves::Allowed)
    }

    /// The file that a visitor to `path` would end up with, after any redirect.
    pub fn file(self, path: &str, exists: &dyn Fn(&str) -> bool) -> Option<String> {
        match self.resolve(path, exists)? {
            Resolved::File(file) => Some(file),
            // This recurses once, since redirects never chain.
            Resolved::Redirect(to) => self.file(&to, exists),
        }
    }

    fn walk(self, path: &str, exists: &dyn Fn(&str) -> bool, moves: Moves) -> Option<Resolved> {
        let ended = ENDINGS.iter().find_map(|ending| Some((path.strip_suffix(ending)?, *ending)));
        let mut file = String::with_capacity(path.len() + INDEX.len());
        for (stem, ending) in ended.into_iter().chain([(path, "")]) {
            // The root has no slash to drop.
            let mode = if stem.is_empty() && self == Self::DropTrailingSlash { Self::AutoTrailingSlash } else { self };
            for step in mode.steps(ending) {
                let (Serve(suffix) | Move(suffix, _)) = step;
                file.clear();
                file.extend([stem, suffix]);
                match step {
                    Serve(_) if exists(&file) => return Some(Resolved::File(file)),
                    Move(_, to) if moves == Moves::Allowed && exists(&file) => {
                        let to = [stem, to].concat();
                        let serves =
                            matches!(self.walk(&to, exists, Moves::Skipped), Some(Resolved::File(it)) if it == file);
                        if serves && !exists(&to) && path::tidy(&to) == to {
                            return Some(Resolved::Redirect(to));
                        }
                    }
                    _ => {}
                }
            }
        }
        None
    }
}

impl NotFoundHandling {
    /// The file and status for a path that nothing else answers. An asset never gets the single-page app:
    /// a browser would run its HTML as a script, and a cache would keep it.
    pub fn page(self, path: &str, wants: Wants, exists: &dyn Fn(&str) -> bool) -> Option<(String, u16)> {
        match self {
            Self::None => None,
            Self::SinglePageApplication => (wants == Wants::Page && exists(INDEX)).then(|| (INDEX.into(), 200)),
            Self::Page404 => {
                let folders = path.rmatch_indices('/').filter(|(at, _)| *at < path::MAX_BYTES);
                let mut pages = folders.filter_map(|(at, _)| Some([path.get(..at)?, "/404.html"].concat()));
                pages.find(|page| exists(page)).map(|page| (page, 404))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::HtmlHandling::{AutoTrailingSlash, DropTrailingSlash, ForceTrailingSlash};
    use super::*;

    #[test]
    fn each_mode_has_one_address_for_a_page() {
        let exists = |path: &str| ["/index.html", "/file.html", "/folder/index.html"].contains(&path);
        let modes = [
            (AutoTrailingSlash, "/file", "/folder/"),
            (ForceTrailingSlash, "/file/", "/folder/"),
            (DropTrailingSlash, "/file", "/folder"),
        ];
        for (mode, file, folder) in modes {
            for (stem, address, served) in [("/file", file, "/file.html"), ("/folder", folder, "/folder/index.html")] {
                for path in ["", "/", ".html", "/index", "/index.html"].map(|ending| format!("{stem}{ending}")) {
                    let expected = if path == address {
                        Resolved::File(served.into())
                    } else {
                        Resolved::Redirect(address.into())
                    };
                    assert_eq!(mode.resolve(&path, &exists), Some(expected), "{mode:?} {path}");
                }
            }
            assert_eq!(mode.resolve("/", &exists), Some(Resolved::File(INDEX.into())));
            assert_eq!(mode.resolve(INDEX, &exists), Some(Resolved::Redirect("/".into())));
        }
        assert_eq!(HtmlHandling::None.resolve("/", &exists), None);
        assert_eq!(HtmlHandling::None.resolve(INDEX, &exists), Some(Resolved::File(INDEX.into())));
    }

    #[test]
    fn a_page_whose_address_is_taken_or_unspellable_is_served_where_it_is() {
        let exists = |path: &str| ["/a", "/a.html", "/.html", "/b/...html"].contains(&path);
        for (mode, path) in
            [(AutoTrailingSlash, "/a.html"), (ForceTrailingSlash, "/.html"), (DropTrailingSlash, "/b/...html")]
        {
            assert_eq!(mode.resolve(path, &exists), Some(Resolved::File(path.into())));
        }
    }

    #[test]
    fn the_nearest_404_page_answers() {
        let exists = |path: &str| ["/404.html", "/a/404.html"].contains(&path);
        assert_eq!(NotFoundHandling::Page404.page("/a/b/c", Wants::Page, &exists), Some(("/a/404.html".into(), 404)));
        assert_eq!(NotFoundHandling::Page404.page("/a", Wants::Asset, &exists), Some(("/404.html".into(), 404)));
    }

    #[test]
    fn an_asset_never_gets_the_app() {
        let page = |wants| NotFoundHandling::SinglePageApplication.page("/x", wants, &|_| true);
        assert_eq!((page(Wants::Page), page(Wants::Asset)), (Some((INDEX.into(), 200)), None));
    }
}
