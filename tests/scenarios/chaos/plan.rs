//! What a seed decides: the tasks, how each will go, and the faults.

use std::time::Duration;

use fastrand::Rng;

use super::ChaosConfig;
use crate::harness::{Answer, ModelRequest, fails, json, runs};

/// Three by the gardener, and two by the reviewer.
const CALLS_PER_ROUND: usize = 5;
/// Long enough for faults to strike during calls.
const REPLY_TIME: Duration = Duration::from_millis(200);

const PASS: bool = true;
const FAIL: bool = false;

/// Each sequence of review verdicts, with its share of every forty tasks. A pass before the last
/// review ends a step.
const VERDICTS: [(&[bool], usize); 6] = [
    (&[PASS], 31),
    (&[FAIL, PASS], 4),
    (&[PASS, PASS], 2),
    (&[FAIL, FAIL, PASS], 1),
    (&[PASS, FAIL, PASS], 1),
    (&[FAIL, FAIL, FAIL, FAIL], 1),
];

/// Writes to the forge, each with a role that makes it. A cut is most dangerous during these.
/// The reads of the same paths have a query.
const WRITES: [(&str, &str); 5] = [
    ("reviewer", "/comments HTTP"),
    ("reviewer", "POST /graphql"),
    ("gardener", "/pulls HTTP"),
    ("gardener", "/git-receive-pack HTTP"),
    ("cleanup", "git-receive-pack HTTP"),
];

/// The tasks and faults of one run.
pub struct Plan {
    pub tasks: Vec<Task>,
    /// In order, each with the number of reviews that comes before it.
    pub faults: Vec<(usize, Fault)>,
}

/// A task, with the verdicts that its reviews will give.
#[derive(Clone, Debug)]
pub struct Task {
    pub name: String,
    pub repository: usize,
    /// Empty for the poison task, which kills every worker that works on it.
    pub verdicts: &'static [bool],
}

/// One fault to inject.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Worker { role: &'static str, which: usize, kind: WorkerFault },
    Server(Outage),
}

/// What happens to one worker.
#[derive(Clone, Copy, Debug)]
pub enum WorkerFault {
    Kill {
        keeps_disk: bool,
    },
    Terminate,
    Freeze(Duration),
    /// A network cut. What is sent during it either arrives late, or is lost with its connection.
    Cut {
        duration: Duration,
        arrives_late: bool,
    },
    /// A cut that begins as the worker sends this text.
    CutAt {
        text: &'static str,
        duration: Duration,
    },
}

/// What happens to the database or the broker.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    DatabaseRestart(Duration),
    BrokerRestart,
    BrokerWipe,
}

impl Plan {
    pub fn generate(seed: u64, config: &ChaosConfig) -> Self {
        let mut random = Rng::with_seed(seed);
        // Every sequence appears at least once, however few the tasks.
        let once = VERDICTS.iter().map(|sequence| sequence.0).chain([&[][..]]);
        let by_share = VERDICTS.iter().flat_map(|&(verdicts, share)| vec![verdicts; share]).cycle();
        let mut sequences: Vec<_> = once.chain(by_share).take(config.tasks).collect();
        random.shuffle(&mut sequences);
        let task = |(index, verdicts)| Task {
            name: format!("bed-{index:04}"),
            repository: index % config.repositories,
            verdicts,
        };
        let tasks: Vec<_> = sequences.into_iter().enumerate().map(task).collect();

        let reviews: usize = tasks.iter().map(|task| task.verdicts.len()).sum();
        let faults = generate_faults(&mut random, config).into_iter();
        let mut faults: Vec<_> = faults.map(|fault| (random.usize(1..reviews), fault)).collect();
        faults.sort_by_key(|fault| fault.0);
        Self { tasks, faults }
    }
}

fn generate_faults(random: &mut Rng, config: &ChaosConfig) -> Vec<Fault> {
    const ROLES: [&str; 8] = [
        "gardener", "gardener", "gardener", "reviewer", "reviewer", "reviewer", "auditor",
        "cleanup",
    ];
    let mut faults = vec![Fault::Server(Outage::BrokerRestart), Fault::Server(Outage::BrokerWipe)];
    for _ in 0..config.rounds.min(2) {
        let down = config.lease.mul_f64(1.5 * random.f64());
        faults.push(Fault::Server(Outage::DatabaseRestart(down)));
    }
    for _ in 0..config.rounds {
        let past_the_lease = |random: &mut Rng| config.lease.mul_f64(1.5 + 1.5 * random.f64());
        let kinds = [
            WorkerFault::Kill { keeps_disk: random.bool() },
            WorkerFault::Terminate,
            WorkerFault::Freeze(past_the_lease(random)),
            WorkerFault::Cut { duration: past_the_lease(random), arrives_late: random.bool() },
        ];
        for kind in kinds {
            let (role, which) = (ROLES[random.usize(..ROLES.len())], random.usize(..60));
            faults.push(Fault::Worker { role, which, kind });
        }
        let (role, text) = WRITES[random.usize(..WRITES.len())];
        let kind = WorkerFault::CutAt { text, duration: past_the_lease(random) };
        faults.push(Fault::Worker { role, which: random.usize(..60), kind });
    }
    faults
}

impl Task {
    pub fn is_poison(&self) -> bool {
        self.verdicts.is_empty()
    }

    pub fn escalates(&self) -> bool {
        self.verdicts.last() != Some(&PASS)
    }

    pub fn text(&self) -> String {
        let has_steps = self.verdicts.iter().filter(|passes| **passes).count() > 1;
        let steps = if has_steps { "\n## Steps\n1. Dig\n2. Sow\n" } else { "" };
        format!("# Plant {}\n{steps}", self.name)
    }

    /// Every push adds a file of its own, so a lost or repeated one shows.
    pub fn file(&self, round: usize) -> String {
        format!("beds/{}-{round}.txt", self.name)
    }

    /// The answer depends only on the request, so a repeated request gets the same answer.
    pub fn answer(&self, request: &ModelRequest) -> Answer {
        let round = self.round_of(request);
        let file = self.file(round);
        let answer = match (request.model.as_str(), request.turn) {
            ("gardener", 0) => runs(&format!("mkdir -p beds && echo planted >>{file}")),
            (_, 0) | ("gardener", 1) => Answer::call("read_file", json!({ "path": file })),
            ("gardener", _) => Answer::finish("Planted it."),
            _ if self.verdicts[round - 1] => Answer::text("It is planted.\n\n[REVIEW_PASSED]"),
            _ => fails(&format!("Not yet.\n\n1. `{file}:1` is too shallow.")),
        };
        answer.delay(REPLY_TIME)
    }

    /// How many model calls it takes without faults.
    pub fn calls(&self) -> usize {
        self.verdicts.len() * CALLS_PER_ROUND
    }

    fn round_of(&self, request: &ModelRequest) -> usize {
        let text = request.text();
        if request.model == "reviewer" {
            let is_shown = |round: &usize| text.contains(&format!("+++ b/{}", self.file(*round)));
            return (1..=self.verdicts.len()).rfind(is_shown).unwrap();
        }
        let number_after = |words| text.split_once(words)?.1[..1].parse::<usize>().ok();
        number_after("Do step ").unwrap_or(1) + number_after("This is revision ").unwrap_or(0)
    }
}

pub fn task_in<'a>(tasks: &'a [Task], request: &ModelRequest) -> &'a Task {
    let text = request.text();
    &tasks[text.split_once("# Plant bed-").unwrap().1[..4].parse::<usize>().unwrap()]
}
