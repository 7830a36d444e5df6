//! Splits a program's output into text and whole control sequences, in bounded memory.
//!
//! The tokens mean the same however the output is split into reads. Bytes that are not UTF-8 become
//! U+FFFD. C1 controls, malformed or oversized sequences, and DCS, APC, PM and SOS strings vanish.

const ESC: u8 = 0x1b;
const MAX_CSI_BYTES: usize = 256;
/// Room for a clipboard write of a megabyte.
const MAX_OSC_BYTES: usize = 1_400_000;

pub enum Token<'a> {
    /// Holds no control character.
    Text(&'a str),
    Control(u8),
    /// What follows ESC, such as `7` or `(0`.
    Escape(&'a [u8]),
    Csi(Csi<'a>),
    /// The string, and the terminator that an answer should use.
    Osc(&'a [u8], &'static str),
}

#[derive(Clone, Copy)]
pub struct Csi<'a> {
    /// One of `<=>?`, or 0.
    pub prefix: u8,
    /// Digits, `:` and `;`.
    pub params: &'a [u8],
    /// A byte from space to `/`, or 0.
    pub intermediate: u8,
    pub action: u8,
}

impl<'a> Csi<'a> {
    fn parse(body: &'a [u8], action: u8) -> Option<Self> {
        let (prefix, body) = match body {
            [prefix @ b'<'..=b'?', rest @ ..] => (*prefix, rest),
            _ => (0, body),
        };
        let (params, intermediate) = match body {
            [rest @ .., last @ b' '..=b'/'] => (rest, *last),
            _ => (body, 0),
        };
        let valid = params.iter().all(|byte| matches!(byte, b'0'..=b';'));
        valid.then_some(Self { prefix, params, intermediate, action })
    }

    /// The parameters; one that is left out is 0.
    pub fn numbers(self) -> impl Iterator<Item = u16> + 'a {
        self.params.split(|&byte| byte == b';').map(number)
    }

    pub fn number(self, index: usize) -> u16 {
        self.numbers().nth(index).unwrap_or(0)
    }
}

/// The leading digits of `field`.
pub fn number(field: &[u8]) -> u16 {
    let digits = field.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |sum: u16, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ground,
    /// Part of a character is held.
    Character,
    Escape,
    Csi,
    Osc,
    IgnoredString,
}

#[derive(Default)]
pub struct Scanner {
    state: State,
    held: Vec<u8>,
}

impl Scanner {
    pub fn scan(&mut self, mut input: &[u8], mut emit: impl FnMut(Token)) {
        while let Some(&byte) = input.first() {
            let used = match (self.state, byte) {
                (State::Character, _) => self.finish_character(byte, &mut emit),
                (State::Osc, ESC | 0x07) => {
                    if self.held.len() <= MAX_OSC_BYTES {
                        emit(Token::Osc(&self.held, if byte == ESC { "\x1b\\" } else { "\x07" }));
                    }
                    self.enter(if byte == ESC { State::Escape } else { State::Ground })
                }
                (_, ESC) => self.enter(State::Escape),
                (_, 0x18 | 0x1a) => self.enter(State::Ground),
                (State::IgnoredString, _) | (State::Osc, ..0x20) | (_, 0x7f) => 1,
                (State::Osc, _) => self.hold(byte, MAX_OSC_BYTES),
                (_, ..0x20) => {
                    emit(Token::Control(byte));
                    1
                }
                (State::Ground, _) => self.text(input, &mut emit),
                (_, 0x80..) => {
                    self.enter(State::Ground);
                    0
                }
                (State::Escape, _) => self.escape(byte, &mut emit),
                (State::Csi, ..0x40) => self.hold(byte, MAX_CSI_BYTES),
                (State::Csi, _) => {
                    if let Some(csi) = Csi::parse(&self.held, byte)
                        && self.held.len() <= MAX_CSI_BYTES
                    {
                        emit(Token::Csi(csi));
                    }
                    self.enter(State::Ground)
                }
            };
            input = &input[used..];
        }
    }

    /// Uses up one byte to change state.
    fn enter(&mut self, state: State) -> usize {
        self.state = state;
        self.held.clear();
        self.held.shrink_to(2 * MAX_CSI_BYTES);
        1
    }

    /// Holds at most one byte over `limit`, which marks the sequence as oversized.
    fn hold(&mut self, byte: u8, limit: usize) -> usize {
        if self.held.len() <= limit {
            self.held.push(byte);
        }
        1
    }

    fn escape(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> usize {
        match (self.held.is_empty(), byte) {
            (_, ..b'0') => self.hold(byte, 2),
            (true, b'[') => self.enter(State::Csi),
            (true, b']') => self.enter(State::Osc),
            (true, b'P' | b'X' | b'^' | b'_') => self.enter(State::IgnoredString),
            _ => {
                self.held.push(byte);
                emit(Token::Escape(&self.held));
                self.enter(State::Ground)
            }
        }
    }

    fn text(&mut self, input: &[u8], emit: &mut impl FnMut(Token)) -> usize {
        let end = input.iter().position(u8::is_ascii_control).unwrap_or(input.len());
        if let Ok(text) = str::from_utf8(&input[..end]) {
            emit_text(text, emit);
            return end;
        }
        let mut chunks = input[..end].utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            emit_text(chunk.valid(), emit);
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    self.state = State::Character;
                    self.held.extend(chunk.invalid());
                }
                Err(_) => emit(Token::Text("\u{fffd}")),
            }
        }
        end
    }

    fn finish_character(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> usize {
        self.held.push(byte);
        match str::from_utf8(&self.held) {
            Ok(text) => {
                emit_text(text, emit);
                self.enter(State::Ground)
            }
            Err(error) if error.error_len().is_none() => 1,
            Err(_) => {
                emit(Token::Text("\u{fffd}"));
                self.enter(State::Ground);
                0
            }
        }
    }
}

fn emit_text(text: &str, emit: &mut impl FnMut(Token)) {
    match text {
        "" => {}
        _ if text.is_ascii() => emit(Token::Text(text)),
        _ => {
            let parts = text.split(char::is_control).filter(|part| !part.is_empty());
            parts.for_each(|part| emit(Token::Text(part)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unfinished_sequence_is_held_only_up_to_its_limit() {
        for (start, filler, limit) in [
            ("\x1b]", "x", MAX_OSC_BYTES),
            ("\x1b[", "1", MAX_CSI_BYTES),
            ("\x1b", " ", 2),
            ("\x1bP", "x", 0),
        ] {
            let mut scanner = Scanner::default();
            let output = format!("{start}{}", filler.repeat(limit + 100));
            scanner.scan(output.as_bytes(), |_| panic!("{start:?} ended"));
            assert!(scanner.held.len() <= limit + 1, "{start:?}");
        }
    }
}
