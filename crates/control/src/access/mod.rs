//! Who may do what: visitors' sessions, and editors' tokens.

pub mod audit_log;
pub mod logins;
pub mod tokens;
