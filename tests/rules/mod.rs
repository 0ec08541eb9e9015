//! Tests of one rule each, on the real core and SQL in the simulator's world. They are part of the simulator's binary,
//! so that the generic core is compiled once. `npm run sim -- rules::purge` runs one file.
//!
//! A file starts with `use super::site::*;`, and is listed here.

mod site;

mod budget;
mod heads;

#[test]
fn every_file_here_is_listed() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(module) = name.strip_suffix(".rs").filter(|module| *module != "mod") {
            assert!(include_str!("mod.rs").contains(&format!("mod {module};")), "{name} is not in tests/rules/mod.rs");
        }
    }
}
