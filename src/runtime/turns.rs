//! A limit on work that namespaces share. They take turns, and slow work of some cannot shut the others out.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::{Key, vitals};

/// While anyone waits, it is checked this often whether a turn has become slow.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct TurnLimits {
    /// How many turns may be held at once, as a rule.
    pub usual: usize,
    /// A turn is slow once it has lasted this long.
    pub slow_after: Duration,
    /// Slow turns do not keep a party from getting this many, beyond the usual number.
    pub assured: usize,
    /// Even so, no more than this many are ever held.
    pub ceiling: usize,
}

impl TurnLimits {
    /// For work that mostly waits for a server, and so costs little while it is slow.
    pub fn of_requests(usual: usize) -> Self {
        let slow_after = Duration::from_millis(500);
        Self { usual, slow_after, assured: usual.div_ceil(4), ceiling: usual.saturating_mul(32) }
    }

    /// For work that holds a process, and with it memory.
    pub fn of_processes(usual: usize) -> Self {
        Self { usual, slow_after: Duration::from_secs(3), assured: 1, ceiling: usual.saturating_mul(6) }
    }
}

#[derive(Clone)]
pub struct Turns(Arc<Mutex<State>>);

/// The turn ends when this is dropped.
pub struct Turn {
    turns: Turns,
    namespace: Arc<str>,
    ticket: u64,
}

struct State {
    limits: TurnLimits,
    /// The turns of each namespace, by ticket.
    held: HashMap<Arc<str>, BTreeMap<u64, Held>>,
    held_count: usize,
    /// No line is empty.
    lines: HashMap<Key, VecDeque<Waiter>>,
    last_ticket: u64,
    has_alarm: bool,
}

struct Held {
    party: Key,
    since: Instant,
}

struct Waiter {
    ticket: u64,
    sender: oneshot::Sender<Turn>,
}

impl State {
    fn held_by(&self, namespace: &str) -> usize {
        self.held.get(namespace).map_or(0, BTreeMap::len)
    }

    fn has_room_beside_slow_turns(&self) -> bool {
        let all = self.held.values().flat_map(BTreeMap::values);
        let quick = all.filter(|held| held.since.elapsed() < self.limits.slow_after);
        self.held_count < self.limits.ceiling && quick.count() < self.limits.usual
    }

    /// A namespace cannot reach the ceiling by having many parties.
    fn lacks_assured_turns(&self, party: &Key) -> bool {
        let of_namespace = self.held.get(&party.namespace).into_iter().flat_map(BTreeMap::values);
        let of_party = of_namespace.filter(|held| held.party == *party);
        of_party.count() < self.limits.assured && self.held_by(&party.namespace) < 2 * self.limits.usual
    }

    /// The namespace that holds fewest goes first, and then the longest wait.
    fn next_party(&self) -> Option<Key> {
        let has_usual_room = self.held_count < self.limits.usual;
        if !has_usual_room && !self.has_room_beside_slow_turns() {
            return None;
        }
        let entitled = self.lines.iter().filter(|(party, _)| has_usual_room || self.lacks_assured_turns(party));
        let (party, _) = entitled.min_by_key(|(party, line)| (self.held_by(&party.namespace), line[0].ticket))?;
        Some(party.clone())
    }

    /// Counts the next turn as held, and returns whom it is for.
    fn begin_next(&mut self) -> Option<(Key, Waiter)> {
        loop {
            let party = self.next_party()?;
            let line = self.lines.get_mut(&party)?;
            let waiter = line.pop_front()?;
            if line.is_empty() {
                self.lines.remove(&party);
            }
            if !waiter.sender.is_closed() {
                let held = Held { party: party.clone(), since: Instant::now() };
                self.held.entry(party.namespace.clone()).or_default().insert(waiter.ticket, held);
                self.held_count += 1;
                return Some((party, waiter));
            }
        }
    }

    fn end(&mut self, namespace: &str, ticket: u64) {
        let Some(held) = self.held.get_mut(namespace) else { return };
        held.remove(&ticket);
        self.held_count -= 1;
        if held.is_empty() {
            self.held.remove(namespace);
        }
    }
}

