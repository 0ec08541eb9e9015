//! What a file's extension says about it.

/// Extensions, their type, and whether a page needs such a file in order to work.
const TYPES: &[(&str, &str, bool)] = &[
    ("html htm", "text/html; charset=utf-8", false),
    ("css", "text/css; charset=utf-8", true),
    ("js mjs cjs", "text/javascript; charset=utf-8", true),
    ("json map", "application/json", true),
    ("webmanifest", "application/manifest+json", true),
    ("jsonld", "application/ld+json", true),
    ("geojson", "application/geo+json", true),
    ("wasm", "application/wasm", true),
    ("svg", "image/svg+xml", true),
    ("png", "image/png", true),
    ("apng", "image/apng", true),
    ("jpg jpeg", "image/jpeg", true),
    ("gif", "image/gif", true),
    ("webp", "image/webp", true),
    ("avif", "image/avif", true),
    ("jxl", "image/jxl", true),
    ("bmp", "image/bmp", true),
    ("tif tiff", "image/tiff", true),
    ("ico", "image/vnd.microsoft.icon", true),
    ("woff", "font/woff", true),
    ("woff2", "font/woff2", true),
    ("ttf", "font/ttf", true),
    ("otf", "font/otf", true),
    ("eot", "application/vnd.ms-fontobject", true),
    ("txt text log", "text/plain; charset=utf-8", false),
    ("md markdown", "text/markdown; charset=utf-8", false),
    ("csv", "text/csv; charset=utf-8", false),
    ("tsv", "text/tab-separated-values; charset=utf-8", false),
    ("ics", "text/calendar; charset=utf-8", false),
    ("vtt", "text/vtt; charset=utf-8", false),
    ("yaml yml", "text/yaml; charset=utf-8", false),
    ("toml", "application/toml", false),
    ("xml xsl", "application/xml", false),
    ("xhtml", "application/xhtml+xml", false),
    ("rss", "application/rss+xml", false),
    ("atom", "application/atom+xml", false),
    ("pdf", "application/pdf", false),
    ("epub", "application/epub+zip", false),
    ("zip", "application/zip", false),
    ("gz tgz", "application/gzip", false),
    ("tar", "application/x-tar", false),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document", false),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", false),
    ("pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation", false),
    ("mp3", "audio/mpeg", false),
    ("m4a", "audio/mp4", false),
    ("ogg oga opus", "audio/ogg", false),
    ("wav", "audio/wav", false),
    ("flac", "audio/flac", false),
    ("mp4 m4v", "video/mp4", false),
    ("webm", "video/webm", false),
    ("mov", "video/quicktime", false),
    ("m3u8", "application/vnd.apple.mpegurl", false),
    ("glb", "model/gltf-binary", false),
    ("gltf", "model/gltf+json", false),
];

pub const HTML: &str = "text/html; charset=utf-8";

fn lookup(path: &str) -> Option<(&'static str, bool)> {
    let (_, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let row = TYPES.iter().find(|(known, ..)| known.split(' ').any(|known| known.eq_ignore_ascii_case(extension)));
    row.map(|&(_, content_type, asset)| (content_type, asset))
}

pub fn content_type(path: &str) -> &'static str {
    lookup(path).map_or("application/octet-stream", |(content_type, _)| content_type)
}

/// Whether this is a script, style, font, image, JSON or wasm file.
pub fn is_asset(path: &str) -> bool {
    lookup(path).is_some_and(|(_, asset)| asset)
}
