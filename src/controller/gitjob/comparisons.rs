//! Fetches what has changed between two commits, once for all GitRepos that share a remote.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use crate::git::{Changes, Remote};
use crate::runtime::{TurnLimits, Turns, vitals};

/// A commit that does change something waits no longer than this for its Job.
const DEADLINE: Duration = Duration::from_secs(3);
/// An answer is kept this long, for the GitRepos that wait behind the first.
const KEPT_FOR: Duration = Duration::from_secs(5);
/// With the bounds on a pack, this bounds the memory of all comparisons.
const MAX_KEPT: usize = 32;
const TURNS: TurnLimits = TurnLimits { usual: 4, slow_after: Duration::from_millis(500), assured: 1, ceiling: 16 };

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Comparison {
    pub remote: Arc<Remote>,
    pub from: String,
    pub to: String,
}

type Answer = Arc<OnceCell<Option<Arc<Changes>>>>;

pub struct Comparisons {
    answers: Arc<Mutex<HashMap<Comparison, Answer>>>,
    turns: Turns,
}

impl Default for Comparisons {
    fn default() -> Self {
        Self { answers: Arc::default(), turns: Turns::new(TURNS) }
    }
}

impl Comparisons {
    /// Returns `None` if the server does not tell, or not soon enough. A Job then finds out, and reports any fault.
    pub async fn changes(&self, namespace: &str, comparison: Comparison) -> Option<Arc<Changes>> {
        let answer = self.shared_answer(&comparison);
        let fetch = async {
            let _turn = self.turns.take(namespace).await;
            let fetched = Changes::fetch(&comparison.remote, &comparison.from, &comparison.to).await;
            fetched.inspect_err(|error| tracing::info!(error = %error.failure, "cannot compare two commits")).ok()
        };
        answer.get_or_init(async || timeout(DEADLINE, fetch).await.ok().flatten()).await.clone()
    }

    fn shared_answer(&self, comparison: &Comparison) -> Answer {
        let mut answers = self.answers.lock();
        if let Some(known) = answers.get(comparison) {
            return known.clone();
        }
        let answer = Answer::default();
        if answers.len() < MAX_KEPT {
            answers.insert(comparison.clone(), answer.clone());
            let all = self.answers.clone();
            let comparison = comparison.clone();
            vitals::spawn("the end of a comparison", async move {
                sleep(KEPT_FOR).await;
                all.lock().remove(&comparison);
            });
        }
        answer
    }
}
