//! Colours, by the role that they play. The built-in themes are the files in `themes/`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use color_eyre::eyre::{Result, eyre};
use ratatui::style::{Color, Style};
use serde::Deserialize;
use toml::Spanned;

use crate::base::source::Source;
use crate::keeper::protocol::Input;
use crate::project::{Config, Home};

const VERSION: u32 = 1;

const BUILT_IN: &[(&str, &str)] = &[
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("ember", include_str!("../../themes/ember.toml")),
    ("forest", include_str!("../../themes/forest.toml")),
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("plain", include_str!("../../themes/plain.toml")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Background,
    Text,
    Muted,
    Border,
    Accent,
    Good,
    Warning,
    Danger,
    Info,
    Selection,
    Bar,
}

#[derive(Clone, Debug, Default)]
pub struct Theme {
    pub name: String,
    colors: BTreeMap<Role, Color>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    version: Option<Spanned<u32>>,
    base: Option<Spanned<String>>,
    #[serde(default)]
    colors: BTreeMap<Role, Spanned<String>>,
}

impl Theme {
    /// The config's theme, or else the one that suits this terminal.
    pub fn configured(home: &Home, config: &Config) -> Result<Self> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let lacks_true_color = variable("COLORTERM").is_empty()
            && (variable("TERM_PROGRAM") == "Apple_Terminal" || variable("TERM") == "linux");
        match &config.dashboard.theme {
            Some(name) => Self::load(home, name.get_ref())?
                .ok_or_else(|| config.error_at(name, unknown(name.get_ref(), Self::names(home)))),
            None if !variable("NO_COLOR").is_empty() => Self::built_in("plain"),
            None if lacks_true_color => Self::built_in("terminal"),
            None => Self::built_in("dark"),
        }
    }

    /// The built-in themes, then the user's own.
    pub fn names(home: &Home) -> Vec<String> {
        let files = folder(home).read_dir().into_iter().flatten().flatten();
        let mut own: Vec<String> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .filter(|name| !built_in_names().contains(name))
            .collect();
        own.sort();
        built_in_names().into_iter().chain(own).collect()
    }

    /// `None` when there is no such theme. A user's file comes before a built-in one of its name.
    pub fn load(home: &Home, name: &str) -> Result<Option<Self>> {
        let names = Self::names(home);
        let exact = names.iter().find(|known| *known == name);
        let alike = || names.iter().find(|known| known.eq_ignore_ascii_case(name.trim()));
        let Some(name) = exact.or_else(alike) else { return Ok(None) };
        let mut theme = Self::built_in(if built_in_text(name).is_some() { name } else { "dark" })?;
        if let Some(source) = Source::read(&folder(home).join(format!("{name}.toml")))? {
            theme = theme.patched(&source)?;
        }
        Ok(Some(Self { name: name.clone(), ..theme }))
    }

    fn built_in(name: &str) -> Result<Self> {
        let text = built_in_text(name).ok_or_else(|| eyre!(unknown(name, built_in_names())))?;
        let source = Source { path: name.into(), text: text.into() };
        Self { name: name.to_owned(), ..Self::default() }.patched(&source)
    }

    fn patched(mut self, source: &Source) -> Result<Self> {
        let file: ThemeFile = source.toml()?;
        if let Some(version) = file.version.filter(|version| *version.get_ref() != VERSION) {
            let problem = format!("this SafeDev reads theme format {VERSION}; upgrade SafeDev");
            return Err(source.error(version.span().start, problem));
        }
        if let Some(base) = file.base {
            self = Self::built_in(base.get_ref())
                .map_err(|error| source.error(base.span().start, error))?;
        }
        for (role, word) in file.colors {
            let color = match word.get_ref().trim() {
                word if word.eq_ignore_ascii_case("default") => Color::Reset,
                other => other.parse().map_err(|_| {
                    let advice = "use \"#rrggbb\", a name such as \"cyan\", \"0\" to \"255\"";
                    source.error(word.span().start, format!("{other:?} is no colour; {advice}"))
                })?,
            };
            self.colors.insert(role, color);
        }
        Ok(self)
    }

    pub fn color(&self, role: Role) -> Color {
        self.colors.get(&role).copied().unwrap_or_default()
    }

    pub fn text(&self, role: Role) -> Style {
        Style::new().fg(self.color(role))
    }

    pub fn surface(&self, role: Role) -> Style {
        self.text(Role::Text).bg(self.color(role))
    }

    /// Laid over the chosen row of a list.
    pub fn selected(&self) -> Style {
        match self.color(Role::Selection) {
            Color::Reset => self.text(Role::Text).reversed(),
            color => Style::new().bg(color),
        }
    }

    /// A label in a solid block of the role's colour.
    pub fn badge(&self, role: Role) -> Style {
        self.text(role).bg(self.color(Role::Background)).reversed().bold()
    }

    /// What a tab's program is told when it asks for the default colours.
    pub fn palette(&self) -> Input {
        let rgb = |role, usual| match self.color(role) {
            Color::Rgb(red, green, blue) => (red, green, blue),
            _ => usual,
        };
        Input::Palette {
            foreground: rgb(Role::Text, (229, 229, 229)),
            background: rgb(Role::Background, (0, 0, 0)),
        }
    }
}

