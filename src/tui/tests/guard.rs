//! Keys that were meant for a tab never answer a question.

use std::time::Duration;

use crossterm::event::Event;

use super::fixture::{API, Fixture, SHELL, SHOP};
use crate::tui::approvals::PAUSE;

const AT_ONCE: Duration = Duration::ZERO;

fn asked_in_the_shell() -> Fixture {
    let mut fixture = Fixture::new(80, 24);
    fixture.in_shell().press("i enter").ask(SHOP, SHELL);
    assert!(fixture.wait(AT_ONCE).app.approvals.open().is_some());
    fixture
}

fn is_answered(fixture: &Fixture) -> bool {
    fixture.app.approvals.waiting().next().is_none()
}

#[test]
fn it_opens_on_the_safe_choice_and_a_letter_only_selects() {
    let mut fixture = asked_in_the_shell();
    assert!(fixture.wait(PAUSE).picture().contains("▸ d Deny"));
    assert!(fixture.press("a").picture().contains("▸ a Install"));
    assert!(!is_answered(&fixture));
    assert!(is_answered(fixture.press("enter")));
}

#[test]
fn steady_typing_keeps_it_deaf_for_any_time() {
    let mut fixture = asked_in_the_shell();
    for _ in 0..20 {
        assert!(!is_answered(fixture.wait(PAUSE / 2).press("a enter")));
    }
}

#[test]
fn a_line_typed_or_pasted_after_a_pause_answers_nothing() {
    let mut fixture = asked_in_the_shell();
    assert!(!is_answered(fixture.wait(PAUSE).press("a w k enter")));
    assert!(fixture.picture().contains("▸ d Deny"));
    fixture.wait(PAUSE).press("a").send(Event::Paste("a\n".into()));
    assert!(!is_answered(fixture.press("enter")));
}

#[test]
fn it_leaves_the_keyboard_with_another_tab_or_a_half_typed_line() {
    for (typed, project, tab) in [("", API, 3), ("", SHOP, 2), ("g i", SHOP, SHELL)] {
        let mut fixture = Fixture::new(80, 24);
        fixture.in_shell().press(typed).ask(project, tab);
        assert!(!is_answered(fixture.wait(PAUSE).wait(PAUSE).press("a enter")));
        assert_eq!(fixture.app.requests.len(), 1, "the terminal is notified");
        fixture.press("ctrl-] space").wait(PAUSE);
        assert_eq!(fixture.app.tabs.focused().unwrap().id, Some(tab));
        assert!(is_answered(fixture.press("enter")));
    }
}

#[test]
fn a_question_whose_text_changes_is_guarded_again() {
    let mut fixture = asked_in_the_shell();
    fixture.wait(PAUSE).press("a");
    fixture.change(SHOP, |state| state.approvals[0].details.push("and more".into()));
    assert!(!is_answered(fixture.wait(AT_ONCE).press("enter")));
}

#[test]
fn a_question_that_was_put_off_stays_shut() {
    let mut fixture = asked_in_the_shell();
    assert!(fixture.press("esc").wait(PAUSE).app.approvals.open().is_none());
    assert!(!is_answered(&fixture));
}

#[test]
fn the_smallest_terminal_shows_the_command_and_the_selected_choice() {
    let mut fixture = Fixture::new(40, 10);
    fixture.in_shell().ask(SHOP, SHELL);
    fixture.wait(AT_ONCE).wait(PAUSE);
    for key in ["d", "w"] {
        let picture = fixture.press(key).picture();
        assert!(picture.contains("Command: npm install"), "{picture}");
        assert!(picture.contains(&format!("▸ {key} ")), "{picture}");
    }
}
