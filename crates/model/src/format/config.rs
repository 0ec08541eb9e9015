//! `config`: the flags and constants, as an editor put them. Each isolate keeps a parsed copy in module scope.

use super::keys;
use kv_patterns::module_cache::Key;
use newsstand_flags::Config;

pub const CONFIG: Key<Config> = Key::fixed(keys::CONFIG);
