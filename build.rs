//! Stamps the build id: the version and a digest of the sources. No git, clock or network goes into it.
//! Also prepares the console's files for embedding.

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

/// Lists the console's files as Rust source, without their indentation and comment lines, which would only add to the
/// wasm. So no string in those files may span lines, and no line of a script's code may begin with `*` or a comment.
fn console_assets() -> io::Result<String> {
    let mut files = Vec::new();
    collect("src/console", &mut files)?;
    files.sort();
    let mut assets = String::new();
    for file in files {
        let (name, source) = (file.trim_start_matches("src/console/"), fs::read_to_string(&file)?);
        let comments: &[_] = if name.ends_with(".js") { &["//", "/*", "*"] } else { &["/*"] };
        let is_code = |line: &&str| !line.is_empty() && !comments.iter().any(|start| line.starts_with(start));
        let text = source.lines().map(str::trim).filter(is_code).collect::<Vec<_>>().join("\n");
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
