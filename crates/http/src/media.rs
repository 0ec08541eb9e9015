//! What a file's name says about it: its media type, and whether pages depend on it.

mod hashed;

pub const HTML: &str = "text/html; charset=utf-8";

/// Extensions and their types, searched before [`KNOWN`]. They are the commonest, and those that it lacks or gives
/// another type than newsstand's first release did.
const COMMON: &str = "\
html htm\ttext/html; charset=utf-8
css\ttext/css; charset=utf-8
js mjs cjs\ttext/javascript; charset=utf-8
json map\tapplication/json
svg\timage/svg+xml
png\timage/png
jpg jpeg\timage/jpeg
webp\timage/webp
woff2\tfont/woff2
txt\ttext/plain; charset=utf-8
gz tgz\tapplication/gzip
flac\taudio/flac
mp4 m4v\tvideo/mp4
";

/// Every extension that Static Assets knows, in the same form. `tests/miniflare/media-types.test.mjs` generates it
/// from the `mime` package.
const KNOWN: &str = include_str!("media_types.txt");

/// The extensions of scripts, styles, JSON, wasm, images and fonts.
const ASSETS: &str = "css js mjs cjs json map webmanifest jsonld geojson wasm \
                      svg png apng jpg jpeg gif webp avif jxl bmp tif tiff ico woff woff2 ttf otf eot";

/// A file's name before its last dot, and its extension.
fn split_name(path: &str) -> (&str, &str) {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rsplit_once('.').unwrap_or((name, ""))
}

fn lists(extensions: &str, extension: &str) -> bool {
    extensions.split(' ').any(|known| known.eq_ignore_ascii_case(extension))
}

pub fn content_type(path: &str) -> &'static str {
    let (_, extension) = split_name(path);
    let mut rows = COMMON.lines().chain(KNOWN.lines()).filter_map(|row| row.split_once('\t'));
    rows.find(|(extensions, _)| lists(extensions, extension)).map_or("application/octet-stream", |(_, found)| found)
}

/// Whether a page may need this file in order to work: a script, style, font, image, JSON or wasm file, or any file
/// with a hash in its name under a bundler's folder.
pub fn is_asset(path: &str) -> bool {
    let (stem, extension) = split_name(path);
    lists(ASSETS, extension) || hashed::may_be_hashed(path, stem)
}

/// Whether a bundler has named this file after its content, so that other bytes would get another name. A page never
/// counts, since people keep its address.
pub fn is_hashed_asset(path: &str) -> bool {
    let (stem, extension) = split_name(path);
    !lists("html htm", extension) && hashed::is_hashed(path, stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_comes_from_the_last_extension_in_any_case() {
        for (path, expected) in [
            ("/a.b/card.VCF", "text/x-vcard; charset=utf-8"),
            ("/app.apk", "application/vnd.android.package-archive"),
            ("/a.tar.gz", "application/gzip"),
            ("/a.cjs", "text/javascript; charset=utf-8"),
            ("/a.html/b", "application/octet-stream"),
            ("/html", "application/octet-stream"),
            ("/a.", "application/octet-stream"),
        ] {
            assert_eq!(content_type(path), expected, "{path}");
        }
    }

    #[test]
    fn a_bundlers_name_is_told_from_one_that_a_person_chose() {
        for path in [
            "/assets/app-Bx3kQ9fz.js",
            "/assets/site-9f2c41d7.css",
            "/docs/assets/index-B-x_Qz9k.js",
            "/assets/chunks/framework.CkQxWmZp.js",
            "/assets/index.md.BvLx_9aQ.lean.js",
            "/assets/js/runtime~main.4f3a2b1c.js",
            "/assets/application-0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6a7b8c9d0a1b.css",
            "/static/js/787.0a1b2c3d.chunk.js",
            "/_next/static/chunks/main-app-0a1b2c3d4e5f6a7b.js",
            "/_astro/hero.DiwrgTda_Z1a2b3c.webp",
            "/_nuxt/CkQxWmZp.js",
            "/_app/immutable/entry/start.CkQxWmZp.js",
        ] {
            assert!(is_hashed_asset(path) && is_asset(path), "{path}");
        }
        for path in [
            "/app-Bx3kQ9fz.js",
            "/assets/page-Bx3kQ9fz.html",
            "/assets/logo-dark.svg",
            "/assets/bootstrap5.css",
            "/assets/OpenSans.woff2",
            "/assets/Roboto-SemiBold.woff2",
            "/assets/Inter-Bold-700.woff2",
            "/assets/hero-1920x1080.jpg",
            "/assets/hero-1024x768.jpg",
            "/assets/icon-128x128w.png",
            "/assets/logo-white-2x.png",
            "/assets/team-Photo001.jpg",
            "/assets/trip-IMG_0042.jpg",
            "/assets/trip-DSC00042.jpg",
            "/assets/terms-EN-final.pdf",
            "/assets/photo-12345678.jpg",
            "/assets/scan-20261231a.pdf",
            "/assets/jquery-3.7.1.min.js",
            "/assets/Bx3kQ9fz/",
            "/_nuxt/builds/latest.json",
        ] {
            assert!(!is_hashed_asset(path), "{path}");
        }
    }

    #[test]
    fn a_hashed_file_under_a_bundlers_folder_is_an_asset() {
        for path in [
            "/any/app.js",
            "/assets/table-D3sEvZxg.csv",
            "/docs/assets/table-B-x_Qz9k.csv",
            "/_astro/clip.CkQxWmZp.webm",
            "/_next/static/media/clip.4f3a2b1c.webm",
            "/assets/0a1b2c3d4e5f6a7b8c9d.bin",
            "/static/media/table.0a1b2c3d.csv",
        ] {
            assert!(is_asset(path), "{path}");
        }
        for path in [
            "/table-D3sEvZxg.csv",
            "/assets/price-list.csv",
            "/assets/annual-Overview.pdf",
            "/assets/report-20261231.pdf",
            "/assets/report-2026-12-31.pdf",
            "/assets/D3sEvZxg/",
            "/static/Minutes2026.pdf",
        ] {
            assert!(!is_asset(path), "{path}");
        }
    }
}
