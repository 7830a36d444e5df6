//! A script that SafeDev itself runs in a box, and the last lines that it prints.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::base::lock;
use crate::base::text::printable;
use crate::keeper::server::link::Spawned;

const LINES_KEPT: usize = 20;
const LONGEST_LINE: u64 = 400;
/// Something that it started may keep its output open for good.
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<VecDeque<String>>>);

impl Output {
    /// Safe to print.
    pub fn lines(&self) -> Vec<String> {
        lock(&self.0).iter().cloned().collect()
    }

    fn gather(&self, mut from: impl BufRead) {
        let mut line = Vec::new();
        while let Ok(1..) = from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line) {
            let text = printable(String::from_utf8_lossy(&line).trim_end());
            let mut lines = lock(&self.0);
            lines.extend((!text.is_empty()).then_some(text));
            if lines.len() > LINES_KEPT {
                lines.pop_front();
            }
            line.clear();
        }
    }
}

pub struct Script {
    pub output: Output,
    exit: oneshot::Receiver<i32>,
    silent: oneshot::Receiver<()>,
}

impl Script {
    /// Its input is closed, and only its standard output is read, so it must redirect its errors.
    pub fn watch(Spawned { fds, exit, .. }: Spawned) -> Self {
        let (output, (speaking, silent)) = (Output::default(), oneshot::channel());
        let (stdout, gathered) = (fds.into_iter().nth(1), output.clone());
        std::thread::spawn(move || {
            stdout.into_iter().for_each(|fd| gathered.gather(BufReader::new(File::from(fd))));
            drop(speaking);
        });
        Self { output, exit, silent }
    }

    /// Its exit status, and none if the box stopped first.
    pub async fn end(self) -> Option<i32> {
        let status = self.exit.await.ok();
        let _ = tokio::time::timeout(TIME_FOR_LAST_WORDS, self.silent).await;
        status
    }
}
