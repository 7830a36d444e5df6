//! The dashboard without a keeper: its screens, and what keys do to its state.

mod fixture;
mod guard;
mod panic;
mod scenes;

use ratatui::layout::Rect;

use self::fixture::Fixture;
use super::command::Group;

const SIZES: [(u16, u16); 2] = [(80, 24), (120, 36)];

#[test]
fn every_screen_and_dialog_looks_as_recorded() {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("../../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for (name, arrange) in scenes::ALL {
        for (width, height) in SIZES {
            let mut fixture = Fixture::new(width, height);
            arrange(&mut fixture);
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), fixture.picture());
        }
    }
}

#[test]
fn every_screen_survives_any_size() {
    let sizes = [
        (0, 0),
        (1, 1),
        (39, 30),
        (200, 2),
        (40, 10),
        (41, 11),
        (69, 12),
        (70, 10),
        (40, 60),
        (300, 10),
    ];
    for (name, arrange) in scenes::ALL {
        let mut fixture = Fixture::new(80, 24);
        arrange(&mut fixture);
        for (width, height) in sizes {
            fixture.app.screen = Rect::new(0, 0, width, height);
            let (picture, fits) = (fixture.picture(), super::app::layout::fits(fixture.app.screen));
            assert_eq!(
                picture.starts_with(" SafeDev"),
                fits,
                "{name} at {width}x{height}:\n{picture}"
            );
        }
    }
}

#[test]
fn the_docs_list_every_key() {
    let mut reference = String::new();
    let keymap = &Fixture::new(80, 24).app.keymap;
    for group in Group::ALL {
        reference += &format!(
            "### {}\n\n| keys | name | what it does |\n| --- | --- | --- |\n",
            group.heading()
        );
        for command in group.commands() {
            let keys: Vec<_> =
                keymap.keys(command).map(|key| format!("`{key}`").replace('|', "\\|")).collect();
            let spec = command.spec();
            reference += &format!("| {} | `{}` | {} |\n", keys.join(" "), spec.name, spec.label);
        }
        reference += "\n";
    }
    let docs =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard.md")).unwrap();
    assert!(docs.contains(reference.trim_end()), "docs/dashboard.md should hold:\n\n{reference}");
}