fn folder(home: &Home) -> PathBuf {
    home.config_dir().join("themes")
}

fn built_in_text(name: &str) -> Option<&'static str> {
    BUILT_IN
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
        .map(|(_, text)| *text)
}

fn built_in_names() -> Vec<String> {
    BUILT_IN.iter().map(|(name, _)| (*name).to_owned()).collect()
}

fn unknown(name: &str, known: Vec<String>) -> String {
    format!("there is no theme called {name:?}; use {}", known.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str) -> Result<Theme> {
        Theme::built_in("dark")?.patched(&Source { path: "mine.toml".into(), text: text.into() })
    }

    #[test]
    fn every_built_in_theme_is_complete_and_legible() {
        let luminance = |color| {
            let Color::Rgb(red, green, blue) = color else { return None };
            let linear = |part: u8| ((f64::from(part) / 255.0 + 0.055) / 1.055).powf(2.4);
            Some(0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05)
        };
        for (name, _) in BUILT_IN {
            let theme = Theme::built_in(name).unwrap();
            assert_eq!(theme.colors.len(), Role::Bar as usize + 1, "{name}");
            let Some(back) = luminance(theme.color(Role::Background)) else { continue };
            let least = if *name == "high-contrast" { 7.0 } else { 4.5 };
            use Role::*;
            for role in [Text, Muted, Accent, Good, Warning, Danger, Info] {
                let front = luminance(theme.color(role)).unwrap();
                assert!(front.max(back) / front.min(back) >= least, "{name}: {role:?}");
            }
        }
    }

    #[test]
    fn a_file_patches_its_base() {
        let theme = patched("\u{feff}base = 'light'\r\n[colors]\r\naccent = 'Red'\r\n").unwrap();
        assert_eq!(theme.color(Role::Accent), Color::Red);
        assert_eq!(theme.color(Role::Text), Theme::built_in("light").unwrap().color(Role::Text));
    }

    #[test]
    fn names_are_read_in_any_letter_case() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path()).unwrap();
        std::fs::create_dir_all(folder(&home)).unwrap();
        let text = "base = 'Light'\ncolors = { bar = 'Default', info = '#AaBbCc' }";
        std::fs::write(folder(&home).join("Mine.toml"), text).unwrap();
        let load = |name| Theme::load(&home, name).unwrap().unwrap();
        let (mine, light) = (load("mine"), load("LIGHT"));
        assert_eq!([&mine.name, &light.name], ["Mine", "light"]);
        assert_eq!(
            [Role::Text, Role::Bar, Role::Info].map(|role| mine.color(role)),
            [light.color(Role::Text), Color::Reset, Color::Rgb(0xaa, 0xbb, 0xcc)]
        );
    }

    #[test]
    fn every_mistake_names_its_line() {
        for (text, cause) in [
            ("[colors]\naccent = '#12'", "is no colour"),
            ("[colors]\nacent = 'red'", "acent"),
            ("[colors]\naccent = red", "quoted"),
            ("\n[colours]", "unknown field `colours`"),
            ("\nbase = 'drak'", "use dark, light"),
            ("\nversion = 2", "upgrade SafeDev"),
        ] {
            let message = patched(text).unwrap_err().to_string();
            assert!(message.starts_with("mine.toml, line 2: "), "{message}");
            assert!(message.contains(cause), "{message}");
        }
    }
}
