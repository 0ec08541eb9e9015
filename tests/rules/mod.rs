//! Tests of one rule each, on the real core and SQL in the simulator's world. They are part of the simulator's binary,
//! so that the generic core is compiled once. `npm run sim -- rules::purge` runs one file.
//!
//! A file starts with `use super::site::*;`, and is listed here.

mod site;

mod audit;
mod budget;
mod chunked_files;
mod chunked_storage;
mod crossings;
mod documents;
mod edge;
mod error_pages;
mod exposure;
mod files;
mod flag_routes;
mod heads;
mod history;
mod hooks;
mod immutable_assets;
mod languages;
mod module_scope;
mod named_tokens;
mod oidc_login;
mod origin_cache;
mod origin_outage;
mod origin_visitors;
mod other_hosts;
mod password_login;
mod previews;
mod private;
mod proxy;
mod purge;
mod read_ahead;
mod releases;
mod resolve;
mod review;
mod route_origins;
mod secret_tokens;
mod sessions;
mod source_rules;
mod stand_ins;
mod storage;
mod takedowns;
mod takeover;
mod usage;
mod versioned;

#[test]
fn every_file_here_is_listed() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if let Some(module) = name.strip_suffix(".rs").filter(|module| *module != "mod") {
            assert!(include_str!("mod.rs").contains(&format!("mod {module};")), "{name} is not in tests/rules/mod.rs");
        }
    }
}
