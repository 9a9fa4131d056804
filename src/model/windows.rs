//! Whether deploys may start at a given time, and when they next may.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::api::{Failure, Reason, Window, WindowKind, duration};

/// Every date comes round in this time, the 29th of February too.
const ALL_DATES: SignedDuration = SignedDuration::from_hours(24 * 366 * 9);
/// This is enough for schedules that name no date, even if the clocks change in one of the weeks.
const ALL_WEEKDAYS: SignedDuration = SignedDuration::from_hours(24 * 15);
/// A search runs on a reconciler's thread, so it looks at no more windows than this.
const MAX_LOOKS: usize = 1000;
const ONE_SECOND: SignedDuration = SignedDuration::from_secs(1);

/// Why no deploy may start.
#[derive(Clone, Debug, PartialEq)]
pub struct Closure {
    pub why: Failure,
    /// When to ask again. Windows that are invalid stay so until they are edited.
    pub until: Option<Timestamp>,
}

/// Returns `None` if a deploy may start now. `owner` says whose windows they are, as in `the Cluster`.
pub fn closure(owner: &str, windows: &[Window], now: Timestamp) -> Option<Closure> {
    let closed = |words: &str, until: Timestamp| {
        let why = Failure::transient(Reason::WindowClosed, format!("{owner}'s {words} {until:.0}"));
        Some(Closure { why, until: Some(until) })
    };
    match next_opening(windows, now) {
        Ok(Opening::At(time)) if time == now => None,
        Ok(Opening::At(time)) => closed("next window opens at", time),
        Ok(Opening::NotBefore(time)) => closed("windows stay closed until at least", time),
        Err(problem) => {
            let why = Failure::permanent(Reason::InvalidWindow, format!("{owner}'s spec.windows{problem}"));
            Some(Closure { why, until: None })
        }
    }
}

enum Opening {
    At(Timestamp),
    /// The search was given up here.
    NotBefore(Timestamp),
}

fn next_opening(windows: &[Window], now: Timestamp) -> Result<Opening, String> {
    let mut schedules = Vec::new();
    for (position, window) in windows.iter().enumerate() {
        schedules.push(Schedule::of(window, now).map_err(|problem| format!("[{position}]: {problem}"))?);
    }
    let horizon = now + if windows.iter().all(names_no_date) { ALL_WEEKDAYS } else { ALL_DATES };
    let never = || ": a deny window covers every time that is allowed, so no deploy could ever start".to_owned();
    if windows.iter().zip(&schedules).any(|(window, schedule)| schedule.denies_for_ever(window)) {
        return Err(never());
    }
    let (allows, denies): (Vec<_>, Vec<_>) = schedules.iter().partition(|schedule| schedule.kind == WindowKind::Allow);
    let mut time = now;
    for _ in 0..MAX_LOOKS / windows.len().max(1) {
        if time > horizon {
            return Err(never());
        }
        if let Some(end) = denies.iter().filter_map(|deny| deny.open_until(time)).max() {
            time = end;
        } else if allows.is_empty() || allows.iter().any(|allow| allow.open_until(time).is_some()) {
            return Ok(Opening::At(time));
        } else {
            time = allows.iter().filter_map(|allow| allow.next_start(time)).min().ok_or_else(never)?;
        }
    }
    Ok(Opening::NotBefore(time))
}

fn names_no_date(window: &Window) -> bool {
    let fields: Vec<_> = window.schedule.split_whitespace().collect();
    // `5L` and `5#2` each name one weekday of a month.
    matches!(fields[..], [_, _, "*" | "?", "*", weekday] if !weekday.contains(['L', 'l', '#']))
}

struct Schedule {
    kind: WindowKind,
    cron: Cron,
    duration: SignedDuration,
    zone: TimeZone,
}

