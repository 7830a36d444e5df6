//! Scrollback, reflow, search and copy.

use super::*;

fn texts(page: &HistoryPage) -> Vec<&str> {
    page.rows.iter().map(Row::text).collect()
}

#[test]
fn the_last_ten_thousand_lines_are_kept_at_any_width() {
    let lines: Vec<_> = (0..10_104).map(|n| format!("line {n}")).collect();
    let mut tab = Tab::showing(4, 20, &lines.join("\r\n"));
    let page = tab.page(0, 2);
    assert_eq!((page.top, page.oldest, page.end), (100, 100, 10_104));
    assert_eq!(texts(&page), ["line 100", "line 101"]);
    assert_eq!(texts(&tab.page(10_099, 2)), ["line 10099", "line 10100"]);
    assert_eq!(tab.page(u64::MAX, 4).top, tab.screen.top());
    assert_eq!(tab.transcript(), lines[100..].join("\n"));
    tab.resize(4, 5);
    assert!(tab.transcript().ends_with(&lines[104..].join("\n")));
}

#[test]
fn one_endless_line_is_let_go_of_from_its_start() {
    let mut tab = Tab::showing(2, 1000, "\n\n");
    tab.emulator.feed(b"\n");
    for _ in 0..20 {
        tab.emulator.feed(&[b'x'; 1 << 20]);
    }
    let page = tab.page(u64::MAX, 3);
    assert!((15_000..17_000).contains(&(page.end - page.oldest)));
    assert_eq!(page.rows[0].text(), "x".repeat(1000));
}

#[test]
fn a_region_at_the_top_feeds_the_scrollback() {
    let mut tab = Tab::showing(4, 10, "\x1b[4H> input\x1b[1;3r1\r\n2\r\n3\r\n4\r\n5\x1b[S\x1b[r");
    assert_eq!(tab.screen.text(), "4\n5\n\n> input");
    assert_eq!(tab.transcript(), "1\n2\n3\n4\n5\n\n> input");
    tab.feed("\x1b[2;4r\x1b[S\x1b[?1049h\n\n\n\n\n\x1b[2J");
    assert_eq!(tab.screen.top(), 3);
}

#[test]
fn clearing_the_screen_keeps_its_text_and_clear_does_not() {
    let mut tab = Tab::showing(4, 10, "a\r\nb\x1b[H\x1b[2J$");
    tab.resize(6, 20);
    assert_eq!((tab.screen.text(), tab.transcript()), ("$".into(), "a\nb\n$".into()));
    tab.feed("\x1b[H\x1b[2J\x1b[3Jc");
    assert_eq!(tab.transcript(), "c");
}

#[test]
fn narrowing_and_widening_bring_the_screen_back() {
    let mut tab =
        Tab::showing(4, 12, "old\r\n\x1b[31mred 界界界\x1b[m\r\n\r\n0123456789abcd\r\n$ ");
    let before = tab.screen.clone();
    tab.resize(3, 5);
    assert_eq!((tab.screen.text(), tab.cursor()), ("56789\nabcd\n$".into(), (2, 2)));
    assert_eq!(texts(&tab.page(1, 3)), ["red ", "界界", "界"]);
    tab.resize(4, 12);
    assert_eq!(tab.screen, before);
}

#[test]
fn the_cursor_stays_on_its_character() {
    let mut tab = Tab::showing(4, 10, "$ abcdefghijkl\x1b[2D");
    tab.resize(4, 20);
    tab.feed("K");
    assert_eq!(tab.screen.text(), "$ abcdefghijKl");
    let mut tab = Tab::showing(4, 10, "0123456789");
    tab.resize(3, 10);
    tab.feed("a");
    assert_eq!(tab.transcript(), "0123456789a");
}

#[test]
fn a_coloured_bar_is_cropped_and_not_wrapped() {
    let mut tab = Tab::showing(4, 20, "\x1b[44mbar\x1b[K\x1b[m\r\n$");
    tab.resize(4, 5);
    assert_eq!((tab.screen.text(), tab.style(0, 4).bg), ("bar\n$".into(), Color::Indexed(4)));
}

#[test]
fn the_main_screen_reflows_behind_the_alternate_one() {
    let mut tab = Tab::showing(4, 10, "0123456789\r\n\x1b[?1049h\x1b[Habcdefghij");
    tab.resize(4, 5);
    assert_eq!(tab.screen.text(), "abcde");
    tab.feed("\x1b[?1049l$");
    assert_eq!(tab.screen.text(), "01234\n56789\n$");
}

#[test]
fn search_goes_both_ways_round_and_across_wraps() {
    let mut tab = Tab::showing(2, 6, "界 Été\r\nxxxxété\r\n\r\nété");
    let mut find = |text: &str, from, backwards| {
        let (text, from) = (text.into(), point(from));
        let page = tab.emulator.history(HistoryRequest::Search { text, from, backwards, count: 1 });
        assert_eq!(page.rows.len(), page.found.iter().len());
        page.found.map(|(first, last)| [(first.row, first.col), (last.row, last.col)])
    };
    let hits = [[(0, 3), (0, 5)], [(1, 4), (2, 0)], [(4, 0), (4, 2)]];
    for (index, hit) in hits.into_iter().enumerate() {
        assert_eq!(find("été", hit[0], false), Some(hits[(index + 1) % 3]));
        assert_eq!(find("été", hit[0], true), Some(hits[(index + 2) % 3]));
    }
    assert_eq!(find("été", (1, 5), true), Some(hits[1]));
    assert_eq!(find("Été", (0, 3), false), Some(hits[0]));
    assert_eq!(find("界", (u64::MAX, 0), true), Some([(0, 0), (0, 1)]));
    assert_eq!([find("étéx", (0, 0), false), find("", (0, 0), false)], [None, None]);
}

#[test]
fn copy_joins_wraps_and_drops_padding() {
    let mut tab = Tab::showing(2, 6, "abcd 界e\r\n\x1b[44mf\x1b[K\x1b[m\r\n\r\n  g");
    assert_eq!(tab.copy((4, 5), (0, 2)), "cd 界e\nf\n\n  g");
    assert_eq!(tab.copy((1, 1), (1, 1)), "界");
    assert_eq!(tab.copy((3, 2), (3, 4)), "");
}
