//! Checks the objects that have been rendered.

use serde_json::Value;

use super::cases::Rendered;
use super::locate::field_at;
use super::report::{Level, Report};
use super::secrets::check_secret;
use crate::content::may_hold_a_placeholder;
use crate::manifest::{Object, text_at};
use crate::render::conformance::{Schemas, Verdict, Violation};
use crate::render::marks::{Marks, Role, check_own_hook};

/// A CRD counts for all bundles, whichever of them has it.
pub fn check(mut all: Vec<Rendered>, report: &mut Report) {
    let declared =
        all.iter().flat_map(|rendered| [rendered.placed.objects.clone(), rendered.preview.chart_crds()].concat());
    let mut schemas = Schemas::new(declared.filter(|object| object.id().is_crd()).map(|crd| crd.value).collect());
    for rendered in &mut all {
        settle_guesses(rendered, &schemas);
        let mut checker = Checker { rendered, report };
        for object in rendered.placed.objects.iter().chain(&rendered.placed.hooks) {
            checker.check(object, &mut schemas);
        }
    }
}

/// The agent does this with the cluster's CRDs.
fn settle_guesses(Rendered { preview, placed, .. }: &mut Rendered, schemas: &Schemas) {
    for guess in &preview.payload.guesses {
        let object = &mut placed.objects[guess.object];
        if schemas.of(object).is_some_and(|schema| schema.takes_text(&guess.path)) {
            guess.set(object, guess.text.as_str().into());
        }
    }
}

struct Checker<'a> {
    rendered: &'a Rendered,
    report: &'a mut Report,
}

impl Checker<'_> {
    fn check(&mut self, object: &Object, schemas: &mut Schemas) {
        let marks = Marks::of(&object.value);
        let is_chart = self.rendered.preview.is_chart();
        if !is_chart {
            let annotations = ["metadata".into(), "annotations".into()];
            if let Err(failure) = check_own_hook(&object.value) {
                self.add(Level::Error, object, &annotations, &failure.message);
            }
            for warning in &marks.warnings {
                self.add(Level::Warning, object, &annotations, warning);
            }
        }
        check_secret(object, self.rendered, self.report);
        // A file that is encrypted whole has become one object, which is all placeholders.
        if (marks.role == Role::Skipped && !is_chart) || self.has_no_known_kind(object) {
            return;
        }
        let violations = match schemas.check(object) {
            Verdict::Checked(violations) => violations,
            Verdict::NoSchema(violations) => {
                let kind = [text_at(&object.value, "/kind"), text_at(&object.value, "/apiVersion")].join(" of ");
                self.report.add(Level::Notice, None, &format!("the kind {kind} is not checked, for lack of its CRD"));
                violations
            }
        };
        for violation in violations {
            self.add_violation(object, &violation);
        }
    }

    fn add_violation(&mut self, object: &Object, Violation { path, problem, is_unknown_field }: &Violation) {
        let field = field_at(&object.value, path).and_then(Value::as_str).unwrap_or_default();
        if !is_unknown_field && self.rendered.preview.secrets.has_placeholders && may_hold_a_placeholder(field) {
            return;
        }
        // The agent drops a chart's unknown fields, since its user often cannot mend it.
        let level = if *is_unknown_field && self.rendered.preview.is_chart() { Level::Warning } else { Level::Error };
        let message = if path.is_empty() { problem.clone() } else { format!("{}: {problem}", path.join(".")) };
        self.add(level, object, path, &self.rendered.preview.secrets.masker().mask(&message));
    }

    fn has_no_known_kind(&self, object: &Object) -> bool {
        let kind = text_at(&object.value, "/kind").to_lowercase();
        self.rendered.preview.secrets.has_placeholders && may_hold_a_placeholder(&kind)
    }

    fn add(&mut self, level: Level, object: &Object, path: &[String], problem: &str) {
        self.report.add_at(level, &self.rendered.home, object, path, format!("{}: {problem}", object.id()));
    }
}
