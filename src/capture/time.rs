use chrono::{DateTime, NaiveDateTime};

/// Milliseconds since 1970 of an RFC 3339 time. One without a zone is taken as UTC.
pub fn parse_time(text: &str) -> Option<i64> {
    let zoned = DateTime::parse_from_rfc3339(text).map(|time| time.timestamp_millis());
    zoned.ok().or_else(|| Some(text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok()?.and_utc().timestamp_millis()))
}
