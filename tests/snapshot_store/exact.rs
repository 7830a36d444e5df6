//! Random trees come back exactly.

use safedev::snapshot::{Progress, Summary, Target};

use crate::fixture::{Project, Seen, State, unprivileged};
use crate::random::{ANY_MODES, Random};

#[test]
fn rollback_and_its_undo_are_exact() {
    unprivileged(|| {
        for seed in 0..12 {
            let (mut project, mut random) = (Project::new(), Random::new(seed));
            let mut history = Vec::new();
            for round in 0..5 {
                let when = format!("with seed {seed} in round {round}");
                random.mutate(&project, 30, ANY_MODES);
                history.push((project.take(), project.state()));
                random.mutate(&project, 15, ANY_MODES);
                let present = project.state();
                let (id, past) = &history[random.below(history.len())];

                let target = Target::Snapshot(*id);
                let preview = project.store.preview(&target, &Progress::default()).unwrap();
                project.assert_is(&present, &format!("after the preview {when}"));
                let restored = project.restore(target);
                project.assert_is(past, &format!("after the rollback {when}"));
                assert_eq!(restored.kept, [], "{when}");
                let changes = project.store.diff(restored.backup, *id).unwrap();
                assert_eq!(preview.changes, changes, "{when}");
                assert_eq!(restored.summary, Summary::of(&changes), "{when}");

                project.roll_back(restored.backup);
                project.assert_is(&present, &format!("after the undo {when}"));
            }
        }
    });
}

#[test]
fn undoing_an_action_reverts_its_changes_and_no_others() {
    unprivileged(|| {
        for seed in 100..140 {
            let (mut project, mut random) = (Project::new(), Random::new(seed));
            let mut stage = |changes| {
                random.mutate(&project, changes, ANY_MODES);
                (project.take(), project.state())
            };
            let [(before, old), (after, new), (_, now)] = [40, 15, 8].map(&mut stage);
            let restored = project.restore(Target::Action { before, after });
            check_merge(seed, [&old, &new, &now, &project.state()], !restored.kept.is_empty());
            project.roll_back(restored.backup);
            project.assert_is(&now, &format!("after the undo with seed {seed}"));
        }
    });
}

fn check_merge(seed: u64, [old, new, now, result]: [&State; 4], has_kept: bool) {
    let is_folder = |state: &State, path| matches!(state.get(path), Some(Seen::Folder(_)));
    for path in [old, new, now, result].into_iter().flat_map(State::keys) {
        let [was, became, is, found] = [old, new, now, result].map(|state| state.get(path));
        let when = format!("{path:?} with seed {seed}");
        let lost_its_folder =
            path.ancestors().skip(1).any(|above| is_folder(new, above) && !is_folder(now, above));
        let is_blocked = path.ancestors().skip(1).any(|above| {
            is_folder(old, above) && now.get(above) != new.get(above) && !is_folder(now, above)
        });
        let holds_more = result.keys().any(|inner| inner.parent() == Some(path));
        if was == became || is_blocked || lost_its_folder {
            assert_eq!(found, is, "the action left {when} alone");
        } else if is == became {
            let had_to_stay = holds_more && found == is && !is_folder(old, path);
            assert!(found == was || had_to_stay, "only the action changed {when}");
        } else if !is_folder(now, path) {
            assert_eq!(found, is, "{when} was edited since");
            assert!(is == was || has_kept, "{when} is not listed");
        }
    }
}
