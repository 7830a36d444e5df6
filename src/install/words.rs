//! A package manager's command line, sorted into flags and operands.

use std::ffi::OsString;

use super::{Call, Invocation};

pub struct Words {
    pub operands: Vec<String>,
    /// One that takes a value is `name=value`.
    pub flags: Vec<String>,
    /// Where a flag can go to be the last that the manager reads.
    end_of_flags: usize,
}

/// Lists of words are written with spaces between.
pub fn among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|other| other == word)
}

impl Words {
    /// `hands_over` says whether the latest operand starts another program's command line.
    pub fn of(call: &Call, take_a_value: &str, hands_over: fn(&[String]) -> bool) -> Self {
        let (mut operands, mut flags) = (Vec::new(), Vec::new());
        let mut end_of_flags = call.args.len();
        let mut words = call.args.iter().map(|arg| arg.to_string_lossy().into_owned()).enumerate();
        while let Some((index, word)) = words.next() {
            let is_last = if word == "--" {
                true
            } else if among(&word, take_a_value) {
                flags.push(format!("{word}={}", words.next().unwrap_or_default().1));
                false
            } else if word.starts_with('-') {
                flags.push(word);
                false
            } else {
                operands.push(word);
                hands_over(&operands)
            };
            if is_last {
                end_of_flags = index;
                operands.extend(words.by_ref().map(|(_, word)| word));
            }
        }
        Self { operands, flags, end_of_flags }
    }

    /// Empty if there is none.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    pub fn named<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a String> {
        self.flags.iter().filter(|flag| among(flag.split('=').next().unwrap_or_default(), names))
    }

    pub fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    pub fn values(&self, names: &str) -> Vec<String> {
        self.named(names).filter_map(|flag| Some(flag.split_once('=')?.1.to_owned())).collect()
    }

    pub fn with(&self, call: &Call, flags: impl IntoIterator<Item = String>) -> Invocation {
        let mut args = call.args.clone();
        args.splice(self.end_of_flags..self.end_of_flags, flags.into_iter().map(OsString::from));
        Invocation::of(args)
    }
}
