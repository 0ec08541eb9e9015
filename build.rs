//! Stamps the build id: the version and a digest of the sources. No git, clock or network goes into it.

use sha2::{Digest, Sha256};
use std::{fs, io, path::Path};

fn collect(path: &str, files: &mut Vec<String>) -> io::Result<()> {
    if !Path::new(path).is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            collect(&format!("{path}/{name}"), files)?;
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    // scripts/digest.mjs has the same list. The packaged crate has no `crates` folder.
    for folder in ["crates", "src"].into_iter().filter(|folder| Path::new(folder).exists()) {
        println!("cargo::rerun-if-changed={folder}");
        collect(folder, &mut files)?;
    }
    files.sort();
    let mut digest = Sha256::new();
    for file in files {
        digest.update(&file);
        digest.update([0]);
        digest.update(fs::read(&file)?);
    }
    let digest = format!("{:.12x}", digest.finalize());
    println!("cargo::rustc-env=NEWSSTAND_BUILD={}+{digest}", env!("CARGO_PKG_VERSION"));
    Ok(())
}