impl Turns {
    pub fn new(limits: TurnLimits) -> Self {
        let state = State {
            limits,
            held: HashMap::new(),
            held_count: 0,
            lines: HashMap::new(),
            last_ticket: 0,
            has_alarm: false,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    pub async fn take(&self, namespace: &str) -> Turn {
        self.take_for(Key::new(namespace, "")).await
    }

    /// Takes a turn for one of several parties of a namespace, such as one of its clusters.
    pub async fn take_for(&self, party: Key) -> Turn {
        let turn = self.join_line(party);
        self.hand_out();
        self.set_alarm();
        turn.await.expect("a waiter leaves its line only with a turn")
    }

    fn join_line(&self, party: Key) -> oneshot::Receiver<Turn> {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.0.lock();
        state.last_ticket += 1;
        let waiter = Waiter { ticket: state.last_ticket, sender };
        state.lines.entry(party).or_default().push_back(waiter);
        receiver
    }

    fn hand_out(&self) {
        loop {
            // The lock is released first, because a turn that nobody takes ends at once.
            let Some((party, Waiter { ticket, sender })) = self.0.lock().begin_next() else { return };
            drop(sender.send(Turn { turns: self.clone(), namespace: party.namespace, ticket }));
        }
    }

    fn set_alarm(&self) {
        let mut state = self.0.lock();
        if state.lines.is_empty() || state.has_alarm {
            return;
        }
        state.has_alarm = true;
        let turns = self.clone();
        vitals::spawn("the timer of a queue", async move {
            sleep(LOOK_AGAIN).await;
            turns.0.lock().has_alarm = false;
            turns.hand_out();
            turns.set_alarm();
        });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.0.lock().end(&self.namespace, self.ticket);
        self.turns.hand_out();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: TurnLimits = TurnLimits { usual: 2, slow_after: Duration::from_secs(3), assured: 1, ceiling: 6 };
    const HANGS: u64 = 10_000;

    /// Each piece of work is a party, written `namespace/name`, and its seconds. Returns the second at which each began.
    async fn starts(work: &[(&str, u64)]) -> Vec<u64> {
        let turns = Turns::new(LIMITS);
        let began = Instant::now();
        let pieces = work.iter().map(async |(party, seconds)| {
            let (namespace, name) = party.split_once('/').unwrap_or((party, ""));
            let _turn = turns.take_for(Key::new(namespace, name)).await;
            let start = began.elapsed().as_secs();
            sleep(Duration::from_secs(*seconds)).await;
            start
        });
        futures::future::join_all(pieces).await
    }

    #[tokio::test(start_paused = true)]
    async fn quick_work_keeps_to_the_limit_and_the_namespace_that_holds_fewest_goes_first() {
        assert_eq!(starts(&[("a", 1), ("a", 2), ("a", 2), ("a", 2), ("b", 1)]).await, [0, 0, 2, 2, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_hangs_holds_up_only_its_own_party() {
        let work = [("a", HANGS), ("a", HANGS), ("a", 1), ("b", HANGS), ("b", 1), ("c", 1), ("c", 1), ("a/far", 1)];
        assert_eq!(starts(&work).await, [0, 0, HANGS, 3, HANGS + 1, 3, 4, 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_many_parties_nor_many_namespaces_get_past_their_bounds() {
        let hanging = async |parties: [&str; 7]| starts(&parties.map(|party| (party, HANGS))).await;
        let early = |starts: Vec<u64>| starts.iter().filter(|start| **start < HANGS).count();
        assert_eq!(early(hanging(["a/1", "a/2", "a/3", "a/4", "a/5", "a/6", "a/7"]).await), 4);
        assert_eq!(early(hanging(["a", "b", "c", "d", "e", "f", "g"]).await), 6);
    }

    #[tokio::test(start_paused = true)]
    async fn a_waiter_that_gives_up_takes_no_turn() {
        let turns = Turns::new(TurnLimits { usual: 1, ..LIMITS });
        let first = turns.take("a").await;
        assert!(tokio::time::timeout(Duration::from_secs(9), turns.take("a")).await.is_err());
        drop(first);
        assert_eq!(turns.0.lock().held_count, 0);
    }
}