impl Schedule {
    fn of(window: &Window, now: Timestamp) -> Result<Self, String> {
        // Argo CD's schedules may have steps such as `0/10`.
        let parser =
            CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true).build();
        let cron = parser.parse(&window.schedule).map_err(|error| format!("the schedule is wrong: {error}"))?;
        let length = duration(Some(&window.duration)).and_then(|length| SignedDuration::try_from(length).ok());
        let duration = length.ok_or("its duration is zero, so it would never open")?;
        let zone_name = if window.time_zone.is_empty() { "UTC" } else { &window.time_zone };
        let zone = TimeZone::get(zone_name).map_err(|_| format!("there is no time zone {zone_name:?}"))?;
        let schedule = Self { kind: window.kind, cron, duration, zone };
        schedule.next_start(now).ok_or("no date matches its schedule, so it would never open")?;
        Ok(schedule)
    }

    /// The search would take too many steps to find this out.
    fn denies_for_ever(&self, window: &Window) -> bool {
        let starts_every_minute = window.schedule.split_whitespace().all(|field| field == "*");
        self.kind == WindowKind::Deny && starts_every_minute && self.duration >= SignedDuration::from_mins(1)
    }

    fn next_start(&self, after: Timestamp) -> Option<Timestamp> {
        let start = self.cron.find_next_occurrence(&after.to_zoned(self.zone.clone()), false).ok()?;
        Some(start.timestamp())
    }

    /// Returns when the window closes, if it is open at this time.
    fn open_until(&self, time: Timestamp) -> Option<Timestamp> {
        // Searching forwards decides, so that this agrees with `next_start` when the clocks change.
        let earliest = self.next_start(time.checked_sub(self.duration).ok()?).filter(|start| *start <= time)?;
        let previous = self.cron.find_previous_occurrence(&time.to_zoned(self.zone.clone()), true).ok();
        let is_a_start = |start: &Timestamp| *start <= time && self.next_start(*start - ONE_SECOND) == Some(*start);
        let latest = previous.map(|start| start.timestamp()).filter(is_a_start).unwrap_or(earliest);
        earliest.max(latest).checked_add(self.duration).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{assert_has, from_json};

    /// Each window is written as `KIND, SCHEDULE, DURATION, ZONE`.
    fn closure_at(windows: &[&str], time: &str) -> Option<Closure> {
        let window = |text: &&str| {
            let parts: Vec<_> = text.split(", ").collect();
            let zone = parts.get(3).unwrap_or(&"");
            from_json(json!({"kind": parts[0], "schedule": parts[1], "duration": parts[2], "timeZone": zone}))
        };
        closure("it", &windows.iter().map(window).collect::<Vec<_>>(), format!("{time}Z").parse().unwrap())
    }

    /// Each case is a time in UTC, and when the next window opens or else `open`.
    #[track_caller]
    fn check(windows: &[&str], cases: &[(&str, &str)]) {
        for (time, expected) in cases {
            let until = closure_at(windows, time).map(|closure| closure.until.unwrap());
            let found = until.map_or("open".into(), |until| until.strftime("%Y-%m-%dT%H:%M").to_string());
            assert_eq!(found, *expected, "at {time}");
        }
    }

    #[test]
    fn a_window_is_open_from_its_start_until_just_before_its_end() {
        check(&[], &[("2026-01-05T12:00", "open")]);
        check(
            &["allow, 0 22 * * 1-5, 4h"],
            &[
                ("2026-01-05T21:59:59.9", "2026-01-05T22:00"),
                ("2026-01-05T22:00", "open"),
                ("2026-01-05T22:00:00.5", "open"),
                ("2026-01-06T01:59:59.9", "open"),
                ("2026-01-06T02:00", "2026-01-06T22:00"),
                ("2026-01-10T01:00", "open"),
                ("2026-01-10T23:00", "2026-01-12T22:00"),
            ],
        );
        check(&["allow, 0 0 29 2 *, 1h"], &[("2026-01-01T00:00", "2028-02-29T00:00")]);
    }

    #[test]
    fn each_zone_has_its_own_night() {
        check(&["allow, 0 2 * * *, 1h, Asia/Kolkata"], &[("2026-01-05T12:00", "2026-01-05T20:30")]);
        let new_york = [("2026-01-05T12:00", "2026-01-06T07:00"), ("2026-07-05T12:00", "2026-07-06T06:00")];
        check(&["allow, 0 2 * * *, 1h, America/New_York"], &new_york);
        check(&["allow, 0 2 * * 0, 1h, Pacific/Auckland"], &[("2026-01-03T13:30", "open")]);
    }

    #[test]
    fn a_deny_wins_and_any_allow_is_enough() {
        let windows = ["allow, 0 9 * * *, 8h", "allow, 0 22 * * *, 1h", "deny, 0 12 * * 5, 60h"];
        check(
            &windows,
            &[
                ("2026-01-08T18:00", "2026-01-08T22:00"),
                ("2026-01-09T11:59", "open"),
                ("2026-01-09T12:00", "2026-01-12T09:00"),
            ],
        );
        let freeze = [("2026-11-30T23:59", "open"), ("2026-12-01T00:00", "2027-01-01T00:00")];
        check(&["deny, 0 0 * 12 *, 24h"], &freeze);
    }

    /// In Berlin, 02:00 became 03:00 at 01:00 UTC.
    #[test]
    fn a_start_that_the_clocks_skip_comes_just_after_the_gap() {
        check(
            &["allow, 30 2 * * *, 1h, Europe/Berlin"],
            &[
                ("2026-03-29T00:59", "2026-03-29T01:00"),
                ("2026-03-29T01:00", "open"),
                ("2026-03-29T01:59", "open"),
                ("2026-03-29T02:00", "2026-03-30T00:30"),
            ],
        );
        let across = [("2026-03-29T02:59", "open"), ("2026-03-29T03:00", "2026-03-29T22:00")];
        check(&["allow, 0 0 * * *, 4h, Europe/Berlin"], &across);
    }

    /// In Berlin, 03:00 became 02:00 at 01:00 UTC.
    #[test]
    fn a_start_that_the_clocks_repeat_comes_once() {
        check(
            &["allow, 30 2 * * *, 20m, Europe/Berlin"],
            &[
                ("2026-10-25T00:29", "2026-10-25T00:30"),
                ("2026-10-25T00:49", "open"),
                ("2026-10-25T00:50", "2026-10-26T01:30"),
                ("2026-10-25T01:10", "2026-10-26T01:30"),
                ("2026-10-25T01:35", "2026-10-26T01:30"),
            ],
        );
        let across = [("2026-10-25T01:59", "open"), ("2026-10-25T02:00", "2026-10-25T23:00")];
        check(&["allow, 0 0 * * *, 4h, Europe/Berlin"], &across);
    }

    #[test]
    fn what_can_never_open_is_refused() {
        let cases: [(&[&str], &str); 9] = [
            (&["allow, 0 0 30 2 *, 1h"], "[0]: no date matches"),
            (&["allow, 0 0 * * *, 1h", "deny, 0 0 * * *, 0"], "[1]: its duration is zero"),
            (&["allow, 0 25 * * *, 1h"], "the schedule is wrong"),
            (&["allow, 0 0 0 * * *, 1h"], "the schedule is wrong"),
            (&["allow, 0 0 * * *, 1h, Mars/Olympus"], "no time zone \"Mars/Olympus\""),
            (&["deny, * * * * *, 1m"], "could ever start"),
            (&["deny, 0 * * * *, 1h"], "could ever start"),
            (&["allow, 0 22 * * *, 1h", "deny, 0 20 * * *, 6h"], "could ever start"),
            (&["allow, 0 0 24 12 *, 1h", "deny, 0 0 1 12 *, 744h"], "could ever start"),
        ];
        for (windows, problem) in cases {
            let why = closure_at(windows, "2026-01-05T12:00").unwrap().why;
            assert_eq!(why.reason, Reason::InvalidWindow, "{windows:?}");
            assert_has(&why.message, &[problem]);
        }
    }

    #[test]
    fn a_search_that_takes_too_long_claims_no_more_than_it_has_seen() {
        let why = closure_at(&["deny, * * * 12 *, 1m"], "2026-12-01T00:00").unwrap().why;
        assert_has(&why.message, &["closed until at least 2026-12-01T16:40"]);
    }
}
