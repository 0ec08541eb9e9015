//! Reads one file. Nothing is read past its limit, and an error names the file.

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use newsstand_model::format::keys::Digest;
use sha2::{Digest as _, Sha256};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Opens a file, or standard input for `-`.
pub fn open(file: &Path) -> Result<Box<dyn Read>> {
    if file == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(file).with_context(|| format!("Cannot read {}", file.display()))?))
}

/// The bytes of a file, or of standard input for `-`.
pub fn read(file: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let outcome = open(file)?.take(limit + 1).read_to_end(&mut bytes);
    outcome.with_context(|| format!("Cannot read {}", file.display()))?;
    check_size(file, bytes.len() as u64, limit)?;
    Ok(bytes)
}

/// A file's text, without the byte order mark that some editors add.
pub fn read_text(file: &Path, limit: u64) -> Result<String> {
    let text = String::from_utf8(read(file, limit)?).ok();
    let text = text.with_context(|| format!("{} is not UTF-8. Save it as UTF-8.", file.display()))?;
    // A file with such line ends would be read as one line, and that line may be a comment.
    let has_bare_cr = text.lines().any(|line| line.contains('\r'));
    ensure!(!has_bare_cr, "{} has a line that ends in CR alone. Save it with LF or CRLF.", file.display());
    Ok(text.trim_start_matches('\u{feff}').into())
}

pub fn check_size(file: &Path, size: u64, limit: u64) -> Result<()> {
    ensure!(size <= limit, "{} is over the limit of {}.", file.display(), HumanBytes(limit));
    Ok(())
}

/// A file's SHA-256 and size, in constant memory.
pub fn digest(file: &Path) -> Result<(Digest, u64)> {
    let mut hasher = Sha256::new();
    let size = File::open(file).and_then(|mut opened| io::copy(&mut opened, &mut hasher));
    let size = size.with_context(|| format!("Cannot read {}", file.display()))?;
    Ok((Digest(hasher.finalize().into()), size))
}
