//! Making, listing and revoking named tokens. The Writer and KV never see a token, only its hash.

use crate::reply::Reply;
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, audit, outbox, tokens};
use crate::sync::budget::{self, Urgency};
use newsstand_model::api::documents::Saved;
use newsstand_model::api::tokens::{ListedToken, NewToken, TokenList};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::index::is_expiry;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::format::rules::parse_prefix;
use newsstand_model::format::token::{Grant, Permission, SECRET_TOKENS, Token};
use newsstand_model::usage::CONFIG;

/// Every isolate reads them all with the index.
const MOST_TOKENS: usize = 100;

pub fn list(tx: &Tx) -> Result<TokenList> {
    let listed = |Token { grant, expires, created, .. }| ListedToken { grant, expires, created };
    Ok(TokenList { tokens: tokens::all(tx)?.into_iter().map(listed).collect() })
}

pub fn create(tx: &Tx, new: &NewToken, hash: Digest) -> Result<Reply<Saved>> {
    let grant = grant_of(new).map_err(Problem::invalid)?;
    if new.expires.is_some_and(|expires| !is_expiry(expires, tx.now)) {
        return Err(Problem::invalid("expires must be a future Unix second."));
    }
    let mut all = tokens::all(tx)?;
    if all.iter().any(|token| token.grant.name == new.name) {
        return Err(Code::Conflict
            .because(format!("There is a token named {} already. Revoke it first, or use another name.", new.name)));
    }
    if all.len() >= MOST_TOKENS {
        return Err(Code::TooLarge.because(format!("There are {MOST_TOKENS} tokens, which is the limit. Revoke one.")));
    }
    budget::afford(tx, 1, Urgency::Urgent)?;
    all.push(Token { grant, hash, expires: new.expires, created: tx.seconds() });
    all.sort_by(|a, b| a.grant.name.cmp(&b.grant.name));
    audit::record(tx, "token-create", &new.name, None)?;
    save(tx, &all)
}

/// No quota refuses this. The token changes nothing from now on, whether or not KV takes the write.
pub fn revoke(tx: &Tx, name: &str) -> Result<Reply<Saved>> {
    let (revoked, kept): (Vec<_>, Vec<_>) = tokens::all(tx)?.into_iter().partition(|token| token.grant.name == name);
    if revoked.is_empty() {
        return Err(
            Code::NotFound.because(format!("There is no token named {name:.100?}. See `newsstand token list`."))
        );
    }
    audit::record(tx, "token-revoke", name, None)?;
    save(tx, &kept)
}

fn save(tx: &Tx, all: &[Token]) -> Result<Reply<Saved>> {
    tokens::save(tx, all)?;
    Ok(Reply::ok(Saved::at(outbox::bump_revision(tx, &MutableKey::Index, CONFIG)?)))
}

fn grant_of(NewToken { name, can, source, prefix, .. }: &NewToken) -> Result<Grant, String> {
    [name].into_iter().chain(source).try_for_each(|name| keys::check_name(name))?;
    if SECRET_TOKENS.iter().any(|(secret, _)| secret.eq_ignore_ascii_case(name)) || name.trim_matches('.').is_empty() {
        return Err(format!("A token cannot be named {name}. Choose another name."));
    }
    let mut unique = Vec::new();
    for permission in can {
        if !unique.contains(permission) {
            unique.push(*permission);
        }
    }
    let prefix = prefix.as_deref().map(parse_prefix).transpose()?;
    let grant = Grant { name: name.clone(), can: unique, source: source.clone(), prefix };
    if can.is_empty() {
        Err("can must list at least one of preview, publish, flags, purge, app and admin.".into())
    } else if grant.is_confined() && grant.may(Permission::Admin) {
        Err("An admin token could make itself another, so it cannot be confined to a source or a prefix.".into())
    } else if grant.is_confined() && !grant.may(Permission::Preview) && !grant.may(Permission::Purge) {
        Err("Flags and sessions belong to the whole site, so a source or a prefix would confine nothing.".into())
    } else {
        Ok(grant)
    }
}
