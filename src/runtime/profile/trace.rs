//! A file in the Trace Event Format, which Perfetto opens.
//!
//! It is written as the work ends. The format lets its array go unclosed, as a process that is killed leaves it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::Activity;

/// A row of the trace. The format calls a group of rows a process, and a row a thread.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    group: usize,
    row: usize,
}

pub(super) struct Trace {
    path: PathBuf,
    /// The first error ends the writing.
    file: io::Result<BufWriter<File>>,
    has_events: bool,
    /// Each group's name, and its number of rows.
    groups: Vec<(String, usize)>,
    threads: HashMap<ThreadId, Lane>,
}

impl Trace {
    /// `%p` in the path stands for the process's number.
    pub fn create(path: PathBuf) -> Result<Self, String> {
        let own = path.to_str().map(|text| text.replace("%p", &std::process::id().to_string()));
        let path = own.map_or(path, PathBuf::from);
        let file = File::create(&path).and_then(|mut file| file.write_all(b"[").map(|()| file));
        let file =
            file.map_err(|error| format!("cannot write a trace to `{}`: {error}", path.display()))?;
        let file = Ok(BufWriter::new(file));
        Ok(Self { path, file, has_events: false, groups: Vec::new(), threads: HashMap::new() })
    }

    /// Closes the file, and gives a line that says how that went.
    pub fn finish(self) -> String {
        let (path, closed) = (self.path.display(), self.file);
        match closed.and_then(|mut file| file.write_all(b"\n]\n").and_then(|()| file.flush())) {
            Ok(()) => format!("compat profile: the trace is `{path}`, which Perfetto opens\n"),
            Err(error) => format!("compat profile: cannot write the trace to `{path}`: {error}\n"),
        }
    }

    /// Adds an event of a phase, with these further members.
    fn write(&mut self, phase: char, name: &str, Lane { group, row }: Lane, rest: &str) {
        let comma = if std::mem::replace(&mut self.has_events, true) { "," } else { "" };
        let event = format!(
            r#"{{"ph":"{phase}","name":{},"pid":{group},"tid":{row},{rest}}}"#,
            quoted(name)
        );
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(format!("{comma}\n{event}").as_bytes())
        {
            self.file = Err(error);
        }
    }

    /// A new row in a group, named by its kind and its number there.
    pub fn new_lane(&mut self, name: &str, kind: &str) -> Lane {
        let index = self.groups.iter().position(|it| it.0 == name).unwrap_or(self.groups.len());
        let lane =
            Lane { group: index + 1, row: self.groups.iter().map(|it| it.1).sum::<usize>() + 1 };
        let named = |name: &str| format!(r#""args":{{"name":{}}}"#, quoted(name));
        if index == self.groups.len() {
            self.groups.push((name.into(), 0));
            self.write('M', "process_name", lane, &named(name));
        }
        self.write('M', "thread_name", lane, &named(&format!("{kind} {}", self.groups[index].1)));
        self.groups[index].1 += 1;
        lane
    }

    pub fn lane_of_this_thread(&mut self) -> Lane {
        let thread = thread::current().id();
        let lane = self
            .threads
            .get(&thread)
            .copied()
            .unwrap_or_else(|| self.new_lane("compiler", "thread"));
        *self.threads.entry(thread).or_insert(lane)
    }

    pub fn add(&mut self, lane: Lane, activity: Activity<'_>, start: Duration, time: Duration) {
        match activity {
            Activity::Launch { kernel } => {
                self.write('X', kernel, lane, &slice("kernel", start, time))
            }
            Activity::Transfer { kind, bytes } => {
                let rest = format!(r#"{},"args":{{"bytes":{bytes}}}"#, slice("copy", start, time));
                self.write('X', kind.name(), lane, &rest);
            }
        }
    }

    pub fn add_compile(&mut self, lane: Lane, kernel: &str, start: Duration, time: Duration) {
        self.write('X', &format!("compile {kernel}"), lane, &slice("compile", start, time));
    }
}

/// The members of an event that takes time, which is in microseconds.
fn slice(category: &str, start: Duration, time: Duration) -> String {
    let [start, time] = [start, time].map(|time| time.as_nanos() as f64 / 1e3);
    format!(r#""cat":"{category}","ts":{start:.3},"dur":{time:.3}"#)
}

/// A JSON string. Characters that would need an escape become spaces.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace(|it: char| it == '"' || it == '\\' || it.is_control(), " "))
}
