//! Text that a kernel prints or panics with, in which its run-time values have yet to be filled in.

use std::fmt::{self, Alignment, Display, Formatter};

#[derive(Clone)]
pub(crate) struct Message(pub Vec<Piece>);

#[derive(Clone)]
pub(crate) enum Piece {
    Text(String),
    Value(Placeholder),
}

/// Formats the value that has these words.
pub(crate) type Show = fn(&[u32], &mut Formatter<'_>) -> fmt::Result;

/// A value, and what its `{}` asked for.
#[derive(Clone, Copy)]
pub(crate) struct Placeholder {
    pub words: usize,
    show: Show,
    /// `+`, `#` and `0`.
    flags: [bool; 3],
    fill: Option<(char, Alignment)>,
    width: usize,
    precision: Option<usize>,
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self(vec![Piece::Text(text.into())])
    }
}

impl Message {
    /// Whether both are the same text, with no value in it.
    pub fn is_same_text(&self, other: &Self) -> bool {
        matches!((&self.0[..], &other.0[..]), ([Piece::Text(a)], [Piece::Text(b)]) if a == b)
    }

    /// How many words its values have.
    pub fn words(&self) -> usize {
        self.0
            .iter()
            .map(|piece| if let Piece::Value(value) = piece { value.words } else { 0 })
            .sum()
    }

    /// The text for these words. A value whose words are not there is left as `..`.
    pub fn fill_in(&self, mut words: &[u32]) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(value) => match words.split_off(..value.words) {
                Some(own) => value.format(own),
                None => {
                    words = &[];
                    "..".into()
                }
            },
        };
        self.0.iter().map(text).collect()
    }
}

impl Placeholder {
    pub fn new(words: usize, show: Show, asked: &Formatter<'_>) -> Self {
        let pads_with_zeros = asked.sign_aware_zero_pad();
        Self {
            words,
            show,
            flags: [asked.sign_plus(), asked.alternate(), pads_with_zeros],
            fill: asked.align().filter(|_| !pads_with_zeros).map(|align| (asked.fill(), align)),
            width: asked.width().unwrap_or(0),
            precision: asked.precision(),
        }
    }

    /// Stable Rust can set a formatter's flags only by a literal, and its fill not at all.
    fn format(&self, words: &[u32]) -> String {
        let value: &dyn Display = &fmt::from_fn(|f| (self.show)(words, f));
        let width = if self.fill.is_some() { 0 } else { self.width };
        macro_rules! by_flags {
            ($($flags:pat => $text:literal),*) => {
                match (self.flags, self.precision) {
                    $(($flags, None) => format!(concat!("{0:", $text, "1$}"), value, width),
                    ($flags, Some(digits)) => format!(concat!("{0:", $text, "1$.2$}"), value, width, digits),)*
                }
            };
        }
        let text = by_flags!(
            [false, false, false] => "", [false, false, true] => "0", [false, true, false] => "#",
            [false, true, true] => "#0", [true, false, false] => "+", [true, false, true] => "+0",
            [true, true, false] => "+#", [true, true, true] => "+#0"
        );
        let Some((fill, alignment)) = self.fill else { return text };
        let room = self.width.saturating_sub(text.chars().count());
        let before = match alignment {
            Alignment::Left => 0,
            Alignment::Center => room / 2,
            Alignment::Right => room,
        };
        let [before, after] = [before, room - before].map(|count| fill.to_string().repeat(count));
        before + &text + &after
    }
}
