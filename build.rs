//! Stamps the build id: the version and a digest of the sources. No git, clock or network goes into it.
//! Also lists the console's files for embedding.

use sha2::{Digest, Sha256};
use std::{env, fs, io, path::Path};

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

/// Lists the console's files as Rust source. scripts/compile.mjs names a folder with what esbuild made of them.
/// A build with cargo alone needs no Node, and embeds the files as they are.
fn console_assets() -> io::Result<String> {
    println!("cargo::rerun-if-env-changed=NEWSSTAND_CONSOLE");
    let folder = env::var("NEWSSTAND_CONSOLE").unwrap_or_else(|_| "src/console".into());
    let mut files = Vec::new();
    collect(&folder, &mut files)?;
    files.sort();
    let mut assets = String::new();
    for file in files {
        let name = file.trim_start_matches(&folder).trim_start_matches('/');
        let text = fs::read_to_string(&file)?;
        assets += &format!("Asset {{ name: {name:?}, text: {text:?} }},");
    }
    Ok(format!("&[{assets}]"))
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    // scripts/digest.mjs has the same list.
    for folder in ["crates", "src"] {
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
    let out_dir = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out_dir).join("console.rs"), console_assets()?)
}
