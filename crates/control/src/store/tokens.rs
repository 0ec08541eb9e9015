//! The named tokens, as the index lists them.

use super::Tx;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::token::Token;

const TOKENS: &str = "tokens";

pub fn all(tx: &Tx) -> Result<Vec<Token>> {
    tx.db.document(TOKENS)
}

pub fn save(tx: &Tx, tokens: &[Token]) -> Result<()> {
    tx.db.save(TOKENS, &tokens)
}

/// Refuses a caller whose named token has ended. The isolate that took the request may not know that yet.
pub fn check_caller(tx: &Tx) -> Result<()> {
    match tx.caller.as_ref().and_then(|caller| caller.hash.as_ref()) {
        Some(hash) if Token::find(&all(tx)?, hash, tx.now).is_none() => {
            Err(Code::Unauthorized.because("The token has been revoked, or has expired."))
        }
        _ => Ok(()),
    }
}
