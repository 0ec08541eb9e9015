//! Taking what is committed to KV and to the caches in front, within the day's quota.

pub mod budget;
pub mod damage;
pub mod edge;
pub mod flush;
pub mod index;
pub mod kv;
pub mod ownership;
pub mod records;
pub mod room;
pub mod rules;
pub mod writes;
