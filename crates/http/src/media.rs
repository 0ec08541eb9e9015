//! What a file's name says about it: its media type, and whether pages depend on it.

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

/// The folders in which Vite, Next.js and Astro put the files that they rename by content.
const BUNDLER_FOLDERS: [&str; 3] = ["/assets/", "/_next/static/", "/_astro/"];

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
    lists(ASSETS, extension) || (BUNDLER_FOLDERS.iter().any(|folder| path.contains(folder)) && has_hash(stem))
}

/// Whether a name holds a content hash. It errs toward yes, which only keeps a dropped file for a day.
fn has_hash(stem: &str) -> bool {
    let is_hash = |text: &str| {
        let is_word = text.bytes().skip(1).all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'));
        let is_date = text.starts_with("20") && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-'));
        let is_base64 = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        text.len() >= 8 && is_base64 && !is_word && !is_date
    };
    // Rollup's hash is the last eight characters, and may itself hold a - or a _.
    let last = stem.split_at_checked(stem.len().saturating_sub(8)).filter(|(name, _)| name.ends_with(['-', '.']));
    last.is_some_and(|(_, last)| is_hash(last)) || stem.split(['-', '.', '_']).any(is_hash)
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
    fn a_hashed_file_under_a_bundlers_folder_is_an_asset() {
        for path in [
            "/any/app.js",
            "/assets/table-D3sEvZxg.csv",
            "/docs/assets/table-B-x_Qz9k.csv",
            "/_astro/clip.CkQxWmZp.webm",
            "/_next/static/media/clip.4f3a2b1c.webm",
            "/assets/0a1b2c3d4e5f6a7b8c9d.bin",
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
        ] {
            assert!(!is_asset(path), "{path}");
        }
    }
}
