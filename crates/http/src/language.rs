//! `Accept-Language` (RFC 9110 §12.5.4).

/// Whether text has the shape of a language tag, such as `nl` or `pt-BR` (RFC 4647 §2.1).
pub fn is_tag(text: &str) -> bool {
    let is_subtag = |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    text.len() <= 35 && text.split('-').all(is_subtag) && primary(text).bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// The language without its region or script: `pt` for `pt-BR`.
pub fn primary(tag: &str) -> &str {
    tag.split('-').next().unwrap_or(tag)
}

/// The tag with the greatest weight, and the earliest of those that share it.
pub fn first_choice(field: &str) -> Option<&str> {
    let mut best = None;
    let mut greatest = 0;
    for member in field.split(',') {
        let (tag, parameter) = member.split_once(';').unwrap_or((member, "q=1"));
        let weight = thousandths(parameter).unwrap_or(0);
        if weight > greatest && is_tag(tag.trim()) {
            best = Some(tag.trim());
            greatest = weight;
        }
    }
    best
}

/// The weight in `q=0.8` (§12.4.2).
fn thousandths(parameter: &str) -> Option<u16> {
    let weight = parameter.trim().strip_prefix(['q', 'Q'])?.strip_prefix('=')?;
    let (whole, fraction) = weight.split_once('.').unwrap_or((weight, ""));
    format!("{whole}{fraction:0<3.3}").parse().ok().filter(|weight| *weight <= 1000)
}

/// Whether `range` is this tag or a more general one, as `pt` is for `pt-BR` (RFC 4647 §3.3.1).
pub fn covers(range: &str, tag: &str) -> bool {
    tag.split_at_checked(range.len())
        .is_some_and(|(start, rest)| start.eq_ignore_ascii_case(range) && (rest.is_empty() || rest.starts_with('-')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_choice_has_the_greatest_weight() {
        for (field, expected) in [
            ("nl-BE,nl;q=0.9,en;q=0.5", Some("nl-BE")),
            ("en;q=0.5, fr ; Q=0.75, de;q=0.750", Some("fr")),
            ("en, fr", Some("en")),
            ("*, <b>, 12, de;q=0.001", Some("de")),
            ("en;q=0, fr;q=2, de;q=x, nl;q=é", None),
            ("", None),
        ] {
            assert_eq!(first_choice(field), expected, "{field}");
        }
    }

    #[test]
    fn a_language_covers_its_regions_and_no_other() {
        assert_eq!(["fi", "FI-fi", "fil", "f"].map(|tag| covers("fi", tag)), [true, true, false, false]);
        assert_eq!(["pt-BR", "pt", "pt-PT"].map(|tag| covers("pt-br", tag)), [true, false, false]);
    }
}
