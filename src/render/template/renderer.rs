//! `${ }` templates: Go's syntax, with Sprig's common functions.

use std::sync::Arc;

use gotmpl::{FuncMap, MissingKey, Template, TemplateError};
use serde_json::Value;

use super::go_value::{from_go, to_go};
use super::sprig;
use crate::api::{Failure, Reason};

const MAX_ITERATIONS: u64 = 100_000;

pub struct Renderer {
    context: gotmpl::Value,
    functions: FuncMap,
}

/// Output that refuses to grow past the size limit.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > sprig::MAX_SIZE { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn add(
    functions: &mut FuncMap,
    name: &'static str,
    function: impl Fn(&[gotmpl::Value]) -> Result<gotmpl::Value, String> + Send + Sync + 'static,
) {
    let named = move |arguments: &[gotmpl::Value]| {
        function(arguments).map_err(|problem| TemplateError::Exec(format!("{name}: {problem}")))
    };
    functions.insert(name.to_owned(), Arc::new(named));
}

impl Renderer {
    pub fn new(context: &Value) -> Self {
        let mut functions = FuncMap::new();
        for (name, function) in sprig::functions() {
            add(&mut functions, name, move |arguments| {
                sprig::call(function, &arguments.iter().map(from_go).collect::<Vec<_>>()).map(|result| to_go(&result))
            });
        }
        // Go's own printers, but bounded: a loop of them could double a string until memory ran out.
        for name in ["print", "println", "printf", "html", "js", "urlquery"] {
            add(&mut functions, name, move |arguments| {
                let call = (0..arguments.len()).map(|index| format!("(index . {index})")).collect::<Vec<_>>().join(" ");
                let text = gotmpl::execute(&format!("{{{{{name} {call}}}}}"), &gotmpl::Value::List(arguments.into()));
                let text = text.map_err(|error| error.to_string())?;
                if text.len() > sprig::MAX_SIZE {
                    Err(sprig::TOO_LARGE.into())
                } else {
                    Ok(gotmpl::Value::String(text.into()))
                }
            });
        }
        Self { context: to_go(context), functions }
    }

    pub fn render(&self, text: &str) -> Result<String, Failure> {
        let failed = |problem: String| Failure::permanent(Reason::TemplateError, problem);
        let template =
            Template::new("").delims("${", "}").missing_key(MissingKey::Error).max_range_iters(MAX_ITERATIONS);
        let mut output = Bounded(String::new());
        let result =
            template.funcs(self.functions.clone()).parse(text).and_then(|t| t.execute_fmt(&mut output, &self.context));
        if output.0.len() > sprig::MAX_SIZE {
            return Err(failed(sprig::TOO_LARGE.into()));
        }
        result.map_err(|error| failed(error.to_string()))?;
        Ok(output.0)
    }
}
