//! Seeded properties of random output, split at random and mixed with resizes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::*;

const TEXT: &[&str] = &[
    "a",
    "word ",
    " ",
    "0123456789",
    "é",
    "界",
    "❤",
    "✔",
    "👨",
    "👩",
    "🏽",
    "🇯",
    "ｶ",
    "ﾞ",
    "\u{301}",
    "\u{fe0f}",
    "\u{fe0e}",
    "\u{200d}",
    "\u{fffd}",
    "\u{17d8}",
    "\r\n",
    "\x1b[31m",
    "\x1b[m",
];
const CONTROLS: &[&str] = &[
    "\r",
    "\n",
    "\t",
    "\x08",
    "\x0e",
    "\x0f",
    "\x1b[K",
    "\x1b[2K",
    "\x1b[44m",
    "\x1b[7m",
    "\x1b7",
    "\x1b8",
    "\x1bM",
    "\x1bH",
    "\x1bc",
    "\x1b)0",
    "\x1b[!p",
    "\x1b[4h",
    "\x1b[4l",
    "\x1b[r",
    "\x1b[?6h",
    "\x1b[?7l",
    "\x1b[?7h",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b]8;;x\x07",
    "\x1b]8;;\x07",
    "\x1b]52;c;",
    "\x1bP",
    "\x1b[",
    "\x1b\\",
    "\u{202e}",
    "\u{9b}",
];

fn output() -> impl Strategy<Value = Vec<u8>> {
    let number = || prop_oneof![6 => 0..4u32, 3 => 0..14u32, 1 => 65_534..65_538u32];
    let prefix = select(&["", "", "", "", "", "?", ">", "<", "="][..]);
    let csi = (prefix, number(), number(), select(&b"@ABCDEFGHHIJKLMPSTXZbcdghlmnrrstu"[..]));
    let piece = prop_oneof![
        10 => select(TEXT).prop_map(Vec::from),
        2 => Just(Vec::from("\r\n")),
        4 => select(CONTROLS).prop_map(Vec::from),
        3 => csi.prop_map(|(prefix, a, b, end)| format!("\x1b[{prefix}{a};{b}{}", end as char).into()),
        1 => vec(any::<u8>(), 1..4),
    ];
    vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

fn size() -> impl Strategy<Value = (u16, u16)> {
    (0..7u16, 0..14u16)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Looking at the screen after every piece also keeps rows out of the backlog, so this compares
    /// the two ways by which text reaches the scrollback.
    #[test]
    fn splitting_output_changes_nothing(steps in vec((size(), output(), 1..5usize), 1..5)) {
        let (mut whole, mut split) = (Tab::new(3, 8), Tab::new(3, 8));
        for ((rows, cols), output, piece) in steps {
            whole.resize(rows, cols);
            split.resize(rows, cols);
            let replies = output.chunks(piece).flat_map(|piece| split.feed(piece).replies);
            prop_assert_eq!(replies.collect::<Vec<_>>(), whole.feed(&output).replies);
            prop_assert_eq!(&whole.screen, &split.screen);
            prop_assert_eq!(whole.page(0, u16::MAX), split.page(0, u16::MAX));
        }
    }

    #[test]
    fn any_history_is_whole_fits_and_is_safe_to_paint(
        steps in vec((output(), size()), 1..5),
        wanted in select(TEXT),
        from in (0..20u64, 0..20u16),
    ) {
        let mut tab = Tab::new(3, 8);
        for (output, (rows, cols)) in steps {
            tab.feed(output);
            tab.resize(rows, cols);
        }
        let (page, size) = (tab.page(0, u16::MAX), tab.screen.size());
        prop_assert_eq!(page.rows.len() as u64, page.end - page.oldest);
        prop_assert!(tab.cursor().0 < size.rows && tab.cursor().1 < size.cols);
        prop_assert!(page.rows.iter().all(|row| row.width() <= size.cols.into()));

        let mut buffer = Buffer::empty(Rect::new(0, 0, size.cols, page.rows.len() as u16));
        paint(&page.rows, buffer.area, &mut buffer);
        let painted: String = buffer.content.iter().map(|cell| cell.symbol()).collect();
        prop_assert_eq!(crate::base::text::printable(&painted), painted);

        let (text, backwards) = (wanted.into(), from.0 % 2 == 0);
        let search = HistoryRequest::Search { text, from: point(from), backwards, count: 2 };
        if let Some((first, last)) = tab.emulator.history(search).found
            && wanted.trim() == wanted
        {
            let copied = tab.copy((first.row, first.col), (last.row, last.col));
            prop_assert!(copied.to_lowercase().contains(wanted));
        }
    }

    #[test]
    fn resizing_destroys_no_text(text in vec(select(TEXT), 0..80), sizes in vec(size(), 1..6)) {
        let mut tab = Tab::showing(4, 9, &text.concat());
        let before = tab.transcript();
        for (rows, cols) in sizes {
            tab.resize(rows, cols);
            prop_assert_eq!(&tab.transcript(), &before);
        }
    }

    #[test]
    fn the_sanitizer_passes_only_whole_known_sequences(output in output(), piece in 1..5usize) {
        let filter = |output: &[u8], piece| {
            let (mut sanitizer, mut passed) = (Sanitizer::default(), Vec::new());
            output.chunks(piece).for_each(|piece| sanitizer.filter(piece, &mut passed));
            String::from_utf8(passed).unwrap()
        };
        let passed = filter(&output, piece);
        prop_assert_eq!(&passed, &filter(&output, usize::MAX));
        prop_assert!(passed.chars().all(|c| !c.is_control() || matches!(c, '\x07'..='\x0f' | '\x1b')));
        for sequence in passed.split('\x1b').skip(1) {
            prop_assert!(sequence.starts_with(['[', '(', ')', '7', '8', '=', '>', 'D', 'E', 'M']));
        }
    }
}
