//! Finds the paths that match a pattern with `*`, `?`, `[a-z]` and `\`, as C's `fnmatch` reads it.

use std::path::{Path, PathBuf};

use crate::files;

/// The files and folders that match, in order of name. As in TensorFlow, a wildcard also matches
/// a leading dot, and folders that cannot be listed are passed over.
pub fn matching(pattern: &Path) -> Vec<PathBuf> {
    let text = pattern.as_os_str().as_encoded_bytes();
    let Some(special) = text.iter().position(|byte| b"*?[\\".contains(byte)) else {
        return Vec::from_iter(files::exists(pattern).then(|| pattern.into()));
    };
    if let Some(mut paths) = files::system_of(pattern).matching(pattern) {
        paths.sort();
        return paths;
    }
    let (folder, rest) = match text[..special].iter().rposition(|&byte| byte == b'/') {
        Some(slash) => text.split_at(slash + 1),
        None => (&b"."[..], text),
    };
    let mut paths = Vec::from_iter(files::verbatim_path(folder).map(PathBuf::from));
    for part in rest.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
        let inside = paths.iter().flat_map(|folder| files::list(folder).unwrap_or_default());
        let fits =
            |path: &PathBuf| matches(part, path.file_name().unwrap_or_default().as_encoded_bytes());
        paths = inside.filter(fits).collect();
    }
    paths
}

fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    // Where to go on if the last star must take one more byte.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        let after = name.first().and_then(|&byte| match_one(pattern, byte));
        match (pattern, after, retry) {
            ([b'*', rest @ ..], ..) => (pattern, retry) = (rest, Some((rest, name))),
            ([], ..) if name.is_empty() => return true,
            (_, Some(rest), _) => (pattern, name) = (rest, &name[1..]),
            (_, _, Some((rest, [_, later @ ..]))) => {
                (pattern, name, retry) = (rest, later, Some((rest, later)));
            }
            _ => return false,
        }
    }
}

/// The rest of `pattern`, if its first item matches `byte`.
fn match_one(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (fits, rest) = match pattern {
        [] | [b'\\'] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', rest @ ..] => match_set(rest, byte).unwrap_or((byte == b'[', rest)),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    fits.then_some(rest)
}

/// Whether the set that follows a `[` holds `byte`, and what follows its `]`, if it has one.
fn match_set(set: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let is_negated = matches!(set.first(), Some(b'!' | b'^'));
    let (mut rest, mut holds) = (&set[usize::from(is_negated)..], false);
    loop {
        let (fits, after) = match_class(rest, byte).or_else(|| match_range(rest, byte))?;
        (rest, holds) = (after, holds || fits);
        if let [b']', after @ ..] = rest {
            return Some((holds != is_negated, after));
        }
    }
}

fn match_range(items: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    fn literal(items: &[u8]) -> Option<(&u8, &[u8])> {
        items.strip_prefix(b"\\").unwrap_or(items).split_first()
    }
    let (low, rest) = literal(items)?;
    let (high, rest) = match rest {
        [b'-', next, ..] if *next != b']' => literal(&rest[1..])?,
        _ => (low, rest),
    };
    Some(((low..=high).contains(&&byte), rest))
}

fn match_class(items: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let items = items.strip_prefix(b"[:")?;
    let (name, rest) = items.split_at(items.iter().position(|&item| item == b':')?);
    let fits = match name {
        b"alnum" => byte.is_ascii_alphanumeric(),
        b"alpha" => byte.is_ascii_alphabetic(),
        b"blank" => matches!(byte, b' ' | b'\t'),
        b"cntrl" => byte.is_ascii_control(),
        b"digit" => byte.is_ascii_digit(),
        b"graph" => byte.is_ascii_graphic(),
        b"lower" => byte.is_ascii_lowercase(),
        b"print" => matches!(byte, b' '..=b'~'),
        b"punct" => byte.is_ascii_punctuation(),
        b"space" => matches!(byte, b' ' | b'\t'..=b'\r'),
        b"upper" => byte.is_ascii_uppercase(),
        b"xdigit" => byte.is_ascii_hexdigit(),
        _ => false,
    };
    Some((fits, rest.strip_prefix(b":]")?))
}
