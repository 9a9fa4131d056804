//! The table of figures. A missed target is reported, and fails nothing.

use std::io::Write;

use jiff::Timestamp;

use super::memory::Memory;
use crate::integration::support::setting;

pub fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

pub fn row(measure: &str, ours: &str, baseline: &str, target: &str, is_met: bool) {
    let line =
        format!("| {measure} | {ours} | {baseline} | {target} | {} |", if is_met { "met" } else { "**missed**" });
    println!("{line}");
    writeln!(std::fs::File::options().append(true).open(setting("TOWLINE_BENCH_REPORT")).unwrap(), "{line}").unwrap();
}

fn amount(value: f64, unit: &str) -> String {
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}

pub fn ratio(measure: &str, unit: &str, ours: f64, (baseline, name): (f64, &str), most: f64) {
    let figure = format!("{} ({:.2}×)", amount(ours, unit), ours / baseline);
    row(measure, &figure, &format!("{}, {name}", amount(baseline, unit)), &format!("{most}×"), ours <= baseline * most);
}

pub fn resident(measure: &str, memory: Memory, most: f64) {
    let figure = format!("{} (peak {:.0})", amount(memory.now, "MiB"), memory.peak);
    row(measure, &figure, "", &format!("{most} MiB"), memory.now <= most);
}

/// The seconds and memory of a load, against those of a tenth of it.
pub fn tenfold(what: &str, (time, memory): (f64, Memory), tenth: &str, (small_time, small): (f64, Memory)) {
    ratio(&format!("{what}: time"), "s", time, (small_time, tenth), 12.0);
    ratio(&format!("{what}: peak memory"), "MiB", memory.peak, (small.peak, tenth), 12.0);
}
