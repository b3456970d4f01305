//! Picks the functions that a kernel needs out of `library.wgsl` and `maths.wgsl`.

use std::collections::BTreeSet;

use crate::ScalarType;

/// Paragraphs that each define one function. One whose name ends in `_FLOAT` is a template.
const LIBRARY: &str = concat!(include_str!("library.wgsl"), "\n", include_str!("maths.wgsl"));

/// The definitions of these functions, and of all that they call.
pub fn definitions(used: &BTreeSet<(&'static str, ScalarType)>) -> String {
    let mut unused: Vec<(String, String)> = Vec::new();
    for paragraph in LIBRARY.replace("\r\n", "\n").split("\n\n") {
        let types = if paragraph.contains("FLOAT") { &["f32", "f64"][..] } else { &[""] };
        for definition in types.iter().map(|ty| paragraph.replace("FLOAT", ty)) {
            let header = definition.lines().find_map(|line| line.strip_prefix("fn "));
            if let Some((name, _)) = header.and_then(|header| header.split_once('(')) {
                unused.push((format!("{name}("), definition));
            }
        }
    }
    let calls: String = used.iter().map(|(function, ty)| format!("{function}_{ty}( ")).collect();
    let mut text = String::new();
    let is_called = |name: &str, text: &str| {
        let starts_word = |text: &str, at: usize| {
            !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
        };
        [&calls, text]
            .iter()
            .any(|text| text.match_indices(name).any(|(at, _)| starts_word(text, at)))
    };
    while let Some(at) = unused.iter().position(|(name, _)| is_called(name, &text)) {
        text += &format!("\n{}\n", unused.remove(at).1.trim_end());
    }
    text
}
