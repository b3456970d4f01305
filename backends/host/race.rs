//! Which of the two ways to run a kernel is faster. That depends on its data, so both are timed.
//!
//! Work-groups run in short turns. The leader gets most, and the other a few, in case it has caught up.

/// How long a turn should last.
const TURN_NANOS: f64 = 100_000.0;
/// How many times as long as the other the leader runs.
const LEADERS_SHARE: f64 = 40.0;
/// What is left of a tally's weight after each further turn.
const MEMORY: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Interpreter,
    Native,
}

/// What an engine has done lately.
#[derive(Clone, Copy, Default)]
struct Pace {
    nanos: f64,
    groups: f64,
}

impl Pace {
    /// Zero before its first turn, which makes it the leader.
    fn nanos_per_group(self) -> f64 {
        if self.groups > 0.0 { self.nanos / self.groups } else { 0.0 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Race {
    paces: [Pace; 2],
    /// The time that the engine behind is owed.
    owed_nanos: f64,
}

impl Race {
    /// The leader, and the other.
    fn standings(&self) -> [Engine; 2] {
        match self.paces.map(Pace::nanos_per_group) {
            [interpreter, native] if interpreter < native => [Engine::Interpreter, Engine::Native],
            _ => [Engine::Native, Engine::Interpreter],
        }
    }

    /// Whose turn it is, and for how many work-groups: at least one.
    pub fn next_turn(&self) -> (Engine, u64) {
        let engine = self.standings()[usize::from(self.owed_nanos > TURN_NANOS)];
        let nanos = self.paces[engine as usize].nanos_per_group();
        (engine, if nanos > 0.0 { (TURN_NANOS / nanos).ceil() as u64 } else { 1 })
    }

    pub fn record(&mut self, engine: Engine, groups: u64, nanos: f64) {
        let has_led = engine == self.standings()[0];
        self.owed_nanos += if has_led { nanos / LEADERS_SHARE } else { -nanos };
        let pace = &mut self.paces[engine as usize];
        pace.nanos = MEMORY * pace.nanos + nanos;
        pace.groups = MEMORY * pace.groups + groups as f64;
    }
}

#[test]
fn the_faster_engine_gets_most_of_the_time_even_after_a_change() {
    let mut race = Race::default();
    for (costs, faster) in [([700.0, 100.0], Engine::Native), ([50.0, 100.0], Engine::Interpreter)]
    {
        let mut spent = [0.0; 2];
        for _ in 0..5000 {
            let (engine, groups) = race.next_turn();
            let nanos = groups as f64 * costs[engine as usize];
            race.record(engine, groups, nanos);
            spent[engine as usize] += nanos;
        }
        assert!(spent[faster as usize] > 0.9 * (spent[0] + spent[1]), "{spent:?}");
    }
}
