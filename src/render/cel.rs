//! CEL, in the dialect of Flux's health checks. The library has no limits, so users' expressions run only in a sandbox.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::thread;

use cel::extractors::This;
use cel::parser::Expression;
use cel::{Context, Env, ExecutionError, extensions};
use serde_json::Value;

use crate::api::MAX_EXPRESSION_LENGTH;

const MAX_NESTING: u16 = 32;
/// The parser recurses with large frames, so it gets a thread of its own.
const PARSER_STACK_BYTES: usize = 32 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders] {
        environment.add_extension(extension).expect("the extensions do not overlap");
    }
    Arc::new(environment)
});

/// An expression that says yes or no of an object.
pub struct Predicate(Expression);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    #[error("{0} is not there yet")]
    Missing(String),
    #[error("{0}")]
    Faulty(String),
}

impl Predicate {
    /// The error says what is wrong, and where in the expression.
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.chars().count() > MAX_EXPRESSION_LENGTH {
            return Err(format!("it is longer than {MAX_EXPRESSION_LENGTH} characters"));
        }
        let source = source.to_owned();
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES).spawn(move || parse(&source));
        let parsed = parser.map_err(|error| error.to_string())?.join();
        parsed.unwrap_or_else(|_panic| Err("it cannot be parsed".into())).map(Self)
    }
}

fn parse(source: &str) -> Result<Expression, String> {
    ENVIRONMENT.parser().max_recursion_depth(MAX_NESTING).parse(source).map_err(|found| match found.errors.first() {
        Some(error) => format!("{} (at {}:{} of the expression)", error.msg, error.pos.0, error.pos.1),
        None => found.to_string(),
    })
}

/// The fields of an object, as variables.
pub struct Variables(Context<'static, 'static>);

impl Variables {
    pub fn of(object: &Value) -> Self {
        let mut context = Context::with_env(ENVIRONMENT.clone());
        add_missing_functions(&mut context).expect("the library lacks these functions");
        for (name, value) in object.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        Self(context)
    }

    pub fn test(&self, predicate: &Predicate) -> Result<bool, Undecided> {
        match self.0.resolve(&predicate.0) {
            Ok(cel::Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err(Undecided::Faulty("its result is neither true nor false".into())),
            Err(ExecutionError::UndeclaredReference(name)) if predicate.0.references().has_function(&**name) => {
                Err(Undecided::Faulty(format!("there is no function {name}")))
            }
            Err(ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name)) => {
                Err(Undecided::Missing(name.to_string()))
            }
            Err(ExecutionError::IndexOutOfBounds(_)) => Err(Undecided::Missing("an item of a list".into())),
            Err(ExecutionError::NoSuchOverload(overload)) => Err(Undecided::Faulty(overload.to_string())),
            Err(ExecutionError::FunctionError { function, .. }) => Err(Undecided::Faulty(format!("{function} failed"))),
            // The library's other errors quote values, which may be a Secret's.
            Err(_) => Err(Undecided::Faulty("a value has the wrong type, or is out of range".into())),
        }
    }
}

/// The library's own conversion makes every positive number unsigned, which CEL would not add to a literal.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

type List = Arc<Vec<cel::Value>>;

fn add_missing_functions(context: &mut Context<'_, '_>) -> Result<(), cel::DeclarationError> {
    let has_all = |all: &List, some: &List| some.iter().all(|item| all.contains(item));
    context.add_function("sets.contains", move |all: List, some: List| has_all(&all, &some))?;
    context.add_function("sets.equivalent", move |one: List, other: List| {
        has_all(&one, &other) && has_all(&other, &one)
    })?;
    context.add_function("sets.intersects", |one: List, other: List| one.iter().any(|item| other.contains(item)))?;
    context.add_function("sum", |This(items): This<List>| {
        items.iter().cloned().try_fold(cel::Value::Int(0), |total, item| total + item)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(source: &str) -> Result<bool, Undecided> {
        let object = json!({"spec": {"n": 2, "half": 0.5, "list": [1, 2], "word": "Marker"}});
        Variables::of(&object).test(&Predicate::compile(source).unwrap())
    }

    #[test]
    fn the_extensions_that_flux_has_are_there() {
        for source in [
            "spec.n + 1 == 3 && spec.n > 1.5 && spec.half < 1 && spec.n == 2.0",
            "spec.?absent.orValue(7) == 7 && !has(spec.absent)",
            "spec.word.lowerAscii().startsWith('mark') && spec.word.matches('^M') && spec.word.split('r').size() == 3",
            "sets.contains(spec.list, [2]) && sets.intersects(spec.list, [2, 9]) && sets.equivalent(spec.list, [2, 1, 1])",
            "!sets.contains(spec.list, [3]) && !sets.intersects(spec.list, []) && !sets.equivalent(spec.list, [1])",
            "base64.decode(base64.encode(b'a')) == b'a' && spec.list.sum() == 3",
            "timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:30:00Z')",
        ] {
            assert_eq!(answer(source), Ok(true), "{source}");
        }
    }

    #[test]
    fn an_error_names_what_is_missing_and_quotes_no_value() {
        assert_eq!(answer("status.ready"), Err(Undecided::Missing("status".into())));
        assert_eq!(answer("spec.ready"), Err(Undecided::Missing("ready".into())));
        assert_eq!(answer("spec.list[2] == 1"), Err(Undecided::Missing("an item of a list".into())));
        for source in ["spec.word", "spec.word > 1", "int(spec.word) == 1", "spec.word + 1 == 2", "shout(spec.word)"] {
            let Err(Undecided::Faulty(message)) = answer(source) else { panic!("{source}") };
            assert!(!message.contains("Marker"), "{message}");
        }
    }

    #[test]
    fn an_expression_that_is_malformed_too_long_or_too_deep_does_not_compile() {
        let deep = format!("{}true{}", "(".repeat(500), ")".repeat(500));
        let long = ["true"; 1000].join(" && ");
        let chain = vec!["1"; 2000].join("+");
        for source in ["", "status.ready ==", "has(status)", "a b", "'open", &deep, &long, &chain, &"[".repeat(4000)] {
            assert!(Predicate::compile(source).is_err(), "{source}");
        }
    }
}
