//! A package manager's command line, sorted into flags and operands.

use std::ffi::OsString;

use super::{Call, Invocation};

pub struct Words {
    pub operands: Vec<String>,
    /// One that takes a value is `name=value`.
    pub flags: Vec<String>,
    /// Where each of the flags starts among the arguments.
    places: Vec<usize>,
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
        let (mut operands, mut flags, mut places) = (Vec::new(), Vec::new(), Vec::new());
        let mut end_of_flags = call.args.len();
        let mut words = call.args.iter().map(|arg| arg.to_string_lossy().into_owned()).enumerate();
        while let Some((index, word)) = words.next() {
            let is_last = if word == "--" {
                true
            } else if among(&word, take_a_value) {
                let value = words.next().map(|(_, value)| format!("={value}"));
                flags.push(word + value.as_deref().unwrap_or_default());
                places.push(index);
                // It would take a flag that is added after it for its value.
                value.is_none()
            } else if word.starts_with('-') {
                flags.push(word);
                places.push(index);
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
        Self { operands, flags, places, end_of_flags }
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

    /// The call without these flags, each of one word. Another flag's value that looks like one stays.
    pub fn without(&self, call: &Call, unwanted: &str) -> Call {
        let flags = self.flags.iter().zip(&self.places);
        let dropped: Vec<_> =
            flags.filter(|(flag, _)| among(flag, unwanted)).map(|(_, at)| *at).collect();
        let kept =
            call.args.iter().enumerate().filter(|(at, _)| dropped.binary_search(at).is_err());
        Call { program: call.program.clone(), args: kept.map(|(_, arg)| arg.clone()).collect() }
    }

    pub fn with(&self, call: &Call, flags: impl IntoIterator<Item = String>) -> Invocation {
        let mut args = call.args.clone();
        args.splice(self.end_of_flags..self.end_of_flags, flags.into_iter().map(OsString::from));
        Invocation::of(args)
    }
}
