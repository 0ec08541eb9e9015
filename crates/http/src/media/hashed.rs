//! Whether a bundler has named a file after its content. Only the name is known, so it is judged in two ways. A wrong
//! "may be" keeps a removed file for a day. A wrong "is" lets browsers keep a file for a year, so that one errs toward no.

/// Next.js, Astro, Nuxt and SvelteKit put nothing here but what they have built.
const GENERATED_FOLDERS: [&str; 4] = ["/_next/static/", "/_astro/", "/_nuxt/", "/_app/immutable/"];
/// Vite and webpack write to these, and so do people.
const SHARED_FOLDERS: [&str; 2] = ["/assets/", "/static/"];

/// The length of Rollup's hashes, and the least of any other.
const HASH_CHARS: usize = 8;

/// `stem` is the file's name without its extension.
pub fn may_be_hashed(path: &str, stem: &str) -> bool {
    is_hashed(path, stem) || (path.contains("/assets/") && may_have_hash(stem))
}

pub fn is_hashed(path: &str, stem: &str) -> bool {
    let is_in = |folders: &[&str]| folders.iter().any(|folder| path.contains(folder));
    (is_in(&GENERATED_FOLDERS) && may_have_hash(stem)) || (is_in(&SHARED_FOLDERS) && has_hash(stem))
}

fn may_have_hash(stem: &str) -> bool {
    let may_be_hash = |text: &str| {
        let is_word = text.bytes().skip(1).all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'));
        let is_date = text.starts_with("20") && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-'));
        text.len() >= HASH_CHARS && is_base64(text) && !is_word && !is_date
    };
    rollup_suffix(stem).is_some_and(may_be_hash) || stem.split(['-', '.', '_']).any(may_be_hash)
}

fn has_hash(stem: &str) -> bool {
    // VitePress adds an extension of its own after the hash.
    let suffix = rollup_suffix(stem.strip_suffix(".lean").unwrap_or(stem));
    suffix.is_some_and(is_random_base64) || stem.split(['-', '.', '_']).any(is_hex_digest)
}

/// Rollup's hash ends the name, and may itself hold a - or a _.
fn rollup_suffix(stem: &str) -> Option<&str> {
    let (name, suffix) = stem.split_at_checked(stem.len().checked_sub(HASH_CHARS)?)?;
    name.ends_with(['-', '.']).then_some(suffix)
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

/// Digests are cut to an even length. Digits alone are more likely a date or a serial number.
fn is_hex_digest(text: &str) -> bool {
    text.len() >= HASH_CHARS
        && text.len().is_multiple_of(2)
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_lowercase())
}

/// Whether text mixes its cases and digits as no name does. `SemiBold`, `Photo001` and `EN-final` are names.
fn is_random_base64(text: &str) -> bool {
    let is_name = |part: &str| {
        let letters = part.trim_matches(|c: char| c.is_ascii_digit());
        letters.bytes().all(|byte| byte.is_ascii_uppercase()) || is_camel_case(letters)
    };
    is_base64(text) && text.contains(|c: char| c.is_ascii_uppercase()) && !text.split(['-', '_']).all(is_name)
}

/// Whether text is made of words that each have a vowel and two small letters.
fn is_camel_case(text: &str) -> bool {
    let mut words = text.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    words.all(|word| {
        word.iter().all(u8::is_ascii_alphabetic)
            && word.iter().filter(|byte| byte.is_ascii_lowercase()).count() >= 2
            && word.iter().any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()))
    })
}

#[test]
fn nearly_every_hash_of_rollups_is_recognised() {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let mut random = fastrand::Rng::with_seed(1);
    let mut hash = || (0..HASH_CHARS).map(|_| char::from(ALPHABET[random.usize(..64)])).collect::<String>();
    let recognised = (0..10_000).filter(|_| has_hash(&format!("index-{}", hash()))).count();
    assert!(recognised > 9_400, "{recognised}");
}
