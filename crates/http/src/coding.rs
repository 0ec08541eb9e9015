//! `Accept-Encoding` (RFC 9110 §12.5.3).

/// Whether the field allows gzip, by name or else by `*`.
pub fn accepts_gzip(field: &str) -> bool {
    let allows = |wanted: &str| {
        field.split(',').find_map(|member| {
            let (name, weight) = member.split_once(';').unwrap_or((member, "1"));
            name.trim().eq_ignore_ascii_case(wanted).then(|| weight.contains(|digit| matches!(digit, '1'..='9')))
        })
    };
    allows("gzip").or_else(|| allows("*")).unwrap_or(false)
}

#[test]
fn a_weight_of_zero_refuses() {
    let fields = ["br, GZIP", "gzip;q=0.001", "*", "gzip; q=0.000", "*, gzip;q=0", "br", ""];
    assert_eq!(fields.map(accepts_gzip), [true, true, true, false, false, false, false]);
}
