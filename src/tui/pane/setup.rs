//! The stages of the box's last start, and what they found.

use super::{Body, Pane};
use crate::keeper::state::{Stage, StageOutcome};
use crate::tui::projects::ProjectView;
use crate::tui::text::{Paragraph, Phrase, muted};
use crate::tui::theme::Role;

pub const PANE: Pane = Pane { title: "Setup", body: Body::Text(describe) };

fn describe(view: &ProjectView) -> Vec<Paragraph> {
    match (&view.trouble, view.state.stages.as_slice()) {
        (Some(trouble), _) => vec![Paragraph::new(Role::Danger, trouble)],
        (None, []) => {
            vec![Paragraph::new(Role::Muted, "The stages appear here as the box starts.")]
        }
        // What the earlier stages found comes last, so that a small screen shows the outcome.
        (None, all @ [earlier @ .., _]) => {
            let mut text = progress(all);
            for stage in earlier.iter().filter(|stage| !stage.details.is_empty()) {
                text.extend([Paragraph::blank(), Paragraph::heading(&stage.title)]);
                text.extend(details(stage, Role::Muted));
            }
            text
        }
    }
}

/// How far a start has come, and what its newest stage says.
pub fn progress(stages: &[Stage]) -> Vec<Paragraph> {
    let newest = stages.last().into_iter().flat_map(|stage| match stage.outcome {
        StageOutcome::Failed => details(stage, Role::Danger),
        _ => details(stage, Role::Text),
    });
    stages.iter().map(headline).chain(newest).collect()
}

fn headline(stage: &Stage) -> Paragraph {
    let mark = match stage.outcome {
        StageOutcome::Underway => Phrase::new(Role::Warning, "◐ "),
        StageOutcome::Done => Phrase::new(Role::Good, "✓ "),
        StageOutcome::Failed => Phrase::new(Role::Danger, "× "),
    };
    Paragraph::plain(&stage.title).after(mark)
}

fn details(stage: &Stage, role: Role) -> impl Iterator<Item = Paragraph> {
    stage.details.iter().map(move |line| Paragraph::new(role, line).after(muted("  · ")))
}
