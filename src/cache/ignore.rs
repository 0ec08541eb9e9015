//! The cookies and query parameters that do not change a page, and so are left out of the cache's key and fetch.
//!
//! The built-in names are set and read by analytics, advertising and consent scripts in the browser, or by
//! Cloudflare. Each pattern is narrow, because ignoring a cookie that an origin logs visitors in with breaks the login.

use newsstand_http::pattern::glob;
use newsstand_model::format::settings::BUILT_IN_NAMES;

/// A `*` may only end a built-in pattern.
#[rustfmt::skip]
const COOKIES: &[&str] = &[
    // Cloudflare
    "__cf_bm", "__cfduid", "__cflb", "__cfruid", "__cfseq", "__cfwaitingroom*", "_cfuvid", "cf_chl_*", "cf_clearance",
    "cf_ob_info", "cf_use_ob", "cfz_*", "cfzs_*",
    // Google
    "_ga", "_ga_*", "_gac_*", "_gaexp", "_gali", "_gat", "_gat_*", "_gcl_*", "_gid", "_dc_gtm_*", "__eoi", "__gads",
    "__gpi", "__gsas", "__utma", "__utmb", "__utmc", "__utmt", "__utmv", "__utmz", "AMP_TOKEN", "FCCDCF", "FCNEC",
    "FPAU", "FPGCLAW", "FPID", "FPLC",
    // Other advertising: Meta, Microsoft, TikTok, Pinterest, Reddit, Snap, LinkedIn, X, Criteo, Quantcast, Prebid
    "_fbc", "_fbp", "_uetmsclkid", "_uetsid", "_uetvid", "_tt_enable_cookie", "_ttp", "ttcsid", "ttcsid_*",
    "_derived_epik", "_epik", "_pin_unauth", "_pinterest_ct_ua", "_rdt_cid", "_rdt_uuid", "_scid", "_scid_r", "_sctr",
    "li_fat_id", "ln_or", "_twclid", "cto_bidid", "cto_bundle", "__qca", "_pubcid", "_sharedID",
    // Other analytics: Clarity, Hotjar, Matomo, HubSpot, Segment, Adobe, Yandex, Baidu, Marketo, Klaviyo, Heap,
    // Snowplow, Chartbeat, Parse.ly, Jetpack, WooCommerce's order attribution, Stripe's fraud detection
    "_clck", "_clsk", "_hjAbsoluteSessionInProgress", "_hjFirstSeen", "_hjid", "_hjSession_*", "_hjSessionUser_*",
    "_hjTLDTest", "_pk_id.*", "_pk_ref.*", "_pk_ses.*", "__hssc", "__hssrc", "__hstc", "hubspotutk",
    "ajs_anonymous_id", "ajs_user_id", "AMCV_*", "AMCVS_*", "s_cc", "s_fid", "s_ppv", "s_sq", "s_vi", "_ym_*",
    "Hm_lpvt_*", "Hm_lvt_*", "HMACCOUNT", "_mkto_trk", "__kla_id", "_hp2_*", "_sp_id.*", "_sp_ses.*", "_chartbeat2",
    "_cb_svref", "_parsely_session", "_parsely_visitor", "tk_ai", "tk_lr", "tk_or", "tk_qs", "tk_r3d", "sbjs_*",
    "__stripe_mid", "__stripe_sid",
    // Consent: OneTrust, Cookiebot, CookieYes, Osano, Complianz, Didomi, iubenda, TrustArc, and the IAB's frameworks
    "OptanonAlertBoxClosed", "OptanonConsent", "CookieConsent", "cookieyes-consent", "cookielawinfo-checkbox-*",
    "viewed_cookie_policy", "cookieconsent_status", "osano_consentmanager*", "cmplz_*", "didomi_token", "_iub_cs-*",
    "notice_behavior", "notice_gdpr_prefs", "notice_preferences", "euconsent-v2", "eupubconsent-v2", "usprivacy",
];

#[rustfmt::skip]
const PARAMETERS: &[&str] = &[
    // Campaigns: Google Analytics, Matomo, HubSpot's ads, Adobe
    "utm_*", "mtm_*", "pk_campaign", "pk_content", "pk_keyword", "pk_kwd", "pk_medium", "pk_source", "hsa_*", "ef_id",
    "s_kwcid",
    // Google's click ids and cross-domain linker
    "_ga", "_gl", "dclid", "gad_campaignid", "gad_source", "gbraid", "gclid", "gclsrc", "srsltid", "wbraid",
    // Other click ids: Meta, Microsoft, TikTok, X, LinkedIn, Pinterest, Reddit, Snap, Yandex, Outbrain, Taboola
    "fbclid", "igsh", "igshid", "mibextid", "msclkid", "ttclid", "twclid", "li_fat_id", "epik", "rdt_cid", "ScCid",
    "yclid", "ysclid", "_openstat", "dicbo", "tblci",
    // Email: Mailchimp, HubSpot, Marketo, Klaviyo, Kit, MailerLite, Omeda
    "mc_cid", "mc_eid", "__hsfp", "__hssc", "__hstc", "_hsenc", "_hsmi", "hsCtaTracking", "mkt_tok", "_ke", "_kx",
    "ck_subscriber_id", "ml_subscriber", "ml_subscriber_hash", "oly_anon_id", "oly_enc_id",
];

pub fn lists_cookie(patterns: &[String], name: &str) -> bool {
    lists(patterns, COOKIES, name)
}

pub fn lists_parameter(patterns: &[String], name: &str) -> bool {
    lists(patterns, PARAMETERS, name)
}

fn lists(patterns: &[String], built_in: &[&str], name: &str) -> bool {
    let matches = |pattern: &&str| pattern.strip_suffix('*').map_or(*pattern == name, |stem| name.starts_with(stem));
    patterns
        .iter()
        .any(|pattern| if pattern == BUILT_IN_NAMES { built_in.iter().any(matches) } else { glob(pattern, name) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_lists_hold_trackers_and_no_session() {
        let defaults = [BUILT_IN_NAMES.into()];
        for name in ["_ga", "_ga_X1", "_fbp", "_gcl_au", "OptanonConsent", "cf_clearance", "_pk_id.1.1fff"] {
            assert!(lists_cookie(&defaults, name), "{name}");
        }
        for name in ["_gallery_session", "_gateway_session", "CF_Authorization", "PHPSESSID", "__cfg", BUILT_IN_NAMES] {
            assert!(!lists_cookie(&defaults, name), "{name}");
        }
        assert_eq!(
            ["utm_id", "srsltid", "page", "ref", "pk_id"].map(|name| lists_parameter(&defaults, name)),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn a_list_has_the_built_in_names_only_if_it_asks_for_them() {
        let added = [BUILT_IN_NAMES.into(), "chat_*".into()];
        let replaced = ["chat_*".into()];
        assert_eq!(["_fbp", "chat_1"].map(|name| lists_cookie(&added, name)), [true, true]);
        assert_eq!(["_fbp", "chat_1"].map(|name| lists_cookie(&replaced, name)), [false, true]);
    }
}
